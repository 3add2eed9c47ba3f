/*
 * ksql.c
 *		ksqlDB's DDL: a stream of envelopes, or a table of flattened rows.
 */
#include "postgres.h"

#include "describe/formats.h"
#include "describe/sql_text.h"
#include "describe/stream_columns.h"

/* It reads dates and times only as counts of days and milliseconds, and never as text. */
static const char *
decoding_type(ValueForm form, const TableRecords *records)
{
	if (records->is_avro && !form.is_logical)
		return NULL;
	if (form.meaning == MEANS_DECIMAL)
		return records->is_avro || form.spelling == SPELT_PLAINLY ? stream_decimal_type(form)
																  : NULL;
	if (form.spelling == SPELT_IN_DAYS)
		return "DATE";
	if (form.spelling == SPELT_IN_MILLIS)
		return form.meaning == MEANS_TIME ? "TIME" : "TIMESTAMP";
	return NULL;
}

static const StreamDialect ksql = {
	"ksqlDB",
	'`',
	{
		[SCHEMA_BOOLEAN] = "BOOLEAN",
		[SCHEMA_INT16] = "INT",
		[SCHEMA_INT32] = "INT",
		[SCHEMA_INT64] = "BIGINT",
		[SCHEMA_FLOAT32] = "DOUBLE",
		[SCHEMA_FLOAT64] = "DOUBLE",
		[SCHEMA_STRING] = "VARCHAR",
		[SCHEMA_BYTES] = "BYTES",
		[SCHEMA_ARRAY] = "ARRAY",
		[SCHEMA_MAP] = "MAP",
		[SCHEMA_STRUCT] = "STRUCT",
	},
	decoding_type,
};

/* Quoted or not, the name of a stream or a table has only letters, digits, _ and -. */
static char *
source_name(const TableRecords *records, const char *suffix)
{
	char *name = psprintf("%s%s", sql_table_name(records), suffix);

	for (char *c = name; *c != '\0'; c++)
		if (IS_HIGHBIT_SET(*c) || (!isalnum((unsigned char) *c) && *c != '-'))
			*c = '_';
	return sql_quote(name, ksql.quote);
}

static void
refuse_system_columns(const TableRecords *records, const LogicalSchema *columns)
{
	static const char *const reserved[] = {"ROWOFFSET", "ROWPARTITION", "ROWTIME", "WINDOWEND",
										   "WINDOWSTART"};
	ListCell *cell;

	foreach (cell, columns->fields)
		for (size_t i = 0; i < lengthof(reserved); i++)
			if (strcmp(((const SchemaField *) lfirst(cell))->name, reserved[i]) == 0)
				sql_refuse(records, ksql.system,
						   psprintf("It keeps the column name %s for itself.", reserved[i]),
						   "Rename or exclude the column, or turn flatten off.");
}

static void
write_filtered_stream(const TableRecords *records, StringInfo out)
{
	const char *source = records->value_is_wrapped ? "`payload`->`source`" : "`source`";

	appendStringInfo(out,
					 "\nCREATE STREAM %s AS\nSELECT * FROM %s\n"
					 "WHERE %s->`schema` = %s AND %s->`table` = %s\nEMIT CHANGES;\n",
					 source_name(records, ""), source_name(records, "_topic"), source,
					 sql_quote(records->schema_name, '\''), source,
					 sql_quote(records->table_name, '\''));
}

void
ksql_write_ddl(const TableRecords *records, StringInfo out)
{
	StreamDdl ddl = {&ksql, records, out};
	const LogicalSchema *columns = stream_unwrapped(records->value, records->value_is_wrapped);
	const char *format = records->is_avro ? "AVRO" : "JSON";
	bool is_table = records->is_flat && records->key_is_unique;

	sql_require_readable(records, ksql.system);
	refuse_system_columns(records, columns);
	sql_write_preamble(records, out);
	if (records->is_shared)
		sql_comment(out, 0, "ksqlDB logs and skips the rows of other tables that do not fit.");

	appendStringInfo(out, "CREATE %s %s (", is_table ? "TABLE" : "STREAM",
					 source_name(records, records->is_shared ? "_topic" : ""));
	stream_write_fields(&ddl, columns, 1);

	/* One struct, because it takes a lone key column for a bare value rather than for a field. */
	if (records->key != NULL)
	{
		appendStringInfo(out, ",\n  %s ",
						 stream_identifier(&ddl, stream_spare_name(columns, "__key")));
		stream_write_type(&ddl, stream_unwrapped(records->key, records->key_is_wrapped), 1);
		appendStringInfoString(out, is_table ? " PRIMARY KEY" : " KEY");
	}
	appendStringInfo(out, "\n) WITH (\n  KAFKA_TOPIC = %s,\n", sql_quote(records->topic, '\''));
	appendStringInfo(out, "  KEY_FORMAT = '%s',\n  VALUE_FORMAT = '%s'\n);\n",
					 records->key != NULL ? format : "NONE", format);
	if (records->is_shared)
		write_filtered_stream(records, out);
}
