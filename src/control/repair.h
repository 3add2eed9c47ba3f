/*
 * repair.h
 *		What the manager does about stale tables: it queues their repairs, or stops the pipeline.
 */
#ifndef OUTBOX_CDC_CONTROL_REPAIR_H
#define OUTBOX_CDC_CONTROL_REPAIR_H

#include "catalog/pipeline.h"

/*
 * Acts on all of a pipeline's drift, in the caller's transaction. Returns in how many milliseconds
 * there may be more to do.
 */
extern long repair_step(const Pipeline *pipeline);

/* For the transaction that stores a table's drift: stops the pipeline if drift.action says so. */
extern void repair_stop_if_wanted(const Pipeline *pipeline, Oid table);

#endif
