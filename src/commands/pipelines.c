/*
 * pipelines.c
 *		Creates, alters, pauses, resumes and drops pipelines.
 *
 * A pipeline is created with no options and then altered, so both commands check options in the
 * same way. A change checks only the tables that the changed options can affect. Otherwise a table
 * that DDL has broken would stand in the way of every change, even one of the brokers' address.
 */
#include "postgres.h"

#include "catalog/pg_extension.h"
#include "catalog/pg_publication.h"
#include "commands/comment.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/json.h"

#include "catalog/added_tables.h"
#include "catalog/all_tables.h"
#include "catalog/expired_partitions.h"
#include "catalog/history.h"
#include "catalog/progress.h"
#include "catalog/query.h"
#include "catalog/snapshot_queue.h"
#include "catalog/spool_store.h"
#include "commands/option_changes.h"
#include "commands/option_drift.h"
#include "commands/ownership.h"
#include "commands/pipelines.h"
#include "commands/revision.h"
#include "commands/table_checks.h"
#include "commands/tables.h"
#include "commands/unhide.h"
#include "common/oid_list.h"
#include "common/text.h"
#include "compat.h"
#include "format/format.h"
#include "monitor/capacity.h"
#include "options/kafka_config.h"
#include "options/name_list.h"
#include "options/options.h"
#include "route/hiding.h"
#include "route/namesakes.h"
#include "shmem/disk.h"
#include "shmem/slot_state.h"

/* Marks the publications that a pipeline has made. */
#define PUBLICATION_COMMENT "the tables of a pipeline of outbox_cdc"

/* Tells the lock on a pipeline's name from the others that name no real extension. */
#define NAME_LOCK_KIND 2

/*
 * An outbox needs certain columns, which its own options name and which a column filter can hide.
 */
static bool
option_affects_outboxes(const char *name)
{
	return option_is_for_outboxes(name) || starts_with(name, "column.");
}

/* The leaves of those tables that no exclude list has, or of all if "names" is NULL. */
static List *
leaves_of(List *tables, const FilterOptions *names)
{
	List *leaves = NIL;
	ListCell *cell;

	foreach (cell, tables)
		if (names == NULL || !table_is_excluded(names, lfirst_oid(cell)))
			leaves = list_concat(leaves, table_leaves(lfirst_oid(cell)));
	return leaves;
}

/*
 * Acts on a change to the include and exclude lists. It cancels the snapshots of the tables that
 * have left, and queues those of the tables that have come in. A table that comes in from an
 * exclude list was hidden until now, so the history records it. The tables that were added or
 * removed by name at the same time have been seen to.
 */
static void
follow_table_lists(const Pipeline *pipeline, const Capture *former, const Capture *capture,
				   CapturedTables before, const TableChanges *named)
{
	List *tables = capture_tables(capture);
	List *removed = oids_except(before.tables, tables);
	List *leaves = added_tables_before(capture).leaves;
	List *left_out = oids_except(oids_except(before.leaves, leaves),
								 leaves_of(named->left, &capture->options->filters));
	CapturedTables with_rows = {
		sorted_oids(list_concat_copy(before.tables, named->joined)),
		sorted_oids(list_concat_copy(before.leaves, leaves_of(named->joined, NULL)))};
	List *added;
	ListCell *cell;

	foreach (cell, left_out)
		newly_hidden_store(pipeline->name, (NewlyHidden){lfirst_oid(cell)});
	hiding_keep_removed_excluded(former, capture);
	tables_warn_of_unmatched_lists(capture, tables);
	foreach (cell, removed)
		(void) snapshot_queue_set_state(pipeline, lfirst_oid(cell), JOB_CANCELLED);
	(void) added_tables_backfill(pipeline, capture, with_rows);
	if (!lists_exclude_tables(&former->options->filters))
		return;
	added = oids_except(leaves, before.leaves);
	foreach (cell, added)
		if (hiding_excludes_table(former, NIL, lfirst_oid(cell)))
			history_add(pipeline, HISTORY_UNHIDE, InvalidXLogRecPtr, InvalidXLogRecPtr,
						psprintf("table %s was taken out of the exclude lists",
								 qualified_table_name(lfirst_oid(cell))));
}

