/*
 * pass.h
 *		Reads all of a table under one snapshot.
 */
#ifndef OUTBOX_CDC_PASS_H
#define OUTBOX_CDC_PASS_H

#include "executor/tuptable.h"
#include "utils/rel.h"
#include "utils/snapshot.h"

typedef struct Pass Pass;

/* Whether the table is small enough for its rows to be put in the order of their writing. */
extern bool pass_can_be_ordered(Relation table);

/* Rows are returned in the slot. */
extern Pass *pass_open(Relation table, Snapshot snapshot, TupleTableSlot *slot, bool ordered);
extern bool pass_next(Pass *pass);
extern void pass_close(Pass *pass);

#endif
