/*
 * table_checks.c
 *		Refuses, in the caller's session, the tables and options that would stop a worker.
 *
 * A worker would meet these errors only at a table's first change, long after the call has
 * returned. Where it can, a check therefore runs the worker's own code on the table.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_publication.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/hidden.h"
#include "commands/table_checks.h"
#include "common/oid_list.h"
#include "common/text.h"
#include "monitor/identities.h"
#include "monitor/refused_writes.h"
#include "options/field_syntax.h"
#include "options/given_topics.h"
#include "options/name_list.h"
#include "outbox/cleanup/conditions.h"
#include "outbox/outbox.h"
#include "plugin/relation_cache.h"
#include "plugin/table_key.h"
#include "route/topic.h"
#include "route/topic_rivals.h"

/* cdc_create() locks all of its tables at once, which the default lock table can just hold. */
#define MOST_TABLES 5000

void
table_checks_require_room(int count)
{
	if (count > MOST_TABLES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a pipeline can list at most %d tables", MOST_TABLES),
				errhint("Give it a publication FOR TABLES IN SCHEMA, or use several pipelines."));
}

static void
refuse_table(Relation table, const char *detail, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("cannot capture %s", qualified_table_name(RelationGetRelid(table))),
			errdetail("%s", detail), errhint("%s", hint));
}

static void
check_kind(Relation table)
{
	char kind = table->rd_rel->relkind;

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		refuse_table(table, "It is not a table whose rows this database stores.",
					 "Capture the tables that hold its data.");
	if (table->rd_rel->relpersistence != RELPERSISTENCE_PERMANENT)
		refuse_table(table, "Changes to unlogged and temporary tables are not in the WAL.",
					 "ALTER TABLE ... SET LOGGED makes an unlogged table permanent.");
	if (!table_can_be_captured(table))
		refuse_table(table, "It belongs to PostgreSQL or to outbox_cdc.",
					 "Capture only the application's tables.");
}

static void
check_identity(Relation table)
{
	const char *name = qualified_table_name(RelationGetRelid(table));

	if (table->rd_rel->relkind == RELKIND_RELATION && RelationIsPermanent(table) &&
		!table_has_replica_identity(table))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table %s has no replica identity", name),
				errdetail("Its updates and deletes would not say which row they affect."),
				errhint("%s To capture only inserts, set skipped.operations to \"u,d\".",
						table_identity_hint(table, table_natural_key(table, table))));
}

/*
 * Every partition is checked, because the replica identity that counts is each partition's own. A
 * child is no reason to refuse its parent, since it inherits no key and may be of any kind.
 */
void
table_checks_require_capturable(Oid relid, int operations)
{
	List *members = get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE
						? find_all_inheritors(relid, AccessShareLock, NULL)
						: list_make1_oid(relid);
	ListCell *cell;

	foreach (cell, members)
	{
		Relation table = relation_open(lfirst_oid(cell), AccessShareLock);

		check_kind(table);
		if (operations & OPERATIONS_NEEDING_IDENTITY)
			check_identity(table);
		relation_close(table, NoLock);
	}
}

void
table_checks_require_outbox(const Capture *capture, const TableSelection *selection, Oid relid)
{
	const Options *options = capture_table_options(capture, relid);
	Relation table = relation_open(relid, AccessShareLock);
	ColumnFilter filter =
		column_filter_for(relid, publication_coverage(selection, relid, NIL).filter, options);

	outbox_check_columns(outbox_create(column_filter_descriptor(&filter, RelationGetDescr(table)),
									   psprintf("table %s", qualified_table_name(relid)), relid,
									   options));
	given_topics_check_route(options, qualified_table_name(relid));
	(void) retention_age_column(relid, options);
	relation_close(table, NoLock);
	if (!(capture_operations(capture, selection, relid) & OPERATION_INSERT))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("publication \"%s\" does not publish inserts", capture->publication_name),
				errhint("An outbox's events are its inserts. Add them to the publication's publish "
						"list."));
}

void
table_checks_require_all_capturable(const Capture *capture)
{
	const TableSelection *selection = publication_lookup(capture->publication_name);
	List *tables =
		selection ? GetPublicationRelations(selection->publication, PUBLICATION_PART_ROOT) : NIL;
	ListCell *cell;

	foreach (cell, tables)
		table_checks_require_capturable(lfirst_oid(cell),
										capture_operations(capture, selection, lfirst_oid(cell)));
}

void
table_checks_warn_of_missing_identities(const Capture *capture)
{
	List *refusals = refused_writes_find(capture);

	identities_warn(capture);
	if (refusals != NIL)
		ereport(WARNING, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
				errmsg_internal("%s", ((const HealthProblem *) linitial(refusals))->detail),
				errhint("%s", ((const HealthProblem *) linitial(refusals))->hint),
				errhidestmt(true));
}

