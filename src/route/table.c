/*
 * table.c
 *		Prepares a table's topic, columns, key and format, and writes its keys and values.
 *
 * A key's bytes choose its partition and tell compaction which records belong together. So a row
 * must get the same key in a snapshot as in the stream, and two rows must never get the same.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "compat.h"
#include "encode/json_reader.h"
#include "encode/names.h"
#include "encode/type_mapping.h"
#include "route/table.h"

static bool
is_in_value(Form_pg_attribute attribute, RowOrigin origin, const Options *options)
{
	if (attribute->attgenerated != '\0' && origin == ROWS_FROM_WAL &&
		!options->stream_generated_columns)
		return false;
	return mapping_includes_type(attribute->atttypid, &options->values);
}

/* Returns -1 if there is no such column. */
static int
position_of_column(TupleDesc columns, const char *name)
{
	for (int i = 0; i < columns->natts; i++)
		if (strcmp(NameStr(TupleDescAttr(columns, i)->attname), name) == 0)
			return i;
	return -1;
}

/* The column has "index" in the source, and "position" in the table that stores the rows. */
static RoutedColumn
column_at(const ColumnSource *source, int position, int index, bool always_known,
		  EncodeTarget target, const ColumnMask *mask)
{
	RoutedColumn column = routed_column_create(source, index, always_known, target);

	column.position = position;
	routed_column_set_mask(&column, mask);
	return column;
}

static ColumnSet
column_set_create(int capacity, int count, bool escapes)
{
	return (ColumnSet){palloc0(capacity * sizeof(RoutedColumn)), count, escapes};
}

static void
prepare_row(RoutedTable *table, const ColumnSource *source, Relation stored, RecordKey key,
			RowOrigin origin, const ColumnFilter *filter)
{
	const Options *options = table->options;
	const AttrMap *positions =
		compat_build_attrmap_by_name(RelationGetDescr(stored), source->descriptor);
	ColumnSource value_source = *source;

	/* These differ between a snapshot and the stream, so the key must not have them. */
	value_source.table = table->source.table;
	if (origin == ROWS_FROM_SNAPSHOT)
		value_source.column_names = deparse_context_for("row", table->source.table);

	table->row = column_set_create(source->descriptor->natts, 0, escapes_astral(options));
	for (int i = 0; i < source->descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(source->descriptor, i);
		const char *name = NameStr(attribute->attname);

		if (column_is_in_wal(attribute) && is_in_value(attribute, origin, options) &&
			column_is_wanted(filter, name))
			table->row.columns[table->row.count++] =
				column_at(&value_source, positions->attnums[i] - 1, i,
						  key.in_identity && index_of_name(key.columns, name) >= 0,
						  format_value_target(options), column_filter_mask(filter, attribute));
	}
}

/*
 * A key has all its columns, even those that the value lacks, or different rows would share it.
 * That goes also for a column that a child has and its parent lacks.
 */
static void
prepare_key(RoutedTable *table, const ColumnSource *published, Relation stored, RecordKey key,
			const ColumnFilter *filter)
{
	const Options *options = table->options;
	EncodeTarget header_target =
		options->values.datatype_mode == DATATYPES_DEBEZIUM ? TARGET_HEADER : TARGET_JSON;
	int count = list_length(key.columns);

	table->key = column_set_create(count, count, false);
	table->header_key = column_set_create(count, count, false);
	table->chosen_key = key;
	for (int i = 0; i < count; i++)
	{
		const char *name = list_nth(key.columns, i);
		int position = position_of_column(RelationGetDescr(stored), name);
		int index = position_of_column(published->descriptor, name);
		ColumnSource source = *published;
		const ColumnMask *mask;

		if (index < 0)
		{
			source.descriptor = RelationGetDescr(stored);
			index = position;
		}
		mask = column_filter_key_mask(filter, TupleDescAttr(source.descriptor, index));

		/*
		 * Debezium does not read an excluded column's constraints from the catalog, so in the key's
		 * schema such a column is optional and has no default.
		 */
		source.lacks_constraints =
			!options->key_follows_identity && !column_is_wanted(filter, name);
		table->key.columns[i] =
			column_at(&source, position, index, key.in_identity, format_key_target(options), mask);
		table->header_key.columns[i] =
			column_at(&source, position, index, key.in_identity, header_target, mask);
	}
}

