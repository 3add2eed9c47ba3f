/*
 * lifecycle.c
 *		cdc_create(), cdc_pause(), cdc_resume() and cdc_drop().
 *
 * These only write the catalog, so they roll back like any statement. The background workers act
 * on it after commit.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "catalog/query.h"
#include "catalog/snapshot_queue.h"
#include "commands/arguments.h"
#include "commands/creation.h"
#include "compat.h"
#include "monitor/capacity.h"

SQL_FUNCTION(cdc_create);
SQL_FUNCTION(cdc_pause);
SQL_FUNCTION(cdc_resume);
SQL_FUNCTION(cdc_drop);

static List *
table_list(ArrayType *array)
{
	List *tables = NIL;
	Datum *elements;
	bool *nulls;
	int count;

	deconstruct_array(array, REGCLASSOID, sizeof(Oid), true, TYPALIGN_INT, &elements, &nulls,
					  &count);
	for (int i = 0; i < count; i++)
	{
		if (nulls[i])
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("the list of tables must not contain nulls"),
					errhint("to_regclass() gives null for a table that does not exist."));
		tables = lappend_oid(tables, DatumGetObjectId(elements[i]));
	}
	return tables;
}

static Datum
create(PG_FUNCTION_ARGS)
{
	List *tables;

	require_right_to_change(fcinfo);
	tables = table_list(PG_GETARG_ARRAYTYPE_P(1));
	require_room_for_tables(list_length(tables));
	creation_finish(
		creation_begin(text_to_cstring(PG_GETARG_TEXT_PP(0)), PG_GETARG_JSONB_P(2), tables != NIL),
		tables, true);
	PG_RETURN_VOID();
}

Datum
cdc_create(PG_FUNCTION_ARGS)
{
	return call_discreetly(create, fcinfo);
}

static Datum
set_goal(const Pipeline *pipeline, const char *goal)
{
	catalog_run("UPDATE outbox_cdc.pipeline SET goal = $2 WHERE id = $1::uuid", pipeline->id, goal);
	PG_RETURN_VOID();
}

Datum
cdc_pause(PG_FUNCTION_ARGS)
{
	return set_goal(begin_pipeline_change(fcinfo, ANNOUNCE_PAUSED), "paused");
}

Datum
cdc_resume(PG_FUNCTION_ARGS)
{
	Failure *failure;
	const Pipeline *pipeline = begin_pipeline_repair(fcinfo, &failure);

	snapshot_queue_retry_failed(pipeline);
	if (failure != NULL || pipeline->goal == GOAL_PAUSED)
		snapshot_queue_for_restart(pipeline);
	return set_goal(pipeline, "running");
}

Datum
cdc_drop(PG_FUNCTION_ARGS)
{
	return set_goal(begin_pipeline_change(fcinfo, ANNOUNCE_DROPPED), "dropped");
}
