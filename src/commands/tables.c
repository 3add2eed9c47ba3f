/*
 * tables.c
 *		Adds tables and outboxes to a pipeline, removes them, and queues their snapshots.
 *
 * Two things decide whether a table is captured: the pipeline's publication, and its include and
 * exclude lists. A table's role, as an ordinary table or an outbox, is stored with its own options.
 * A publication that the user made is never altered, since it may have other subscribers.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_publication.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/added_tables.h"
#include "catalog/expired_partitions.h"
#include "catalog/horizon.h"
#include "catalog/problem.h"
#include "catalog/query.h"
#include "catalog/snapshot_queue.h"
#include "catalog/vacated_names.h"
#include "commands/option_changes.h"
#include "commands/ownership.h"
#include "commands/revision.h"
#include "commands/table_checks.h"
#include "commands/tables.h"
#include "commands/unhide.h"
#include "common/oid_list.h"
#include "common/wal.h"
#include "format/format.h"
#include "options/name_list.h"
#include "options/options.h"
#include "plugin/table_key.h"
#include "route/namesakes.h"
#include "shmem/slot_state.h"
#include "snapshot/condition.h"

/* Adds the table to the pipeline's own publication, or drops it. The verb is ADD or DROP. */
static void
alter_publication(const Pipeline *pipeline, const char *verb, Oid table)
{
	const char *command =
		psprintf("ALTER PUBLICATION %s %s TABLE ONLY %s",
				 quote_identifier(pipeline->publication_name), verb, qualified_table_name(table));

	if (!pipeline->owns_publication)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("publication \"%s\" decides whether pipeline \"%s\" captures %s",
					   pipeline->publication_name, pipeline->name, qualified_table_name(table)),
				errdetail("outbox_cdc does not alter a publication that it did not create."),
				errhint("Alter it yourself, for example: %s.", command));
	catalog_run(command);
}

static void
refuse_partition(Oid table, Oid root, bool suggest_exclusion)
{
	ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("%s is captured as a %s of %s", qualified_table_name(table),
				   table_descendant_kind(table), qualified_table_name(root)),
			suggest_exclusion
				? errhint("Add %s to table.exclude.list with cdc_alter(), or name %s instead.",
						  plain_table_name(table), qualified_table_name(root))
				: errhint("Name %s instead.", qualified_table_name(root)));
}

static void
refuse_by_name(const Pipeline *pipeline, Oid table, const char *verb)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the lists of names of pipeline \"%s\" %s %s", pipeline->name, verb,
				   qualified_table_name(table)),
			errhint("Change its include or exclude lists with cdc_alter()."));
}

/* A table that an exclude list once matched stays excluded under a new name, until cdc_unhide(). */
static void
refuse_if_kept_out(const Pipeline *pipeline, const TableSelection *selection, Oid table)
{
	const char *name = qualified_table_name(table);

	if (hidden_tables_include(selection->hidden_tables, table))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("pipeline \"%s\" has excluded %s under an earlier name", pipeline->name, name),
			errhint("Run SELECT cdc_unhide(%s, %s) first.", quote_literal_cstr(pipeline->name),
					quote_literal_cstr(name)));
}

