/*
 * snapshot.c
 *		cdc_snapshot(), and pausing, resuming and cancelling snapshots.
 */
#include "postgres.h"

#include "access/relation.h"
#include "utils/builtins.h"

#include "catalog/snapshot_queue.h"
#include "commands/arguments.h"
#include "compat.h"
#include "snapshot/condition.h"

SQL_FUNCTION(cdc_snapshot);
SQL_FUNCTION(cdc_snapshot_pause);
SQL_FUNCTION(cdc_snapshot_resume);
SQL_FUNCTION(cdc_snapshot_cancel);

static void
require_captured(const Pipeline *pipeline, Oid table)
{
	const TableSelection *selection = capture_require_selection(capture_for_pipeline(pipeline));
	const char *name = qualified_table_name(table);
	Relation relation = relation_open(table, AccessShareLock);

	if (!table_can_be_captured(relation) ||
		!OidIsValid(publication_coverage(selection, table, table_ancestors(table)).topmost))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("pipeline \"%s\" does not capture %s", pipeline->name, name),
				errhint("cdc_add_table() adds a table, and sends its rows."));
	relation_close(relation, NoLock);
}

static char *
condition_for(Oid table, text *condition)
{
	Relation relation = relation_open(table, AccessShareLock);
	char *normalized = condition_normalize(text_to_cstring(condition), relation);

	relation_close(relation, NoLock);
	return normalized;
}

Datum
cdc_snapshot(PG_FUNCTION_ARGS)
{
	const Pipeline *pipeline = begin_snapshot_change(fcinfo);
	Oid table;

	if (PG_ARGISNULL(1) && !PG_ARGISNULL(2))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("a condition for a snapshot of pipeline \"%s\" needs a table", pipeline->name),
			errhint("Call cdc_snapshot() once for each table."));
	if (PG_ARGISNULL(1))
	{
		snapshot_queue_all(pipeline, CAUSE_REQUEST);
		PG_RETURN_VOID();
	}

	table = PG_GETARG_OID(1);
	require_captured(pipeline, table);
	snapshot_queue_table(pipeline, NULL, table, CAUSE_REQUEST,
						 PG_ARGISNULL(2) ? NULL : condition_for(table, PG_GETARG_TEXT_PP(2)));
	PG_RETURN_VOID();
}

static Datum
set_state(FunctionCallInfo fcinfo, JobState state)
{
	const Pipeline *pipeline = begin_snapshot_change(fcinfo);
	Oid table = PG_ARGISNULL(1) ? InvalidOid : PG_GETARG_OID(1);

	/* To the catalog, this would stand for all tables. */
	if (!PG_ARGISNULL(1) && !OidIsValid(table))
		(void) qualified_table_name(table);
	PG_RETURN_INT32(snapshot_queue_set_state(pipeline, table, state));
}

Datum
cdc_snapshot_pause(PG_FUNCTION_ARGS)
{
	return set_state(fcinfo, JOB_PAUSED);
}

Datum
cdc_snapshot_resume(PG_FUNCTION_ARGS)
{
	return set_state(fcinfo, JOB_PENDING);
}

Datum
cdc_snapshot_cancel(PG_FUNCTION_ARGS)
{
	return set_state(fcinfo, JOB_CANCELLED);
}
