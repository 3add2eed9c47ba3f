/*
 * key_columns.c
 *		Reads message.key.columns: table:column,column;table:column
 *
 * As in Debezium the separators cannot be quoted, and the expressions ignore case.
 */
#include "postgres.h"

#include "config/key_columns.h"
#include "config/options.h"

#define SYNTAX "Give schema.table:column,column for each table, with semicolons between tables."

static const char *
parse_pattern(const char *text, Pattern **pattern)
{
	*pattern = pattern_create_list(text, true);
	return text[0] == '\0' ? SYNTAX : pattern_check(*pattern);
}

static const char *
parse_rule(const char *text, KeyRule *rule)
{
	List *parts = split_words(text, ':');
	List *columns = split_words(llast(parts), ',');
	const char *problem;
	ListCell *cell;

	if (list_length(parts) != 2)
		return SYNTAX;
	if ((problem = parse_pattern(linitial(parts), &rule->table)) != NULL)
		return problem;
	foreach (cell, columns)
	{
		Pattern *column;

		if ((problem = parse_pattern(lfirst(cell), &column)) != NULL)
			return problem;
		rule->columns = lappend(rule->columns, column);
	}
	return NULL;
}

const char *
key_rules_parse(const char *text, List **rules)
{
	List *entries = split_words(text, ';');
	ListCell *cell;

	*rules = NIL;
	foreach (cell, entries)
	{
		const char *entry = lfirst(cell);
		const char *problem;

		if (entry[0] == '\0')
			continue;
		*rules = lappend(*rules, palloc0(sizeof(KeyRule)));
		if ((problem = parse_rule(entry, llast(*rules))) != NULL)
			return problem;
	}
	return *rules != NIL ? NULL : SYNTAX;
}
