/*
 * spool_report.c
 *		Measures a pipeline's spool, and corrects for it what the slot alone would suggest.
 *
 * The spool's extent is read from the catalog, so it is right with no worker, and on a standby.
 * Only the rate of a drain, and what the last spooler could not store, come from shared memory.
 */
#include "postgres.h"

#include <math.h>

#include "access/xlog.h"
#include "utils/timestamp.h"

#include "monitor/spool_report.h"
#include "shmem/spool_limits.h"
#include "worker/spool/handover.h"

/*
 * A slot that retains this multiple of spool.after.size is not following the spool, as when an open
 * transaction holds it.
 */
#define LEFT_BEHIND 2

static int64
seconds_as_duration(double seconds)
{
	return (int64) Min(ceil(seconds), PG_INT32_MAX) * USECS_PER_SEC;
}

/* The rate is the net one, since events may be spooled during a drain too. */
static int64
time_to_drain(const SpoolReport *report, const SharedSpool *live, bool is_delivering)
{
	int64 drained = live->peak_bytes - report->bytes;

	if (!report->has_events)
		return 0;
	if (!is_delivering || drained <= 0)
		return UNKNOWN_AMOUNT;
	return seconds_as_duration((double) report->bytes / (double) drained *
							   (double) milliseconds_since(live->peak_at) / 1000);
}

/* The WAL's clock begins with the server, but the spool may be older. */
static void
extend_lag(Retention *retention, const SpoolReport *report)
{
	XLogRecPtr start = report->spool->start_lsn;

	if (retention->lag_bytes != UNKNOWN_AMOUNT)
		retention->lag_bytes = Max(retention->lag_bytes, (int64) (wal_flushed_end() - start));
	if (retention->lag_time != UNKNOWN_AMOUNT)
		retention->lag_time = Max(Max(retention->lag_time, wal_clock_age(start)), report->age);
}

/*
 * The spool is expected to go on taking as many bytes for each byte of WAL as it has so far. Once
 * it is full, the slot has its present headroom, less what the spool has taken of the same disk.
 */
static void
extend_time_to_limit(Retention *retention, const SpoolReport *report)
{
	const Spool *spool = report->spool;
	double rate = wal_clock_rate();
	int64 headroom = retention->headroom_bytes;
	Volume wal = disk_measure().wal;
	double absorbed;

	if (retention->time_to_limit <= 0 || rate <= 0 || spool->end_lsn <= spool->start_lsn)
		return;
	absorbed = (double) report->headroom_bytes * (double) (spool->end_lsn - spool->start_lsn) /
			   (double) Max(spool->bytes, 1);
	if (wal.is_known && wal.device == spool_volume().device)
		headroom = Max(Min(headroom, wal.room - wal.reserve - report->headroom_bytes), 0);
	retention->time_to_limit = seconds_as_duration((absorbed + (double) headroom) / rate);
}

SpoolReport
spool_report_for(const Pipeline *pipeline, const SharedSpool *live, bool is_delivering,
				 SlotReport *slot)
{
	SpoolReport report = {pipeline, spool_find(pipeline), .headroom_bytes = UNKNOWN_AMOUNT};
	int64 after_size = spool_after_size(&pipeline->wal);
	int64 retained = slot ? slot->retention.retained_bytes : UNKNOWN_AMOUNT;

	if (report.spool != NULL)
	{
		report.bytes = report.spool->bytes;
		report.has_events = report.spool->first_segment < report.spool->next_segment;
		report.oldest_event = spool_oldest_commit_time(pipeline, report.spool);
		if (report.oldest_event != 0)
			report.age = Max(GetCurrentTimestamp() - report.oldest_event, 0);
		if (slot != NULL)
			extend_lag(&slot->retention, &report);
	}
	report.time_to_drain = time_to_drain(&report, live, is_delivering);
	if (RecoveryInProgress())
		return report;

	report.headroom_bytes = after_size == NO_SIZE ? 0 : spool_room(&pipeline->wal, report.bytes);
	if (after_size == NO_SIZE || retained == UNKNOWN_AMOUNT || live->room_needed == PG_INT64_MAX ||
		!(pipeline_should_run(pipeline) || handover_spools_behind_failure(pipeline)))
		return report;
	if (!slot->slot.being_created && slot->slot.confirmed_flush <= live->impassable)
		report.is_halted = report.has_events || !is_delivering;
	else if (report.headroom_bytes <= live->room_needed)
	{
		report.headroom_bytes = 0;
		report.is_full = report.has_events || (!is_delivering && retained > after_size);
	}
	else if (report.spool != NULL && retained / LEFT_BEHIND <= after_size)
		extend_time_to_limit(&slot->retention, &report);
	return report;
}

void
spool_report_add_full(ProblemList *problems, const SpoolReport *report)
{
	if (report->is_halted)
		health_add(problems, HEALTH_WARNING, REASON_SPOOL_FULL,
				   "the spool cannot take the next transaction, so the slot retains WAL",
				   "Get the pipeline delivering. The server log says what stopped the spool.");
	else if (report->is_full)
		health_add(problems, HEALTH_WARNING, REASON_SPOOL_FULL,
				   psprintf("the spool is full at %s, so the slot retains WAL",
							pretty_size(report->bytes)),
				   spool_full_hint(report->pipeline->name, &report->pipeline->wal, report->bytes));
}

void
spool_report_add_events(ProblemList *problems, const SpoolReport *report)
{
	const Pipeline *pipeline = report->pipeline;
	const char *hint = "They are sent before any later event, as soon as the pipeline can deliver. "
					   "time_to_drain in cdc_status() then says how long that takes.";

	if (!report->has_events || pipeline->goal == GOAL_DROPPED)
		return;
	if (pipeline->goal == GOAL_PAUSED)
		hint = psprintf("A paused pipeline spools no more. To send them: SELECT cdc_resume('%s').",
						pipeline->name);
	health_add(problems, HEALTH_WARNING, REASON_SPOOLING,
			   psprintf("the spool has %s of events that are yet to be delivered",
						pretty_size(report->bytes)),
			   hint);
}
