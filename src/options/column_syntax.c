/*
 * column_syntax.c
 *		Parses the options whose values list columns or fields in a syntax of their own.
 *
 * add.fields, add.headers field[:name],... table.fields.additional.placement
 * column:place[:alias],... message.key.columns table:column,column;table:column
 *
 * All three follow Debezium. The separators cannot be quoted, and the regular expressions of
 * message.key.columns ignore case.
 */
#include "postgres.h"

#include "common/text.h"
#include "options/column_syntax.h"

#define MOST_FIELDS 32

#define MOST_PLACEMENTS 32
#define PLACEMENT_SYNTAX                                                                           \
	"Give a comma-separated list of column:header, column:envelope or column:partition, "          \
	"each perhaps followed by :alias."

#define KEY_SYNTAX "Give schema.table:column,column for each table, with semicolons between tables."

typedef struct KeyRules
{
	Pattern *tables; /* a list for each rule, over schema.table */
	List *columns;	 /* for each rule, a list of expressions in key order */
} KeyRules;

/* The members of the envelope. A name without its parent means the first here that has it. */
static const AddedField members[] = {
	{NULL, "op"},
	{NULL, "ts_ms"},
	{NULL, "ts_us"},
	{NULL, "ts_ns"},
	{"transaction", "id"},
	{"transaction", "total_order"},
	{"transaction", "data_collection_order"},
	{"source", "version"},
	{"source", "connector"},
	{"source", "name"},
	{"source", "ts_ms"},
	{"source", "snapshot"},
	{"source", "db"},
	{"source", "sequence"},
	{"source", "ts_us"},
	{"source", "ts_ns"},
	{"source", "schema"},
	{"source", "table"},
	{"source", "txId"},
	{"source", "lsn"},
	{"source", "xmin"},
	{"source", "origin"},
	{"source", "origin_lsn"},
};

static AddedField *
find_member(const char *path)
{
	for (const AddedField *member = members; member < members + lengthof(members); member++)
	{
		bool is_bare = strcmp(path, member->member) == 0;
		AddedField *found;

		if (!is_bare && (member->parent == NULL ||
						 strcmp(path, psprintf("%s.%s", member->parent, member->member)) != 0))
			continue;
		found = palloc(sizeof(AddedField));
		*found = *member;
		found->name = is_bare ? member->member : psprintf("%s_%s", member->parent, member->member);
		return found;
	}
	return NULL;
}

const char *
added_fields_parse(const char *text, List **fields)
{
	List *entries = text ? split_words(text, ',') : NIL;
	ListCell *cell;

	*fields = NIL;
	if (list_length(entries) > MOST_FIELDS)
		return "List at most " CppAsString2(MOST_FIELDS) " fields.";
	foreach (cell, entries)
	{
		List *parts = split_words(lfirst(cell), ':');
		AddedField *field = find_member(linitial(parts));

		if (field == NULL || list_length(parts) > 2 || *(const char *) llast(parts) == '\0')
			return "List op, ts_ms, ts_us, ts_ns, or members of source or transaction such as "
				   "table and source.ts_ms. Each may be followed by a colon and a new name.";
		if (list_length(parts) == 2)
			field->name = lsecond(parts);
		*fields = lappend(*fields, field);
	}
	return NULL;
}

/* Returns why a placement cannot be added to the earlier ones, or NULL. */
static const char *
find_clash(List *earlier, const Placement *placement)
{
	ListCell *cell;

	if (placement->place == PLACE_ENVELOPE && strcmp(placement->alias, "payload") == 0)
		return "The envelope has a member \"payload\" already.";
	if (placement->place == PLACE_HEADER &&
		(strcmp(placement->alias, "id") == 0 || strcmp(placement->alias, "cdc_event_id") == 0))
		return "The headers \"id\" and \"cdc_event_id\" are written already.";
	foreach (cell, earlier)
	{
		const Placement *other = lfirst(cell);

		if (other->place == placement->place &&
			(placement->place == PLACE_PARTITION || strcmp(other->alias, placement->alias) == 0))
			return "Two columns have the same place.";
	}
	return NULL;
}

const char *
placements_parse(const char *text, List **placements)
{
	static const char *const places[] = {"header", "envelope", "partition"};
	List *entries = text ? split_words(text, ',') : NIL;
	ListCell *cell;

	*placements = NIL;
	if (list_length(entries) > MOST_PLACEMENTS)
		return psprintf("At most %d columns can be placed.", MOST_PLACEMENTS);
	foreach (cell, entries)
	{
		List *words = split_words(lfirst(cell), ':');
		int place =
			list_length(words) < 2 ? -1 : word_index(lsecond(words), places, lengthof(places));
		Placement *placement = palloc(sizeof(Placement));

		if (place < 0 || list_length(words) > 3)
			return PLACEMENT_SYNTAX;
		placement->place = place;
		placement->column = linitial(words);
		placement->alias = list_length(words) == 3 ? lthird(words) : placement->column;
		if (placement->column[0] == '\0' || placement->alias[0] == '\0')
			return PLACEMENT_SYNTAX;
		if (find_clash(*placements, placement) != NULL)
			return find_clash(*placements, placement);
		*placements = lappend(*placements, placement);
	}
	return NULL;
}

static const char *
check_expression(const char *text)
{
	return text[0] == '\0' ? KEY_SYNTAX : pattern_check(pattern_create_list(text, true));
}

static const char *
check_rule(const char *text)
{
	List *parts = split_words(text, ':');
	List *columns = split_words(llast(parts), ',');
	const char *problem = list_length(parts) == 2 ? check_expression(linitial(parts)) : KEY_SYNTAX;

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
	const char *problem = rules == NIL ? KEY_SYNTAX : NULL;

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
