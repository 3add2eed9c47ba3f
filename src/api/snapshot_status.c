/*
 * snapshot_status.c
 *		cdc_snapshot_status(): how far each snapshot has got, and how long it has left.
 */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "monitor/report.h"
#include "monitor/result.h"
#include "snapshot/part.h"

/* The estimate may be short, and a job that is not done should not say that it is. */
#define MOST_UNTIL_DONE 0.999

/* Keeps the time left within an interval's range. */
#define LONGEST_SECONDS (100.0 * DAYS_PER_YEAR * SECS_PER_DAY)

SQL_FUNCTION(cdc_snapshot_status);

/* A figure that is not known is negative. */
typedef struct SnapshotReport
{
	const SnapshotJob *job;
	const char *state;
	int64 rows_done;
	int64 rows_estimated;
	double fraction_done;
	double rows_per_second;
	double seconds_left;
} SnapshotReport;

/* Progress is measured in rows read, of which a condition lets only a share through. */
static void
estimate(SnapshotReport *report, RowCounts counts, double rate)
{
	double total = Max(part_estimate_rows(report->job->table), (double) counts.read);
	double left = total - (double) counts.read;
	double share =
		report->job->condition && counts.read > 0 ? (double) counts.sent / (double) counts.read : 1;

	report->rows_estimated = counts.sent + (int64) rint(left * share);
	report->fraction_done = total > 0 ? Min((double) counts.read / total, MOST_UNTIL_DONE) : 0;
	if (rate > 0)
	{
		report->rows_per_second = rate;
		report->seconds_left = Min(left / rate, LONGEST_SECONDS);
	}
}

static SnapshotReport *
report_job(const SnapshotJob *job, const LiveStatus *live)
{
	SnapshotReport *report = palloc(sizeof(SnapshotReport));
	RowCounts counts = snapshot_cursor_total(&job->cursor);
	bool running =
		job->state == JOB_PENDING && live->worker_pid != 0 && live->snapshot.job == job->id;

	if (running)
		counts = (RowCounts){live->snapshot.rows_read, live->snapshot.rows_sent};
	*report = (SnapshotReport){
		job, running ? "running" : job_state_names[job->state], counts.sent, counts.sent, 1, -1,
		-1};
	if (job->state == JOB_DONE)
		report->seconds_left = 0;
	else
		estimate(report, counts, running ? live->snapshot.rows_per_second : 0);
	return report;
}

static void
add_row(ResultRows *result, const Pipeline *pipeline, const SnapshotReport *report)
{
	const SnapshotJob *job = report->job;
	Interval *time_left = palloc0(sizeof(Interval));

	result_set_text(result, "name", pipeline->name);
	result_set(result, "tbl", ObjectIdGetDatum(job->table));
	result_set_text(result, "state", report->state);
	result_set(result, "rows_done", Int64GetDatum(report->rows_done));
	result_set(result, "rows_estimated", Int64GetDatum(report->rows_estimated));
	result_set(result, "percent", Float8GetDatum(rint(report->fraction_done * 1000) / 10));
	if (report->rows_per_second >= 0)
		result_set(result, "rows_per_second",
				   Float8GetDatum(rint(report->rows_per_second * 10) / 10));
	time_left->time = (int64) ceil(report->seconds_left) * USECS_PER_SEC;
	if (report->seconds_left >= 0)
		result_set(result, "time_left", IntervalPGetDatum(time_left));
	result_set_text(result, "cause", snapshot_cause_names[job->cause]);
	result_set_text(result, "condition", job->condition);
	result_set_text(result, "error", job->error);
	result_set(result, "requested_at", TimestampTzGetDatum(job->requested_at));
	if (job->finished_at != 0)
		result_set(result, "finished_at", TimestampTzGetDatum(job->finished_at));
	result_end_row(result);
}

Datum
cdc_snapshot_status(PG_FUNCTION_ARGS)
{
	ResultRows *result = result_begin(fcinfo);
	List *pipelines;
	ListCell *pipeline_cell;

	shared_require_preload();
	pipelines = report_list();
	foreach (pipeline_cell, pipelines)
	{
		const Report *report = lfirst(pipeline_cell);
		List *jobs = snapshot_job_list(report->pipeline);
		ListCell *cell;

		foreach (cell, jobs)
			if (get_rel_name(((SnapshotJob *) lfirst(cell))->table) != NULL)
				add_row(result, report->pipeline, report_job(lfirst(cell), &report->live));
	}
	return (Datum) 0;
}
