/*
 * snapshot_queue.h
 *		Decides which tables get a snapshot, and enters their jobs in the catalog.
 */
#ifndef OUTBOX_CDC_CATALOG_SNAPSHOT_QUEUE_H
#define OUTBOX_CDC_CATALOG_SNAPSHOT_QUEUE_H

#include "catalog/capture.h"
#include "catalog/snapshot_job.h"

/* False if the table's snapshot.mode is no_data. */
extern bool snapshot_queue_is_wanted(const Capture *capture, Oid table);

/* Adds a snapshot. It replaces an unfinished one for the same table and condition. */
extern void snapshot_queue_add(const Pipeline *pipeline, Oid table, SnapshotCause cause,
							   const char *condition);

/* The same for one table or for all, if snapshot.mode wants a job or the cause is a request. */
extern void snapshot_queue_table(const Pipeline *pipeline, const Capture *capture, Oid table,
								 SnapshotCause cause, const char *condition);
extern void snapshot_queue_all(const Pipeline *pipeline, SnapshotCause cause);

/* These two need no new revision: the worker takes the job up when the transaction commits. */
extern void snapshot_queue_comparison(const Pipeline *pipeline, Oid table, JobTask task);
extern void snapshot_queue_repair(const Pipeline *pipeline, Oid table, JobTask task,
								  bool is_repeat);

/* A table's latest finished repair. All zeros if it has none. */
typedef struct LastRepair
{
	TimestampTz requested_at;
	TimestampTz finished_at;
	bool was_cancelled;
	bool is_repeat; /* its drift came soon after the repair before it */
} LastRepair;

extern LastRepair snapshot_queue_last_repair(const Pipeline *pipeline, Oid table);

/* For a pipeline's first slot: adds jobs for the tables that have not had one yet. */
extern void snapshot_queue_remaining(const Pipeline *pipeline);

/* After a gap: adds jobs for all tables. Those with no_data get one only by request. */
extern void snapshot_queue_again(const Pipeline *pipeline, bool by_request);

/* Under snapshot.mode=always, adds jobs for all tables, unless some snapshot is unfinished. */
extern void snapshot_queue_for_restart(const Pipeline *pipeline);

/* Moves unfinished jobs to a state, and returns how many. An invalid table stands for all. */
extern int snapshot_queue_set_state(const Pipeline *pipeline, Oid table, JobState state);

/* Cancels the unfinished jobs that have a condition, and returns how many. */
extern int snapshot_queue_cancel_conditional(const Pipeline *pipeline);
extern void snapshot_queue_retry_failed(const Pipeline *pipeline);

/*
 * Cancels the jobs that nobody asked for and snapshot.mode no longer wants, after it has been set
 * for a table or, if the OID is invalid, for the pipeline.
 */
extern void snapshot_queue_apply_mode(const Pipeline *pipeline, Oid changed);

/* For the worker, once the slot exists: gives each new job a cursor, and its streamed_from. */
extern void snapshot_queue_take_up(const Pipeline *pipeline);

/* After a gap: makes unfinished jobs start again, as rows may have moved behind their cursors. */
extern void snapshot_queue_forget_cursors(const Pipeline *pipeline);

#endif
