/*
 * maintenance.h
 *		The manager's bookkeeping. A chore that fails is logged, and can be tried again.
 */
#ifndef OUTBOX_CDC_CONTROL_MAINTENANCE_H
#define OUTBOX_CDC_CONTROL_MAINTENANCE_H

#include "catalog/pipeline.h"

/* Runs a function in a transaction of its own. Returns whether that committed. */
extern bool maintenance_attempt(void (*chore)(void *), void *argument);

/* For how many more milliseconds no user's trigger should be run, because one would not end. */
extern long maintenance_trigger_ban_remaining(void);

/* Drops the slot, then the publication and the row. Returns whether all are gone. */
extern bool maintenance_finish_drop(Pipeline *pipeline);

/* For a pipeline that has finished. Returns whether it is now without a slot. */
extern bool maintenance_drop_slot(Pipeline *pipeline);

/* Forgets what is kept about removed tables and past events, once the slot has passed them. */
extern void maintenance_forget_leftovers(void);

/* The status leaves them out at once. This enters their end in the history. */
extern void maintenance_end_mended_problems(List *pipelines);

/*
 * Stores the dead letters, problems and receipts that workers hand over.
 */

/* Returns false if there is an offer that has to be tried again. */
extern bool intake_take_offer(Pipeline *pipeline);

/* What cannot be stored now stays in its file. */
extern void intake_take_receipts(const Pipeline *pipeline);

#endif
