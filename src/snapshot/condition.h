/*
 * condition.h
 *		The condition of a snapshot: one expression over the columns of one row.
 */
#ifndef OUTBOX_CDC_SNAPSHOT_CONDITION_H
#define OUTBOX_CDC_SNAPSHOT_CONDITION_H

#include "nodes/execnodes.h"
#include "utils/rel.h"

extern char *condition_normalize(const char *text, Relation table);
extern ExprState *condition_prepare(const char *normalized, Relation table, const char *name,
									EState *executor);

#endif
