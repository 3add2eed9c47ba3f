/*
 * status.c
 *		The SQL functions that report on pipelines, and change nothing.
 *
 * Each reads its arguments, has monitor/ or the catalog find the answer, and turns that into rows.
 */
#include "postgres.h"

#include <math.h>

#include "access/xact.h"
#include "commands/dbcommands.h"
#include "nodes/value.h"
#include "parser/parse_func.h"
#include "tcop/utility.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "api/call.h"
#include "api/rights.h"
#include "catalog/hidden.h"
#include "catalog/history.h"
#include "catalog/query.h"
#include "compat.h"
#include "describe/describe.h"
#include "monitor/check.h"
#include "monitor/metrics.h"
#include "monitor/overview.h"
#include "monitor/report.h"
#include "monitor/table_report.h"
#include "monitor/wait.h"
#include "options/mask_rule.h"

SQL_FUNCTION(cdc_status);
SQL_FUNCTION(cdc_overview);
SQL_FUNCTION(cdc_slots);
SQL_FUNCTION(cdc_problems);
SQL_FUNCTION(cdc_snapshot_status);
SQL_FUNCTION(cdc_tables);
SQL_FUNCTION(cdc_history);
SQL_FUNCTION(cdc_hidden);
SQL_FUNCTION(cdc_check);
SQL_FUNCTION(cdc_metrics);
SQL_FUNCTION(cdc_wait);
SQL_FUNCTION(cdc_schema);
SQL_FUNCTION(cdc_options);

/* Keeps the deadline of cdc_wait() within the range of an Instant. */
#define LONGEST_TIMEOUT_SECONDS (100.0 * DAYS_PER_YEAR * SECS_PER_DAY)

static void
set_amount(ResultRows *result, const char *column, int64 amount)
{
	if (amount != UNKNOWN_AMOUNT)
		result_set(result, column, Int64GetDatum(amount));
}

/* Rounds down to milliseconds. */
static void
set_duration(ResultRows *result, const char *column, int64 microseconds)
{
	Interval *interval = palloc0(sizeof(Interval));

	interval->time = microseconds - microseconds % 1000;
	if (microseconds != UNKNOWN_AMOUNT)
		result_set(result, column, IntervalPGetDatum(interval));
}

static void
set_health_columns(ResultRows *result, const ProblemList *problems)
{
	result_set_text(result, "health", health_name(problems->gravest.health));
	result_set_text(result, "reason", problems->gravest.reason);
	result_set_text(result, "hint", problems->gravest.hint);
	result_set_text(result, "detail", health_summary(problems));
}

/* Sets the columns that cdc_status() and cdc_slots() have in common. */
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
	set_amount(result, "spill_bytes", retention->spill_bytes);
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

/* Returns the options without the salts of masks, which are part of the options' names. */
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
	result_set_text(result, "state", report_state_names[report->state]);
	set_health_columns(result, &report->problems);
	result_set_text(result, "slot_name", pipeline->slot_name);
	if (OidIsValid(pipeline->owner))
		result_set(result, "owner", ObjectIdGetDatum(pipeline->owner));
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
	set_amount(result, "spool_bytes", report->spool.bytes);
	result_set_time(result, "spool_oldest_event", report->spool.oldest_event);
	set_amount(result, "spool_headroom_bytes", report->spool.headroom_bytes);
	set_duration(result, "time_to_drain", report->spool.time_to_drain);
	result_end_row(result);
}

Datum
cdc_status(PG_FUNCTION_ARGS)
{
	ResultRows *result = result_begin(fcinfo);
	List *reports = report_list(call_list_pipelines(fcinfo));
	ListCell *cell;

	foreach (cell, reports)
		add_pipeline_row(result, lfirst(cell));
	return (Datum) 0;
}

/* The overview is for those who may call cdc_status(). */
static Oid
status_function(FunctionCallInfo fcinfo)
{
	char *schema = get_namespace_name(get_func_namespace(fcinfo->flinfo->fn_oid));

	return LookupFuncName(list_make2(makeString(schema), makeString("cdc_status")), 0, NULL, false);
}

Datum
cdc_overview(PG_FUNCTION_ARGS)
{
	ResultRows *result = result_begin(fcinfo);
	List *lines;
	ListCell *cell;

	lines = overview_lines(rights_list_pipelines(status_function(fcinfo)));
	foreach (cell, lines)
	{
		const OverviewLine *line = lfirst(cell);

		result_set_text(result, "name", line->name);
		result_set_text(result, "state", line->state);
		result_set_text(result, "health", line->health);
		result_set_text(result, "reason", line->reason);
		result_set_time(result, "since", line->since);
		result_set_text(result, "lag", line->lag);
		result_set_text(result, "retained", line->retained);
		result_end_row(result);
	}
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
		set_health_columns(result, &report->problems);
		set_slot_columns(result, report);
		result_end_row(result);
	}
	return (Datum) 0;
}

