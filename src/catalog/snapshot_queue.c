/*
 * snapshot_queue.c
 *		Decides which tables get a snapshot, and enters their jobs in the catalog.
 *
 * An unfinished job that is replaced is cancelled, not deleted. Deleting its row would lock it
 * against a worker that is adding the job's cursor, for as long as the user's transaction is open.
 *
 * A finished job is deleted when its table gets another, except that a job with a condition does
 * not displace one for the whole table. A comparison is no snapshot, since it may send no row. So
 * neither kind of job replaces or displaces the other.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "catalog/problem.h"
#include "catalog/query.h"
#include "catalog/snapshot_queue.h"
#include "catalog/table_options.h"
#include "catalog/xact_callback.h"
#include "common/oid_list.h"
#include "shmem/shared.h"

bool
snapshot_queue_is_wanted(const Capture *capture, Oid table)
{
	return capture_table_options(capture, table)->snapshot_mode != SNAPSHOT_MODE_NO_DATA;
}

/* The application's DDL may call this before ALTER EXTENSION UPDATE, when jobs have no task. */
void
snapshot_queue_add(const Pipeline *pipeline, Oid table, SnapshotCause cause, const char *condition)
{
	const char *is_snapshot = pipeline->awaits_update ? "true" : "task = 'send'";

	catalog_run(
		psprintf("WITH forgotten AS ("
				 "  DELETE FROM outbox_cdc.snapshot"
				 "   WHERE pipeline = $1::uuid AND tbl = $2::oid::regclass AND NOT " UNFINISHED_JOB
				 "     AND %s AND (condition IS NOT NULL OR $4 IS NULL)),"
				 " replaced AS ("
				 "  UPDATE outbox_cdc.snapshot"
				 "     SET state = 'cancelled', error = NULL, finished_at = clock_timestamp()"
				 "   WHERE pipeline = $1::uuid AND tbl = $2::oid::regclass AND " UNFINISHED_JOB
				 "     AND %s AND condition IS NOT DISTINCT FROM $4)"
				 " INSERT INTO outbox_cdc.snapshot (pipeline, tbl, cause, condition)"
				 " VALUES ($1::uuid, $2::oid, $3, $4)",
				 is_snapshot, is_snapshot),
		pipeline->id, int_to_text(table), snapshot_cause_names[cause], condition);
}

/* Adds a job that replaces none, so that the worker can take it up and run on. */
static void
append_job(const Pipeline *pipeline, Oid table, SnapshotCause cause, JobTask task, bool is_repeat)
{
	catalog_run("WITH forgotten AS ("
				"  DELETE FROM outbox_cdc.snapshot"
				"   WHERE pipeline = $1::uuid AND tbl = $2::oid::regclass AND NOT " UNFINISHED_JOB
				"     AND (task = 'send') = ($4 = 'send'))"
				" INSERT INTO outbox_cdc.snapshot (pipeline, tbl, cause, task, is_repeat)"
				" VALUES ($1::uuid, $2::oid, $3, $4, $5::boolean)",
				pipeline->id, int_to_text(table), snapshot_cause_names[cause], job_task_names[task],
				bool_to_text(is_repeat));
}

/*
 * A comparison that is running goes on, and is followed by the new one. One that is still waiting
 * behind it serves for the new one too, so that calls from a timer do not pile up.
 */
void
snapshot_queue_comparison(const Pipeline *pipeline, Oid table, JobTask task)
{
	const CatalogRow *row = linitial(catalog_run(
		"WITH replaced AS ("
		"  UPDATE outbox_cdc.snapshot"
		"     SET state = 'cancelled', error = NULL, finished_at = clock_timestamp()"
		"   WHERE pipeline = $1::uuid AND tbl = $2::oid::regclass"
		"     AND state IN ('paused', 'failed') AND task IN ('compare', $3) RETURNING 1)"
		" SELECT EXISTS (SELECT FROM replaced) AS replaces,"
		"        count(*) > 1 OR count(*) > count(c.snapshot) AS is_served"
		"   FROM outbox_cdc.snapshot LEFT JOIN outbox_cdc.snapshot_cursor c ON c.snapshot = id"
		"  WHERE pipeline = $1::uuid AND tbl = $2::oid::regclass AND state = 'pending'"
		"    AND task = $3",
		pipeline->id, int_to_text(table), job_task_names[task]));

	if (!row_get_bool(row, "is_served"))
		append_job(pipeline, table, CAUSE_VERIFY, task, false);

	/* A running worker takes up new jobs, but only a new one finds that a job has been cancelled.
	 */
	xact_callback_add_change(
		row_get_bool(row, "replaces") ? PIPELINE_CHANGED : PIPELINE_JOBS_QUEUED, pipeline->id);
}

