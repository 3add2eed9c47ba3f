/*
 * problem.h
 *		What has been found wrong with a pipeline's tables.
 *
 * A problem stays in the status until it is mended or acknowledged, and its end enters the history.
 * One that a job can mend is drift, and its table is stale. Whoever finds drift only stores it:
 * control/drift.c decides what follows.
 */
#ifndef OUTBOX_CDC_CATALOG_PROBLEM_H
#define OUTBOX_CDC_CATALOG_PROBLEM_H

#include "catalog/capture.h"
#include "catalog/snapshot_job.h"
#include "common/reason.h"

/* Who decides whether drift is repaired. */
typedef enum RepairPolicy
{
	REPAIR_BY_ACTION,  /* the table's drift.action */
	REPAIR_ON_REQUEST, /* a user, who has not asked for it yet */
	REPAIR_REQUESTED,  /* a user, who has */
} RepairPolicy;

typedef struct StoredProblem
{
	Oid table;
	const char *table_name; /* when it was last seen; NULL if that is not known */
	const char *reason;
	const char *detail;
	const char *hint;
	TimestampTz since;
	XLogRecPtr found_at; /* the commit in which it was last found */
	XLogRecPtr seen_at;	 /* the same or later; only a job that begins after this ends it */

	/* The rest is about drift. */
	Mend mend;
	RepairPolicy policy;
	bool rows_are_new;		/* as in Problem */
	XLogRecPtr owed_from;	/* whatever happened before this has had its job */
	TimestampTz owed_since; /* when it first happened after that job */
	TimestampTz last_seen;
	const char *obstacle; /* why that job did not mend it, or NULL */
} StoredProblem;

/* Whether it has happened since the last job that was to mend it. */
static inline bool
problem_is_owed_a_job(const StoredProblem *problem)
{
	return problem->owed_from <= problem->seen_at;
}

/*
 * Whether the drift is there on account of something before a position. A report may be dated later
 * than what it has found, and then outlasts a job that began in between.
 */
static inline bool
problem_precedes(const StoredProblem *problem, XLogRecPtr lsn)
{
	return Min(problem->owed_from, problem->found_at) < lsn;
}

/* Adds the problem and enters it in the history, or notes that it has happened again. */
extern void problem_store(const Pipeline *pipeline, const SharedProblem *problem);

/* Makes a table stale from the current transaction on, with drift that needs a comparison. */
extern void problem_store_drift(const Pipeline *pipeline, Oid table, const char *detail,
								const char *hint);

/* Makes a table stale for what a comparison has found. That starts no repair by itself. */
extern void problem_store_finding(const Pipeline *pipeline, Oid table, Reason reason,
								  const char *detail, const char *hint);

/*
 * Makes a table stale because one of its events has been given up, unless it is an outbox. The
 * position is invalid for the row of a snapshot.
 */
extern void problem_store_skip(const Pipeline *pipeline, Oid table, XLogRecPtr commit_lsn);

/*
 * Makes every captured table stale, but for outboxes. It must precede the cursors of the jobs that
 * are to mend that. Under REPAIR_BY_ACTION a gap never stops the pipeline.
 */
extern void problem_store_gap(const Pipeline *pipeline, RepairPolicy policy);

/* The same for the rows of one table, whichever table they are published as now. */
extern void problem_store_gap_in(const Pipeline *pipeline, Oid only, RepairPolicy policy);

/* The StoredProblems of a table, or of all if the OID is invalid. The oldest comes first. */
extern List *problem_list(const Pipeline *pipeline, Oid table);

/* Ends the drift that a completed job has mended, given the strongest kind that it mends. */
extern void problem_note_mended(const Pipeline *pipeline, const SnapshotJob *job, Mend strength);

/*
 * Notes that a job has ended without mending its table's drift, which gets no other job unasked
 * until it happens again.
 */
extern void problem_note_unmended(const Pipeline *pipeline, const SnapshotJob *job);
extern void problem_note_cancelled(const Pipeline *pipeline, Oid table, JobTask task);

/* Ends the findings of earlier comparisons of a table, which a newer one supersedes. */
extern void problem_forget_findings(const Pipeline *pipeline, Oid table);

/*
 * Ends table_left_capture for the tables that have a successor, which problem_list() leaves out
 * meanwhile, and for this successor itself if it is valid.
 */
extern void problem_end_succeeded(const Pipeline *pipeline, Oid successor);

/* Ends drift that no longer matters, because its table is gone or is not captured. */
extern void problem_end_obsolete(const Pipeline *pipeline, const StoredProblem *problem);

/* Replaces the drift of a partitioned table with the same for each of these leaves. */
extern void problem_split(const Pipeline *pipeline, const StoredProblem *problem, List *leaves);

/* Brings positions that lie ahead back to the end of the WAL. A restore leaves such positions. */
extern void problem_rebase(const Pipeline *pipeline);

/*
 * Moves the problems of one reason to the history as acknowledged, and returns how many. An invalid
 * table stands for all tables, and any other also for the dropped tables that had its name.
 */
extern int problem_acknowledge(const Pipeline *pipeline, const char *reason, Oid table);

/*
 * Says which transaction must end before a job can mend the table's drift, or returns NULL. Some
 * DDL, such as renaming an enum's label or a schema, does not wait for a table's writers. What they
 * wrote before it is sent in the old form when they commit, and so must precede the job's rows.
 */
extern const char *problem_overlapping_writer(const Pipeline *pipeline, Oid table);

#endif