static void
require_unchanged(const char *option, const char *was, const char *now)
{
	if (strcmp(was, now) != 0)
		ereport(ERROR, errcode(ERRCODE_CANT_CHANGE_RUNTIME_PARAM),
				errmsg("option \"%s\" cannot be changed", option),
				errhint("Create another pipeline."));
}

/*
 * snapshot.mode=initial_only drops the slot once the rows are sent. That would lose the events of
 * cdc_emit(), and whatever a pipeline that has been streaming has yet to deliver.
 */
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

/*
 * Checks what depends on more than one option, or on the pipeline. "options" include the changes.
 */
static void
check_options(const Pipeline *pipeline, const Options *options, List *changes)
{
	if (!pipeline->is_dry && ((options->kafka_file == NULL && options->kafka == NIL) ||
							  option_changes_include(changes, option_is_for_kafka)))
		(void) kafka_config_require(options);
	format_require_options(options);
	if (strcmp(pipeline->slot_name, options->slot_name) != 0)
		require_unchanged("slot.name", pipeline_wanted_slot_name(pipeline), options->slot_name);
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
 * An option that this release does not know bars every change for as long as it is stored anywhere.
 * Resetting such an option therefore removes it from the tables' own options too. Returns the
 * changes that removed something there.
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
			table_options_reset(pipeline, change->name))
			done = lappend(done, change);
	}
	return done;
}

/* Checks the changes and stores them. Returns the pipeline as it is afterwards. */
static const Pipeline *
store_options(const Pipeline *pipeline, Jsonb *changes)
{
	List *changed = settings_from_jsonb(changes);
	List *stored = list_concat(settings_from_jsonb(pipeline->settings),
							   reset_unknown_table_options(pipeline, changed));

	/*
	 * Check before writing anything. A secret that is refused would otherwise still reach the WAL.
	 */
	const Options *options = options_for_pipeline(pipeline->name, settings_merge(stored, changed));

	check_options(pipeline, options, changed);
	pipeline_store_options(pipeline, changes, &options->wal);
	changes_record(pipeline, option_changes_list(InvalidOid, pipeline->settings, changes));

	pipeline = pipeline_get(pipeline->name);

	/*
	 * A new pipeline remembers what it hides from the start. Only one that version 0.1 has made
	 * needs its names and keys checked: see plugin/unmatched_names.c and plugin/upgraded_keys.c.
	 */
	if (pipeline->revision == 1)
		progress_store_names_checked(pipeline);
	return pipeline;
}

/* Checks the tables under the changed options, and acts on those that have an effect at once. */
static void
follow_options(const Pipeline *pipeline, List *changed)
{
	/* This raises an error if a table's own options conflict with the new ones. */
	const Capture *capture = capture_for_pipeline(pipeline);

	if (settings_find(changed, "skipped.operations") != NULL && pipeline->owns_publication)
		table_checks_require_all_capturable(capture);
	if (option_changes_include(changed, option_affects_outboxes))
		table_checks_require_all_outboxes(capture);
	if (settings_find(changed, PARTITION_DROP_OPTION) != NULL)
		expired_partitions_apply_option(pipeline, capture);
	if (settings_find(changed, SNAPSHOT_MODE_OPTION) != NULL)
		snapshot_queue_apply_mode(pipeline, InvalidOid);
}

static const Pipeline *
alter_options(const Pipeline *pipeline, Jsonb *changes)
{
	pipeline = store_options(pipeline, changes);
	follow_options(pipeline, settings_from_jsonb(changes));
	return pipeline;
}

