/*
 * status.c
 *		cdc_status(), cdc_slots() and cdc_history().
 */
#include "postgres.h"

#include "commands/dbcommands.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/query.h"
#include "commands/arguments.h"
#include "compat.h"
#include "monitor/report.h"
#include "monitor/result.h"
#include "options/mask_rule.h"

SQL_FUNCTION(cdc_status);
SQL_FUNCTION(cdc_slots);
SQL_FUNCTION(cdc_history);

static void
set_amount(ResultRows *result, const char *column, int64 amount)
{
	if (amount != UNKNOWN_AMOUNT)
		result_set(result, column, Int64GetDatum(amount));
}

static void
set_duration(ResultRows *result, const char *column, int64 microseconds)
{
	Interval *interval = palloc0(sizeof(Interval));

	interval->time = microseconds - microseconds % 1000;
	if (microseconds != UNKNOWN_AMOUNT)
		result_set(result, column, IntervalPGetDatum(interval));
}

static void
set_verdict(ResultRows *result, const Verdict *verdict)
{
	result_set_text(result, "health", health_name(verdict->health));
	result_set_text(result, "reason", verdict->reason);
	result_set_text(result, "hint", verdict->hint);
	result_set_text(result, "detail", verdict_summary(verdict));
}

static void
set_slot_columns(ResultRows *result, const SlotReport *report)
{
	const Retention *retention = &report->retention;

	result_set(result, "active", BoolGetDatum(report->slot.active_pid != 0));
	result_set_lsn(result, "restart_lsn", report->slot.restart_lsn);
	result_set_lsn(result, "confirmed_flush_lsn", report->slot.confirmed_flush);
	set_amount(result, "lag_bytes", retention->lag_bytes);
	set_duration(result, "lag_time", retention->lag_time);
	set_amount(result, "retained_wal_bytes", retention->retained_bytes);
	set_amount(result, "wal_headroom_bytes", retention->headroom_bytes);
	result_set_text(result, "wal_limited_by", retention->limited_by);
	set_duration(result, "time_to_limit", retention->time_to_limit);
	set_amount(result, "spill_bytes", report->spill_bytes);
	set_amount(result, "catalog_xmin_age", retention->catalog_xmin_age);
	if (report->blocker != NULL)
	{
		result_set_pid(result, "blocked_by_pid", report->blocker->pid);
		result_set_text(result, "blocked_by", report->blocker->description);
	}
}

static void
set_failure_columns(ResultRows *result, const Failure *failure)
{
	result_set_text(result, "last_error", failure->message);
	result_set_text(result, "blocked_event", failure->event_id);
	result_set_text(result, "blocked_topic", failure->topic);
	if (failure->table != NULL)
		result_set(result, "blocked_table", ObjectIdGetDatum(atooid(failure->table)));
	if (failure->size != NULL)
		set_amount(result, "blocked_size", pg_strtoint64(failure->size));
	if (failure->limit != NULL)
		set_amount(result, "blocked_limit", pg_strtoint64(failure->limit));
}

/* A mask's salt is part of its option's name. */
static Jsonb *
without_salts(Jsonb *settings)
{
	JsonbIterator *iterator = JsonbIteratorInit(&settings->root);
	JsonbParseState *state = NULL;
	JsonbValue *copy = NULL;
	JsonbIteratorToken token;
	JsonbValue item;

	while ((token = JsonbIteratorNext(&iterator, &item, false)) != WJB_DONE)
	{
		if (token == WJB_KEY)
		{
			const char *name =
				option_name_without_salt(pnstrdup(item.val.string.val, item.val.string.len));

			item.val.string.val = unconstify(char *, name);
			item.val.string.len = (int) strlen(name);
		}
		copy = pushJsonbValue(&state, token, token < WJB_BEGIN_ARRAY ? &item : NULL);
	}
	return JsonbValueToJsonb(copy);
}