Datum
cdc_problems(PG_FUNCTION_ARGS)
{
	ResultRows *result = result_begin(fcinfo);
	List *reports = report_list(call_list_pipelines(fcinfo));
	ListCell *report_cell;
	ListCell *cell;

	foreach (report_cell, reports)
	{
		const Report *report = lfirst(report_cell);

		foreach (cell, report->problems.all)
		{
			const HealthProblem *problem = lfirst(cell);

			result_set_text(result, "name", report->pipeline->name);
			result_set_text(result, "health", health_name(problem->health));
			result_set_text(result, "reason", problem->reason);
			if (OidIsValid(problem->table))
				result_set(result, "tbl", ObjectIdGetDatum(problem->table));
			result_set_text(result, "table_name", problem->table_name);
			result_set_time(result, "since", problem->since);
			result_set_text(result, "detail", problem->detail);
			result_set_text(result, "hint", problem->hint);
			result_end_row(result);
		}
	}
	return (Datum) 0;
}

static void
add_snapshot_row(ResultRows *result, const Report *pipeline, const SnapshotJob *job)
{
	SnapshotReport report = report_snapshot(pipeline, job);

	result_set_text(result, "name", pipeline->pipeline->name);
	result_set(result, "tbl", ObjectIdGetDatum(job->table));
	result_set_text(result, "state", report.state);
	result_set(result, "rows_done", Int64GetDatum(report.rows_done));
	result_set(result, "rows_estimated", Int64GetDatum(report.rows_estimated));
	result_set(result, "percent", Float8GetDatum(rint(report.fraction_done * 1000) / 10));
	if (report.rows_per_second >= 0)
		result_set(result, "rows_per_second",
				   Float8GetDatum(rint(report.rows_per_second * 10) / 10));
	if (report.seconds_left >= 0)
		set_duration(result, "time_left", (int64) ceil(report.seconds_left) * USECS_PER_SEC);
	result_set_text(result, "cause", snapshot_cause_names[job->cause]);
	if (!pipeline->pipeline->awaits_update)
		result_set_text(result, "task", job_task_names[job->task]);
	result_set_text(result, "condition", job->condition);
	result_set_text(result, "error", job->error);
	result_set_time(result, "requested_at", job->requested_at);
	result_set_time(result, "finished_at", job->finished_at);
	result_end_row(result);
}

/* Leaves out the snapshots of tables that have been dropped. */
Datum
cdc_snapshot_status(PG_FUNCTION_ARGS)
{
	ResultRows *result = result_begin(fcinfo);
	List *reports = report_list(call_list_pipelines(fcinfo));
	ListCell *report_cell;
	ListCell *cell;

	foreach (report_cell, reports)
	{
		const Report *report = lfirst(report_cell);
		List *jobs = snapshot_job_list(report->pipeline);

		foreach (cell, jobs)
			if (get_rel_name(((SnapshotJob *) lfirst(cell))->table) != NULL)
				add_snapshot_row(result, report, lfirst(cell));
	}
	return (Datum) 0;
}

static void
set_texts(ResultRows *result, const char *column, List *texts)
{
	ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach (cell, texts)
		accumArrayResult(array, CStringGetTextDatum(lfirst(cell)), false, TEXTOID,
						 CurrentMemoryContext);
	result_set(result, column, makeArrayResult(array, CurrentMemoryContext));
}

static void
add_table_row(const Pipeline *pipeline, const TableReport *report, void *result)
{
	result_set_text(result, "name", pipeline->name);
	result_set(result, "tbl", ObjectIdGetDatum(report->table));
	result_set_text(result, "topic", report->topic);
	if (report->key_is_known)
		set_texts(result, "key_columns", report->key_columns);
	result_set(result, "options", JsonbPGetDatum(report->options));
	result_set_text(result, "sync_state", sync_state_names[report->state]);
	result_set_text(result, "stale_reason", report->stale_reason);
	result_set_time(result, "stale_since", report->stale_since);
	if (report->verification != NULL)
	{
		const Verification *found = &report->verification->found;

		result_set_time(result, "verified_at", report->verification->at);
		set_amount(result, "missing", found->missing);
		set_amount(result, "different", found->different);
		set_amount(result, "extra", found->extra);
		set_amount(result, "kept_keys", found->kept);
		set_amount(result, "foreign_keys", found->foreign);
	}
	set_texts(result, "expired_partitions", report->expired_partitions);
	set_texts(result, "limits", report->limits);
	result_end_row(result);
}

Datum
cdc_tables(PG_FUNCTION_ARGS)
{
	ResultRows *result = result_begin(fcinfo);
	List *pipelines = call_list_pipelines(fcinfo);
	ListCell *cell;

	foreach (cell, pipelines)
		table_report_each(lfirst(cell), add_table_row, result);
	return (Datum) 0;
}

