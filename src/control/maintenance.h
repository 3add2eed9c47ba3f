/*
 * maintenance.h
 *		The manager's bookkeeping. A chore that fails is logged, and can be tried again.
 */
#ifndef OUTBOX_CDC_CONTROL_MAINTENANCE_H
#define OUTBOX_CDC_CONTROL_MAINTENANCE_H

#include "catalog/pipeline.h"

/* Runs a function in a transaction of its own. Returns whether that committed. */
extern bool chore_attempt(void (*chore)(void *), void *argument);

/* For how many more milliseconds no user's trigger should be run, because one would not end. */
extern long chore_penalty_remaining(void);

/* Drops the slot, then the publication and the row. Returns whether all are gone. */
extern bool chore_finish_drop(Pipeline *pipeline);

/* For a pipeline that has finished. Returns whether it is now without a slot. */
extern bool chore_drop_slot(Pipeline *pipeline);

/* Forgets what is kept about removed tables and past events, once the slot has passed them. */
extern void chore_forget_leftovers(void);

/* The status leaves them out at once. This enters their end in the history. */
extern void chore_end_mended_problems(List *pipelines);

#endif
