/*
 * unhide.c
 *		Shows what a pipeline has hidden, and keeps every other command from doing so.
 *
 * A pipeline remembers each column and table that its options have hidden, and goes on hiding it
 * when the options no longer match it: see catalog/hidden.h. Only cdc_unhide() ends that, and the
 * history records it.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/added_tables.h"
#include "catalog/history.h"
#include "catalog/spool_store.h"
#include "commands/option_drift.h"
#include "commands/ownership.h"
#include "commands/revision.h"
#include "commands/unhide.h"
#include "route/hiding.h"

#define MOST_NAMES_IN_WARNING 10

/* Returns at most so many of the names, separated by commas. */
static char *
joined(List *names, int most)
{
	StringInfoData text;

	initStringInfo(&text);
	for (int i = 0; i < Min(list_length(names), most); i++)
		appendStringInfo(&text, "%s%s", i > 0 ? ", " : "", (const char *) list_nth(names, i));
	if (list_length(names) > most)
		appendStringInfo(&text, " and %d more", list_length(names) - most);
	return text.data;
}

/*
 * Stores what the options hide of the tables and their partitions, or of all if the list is NIL.
 * Returns the names of the columns that are remembered as more hidden than the options now make
 * them.
 */
static List *
remember(const Pipeline *pipeline, List *roots, MatchCause cause)
{
	List *tables = roots ? hiding_with_descendants(roots) : NIL;
	const Capture *capture;

	if (!capture_may_hide(pipeline))
		return NIL;
	capture = capture_for_hiding(pipeline, tables);

	/*
	 * A table that is not captured yet is left out. The pipeline's options must not be remembered
	 * for it, because its own may be about to replace them.
	 */
	tables = tables ? hiding_captured_among(capture, tables) : hiding_all_tables(capture);
	return hiding_remember(capture, tables, cause);
}

void
unhide_prevent_before(const Pipeline *pipeline, List *tables)
{
	(void) remember(pipeline, tables, MATCH_FOUND);

	/* There is no telling what the new options match in a table that has been dropped. */
	if (tables == NIL)
		newly_hidden_store(pipeline->name,
						   (NewlyHidden){.before = capture_hiding_settings(pipeline)});
}

static void
warn_of_spool(const Pipeline *pipeline)
{
	List *names = spool_find(pipeline) ? newly_hidden_names(pipeline) : NIL;

	if (names != NIL)
		ereport(
			WARNING,
			errmsg("the spool may have records that show what is now hidden: %s",
				   joined(names, MOST_NAMES_IN_WARNING)),
			errdetail("They are encoded already. The pipeline stops with spool_outdated before "
					  "it sends one."),
			errhint("Undo the change and call cdc_unhide(), until the spool is sent. Or give those "
					"records up with cdc_resolve() when the pipeline has stopped."),
			errhidestmt(true));
}

void
unhide_prevent_after(const Pipeline *pipeline, List *tables)
{
	List *held = remember(pipeline, tables, MATCH_BY_CALL);

	warn_of_spool(pipeline);
	if (held != NIL)
		ereport(WARNING,
				errmsg("columns stay hidden as they were, though the options now hide less: %s",
					   joined(held, MOST_NAMES_IN_WARNING)),
				errhint("To show one, run SELECT cdc_unhide(%s, 'table', '{column}').",
						quote_literal_cstr(pipeline->name)));
}

static void
refuse_unknown_column(const Pipeline *pipeline, Oid table, const char *name)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("column \"%s\" of table %s does not exist", name, qualified_table_name(table)),
			errhint("SELECT * FROM cdc_hidden(%s) lists what the pipeline remembers.",
					quote_literal_cstr(pipeline->name)));
}

/* Tells the caller of the columns that the present options still match, and so still hide. */
static void
notice_what_is_still_hidden(const Capture *capture, Oid table, List *names)
{
	Oid root = llast_oid(lcons_oid(table, table_ancestors_under(capture->options, table)));
	ColumnFilter filter = column_filter_for(table, NULL, capture_table_options(capture, root));
	ListCell *cell;

	column_filter_add_own_options(&filter, capture, root);
	foreach (cell, names)
	{
		ColumnHiding hiding = column_filter_hiding(&filter, lfirst(cell));
		const char *option = hiding.exclusion ? hiding.exclusion : hiding.mask;

		if (option != NULL)
			ereport(NOTICE,
					errmsg("column \"%s\" is still hidden by %s", (const char *) lfirst(cell),
						   option_name_without_salt(option)),
					errhint("To show all of it, change that option first. If its table is a "
							"partition, name the partitioned table."));
	}
}

/* Ends the memory of one column in these tables, or with NULL of the tables' exclusion. */
static List *
lift(const Pipeline *pipeline, List *tables, const char *column_name)
{
	List *lifted = NIL;
	ListCell *cell;

	foreach (cell, tables)
		lifted = list_concat(lifted, hidden_lift(pipeline, lfirst_oid(cell), column_name));
	return lifted;
}

/*
 * Returns a description of what was ended. The options' matches are remembered first, as
 * hidden_lift() requires, and again afterwards, since what they still match stays hidden.
 */
static List *
unhide_columns(const Pipeline *pipeline, Oid table, List *names)
{
	bool exists = get_rel_name(table) != NULL;
	List *tables = exists ? hiding_with_descendants(list_make1_oid(table)) : list_make1_oid(table);
	List *lifted = NIL;
	ListCell *cell;

	if (exists)
		(void) hiding_remember(capture_for_hiding(pipeline, tables), tables, MATCH_FOUND);
	foreach (cell, names)
	{
		List *more = lift(pipeline, tables, lfirst(cell));

		if (more == NIL && get_attnum(table, lfirst(cell)) == InvalidAttrNumber)
			refuse_unknown_column(pipeline, table, lfirst(cell));
		lifted = list_concat(lifted, more);
	}
	if (exists)
	{
		const Capture *capture = capture_for_hiding(pipeline, tables);

		(void) hiding_remember(capture, tables, MATCH_FOUND);
		notice_what_is_still_hidden(capture, table, names);
	}
	return lifted;
}

/*
 * Lets an excluded table be captured again, and backfills it. Its columns stay as hidden as they
 * were.
 */
static List *
unhide_table(const Pipeline *pipeline, Oid table)
{
	const char *name = qualified_table_name(table);
	CapturedTables before = added_tables_before(capture_for_pipeline(pipeline));
	List *lifted = lift(pipeline, hiding_with_descendants(list_make1_oid(table)), NULL);

	if (lifted == NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("pipeline \"%s\" has not excluded %s under an earlier name", pipeline->name,
					   name),
				errhint("To show columns, name them in the third argument. Change the exclude "
						"lists with cdc_alter()."));
	(void) added_tables_backfill(pipeline, capture_for_pipeline(pipeline), before);
	return lifted;
}

void
unhide(Pipeline *pipeline, Oid table, List *columns)
{
	const FormsBefore *forms;
	List *lifted;

	ownership_require_callers_table(pipeline, table);
	(void) revision_begin(pipeline, PIPELINE_CHANGED);
	forms = option_drift_before(pipeline, OidIsValid(table) ? list_make1_oid(table) : NIL);
	lifted = columns ? unhide_columns(pipeline, table, columns) : unhide_table(pipeline, table);
	option_drift_after(pipeline, forms);
	if (lifted != NIL)
		history_add(pipeline, HISTORY_UNHIDE, InvalidXLogRecPtr, InvalidXLogRecPtr,
					psprintf("only the options now decide about %s", joined(lifted, PG_INT32_MAX)));
}
