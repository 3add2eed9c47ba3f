/*
 * emit_slot.h
 *		The slot that cdc_emit() needs of a pipeline.
 */
#ifndef OUTBOX_CDC_CATALOG_EMIT_SLOT_H
#define OUTBOX_CDC_CATALOG_EMIT_SLOT_H

#include "catalog/pipeline.h"

/* Whether the application's cdc_emit() may depend on this pipeline. */
extern bool emit_relies_on(const Pipeline *pipeline);

/* Whether a slot that has been lost is replaced for its sake, unasked. */
extern bool emit_replaces_lost_slot(const Pipeline *pipeline);

/* Whether an event that is written now is kept for the pipeline. */
extern bool emit_slot_is_ready(const Pipeline *pipeline);

/* Whether it lacks a slot that a worker is to make, even if the pipeline is paused or has failed.
 */
extern bool emit_slot_is_wanted(const Pipeline *pipeline);

/* Whether standbys are to copy that slot. */
extern bool emit_slot_fails_over(const Pipeline *pipeline);

#endif
