/*
 * snowflake.c
 *		The table that Snowflake's Kafka connector appends to, with a column for each top-level
 *		field. An envelope's rows land as VARIANT, so a view gives them their types.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "describe/records.h"
#include "describe/sql_text.h"
#include "describe/writers.h"

#define SYSTEM "Snowflake"
#define METADATA_COLUMN "RECORD_METADATA"
#define OPERATION_COLUMN "__OP"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789$"

static const char *const plain_types[] = {
	[SCHEMA_BOOLEAN] = "BOOLEAN", [SCHEMA_INT16] = "SMALLINT", [SCHEMA_INT32] = "INTEGER",
	[SCHEMA_INT64] = "BIGINT",	  [SCHEMA_FLOAT32] = "FLOAT",  [SCHEMA_FLOAT64] = "FLOAT",
	[SCHEMA_STRING] = "VARCHAR",  [SCHEMA_BYTES] = "VARCHAR",  [SCHEMA_ARRAY] = "VARIANT",
	[SCHEMA_MAP] = "VARIANT",	  [SCHEMA_STRUCT] = "VARIANT",
};

static char *
upper_case(const char *name)
{
	char *upper = pstrdup(name);

	for (char *c = upper; *c != '\0'; c++)
		*c = (char) pg_ascii_toupper((unsigned char) *c);
	return upper;
}

/* A name that needs no quotes is stored in upper case, so that queries need none either. */
static char *
identifier(const char *name)
{
	char *upper = upper_case(name);
	bool is_plain = upper[strspn(upper, NAME_CHARACTERS)] == '\0' && upper[0] != '$' &&
					!isdigit((unsigned char) upper[0]);

	return sql_quote(is_plain ? upper : name, '"');
}

/* Here a backslash starts an escape. */
static char *
literal(const char *text)
{
	StringInfoData escaped;

	initStringInfo(&escaped);
	for (; *text != '\0'; text++)
	{
		if (*text == '\\')
			appendStringInfoChar(&escaped, '\\');
		appendStringInfoChar(&escaped, *text);
	}
	return sql_quote(escaped.data, '\'');
}

/* The connector matches fields to columns without regard to case. */
static void
require_distinct_names(const TableRecords *records)
{
	List *taken = list_make1(pstrdup(METADATA_COLUMN));
	ListCell *cell;
	ListCell *other;

	if (!records->is_flat)
		taken = lappend(taken, pstrdup(OPERATION_COLUMN));
	foreach (cell, records->row->fields)
	{
		char *name = upper_case(((const SchemaField *) lfirst(cell))->name);

		foreach (other, taken)
			if (strcmp(lfirst(other), name) == 0)
				sql_refuse(records, SYSTEM,
						   psprintf("Two columns would be called \"%s\".",
									pg_any_to_server(name, (int) strlen(name), PG_UTF8)),
						   "Rename or exclude one of them.");
		taken = lappend(taken, name);
	}
}

/* NULL if it has none for what the form means. */
static const char *
decoded_type(ValueForm form)
{
	switch (form.meaning)
	{
		case MEANS_BINARY:
			return "BINARY";
		case MEANS_DECIMAL:
			/* One digit must be left of the point. */
			if (!form_is_narrow_decimal(form) || form.scale == WIDEST_DECIMAL)
				return NULL;
			return psprintf("NUMBER(%d, %d)", form.precision, form.scale);
		case MEANS_DATE:
			return "DATE";
		case MEANS_TIME:
			return psprintf("TIME(%d)", form.precision);
		case MEANS_TIMESTAMP:
			return psprintf("TIMESTAMP_NTZ(%d)", form.precision);
		case MEANS_TIMESTAMPTZ:
			return psprintf("TIMESTAMP_TZ(%d)", form.precision);
		default:
			return NULL;
	}
}

static void
write_column(const SchemaField *field, const TableRecords *records, StringInfo out)
{
	ValueForm form = value_form(field->schema, records);
	bool arrives = form_reaches_sink(form, records);
	const char *type = arrives ? decoded_type(form) : NULL;

	sql_begin_item(out, 1, false, type != NULL || (arrives && form.is_logical) ? NULL : form.note);
	appendStringInfo(out, "%s %s", identifier(field->name),
					 type ? type : plain_types[field->schema->type]);
}

/* How the connector spells a logical type inside a VARIANT is its own affair, so those stay. */
static void
write_view_column(const SchemaField *field, const TableRecords *records, StringInfo out)
{
	ValueForm form = value_form(field->schema, records);
	const char *type = form.spelling == SPELT_PLAINLY ? decoded_type(form) : NULL;
	const char *plain_type = plain_types[field->schema->type];

	if (form.is_logical && records_have_schema(records))
	{
		plain_type = "VARIANT";
		form.note = NULL;
	}
	sql_begin_item(out, 1, false, type ? NULL : form.note);
	appendStringInfo(out, "GET(IFF(\"OP\" = 'd', \"BEFORE\", \"AFTER\"), %s)::%s AS %s",
					 literal(field->name), type ? type : plain_type, identifier(field->name));
}

static void
write_view(const TableRecords *records, const char *table, StringInfo out)
{
	ListCell *cell;

	appendStringInfo(out, "\nCREATE VIEW %s AS SELECT\n", identifier(sql_table_name(records)));
	appendStringInfoString(out, "  \"" METADATA_COLUMN "\",\n  \"OP\" AS \"" OPERATION_COLUMN "\"");
	foreach (cell, records->row->fields)
		write_view_column(lfirst(cell), records, out);
	appendStringInfo(out,
					 "\nFROM %s\nWHERE GET(\"SOURCE\", 'schema')::VARCHAR = %s"
					 " AND GET(\"SOURCE\", 'table')::VARCHAR = %s;\n",
					 table, literal(records->schema_name), literal(records->table_name));
}

void
snowflake_write_ddl(const TableRecords *records, StringInfo out)
{
	const char *name = sql_table_name(records);
	ListCell *cell;

	/* A VARIANT takes envelopes of any schema, so those may share a topic even in Avro. */
	if (records->is_flat || !records->is_avro)
		sql_require_readable(records, SYSTEM);
	require_distinct_names(records);

	/* The connector maps a topic to one table, which a shared topic's tables then all need. */
	if (records->is_shared)
	{
		char *of_topic = pstrdup(records->topic);

		for (char *c = of_topic; (c = strpbrk(c, ".-")) != NULL;)
			*c = '_';
		name = of_topic;
	}
	else if (!records->is_flat)
		name = psprintf("%s_topic", name);
	name = identifier(name);

	sql_write_preamble(records, out);
	sql_comment(out, 0, "The connector adds a row for each record. Map the topic to this table.");
	if (records->deletes_are_bare && !records->deletes_are_dropped)
		sql_comment(out, 0, "A tombstone has no columns. To have deletes as rows, set %s.",
					"delete.tombstone.handling.mode=rewrite");
	appendStringInfo(out, "CREATE TABLE %s%s (\n  \"" METADATA_COLUMN "\" VARIANT",
					 records->is_shared ? "IF NOT EXISTS " : "", name);
	foreach (cell, records->value->fields)
		write_column(lfirst(cell), records, out);
	appendStringInfoString(out, "\n) ENABLE_SCHEMA_EVOLUTION = TRUE;\n");
	if (!records->is_flat)
		write_view(records, name, out);
}
