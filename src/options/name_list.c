/*
 * name_list.c
 *		Matches names against the include and exclude lists, under any catalog snapshot.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "common/pattern.h"
#include "common/text.h"
#include "options/name_list.h"

typedef struct NameList
{
	List *entries; /* sorted, ignoring case */
	Pattern *pattern;
} NameList;

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return pg_strcasecmp(lfirst(a), lfirst(b));
}

static bool
has_name(List *sorted, const char *name)
{
	ListCell wanted = {.ptr_value = unconstify(char *, name)};

	return sorted != NIL &&
		   bsearch(&wanted, sorted->elements, list_length(sorted), sizeof(ListCell),
				   (int (*)(const void *, const void *)) compare_names) != NULL;
}

static void *
prepare_list(const char *text)
{
	NameList *list = palloc(sizeof(NameList));

	*list = (NameList){split_words(text, ','), pattern_create_list(text, true)};
	list_sort(list->entries, compare_names);
	return list;
}

bool
name_is_listed(const char *list, const char *name)
{
	static MemoryContext scratch = NULL;
	MemoryContext previous;
	const NameList *prepared;
	bool is_listed;

	if (list == NULL)
		return false;
	if (scratch == NULL)
		scratch = AllocSetContextCreate(TopMemoryContext, "outbox_cdc names", ALLOCSET_SMALL_SIZES);
	previous = MemoryContextSwitchTo(scratch);
	prepared = prepared_text_form(list, prepare_list);
	is_listed = has_name(prepared->entries, name) || pattern_matches(prepared->pattern, name);
	MemoryContextSwitchTo(previous);
	MemoryContextReset(scratch);
	return is_listed;
}

/*
 * Whether an entry has no sign of being a regular expression. An expression may be meant for tables
 * or columns that are yet to come, but a plain name that matches nothing is a mistake.
 */
static bool
entry_is_plain_name(const char *entry)
{
	return strpbrk(entry, "*+?|(){}[]") == NULL;
}

List *
names_unmatched(const char *list, List *names)
{
	List *entries = list ? pattern_split_list(list) : NIL;
	List *sorted = list_copy(names);
	List *doubtful = NIL;
	List *unmatched = NIL;
	Bitmapset *matched = NULL;
	Pattern *pattern;
	ListCell *cell;

	list_sort(sorted, compare_names);
	foreach (cell, entries)
		if (entry_is_plain_name(lfirst(cell)) && !has_name(sorted, lfirst(cell)))
			doubtful = lappend(doubtful, lfirst(cell));

	pattern = pattern_create_lists(doubtful, true);
	foreach (cell, names)
		matched = pattern_add_matching_lists(pattern, lfirst(cell), matched);
	foreach (cell, doubtful)
		if (!bms_is_member(foreach_current_index(cell), matched))
			unmatched = lappend(unmatched, lfirst(cell));
	return unmatched;
}

/* A table that is being dropped has no name. The empty one matches nothing that a user writes. */
static char *
schema_of(Oid table)
{
	char *name = get_namespace_name(get_rel_namespace(table));

	return name ? name : pstrdup("");
}

char *
plain_table_name(Oid table)
{
	char *schema = schema_of(table);
	char *name = get_rel_name(table);
	char *both = psprintf("%s.%s", schema, name ? name : "");

	pfree(schema);
	if (name != NULL)
		pfree(name);
	return both;
}

static bool
table_is_listed(const char *list, Oid table, char *(*name_of)(Oid table))
{
	char *name = name_of(table);
	bool is_listed = name_is_listed(list, name);

	pfree(name);
	return is_listed;
}

bool
table_is_included(const FilterOptions *filters, Oid table)
{
	return (filters->included_schemas == NULL ||
			table_is_listed(filters->included_schemas, table, schema_of)) &&
		   (filters->included_tables == NULL ||
			table_is_listed(filters->included_tables, table, plain_table_name));
}

/* Like Debezium, table.ignore.builtin leaves out the reference table of PostGIS. */
bool
table_is_excluded(const FilterOptions *filters, Oid table)
{
	const char *name = filters->ignore_builtin ? get_rel_name(table) : NULL;

	return (name != NULL && strcmp(name, "spatial_ref_sys") == 0) ||
		   (filters->excluded_schemas != NULL &&
			table_is_listed(filters->excluded_schemas, table, schema_of)) ||
		   (filters->excluded_tables != NULL &&
			table_is_listed(filters->excluded_tables, table, plain_table_name));
}
