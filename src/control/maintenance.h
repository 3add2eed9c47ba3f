/*
 * maintenance.h
 *		What the manager writes to the catalog. A task that fails is logged, and can be tried again.
 */
#ifndef OUTBOX_CDC_CONTROL_MAINTENANCE_H
#define OUTBOX_CDC_CONTROL_MAINTENANCE_H

#include "catalog/pipeline.h"

/* Runs a task in a transaction of its own, under time limits. Returns whether that committed. */
extern bool maintenance_attempt(void (*task)(void *), void *argument);

/*
 * Returns for how many more milliseconds clean-up must run no trigger of a user's, because a task
 * of an earlier manager could not be cancelled.
 */
extern long maintenance_trigger_ban_remaining(void);

/*
 * Drops the slot of a pipeline that is being dropped or has finished. For the first kind it also
 * removes the publication and the row. Returns false if it must wait before it tries again.
 */
extern bool maintenance_retire(Pipeline *pipeline);

/*
 * Stores the dead letter or the problem that the pipeline's worker has handed off, if any, and lets
 * the worker go on. Returns false if that has to be tried again.
 */
extern bool maintenance_store_handoff(Pipeline *pipeline);

/* Stores the worker's receipts and topic marks. Those that cannot be stored stay in their file. */
extern void maintenance_store_files(const Pipeline *pipeline);

/* The next two need a catalog of the library's version. */

/* Acts on stale tables. Returns in how many milliseconds there may be more to do. */
extern long maintenance_repair(List *pipelines);

/* Runs the periodic tasks that are due. */
extern void maintenance_run_periodic(void);

/* Enters in the history that the pipeline's delivery has stopped or gone on, if it has. */
extern void maintenance_store_outage(const Pipeline *pipeline);

#endif
