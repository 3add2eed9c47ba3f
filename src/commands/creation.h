/*
 * creation.h
 *		The two halves of creating a pipeline, between which its tables can be given options.
 */
#ifndef OUTBOX_CDC_COMMANDS_CREATION_H
#define OUTBOX_CDC_COMMANDS_CREATION_H

#include "catalog/pipeline.h"

extern void creation_require_valid_name(const char *name);
extern const Pipeline *creation_begin(const char *name, Jsonb *given, bool has_tables);

/* Adds the tables, and checks all that are captured. */
extern void creation_finish(const Pipeline *pipeline, List *tables, bool with_snapshots);

#endif
