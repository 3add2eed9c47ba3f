/*
 * table.c
 *		Prepares a table's topic, columns and key, and writes its rows with them.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "compat.h"
#include "encode/json.h"
#include "encode/names.h"
#include "route/buffer.h"
#include "route/envelope_schema.h"
#include "route/table.h"

Topic
table_topic(Oid table, const Options *options)
{
	const char *delimiter = options->topic_delimiter;
	const char *name =
		psprintf("%s%s%s%s%s", options->topic_prefix, delimiter,
				 get_namespace_name(get_rel_namespace(table)), delimiter, get_rel_name(table));

	return (Topic){name_for_topic(encode_to_utf8(name)), options->topic_partitions,
				   options->topic_replicas};
}

char *
topic_schema_name(const Topic *topic, const char *suffix, const Options *options)
{
	return name_for_schema(psprintf("%s.%s", topic->name, suffix), options->schema_name_adjustment);
}

static Bytes
source_fields(const char *schema, const char *table, const Options *options)
{
	StringInfoData fields;

	initStringInfo(&fields);
	json_write_literal(&fields, ",\"schema\":");
	json_write_text(&fields, schema, (int) strlen(schema));
	json_write_literal(&fields, ",\"table\":");
	json_write_text(&fields, table, (int) strlen(table));
	if (escapes_astral(options))
		json_escape_astral(&fields, 0);
	return bytes_from_buffer(&fields);
}

static int
index_of_name(List *names, const char *name)
{
	ListCell *cell;

	foreach (cell, names)
		if (strcmp(lfirst(cell), name) == 0)
			return foreach_current_index(cell);
	return -1;
}

static bool
is_in_value(Form_pg_attribute attribute, RowOrigin origin, const Options *options)
{
	if (attribute->attgenerated != '\0' && origin == ROWS_FROM_WAL &&
		!options->stream_generated_columns)
		return false;
	return encode_includes_type(attribute->atttypid, &options->values);
}

static RoutedColumn
column_at(const ColumnSource *source, const AttrMap *positions, int index, bool always_known,
		  EncodeTarget target)
{
	RoutedColumn column = routed_column_create(source, index, always_known, target);

	column.position = positions->attnums[index] - 1;
	return column;
}

/* A key has all its columns, even those that the value lacks, or different rows would share it. */
static void
prepare_columns(RoutedTable *table, const ColumnSource *source, const AttrMap *positions,
				RecordKey key, RowOrigin origin)
{
	const Options *options = table->options;
	EncodeTarget header_target =
		options->values.datatype_mode == DATATYPES_DEBEZIUM ? TARGET_HEADER : TARGET_JSON;
	ColumnSource value_source = *source;

	/* Not for the key, which must be the same in a snapshot as in the stream. */
	if (origin == ROWS_FROM_SNAPSHOT)
		value_source.column_names = deparse_context_for("row", table->source.table);

	table->columns = palloc(source->descriptor->natts * sizeof(RoutedColumn));
	table->key_count = list_length(key.columns);
	table->key_columns = palloc0(table->key_count * sizeof(RoutedColumn));
	table->header_key_columns = palloc0(table->key_count * sizeof(RoutedColumn));
	for (int i = 0; i < source->descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(source->descriptor, i);
		int in_key = index_of_name(key.columns, NameStr(attribute->attname));
		bool always_known = in_key >= 0 && key.in_identity;

		if (!column_is_in_wal(attribute))
			continue;
		if (is_in_value(attribute, origin, options))
			table->columns[table->column_count++] =
				column_at(&value_source, positions, i, always_known,
						  format_json_target(options, options->value_schemas));
		if (in_key < 0)
			continue;
		table->key_columns[in_key] = column_at(source, positions, i, always_known,
											   format_json_target(options, options->key_schemas));
		table->header_key_columns[in_key] =
			column_at(source, positions, i, always_known, header_target);
	}
}

static void
require_distinct_names(const RoutedColumn *columns, int count, const char *owner)
{
	List *names = NIL;

	for (int i = 0; i < count; i++)
		names = lappend(names, unconstify(char *, columns[i].name));
	names_require_distinct(names, owner);
	list_free(names);
}