void
pipelines_change(Pipeline *locked, Jsonb *changes, TableChanges *tables)
{
	const Pipeline *pipeline = locked;
	Jsonb *stored = locked->settings;
	List *changed = settings_from_jsonb(changes);
	bool lists_change = option_changes_include(changed, option_lists_tables);
	bool hiding_changes = option_changes_include(changed, option_affects_hiding);
	bool routing_changes = option_changes_include(changed, table_checks_option_affects_routing);
	const FormsBefore *forms = NULL;
	const Capture *former = NULL;
	CapturedTables before = {NIL};

	ownership_check_options(pipeline->settings, changes, SCOPE_PIPELINE);
	(void) revision_begin(locked, PIPELINE_CHANGED);
	if (lists_change)
	{
		former = capture_for_pipeline(pipeline);
		added_tables_block_creates_for(pipeline->owner);
		before = added_tables_before(former);
	}
	if (hiding_changes)
		unhide_prevent_before(pipeline, NIL);
	if (routing_changes)
		forms = option_drift_before(pipeline, NIL);
	tables_begin_changes(pipeline, tables);

	pipeline = store_options(pipeline, changes);
	tables_make_changes(pipeline, tables, false);

	follow_options(pipeline, changed);
	tables_finish_changes(pipeline, tables);
	if (routing_changes && publication_lookup(pipeline->publication_name) != NULL)
	{
		const Capture *capture = capture_for_pipeline(pipeline);

		table_checks_require_routable(capture, capture_tables(capture));
		table_checks_hiding_names(stored, changed, capture_tables(capture));
		if (lists_change)
			follow_table_lists(pipeline, former, capture, before, tables);
		if (lists_change || settings_find(changed, "skipped.operations") != NULL)
			table_checks_warn_of_missing_identities(capture);
	}
	else
		table_checks_hiding_names(stored, changed, NIL);
	if (hiding_changes)
		unhide_prevent_after(pipeline, NIL);
	option_drift_after(pipeline, forms);
	namesakes_check_change(pipeline);
}

void
pipelines_alter(Pipeline *locked, Jsonb *changes)
{
	/* A repeat is still checked, because a file that the options name may have changed. */
	if (revision_can_be_spared(locked) &&
		option_changes_are_idle(locked->settings, changes, SCOPE_CREATION))
		check_options(locked, pipeline_options(locked), settings_from_jsonb(changes));
	else
		pipelines_change(locked, changes, &(TableChanges){NIL});
}

void
pipelines_set_mismatch_strategy(Pipeline *pipeline, const char *strategy)
{
	StringInfoData change;

	(void) revision_begin(pipeline, PIPELINE_CHANGED);
	initStringInfo(&change);
	appendStringInfoString(&change, "{\"" STRATEGY_OPTION "\":");
	escape_json(&change, strategy);
	appendStringInfoChar(&change, '}');
	(void) alter_options(pipeline, jsonb_from_text(change.data));
}

void
pipelines_pause(Pipeline *pipeline)
{
	(void) revision_begin(pipeline, PIPELINE_PAUSED);
	pipeline_store_goal(pipeline, GOAL_PAUSED);
}

void
pipelines_resume(Pipeline *pipeline)
{
	const Failure *failure = revision_begin(pipeline, PIPELINE_CHANGED);

	snapshot_queue_retry_failed(pipeline);
	if (failure != NULL || pipeline->goal == GOAL_PAUSED)
		snapshot_queue_for_restart(pipeline);
	pipeline_store_goal(pipeline, GOAL_RUNNING);
}

void
pipelines_drop(Pipeline *pipeline)
{
	const Spool *spool;

	(void) revision_begin(pipeline, PIPELINE_DROPPED);
	if ((spool = spool_find(pipeline)) != NULL && spool->first_segment < spool->next_segment)
		ereport(WARNING,
				errmsg("pipeline \"%s\" is dropped with %s of events in its spool", pipeline->name,
					   pretty_size(spool->bytes)),
				errdetail("They will not be delivered."));
	pipeline_store_goal(pipeline, GOAL_DROPPED);
	ownership_follow_drop(pipeline);
}

