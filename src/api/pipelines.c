/*
 * pipelines.c
 *		The SQL functions that create and change pipelines.
 *
 * Each reads its arguments and calls into commands/, which does the work.
 */
#include "postgres.h"

#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/pg_lsn.h"

#include "api/call.h"
#include "catalog/problem.h"
#include "catalog/snapshot_queue.h"
#include "commands/import.h"
#include "commands/ownership.h"
#include "commands/pipelines.h"
#include "commands/position.h"
#include "commands/revision.h"
#include "commands/tables.h"
#include "commands/unhide.h"
#include "commands/verify.h"
#include "compat.h"
#include "options/option_value.h"

SQL_FUNCTION(cdc_create);
SQL_FUNCTION(cdc_import_debezium);
SQL_FUNCTION(cdc_import_debezium_text);
SQL_FUNCTION(cdc_alter);
SQL_FUNCTION(cdc_set_mismatch_strategy);
SQL_FUNCTION(cdc_pause);
SQL_FUNCTION(cdc_resume);
SQL_FUNCTION(cdc_drop);
SQL_FUNCTION(cdc_add_table);
SQL_FUNCTION(cdc_add_outbox);
SQL_FUNCTION(cdc_remove_table);
SQL_FUNCTION(cdc_unhide);
SQL_FUNCTION(cdc_snapshot);
SQL_FUNCTION(cdc_verify);
SQL_FUNCTION(cdc_snapshot_pause);
SQL_FUNCTION(cdc_snapshot_resume);
SQL_FUNCTION(cdc_snapshot_cancel);
SQL_FUNCTION(cdc_set_offset);
SQL_FUNCTION(cdc_resolve);
SQL_FUNCTION(cdc_skip);
SQL_FUNCTION(cdc_acknowledge);

static List *
table_list(ArrayType *array)
{
	ArrayIterator iterator = array_create_iterator(array, 0, NULL);
	List *tables = NIL;
	Datum element;
	bool is_null;

	while (array_iterate(iterator, &element, &is_null))
	{
		if (is_null)
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("the list of tables must not contain nulls"),
					errhint("to_regclass() gives null for a table that does not exist."));
		tables = lappend_oid(tables, DatumGetObjectId(element));
	}
	return tables;
}

Datum
cdc_create(PG_FUNCTION_ARGS)
{
	ErrorContextCallback hiding;

	call_hide_statement(&hiding);
	call_require_right(fcinfo);
	pipelines_create(call_text(fcinfo, 0), table_list(PG_GETARG_ARRAYTYPE_P(1)),
					 ownership_complete_options(call_text(fcinfo, 0), PG_GETARG_JSONB_P(2)));
	error_context_stack = hiding.previous;
	PG_RETURN_VOID();
}

/* Returns a row for each of the connector's settings, which says what became of it. */
static Datum
import_connector(FunctionCallInfo fcinfo, bool is_text)
{
	static const char *const statuses[] = {
		[OUTCOME_APPLIED] = "applied",
		[OUTCOME_NOT_NEEDED] = "not needed",
		[OUTCOME_IGNORED] = "ignored",
		[OUTCOME_LEFT_OUT] = "left out",
	};
	ErrorContextCallback hiding;
	Import *import;
	ResultRows *result;
	ListCell *cell;

	call_hide_statement(&hiding);
	call_require_right(fcinfo);
	import = import_read(is_text ? import_document_from_text(call_text(fcinfo, 0))
								 : PG_GETARG_JSONB_P(0),
						 settings_from_jsonb(PG_GETARG_JSONB_P(2)), PG_GETARG_BOOL(1));
	import_create_pipeline(import);

	result = result_begin(fcinfo);
	foreach (cell, import->entries)
	{
		const Entry *entry = lfirst(cell);

		if (import_is_superseded(import, entry))
			continue;
		result_set_text(result, "setting", entry_label(entry));
		result_set_text(result, "status", statuses[entry->outcome]);
		result_set_text(result, "detail", entry->detail);
		result_end_row(result);
	}
	error_context_stack = hiding.previous;
	return (Datum) 0;
}