static void
require_distinct_names(const ColumnSet *set, const char *owner)
{
	List *names = NIL;

	for (int i = 0; i < set->count; i++)
		names = lappend(names, unconstify(char *, set->columns[i].name));
	names_require_distinct(names, owner);
	list_free(names);
}

/*
 * Returns a null key if the publication lacks any of the key's columns. The remaining columns alone
 * would make different rows look like one.
 */
static RecordKey
published_key(RecordKey key, const ColumnFilter *filter)
{
	ListCell *cell;

	foreach (cell, key.columns)
		if (!column_is_published(filter, lfirst(cell)))
			return (RecordKey){NIL};
	return key;
}

/* Where the rows of several tables meet in a topic, a key gets a member that says whose it is. */
static void
name_table_in_key(RoutedTable *table, const char *identifier)
{
	const char *field = encode_to_utf8(table->options->topics.key_field);
	Bytes label = json_member_label(field);
	StringInfoData suffix;

	for (int i = 0; i < table->key.count; i++)
		if (strcmp(table->key.columns[i].name, field) == 0)
			ereport(
				ERROR, errcode(ERRCODE_DUPLICATE_COLUMN), errreason(REASON_INVALID_CONFIGURATION),
				errmsg("the key of table %s already has a column \"%s\"",
					   qualified_table_name(table->source.table), table->options->topics.key_field),
				errhint("Change key.field.name."));
	initStringInfo(&suffix);
	json_write_bytes(&suffix, label);
	json_write_text(&suffix, identifier, (int) strlen(identifier));
	table->key_suffix = bytes_from_buffer(&suffix);
}

/* Describing a table costs memory and watches its types, so it is done only if the format asks. */
static RecordFormat *
create_format(const RoutedTable *table, bool topic_is_mixed)
{
	FormatInput input = {FORMAT_FOR_TABLE, table->options, table->source.table, &table->topic,
						 topic_is_mixed};

	if (format_key_target(table->options) == TARGET_JSON_WITH_SCHEMA)
		input.key = routed_table_key_schema(table);
	if (format_value_target(table->options) == TARGET_JSON_WITH_SCHEMA)
		input.value = routed_table_value_schema(table);
	return format_create(&input);
}

/* Prepares the table for one topic: its own, or topic.shared. */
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
	table->names = envelope_source_table(relid, options);
	table->skips_unchanged =
		options->filters.skip_unchanged && stored->rd_rel->relreplident == REPLICA_IDENTITY_FULL;
	key = published_key(key, filter);
	prepare_key(table, &source, stored, key, filter);
	prepare_row(table, &source, stored, key, origin, filter);

	if (options->field_name_adjustment != ADJUST_NONE)
	{
		require_distinct_names(&table->row, source.name);
		require_distinct_names(&table->key, source.name);
	}
	table->names_only_leaf = key.leaf != NULL && topic.key_identifier == NULL;
	if (key.leaf != NULL)
		name_table_in_key(table, psprintf("%s.%s", options->topic_prefix, key.leaf));
	else if (topic.key_identifier != NULL && table->key.count > 0)
		name_table_in_key(table, topic.key_identifier);
	if (options->flatten.enabled)
		table->flattening = flatten_prepare(relid, &table->names, &table->row, &options->flatten);
	table->format = create_format(table, topic.mixes_schemas);
	return table;
}

