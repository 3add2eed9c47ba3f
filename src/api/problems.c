/*
 * problems.c
 *		cdc_problems() and cdc_acknowledge().
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/problem.h"
#include "commands/arguments.h"
#include "compat.h"
#include "monitor/report.h"
#include "monitor/result.h"

SQL_FUNCTION(cdc_problems);
SQL_FUNCTION(cdc_acknowledge);

static void
add_problem_row(ResultRows *result, const Pipeline *pipeline, const Verdict *problem)
{
	result_set_text(result, "name", pipeline->name);
	result_set_text(result, "health", health_name(problem->health));
	result_set_text(result, "reason", problem->reason);
	if (OidIsValid(problem->table))
		result_set(result, "tbl", ObjectIdGetDatum(problem->table));
	if (problem->since != 0)
		result_set(result, "since", TimestampTzGetDatum(problem->since));
	result_set_text(result, "detail", problem->detail);
	result_set_text(result, "hint", problem->hint);
	result_end_row(result);
}

Datum
cdc_problems(PG_FUNCTION_ARGS)
{
	ResultRows *result = result_begin(fcinfo);
	List *reports;
	ListCell *report_cell;
	ListCell *cell;

	shared_require_preload();
	reports = report_list();
	foreach (report_cell, reports)
	{
		const Report *report = lfirst(report_cell);

		foreach (cell, report->verdict.all)
			add_problem_row(result, report->pipeline, lfirst(cell));
	}
	return (Datum) 0;
}

Datum
cdc_acknowledge(PG_FUNCTION_ARGS)
{
	const Pipeline *pipeline = lock_pipeline(fcinfo, 2);
	const char *reason = text_to_cstring(PG_GETARG_TEXT_PP(1));
	Oid table = PG_ARGISNULL(2) ? InvalidOid : PG_GETARG_OID(2);
	int count = problem_acknowledge(pipeline, reason, table);

	if (count == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("pipeline \"%s\" has no such problem to acknowledge", pipeline->name),
				errhint("cdc_problems() lists its problems. Those without a table end only when "
						"their cause does."));

	/* A worker reports a lasting cause only once, so a new one must look for it again. */
	announce_at_commit(ANNOUNCE_CHANGED, pipeline->id);
	PG_RETURN_INT32(count);
}