void
snapshot_queue_repair(const Pipeline *pipeline, Oid table, JobTask task, bool is_repeat)
{
	append_job(pipeline, table, CAUSE_REPAIR, task, is_repeat);
	xact_callback_add_change(PIPELINE_JOBS_QUEUED, pipeline->id);
}

LastRepair
snapshot_queue_last_repair(const Pipeline *pipeline, Oid table)
{
	List *rows =
		catalog_run("SELECT *, state = 'cancelled' AS was_cancelled FROM outbox_cdc.snapshot"
					" WHERE pipeline = $1::uuid AND tbl = $2::oid::regclass"
					"   AND cause = 'repair' AND NOT " UNFINISHED_JOB " ORDER BY id DESC LIMIT 1",
					pipeline->id, int_to_text(table));

	if (rows == NIL)
		return (LastRepair){0};
	return (LastRepair){.requested_at = row_get_timestamp(linitial(rows), "requested_at"),
						.finished_at = row_get_timestamp(linitial(rows), "finished_at"),
						.was_cancelled = row_get_bool(linitial(rows), "was_cancelled"),
						.is_repeat = row_get_bool(linitial(rows), "is_repeat")};
}

void
snapshot_queue_table(const Pipeline *pipeline, const Capture *capture, Oid table,
					 SnapshotCause cause, const char *condition)
{
	if (cause == CAUSE_REQUEST || snapshot_queue_is_wanted(capture, table))
		snapshot_queue_add(pipeline, table, cause, condition);
}

static void
queue_tables(const Pipeline *pipeline, SnapshotCause cause, bool despite_mode, List *left_out)
{
	const Capture *capture = capture_for_pipeline(pipeline);
	List *tables = oids_except(capture_tables(capture), left_out);
	ListCell *cell;

	foreach (cell, tables)
		if (despite_mode || snapshot_queue_is_wanted(capture, lfirst_oid(cell)))
			snapshot_queue_add(pipeline, lfirst_oid(cell), cause, NULL);
}

void
snapshot_queue_all(const Pipeline *pipeline, SnapshotCause cause)
{
	queue_tables(pipeline, cause, cause == CAUSE_REQUEST, NIL);
}

void
snapshot_queue_remaining(const Pipeline *pipeline)
{
	List *jobs = snapshot_job_list(pipeline);
	List *queued = NIL;
	ListCell *cell;

	foreach (cell, jobs)
	{
		const SnapshotJob *job = lfirst(cell);

		if (job->task == TASK_SEND && job->condition == NULL)
			queued = lappend_oid(queued, job->table);
	}
	queue_tables(pipeline, CAUSE_START, false, queued);
}

void
snapshot_queue_again(const Pipeline *pipeline, bool by_request)
{
	queue_tables(pipeline, CAUSE_START, by_request, NIL);
}

void
snapshot_queue_for_restart(const Pipeline *pipeline)
{
	if (pipeline_options(pipeline)->snapshot_mode == SNAPSHOT_MODE_ALWAYS &&
		catalog_run("SELECT FROM outbox_cdc.snapshot JOIN pg_class c ON c.oid = tbl::oid"
					" WHERE pipeline = $1::uuid AND task = 'send' AND " UNFINISHED_JOB " LIMIT 1",
					pipeline->id) == NIL)
		snapshot_queue_all(pipeline, CAUSE_RESTART);
}

