/*
 * key_columns.c
 *		Reads message.key.columns: table:column,column;table:column
 *
 * As in Debezium the separators cannot be quoted, and the expressions ignore case.
 */
#include "postgres.h"

#include "common/prepared_text.h"
#include "options/key_columns.h"
#include "options/options.h"

#define SYNTAX "Give schema.table:column,column for each table, with semicolons between tables."

typedef struct KeyRules
{
	Pattern *tables; /* a list for each rule, over schema.table */
	List *columns;	 /* for each rule, a list of expressions in key order */
} KeyRules;

static const char *
check_expression(const char *text)
{
	return text[0] == '\0' ? SYNTAX : pattern_check(pattern_create_list(text, true));
}

static const char *
check_rule(const char *text)
{
	List *parts = split_words(text, ':');
	List *columns = split_words(llast(parts), ',');
	const char *problem = list_length(parts) == 2 ? check_expression(linitial(parts)) : SYNTAX;

	for (int i = 0; problem == NULL && i < list_length(columns); i++)
		problem = check_expression(list_nth(columns, i));
	return problem;
}

static List *
split_rules(const char *text)
{
	List *entries = split_words(text, ';');
	List *rules = NIL;
	ListCell *cell;

	foreach (cell, entries)
		if (*(const char *) lfirst(cell) != '\0')
			rules = lappend(rules, lfirst(cell));
	return rules;
}

const char *
key_rules_check(const char *text)
{
	List *rules = split_rules(text);
	const char *problem = rules == NIL ? SYNTAX : NULL;

	for (int i = 0; problem == NULL && i < list_length(rules); i++)
		problem = check_rule(list_nth(rules, i));
	return problem;
}

static void *
prepare_rules(const char *text)
{
	KeyRules *prepared = palloc0(sizeof(KeyRules));
	List *rules = split_rules(text);
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, rules)
	{
		List *parts = split_words(lfirst(cell), ':');

		tables = lappend(tables, linitial(parts));
		prepared->columns = lappend(prepared->columns, split_words(llast(parts), ','));
	}
	prepared->tables = pattern_create_lists(tables, true);
	return prepared;
}

List *
key_rules_columns(const char *text, const char *table_name)
{
	const KeyRules *rules = prepared_text_form(text, prepare_rules);
	Bitmapset *numbers = pattern_add_matching_lists(rules->tables, table_name, NULL);
	List *patterns = NIL;
	ListCell *cell;

	for (int number = -1; (number = bms_next_member(numbers, number)) >= 0;)
		foreach (cell, (List *) list_nth(rules->columns, number))
			patterns = lappend(patterns, pattern_create_list(lfirst(cell), true));
	bms_free(numbers);
	return patterns;
}