/* A schema that exists is no mistake, even if it has no table yet. */
static void
warn_of_absent_schemas(const char *list)
{
	Relation catalog = relation_open(NamespaceRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	List *names = NIL;
	List *entries;
	HeapTuple tuple;
	ListCell *cell;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
		names = lappend(names, pstrdup(NameStr(((Form_pg_namespace) GETSTRUCT(tuple))->nspname)));
	systable_endscan(scan);
	relation_close(catalog, AccessShareLock);

	entries = names_unmatched(list, names);
	foreach (cell, entries)
		ereport(WARNING,
				errmsg("\"%s\" in schema.include.list names no schema", (char *) lfirst(cell)),
				errhint("Check its spelling, unless the schema is yet to be created."));
}

void
tables_warn_of_unmatched_lists(const Capture *capture, List *tables)
{
	const char *list = capture->options->filters.included_tables;
	List *names = NIL;
	List *entries;
	ListCell *cell;

	if (tables == NIL && capture->publication_is_table_list &&
		lists_exclude_tables(&capture->options->filters) &&
		!lists_include_tables(&capture->options->filters))
		ereport(WARNING, errmsg("an exclude list on its own chooses no table"),
				errhint("To capture all the others, set schema.include.list to \".*\"."));
	if (capture->options->filters.included_schemas != NULL)
		warn_of_absent_schemas(capture->options->filters.included_schemas);
	foreach (cell, tables)
		names = lappend(names, plain_table_name(lfirst_oid(cell)));
	entries = names_unmatched(list, names);
	foreach (cell, entries)
		ereport(
			WARNING,
			errmsg("\"%s\" in table.include.list names no captured table", (char *) lfirst(cell)),
			errhint("Write it as schema.table. If the publication is your own, it must have "
					"the table too."));
}

/* The ancestor with which a table that inherits is captured, or InvalidOid. */
static Oid
captured_parent(const Capture *capture, Oid table)
{
	Oid topmost = publication_topmost(capture_require_selection(capture), table);

	return topmost == table || get_rel_relispartition(table) ? InvalidOid : topmost;
}

/* A child has been added by itself, and its keys are still in its parent's topic. */
static void
note_departed_child(const Pipeline *pipeline, const Capture *capture, Oid child, Oid parent)
{
	SharedProblem drift = {.table = parent, .mend = MEND_COMPARISON, .lsn = wal_inserted_end()};
	const char *message = psprintf("table %s is no longer captured as a child of %s",
								   qualified_table_name(child), qualified_table_name(parent));

	ereport(NOTICE, errmsg_internal("%s", message));
	diagnostic_set(&drift.diagnostic, REASON_UNPUBLISHED_CHANGE, message,
				   "Its rows are to be deleted from the parent's topic.");
	if (capture->options->publish_via_partition_root && !capture_is_outbox(capture, parent))
		problem_store(pipeline, &drift);
}

bool
tables_publish(const Pipeline *pipeline, const Capture *capture, Oid table)
{
	const TableSelection *selection = capture_require_selection(capture);
	Oid covered_as = publication_topmost(selection, table);
	bool is_listed =
		OidIsValid(publication_topmost(publication_get(pipeline->publication_name), table));

	ownership_require_table(pipeline, capture, table);

	/* A child that is added by itself leaves its parent. */
	if (OidIsValid(covered_as) && covered_as != table &&
		(get_rel_relispartition(table) || !pipeline->owns_publication))
		refuse_partition(table, covered_as, false);
	if (!capture_is_outbox(capture, table))
		refuse_if_kept_out(pipeline, selection, table);
	table_checks_require_capturable(table, capture_operations(capture, selection, table));
	if (capture_is_outbox(capture, table))
		table_checks_require_outbox(capture, selection, table);
	else if (!OidIsValid(covered_as) &&
			 (is_listed || table_is_excluded(&capture->options->filters, table)))
		refuse_by_name(pipeline, table, "leave out");
	if (is_listed)
		return false;

	alter_publication(pipeline, "ADD", table);
	return covered_as != table;
}

/*
 * A removed table can come back in the other role only once its earlier changes are delivered. The
 * worker knows one role for each table, so they would go out in the new one. Those in a spool are
 * records already, so it is the slot that counts.
 */
static void
require_backlog_delivered(const Pipeline *pipeline, const TableOptions *former)
{
	SlotState slot;

	if (slot_state_read_ours(pipeline->slot_name, &slot) && !slot.invalidated &&
		slot.confirmed_flush < former->removed_at)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("pipeline \"%s\" has yet to deliver the changes of %s as %s", pipeline->name,
					   qualified_table_name(former->table),
					   former->is_outbox ? "an outbox" : "an ordinary table"),
				errhint("Commit the removal, call cdc_wait(), and try again."));
}

/*
 * Refuses to change the role of a captured table. The exception is a table that a publication of
 * the user's covers: that has to be so before the table can be made an outbox.
 */
