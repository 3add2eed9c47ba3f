/*
 * sql_text.c
 *		Quoting, comments and refusals for generated DDL.
 *
 * Whoever can name a table or a column is not to be trusted by the administrator who runs the
 * DDL. So every name is quoted, and no comment can be ended by what it quotes.
 */
#include "postgres.h"

#include "describe/sql_text.h"

#define INDENT 2

char *
sql_quote(const char *text, char quote)
{
	StringInfoData quoted;

	initStringInfo(&quoted);
	appendStringInfoChar(&quoted, quote);
	for (; *text != '\0'; text++)
	{
		if (*text == quote)
			appendStringInfoChar(&quoted, quote);
		appendStringInfoChar(&quoted, *text);
	}
	appendStringInfoChar(&quoted, quote);
	return quoted.data;
}

char *
sql_table_name(const TableRecords *records)
{
	return psprintf("%s_%s", records->schema_name, records->table_name);
}

void
sql_indent(StringInfo out, int depth)
{
	appendStringInfoSpaces(out, depth * INDENT);
}

/* Replaces control characters, and Unicode's line breaks too, at which some tools split lines. */
static void
blot_line_breaks(char *text)
{
	static const char *const wide_breaks[] = {"\xC2\x85", "\xE2\x80\xA8", "\xE2\x80\xA9"};

	for (; *text != '\0'; text++)
	{
		if ((unsigned char) *text < ' ')
			*text = '?';
		for (size_t i = 0; i < lengthof(wide_breaks); i++)
			if (strncmp(text, wide_breaks[i], strlen(wide_breaks[i])) == 0)
				memset(text, '?', strlen(wide_breaks[i]));
	}
}

void
sql_comment(StringInfo out, int depth, const char *format, ...)
{
	int start;
	int needed;

	sql_indent(out, depth);
	appendStringInfoString(out, "-- ");
	start = out->len;
	do
	{
		va_list arguments;

		va_start(arguments, format);
		needed = appendStringInfoVA(out, format, arguments);
		va_end(arguments);
		enlargeStringInfo(out, needed);
	} while (needed > 0);
	blot_line_breaks(out->data + start);
	appendStringInfoChar(out, '\n');
}

void
sql_begin_item(StringInfo out, int depth, bool is_first, const char *note)
{
	appendStringInfoString(out, is_first ? "\n" : ",\n");
	if (note != NULL)
		sql_comment(out, depth, "%s", note);
	sql_indent(out, depth);
}

char *
sql_make_identity_full(const TableRecords *records)
{
	return psprintf("ALTER TABLE %s REPLICA IDENTITY FULL", records->lacks_before);
}

void
sql_write_preamble(const TableRecords *records, StringInfo out)
{
	sql_comment(out, 0, "For %s in the topic %s, from the pipeline %s.",
				records->is_flat ? "flattened rows" : "change events", records->topic,
				records->pipeline);
	if (records->is_in_cloudevent)
		sql_comment(out, 0, "Each is the \"data\" of a CloudEvent, which the sink must take out.");
	if (records->deletes_are_dropped)
		sql_comment(out, 0, "Deleted rows stay, because delete.tombstone.handling.mode is drop.");
	if (records->has_placeholders)
	{
		sql_comment(out, 0, "Updates have a placeholder for large values that they leave alone.");
		sql_comment(out, 0, "To have the values, set unavailable.value.fetch to true.");
	}
}

void
sql_refuse(const TableRecords *records, const char *system, const char *detail, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s cannot read the records of %s", system, records->label),
			errdetail_internal("%s", detail), errhint("%s", hint));
}

void
sql_require_readable(const TableRecords *records, const char *system)
{
	if (records->is_in_cloudevent)
		sql_refuse(records, system, "They are structured CloudEvents.",
				   "Set cloudevents.mode to binary.");
	if (records->is_shared && records->is_flat)
		sql_refuse(records, system,
				   "They are flattened, and share a topic with other tables' rows.",
				   "Give the table a topic of its own, or turn flatten off.");
	if (records->is_shared && records->is_avro)
		sql_refuse(records, system, "They are in Avro, and share a topic with other schemas.",
				   "Give the table a topic of its own, or set format to json.");
}
