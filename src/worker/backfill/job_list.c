/*
 * job_list.c
 *		Gives a worker a backfill for each unfinished job: at its start, and as more are queued.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "worker/backfill/backfill.h"
#include "worker/backfill/job_list.h"
#include "worker/core/state.h"

/*
 * Makes the staged cursors that the committed offset names the cursors of their jobs, and discards
 * all others: their rows were aborted, or never sent. A finished job's cursor is left alone, since
 * a user's open transaction may have deleted that job, and the stream would wait for it.
 *
 * A saved cursor supersedes all that have a smaller id, so it is usual for a cursor that the offset
 * names to be gone. But an id above all that the catalog knows shows that the catalog has lost its
 * latest rows. The saved cursor is then behind Kafka, which repeats rows and loses none.
 *
 * Returns the greatest id that the catalog knows.
 */
static int64
restore_staged_cursors(List *jobs, const OffsetCursors *committed)
{
	List *groups = snapshot_job_list_staged_cursors(MyWorker.pipeline);
	int64 last_cursor_id = 0;
	bool is_behind = false;
	ListCell *cell;
	ListCell *group_cell;

	foreach (cell, jobs)
	{
		SnapshotJob *job = lfirst(cell);

		last_cursor_id = Max(last_cursor_id, job->cursor.id);
		foreach (group_cell, groups)
		{
			const StagedCursors *group = lfirst(group_cell);

			for (Bytes rest = group->cursors; group->job == job->id && rest.length > 0;)
			{
				SnapshotCursor cursor = message_take_cursor(&rest);

				last_cursor_id = Max(last_cursor_id, cursor.id);
				for (uint64 i = 0; i < committed->count; i++)
					if (committed->ids[i] == (uint64) cursor.id && cursor.id > job->cursor.id &&
						!snapshot_job_is_finished(job))
					{
						job->cursor = cursor;
						snapshot_job_store_cursor(job->id, &cursor);
					}
			}
		}
	}
	if (groups != NIL)
		snapshot_job_discard_staged_cursors(MyWorker.pipeline);

	for (uint64 i = 0; i < committed->count; i++)
		is_behind |= committed->ids[i] > (uint64) last_cursor_id;
	if (is_behind)
		ereport(WARNING,
				errmsg("pipeline \"%s\" ignores the snapshot cursors in its offset",
					   MyWorker.pipeline->name),
				errdetail("This database does not have them. Some rows may be sent again."));
	return last_cursor_id;
}

/*
 * In a transaction: makes a backfill of each unfinished job, given the offset's cursors. Returns
 * false if some were queued too late to be taken up.
 */
bool
job_list_load(const OffsetCursors *committed)
{
	List *jobs = snapshot_job_list(MyWorker.pipeline);
	bool has_all = true;
	ListCell *cell;

	Assert(MyWorker.stage == STAGE_PREPARING && CurrentMemoryContext == TopMemoryContext);
	backfill_start(restore_staged_cursors(jobs, committed));
	foreach (cell, jobs)
	{
		SnapshotJob *job = lfirst(cell);

		if (snapshot_job_is_finished(job))
			continue;
		if (job->streamed_from != 0)
			backfill_add(job);
		else
			has_all = false;
	}
	return has_all;
}

/*
 * Given the reply to a REQUEST_JOBS: adds the jobs that have been queued while this worker runs,
 * and cancels those that they have replaced.
 */
void
job_list_update(Bytes unfinished_jobs)
{
	List *unlisted = list_copy(backfills);
	ListCell *cell;

	while (unfinished_jobs.length > 0)
	{
		SnapshotJob job = message_take_job(&unfinished_jobs);
		bool is_known = false;

		/* Both lists are in the same order, so this search is short. */
		foreach (cell, unlisted)
			if ((is_known = ((Backfill *) lfirst(cell))->job->id == job.id))
			{
				unlisted = list_delete_cell(unlisted, cell);
				break;
			}
		if (is_known || job.streamed_from == 0)
			continue;
		job.cursor = (SnapshotCursor){0};
		backfill_add(memcpy(MemoryContextAlloc(TopMemoryContext, sizeof(job)), &job, sizeof(job)));
	}
	foreach (cell, unlisted)
		if (((Backfill *) lfirst(cell))->state != BACKFILL_FINISHED)
			backfill_stop(lfirst(cell), JOB_CANCELLED, NULL);
}