static void
require_same_role(const Pipeline *pipeline, Oid table, const TableOptions *entry, bool as_outbox)
{
	bool is_outbox = entry != NULL && entry->is_outbox && XLogRecPtrIsInvalid(entry->removed_at);
	bool captured =
		publication_topmost(publication_get(pipeline->publication_name), table) == table;

	if (entry != NULL && entry->is_outbox != as_outbox && !XLogRecPtrIsInvalid(entry->removed_at))
		require_backlog_delivered(pipeline, entry);
	if (captured && is_outbox != as_outbox && (is_outbox || pipeline->owns_publication))
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
			errmsg("pipeline \"%s\" has %s as %s", pipeline->name, qualified_table_name(table),
				   is_outbox ? "an outbox" : "an ordinary table"),
			errhint("%s changes its options. To change its role, call cdc_remove_table() first.",
					is_outbox ? "cdc_add_outbox()" : "cdc_add_table()"));
}

void
tables_merge_options(const Pipeline *pipeline, const Options *inherited, Oid table, bool as_outbox,
					 Jsonb *changes)
{
	const TableOptions *entry = table_options_find(pipeline, table);
	Jsonb *stored = entry != NULL && !entry->is_leftover ? entry->settings : NULL;
	List *settings =
		settings_merge(stored ? settings_from_jsonb(stored) : NIL, settings_from_jsonb(changes));
	const Options *options = options_for_table(inherited, settings);

	ownership_check_options(stored, changes, SCOPE_TABLE);
	if (as_outbox && format_routine(options)->needs_schema && settings_give(settings, "format"))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("outbox table %s cannot have format \"%s\"", qualified_table_name(table),
					   format_routine(options)->name),
				errhint("Serialize the payload in the application, into a bytea column."));
	format_require_options(options);
	table_options_store(pipeline, table, as_outbox, stored, changes);
	changes_record(pipeline, option_changes_list(table, stored, changes));
}

static void
require_mode_for_table(List *settings, const char *name)
{
	const Setting *mode = settings_find(settings, SNAPSHOT_MODE_OPTION);

	if (mode != NULL && mode->value != NULL && pg_strcasecmp(mode->value, "initial") != 0 &&
		pg_strcasecmp(mode->value, "no_data") != 0)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"%s\" of table %s", SNAPSHOT_MODE_OPTION, name),
			errhint("One table can choose initial or no_data. The other modes are a pipeline's."));
}

/*
 * Debezium's flattening has an option route.by.field too, so a user may give the outbox's to an
 * ordinary table by mistake.
 */
static void
warn_of_outbox_options(List *settings, const char *name)
{
	ListCell *cell;

	foreach (cell, settings)
	{
		const Setting *setting = lfirst(cell);

		if (setting->value != NULL && option_is_for_outboxes(setting->name))
			ereport(WARNING, errmsg("option \"%s\" has no effect on %s, which is not an outbox",
									setting->name, name));
	}
}

static void
refuse_uncaptured(const Pipeline *pipeline, const char *table_name, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("pipeline \"%s\" does not capture %s", pipeline->name, table_name),
			errhint("%s", hint));
}

/*
 * ALTER PUBLICATION can drop only a table that the publication names. For any other table this
 * raises an error that says what to do instead, which is never an exclude list for an outbox,
 * because the lists do not apply to outboxes.
 *
 * Our hooks rewrite FOR ALL TABLES, but such a publication can still have been made while the
 * library was not preloaded.
 */
static void
require_droppable(const Pipeline *pipeline, const TableSelection *selection, Oid table,
				  Oid covered_as)
{
	const Capture *capture;
	bool is_outbox;

	if (covered_as == table && !publication_has_schema_of(selection, table))
		return;
	capture = capture_for_pipeline(pipeline);
	is_outbox = capture_is_outbox(capture, covered_as);
	if (!OidIsValid(publication_topmost(capture_require_selection(capture), table)))
		refuse_uncaptured(pipeline, qualified_table_name(table),
						  "Its options leave the table out by name already.");
	if (covered_as != table)
		refuse_partition(table, covered_as, !is_outbox);
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("publication \"%s\" decides whether pipeline \"%s\" captures %s",
				   pipeline->publication_name, pipeline->name, qualified_table_name(table)),
			selection->all_tables
				? errdetail("One table cannot be dropped from a publication FOR ALL TABLES.")
				: errdetail("One table cannot be dropped from a publication of its whole schema."),
			is_outbox ? errhint("Exclude lists do not apply to an outbox. Use a publication that "
								"leaves it out.")
					  : errhint("Add %s to table.exclude.list with cdc_alter().",
								plain_table_name(table)));
}