void
table_checks_require_all_outboxes(const Capture *capture)
{
	const TableSelection *selection = publication_lookup(capture->publication_name);
	ListCell *cell;

	foreach (cell, capture->table_options)
	{
		const TableOptions *entry = lfirst(cell);

		if (selection != NULL && entry->is_outbox && XLogRecPtrIsInvalid(entry->removed_at) &&
			get_rel_name(entry->table) != NULL)
			table_checks_require_outbox(capture, selection, entry->table);
	}
}

bool
table_checks_option_affects_routing(const char *name)
{
	static const char *const prefixes[] = {"topic",			"table.include",	"table.exclude",
										   "table.ignore",	"offset.topic",		"provide.",
										   "heartbeat.",	"schema.",			"publish.",
										   DEFAULTS_OPTION, GIVEN_TOPICS_OPTION};
	const OptionDefinition *option = option_try_lookup(name);

	for (size_t i = 0; i < lengthof(prefixes); i++)
		if (starts_with(name, prefixes[i]))
			return true;
	return option != NULL && option->scope == SCOPE_TABLE && !option_is_for_outboxes(name) &&
		   strstr(name, "snapshot.") == NULL;
}

static void
warn_of_unlogged_key(Relation table, const CachedRelation *entry)
{
	const RoutedTable *routed = entry ? entry->table : NULL;

	if (routed != NULL && routed->chosen_key.is_from_value && routed->chosen_key.is_unlogged &&
		(entry->operations & OPERATIONS_NEEDING_IDENTITY))
		ereport(WARNING,
				errmsg("the replica identity of table %s lacks a column of key.from.columns",
					   qualified_table_name(RelationGetRelid(table))),
				errdetail("A delete will not have its key, so it takes a comparison of the whole "
						  "table to remove that."),
				errhint("%s", table_identity_hint(table, routed->chosen_key)), errhidestmt(true));
}

/*
 * Builds the table's entry in a relation cache, as the worker would, for the sake of its errors.
 *
 * What the pipeline remembers having hidden is left out. If that cannot be obeyed, an option has to
 * be changed before cdc_unhide() can help, so it must not be a reason to refuse that change.
 *
 * Returns whether the table's row.filter shows the keys of rows that it leaves out.
 */
