/*
 * spool_changes.h
 *		What has changed for a spool's records since they were encoded.
 *
 * Each segment has the revision under which it was encoded. A row here has the revision of the call
 * that stored it, and applies to the segments of earlier ones.
 */
#ifndef OUTBOX_CDC_CATALOG_SPOOL_CHANGES_H
#define OUTBOX_CDC_CATALOG_SPOOL_CHANGES_H

#include "catalog/pipeline.h"

/*
 * A column or a table of which a call has hidden more. One that has "before" but no column stands
 * for another row filter, and has the former one.
 */
typedef struct NewlyHidden
{
	Oid table;			   /* invalid for whatever tables have been dropped */
	const char *column;	   /* NULL for the whole table */
	const char *before;	   /* how it was hidden, as route/hiding.c puts it; NULL if it was not */
	XLogRecPtr dropped_at; /* valid if the table had dropped the column already */
} NewlyHidden;

/*
 * Stores that under the pipeline's present revision, for the records of the table and of its
 * ancestors. It is needed even if there is no spool, as one may begin before the call commits.
 */
extern void newly_hidden_store(const char *pipeline_name, NewlyHidden hidden);

/* For the records of a table from a revision: the first NewlyHidden since then of each column. */
extern List *newly_hidden_since(const Pipeline *pipeline, Oid table, int64 revision);

/* The names of what the present revision has hidden. */
extern List *newly_hidden_names(const Pipeline *pipeline);

/*
 * Has the drain leave out a table's records: all that are spooled, or only those that are older
 * than what has been hidden of it.
 */
extern void spool_omission_store(const Pipeline *pipeline, Oid table, bool only_outdated);
extern bool spool_omission_covers(const Pipeline *pipeline, Oid table, int64 revision);

/* Whether leaving a table's spooled records out is a way past the pipeline's failure. */
extern bool spool_omission_resolves(const Pipeline *pipeline, const Failure *failure);

/* The failure's hint, with what a spool that has grown behind it changes about that. */
extern const char *spool_failure_hint(const Pipeline *pipeline, const Failure *failure);

/* Whether anything here applies to segments of this revision. */
extern bool spool_changes_exist(const Pipeline *pipeline, int64 revision);

/* For a worker that has no spool, so that no segment can be older than its revision. */
extern void spool_changes_forget(const Pipeline *pipeline);

#endif