static bool
is_chosen_by_lists(const Pipeline *pipeline, const FilterOptions *names, Oid table)
{
	return pipeline->owns_publication && lists_include_tables(names) &&
		   table_is_included(names, table) && !table_is_excluded(names, table);
}

static void
unpublish(const Pipeline *pipeline, Oid table, bool is_outbox)
{
	alter_publication(pipeline, "DROP", table);
	changes_record(pipeline,
				   list_make1(change_create(is_outbox ? "remove outbox" : "remove table", table)));
}

static void
remove_table(const Pipeline *pipeline, Oid table)
{
	const char *name;
	const TableSelection *selection;
	const Capture *capture;
	Oid covered_as;
	Oid parent;

	name = qualified_table_name(table);
	selection = publication_get(pipeline->publication_name);
	capture = capture_for_hiding(pipeline, list_make1_oid(table));
	covered_as = publication_topmost(selection, table);
	if (!OidIsValid(covered_as) && OidIsValid(parent = captured_parent(capture, table)))
		refuse_partition(table, parent, !capture_is_outbox(capture, parent));
	if (is_chosen_by_lists(pipeline, &capture->options->filters, table))
		refuse_by_name(pipeline, table, "include");
	if (!OidIsValid(covered_as))
		refuse_uncaptured(pipeline, name,
						  psprintf("pg_publication_tables lists the tables of publication \"%s\".",
								   pipeline->publication_name));
	require_droppable(pipeline, selection, table, covered_as);
	unpublish(pipeline, table, capture_is_outbox(capture, table));
	(void) snapshot_queue_set_state(pipeline, table, JOB_CANCELLED);
	if (OidIsValid(parent = captured_parent(capture, table)))
		ereport(NOTICE,
				errmsg("table %s is still captured, as a child of %s", name,
					   qualified_table_name(parent)),
				errhint("To leave it out, add %s to table.exclude.list with cdc_alter().",
						plain_table_name(table)));

	/*
	 * The table's changes up to here may not have been delivered yet, so its options are kept for
	 * them.
	 */
	table_options_store_removal(pipeline, table, wal_inserted_end());
	vacated_names_forget(pipeline, table);
}

/*
 * A document may stop naming a table that an include list captures too. That table stays, and only
 * loses its options and its place in the publication. It must not lose a row filter in this way.
 */
static bool
stays_by_lists(const Pipeline *pipeline, const Options *options, const TableChange *change)
{
	return !change->as_outbox && is_chosen_by_lists(pipeline, &options->filters, change->table) &&
		   publication_coverage(publication_get(pipeline->publication_name), change->table, NIL)
				   .filter == NULL;
}

/* Removes a table, or stores its options. */
static void
store_change(const Pipeline *pipeline, const Options *options, TableChange *change)
{
	const char *name = qualified_table_name(change->table);

	if (change->action == TABLE_REMOVE)
	{
		if (!stays_by_lists(pipeline, options, change))
		{
			remove_table(pipeline, change->table);
			return;
		}
		unpublish(pipeline, change->table, false);
		ereport(NOTICE, errmsg("table %s is still captured, by an include list", name));
		change->action = TABLE_ALTER;
	}
	if (change->action == TABLE_ADD)
		require_same_role(pipeline, change->table, change->former, change->as_outbox);
	require_mode_for_table(settings_from_jsonb(change->options), name);
	tables_merge_options(pipeline, options, change->table, change->as_outbox, change->options);
}

/*
 * A table that was added on its own and has since become a partition still obeys its own column
 * options, so those must stay changeable. A document may also give them to a partition that has
 * none, or the export of such a pipeline could not be applied anywhere else.
 */
static bool
alters_partition_filters(const Capture *capture, const TableChange *change)
{
	const TableOptions *own = change->former;
	bool has_own = own != NULL && !own->is_outbox && XLogRecPtrIsInvalid(own->removed_at);
	List *settings = settings_from_jsonb(change->options);
	Oid root;
	ListCell *cell;

	if (change->as_outbox || settings == NIL || !get_rel_relispartition(change->table))
		return false;
	root = publication_topmost(capture_require_selection(capture), change->table);
	if (!OidIsValid(root) || root == change->table)
		return false;
	foreach (cell, settings)
		if (!option_binds_partitions(((Setting *) lfirst(cell))->name))
			return false;
	return has_own || (change->is_declared && !capture_is_outbox(capture, root));
}

