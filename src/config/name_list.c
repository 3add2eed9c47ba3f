/*
 * name_list.c
 *		Matches names against the include and exclude lists, under any catalog snapshot.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "config/name_list.h"
#include "config/pattern.h"

bool
name_is_listed(const char *list, const char *name)
{
	List *entries = list ? split_words(list, ',') : NIL;
	ListCell *cell;

	foreach (cell, entries)
		if (pg_strcasecmp(lfirst(cell), name) == 0)
			return true;
	return pattern_matches(pattern_create_list(list, true), name);
}

/* A table that is being dropped has no name, and matches nothing that a user would write. */
static const char *
schema_of(Oid table)
{
	const char *name = get_namespace_name(get_rel_namespace(table));

	return name ? name : "";
}

char *
plain_table_name(Oid table)
{
	const char *name = get_rel_name(table);

	return psprintf("%s.%s", schema_of(table), name ? name : "");
}

bool
table_is_included(const FilterOptions *filters, Oid table)
{
	return (filters->included_schemas == NULL ||
			name_is_listed(filters->included_schemas, schema_of(table))) &&
		   (filters->included_tables == NULL ||
			name_is_listed(filters->included_tables, plain_table_name(table)));
}

bool
table_is_excluded(const FilterOptions *filters, Oid table)
{
	const char *name = filters->ignore_builtin ? get_rel_name(table) : NULL;

	return (name != NULL && strcmp(name, "spatial_ref_sys") == 0) ||
		   (filters->excluded_schemas != NULL &&
			name_is_listed(filters->excluded_schemas, schema_of(table))) ||
		   (filters->excluded_tables != NULL &&
			name_is_listed(filters->excluded_tables, plain_table_name(table)));
}
