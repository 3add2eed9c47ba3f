/*
 * apply.c
 *		cdc_apply() and cdc_export().
 */
#include "postgres.h"

#include "api/call.h"
#include "commands/apply.h"
#include "commands/definition.h"
#include "commands/ownership.h"
#include "compat.h"

SQL_FUNCTION(cdc_apply);
SQL_FUNCTION(cdc_export);

Datum
cdc_apply(PG_FUNCTION_ARGS)
{
	ErrorContextCallback hiding;
	List *changes;
	ResultRows *result;
	ListCell *cell;

	call_hide_statement(&hiding);
	call_require_right(fcinfo);
	changes =
		apply_document(call_text(fcinfo, 0),
					   ownership_complete_document(call_text(fcinfo, 0), PG_GETARG_JSONB_P(1)));

	result = result_begin(fcinfo);
	foreach (cell, changes)
	{
		const Change *applied = lfirst(cell);

		result_set_text(result, "change", applied->action);
		if (OidIsValid(applied->table))
			result_set(result, "tbl", ObjectIdGetDatum(applied->table));
		result_set_text(result, "option", applied->option);
		result_set_text(result, "old_value", applied->old_value);
		result_set_text(result, "new_value", applied->new_value);
		result_end_row(result);
	}
	error_context_stack = hiding.previous;
	return (Datum) 0;
}

Datum
cdc_export(PG_FUNCTION_ARGS)
{
	/* Its options may hold salts. */
	PG_RETURN_JSONB_P(definition_to_jsonb(definition_of_pipeline(call_get_own_pipeline(fcinfo))));
}
