/*
 * key_updates.c
 *		Makes a table stale if a spooled update may have moved a row behind its snapshot.
 *
 * A worker that streams reads such a row again, if the update's event lacks a TOASTed value: that
 * is rule 4 in ../backfill/README.md. It keeps the slot before the update until then, which a
 * spooler cannot do. So the row is left to a repair.
 *
 * No job makes progress while there is a spooler, so they are read once.
 */
#include "postgres.h"

#include "replication/logical.h"

#include "catalog/publication.h"
#include "catalog/snapshot_job.h"
#include "plugin/recurring_drift.h"
#include "shmem/process.h"
#include "worker/backfill/merge.h"
#include "worker/core/state.h"
#include "worker/spool/key_updates.h"

static List *scanned_tables = NIL;
static RecurringDrift *drift;

/* A job that has no resume key, saved or staged, begins its leaf anew and finds every row. */
static void
find_scanned_tables(void *unused)
{
	List *jobs = snapshot_job_list(MyWorker.pipeline);
	List *staged = snapshot_job_list_staged_cursors(MyWorker.pipeline);
	ListCell *cell;
	ListCell *group;

	foreach (cell, jobs)
	{
		const SnapshotJob *job = lfirst(cell);
		bool is_partway = job->cursor.resume_key != NULL;

		foreach (group, staged)
			is_partway |= ((const StagedCursors *) lfirst(group))->job == job->id;
		if (is_partway && job->task == TASK_SEND && !snapshot_job_is_finished(job))
			scanned_tables = lappend_oid(scanned_tables, job->table);
	}
}

void
key_updates_start(RecordSink *sink)
{
	drift = recurring_drift_create(sink);
	process_run_transaction(find_scanned_tables, NULL);
}

static bool
is_scanned(Oid leaf)
{
	List *line = lcons_oid(leaf, table_ancestors(leaf));
	ListCell *cell;

	foreach (cell, line)
		if (list_member_oid(scanned_tables, lfirst_oid(cell)))
			return true;
	return false;
}

void
key_updates_note(Relation table, const Change *change)
{
	Oid leaf = RelationGetRelid(table);

	if (likely(scanned_tables == NIL) || change == NULL ||
		!merge_is_incomplete_key_update(table, change) || !is_scanned(leaf) ||
		!recurring_drift_is_news(drift, leaf, 0, MyWorker.decoding->reader->EndRecPtr))
		return;
	recurring_drift_report(
		drift, 0,
		(Problem){REASON_UNPUBLISHED_CHANGE, leaf,
				  psprintf("a row of table %s got another key while its snapshot waited for the "
						   "spool, and consumers may lack its large values",
						   qualified_table_name(leaf)),
				  "", MEND_SNAPSHOT});
}
