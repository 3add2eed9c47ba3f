/*
 * snapshot_job.h
 *		The snapshot of one table, as the catalog describes it.
 */
#ifndef OUTBOX_CDC_CATALOG_SNAPSHOT_JOB_H
#define OUTBOX_CDC_CATALOG_SNAPSHOT_JOB_H

#include "datatype/timestamp.h"

#include "catalog/pipeline.h"

typedef enum SnapshotCause
{
	CAUSE_START,   /* a new slot */
	CAUSE_ADDED,   /* the table has joined a pipeline */
	CAUSE_RESTART, /* snapshot.mode=always */
	CAUSE_REQUEST, /* cdc_snapshot() */
} SnapshotCause;

typedef enum JobState
{
	JOB_PENDING,
	JOB_PAUSED,
	JOB_FAILED,
	JOB_CANCELLED,
	JOB_DONE,
} JobState;

#define UNFINISHED_JOB "state IN ('pending', 'paused', 'failed')"

extern const char *const snapshot_cause_names[];
extern const char *const job_state_names[];

/* Rows are read and not sent if a condition excludes them, or the stream has them. */
typedef struct RowCounts
{
	int64 read;
	int64 sent;
} RowCounts;

/* A part is a table that holds rows: the job's own, or a partition. They go in OID order. */
typedef struct SnapshotCursor
{
	Oid part;		  /* invalid before the first */
	bytea *mark;	  /* where in it to go on, in the reader's terms; NULL for its start */
	RowCounts before; /* in earlier parts */
	RowCounts within;
} SnapshotCursor;

/* The mark that follows a part's last row. */
extern bytea *snapshot_end_mark(void);
extern bool snapshot_mark_is_end(const bytea *mark);

typedef struct SnapshotJob
{
	int64 id;
	Oid table;
	SnapshotCause cause;
	const char *condition; /* or NULL */
	JobState state;
	const char *error;
	bool is_outbox;
	TimestampTz requested_at;
	TimestampTz finished_at; /* or 0 */

	/* The stream has every insert from this xid on. 0 until a worker has taken the job up. */
	uint64 streamed_from;
	SnapshotCursor cursor; /* Kafka has every row before it */
} SnapshotJob;

typedef struct JobSummary
{
	int total;
	int pending;
	int paused;
	int failed;
	const char *error; /* of a failed one */
} JobSummary;

/* In the order in which they run. */
extern List *snapshot_job_list(const Pipeline *pipeline);
extern JobSummary snapshot_job_summary(const Pipeline *pipeline);

static inline bool
snapshot_job_is_finished(const SnapshotJob *job)
{
	return job->state == JOB_CANCELLED || job->state == JOB_DONE;
}

static inline int
jobs_unfinished(JobSummary summary)
{
	return summary.pending + summary.paused + summary.failed;
}

static inline RowCounts
snapshot_cursor_total(const SnapshotCursor *cursor)
{
	return (RowCounts){cursor->before.read + cursor->within.read,
					   cursor->before.sent + cursor->within.sent};
}

extern char *snapshot_failure_hint(const char *pipeline_name);

/* For background workers. A failure enters the history, and leaves the cursor where it is. */
extern void snapshot_job_store_cursor(int64 id, const SnapshotCursor *cursor);
extern void snapshot_job_store_end(int64 id, JobState state);
extern void snapshot_job_store_failure(const Pipeline *pipeline, int64 id, const char *error);

/* Whether the job's table has a CAUSE_ADDED job, this one or another, that was never completed. */
extern bool snapshot_job_replaces_added(int64 id);

/*
 * An xid such that a completed snapshot of the whole table has sent the rows of all earlier
 * transactions. Only snapshots from captured_from on count, and without one it is 0.
 */
extern uint64 snapshot_job_covered_before(const Pipeline *pipeline, Oid table,
										  uint64 captured_from);

/* Deletes the finished jobs of tables that have been dropped. */
extern void snapshot_job_forget_leftovers(void);

#endif
