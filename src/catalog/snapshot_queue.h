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

/* A job replaces an unfinished one for the same rows. */
extern void snapshot_queue_add(const Pipeline *pipeline, Oid table, SnapshotCause cause,
							   const char *condition);

/* The same, if the job is wanted or requested. */
extern void snapshot_queue_table(const Pipeline *pipeline, const Capture *capture, Oid table,
								 SnapshotCause cause, const char *condition);
extern void snapshot_queue_all(const Pipeline *pipeline, SnapshotCause cause);

/* For a pipeline's first slot: the tables that have had no job yet. */
extern void snapshot_queue_remaining(const Pipeline *pipeline);

/* For a slot after a gap. An operator who asks for it gets the tables with no_data too. */
extern void snapshot_queue_again(const Pipeline *pipeline, bool by_request);

/* For snapshot.mode=always. A snapshot that was cut short goes on instead. */
extern void snapshot_queue_for_restart(const Pipeline *pipeline);

/* Moves unfinished jobs to a state, and returns how many. An invalid table stands for all. */
extern int snapshot_queue_set_state(const Pipeline *pipeline, Oid table, JobState state);
extern void snapshot_queue_retry_failed(const Pipeline *pipeline);

/* After cdc_alter(): cancels the jobs that nobody asked for and snapshot.mode no longer wants. */
extern void snapshot_queue_apply_mode(const Pipeline *pipeline);

/*
 * For the worker, once the slot exists: gives each new job its cursor. After a gap, a cursor is
 * forgotten, since rows may have moved behind it unseen.
 */
extern void snapshot_queue_take_up(const Pipeline *pipeline);
extern void snapshot_queue_forget_cursors(const Pipeline *pipeline);

#endif