static void
notice_captured(const Pipeline *pipeline, Oid table)
{
	if (pipeline->owns_publication)
		ereport(NOTICE, errmsg("pipeline \"%s\" already captures %s", pipeline->name,
							   qualified_table_name(table)));
}

/* Publishes a table, and sees to it that its topic gets its rows. Returns whether it is new. */
static bool
publish_with_rows(const Pipeline *pipeline, const Capture *capture, const TableChange *change)
{
	const TableOptions *former = change->former;
	Oid table = change->table;
	Oid parent = captured_parent(capture, table);
	bool joins = tables_publish(pipeline, capture, table) && !change->was_chosen;
	bool changes_role = change->as_outbox != (former != NULL && former->is_outbox);
	bool returns = former != NULL && !XLogRecPtrIsInvalid(former->removed_at);

	if (joins || changes_role || change->was_chosen)
		changes_record(pipeline, list_make1(change_create(
									 change->as_outbox ? "add outbox" : "add table", table)));

	/* The list may be given up while there are still changes from before this in the slot. */
	if (change->was_chosen && !change->as_outbox)
		table_options_store_chosen(pipeline, table);

	if (joins)
		horizon_move(pipeline->name, table, HORIZON_JOINED);

	/* A table that changes its role needs a snapshot too, since its rows go to other topics. */
	if (joins || changes_role)
		snapshot_queue_table(pipeline, capture, table, CAUSE_ADDED, NULL);
	else if (JB_ROOT_COUNT(change->options) == 0 && !change->is_declared)
		notice_captured(pipeline, table);

	/* A worker tells a topic that is used again by its mark, which a backlog has yet to get. */
	if (returns && !change->as_outbox && snapshot_queue_is_wanted(capture, table) &&
		table_can_be_compared(table, capture_table_options(capture, table)))
		added_tables_note_return(pipeline, table);
	if (OidIsValid(parent))
		note_departed_child(pipeline, capture, table, parent);
	return joins;
}

/* The tables of the changes, without those that are removed. */
static List *
remaining_tables(const TableChanges *batch)
{
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, batch->changes)
		if (((const TableChange *) lfirst(cell))->action != TABLE_REMOVE)
			tables = lappend_oid(tables, ((const TableChange *) lfirst(cell))->table);
	return tables;
}

static MemoryContext
create_scratch(void)
{
	return AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc table change",
								 ALLOCSET_DEFAULT_SIZES);
}

static void
note_chosen_tables(const Pipeline *pipeline, TableChanges *batch, List *tables)
{
	const TableSelection *bare = publication_lookup(pipeline->publication_name);
	const TableSelection *selection;
	ListCell *cell;

	if (bare == NULL || !pipeline->owns_publication)
		return;
	selection = capture_require_selection(capture_for_hiding(pipeline, tables));
	foreach (cell, batch->changes)
	{
		TableChange *change = lfirst(cell);

		change->was_chosen = publication_topmost(selection, change->table) == change->table &&
							 !OidIsValid(publication_topmost(bare, change->table));
	}
}

void
tables_begin_changes(const Pipeline *pipeline, TableChanges *batch)
{
	List *tables = NIL;
	List *with_options = NIL;
	ListCell *cell;

	foreach (cell, batch->changes)
	{
		const TableChange *change = lfirst(cell);

		/* This raises an error if the table does not exist. */
		(void) qualified_table_name(change->table);
		tables = lappend_oid(tables, change->table);
		if (change->options != NULL && settings_from_jsonb(change->options) != NIL)
			with_options = lappend_oid(with_options, change->table);
	}
	if (tables == NIL)
		return;
	note_chosen_tables(pipeline, batch, tables);
	unhide_prevent_before(pipeline, tables);
	if (with_options != NIL)
		batch->forms = option_drift_before(pipeline, with_options);
}

