/*
 * dead_letters.c
 *		cdc_dead_letters(), cdc_dead_letter(), cdc_resend() and cdc_discard().
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/call.h"
#include "api/rights.h"
#include "catalog/dead_letter_store.h"
#include "catalog/history.h"
#include "catalog/owner.h"
#include "catalog/problem.h"
#include "catalog/publication.h"
#include "catalog/query.h"
#include "commands/revision.h"
#include "common/event_id.h"
#include "compat.h"

SQL_FUNCTION(cdc_dead_letters);
SQL_FUNCTION(cdc_dead_letter);
SQL_FUNCTION(cdc_resend);
SQL_FUNCTION(cdc_discard);

static void
refuse_unknown_letter(const Pipeline *pipeline)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("pipeline \"%s\" has no dead letter for that event", pipeline->name),
			errhint("SELECT event_id FROM cdc_dead_letters('%s') lists them.", pipeline->name));
}

/* Copies the named columns of each CatalogRow to the function's result. */
static void
return_rows(FunctionCallInfo fcinfo, const char *const *columns, List *rows)
{
	ResultRows *result = result_begin(fcinfo);
	ListCell *cell;

	foreach (cell, rows)
	{
		for (int i = 0; columns[i] != NULL; i++)
			if (!row_get_datum(lfirst(cell), columns[i]).isnull)
				result_set(result, columns[i], row_get_datum(lfirst(cell), columns[i]).value);
		result_end_row(result);
	}
}

/*
 * An owner may read the letters of the tables that it owns. One of a dropped table or of a logical
 * message is its own only if it was set aside while the role had the pipeline.
 */
static void
require_owners_letter(const Pipeline *pipeline, const CatalogRow *letter)
{
	Oid table = row_get_oid(letter, "tbl");
	const Gift *gift = gift_find(pipeline);

	if (get_rel_name(table) != NULL ? !table_belongs_to(table, pipeline->owner)
									: gift == NULL || row_get_timestamp(letter, "at") < gift->at)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for that dead letter of pipeline \"%s\"", pipeline->name),
				errdetail("It may hold another role's data."));
}

Datum
cdc_dead_letters(PG_FUNCTION_ARGS)
{
	static const char *const columns[] = {"event_id", "at",	  "state", "tbl",
										  "topic",	  "size", "error", NULL};

	return_rows(fcinfo, columns, dead_letter_list(call_get_pipeline(fcinfo)));
	return (Datum) 0;
}

Datum
cdc_dead_letter(PG_FUNCTION_ARGS)
{
	static const char *const columns[] = {"key", "value", "header_names", "header_values", NULL};
	const Pipeline *pipeline = call_get_pipeline(fcinfo);
	List *rows = dead_letter_contents(pipeline, text_to_cstring(PG_GETARG_TEXT_PP(1)));

	if (rows == NIL)
		refuse_unknown_letter(pipeline);
	if (!rights_are_granted(fcinfo->flinfo->fn_oid))
		require_owners_letter(pipeline, linitial(rows));
	return_rows(fcinfo, columns, rows);
	return (Datum) 0;
}

/* The new revision brings a new worker, which sends them before it goes on with the stream. */
Datum
cdc_resend(PG_FUNCTION_ARGS)
{
	Pipeline *pipeline = call_lock_pipeline(fcinfo, 1);
	const char *event_id = PG_ARGISNULL(1) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(1));
	int64 count;

	(void) revision_begin(pipeline, PIPELINE_CHANGED);
	count = dead_letter_queue(pipeline, event_id);
	if (count == 0 && event_id != NULL)
		refuse_unknown_letter(pipeline);
	PG_RETURN_INT64(count);
}

Datum
cdc_discard(PG_FUNCTION_ARGS)
{
	Pipeline *pipeline;
	const char *event_id;
	const char *error;
	Oid table;
	XLogRecPtr lsn;

	call_require_right(fcinfo);
	pipeline = pipeline_get(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	event_id = text_to_cstring(PG_GETARG_TEXT_PP(1));
	if ((error = dead_letter_close(pipeline, event_id, &table)) == NULL)
		refuse_unknown_letter(pipeline);

	lsn = event_id_position(event_id).commit_lsn;
	problem_store_skip(pipeline, table, lsn);
	pipeline->changed_by = revision_author();
	history_add(pipeline, HISTORY_SKIP, lsn, lsn,
				psprintf("event %s: its dead letter was discarded: %s", event_id, error));
	PG_RETURN_VOID();
}
