/*
 * schema_change.c
 *		Writes the record that announces a table's new columns.
 */
#include "postgres.h"

#include "access/transam.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "encode/json.h"
#include "encode/names.h"
#include "options/name_list.h"
#include "route/envelope_schema.h"
#include "route/schema_change.h"

#define PACKAGE "outbox_cdc."

static void
append_member(StringInfo out, const char *label, const char *text)
{
	appendStringInfoString(out, label);
	json_write_text(out, text, (int) strlen(text));
}

/* The same under any search_path. */
static char *
type_name(Form_pg_attribute column)
{
	bits16 flags = FORMAT_TYPE_TYPEMOD_GIVEN;

	if (column->atttypid >= FirstUnpinnedObjectId)
		flags |= FORMAT_TYPE_FORCE_QUALIFY;
	return format_type_extended(column->atttypid, column->atttypmod, flags);
}

char *
schema_change_describe(TupleDesc columns, List *key, const ColumnFilter *filter)
{
	StringInfoData json;

	initStringInfo(&json);
	json_write_char(&json, '[');
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		const char *name = NameStr(column->attname);

		if (!column_is_in_wal(column) || !column_is_wanted(filter, name))
			continue;
		append_member(&json, json.len > 1 ? ",{\"name\":" : "{\"name\":", name);
		append_member(&json, ",\"type\":", type_name(column));
		appendStringInfo(&json, ",\"optional\":%s,\"key\":%s}",
						 compat_column_has_no_nulls(columns, i) ? "false" : "true",
						 index_of_name(key, name) >= 0 ? "true" : "false");
	}
	json_write_char(&json, ']');
	return json.data;
}

static LogicalSchema *
value_schema(void)
{
	LogicalSchema *value =
		schema_create_named(SCHEMA_STRUCT, SCHEMA_REQUIRED, PACKAGE "SchemaChangeValue", 1);
	LogicalSchema *column =
		schema_create_named(SCHEMA_STRUCT, SCHEMA_REQUIRED, PACKAGE "Column", 1);

	schema_add_plain_field(column, "name", SCHEMA_STRING, SCHEMA_REQUIRED);
	schema_add_plain_field(column, "type", SCHEMA_STRING, SCHEMA_REQUIRED);
	schema_add_plain_field(column, "optional", SCHEMA_BOOLEAN, SCHEMA_REQUIRED);
	schema_add_plain_field(column, "key", SCHEMA_BOOLEAN, SCHEMA_REQUIRED);
	schema_add_plain_field(value, "op", SCHEMA_STRING, SCHEMA_REQUIRED);
	schema_add_plain_field(value, "ts_ms", SCHEMA_INT64, SCHEMA_OPTIONAL);
	schema_add_source_and_transaction(value);
	schema_add_plain_field(value, "old_columns", SCHEMA_ARRAY, SCHEMA_REQUIRED)->items = column;
	schema_add_plain_field(value, "new_columns", SCHEMA_ARRAY, SCHEMA_REQUIRED)->items = column;
	return value;
}

char *
schema_change_topic_name(const Options *options)
{
	if (options->schema_change_topic != NULL)
		return pstrdup(options->schema_change_topic);
	return name_for_topic(
		psprintf("%s%sschema-changes", options->topic_prefix, options->topic_delimiter));
}

SideTopic *
schema_change_topic(const Options *options)
{
	LogicalSchema *key =
		schema_create_named(SCHEMA_STRUCT, SCHEMA_REQUIRED, PACKAGE "SchemaChangeKey", 1);
	SideTopic *side;

	schema_add_plain_field(key, "table", SCHEMA_STRING, SCHEMA_REQUIRED);
	side = side_topic_create(schema_change_topic_name(options), key, value_schema(), options);
	side->topic.partitions = 1;
	return side;
}

void
schema_change_write(SideTopic *side, Envelope *envelope, const SchemaChange *change, Record *record)
{
	StringInfo value =
		side_topic_begin_record(side, encode_to_utf8(plain_table_name(change->table)));

	envelope_begin_notice(envelope, OP_SCHEMA_CHANGE, change->lsn,
						  table_source_fields(change->table, side->options), NULL, value);
	appendStringInfo(value, ",\"old_columns\":%s,\"new_columns\":%s}", change->old_columns,
					 change->new_columns);
	side_topic_end_record(side, record);
	record->op = OP_SCHEMA_CHANGE;
}
