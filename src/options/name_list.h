/*
 * name_list.h
 *		The include and exclude lists of schemas, tables and columns.
 */
#ifndef OUTBOX_CDC_OPTIONS_NAME_LIST_H
#define OUTBOX_CDC_OPTIONS_NAME_LIST_H

#include "options/option_table.h"

/*
 * Whether an entry is the name, or a regular expression for all of it. Both ignore case. The list
 * is parsed at each call, unless it is an option's own text or comes from prepared_text_copy().
 */
extern bool name_is_listed(const char *list, const char *name);

/* The entries of a list that are plain names, not expressions, and match none of these names. */
extern List *names_unmatched(const char *list, List *names);

/* A table's name as the lists match it: its schema, a dot and its name, with no quotes. */
extern char *plain_table_name(Oid table);

static inline bool
lists_include_tables(const FilterOptions *filters)
{
	return filters->included_schemas != NULL || filters->included_tables != NULL;
}

static inline bool
lists_exclude_tables(const FilterOptions *filters)
{
	return filters->excluded_schemas != NULL || filters->excluded_tables != NULL;
}

/* With no include list, every table is included. */
extern bool table_is_included(const FilterOptions *filters, Oid table);
extern bool table_is_excluded(const FilterOptions *filters, Oid table);

#endif