void
pipelines_require_valid_name(const char *name)
{
	size_t length = strspn(name, PIPELINE_NAME_ALPHABET);

	if (length == 0 || length > PIPELINE_NAME_MAX || name[length] != '\0')
		ereport(
			ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid pipeline name \"%s\"", name),
			errhint("Use 1 to %d lower-case letters, digits and underscores.", PIPELINE_NAME_MAX));
}

Pipeline *
pipelines_lock_if_exists(const char *name)
{
	Pipeline *pipeline = pipeline_find_locked(name);

	if (pipeline == NULL || pipeline->goal == GOAL_DROPPED)
	{
		LockDatabaseObject(ExtensionRelationId,
						   hash_bytes((const unsigned char *) name, (int) strlen(name)),
						   NAME_LOCK_KIND, ExclusiveLock);
		pipeline = pipeline_find_locked(name);
	}
	return pipeline != NULL && pipeline->goal != GOAL_DROPPED ? pipeline : NULL;
}

/* Says which of a new pipeline's names the other one has, or returns NULL. */
static const char *
name_conflict(const char *name, const Options *options, const Pipeline *other)
{
	if (strcmp(other->name, name) == 0)
		return psprintf("pipeline \"%s\" already exists", name);
	if (slot_name_stands_for(other->slot_name, options->slot_name, MyDatabaseId))
		return psprintf("replication slot \"%s\" belongs to pipeline \"%s\"", other->slot_name,
						other->name);
	if (other->owns_publication && strcmp(other->publication_name, options->publication_name) == 0)
		return psprintf("publication \"%s\" belongs to pipeline \"%s\"", other->publication_name,
						other->name);
	return NULL;
}

/* A dropped pipeline that has one of the names is deleted here, rather than by the manager. */
static void
free_names(const char *name, const Options *options)
{
	List *pipelines = pipeline_list();
	ListCell *cell;

	foreach (cell, pipelines)
	{
		const Pipeline *other = lfirst(cell);
		const char *conflict = name_conflict(name, options, other);

		if (conflict == NULL)
			continue;
		if (other->goal != GOAL_DROPPED)
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT), errmsg_internal("%s", conflict),
					errhint("Choose another name, or change that pipeline with cdc_alter()."));
		if (pipeline_delete(other->id))
			xact_callback_add_deletion(other);
	}
}

/*
 * Whether the publication was made by a pipeline that is not here. A dump of the schema alone has
 * such a publication, and so has a dump by a role that may not read our tables. Version 0.1 gave
 * its publications no comment, so those are known by having the default name.
 */
static bool
is_left_over(const char *name, bool named_by_user)
{
	const TableSelection *publication = publication_lookup(name);
	const char *comment;

	if (publication == NULL || publication->operations != 0 || pipeline_row_exists(name))
		return false;
	comment = GetComment(publication->publication, PublicationRelationId, 0);
	return comment != NULL ? strcmp(comment, PUBLICATION_COMMENT) == 0 : !named_by_user;
}

/*
 * Creates the pipeline's publication, unless the user has named one that exists. Returns whether it
 * did. The publication must be older than the slot, because decoding reads it as of each change.
 */