static void
add_pipeline_row(ResultRows *result, const Report *report)
{
	const Pipeline *pipeline = report->pipeline;

	result_set_text(result, "name", pipeline->name);
	result_set_text(result, "state", report->state);
	set_verdict(result, &report->verdict);
	result_set_text(result, "slot_name", pipeline->slot_name);
	result_set_text(result, "publication_name", pipeline->publication_name);
	result_set(result, "active", BoolGetDatum(false));
	if (report->slot != NULL)
		set_slot_columns(result, report->slot);
	result_set_lsn(result, "start_lsn", pipeline->start_lsn);
	result_set_lsn(result, "offset_lsn", report->offset_lsn);
	result_set(result, "epoch", Int32GetDatum(pipeline->epoch));
	result_set(result, "refusing_writes", BoolGetDatum(report->refusing_writes));
	set_amount(result, "events_published", report->events_published);
	set_amount(result, "bytes_published", report->bytes_published);
	set_amount(result, "rejected_messages", report->rejected_messages);
	set_amount(result, "dead_letters", report->dead_letters);
	if (pipeline->failure != NULL)
		set_failure_columns(result, pipeline->failure);
	else if (report->live.last_error[0] != '\0')
		result_set_text(result, "last_error", report->live.last_error);
	result_set_pid(result, "worker_pid", report->live.worker_pid);
	result_set_pid(result, "publisher_pid", report->live.publisher_pid);
	result_set(result, "options", JsonbPGetDatum(without_salts(pipeline->settings)));
	result_end_row(result);
}

Datum
cdc_status(PG_FUNCTION_ARGS)
{
	ResultRows *result = result_begin(fcinfo);
	List *reports;
	ListCell *cell;

	shared_require_preload();
	reports = report_list();
	foreach (cell, reports)
		add_pipeline_row(result, lfirst(cell));
	return (Datum) 0;
}

Datum
cdc_slots(PG_FUNCTION_ARGS)
{
	ResultRows *result = result_begin(fcinfo);
	List *reports;
	ListCell *cell;

	shared_require_preload();
	reports = slot_report_list();
	foreach (cell, reports)
	{
		const SlotReport *report = lfirst(cell);
		const SlotState *slot = &report->slot;
		bool logical = OidIsValid(slot->database);

		result_set_text(result, "slot_name", NameStr(slot->name));
		result_set_text(result, "slot_type", logical ? "logical" : "physical");
		result_set_text(result, "plugin", logical ? NameStr(slot->plugin) : NULL);
		result_set_text(result, "database", logical ? get_database_name(slot->database) : NULL);
		result_set_text(result, "pipeline", report->pipeline_name);
		result_set_pid(result, "active_pid", slot->active_pid);
		set_verdict(result, &report->verdict);
		set_slot_columns(result, report);
		result_end_row(result);
	}
	return (Datum) 0;
}

Datum
cdc_history(PG_FUNCTION_ARGS)
{
	ResultRows *result = result_begin(fcinfo);
	const Pipeline *pipeline;
	List *rows;
	ListCell *cell;

	require_no_null_arguments(fcinfo);
	pipeline = pipeline_get(text_to_cstring(PG_GETARG_TEXT_PP(0)));

	/* A timestamp's text would depend on the caller's DateStyle. */
	rows = catalog_run("SELECT (extract(epoch FROM at - '2000-01-01 00:00+00') * 1000000)::bigint,"
					   "       kind, role, from_lsn, to_lsn, detail"
					   "  FROM outbox_cdc.history WHERE pipeline = $1::uuid ORDER BY id",
					   pipeline->id);
	foreach (cell, rows)
	{
		char **column = lfirst(cell);

		result_set(result, "at", TimestampTzGetDatum(pg_strtoint64(*column++)));
		result_set_text(result, "kind", *column++);
		result_set_text(result, "role", *column++);
		result_set_lsn(result, "from_lsn", lsn_from_text(*column++));
		result_set_lsn(result, "to_lsn", lsn_from_text(*column++));
		result_set_text(result, "detail", *column);
		result_end_row(result);
	}
	return (Datum) 0;
}