Datum
cdc_import_debezium(PG_FUNCTION_ARGS)
{
	return import_connector(fcinfo, false);
}

Datum
cdc_import_debezium_text(PG_FUNCTION_ARGS)
{
	return import_connector(fcinfo, true);
}

Datum
cdc_alter(PG_FUNCTION_ARGS)
{
	ErrorContextCallback hiding;
	Pipeline *pipeline;

	call_hide_statement(&hiding);
	pipeline = call_lock_pipeline(fcinfo, 2);
	pipelines_alter(pipeline, PG_GETARG_JSONB_P(1));
	error_context_stack = hiding.previous;
	PG_RETURN_VOID();
}

Datum
cdc_set_mismatch_strategy(PG_FUNCTION_ARGS)
{
	Pipeline *pipeline = call_lock_pipeline(fcinfo, 2);

	pipelines_set_mismatch_strategy(pipeline, call_text(fcinfo, 1));
	PG_RETURN_VOID();
}

Datum
cdc_pause(PG_FUNCTION_ARGS)
{
	pipelines_pause(call_lock_pipeline(fcinfo, 1));
	PG_RETURN_VOID();
}

Datum
cdc_resume(PG_FUNCTION_ARGS)
{
	pipelines_resume(call_lock_pipeline(fcinfo, 1));
	PG_RETURN_VOID();
}

/* Reads the argument if_exists, which a catalog that awaits its update lacks. */
static bool
read_if_exists(FunctionCallInfo fcinfo, int number)
{
	return number < PG_NARGS() && !PG_ARGISNULL(number) && PG_GETARG_BOOL(number);
}

Datum
cdc_drop(PG_FUNCTION_ARGS)
{
	Pipeline *pipeline = read_if_exists(fcinfo, 1) ? call_lock_pipeline_if_exists(fcinfo)
												   : call_lock_pipeline(fcinfo, PG_NARGS());

	if (pipeline != NULL)
		pipelines_drop(pipeline);
	PG_RETURN_VOID();
}

static Datum
add_table(FunctionCallInfo fcinfo, bool as_outbox)
{
	ErrorContextCallback hiding;
	Pipeline *pipeline;

	call_hide_statement(&hiding);
	pipeline = call_lock_pipeline(fcinfo, 3);
	tables_add(pipeline, PG_GETARG_OID(1), as_outbox, PG_GETARG_JSONB_P(2));
	error_context_stack = hiding.previous;
	PG_RETURN_VOID();
}

Datum
cdc_add_table(PG_FUNCTION_ARGS)
{
	return add_table(fcinfo, false);
}

Datum
cdc_add_outbox(PG_FUNCTION_ARGS)
{
	return add_table(fcinfo, true);
}

Datum
cdc_remove_table(PG_FUNCTION_ARGS)
{
	bool if_exists = read_if_exists(fcinfo, 2);
	Pipeline *pipeline =
		if_exists ? call_lock_pipeline_if_exists(fcinfo) : call_lock_pipeline(fcinfo, PG_NARGS());

	/* The null is what to_regclass() gives for a table that is gone. */
	if (pipeline != NULL)
		tables_remove(pipeline, PG_ARGISNULL(1) ? InvalidOid : PG_GETARG_OID(1), if_exists);
	PG_RETURN_VOID();
}

Datum
cdc_unhide(PG_FUNCTION_ARGS)
{
	Pipeline *pipeline = call_lock_pipeline(fcinfo, 3);
	ArrayIterator iterator = array_create_iterator(PG_GETARG_ARRAYTYPE_P(2), 0, NULL);
	List *columns = NIL;
	Datum element;
	bool is_null;

	while (array_iterate(iterator, &element, &is_null))
	{
		if (is_null)
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("the name of a column must not be null"));
		columns = lappend(columns, TextDatumGetCString(element));
	}
	unhide(pipeline, PG_GETARG_OID(1), columns);
	PG_RETURN_VOID();
}

