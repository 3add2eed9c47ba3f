/*
 * alter_pipeline.c
 *		cdc_alter() and cdc_set_mismatch_strategy().
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/json.h"

#include "catalog/added_tables.h"
#include "catalog/history.h"
#include "catalog/query.h"
#include "catalog/snapshot_queue.h"
#include "commands/alter_pipeline.h"
#include "commands/arguments.h"
#include "commands/routing_check.h"
#include "commands/table_checks.h"
#include "commands/tables.h"
#include "commands/unhide.h"
#include "common/oid_list.h"
#include "compat.h"
#include "options/kafka_client.h"
#include "options/name_list.h"
#include "options/registry.h"
#include "plugin/unmatched_names.h"
#include "route/hiding.h"

SQL_FUNCTION(cdc_alter);
SQL_FUNCTION(cdc_set_mismatch_strategy);

/* A table that DDL has broken must not stand in the way of changing the brokers, say. */
static bool
any_setting(List *settings, bool (*is_of_concern)(const char *name))
{
	ListCell *cell;

	foreach (cell, settings)
		if (is_of_concern(((Setting *) lfirst(cell))->name))
			return true;
	return false;
}

static bool
option_can_hide_columns(const char *name)
{
	return option_is_for_outboxes(name) || strncmp(name, "column.", strlen("column.")) == 0;
}

static void
record_formerly_excluded(const Pipeline *pipeline, const Capture *former, List *parts)
{
	ListCell *cell;

	foreach (cell, parts)
		if (hiding_excludes_table(former, NIL, lfirst_oid(cell)))
			history_add(pipeline, HISTORY_UNHIDE, InvalidXLogRecPtr, InvalidXLogRecPtr,
						psprintf("table %s was taken out of the exclude lists",
								 qualified_table_name(lfirst_oid(cell))));
}

/* Backfills the tables that the lists of names have brought in. */
static void
follow_table_lists(const Pipeline *pipeline, const Capture *former, const Capture *capture,
				   CapturedTables before)
{
	List *tables = capture_tables(capture);
	List *removed = oids_except(before.tables, tables);
	ListCell *cell;

	tables_warn_of_unmatched_lists(capture, tables);
	foreach (cell, removed)
		(void) snapshot_queue_set_state(pipeline, lfirst_oid(cell), JOB_CANCELLED);
	(void) newcomers_backfill(pipeline, capture, before);
	if (lists_exclude_tables(&former->options->filters))
		record_formerly_excluded(
			pipeline, former, list_difference_oid(newcomers_before(capture).parts, before.parts));
}

static void
require_unchanged(const char *option, const char *was, const char *now)
{
	if (strcmp(was, now) != 0)
		ereport(ERROR, errcode(ERRCODE_CANT_CHANGE_RUNTIME_PARAM),
				errmsg("option \"%s\" cannot be changed", option),
				errhint("Create another pipeline."));
}

/* It drops the slot, and with it whatever a pipeline that has been streaming has yet to deliver. */
static void
check_initial_only(const Pipeline *pipeline, const Options *options)
{
	const Setting *was =
		settings_find(settings_from_jsonb(pipeline->settings), SNAPSHOT_MODE_OPTION);

	if (options->outbox.emit)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("outbox.emit cannot be used with snapshot.mode=initial_only"),
				errhint("Give the events a pipeline that goes on streaming."));
	if (pipeline->revision > 1 && (was == NULL || pg_strcasecmp(was->value, "initial_only") != 0))
		ereport(ERROR, errcode(ERRCODE_CANT_CHANGE_RUNTIME_PARAM),
				errmsg("pipeline \"%s\" cannot be changed to snapshot.mode=initial_only",
					   pipeline->name),
				errhint("Create another pipeline, or call cdc_snapshot()."));
}

static void
check_as_a_whole(const Pipeline *pipeline, const Options *options, List *changes)
{
	if ((options->kafka_file == NULL && options->kafka == NIL) ||
		any_setting(changes, option_is_for_kafka))
		(void) kafka_client_require(options);
	registry_require_options(options);
	require_unchanged("slot.name", pipeline->slot_name, options->slot_name);
	require_unchanged("publication.name", pipeline->publication_name, options->publication_name);
	if (options->snapshot_mode == SNAPSHOT_MODE_INITIAL_ONLY)
		check_initial_only(pipeline, options);

	if (settings_give(changes, SEEK_OPTION))
		ereport(WARNING, errcode(ERRCODE_WARNING_DEPRECATED_FEATURE),
				errmsg("option \"%s\" is deprecated", SEEK_OPTION),
				errhint("For true, set %s to trust_offset instead.", STRATEGY_OPTION));
	if (!COMPAT_HAS_FAILOVER_SLOTS && options->slot_failover &&
		settings_give(changes, "slot.failover"))
		ereport(WARNING, errmsg("slot.failover has no effect before PostgreSQL 17"),
				errhint("Have a tool such as Patroni copy the slot to the standbys."));
	if (options->wal.action != LIMIT_WARN && options->wal.limit_size == NO_SIZE &&
		(settings_find(changes, "wal.limit.action") || settings_find(changes, "wal.limit.size")))
		ereport(WARNING, errmsg("wal.limit.action has no effect without wal.limit.size"));
}

