/*
 * slot.h
 *		Creates, acquires and moves the pipeline's replication slot.
 */
#ifndef OUTBOX_CDC_WORKER_POSITION_SLOT_H
#define OUTBOX_CDC_WORKER_POSITION_SLOT_H

#include "access/xlogdefs.h"

#include "common/reason.h"

/*
 * Creates the first slot, or replaces a lost one where that need not wait for Kafka. Leaves no slot
 * acquired. Call it outside a transaction; it may wait for running transactions to end.
 */
extern void slot_provide(void);

/*
 * Drops the slot if it exists, and creates and acquires a new one, under the same conditions. That
 * one vanishes with the worker, unless the caller records the gap and calls
 * ReplicationSlotPersist().
 */
extern void slot_replace(void);

/*
 * Acquires the slot if it is usable. Returns how it was lost, or how the slot was that it replaces,
 * or else REASON_NONE. Raises an error if someone else's slot has the name.
 */
extern Reason slot_try_acquire(void);

/* Says whether standbys are to copy the acquired slot. Does nothing before PostgreSQL 17. */
extern void slot_set_failover(bool failover);

/* Confirms a position, in memory. Never moves the slot back. */
extern void slot_confirm(XLogRecPtr lsn);

/* Writes the slot to disk, and returns the position that is there. */
extern XLogRecPtr slot_save(void);

/* How far restart_lsn may trail the confirmed position before we do something about it. */
extern int64 slot_bytes_worth_freeing(void);

/*
 * Helps restart_lsn to follow the confirmed position, if it trails by more than so many bytes. That
 * writes a WAL record, at most once in the interval.
 */
extern void slot_advance_restart_lsn(int64 bytes, int interval_ms);

/*
 * Stores the position fields of MyWorker.pipeline, in the current transaction. Exits instead if the
 * pipeline has changed since it was read. The argument is there for process_run_transaction().
 */
extern void slot_store_progress(void *unused);

/* The same, and notes a break in capture: the slot is new, or goes on after a gap. */
extern void slot_store_break(void);

#endif