RoutedTable *
routed_table_create(Relation stored, Relation published, RecordKey key, RowOrigin origin,
					const ColumnFilter *filter, const Options *options)
{
	const Options *shared_options = options_for_shared_topic(options);
	RoutedTable *table;

	/* A registry would judge a snapshot's schema and the stream's as versions of each other. */
	if (format_routine(options)->uses_registry)
		origin = ROWS_FROM_WAL;
	table = create_one(stored, published, key, origin, filter, options);
	if (shared_options != NULL)
		table->shared = create_one(stored, published, key, origin, filter, shared_options);

	/* If the table's own topic is the shared one, a copy would repeat each record. */
	if (table->shared != NULL && strcmp(table->shared->topic.name, table->topic.name) == 0)
		table->shared = NULL;

	/* A copy has the same key, so one warning serves both. */
	if (table->shared != NULL)
		table->shared->warned_of_key = true;
	return table;
}

static LogicalSchema *
describe_columns(const RoutedTable *table, const ColumnSet *set, const char *suffix, bool optional)
{
	LogicalSchema *schema = schema_create(SCHEMA_STRUCT, optional);

	schema->name = adjusted_schema_name(table->schema_prefix, suffix, table->options);
	for (int i = 0; i < set->count; i++)
		schema_add_field(schema, set->columns[i].name,
						 routed_column_describe(&set->columns[i], table->watch));
	return schema;
}

LogicalSchema *
routed_table_row_schema(const RoutedTable *table)
{
	return describe_columns(table, &table->row, "Value", SCHEMA_OPTIONAL);
}

LogicalSchema *
routed_table_key_schema(const RoutedTable *table)
{
	LogicalSchema *key;

	if (table->key.count == 0)
		return NULL;
	key = describe_columns(table, &table->key, "Key", SCHEMA_REQUIRED);

	/* A registry accepts a child's key beside its parent's only if the member is optional. */
	if (table->key_suffix.data != NULL)
		schema_add_plain_field(key, encode_to_utf8(table->options->topics.key_field), SCHEMA_STRING,
							   table->names_only_leaf ? SCHEMA_OPTIONAL : SCHEMA_REQUIRED);
	return key;
}

LogicalSchema *
routed_table_value_schema(const RoutedTable *table)
{
	LogicalSchema *row = routed_table_row_schema(table);

	if (table->flattening != NULL)
		return flatten_schema(table->flattening, row);
	return envelope_change_schema(
		adjusted_schema_name(table->schema_prefix, "Envelope", table->options), row);
}

bool
routed_table_write_key(const RoutedTable *table, const Row *row, const Row *old_row, StringInfo out)
{
	int start;
	bool complete;

	wrapper_open(table->format->key_wrapper, out);
	start = out->len;
	complete = column_set_write(&table->key, row, old_row, out);
	if (unlikely(table->key_suffix.data != NULL))
	{
		out->len--;
		json_write_bytes(out, table->key_suffix);
		json_write_char(out, '}');
	}

	/* This is not left to column_set_write(), because it must cover the suffix too. */
	if (escapes_astral(table->options))
		json_escape_astral(out, start);
	wrapper_close(table->format->key_wrapper, out);
	return complete;
}

void
routed_table_write_value(const RoutedTable *table, Envelope *envelope,
						 const EnvelopeContent *content, StringInfo out)
{
	wrapper_open(table->format->value_wrapper, out);
	if (table->flattening != NULL)
		flatten_write(table->flattening, envelope, content, out);
	else
		envelope_write(envelope, &table->names, &table->row, content, out);
	wrapper_close(table->format->value_wrapper, out);
}

void
routed_table_write_header_key(const RoutedTable *table, const Row *row, const Row *old_row,
							  StringInfo out)
{
	int start = out->len;

	(void) column_set_write(&table->header_key, row, old_row, out);
	if (table->options->values.datatype_mode == DATATYPES_DEBEZIUM)
		json_to_header_text(out, start);
}