void
tables_make_changes(const Pipeline *pipeline, TableChanges *batch, bool is_new)
{
	const Options *options = pipeline_options(pipeline);
	MemoryContext scratch = create_scratch();
	List *tables;
	ListCell *cell;

	foreach (cell, batch->changes)
	{
		TableChange *change = lfirst(cell);
		MemoryContext previous;

		change->former = table_options_find(pipeline, change->table);
		previous = MemoryContextSwitchTo(scratch);
		store_change(pipeline, options, change);
		MemoryContextSwitchTo(previous);
		MemoryContextReset(scratch);
		if (change->action == TABLE_REMOVE)
			batch->left = lappend_oid(batch->left, change->table);
	}
	MemoryContextDelete(scratch);

	if ((tables = remaining_tables(batch)) == NIL)
		return;
	batch->capture = capture_for_trees(pipeline, tables);
	foreach (cell, batch->changes)
	{
		TableChange *change = lfirst(cell);

		if (change->action != TABLE_ADD)
			continue;
		if (alters_partition_filters(batch->capture, change))
			change->action = TABLE_ALTER;
		else if (is_new ? tables_publish(pipeline, batch->capture, change->table)
						: publish_with_rows(pipeline, batch->capture, change))
			batch->joined = lappend_oid(batch->joined, change->table);
	}
}

static int
count_listed_tables(const Pipeline *pipeline)
{
	Oid publication = publication_get(pipeline->publication_name)->publication;

	return list_length(GetPublicationRelations(publication, PUBLICATION_PART_ROOT));
}

/* Checks the captured tables that the changes are about, and warns of names that match nothing. */
static void
check_changed_tables(const Pipeline *pipeline, const TableChanges *batch)
{
	const TableSelection *selection = capture_require_selection(batch->capture);
	List *roots = NIL;
	bool has_partition = false;
	ListCell *cell;

	foreach (cell, batch->changes)
	{
		TableChange *change = lfirst(cell);

		if (change->action != TABLE_REMOVE)
			change->captured_as = change->action == TABLE_ADD
									  ? change->table
									  : publication_topmost(selection, change->table);
		if (!OidIsValid(change->captured_as))
			continue;
		roots = lappend_oid(roots, change->captured_as);
		has_partition |= change->captured_as != change->table;
	}
	roots = sorted_oids(roots);
	list_deduplicate_oid(roots);

	if (list_length(roots) == 1)
		table_checks_require_one_routable(
			pipeline, has_partition ? capture_for_trees(pipeline, roots) : batch->capture,
			linitial_oid(roots));
	else if (roots != NIL)
		table_checks_require_routable(capture_for_pipeline(pipeline), roots);

	foreach (cell, batch->changes)
	{
		const TableChange *change = lfirst(cell);
		const TableOptions *former = change->former;

		if (OidIsValid(change->captured_as))
			table_checks_hiding_names(former && !former->is_leftover ? former->settings : NULL,
									  settings_from_jsonb(change->options),
									  list_make1_oid(change->captured_as));
	}
}

