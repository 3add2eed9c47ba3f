/*
 * slot.h
 *		Creates, acquires and moves a pipeline's replication slot.
 */
#ifndef OUTBOX_CDC_WORKER_POSITION_SLOT_H
#define OUTBOX_CDC_WORKER_POSITION_SLOT_H

#include "catalog/pipeline.h"
#include "common/reason.h"

/*
 * Call these two outside a transaction. Both may wait for running transactions to end. The first
 * makes any slot that need not wait for Kafka, and leaves none acquired.
 */
extern void slot_provide(Pipeline *pipeline);
extern void slot_replace(const Pipeline *pipeline);

/* Until this, the slot that slot_replace() has acquired lasts no longer than the worker. */
extern void slot_keep(void);

/*
 * Acquires the slot if it is usable. Returns how it, or one that it replaces, was lost, or else
 * REASON_NONE. Raises an error if the name is someone else's.
 */
extern Reason slot_try_acquire(Pipeline *pipeline);
extern void slot_refuse_lost(const Pipeline *pipeline, Reason reason, XLogRecPtr delivered);

/* Says whether standbys are to copy the acquired slot. Does nothing before PostgreSQL 17. */
extern void slot_set_failover(bool failover);

/* Never moves the slot back. */
extern void slot_confirm(XLogRecPtr lsn);

/* Returns the position that is now on disk. */
extern XLogRecPtr slot_save(void);

/* Stores the pipeline's progress, in the current transaction; exits if it has been overtaken. */
extern void slot_store_progress(void *pipeline);

/* The same, where capture begins or goes on after a gap. */
extern void slot_store_break(Pipeline *pipeline);

#endif