Datum
cdc_history(PG_FUNCTION_ARGS)
{
	ResultRows *result = result_begin(fcinfo);
	List *rows = history_list(call_get_pipeline(fcinfo));
	ListCell *cell;
	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);

		result_set(result, "at", row_get_datum(row, "at").value);
		result_set_text(result, "kind", row_get_text(row, "kind"));
		result_set_text(result, "role", row_get_text(row, "role"));
		result_set_lsn(result, "from_lsn", row_get_lsn(row, "from_lsn"));
		result_set_lsn(result, "to_lsn", row_get_lsn(row, "to_lsn"));
		result_set_text(result, "detail", row_get_text(row, "detail"));
		result_end_row(result);
	}
	return (Datum) 0;
}

Datum
cdc_hidden(PG_FUNCTION_ARGS)
{
	ResultRows *result = result_begin(fcinfo);
	List *rows = hidden_list(call_get_pipeline(fcinfo));
	ListCell *cell;

	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);

		result_set_text(result, "table_name", row_get_text(row, "table_name"));
		result_set_text(result, "column_name", row_get_text(row, "column_name"));
		result_set_text(result, "option", option_name_without_salt(row_get_text(row, "option")));
		result_end_row(result);
	}
	return (Datum) 0;
}

Datum
cdc_check(PG_FUNCTION_ARGS)
{
	ResultRows *result = result_begin(fcinfo);
	List *checks;
	ListCell *cell;

	shared_require_preload();
	checks = check_pipeline(call_get_pipeline(fcinfo));
	foreach (cell, checks)
	{
		const CheckResult *check = lfirst(cell);

		result_set_text(result, "item", check->item);
		if (check->is_known)
			result_set(result, "ok", BoolGetDatum(check->ok));
		result_set_text(result, "detail", check->detail);
		result_set_text(result, "hint", check->hint);
		result_end_row(result);
	}
	return (Datum) 0;
}

Datum
cdc_metrics(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(metrics_text()));
}

Datum
cdc_wait(PG_FUNCTION_ARGS)
{
	const Pipeline *pipeline;
	double seconds;

	shared_require_preload();
	pipeline = call_get_pipeline(fcinfo);
	PreventCommandDuringRecovery("cdc_wait()");
	if (TransactionIdIsValid(GetTopTransactionIdIfAny()))
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("cdc_wait() cannot run in a transaction that has written"),
				errdetail("The pipeline might be waiting for this transaction to end."),
				errhint("Commit first."));
	seconds = DatumGetFloat8(
		DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"), PG_GETARG_DATUM(1)));
	if (seconds < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the timeout must not be negative"),
				errhint("A timeout of zero asks without waiting."));
	seconds = Min(seconds, LONGEST_TIMEOUT_SECONDS);
	PG_RETURN_BOOL(wait_for_delivery(pipeline, instant_now() + (int64) (seconds * USECS_PER_SEC)));
}

Datum
cdc_schema(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(schema_describe(call_get_pipeline(fcinfo), PG_GETARG_OID(1),
													 call_text(fcinfo, 2), PG_GETARG_BOOL(3),
													 PG_GETARG_BOOL(4))));
}

Datum
cdc_options(PG_FUNCTION_ARGS)
{
	static const char *const type_names[] = {
		[OPTION_BOOLEAN] = "boolean", [OPTION_INTEGER] = "integer", [OPTION_ENUM] = "enum",
		[OPTION_SET] = "list",		  [OPTION_SIZE] = "size",		[OPTION_INTERVAL] = "interval",
		[OPTION_TEXT] = "text",
	};
	static const char *const scope_names[] = {
		[SCOPE_CREATION] = "creation",
		[SCOPE_PIPELINE] = "pipeline",
		[SCOPE_TABLE] = "table",
	};
	static const char *const setter_names[] = {
		[SET_BY_SUPERUSER] = "superuser",
		[SET_BY_OWNER_FOR_TABLE] = "owner_for_table",
		[SET_BY_OWNER] = "owner",
	};
	ResultRows *result = result_begin(fcinfo);

	for (const OptionDefinition *option = option_definitions; option->name; option++)
	{
		result_set_text(result, "name", option->name);
		result_set_text(result, "type", type_names[option->type]);
		result_set_text(result, "default_value", option->default_value);
		result_set_text(result, "allowed_values", option_describe_values(option));
		result_set_text(result, "scope", scope_names[option->scope]);
		result_set_text(result, "description", option->description);
		result_set_text(result, "debezium_default", option_default(option, DEFAULTS_DEBEZIUM));
		result_set_text(result, "set_by", setter_names[option->setter]);
		result_end_row(result);
	}
	return (Datum) 0;
}
