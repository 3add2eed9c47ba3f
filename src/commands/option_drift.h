/*
 * option_drift.h
 *		Makes tables stale whose records a change of options has outdated.
 */
#ifndef OUTBOX_CDC_COMMANDS_OPTION_DRIFT_H
#define OUTBOX_CDC_COMMANDS_OPTION_DRIFT_H

#include "catalog/pipeline.h"

typedef struct FormsBefore FormsBefore;

/* Call before the change, for some tables or with NIL for all. The result may be NULL. */
extern const FormsBefore *option_drift_before(const Pipeline *pipeline, List *tables);

/* Call after it, with the pipeline as it is then. */
extern void option_drift_after(const Pipeline *pipeline, const FormsBefore *before);

#endif