/*
 * An option that this release does not know bars every change for as long as it is stored anywhere,
 * so its reset applies to the tables too. Returns those of the changes that did.
 */
static List *
reset_unknown_table_options(const Pipeline *pipeline, List *changes)
{
	List *done = NIL;
	ListCell *cell;

	settings_require_within_limits(changes);
	foreach (cell, changes)
	{
		Setting *change = lfirst(cell);

		if (change->value == NULL && option_try_lookup(change->name) == NULL &&
			catalog_run("UPDATE outbox_cdc.table_options SET options = options - $2"
						" WHERE pipeline = $1::uuid AND options ? $2 RETURNING 1",
						pipeline->id, change->name) != NIL)
			done = lappend(done, change);
	}
	return done;
}

const Pipeline *
alter_options(const Pipeline *pipeline, Jsonb *changes)
{
	List *changed = settings_from_jsonb(changes);
	List *stored = list_concat(settings_from_jsonb(pipeline->settings),
							   reset_unknown_table_options(pipeline, changed));

	/* Checked before anything is written, or a refused secret would still reach the WAL. */
	const Options *options = options_for_pipeline(pipeline->name, settings_merge(stored, changed));
	const Capture *capture;

	check_as_a_whole(pipeline, options, changed);
	catalog_run(
		"UPDATE outbox_cdc.pipeline"
		"   SET options = jsonb_strip_nulls(options || $2::jsonb), wal_warn_size = $3::bigint,"
		"       wal_limit_size = $4::bigint, wal_limit_action = $5::smallint"
		" WHERE id = $1::uuid",
		pipeline->id, jsonb_to_text(changes), psprintf(INT64_FORMAT, options->wal.warn_size),
		psprintf(INT64_FORMAT, options->wal.limit_size), psprintf("%d", options->wal.action));

	pipeline = pipeline_get(pipeline->name);
	if (pipeline->revision == 1)
		unmatched_names_trust(pipeline);

	/* This raises an error if a table's own options conflict with the new ones. */
	capture = capture_for_pipeline(pipeline);
	if (settings_find(changed, "skipped.operations") != NULL && pipeline->owns_publication)
		admission_check_identities(capture);
	if (any_setting(changed, option_can_hide_columns))
		admission_check_outboxes(capture);
	if (settings_find(changed, SNAPSHOT_MODE_OPTION) != NULL)
		snapshot_queue_apply_mode(pipeline);
	return pipeline;
}

static Datum
alter(PG_FUNCTION_ARGS)
{
	const Pipeline *pipeline = begin_pipeline_change(fcinfo, ANNOUNCE_CHANGED);
	List *changed = settings_from_jsonb(PG_GETARG_JSONB_P(1));
	bool lists_change = any_setting(changed, option_lists_tables);
	bool hiding_changes = any_setting(changed, option_affects_hiding);
	const Capture *former = lists_change ? capture_for_pipeline(pipeline) : NULL;
	CapturedTables before = {NIL};

	if (lists_change)
	{
		newcomers_hold_creation();
		before = newcomers_before(former);
	}
	if (hiding_changes)
		keep_hidden_before(pipeline, InvalidOid);
	pipeline = alter_options(pipeline, PG_GETARG_JSONB_P(1));
	if (any_setting(changed, option_affects_routing) &&
		publication_lookup(pipeline->publication_name) != NULL)
	{
		const Capture *capture = capture_for_pipeline(pipeline);

		routing_check_tables(capture, capture_tables(capture));
		routing_warn_of_unmatched_columns(changed, capture_tables(capture));
		if (lists_change)
			follow_table_lists(pipeline, former, capture, before);
		if (lists_change || settings_find(changed, "skipped.operations") != NULL)
			admission_warn_of_missing_identities(capture);
	}
	if (hiding_changes)
		keep_hidden_after(pipeline, InvalidOid);
	PG_RETURN_VOID();
}

Datum
cdc_alter(PG_FUNCTION_ARGS)
{
	return call_discreetly(alter, fcinfo);
}

Datum
cdc_set_mismatch_strategy(PG_FUNCTION_ARGS)
{
	const Pipeline *pipeline = begin_pipeline_change(fcinfo, ANNOUNCE_CHANGED);
	StringInfoData change;

	initStringInfo(&change);
	appendStringInfoString(&change, "{\"" STRATEGY_OPTION "\":");
	escape_json(&change, text_to_cstring(PG_GETARG_TEXT_PP(1)));
	appendStringInfoChar(&change, '}');
	(void) alter_options(pipeline, jsonb_from_text(change.data));
	PG_RETURN_VOID();
}
