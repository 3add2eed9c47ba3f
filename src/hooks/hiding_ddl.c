/*
 * hiding_ddl.c
 *		Keeps hidden what a statement renames, moves or drops.
 *
 * Options hide columns and tables by name, so a new name would show them. Before such a statement,
 * each pipeline therefore remembers what its options match: see catalog/hidden.h. That is written
 * in the statement's own transaction, so it commits or rolls back with it. DDL that only adds needs
 * nothing, as the options and the remembered names cover what is new.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/extension.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/query.h"
#include "hooks/hiding_ddl.h"
#include "route/hiding.h"

/* A pipeline that hides something, and has to look again after the statement. */
typedef struct Watcher
{
	const Capture *capture;
	List *excluded; /* the tables that it left out before the statement */
} Watcher;

struct HidingDdl
{
	List *tables;
	List *watchers;
};

/*
 * Returns a list of the table, or NIL if the name is not that of a table that could be captured. It
 * takes no lock, because a weaker lock before the statement's own could deadlock.
 */
static List *
table_named(const RangeVar *name)
{
	Oid table = RangeVarGetRelid(name, NoLock, true);
	char kind = get_rel_relkind(table);

	if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) ||
		get_rel_persistence(table) == RELPERSISTENCE_TEMP)
		return NIL;
	return list_make1_oid(table);
}

static List *
tables_in_schema_named(const char *name)
{
	Oid schema = get_namespace_oid(name, true);

	return OidIsValid(schema) ? hiding_tables_in_schema(schema) : NIL;
}

static List *
renamed_tables(const RenameStmt *rename)
{
	if (rename->renameType == OBJECT_SCHEMA)
		return tables_in_schema_named(rename->subname);

	/*
	 * The columns of typed tables are renamed with their type's, and those tables can be anywhere.
	 */
	if (rename->renameType == OBJECT_ATTRIBUTE && rename->behavior == DROP_CASCADE)
		return hiding_tables_in_schema(InvalidOid);

	/* PostgreSQL lets ALTER INDEX rename a table, and ALTER VIEW or ALTER TYPE its columns. */
	if (rename->renameType == OBJECT_TABLE || rename->renameType == OBJECT_INDEX ||
		rename->renameType == OBJECT_COLUMN || rename->renameType == OBJECT_ATTRIBUTE)
		return table_named(rename->relation);
	return NIL;
}

/* ALTER EXTENSION ... SET SCHEMA moves all of the extension's tables. */
static List *
moved_tables(const AlterObjectSchemaStmt *move)
{
	List *tables;
	Oid extension;
	ListCell *cell;

	if (move->objectType != OBJECT_EXTENSION)
		return move->relation ? table_named(move->relation) : NIL;
	extension = get_extension_oid(strVal(move->object), true);
	tables = OidIsValid(extension) ? hiding_tables_in_schema(InvalidOid) : NIL;
	foreach (cell, tables)
		if (getExtensionOfObject(RelationRelationId, lfirst_oid(cell)) != extension)
			tables = foreach_delete_current(tables, cell);
	return tables;
}

static List *
altered_tables(const AlterTableStmt *alter)
{
	ListCell *cell;

	foreach (cell, alter->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_DropColumn || command->subtype == AT_AddInherit ||
			command->subtype == AT_DropInherit)
			return table_named(alter->relation);

		/* The grammar allows no other subcommand beside one of these, so none is missed. */
		if (command->subtype == AT_AttachPartition || command->subtype == AT_DetachPartition ||
			command->subtype == AT_DetachPartitionFinalize)
			return table_named(((const PartitionCmd *) command->def)->name);
	}
	return NIL;
}

static List *
dropped_tables(const DropStmt *drop)
{
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, drop->objects)
		if (drop->removeType == OBJECT_TABLE)
			tables = list_concat(tables, table_named(makeRangeVarFromNameList(lfirst(cell))));
		else if (drop->removeType == OBJECT_SCHEMA)
			tables = list_concat(tables, tables_in_schema_named(strVal(lfirst(cell))));
	return tables;
}

/* Returns the tables whose names, columns or ancestors the statement may change. */
static List *
affected_tables(const Node *statement)
{
	switch (nodeTag(statement))
	{
		case T_RenameStmt:
			return renamed_tables((const RenameStmt *) statement);
		case T_AlterObjectSchemaStmt:
			return moved_tables((const AlterObjectSchemaStmt *) statement);
		case T_AlterTableStmt:
			return altered_tables((const AlterTableStmt *) statement);
		case T_DropStmt:
			return dropped_tables((const DropStmt *) statement);
		case T_DropOwnedStmt:
			return hiding_tables_in_schema(InvalidOid);
		default:
			return NIL;
	}
}

/*
 * Takes the lock that a rename or a move is about to take, after the same test of ownership, and
 * returns the tables as they are then. Otherwise the statement could wait for other DDL, and go on
 * to act on columns that we have not seen.
 */