static bool
prepare_routing(const Capture *whole, Oid table, Oid topmost)
{
	bool shows_keys = false;
	Capture capture = *whole;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc routing", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);
	Relation relation = try_relation_open(table, AccessShareLock);

	capture.hidden = NULL;
	if (relation != NULL)
	{
		const CachedRelation *entry =
			relation_cache_get(relation_cache_create(&capture, ROWS_FROM_WAL), relation, 0);

		warn_of_unlogged_key(relation, entry);
		shows_keys = relation->rd_rel->relkind == RELKIND_RELATION &&
					 row_filter_shows_keys(entry->row_filter, entry->operations) &&
					 capture_row_filters(&capture, table, topmost) != NIL;
		relation_close(relation, AccessShareLock);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(scratch);
	return shows_keys;
}

static void
warn_of_shown_keys(List *tables)
{
	const char *name = qualified_table_name(linitial_oid(tables));

	ereport(
		WARNING,
		list_length(tables) == 1
			? errmsg("the replica identity of table %s lacks a column of " ROW_FILTER_OPTION, name)
			: errmsg("the replica identities of table %s and %d more lack a column "
					 "of " ROW_FILTER_OPTION,
					 name, list_length(tables) - 1),
		errdetail(FILTER_SHOWS_KEYS),
		errhint("To avoid that, run ALTER TABLE %s REPLICA IDENTITY FULL.", name),
		errhidestmt(true));
}

static void
require_routable_beside(const Capture *capture, List *tables, List *others)
{
	TopicClaims *claims = topic_claims_create(capture);
	List *showing_keys = NIL;
	ListCell *cell;

	topic_claims_add_all(claims, oids_except(others, tables), false);
	topic_claims_add_all(claims, tables, true);

	/*
	 * Partitions are checked too. A list of columns may name one, and one may have options of its
	 * own.
	 */
	foreach (cell, tables)
	{
		Oid root = lfirst_oid(cell);
		List *members = lcons_oid(root, list_delete_oid(table_leaves(root), root));
		ListCell *member;

		foreach (member, members)
			if (prepare_routing(capture, lfirst_oid(member), root))
				showing_keys = lappend_oid(showing_keys, lfirst_oid(member));
	}
	if (showing_keys != NIL)
		warn_of_shown_keys(showing_keys);
}

void
table_checks_require_routable(const Capture *capture, List *tables)
{
	require_routable_beside(capture, tables, capture_tables(capture));
}

void
table_checks_require_one_routable(const Pipeline *pipeline, const Capture *capture, Oid table)
{
	List *rivals = topic_rivals(pipeline, capture, table);

	if (rivals != NIL)
	{
		capture = capture_for_trees(pipeline, lappend_oid(list_copy(rivals), table));
		rivals = publication_tables_among(capture_require_selection(capture), rivals);
	}
	require_routable_beside(capture, list_make1_oid(table), rivals);
}

/*
 * Appends every name by which a list can mean a column of the table: the column alone, and
 * qualified by each table of its tree.
 */
static List *
add_column_names(List *names, Oid table)
{
	List *members = find_all_inheritors(table, NoLock, NULL);
	ListCell *cell;

	foreach (cell, members)
	{
		Oid member = lfirst_oid(cell);
		const char *table_name = plain_table_name(member);
		char *name;

		for (AttrNumber number = 1; (name = get_attname(member, number, true)) != NULL; number++)
			names = lappend(lappend(names, name), psprintf("%s.%s", table_name, name));
	}
	return names;
}

/* For an option that takes exact names, which a table that lacks them ignores. */
static void
warn_of_absent_columns(const Setting *setting, List *tables)
{
	List *entries = fields_parse(setting->value);
	ListCell *entry;
	ListCell *cell;

	foreach (entry, entries)
	{
		const char *name = ((Setting *) lfirst(entry))->name;
		bool exists = false;

		foreach (cell, tables)
			exists = exists || get_attnum(lfirst_oid(cell), name) != InvalidAttrNumber;
		if (!exists)
			ereport(WARNING,
					errmsg("\"%s\" in %s names no column of a captured table", name, setting->name),
					errhint("Write the column alone, as the table spells it."), errhidestmt(true));
	}
}

/*
 * Whether a plain name has this many parts. An escape other than that of a dot may stand for one,
 * so the parts of an entry that has it cannot be counted.
 */
static bool
has_parts(const char *entry, int count)
{
	for (const char *next = entry; *next != '\0'; next++)
	{
		if (next[0] == '\\' && next[1] != '.')
			return false;
		count -= *next == '.';
	}
	return entry[0] != '\0' && count == 1;
}

/*
 * The entries have matched nothing. One that is just a part short of a full name will not match
 * later either, so what it was meant to hold back would be sent.
 */
static void
require_schemas(List *entries, const char *option, int full_parts, const char *hint)
{
	ListCell *cell;

	foreach (cell, entries)
		if (has_parts(lfirst(cell), full_parts - 1))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("\"%s\" in %s has no schema, so it would match nothing",
						   (char *) lfirst(cell), option),
					errhint("%s", hint), errhidestmt(true));
}

/* A misspelt name in such a list would send out what was meant to be held back. */
void
table_checks_hiding_names(Jsonb *stored, List *changes, List *tables)
{
	const char *hint = "Write it as schema.table.column, or as the column alone.";
	List *present = stored ? settings_from_jsonb(stored) : NIL;
	List *names = NIL;
	ListCell *cell;
	ListCell *entry;

	foreach (cell, changes)
	{
		const Setting *setting = lfirst(cell);
		const OptionDefinition *option = setting->value ? option_lookup(setting->name) : NULL;
		bool is_new = !option_is_in_force(present, setting);
		List *entries;

		if (is_new && strcmp(setting->name, EXCLUDE_TABLES_OPTION) == 0)
			require_schemas(names_unmatched(setting->value, NIL), setting->name, 2,
							"Write it as schema.table.");
		if (tables != NIL && (strcmp(setting->name, "column.renames") == 0 ||
							  strcmp(setting->name, "key.from.columns") == 0 ||
							  strcmp(setting->name, "key.only.columns") == 0))
			warn_of_absent_columns(setting, tables);
		if (option == NULL || option->type != OPTION_TEXT || !option_filters_columns(setting->name))
			continue;
		if (names == NIL)
			foreach (entry, tables)
				names = add_column_names(names, lfirst_oid(entry));
		entries = names_unmatched(setting->value, names);
		if (is_new)
			require_schemas(entries, option->name, 3, hint);
		if (tables == NIL)
			continue;
		foreach (entry, entries)
			ereport(WARNING,
					errmsg("\"%s\" in %s names no column of a captured table",
						   (char *) lfirst(entry), option->name),
					errhint("%s", hint), errhidestmt(true));
	}
}
