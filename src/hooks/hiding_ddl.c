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
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "hooks/ddl_targets.h"
#include "hooks/hiding_ddl.h"
#include "route/hiding.h"

/* A pipeline that hides something, and has to look again after the statement. */
typedef struct Watcher
{
	const Capture *capture;
	List *excluded;	  /* the tables that it left out before the statement */
	List *exclusions; /* the same as HiddenMatches, if the statement only drops */
} Watcher;

struct HidingDdl
{
	List *tables;
	List *watchers;
	bool only_drops;
};

static List *
altered_tables(const AlterTableStmt *alter)
{
	ListCell *cell;

	foreach (cell, alter->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_DropColumn || command->subtype == AT_AddInherit ||
			command->subtype == AT_DropInherit)
			return ddl_table_named(alter->relation);

		/* The grammar allows no other subcommand beside one of these, so none is missed. */
		if (command->subtype == AT_AttachPartition || command->subtype == AT_DetachPartition ||
			command->subtype == AT_DetachPartitionFinalize)
			return ddl_table_named(((const PartitionCmd *) command->def)->name);
	}
	return NIL;
}

/* Returns the tables whose names, columns or ancestors the statement may change. */
static List *
affected_tables(const Node *statement)
{
	List *tables = list_concat(ddl_renamed_tables(statement), ddl_dropped_tables(statement));

	if (IsA(statement, RenameStmt))
		return list_concat(tables, ddl_tables_with_renamed_columns((const RenameStmt *) statement));
	if (IsA(statement, AlterTableStmt))
		return altered_tables((const AlterTableStmt *) statement);
	return tables;
}

static Watcher *
watch(const Capture *capture, const HidingDdl *ddl)
{
	Watcher *watcher = palloc0(sizeof(Watcher));
	List *matches;
	ListCell *cell;

	watcher->capture = capture;
	if (ddl->only_drops)
	{
		watcher->exclusions = hiding_exclusions(capture, ddl->tables);
		return watcher;
	}
	matches = hidden_tables(capture->hidden);
	foreach (cell, ddl->tables)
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

HidingDdl *
hiding_ddl_before(const Node *statement)
{
	List *named = affected_tables(statement);
	List *pipelines = named != NIL ? ddl_pipelines() : NIL;
	HidingDdl *ddl = NULL;
	ListCell *cell;

	foreach (cell, pipelines)
	{
		const Pipeline *pipeline = lfirst(cell);
		const Capture *capture;

		if (!capture_may_hide(pipeline))
			continue;
		if (ddl == NULL)
		{
			ddl = palloc0(sizeof(HidingDdl));
			ddl->tables = hiding_with_descendants(ddl_lock_renamed(statement, named));
			ddl->only_drops = only_drops(statement);
		}
		capture = capture_for_hiding(pipeline, ddl->tables);
		if (capture->hidden == NULL)
			continue;

		/*
		 * A table that is not captured now may be captured after a rename, so its matches are
		 * remembered too. For a table that is being dropped they would never be used.
		 */
		(void) hiding_remember(
			capture, ddl->only_drops ? hiding_captured_among(capture, ddl->tables) : ddl->tables,
			MATCH_FOUND);
		ddl->watchers = lappend(ddl->watchers, watch(capture, ddl));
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

/*
 * A migration that drops an excluded table may well take it out of the exclude list too, while the
 * slot still has its last changes. The match lasts until the slot has passed those.
 */
static void
keep_dropped_excluded(const Watcher *watcher)
{
	List *dropped = NIL;
	ListCell *cell;

	foreach (cell, watcher->exclusions)
		if (get_rel_name(((const HiddenMatch *) lfirst(cell))->table) == NULL)
			dropped = lappend(dropped, lfirst(cell));
	hidden_add(watcher->capture->hidden, dropped, MATCH_FOUND);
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

		if (before->only_drops)
		{
			keep_dropped_excluded(watcher);
			continue;
		}
		warn_of_kept_tables(watcher->capture,
							hiding_keep_excluded(watcher->capture, watcher->excluded));
		(void) hiding_remember(watcher->capture, before->tables, MATCH_BY_DDL);
	}
}
