/*
 * merge.h
 *		Keeps the rows of a snapshot and the stream's changes to them in order.
 */
#ifndef OUTBOX_CDC_WORKER_BACKFILL_MERGE_H
#define OUTBOX_CDC_WORKER_BACKFILL_MERGE_H

#include "plugin/router.h"

extern void merge_start(void);

/*
 * Lets outboxes send their old events before the spool's. Backfills stand still during a drain, and
 * a full scan cannot be resumed, so one that has begun is finished. Any chunk of another table that
 * is read meanwhile sees all that the spool has, and stays held.
 */
extern void merge_before_drain(void);

extern bool merge_is_incomplete_key_update(Relation table, const Change *change);

/* The stream calls each of these before it enqueues what they name. They may enqueue, and wait. */
extern void merge_before_transaction(TransactionId xid, XLogRecPtr commit_end);
extern void merge_before_change(Relation table, const Change *change);
extern void merge_before_record(const Record *record);

#endif
