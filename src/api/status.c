/*
 * status.c
 *		cdc_status().
 */
#include "postgres.h"

#include "api/report.h"
#include "api/result.h"
#include "compat.h"
#include "state/wal.h"

SQL_FUNCTION(cdc_status);

static void
set_distance(ResultRows *result, const char *column, XLogRecPtr from, XLogRecPtr to)
{
	if (!XLogRecPtrIsInvalid(from))
		result_set(result, column, Int64GetDatum(to > from ? (int64) (to - from) : 0));
}

static void
set_slot_columns(ResultRows *result, const SlotState *slot)
{
	XLogRecPtr wal_end = wal_flushed_end();

	result_set_lsn(result, "restart_lsn", slot->restart_lsn);
	result_set_lsn(result, "confirmed_flush_lsn", slot->confirmed_flush);
	set_distance(result, "lag_bytes", slot->confirmed_flush, wal_end);
	set_distance(result, "retained_wal_bytes", slot->restart_lsn, wal_end);
}

static void
add_row(ResultRows *result, const Report *report)
{
	const Pipeline *pipeline = report->pipeline;

	result_set_text(result, "name", pipeline->name);
	result_set_text(result, "state", report->state);
	result_set_text(result, "health", health_name(report->health));
	result_set_text(result, "reason", report->reason);
	result_set_text(result, "hint", report->hint);
	result_set_text(result, "detail", report->detail);
	result_set_text(result, "slot_name", pipeline->slot_name);
	result_set_text(result, "publication_name", pipeline->publication_name);
	result_set(result, "active", BoolGetDatum(report->has_slot && report->slot.active_pid != 0));
	result_set_lsn(result, "start_lsn", pipeline->start_lsn);
	if (report->has_slot)
		set_slot_columns(result, &report->slot);
	result_set(result, "events_published", Int64GetDatum(report->events_published));
	result_set(result, "bytes_published", Int64GetDatum(report->bytes_published));
	if (pipeline->failure != NULL)
	{
		result_set_text(result, "blocked_event", pipeline->failure->event_id);
		result_set_text(result, "last_error", pipeline->failure->message);
	}
	else if (report->live.last_error[0] != '\0')
		result_set_text(result, "last_error", report->live.last_error);
	result_set_pid(result, "worker_pid", report->live.worker_pid);
	result_set_pid(result, "publisher_pid", report->live.publisher_pid);
	result_set(result, "options", JsonbPGetDatum(pipeline->settings));
	result_end_row(result);
}

Datum
cdc_status(PG_FUNCTION_ARGS)
{
	ResultRows *result = result_begin(fcinfo);
	List *pipelines;
	ListCell *cell;

	shared_require_preload();
	pipelines = pipeline_list();
	foreach (cell, pipelines)
		add_row(result, report_for(lfirst(cell)));
	return (Datum) 0;
}