void
tables_finish_changes(const Pipeline *pipeline, const TableChanges *batch)
{
	List *tables = remaining_tables(batch);
	bool expiry_changes = false;
	MemoryContext scratch;
	ListCell *cell;

	if (tables == NIL)
		return;
	table_checks_require_room(count_listed_tables(pipeline));
	check_changed_tables(pipeline, batch);
	unhide_prevent_after(pipeline, tables);
	option_drift_after(pipeline, batch->forms);

	scratch = create_scratch();
	foreach (cell, batch->changes)
	{
		const TableChange *change = lfirst(cell);
		MemoryContext previous = MemoryContextSwitchTo(scratch);
		List *settings =
			change->action != TABLE_REMOVE ? settings_from_jsonb(change->options) : NIL;

		if (!change->as_outbox)
			warn_of_outbox_options(settings, qualified_table_name(change->table));
		expiry_changes |= settings_find(settings, PARTITION_DROP_OPTION) != NULL;
		if (settings_find(settings, SNAPSHOT_MODE_OPTION) != NULL)
			snapshot_queue_apply_mode(pipeline, change->table);
		MemoryContextSwitchTo(previous);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	if (expiry_changes)
		expired_partitions_apply_option(pipeline, capture_for_pipeline(pipeline));
}

/* Whether the pipeline has the table already, in that role and with those options. */
static bool
is_added_already(const Pipeline *pipeline, Oid table, bool as_outbox, Jsonb *changes)
{
	const TableOptions *entry = table_options_find(pipeline, table);
	TableChange change = {table, TABLE_ADD, as_outbox, changes, .former = entry};
	const Capture *capture;

	if (entry ? entry->is_leftover || entry->is_outbox != as_outbox : as_outbox)
		return false;
	if (!option_changes_are_idle(entry ? entry->settings : NULL, changes, SCOPE_TABLE) ||
		!table_oid_can_be_captured(table))
		return false;
	capture = capture_for_hiding(pipeline, list_make1_oid(table));
	return alters_partition_filters(capture, &change) ||
		   (publication_topmost(capture_require_selection(capture), table) == table &&
			publication_topmost(publication_get(pipeline->publication_name), table) == table);
}

void
tables_add(Pipeline *pipeline, Oid table, bool as_outbox, Jsonb *changes)
{
	TableChange change = {table, TABLE_ADD, as_outbox, changes};
	TableChanges batch = {list_make1(&change)};

	if (revision_can_be_spared(pipeline) && is_added_already(pipeline, table, as_outbox, changes))
	{
		if (JB_ROOT_COUNT(changes) == 0)
			notice_captured(pipeline, table);
		return;
	}
	(void) revision_begin(pipeline, PIPELINE_CHANGED);
	tables_begin_changes(pipeline, &batch);
	tables_make_changes(pipeline, &batch, false);
	tables_finish_changes(pipeline, &batch);
	namesakes_check_change(pipeline);
}

/* Whether the table is neither captured, nor in the pipeline's own publication but excluded. */
static bool
is_absent(const Pipeline *pipeline, Oid table)
{
	const TableSelection *selection;

	if (get_rel_name(table) == NULL)
		return true;
	selection = capture_require_selection(capture_for_hiding(pipeline, list_make1_oid(table)));
	return !OidIsValid(publication_topmost(selection, table)) &&
		   !(pipeline->owns_publication &&
			 publication_topmost(publication_get(pipeline->publication_name), table) == table);
}

void
tables_remove(Pipeline *pipeline, Oid table, bool if_exists)
{
	TableChange change = {table, TABLE_REMOVE};
	TableChanges batch = {list_make1(&change)};

	if (if_exists && is_absent(pipeline, table))
	{
		ereport(NOTICE, errmsg("pipeline \"%s\" does not capture %s, skipping", pipeline->name,
							   get_rel_name(table) ? qualified_table_name(table) : "such a table"));
		return;
	}
	(void) revision_begin(pipeline, PIPELINE_CHANGED);
	tables_begin_changes(pipeline, &batch);
	remove_table(pipeline, table);
}

/* Queues a snapshot of one captured table. The condition may be NULL. */
static void
snapshot_table(const Pipeline *pipeline, Oid table, const char *condition)
{
	const TableSelection *selection = capture_require_selection(capture_for_table(pipeline, table));
	const char *name = qualified_table_name(table);
	Relation relation =
		table_belongs_to(table, pipeline->owner) ? relation_open(table, AccessShareLock) : NULL;

	if (relation == NULL || !table_can_be_captured(relation) ||
		!OidIsValid(publication_topmost(selection, table)))
		refuse_uncaptured(pipeline, name, "cdc_add_table() adds a table, and sends its rows.");
	if (condition != NULL)
		condition = condition_normalize(condition, relation);
	relation_close(relation, NoLock);
	snapshot_queue_table(pipeline, NULL, table, CAUSE_REQUEST, condition);
}

void
tables_snapshot(Pipeline *pipeline, Oid table, const char *condition)
{
	(void) revision_begin(pipeline, PIPELINE_CHANGED);
	if (OidIsValid(table))
		snapshot_table(pipeline, table, condition);
	else if (condition == NULL)
		snapshot_queue_all(pipeline, CAUSE_REQUEST);
	else
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("a condition for a snapshot of pipeline \"%s\" needs a table", pipeline->name),
			errhint("Call cdc_snapshot() once for each table."));
}
