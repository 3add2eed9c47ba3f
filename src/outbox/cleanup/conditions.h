/*
 * conditions.h
 *		What the pipelines of an outbox table together demand of a row before it may be deleted.
 */
#ifndef OUTBOX_CDC_OUTBOX_CLEANUP_CONDITIONS_H
#define OUTBOX_CDC_OUTBOX_CLEANUP_CONDITIONS_H

#include "nodes/pg_list.h"

#include "options/options.h"

/*
 * Returns the column that tells a row's age, or NULL if outbox.retention needs none. Raises an
 * error if it needs one and the table has none.
 */
extern const char *retention_age_column(Oid table, const Options *options);

typedef struct AgeLimit
{
	const char *column;
	int64 retention; /* in microseconds */
} AgeLimit;

/* What one pipeline has sent without receipts. */
typedef struct PipelineEvidence
{
	const char *pipeline_id;
	uint64 snapshot_end; /* a snapshot has sent the rows of all transactions before this one */
} PipelineEvidence;

typedef struct CleanupConditions
{
	List *evidence;	 /* a PipelineEvidence for each pipeline */
	int64 retention; /* the longest of theirs */
	List *age_limits;
	uint64 captured_from; /* a row of an earlier transaction may never be delivered */
	List *skipped_xids;	  /* nor may one of these */

	/*
	 * Nothing records which children of the table a snapshot has read. So their rows need receipts,
	 * and have this in place of captured_from.
	 */
	uint64 children_captured_from;
} CleanupConditions;

/* Locks the table. Returns false if none of its rows may be deleted now. */
extern bool cleanup_conditions_read(Oid table, CleanupConditions *conditions);

#endif