static bool
provide_publication(const char *name, bool named_by_user, bool has_tables)
{
	/*
	 * The tables of a left-over publication must not be captured unasked, least of all without the
	 * masks that they had.
	 */
	if (is_left_over(name, named_by_user))
	{
		ereport(NOTICE, errmsg("replacing publication \"%s\", whose pipeline is gone", name));
		catalog_run(psprintf("DROP PUBLICATION %s", quote_identifier(name)));
	}
	if (publication_lookup(name) == NULL)
	{
		/*
		 * It publishes no operation, so that it can never make PostgreSQL refuse the application's
		 * updates: see Capture.
		 */
		catalog_run(psprintf("CREATE PUBLICATION %s WITH (publish = '', "
							 "publish_via_partition_root = true)",
							 quote_identifier(name)));
		catalog_run(psprintf("COMMENT ON PUBLICATION %s IS '" PUBLICATION_COMMENT "'",
							 quote_identifier(name)));
		if (named_by_user && !has_tables)
			ereport(NOTICE, errmsg("publication \"%s\" did not exist, and was created empty", name),
					errhint("Add tables with cdc_add_table()."));
		return true;
	}
	if (!named_by_user)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("publication \"%s\" already exists", name),
				errhint("Set publication.name: to that name to use it, or to a new one."));
	return false;
}

const Pipeline *
pipelines_begin_create(const char *name, Jsonb *given, bool has_tables)
{
	List *settings = settings_from_jsonb(given);
	const Options *options;
	const Pipeline *pipeline;
	bool owns_publication;

	pipelines_require_valid_name(name);
	options = options_for_pipeline(name, settings);
	capacity_require_suitable_server();
	free_names(name, options);

	/* No hook has kept our tables out of publications while the library was not preloaded. */
	all_tables_require_ours_unpublished();

	owns_publication =
		provide_publication(options->publication_name, settings_give(settings, "publication.name"),
							has_tables || lists_include_tables(&options->filters));
	pipeline = pipeline_insert(name, options, owns_publication, revision_author());
	ownership_follow_create(pipeline, given);
	pipeline = alter_options(pipeline, given);
	capacity_reserve(pipeline);
	return pipeline_get(name);
}

void
pipelines_finish_create(const Pipeline *pipeline, List *tables, bool with_snapshots)
{
	const Capture *capture = capture_for_pipeline(pipeline);
	List *covered;
	ListCell *cell;

	foreach (cell, tables)
		(void) tables_publish(pipeline, capture, lfirst_oid(cell));

	/* A user's publication or an include list may cover more tables than were given. */
	covered = capture_tables(capture);
	table_checks_require_routable(capture, covered);
	tables_warn_of_unmatched_lists(capture, covered);
	table_checks_warn_of_missing_identities(capture);
	table_checks_hiding_names(NULL, settings_from_jsonb(pipeline->settings), covered);
	namesakes_check_change(pipeline);
	if (!with_snapshots)
		return;

	/*
	 * The given tables come first, in their order, without any that are not captured as themselves.
	 */
	tables = list_concat_unique_oid(NIL, oids_except(tables, oids_except(tables, covered)));
	tables = list_concat(tables, oids_except(covered, tables));
	foreach (cell, tables)
		snapshot_queue_table(pipeline, capture, lfirst_oid(cell), CAUSE_START, NULL);
}

/*
 * The pipeline may have more tables than are given, so that a script that goes on to add some can
 * run again.
 */
static bool
is_created_already(const Pipeline *pipeline, List *tables, Jsonb *given)
{
	const TableSelection *selection = capture_selection(capture_for_hiding(pipeline, NIL));
	ListCell *cell;

	if (selection == NULL ||
		!option_changes_are_idle(pipeline->settings,
								 option_changes_between(pipeline->settings, given), SCOPE_CREATION))
		return false;
	foreach (cell, tables)
		if (!OidIsValid(publication_topmost(selection, lfirst_oid(cell))))
			return false;
	return true;
}

void
pipelines_create(const char *name, List *tables, Jsonb *given)
{
	const Pipeline *existing = pipelines_lock_if_exists(name);

	table_checks_require_room(list_length(tables));
	if (existing != NULL && is_created_already(existing, tables, given))
		ereport(NOTICE, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("pipeline \"%s\" already exists, skipping", name));
	else
		pipelines_finish_create(pipelines_begin_create(name, given, tables != NIL), tables, true);
}
