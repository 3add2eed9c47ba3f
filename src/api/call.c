/*
 * call.c
 *		What the SQL functions share: checking the caller and the arguments, and building a set of
 *		rows.
 *
 * The functions that users call are not declared STRICT, because a strict function would answer a
 * null argument by silently doing nothing. Each therefore begins with one of the calls here that
 * refuse nulls, and must not read an argument before that call has returned.
 *
 * A result's columns are set by name, and a column that the function's SQL definition lacks is
 * skipped. That lets a new library run before ALTER EXTENSION UPDATE has.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/pg_lsn.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "api/call.h"
#include "api/rights.h"
#include "catalog/query.h"
#include "commands/pipelines.h"
#include "commands/revision.h"
#include "shmem/shared.h"

struct ResultRows
{
	ReturnSetInfo *set;
	Datum *values;
	bool *nulls;
};

static const char *
function_name(FunctionCallInfo fcinfo)
{
	return psprintf("%s()", get_func_name(fcinfo->flinfo->fn_oid));
}

static void
require_first_arguments(FunctionCallInfo fcinfo, int count)
{
	for (int i = 0; i < count; i++)
		if (PG_ARGISNULL(i))
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("argument %d of %s must not be null", i + 1, function_name(fcinfo)),
					errhint("Leave out an argument to get its default."), errhidestmt(true));
}

void
call_require_arguments(FunctionCallInfo fcinfo)
{
	require_first_arguments(fcinfo, PG_NARGS());
}

char *
call_text(FunctionCallInfo fcinfo, int number)
{
	return PG_ARGISNULL(number) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(number));
}

/* The first argument is a pipeline's name in every function that an owner may call. */
static void
require_owner(FunctionCallInfo fcinfo)
{
	Oid function = fcinfo->flinfo->fn_oid;

	rights_require_owner(function, rights_admit_owners(function) ? call_text(fcinfo, 0) : NULL);
}

Pipeline *
call_get_own_pipeline(FunctionCallInfo fcinfo)
{
	Pipeline *pipeline;

	require_owner(fcinfo);
	call_require_arguments(fcinfo);
	pipeline = pipeline_get(call_text(fcinfo, 0));
	require_owner(fcinfo);
	return pipeline;
}

Pipeline *
call_get_pipeline(FunctionCallInfo fcinfo)
{
	if (!rights_are_granted(fcinfo->flinfo->fn_oid))
		return call_get_own_pipeline(fcinfo);
	call_require_arguments(fcinfo);
	return pipeline_get(call_text(fcinfo, 0));
}

List *
call_list_pipelines(FunctionCallInfo fcinfo)
{
	return rights_list_pipelines(fcinfo->flinfo->fn_oid);
}

static void
require_right(FunctionCallInfo fcinfo)
{
	require_owner(fcinfo);
	shared_require_preload();
	PreventCommandIfReadOnly(function_name(fcinfo));
	revision_yield_in_deadlocks();

	/* A stranger must take no lock, and an owner may lose the pipeline while it waits for one. */
	if (!superuser())
	{
		(void) pipelines_lock_if_exists(call_text(fcinfo, 0));
		require_owner(fcinfo);
	}
}

void
call_require_right(FunctionCallInfo fcinfo)
{
	require_right(fcinfo);
	catalog_require_current();
	call_require_arguments(fcinfo);
}

void
call_require_right_and_name(FunctionCallInfo fcinfo)
{
	require_right(fcinfo);
	catalog_require_current();
	require_first_arguments(fcinfo, 1);
}

Pipeline *
call_lock_pipeline(FunctionCallInfo fcinfo, int required_arguments)
{
	require_right(fcinfo);
	require_first_arguments(fcinfo, required_arguments);
	return pipeline_lock(call_text(fcinfo, 0));
}

Pipeline *
call_lock_pipeline_if_exists(FunctionCallInfo fcinfo)
{
	Pipeline *pipeline;

	require_right(fcinfo);
	require_first_arguments(fcinfo, 1);
	pipeline = pipelines_lock_if_exists(call_text(fcinfo, 0));
	if (pipeline == NULL)
		ereport(NOTICE, errmsg("pipeline \"%s\" does not exist, skipping", call_text(fcinfo, 0)));
	return pipeline;
}

static void
hide_statement(void *unused)
{
	(void) errhidestmt(true);

	/* The context would quote the statement of a calling function or DO block. */
	(void) errhidecontext(true);
}

void
call_hide_statement(ErrorContextCallback *callback)
{
	*callback = (ErrorContextCallback){error_context_stack, hide_statement};
	error_context_stack = callback;
}

static void
clear_row(ResultRows *result)
{
	memset(result->nulls, true, result->set->setDesc->natts * sizeof(bool));
}

ResultRows *
result_begin(FunctionCallInfo fcinfo)
{
	ResultRows *result = palloc(sizeof(ResultRows));

	InitMaterializedSRF(fcinfo, 0);
	result->set = (ReturnSetInfo *) fcinfo->resultinfo;
	result->values = palloc0(result->set->setDesc->natts * sizeof(Datum));
	result->nulls = palloc(result->set->setDesc->natts * sizeof(bool));
	clear_row(result);
	return result;
}

void
result_set(ResultRows *result, const char *column, Datum value)
{
	int number = SPI_fnumber(result->set->setDesc, column);

	if (number > 0)
	{
		result->values[number - 1] = value;
		result->nulls[number - 1] = false;
	}
}

void
result_set_text(ResultRows *result, const char *column, const char *text)
{
	if (text != NULL)
		result_set(result, column, CStringGetTextDatum(text));
}

void
result_set_lsn(ResultRows *result, const char *column, XLogRecPtr lsn)
{
	if (!XLogRecPtrIsInvalid(lsn))
		result_set(result, column, LSNGetDatum(lsn));
}

void
result_set_pid(ResultRows *result, const char *column, pid_t pid)
{
	if (pid != 0)
		result_set(result, column, Int32GetDatum(pid));
}

void
result_set_time(ResultRows *result, const char *column, TimestampTz time)
{
	if (time != 0)
		result_set(result, column, TimestampTzGetDatum(time));
}

void
result_end_row(ResultRows *result)
{
	tuplestore_putvalues(result->set->setResult, result->set->setDesc, result->values,
						 result->nulls);
	clear_row(result);
}
