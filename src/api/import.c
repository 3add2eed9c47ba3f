/*
 * import.c
 *		cdc_import_debezium().
 */
#include "postgres.h"

#include "utils/json.h"
#include "utils/memutils.h"

#include "commands/arguments.h"
#include "commands/creation.h"
#include "commands/cutover.h"
#include "commands/tables.h"
#include "compat.h"
#include "monitor/result.h"
#include "options/mask_rule.h"
#include "options/option_value.h"

SQL_FUNCTION(cdc_import_debezium);

static const char *
shown_name(const Entry *entry)
{
	return option_name_without_salt(entry->name);
}

static void
require_nothing_refused(const Import *import)
{
	StringInfoData names;
	StringInfoData reasons;
	ListCell *cell;

	initStringInfo(&names);
	initStringInfo(&reasons);
	foreach (cell, import->entries)
	{
		const Entry *entry = lfirst(cell);
		const char *name = option_clip_name(shown_name(entry));

		if (entry->outcome != OUTCOME_REFUSED)
			continue;
		appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "", name);
		appendStringInfo(&reasons, "%s%s: %s", reasons.len > 0 ? "\n" : "", name, entry->detail);
	}
	if (names.len > 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("unsupported settings would change what consumers see: %s", names.data),
				errdetail_internal("%s", reasons.data),
				errhint("Nothing was imported. Where consumers can do without a setting, remove it "
						"from the JSON and import again."));
}

static Jsonb *
settings_to_jsonb(List *settings)
{
	StringInfoData json;
	ListCell *cell;

	initStringInfo(&json);
	foreach (cell, settings)
	{
		const Setting *setting = lfirst(cell);

		if (setting->value == NULL)
			continue;
		appendStringInfoString(&json, json.len > 0 ? "," : "");
		escape_json(&json, setting->name);
		appendStringInfoChar(&json, ':');
		escape_json(&json, setting->value);
	}
	return jsonb_from_text(psprintf("{%s}", json.data));
}

static void
create_pipeline(const Import *import, const Cutover *cutover)
{
	const Pipeline *pipeline =
		creation_begin(import->pipeline_name, settings_to_jsonb(import_all_settings(import)), true);
	const Options *options = pipeline_options(pipeline);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc import", ALLOCSET_DEFAULT_SIZES);
	List *outboxes = NIL;
	ListCell *cell;

	foreach (cell, import->tables)
	{
		const TablePlan *plan = lfirst(cell);
		MemoryContext previous = MemoryContextSwitchTo(scratch);

		if (plan->is_outbox || plan->settings != NIL)
			tables_merge_options(pipeline, options, plan->table, plan->is_outbox,
								 settings_to_jsonb(plan->settings));
		MemoryContextSwitchTo(previous);
		MemoryContextReset(scratch);
		if (plan->is_outbox)
			outboxes = lappend_oid(outboxes, plan->table);
	}
	creation_finish(pipeline, outboxes, cutover == NULL);
	if (cutover != NULL)
		cutover_store(pipeline, cutover);
}

static void
report(FunctionCallInfo fcinfo, const Import *import)
{
	static const char *const statuses[] = {
		[OUTCOME_APPLIED] = "applied",
		[OUTCOME_NOT_NEEDED] = "not needed",
		[OUTCOME_UNSUPPORTED] = "unsupported",
	};
	ResultRows *result = result_begin(fcinfo);
	ListCell *cell;

	foreach (cell, import->entries)
	{
		const Entry *entry = lfirst(cell);

		if (import_is_superseded(import, entry))
			continue;
		result_set_text(result, "setting", shown_name(entry));
		result_set_text(result, "status", statuses[entry->outcome]);
		result_set_text(result, "detail", entry->detail);
		result_end_row(result);
	}
}

static Datum
import_connector(PG_FUNCTION_ARGS)
{
	Import *import;
	Cutover cutover;

	require_right_to_change(fcinfo);
	import = import_read(PG_GETARG_JSONB_P(0), PG_GETARG_JSONB_P(2), PG_GETARG_BOOL(1));
	creation_require_valid_name(import->pipeline_name);
	import_translate(import);
	require_nothing_refused(import);

	if (import->take_over)
		cutover = cutover_plan(import);
	create_pipeline(import, import->take_over ? &cutover : NULL);
	report(fcinfo, import);
	return (Datum) 0;
}

Datum
cdc_import_debezium(PG_FUNCTION_ARGS)
{
	return call_discreetly(import_connector, fcinfo);
}
