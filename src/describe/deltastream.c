/*
 * deltastream.c
 *		DeltaStream's DDL: a stream of the records' values, in the session's default store.
 */
#include "postgres.h"

#include "describe/formats.h"
#include "describe/sql_text.h"
#include "describe/stream_columns.h"

static const StreamDialect deltastream = {
	"DeltaStream",
	'"',
	{
		[SCHEMA_BOOLEAN] = "BOOLEAN",
		[SCHEMA_INT16] = "SMALLINT",
		[SCHEMA_INT32] = "INTEGER",
		[SCHEMA_INT64] = "BIGINT",
		[SCHEMA_FLOAT32] = "FLOAT",
		[SCHEMA_FLOAT64] = "DOUBLE",
		[SCHEMA_STRING] = "VARCHAR",
		[SCHEMA_BYTES] = "VARBINARY",
		[SCHEMA_ARRAY] = "ARRAY",
		[SCHEMA_MAP] = "MAP",
		[SCHEMA_STRUCT] = "STRUCT",
	},
	stream_flink_type,
};

/* The query is what parses the records, so it is what must pass over those that do not fit. */
static void
write_filtered_stream(const StreamDdl *ddl, const char *name, const char *from)
{
	const TableRecords *records = ddl->records;
	const char *source = records->value_is_wrapped ? "\"payload\"->\"source\"" : "\"source\"";

	appendStringInfo(ddl->out,
					 "\nCREATE STREAM %s AS\nSELECT * FROM %s WITH (\n"
					 "  'starting.position' = 'earliest',\n"
					 "  'source.deserialization.error.handling' = 'IGNORE'\n"
					 ")\nWHERE %s->\"schema\" = %s AND %s->\"table\" = %s;\n",
					 name, from, source, sql_quote(records->schema_name, '\''), source,
					 sql_quote(records->table_name, '\''));
}

void
deltastream_write_ddl(const TableRecords *records, StringInfo out)
{
	StreamDdl ddl = {&deltastream, records, out};
	const char *name = stream_identifier(&ddl, sql_table_name(records));
	const char *topic_name = stream_identifier(&ddl, psprintf("%s_topic", sql_table_name(records)));

	sql_require_readable(records, deltastream.system);
	sql_write_preamble(records, out);
	if (records->is_shared)
		sql_comment(out, 0, "Rows of other tables need not fit, so any that do not are skipped.");
	if (records->is_avro)
		sql_comment(out, 0, "REQUIRED: the store must have the schema registry attached.");

	appendStringInfo(out, "CREATE STREAM %s (", records->is_shared ? topic_name : name);
	stream_write_fields(&ddl, stream_unwrapped(records->value, records->value_is_wrapped), 1);
	appendStringInfo(out, "\n) WITH (\n  'topic' = %s,\n", sql_quote(records->topic, '\''));
	if (records->is_avro)
		appendStringInfoString(out, "  'value.format' = 'avro'\n);\n");
	else
		appendStringInfoString(
			out, "  'value.format' = 'json',\n  'timestamp.format' = 'iso8601'\n);\n");
	if (records->is_shared)
		write_filtered_stream(&ddl, name, topic_name);
}
