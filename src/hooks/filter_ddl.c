/*
 * filter_ddl.c
 *		Rewrites the option row.filter where DDL would change its meaning.
 *
 * A filter names columns, and belongs to a table. So it is given the new name of a renamed column.
 * A dropped column gets a name that no column has, which stops the pipeline until the user has
 * chosen another filter: a later column of the same name may mean something else. A partition or a
 * child that stays captured when it leaves its parent takes the filter along.
 *
 * All this is written in the statement's own transaction, and never makes it fail.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "parser/scansup.h"
#include "utils/lsyscache.h"

#include "catalog/capture.h"
#include "catalog/query.h"
#include "catalog/xact_callback.h"
#include "hooks/ddl_targets.h"
#include "hooks/filter_ddl.h"
#include "options/filter_syntax.h"
#include "route/hiding.h"

/* An unlogged table keeps its options for when it is logged again. */
static bool
may_have_filter(Oid table)
{
	char kind = get_rel_relkind(table);

	return (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE) &&
		   get_rel_persistence(table) != RELPERSISTENCE_TEMP &&
		   get_rel_namespace(table) != get_namespace_oid(CATALOG_SCHEMA, true);
}

static List *
pipelines_with_filters(void)
{
	List *pipelines = ddl_updated_pipelines();
	ListCell *cell;

	foreach (cell, pipelines)
	{
		const Pipeline *pipeline = lfirst(cell);

		if (!settings_give(settings_from_jsonb(pipeline->settings), ROW_FILTER_OPTION) &&
			!table_options_any_has(pipeline, ROW_FILTER_OPTION))
			pipelines = foreach_delete_current(pipelines, cell);
	}
	return pipelines;
}

static void
store_filter(const Pipeline *pipeline, Oid table, const char *text)
{
	table_options_set(pipeline, table, ROW_FILTER_OPTION, text);
	xact_callback_add_change(PIPELINE_FOLLOWED_DDL, pipeline->id);
}

/* The table's own filter, or the pipeline's if that applies to the table itself. May be NULL. */
static const char *
filter_of(const Capture *capture, Oid table)
{
	const char *own = capture_own_row_filter(capture, table);
	const TableSelection *selection;

	if (own != NULL || capture->options->filters.rows == NULL)
		return own;
	selection = capture_selection(capture);
	return selection != NULL && publication_topmost(selection, table) == table
			   ? capture->options->filters.rows
			   : NULL;
}

/* Returns whether the table has a filter that reads the column. */
static bool
rename_column(const Pipeline *pipeline, const Capture *capture, Oid table, const char *old_name,
			  const char *new_name)
{
	const char *text = filter_of(capture, table);

	if (text == NULL || (text = filter_rename_column(text, old_name, new_name)) == NULL)
		return false;
	store_filter(pipeline, table, text);
	return true;
}

void
filter_ddl_after(const Node *statement)
{
	const RenameStmt *rename = (const RenameStmt *) statement;
	List *tables = IsA(statement, RenameStmt) ? ddl_tables_with_renamed_columns(rename) : NIL;
	List *pipelines;
	ListCell *pipeline;
	ListCell *cell;

	foreach (cell, tables)
		if (!may_have_filter(lfirst_oid(cell)))
			tables = foreach_delete_current(tables, cell);
	if (tables == NIL || (pipelines = pipelines_with_filters()) == NIL)
		return;
	CommandCounterIncrement();
	tables = hiding_with_descendants(tables);
	foreach (pipeline, pipelines)
	{
		const Capture *capture = capture_for_ddl(lfirst(pipeline), tables);

		foreach (cell, tables)
		{
			Oid table = lfirst_oid(cell);

			if (get_attnum(table, rename->subname) == InvalidAttrNumber &&
				get_attnum(table, rename->newname) != InvalidAttrNumber &&
				rename_column(lfirst(pipeline), capture, table, rename->subname, rename->newname))
				ereport(NOTICE, errmsg("table %s now has a " ROW_FILTER_OPTION
									   " with the column's new name in pipeline \"%s\"",
									   qualified_table_name(table), capture->name));
		}
	}
}

void
filter_ddl_note_drop(Oid table, AttrNumber number)
{
	List *pipelines = may_have_filter(table) ? pipelines_with_filters() : NIL;
	const char *name = pipelines ? get_attname(table, number, true) : NULL;
	char *no_name;
	ListCell *cell;

	if (name == NULL)
		return;
	no_name = psprintf("(dropped) %s", name);
	truncate_identifier(no_name, (int) strlen(no_name), false);
	foreach (cell, pipelines)
	{
		const Capture *capture = capture_for_ddl(lfirst(cell), list_make1_oid(table));

		if (rename_column(lfirst(cell), capture, table, name, no_name))
			ereport(WARNING,
					errmsg("the " ROW_FILTER_OPTION " of pipeline \"%s\" reads column \"%s\" of "
						   "table %s",
						   capture->name, name, qualified_table_name(table)),
					errdetail("The pipeline stops at the table's next change."),
					errhint("Give the table another " ROW_FILTER_OPTION "."));
	}
}

static List *
departing_tables(const AlterTableStmt *alter)
{
	ListCell *cell;

	foreach (cell, alter->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_DropInherit)
			return ddl_table_named(alter->relation);
		if (command->subtype == AT_DetachPartition)
			return ddl_table_named(((const PartitionCmd *) command->def)->name);
	}
	return NIL;
}

/* The first of the tables is the one that leaves, and the rest are below it. */
static void
pass_filter_on(const Pipeline *pipeline, List *tables)
{
	const Capture *capture = capture_for_ddl(pipeline, tables);
	const TableSelection *selection = capture_selection(capture);
	ListCell *cell;

	if (selection == NULL)
		return;
	foreach (cell, tables)
	{
		Oid table = lfirst_oid(cell);
		const char *now = capture_row_filter_text(capture, selection, table);
		const char *alone = options_row_filter(capture_table_options(capture, table));

		if (!OidIsValid(publication_coverage(selection, table, NIL).topmost))
			continue;
		if (now != NULL && (alone == NULL || strcmp(now, alone) != 0))
			store_filter(pipeline, table, now);

		/* The others go with it. */
		if (foreach_current_index(cell) == 0)
			break;
	}
}

/* This cannot wait until afterwards, because DETACH CONCURRENTLY commits half way. */
void
filter_ddl_before(const Node *statement)
{
	List *tables =
		IsA(statement, AlterTableStmt) ? departing_tables((const AlterTableStmt *) statement) : NIL;
	List *pipelines = tables ? pipelines_with_filters() : NIL;
	ListCell *cell;

	foreach (cell, pipelines)
		pass_filter_on(lfirst(cell), table_with_descendants(linitial_oid(tables), NoLock));
}
