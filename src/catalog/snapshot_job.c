/*
 * snapshot_job.c
 *		Reads snapshot jobs from the catalog, and stores how far they have got.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "catalog/history.h"
#include "catalog/query.h"
#include "catalog/snapshot_job.h"
#include "compat.h"

/* As a TimestampTz, whatever the session's DateStyle. */
#define MICROSECONDS(column) "(extract(epoch FROM " column " - '2000-01-01 00:00Z') * 1e6)::bigint"

const char *const snapshot_cause_names[] = {
	[CAUSE_START] = "start",
	[CAUSE_ADDED] = "added",
	[CAUSE_RESTART] = "restart",
	[CAUSE_REQUEST] = "request",
};

const char *const job_state_names[] = {
	[JOB_PENDING] = "pending",	   [JOB_PAUSED] = "paused", [JOB_FAILED] = "failed",
	[JOB_CANCELLED] = "cancelled", [JOB_DONE] = "done",
};

/* The catalog's constraints leave no other name. */
static int
index_of(const char *name, const char *const *names, int last)
{
	int i = 0;

	while (i < last && strcmp(name, names[i]) != 0)
		i++;
	return i;
}

static int64
number_or_zero(const char *text)
{
	return text ? pg_strtoint64(text) : 0;
}

static char *
number_to_text(int64 number)
{
	return psprintf(INT64_FORMAT, number);
}

bytea *
snapshot_end_mark(void)
{
	bytea *mark = palloc(VARHDRSZ);

	SET_VARSIZE(mark, VARHDRSZ);
	return mark;
}

bool
snapshot_mark_is_end(const bytea *mark)
{
	return mark != NULL && VARSIZE(mark) == VARHDRSZ;
}

static bytea *
mark_from_text(const char *text)
{
	return text ? DatumGetByteaP(DirectFunctionCall1(byteain, CStringGetDatum(text))) : NULL;
}

static char *
mark_to_text(const bytea *mark)
{
	return mark ? DatumGetCString(DirectFunctionCall1(byteaout, PointerGetDatum(mark))) : NULL;
}

static SnapshotJob *
job_from_row(char **column)
{
	SnapshotJob *job = palloc0(sizeof(SnapshotJob));

	job->id = pg_strtoint64(*column++);
	job->table = atooid(*column++);
	job->cause = index_of(*column++, snapshot_cause_names, CAUSE_REQUEST);
	job->condition = *column++;
	job->state = index_of(*column++, job_state_names, JOB_DONE);
	job->error = *column++;
	job->is_outbox = bool_from_text(*column++);
	job->requested_at = number_or_zero(*column++);
	job->finished_at = number_or_zero(*column++);
	job->streamed_from = number_or_zero(*column++);
	job->cursor.part = (Oid) number_or_zero(*column++);
	job->cursor.mark = mark_from_text(*column++);
	job->cursor.before.read = number_or_zero(*column++);
	job->cursor.before.sent = number_or_zero(*column++);
	job->cursor.within.read = number_or_zero(*column++);
	job->cursor.within.sent = number_or_zero(*column);
	return job;
}

/* Outboxes go first, as their old events should precede the new. */
List *
snapshot_job_list(const Pipeline *pipeline)
{
	List *rows = catalog_run(
		"SELECT j.id, j.tbl::oid, j.cause, j.condition, j.state, j.error, outbox,"
		" " MICROSECONDS("j.requested_at") ", " MICROSECONDS(
			"j.finished_at") ","
							 "       c.streamed_from, c.part, c.mark,"
							 "       c.read_before, c.sent_before, c.read_within, c.sent_within"
							 "  FROM outbox_cdc.snapshot j"
							 "  LEFT JOIN outbox_cdc.snapshot_cursor c ON c.snapshot = j.id"
							 "  LEFT JOIN outbox_cdc.table_options o ON (o.pipeline, o.tbl) = "
							 "(j.pipeline, j.tbl),"
							 "       coalesce(o.is_outbox, false) outbox"
							 " WHERE j.pipeline = $1::uuid ORDER BY outbox DESC, j.id",
		pipeline->id);
	List *jobs = NIL;
	ListCell *cell;

	foreach (cell, rows)
		jobs = lappend(jobs, job_from_row(lfirst(cell)));
	return jobs;
}

/* A worker ends the pending job of a dropped table. Its paused or failed one does not count. */
JobSummary
snapshot_job_summary(const Pipeline *pipeline)
{
	char **row = linitial(
		catalog_run("SELECT count(*), count(*) FILTER (WHERE state = 'pending'),"
					"       count(c.oid) FILTER (WHERE state = 'paused'),"
					"       count(c.oid) FILTER (WHERE state = 'failed'),"
					"       min(error) FILTER (WHERE state = 'failed' AND c.oid IS NOT NULL)"
					"  FROM outbox_cdc.snapshot LEFT JOIN pg_class c ON c.oid = tbl::oid"
					" WHERE pipeline = $1::uuid",
					pipeline->id));

	return (JobSummary){pg_strtoint32(row[0]), pg_strtoint32(row[1]), pg_strtoint32(row[2]),
						pg_strtoint32(row[3]), row[4]};
}

char *
snapshot_failure_hint(const char *pipeline_name)
{
	return psprintf("Changes are still published. Remove the cause, then SELECT "
					"cdc_snapshot_resume('%s'); or give up with cdc_snapshot_cancel().",
					pipeline_name);
}

void
snapshot_job_store_cursor(int64 id, const SnapshotCursor *cursor)
{
	catalog_run(
		"UPDATE outbox_cdc.snapshot_cursor"
		"   SET part = $2::oid, mark = $3::bytea, read_before = $4::bigint,"
		"       sent_before = $5::bigint, read_within = $6::bigint, sent_within = $7::bigint"
		" WHERE snapshot = $1::bigint",
		number_to_text(id), psprintf("%u", cursor->part), mark_to_text(cursor->mark),
		number_to_text(cursor->before.read), number_to_text(cursor->before.sent),
		number_to_text(cursor->within.read), number_to_text(cursor->within.sent));
}

void
snapshot_job_store_end(int64 id, JobState state)
{
	catalog_run("UPDATE outbox_cdc.snapshot"
				"   SET state = $2, error = NULL, finished_at = clock_timestamp()"
				" WHERE id = $1::bigint AND " UNFINISHED_JOB,
				number_to_text(id), job_state_names[state]);
}

void
snapshot_job_store_failure(const Pipeline *pipeline, int64 id, const char *error)
{
	List *failed = catalog_run("UPDATE outbox_cdc.snapshot"
							   "   SET state = 'failed',"
							   "       error = format('the snapshot of %s failed: %s', tbl, $2)"
							   " WHERE id = $1::bigint AND state IN ('pending', 'paused')"
							   " RETURNING error",
							   number_to_text(id), error);

	if (failed != NIL)
		history_add(pipeline, HISTORY_FAILURE, InvalidXLogRecPtr, InvalidXLogRecPtr,
					psprintf("snapshot_failed: %s", ((char **) linitial(failed))[0]));
}
