/*
 * added_field.c
 *		Reads add.fields and add.headers, as Debezium's ExtractNewRecordState does.
 */
#include "postgres.h"

#include "options/added_field.h"
#include "options/options.h"

#define MOST_FIELDS 32

/* A member's name alone means the first that has it. */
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
				   "table "
				   "and source.ts_ms. Each may be followed by a colon and a new name.";
		if (list_length(parts) == 2)
			field->name = lsecond(parts);
		*fields = lappend(*fields, field);
	}
	return NULL;
}
