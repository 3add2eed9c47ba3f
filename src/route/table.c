/*
 * table.c
 *		Prepares a table's topic, columns and key, and describes their schemas.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "compat.h"
#include "encode/json.h"
#include "encode/names.h"
#include "format/buffer.h"
#include "route/envelope_schema.h"
#include "route/flatten.h"
#include "route/table.h"

Bytes
table_source_fields(Oid relid, const Options *options)
{
	const char *schema = get_namespace_name(get_rel_namespace(relid));
	const char *table = get_rel_name(relid);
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
		  EncodeTarget target, const ColumnMask *mask)
{
	RoutedColumn column = routed_column_create(source, index, always_known, target);

	column.position = positions->attnums[index] - 1;
	routed_column_set_mask(&column, mask);
	return column;
}

/* A key has all its columns, even those that the value lacks, or different rows would share it. */
static void
prepare_columns(RoutedTable *table, const ColumnSource *source, const AttrMap *positions,
				RecordKey key, RowOrigin origin, const ColumnFilter *filter)
{
	const Options *options = table->options;
	EncodeTarget header_target =
		options->values.datatype_mode == DATATYPES_DEBEZIUM ? TARGET_HEADER : TARGET_JSON;
	ColumnSource value_source = *source;
	ColumnSource key_source = *source;

	/* Not for the key, which must be the same in a snapshot as in the stream. */
	value_source.table = table->source.table;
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
		const ColumnMask *key_mask;

		if (!column_is_in_wal(attribute))
			continue;
		if (is_in_value(attribute, origin, options) &&
			column_is_wanted(filter, NameStr(attribute->attname)))
			table->columns[table->column_count++] =
				column_at(&value_source, positions, i, always_known,
						  format_json_target(options, options->value_schemas),
						  column_filter_mask(filter, attribute));
		if (in_key < 0)
			continue;
		key_mask = column_filter_key_mask(filter, attribute);

		/* Debezium reads nothing of an excluded column from the catalog, and that shows in keys. */
		key_source.lacks_constraints = !options->key_follows_identity &&
									   !column_is_wanted(filter, NameStr(attribute->attname));
		table->key_columns[in_key] =
			column_at(&key_source, positions, i, always_known,
					  format_json_target(options, options->key_schemas), key_mask);
		table->header_key_columns[in_key] =
			column_at(&key_source, positions, i, always_known, header_target, key_mask);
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

/* Part of a key would make different rows look like one. */
static RecordKey
published_key(RecordKey key, const ColumnFilter *filter)
{
	ListCell *cell;

	foreach (cell, key.columns)
		if (!column_is_published(filter, lfirst(cell)))
			return (RecordKey){NIL};
	return key;
}

static void
name_table_in_key(RoutedTable *table, const char *identifier)
{
	const char *field = encode_to_utf8(table->options->topics.key_field);
	Bytes label = member_label(field);
	StringInfoData suffix;

	for (int i = 0; i < table->key_count; i++)
		if (strcmp(table->key_columns[i].name, field) == 0)
			ereport(
				ERROR, errcode(ERRCODE_DUPLICATE_COLUMN), errreason(REASON_INVALID_CONFIGURATION),
				errmsg("the key of table %s already has a column \"%s\"",
					   qualified_table_name(table->source.table), table->options->topics.key_field),
				errhint("Change key.field.name."));
	initStringInfo(&suffix);
	json_write_raw(&suffix, label.data, label.length);
	json_write_text(&suffix, identifier, (int) strlen(identifier));
	table->key_suffix = bytes_from_buffer(&suffix);
}

static RoutedTable *
create_one(Relation stored, Relation published, RecordKey key, RowOrigin origin,
		   const ColumnFilter *filter, const Options *options)
{
	RoutedTable *table = palloc0(sizeof(RoutedTable));
	Oid relid = RelationGetRelid(published);
	ColumnSource source = {RelationGetDescr(published),
						   psprintf("table %s", qualified_table_name(relid)),
						   format_json_options(options), type_watch_create()};
	TableTopic topic = table_topic(relid, options);

	table->options = options = source.options;
	table->watch = source.watch;
	table->topic = topic.topic;
	table->schema_prefix = topic.schema_prefix;
	table->source.table = relid;
	table->source_fields = table_source_fields(relid, options);
	table->skips_unchanged =
		options->filters.skip_unchanged && stored->rd_rel->relreplident == REPLICA_IDENTITY_FULL;
	prepare_columns(table, &source,
					compat_build_attrmap_by_name(RelationGetDescr(stored), source.descriptor),
					published_key(key, filter), origin, filter);

	if (options->field_name_adjustment != ADJUST_NONE)
	{
		require_distinct_names(table->columns, table->column_count, source.name);
		require_distinct_names(table->key_columns, table->key_count, source.name);
	}
	if (topic.key_identifier != NULL && table->key_count > 0)
		name_table_in_key(table, topic.key_identifier);
	if (options->flatten.enabled)
		table->flattening = flatten_prepare(table);
	if (options->key_schemas && table->key_count > 0)
		table->key_wrapper = wrapper_for(routed_table_key_schema(table));
	if (options->value_schemas)
		table->value_wrapper = wrapper_for(routed_table_value_schema(table));
	if (options->format == FORMAT_AVRO)
		table->format =
			format_create_avro(&table->topic, topic.mixes_schemas, routed_table_key_schema(table),
							   routed_table_value_schema(table), options);
	else if (options->format == FORMAT_CLOUDEVENTS)
		table->format = format_create_cloudevents(table->source.table, false, options);
	return table;
}

RoutedTable *
routed_table_create(Relation stored, Relation published, RecordKey key, RowOrigin origin,
					const ColumnFilter *filter, const Options *options)
{
	const Options *shared_options = options_for_shared_topic(options);
	RoutedTable *table;

	/* A registry would judge a snapshot's schema and the stream's as versions of each other. */
	if (options->format == FORMAT_AVRO)
		origin = ROWS_FROM_WAL;
	table = create_one(stored, published, key, origin, filter, options);
	if (shared_options != NULL)
		table->shared = create_one(stored, published, key, origin, filter, shared_options);

	/* The table's own records are there already. */
	if (table->shared != NULL && strcmp(table->shared->topic.name, table->topic.name) == 0)
		table->shared = NULL;

	/* A copy has the same key, so one warning serves both. */
	if (table->shared != NULL)
		table->shared->warned_of_key = true;
	return table;
}

static LogicalSchema *
describe_columns(const RoutedTable *table, const RoutedColumn *columns, int count,
				 const char *suffix, bool optional)
{
	LogicalSchema *schema = schema_create(SCHEMA_STRUCT, optional);

	schema->name = adjusted_schema_name(table->schema_prefix, suffix, table->options);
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
	LogicalSchema *key;

	if (table->key_count == 0)
		return NULL;
	key = describe_columns(table, table->key_columns, table->key_count, "Key", SCHEMA_REQUIRED);
	if (table->key_suffix.data != NULL)
		schema_add_plain_field(key, encode_to_utf8(table->options->topics.key_field), SCHEMA_STRING,
							   SCHEMA_REQUIRED);
	return key;
}

LogicalSchema *
routed_table_value_schema(const RoutedTable *table)
{
	return table->flattening ? flatten_schema(table) : envelope_schema(table);
}
