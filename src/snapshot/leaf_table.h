/*
 * leaf_table.h
 *		The tables that hold the rows of a snapshot job, and what the stream has of each.
 */
#ifndef OUTBOX_CDC_SNAPSHOT_LEAF_TABLE_H
#define OUTBOX_CDC_SNAPSHOT_LEAF_TABLE_H

#include "utils/rel.h"

#include "catalog/snapshot_job.h"

/*
 * Transactions that have committed in the WAL, and that no snapshot sees yet.
 */

/* Their top-level ids, as the text of an array. Every commit that precedes the call counts. */
extern char *unseen_commits_as_text(void);

/* Returns once every commit that precedes the call is visible. Call it outside a transaction. */
extern void unseen_commits_wait(void);

/* Invalid after the last. */
extern Oid part_after(const SnapshotJob *job, Oid part);

/* Locks it. NULL if it has been dropped or detached. */
extern Relation part_open(const SnapshotJob *job, Oid part);

/* Whether any part after this one may have rows. An invalid part precedes all. */
extern bool part_is_followed_by_rows(const SnapshotJob *job, Oid part);

/* Names a transaction that must end before the part is read, or is NULL. */
extern const char *part_uncaptured_writer(const SnapshotJob *job, Oid part, Oid publication);

/* The job leaves rows that were inserted from this xid on to the stream. 0 for none. */
extern uint64 part_streamed_from(const SnapshotJob *job, Oid part);

/* Of all the parts of a table. Never waits for a lock. */
extern double leaf_table_estimate_rows(Oid table);

#endif
