/*
 * unmatched_names.c
 *		Stops where a name that is to be hidden may have been changed while nothing kept track.
 *
 * A pipeline remembers which column or table each name in its masks and exclude lists has matched.
 * The plugin on its own does not, and version 0.1 did not. If no object has such a name now, the
 * object may still exist under another name, and would be published in the clear.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "catalog/progress.h"
#include "common/reason.h"
#include "options/name_list.h"
#include "plugin/unmatched_names.h"
#include "route/hiding.h"

typedef List *(*NamesOf)(Oid table);

/* Where a name may be found. */
typedef struct Scope
{
	List *tables;
	List *remembered;  /* more names */
	const char *owner; /* for messages: whose option it is */
} Scope;

static List *
schema_name(Oid table)
{
	char *name = get_namespace_name(get_rel_namespace(table));

	return name ? list_make1(name) : NIL;
}

static List *
table_name(Oid table)
{
	return list_make1(plain_table_name(table));
}

static List *
column_names(Oid table)
{
	const char *prefix = plain_table_name(table);
	List *names = NIL;
	char *name;

	for (AttrNumber number = 1; (name = get_attname(table, number, true)) != NULL; number++)
		names = lappend(lappend(names, name), psprintf("%s.%s", prefix, name));
	return names;
}

static void
require_matches(const char *option, const char *list, NamesOf names_of, const Scope *scope)
{
	List *names = list_copy(scope->remembered);
	List *entries;
	ListCell *cell;

	if (list == NULL)
		return;
	foreach (cell, scope->tables)
	{
		CHECK_FOR_INTERRUPTS();
		names = list_concat(names, names_of(lfirst_oid(cell)));
	}
	entries = names_unmatched(list, names);
	foreach (cell, entries)
		if (*(const char *) lfirst(cell) == '\0' ||
			(names_of == schema_name && OidIsValid(get_namespace_oid(lfirst(cell), true))))
			entries = foreach_delete_current(entries, cell);
	if (entries != NIL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errreason(REASON_INVALID_CONFIGURATION),
			errmsg("\"%s\" in %s%s names nothing that exists", (const char *) linitial(entries),
				   option, scope->owner),
			errdetail("If it has been renamed, it would not be hidden under its new name."),
			errhint("Add the new name, if there is one. Put this one in parentheses, to keep it "
					"for older changes or for what is yet to be created."));
}

/* A table's options begin as the pipeline's, which are not checked again for each. */
static void
require_columns(const FilterOptions *filters, const FilterOptions *inherited, const Scope *scope)
{
	ListCell *cell;

	if (filters->excluded_columns != inherited->excluded_columns)
		require_matches(EXCLUDE_COLUMNS_OPTION, filters->excluded_columns, column_names, scope);
	for_each_from(cell, filters->masks, list_length(inherited->masks))
	{
		const MaskRule *rule = lfirst(cell);

		require_matches(option_name_without_salt(rule->name), rule->columns, column_names, scope);
	}
}

void
unmatched_names_refuse(const FilterOptions *filters)
{
	Scope scope = {hiding_tables_in_schema(InvalidOid), NIL, ""};

	require_matches("schema.exclude.list", filters->excluded_schemas, schema_name, &scope);
	require_matches(EXCLUDE_TABLES_OPTION, filters->excluded_tables, table_name, &scope);
	require_columns(filters, &(FilterOptions){NULL}, &scope);
}

void
unmatched_names_check_upgraded(const Pipeline *pipeline, const Capture *capture)
{
	const FilterOptions *filters = &capture->options->filters;
	Scope scope = {.owner = ""};
	ListCell *cell;

	if (pipeline->names_checked)
		return;
	scope.tables = hiding_tables_in_schema(InvalidOid);
	scope.remembered = hidden_column_names(pipeline);
	require_columns(filters, &(FilterOptions){NULL}, &scope);
	foreach (cell, capture->table_options)
	{
		const TableOptions *own = lfirst(cell);

		/* The options of a table that has gone can no longer be corrected. */
		if (get_rel_name(own->table) == NULL || !XLogRecPtrIsInvalid(own->removed_at))
			continue;
		scope.tables = list_concat(hiding_with_descendants(list_make1_oid(own->table)),
								   table_ancestors(own->table));
		scope.owner = psprintf(" of table %s", qualified_table_name(own->table));
		require_columns(&own->options->filters, filters, &scope);
	}
	progress_store_names_checked(pipeline);
}