static List *
lock_target(const Node *statement, List *tables)
{
	const RangeVar *name = NULL;

	if (IsA(statement, RenameStmt))
		name = ((const RenameStmt *) statement)->relation;
	else if (IsA(statement, AlterObjectSchemaStmt))
		name = ((const AlterObjectSchemaStmt *) statement)->relation;
	if (name == NULL || table_named(name) == NIL)
		return tables;
	(void) RangeVarGetRelidExtended(name, AccessExclusiveLock, RVR_MISSING_OK,
									RangeVarCallbackOwnsRelation, NULL);
	return table_named(name);
}

static Watcher *
watch(const Capture *capture, List *tables)
{
	Watcher *watcher = palloc0(sizeof(Watcher));
	List *matches = hidden_tables(capture->hidden);
	ListCell *cell;

	watcher->capture = capture;
	foreach (cell, tables)
		if (hiding_excludes_table(capture, matches, lfirst_oid(cell)))
			watcher->excluded = lappend_oid(watcher->excluded, lfirst_oid(cell));
	return watcher;
}

static bool
only_drops(const Node *statement)
{
	bool drops = false;
	ListCell *cell;

	if (!IsA(statement, AlterTableStmt))
		return IsA(statement, DropStmt) || IsA(statement, DropOwnedStmt);
	foreach (cell, ((const AlterTableStmt *) statement)->cmds)
	{
		AlterTableType action = lfirst_node(AlterTableCmd, cell)->subtype;

		if (action == AT_AddInherit || action == AT_DropInherit)
			return false;
		drops |= action == AT_DropColumn;
	}
	return drops;
}

static bool
is_catalog_usable(void)
{
	/* Our own scripts, and pg_upgrade, alter tables before the catalog is whole. */
	return !IsBinaryUpgrade && !XactReadOnly && !IsInParallelMode() &&
		   !(creating_extension &&
			 CurrentExtensionObject == get_extension_oid(EXTENSION_NAME, true)) &&
		   catalog_is_installed();
}

HidingDdl *
hiding_ddl_before(const Node *statement)
{
	List *named = affected_tables(statement);
	List *pipelines = named != NIL && is_catalog_usable() ? pipeline_list() : NIL;
	HidingDdl *ddl = NULL;
	ListCell *cell;

	foreach (cell, pipelines)
	{
		const Pipeline *pipeline = lfirst(cell);
		const Capture *capture;

		if (pipeline->goal == GOAL_DROPPED || !capture_may_hide(pipeline))
			continue;
		if (ddl == NULL)
		{
			ddl = palloc0(sizeof(HidingDdl));
			ddl->tables = hiding_with_descendants(lock_target(statement, named));
		}
		capture = capture_for_hiding(pipeline, ddl->tables);
		if (capture->hidden == NULL)
			continue;

		/*
		 * A table that is not captured now may be captured after a rename, so its matches are
		 * remembered too. For a table that is being dropped they would never be used.
		 */
		if (only_drops(statement))
			(void) hiding_remember(capture, hiding_captured_among(capture, ddl->tables),
								   MATCH_FOUND);
		else
		{
			(void) hiding_remember(capture, ddl->tables, MATCH_FOUND);
			ddl->watchers = lappend(ddl->watchers, watch(capture, ddl->tables));
		}
	}
	return ddl;
}

/*
 * Warns of tables that stay excluded only because they are remembered. Whoever renames a table into
 * a captured name may expect its rows in Kafka.
 */
static void
warn_of_kept_tables(const Capture *capture, List *kept)
{
	TableSelection *selection = kept ? capture_selection(capture) : NULL;
	ListCell *cell;

	if (selection == NULL)
		return;
	selection->hidden_tables = NIL;
	foreach (cell, kept)
	{
		Oid table = lfirst_oid(cell);
		const char *name = qualified_table_name(table);

		if (OidIsValid(publication_coverage(selection, table, table_ancestors(table)).topmost) &&
			!capture_is_outbox(capture, table))
			ereport(WARNING,
					errmsg("table %s stays excluded from pipeline \"%s\"", name, capture->name),
					errhint("To capture it, a superuser runs SELECT cdc_unhide(%s, %s).",
							quote_literal_cstr(capture->name), quote_literal_cstr(name)));
	}
}

void
hiding_ddl_after(const HidingDdl *before)
{
	ListCell *cell;

	if (before == NULL || before->watchers == NIL)
		return;
	CommandCounterIncrement();
	foreach (cell, before->watchers)
	{
		const Watcher *watcher = lfirst(cell);

		warn_of_kept_tables(watcher->capture,
							hiding_keep_excluded(watcher->capture, watcher->excluded));
		(void) hiding_remember(watcher->capture, before->tables, MATCH_BY_DDL);
	}
}
