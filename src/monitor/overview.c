/*
 * overview.c
 *		Sums up each pipeline in a line that fits a terminal, and says since when it has been so.
 *
 * A time is shown only if it was noted when the thing began. None is guessed.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "catalog/history.h"
#include "catalog/outages.h"
#include "monitor/overview.h"
#include "shmem/disk.h"

#define LINE_WIDTH 120
#define ELLIPSIS "..."

/* Whether a pipeline that delivers is snapshotting or streaming depends on its jobs. */
static TimestampTz
jobs_changed_state_at(const Report *report)
{
	List *jobs = snapshot_job_list(report->pipeline);
	TimestampTz first_pending = 0;
	TimestampTz last_finished = 0;
	ListCell *cell;

	foreach (cell, jobs)
	{
		const SnapshotJob *job = lfirst(cell);

		if (job->state == JOB_PENDING && (first_pending == 0 || job->requested_at < first_pending))
			first_pending = job->requested_at;
		last_finished = Max(last_finished, job->finished_at);
	}
	return first_pending != 0 ? first_pending : last_finished;
}

static TimestampTz
state_since(const Report *report)
{
	const Pipeline *pipeline = report->pipeline;
	TimestampTz phase_since = live_status_phase_since(&report->live);

	if (report->state == PIPELINE_FAILED)
		return history_last_failure_at(pipeline);
	if (pipeline->goal != GOAL_RUNNING)
		return pipeline->goal_since;
	if (report->state == PIPELINE_PAUSED || phase_since == 0)
		return 0;
	return phase_is_delivering(report->live.phase) ? Max(phase_since, jobs_changed_state_at(report))
												   : phase_since;
}

/*
 * A problem of unknown age must not seem as old as a long run of streaming. The other states are
 * worth a time of their own. An outage dates from its entry in the history, which outlasts a change
 * of its reason and a restart of the server.
 */
static TimestampTz
since(const Report *report)
{
	const HealthProblem *problem = &report->problems.gravest;
	TimestampTz outage =
		report->state == PIPELINE_RETRYING ? outage_open_since(report->pipeline) : 0;

	if (outage != 0)
		return outage;
	if (problem->since != 0)
		return problem->since;
	if (problem->reason != NULL &&
		(report->state == PIPELINE_STREAMING || report->state == PIPELINE_SNAPSHOTTING))
		return 0;
	return state_since(report);
}

static char *
short_duration(int64 microseconds)
{
	int64 seconds = microseconds / USECS_PER_SEC;

	if (seconds / SECS_PER_MINUTE < 2)
		return psprintf("%d s", (int) seconds);
	if (seconds / SECS_PER_HOUR < 2)
		return psprintf("%d min", (int) (seconds / SECS_PER_MINUTE));
	if (seconds / SECS_PER_DAY < 2)
		return psprintf("%d h", (int) (seconds / SECS_PER_HOUR));
	return psprintf("%d d", (int) (seconds / SECS_PER_DAY));
}

static OverviewLine *
line_for(const Report *report)
{
	const HealthProblem *problem = &report->problems.gravest;
	OverviewLine *line = palloc(sizeof(OverviewLine));

	*line = (OverviewLine){report->pipeline->name, report_state_names[report->state],
						   health_name(problem->health), problem->reason,
						   since(report) / USECS_PER_SEC * USECS_PER_SEC};
	if (report->slot != NULL && report->slot->retention.lag_time != UNKNOWN_AMOUNT)
		line->lag = short_duration(report->slot->retention.lag_time);
	if (report->slot != NULL && report->slot->retention.retained_bytes != UNKNOWN_AMOUNT)
		line->retained = pretty_size(report->slot->retention.retained_bytes);
	return line;
}

/* psql makes a column as wide as its heading or its longest value, and pads and divides them. */
static int
room_for_names(List *lines)
{
	static const char *const headings[] = {"state", "health", "reason", "since", "lag", "retained"};
	int room = LINE_WIDTH - (int) strlen("  ");
	ListCell *cell;

	for (size_t i = 0; i < lengthof(headings); i++)
	{
		size_t width = strlen(headings[i]);

		foreach (cell, lines)
		{
			const OverviewLine *line = lfirst(cell);
			const char *time = line->since == 0
								   ? NULL
								   : DatumGetCString(DirectFunctionCall1(
										 timestamptz_out, TimestampTzGetDatum(line->since)));
			const char *texts[] = {line->state, line->health, line->reason,
								   time,		line->lag,	  line->retained};

			width = Max(width, texts[i] ? strlen(texts[i]) : 0);
		}
		room -= (int) (width + strlen(" | "));
	}
	return room;
}

/* Names that begin alike mostly differ at their ends, so the middle goes. They are ASCII. */
static const char *
shortened(const char *name, int room)
{
	int length = (int) strlen(name);
	int kept = Max(room - (int) strlen(ELLIPSIS), 2);

	if (length <= kept + (int) strlen(ELLIPSIS))
		return name;
	return psprintf("%.*s" ELLIPSIS "%s", kept - kept / 2, name, name + length - kept / 2);
}

List *
overview_lines(List *pipelines)
{
	List *lines = report_list(pipelines);
	ListCell *cell;
	int room;

	foreach (cell, lines)
		lfirst(cell) = line_for(lfirst(cell));
	room = room_for_names(lines);
	foreach (cell, lines)
	{
		OverviewLine *line = lfirst(cell);

		line->name = shortened(line->name, room);
	}
	return lines;
}