int
snapshot_queue_set_state(const Pipeline *pipeline, Oid table, JobState state)
{
	List *tables = !OidIsValid(table) ? NIL
				   : get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE
					   ? table_with_descendants(table, NoLock)
					   : list_make1_oid(table);
	List *rows =
		catalog_run("UPDATE outbox_cdc.snapshot"
					"   SET state = $3, error = NULL,"
					"       finished_at = CASE $3 WHEN 'cancelled' THEN clock_timestamp() END"
					" WHERE pipeline = $1::uuid AND " UNFINISHED_JOB
					"   AND ($2::oid[] IS NULL OR tbl::oid = ANY ($2::oid[]))"
					"   AND NOT ($3 = 'paused' AND state = 'failed')"
					" RETURNING tbl, task, condition",
					pipeline->id, tables ? oids_to_text(tables) : NULL, job_state_names[state]);
	ListCell *cell;

	/* Otherwise the manager would undo the cancellation with a repair. */
	foreach (cell, rows)
	{
		JobTask task = row_get_choice(lfirst(cell), "task", job_task_names, TASK_MEND);

		if (state == JOB_CANCELLED && task != TASK_COMPARE &&
			row_get_text(lfirst(cell), "condition") == NULL)
			problem_note_cancelled(pipeline, row_get_oid(lfirst(cell), "tbl"), task);
	}
	return list_length(rows);
}

int
snapshot_queue_cancel_conditional(const Pipeline *pipeline)
{
	return list_length(catalog_run(
		"UPDATE outbox_cdc.snapshot"
		"   SET state = 'cancelled', error = NULL, finished_at = clock_timestamp()"
		" WHERE pipeline = $1::uuid AND condition IS NOT NULL AND " UNFINISHED_JOB " RETURNING id",
		pipeline->id));
}

void
snapshot_queue_retry_failed(const Pipeline *pipeline)
{
	catalog_run("UPDATE outbox_cdc.snapshot SET state = 'pending', error = NULL"
				" WHERE pipeline = $1::uuid AND state = 'failed'",
				pipeline->id);
}

/* A partition may have a job of its own, but the mode is that of the table it is captured with. */
static Oid
table_with_mode(const TableSelection *selection, Oid table)
{
	List *ancestors = selection ? table_ancestors(table) : NIL;
	Oid root = ancestors ? publication_coverage(selection, table, ancestors).topmost : InvalidOid;

	return OidIsValid(root) ? root : table;
}

void
snapshot_queue_apply_mode(const Pipeline *pipeline, Oid changed)
{
	List *tables = OidIsValid(changed) ? table_with_descendants(changed, NoLock) : NIL;
	const Capture *capture = capture_for_trees(pipeline, tables);
	const TableSelection *selection = capture_selection(capture);
	List *jobs = snapshot_job_list_for(pipeline, tables);
	ListCell *cell;

	foreach (cell, jobs)
	{
		const SnapshotJob *job = lfirst(cell);
		Oid table = table_with_mode(selection, job->table);

		if (job->cause == CAUSE_REPAIR
				? options_drift_action(capture_table_options(capture, table)) != DRIFT_REPAIR
				: !snapshot_job_is_incremental(job) && !snapshot_queue_is_wanted(capture, table))
			snapshot_job_store_end(job->id, JOB_CANCELLED);
	}
}

/*
 * A job's streamed_from is usually the first xid after the change that added it. An outbox's job
 * takes the xid from which the outbox is captured, because clean-up compares the two.
 */
void
snapshot_queue_take_up(const Pipeline *pipeline)
{
	List *jobs = catalog_run("SELECT array_agg(id) AS ids FROM outbox_cdc.snapshot"
							 " WHERE pipeline = $1::uuid AND " UNFINISHED_JOB "   AND NOT EXISTS ("
							 "       SELECT FROM outbox_cdc.snapshot_cursor WHERE snapshot = id)",
							 pipeline->id);
	const char *ids = row_get_text(linitial(jobs), "ids");

	if (ids == NULL)
		return;
	table_options_start_capture();
	catalog_run("INSERT INTO outbox_cdc.snapshot_cursor (snapshot, streamed_from, began_at_lsn)"
				" SELECT j.id, coalesce(o.captured_from, $2::xid8), $3::pg_lsn"
				"   FROM outbox_cdc.snapshot j"
				"   LEFT JOIN outbox_cdc.table_options o"
				"     ON (o.pipeline, o.tbl) = (j.pipeline, j.tbl) AND o.is_outbox"
				"  WHERE j.id = ANY ($1::bigint[])",
				ids, xid_to_text(shared_xid_after_change(pipeline->id)),
				lsn_to_text(shared_begin_jobs(pipeline->id)));
}

void
snapshot_queue_forget_cursors(const Pipeline *pipeline)
{
	catalog_run("DELETE FROM outbox_cdc.snapshot_cursor USING outbox_cdc.snapshot j"
				" WHERE snapshot = j.id AND j.pipeline = $1::uuid AND " UNFINISHED_JOB,
				pipeline->id);
}