/*
 * Reads an optional table. A null stands for all tables, and becomes InvalidOid. An OID of 0 must
 * not be taken for that, so it gets the error of a table that does not exist.
 */
static Oid
table_or_all(FunctionCallInfo fcinfo, int number)
{
	if (PG_ARGISNULL(number))
		return InvalidOid;
	if (!OidIsValid(PG_GETARG_OID(number)))
		(void) qualified_table_name(InvalidOid);
	return PG_GETARG_OID(number);
}

Datum
cdc_snapshot(PG_FUNCTION_ARGS)
{
	Pipeline *pipeline = call_lock_pipeline(fcinfo, 1);

	tables_snapshot(pipeline, table_or_all(fcinfo, 1), call_text(fcinfo, 2));
	PG_RETURN_VOID();
}

Datum
cdc_verify(PG_FUNCTION_ARGS)
{
	Pipeline *pipeline = call_lock_pipeline(fcinfo, 1);

	verify_tables(pipeline, table_or_all(fcinfo, 1), !PG_ARGISNULL(2) && PG_GETARG_BOOL(2));
	PG_RETURN_VOID();
}

/* Returns how many unfinished snapshots were moved to the state. */
static Datum
set_snapshot_state(FunctionCallInfo fcinfo, JobState state)
{
	Pipeline *pipeline = call_lock_pipeline(fcinfo, 1);

	(void) revision_begin(pipeline, PIPELINE_CHANGED);
	PG_RETURN_INT32(snapshot_queue_set_state(pipeline, table_or_all(fcinfo, 1), state));
}

Datum
cdc_snapshot_pause(PG_FUNCTION_ARGS)
{
	return set_snapshot_state(fcinfo, JOB_PAUSED);
}

Datum
cdc_snapshot_resume(PG_FUNCTION_ARGS)
{
	return set_snapshot_state(fcinfo, JOB_PENDING);
}

Datum
cdc_snapshot_cancel(PG_FUNCTION_ARGS)
{
	return set_snapshot_state(fcinfo, JOB_CANCELLED);
}

Datum
cdc_set_offset(PG_FUNCTION_ARGS)
{
	Pipeline *pipeline = call_lock_pipeline(fcinfo, 2);

	position_set_offset(pipeline, PG_GETARG_LSN(1));
	PG_RETURN_VOID();
}

Datum
cdc_resolve(PG_FUNCTION_ARGS)
{
	Pipeline *pipeline = call_lock_pipeline(fcinfo, 2);

	position_resolve(pipeline, call_text(fcinfo, 1));
	PG_RETURN_VOID();
}

Datum
cdc_skip(PG_FUNCTION_ARGS)
{
	Pipeline *pipeline = call_lock_pipeline(fcinfo, 2);

	position_skip(pipeline, call_text(fcinfo, 1));
	PG_RETURN_VOID();
}

/* This begins no revision, because a revision would also clear the pipeline's failure. */
Datum
cdc_acknowledge(PG_FUNCTION_ARGS)
{
	const Pipeline *pipeline = call_lock_pipeline(fcinfo, 2);
	int count = problem_acknowledge(pipeline, call_text(fcinfo, 1), table_or_all(fcinfo, 2));

	if (count == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("pipeline \"%s\" has no such problem to acknowledge", pipeline->name),
				errhint("cdc_problems() lists its problems. Those without a table end only when "
						"their cause does."));

	/*
	 * A worker reports a lasting cause only once. Replace the worker, so that the problem comes
	 * back if its cause is still there.
	 */
	xact_callback_add_change(PIPELINE_CHANGED, pipeline->id);
	PG_RETURN_INT32(count);
}
