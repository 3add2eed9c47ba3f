/*
 * condition.h
 *		The condition of a snapshot: one expression over the columns of one row.
 */
#ifndef OUTBOX_CDC_CONDITION_H
#define OUTBOX_CDC_CONDITION_H

#include "nodes/execnodes.h"
#include "utils/rel.h"

/*
 * Checks a user's text, under the user's settings. Returns text that means the same under a
 * worker's.
 */
extern char *condition_normalize(const char *text, Relation table);

/* The table may be a partition of the one that the text was written for, which has this name. */
extern ExprState *condition_prepare(const char *normalized, Relation table, const char *name,
									EState *executor);

#endif