RoutedTable *
routed_table_create(Relation stored, Relation published, RecordKey key, RowOrigin origin,
					const Options *options)
{
	RoutedTable *table = palloc0(sizeof(RoutedTable));
	const char *schema = get_namespace_name(RelationGetNamespace(published));
	const char *name = RelationGetRelationName(published);
	ColumnSource source = {RelationGetDescr(published),
						   psprintf("table %s", quote_qualified_identifier(schema, name)),
						   format_json_options(options), type_watch_create()};

	table->options = options = source.options;
	table->watch = source.watch;
	table->topic = table_topic(RelationGetRelid(published), options);
	table->source.table = RelationGetRelid(published);
	table->source_fields = source_fields(schema, name, options);
	prepare_columns(table, &source,
					compat_build_attrmap_by_name(RelationGetDescr(stored), source.descriptor), key,
					origin);

	if (options->field_name_adjustment != ADJUST_NONE)
	{
		require_distinct_names(table->columns, table->column_count, source.name);
		require_distinct_names(table->key_columns, table->key_count, source.name);
	}
	if (options->key_schemas && table->key_count > 0)
		table->key_wrapper = wrapper_for(routed_table_key_schema(table));
	if (options->value_schemas)
		table->value_wrapper = wrapper_for(envelope_schema(table));
	if (options->format == FORMAT_AVRO)
		table->format = format_create_avro(&table->topic, routed_table_key_schema(table),
										   envelope_schema(table), options);
	else if (options->format == FORMAT_CLOUDEVENTS)
		table->format = format_create_cloudevents(table->source.table, false, options);
	return table;
}

static LogicalSchema *
describe_columns(const RoutedTable *table, const RoutedColumn *columns, int count,
				 const char *suffix, bool optional)
{
	LogicalSchema *schema = schema_create(SCHEMA_STRUCT, optional);

	schema->name = topic_schema_name(&table->topic, suffix, table->options);
	for (int i = 0; i < count; i++)
		schema_add_field(schema, columns[i].name,
						 routed_column_describe(&columns[i], table->watch));
	return schema;
}

LogicalSchema *
routed_table_row_schema(const RoutedTable *table)
{
	return describe_columns(table, table->columns, table->column_count, "Value", SCHEMA_OPTIONAL);
}

LogicalSchema *
routed_table_key_schema(const RoutedTable *table)
{
	if (table->key_count == 0)
		return NULL;
	return describe_columns(table, table->key_columns, table->key_count, "Key", SCHEMA_REQUIRED);
}

/* Vacuum may have removed what such a pointer leads to, so it is never followed. */
static inline bool
is_unchanged_toast(const RoutedColumn *column, const Row *row)
{
	return column->is_varlena &&
		   VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(row->values[column->position]));
}

static void
write_object(const RoutedColumn *columns, int count, const Row *row, const Row *old_row,
			 StringInfo out)
{
	int start = out->len;

	for (const RoutedColumn *column = columns; column < columns + count; column++)
	{
		int position = column->position;

		json_write_raw(out, column->label.data, column->label.length);
		if (row->nulls[position])
			json_write_raw(out, column->null_text.data, column->null_text.length);
		else if (!is_unchanged_toast(column, row))
			encoder_write_json(column->encoder, row->values[position], out);
		else if (old_row && !old_row->nulls[position] && !is_unchanged_toast(column, old_row))
			encoder_write_json(column->encoder, old_row->values[position], out);
		else
			encoder_write_unavailable_json(column->encoder, out);
	}

	/* The first label's comma becomes the brace. */
	if (count > 0)
		out->data[start] = '{';
	else
		json_write_literal(out, "{");
	json_write_literal(out, "}");
}

void
routed_table_write_row(const RoutedTable *table, const Row *row, const Row *old_row, StringInfo out)
{
	int start = out->len;

	write_object(table->columns, table->column_count, row, old_row, out);
	if (escapes_astral(table->options))
		json_escape_astral(out, start);
}

void
routed_table_write_key(const RoutedTable *table, const Row *row, const Row *old_row, StringInfo out)
{
	int start;

	wrapper_open(table->key_wrapper, out);
	start = out->len;
	write_object(table->key_columns, table->key_count, row, old_row, out);
	if (escapes_astral(table->options))
		json_escape_astral(out, start);
	wrapper_close(table->key_wrapper, out);
}

void
routed_table_write_header_key(const RoutedTable *table, const Row *row, const Row *old_row,
							  StringInfo out)
{
	int start = out->len;

	write_object(table->header_key_columns, table->key_count, row, old_row, out);
	if (table->options->values.datatype_mode == DATATYPES_DEBEZIUM)
		json_to_header_text(out, start);
}
