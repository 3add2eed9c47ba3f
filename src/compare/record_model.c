/*
 * record_model.c
 *		Describes what a table's records look like today, for reading them back.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "utils/lsyscache.h"

#include "compare/record_model.h"
#include "encode/json_scanner.h"
#include "encode/type_mapping.h"
#include "options/name_list.h"

static Bytes
copy_bytes(Bytes bytes)
{
	if (bytes.data == NULL)
		return bytes;
	return (Bytes){memcpy(palloc(bytes.length), bytes.data, bytes.length), bytes.length};
}

static Bytes
quoted(const char *utf8)
{
	StringInfoData json;

	initStringInfo(&json);
	appendStringInfoChar(&json, '"');
	json_append_plain(&json, bytes_of(utf8));
	appendStringInfoChar(&json, '"');
	return bytes_from_buffer(&json);
}

static Bytes
quoted_name(const char *name)
{
	return quoted(encode_to_utf8(name));
}

/* An envelope that has the row's columns as its own fields is read as a flattened row. */
static Bytes
quoted_column(const RoutedTable *table, const char *name)
{
	const char *prefix = routed_table_row_prefix(table);

	return quoted(prefix ? psprintf("%s%s", prefix, name) : name);
}

static int
layers_of(const RoutedTable *table)
{
	const Options *options = table->options;
	int layers =
		table->flattening == NULL && routed_table_row_prefix(table) == NULL ? LAYER_ENVELOPE : 0;

	if (options->value_schemas)
		layers |= LAYER_WRAPPER;
	switch ((Format) options->format)
	{
		case FORMAT_JSON:
			break;
		case FORMAT_AVRO:
			return layers | LAYER_AVRO;
		case FORMAT_STRING:
			return layers | LAYER_TEXT;
		case FORMAT_CLOUDEVENTS:
			return layers |
				   (options->cloudevents_mode != CLOUDEVENTS_BINARY ? LAYER_CLOUDEVENT : 0);
	}
	return layers;
}

/*
 * Whether a column that is not sent is hidden. One that is left out only for its type, or because
 * it is generated, may well be in the rows of a snapshot.
 */
static bool
is_hidden(const RoutedTable *table, Form_pg_attribute column)
{
	ColumnFilter filter;

	if (column->attgenerated == '\0' &&
		mapping_includes_type(column->atttypid, &table->options->values))
		return true;
	filter = column_filter_for(table->source.table, NULL, table->options);
	return !column_is_wanted(&filter, NameStr(column->attname));
}

static void
list_columns(RecordModel *model, const RoutedTable *table)
{
	Relation relation = RelationIdGetRelation(table->source.table);
	const RoutedColumn *sent = table->row.columns;
	List *sent_names = column_set_names(&table->row);

	if (!RelationIsValid(relation))
		elog(ERROR, "could not open relation with OID %u", table->source.table);
	model->columns = palloc(RelationGetNumberOfAttributes(relation) * sizeof(ModelColumn));
	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(relation), i);
		const char *name;
		bool is_sent;
		bool is_shown;

		if (column->attisdropped)
			continue;
		is_sent = sent < table->row.columns + table->row.count &&
				  strcmp(sent->column_name, NameStr(column->attname)) == 0;
		name = is_sent ? sent->name : routed_table_field_name(table, NameStr(column->attname));
		is_shown = is_sent && sent->mask == NULL;
		sent += is_sent;
		if (is_sent ||
			(!routed_table_adds_field(table, name) && index_of_name(sent_names, name) < 0))
			model->columns[model->column_count++] = (ModelColumn){
				quoted_column(table, name), is_sent || is_hidden(table, column), is_shown};
	}
	RelationClose(relation);
}

/* The keys of some leaves may name their table where those of others do not. */
static TextLayout *
layout_of_key(const RoutedTable *table)
{
	LogicalSchema *key = schema_create(SCHEMA_STRUCT, SCHEMA_REQUIRED);

	for (int i = 0; i < table->key.count; i++)
		schema_add_field(key, table->key.columns[i].name,
						 routed_column_describe(&table->key.columns[i], table->watch));
	schema_add_plain_field(key, encode_to_utf8(table->options->topics.key_field), SCHEMA_STRING,
						   SCHEMA_OPTIONAL);
	return text_layout_create(key);
}

static void
describe_key(RecordModel *model, const RoutedTable *table)
{
	model->key_count = table->key.count;
	model->key = palloc(model->key_count * sizeof(KeyMember));
	for (int i = 0; i < model->key_count; i++)
	{
		const RoutedColumn *column = &table->key.columns[i];
		const RoutedColumn *in_row = column_set_find(&table->row, column->column_name);
		SchemaType type = routed_column_type(column);

		model->key[i] = (KeyMember){quoted(column->name), type == SCHEMA_STRING,
									type >= SCHEMA_INT16 && type <= SCHEMA_INT64 &&
										(column->cast || column->encoder->schema.name == NULL),
									type == SCHEMA_STRUCT || type == SCHEMA_MAP};
		if (in_row != NULL && in_row->mask == NULL && routed_columns_have_one_cast(column, in_row))
			model->key[i].name_in_row = quoted_column(table, in_row->name);
	}
	model->key_is_plain = table->options->plain_keys && table->key.count == 1;
	model->key_format = format_of_keys(table->options);
	model->key_text = layout_of_key(table);
	model->key_wrapper = copy_bytes(table->format->key_wrapper);
	model->key_names_table = table->key_suffix.data != NULL;
	model->key_field = quoted_name(table->options->topics.key_field);
}

static Bytes
field_name(const RoutedTable *table, const char *name)
{
	name = name ? reshaping_name(table->reshaping, name) : NULL;
	return name ? quoted(name) : BYTES_NULL;
}

static void
name_fields(RecordModel *model, const RoutedTable *table)
{
	const Flattening *flat = table->flattening;

	model->after_field = field_name(table, "after");
	model->source_field = field_name(table, "source");
	model->op_field = field_name(table, flat ? flatten_op_field(flat) : "op");
	model->deleted_field = field_name(table, DELETED_FIELD);
	model->deletes_are_null =
		flat != NULL && table->options->flatten.deletes == DELETE_NULL_WITH_TOMBSTONE;
}

static int
compare_bytes(const void *left, const void *right)
{
	const Bytes *a = left;
	const Bytes *b = right;

	return a->length != b->length ? a->length - b->length : memcmp(a->data, b->data, a->length);
}

static void
list_identifiers(RecordModel *model, const RoutedTable *table)
{
	Oid relid = table->source.table;
	const char *own = table_topic(relid, table->options).key_identifier;
	List *leaves = NIL;
	ListCell *cell;

	/* An envelope in a topic of its own is judged without them, and there may be thousands. */
	if (model->writers.other_tables || table->flattening != NULL)
		leaves = find_all_inheritors(relid, NoLock, NULL);
	model->identifiers = palloc((list_length(leaves) + 1) * sizeof(Bytes));
	model->identifiers[model->identifier_count++] =
		quoted_name(own != NULL ? own : default_topic_name(relid, table->options));
	foreach (cell, leaves)
		if (get_rel_name(lfirst_oid(cell)) != NULL)
			model->identifiers[model->identifier_count++] = quoted_name(psprintf(
				"%s.%s", table->options->topic_prefix, plain_table_name(lfirst_oid(cell))));
	qsort(model->identifiers, model->identifier_count, sizeof(Bytes), compare_bytes);
}

static void
sign(StringInfo signature, Bytes part)
{
	appendStringInfo(signature, " %d:", part.length);
	if (part.length > 0)
		appendBinaryStringInfo(signature, part.data, part.length);
}

static Bytes
signature_of(const RecordModel *model, const RoutedTable *table)
{
	const RecordSchema *key_schema = format_key_schema(table->format);
	StringInfoData signature;

	initStringInfo(&signature);
	appendStringInfo(&signature, "%s %d %d %d %d %d", table->topic.name, model->layers,
					 model->key_is_plain && !model->has_leaves, model->writers.other_tables,
					 model->writers.other_pipelines, model->writers.same_prefix);
	appendStringInfo(&signature, " %d", model->key_format);
	sign(&signature, model->schema);
	sign(&signature, model->table);
	sign(&signature, model->after_field);
	for (int i = 0; i < model->column_count; i++)
		if (model->columns[i].is_compared)
			sign(&signature, model->columns[i].name);
	if (!model->has_leaves)
	{
		sign(&signature, model->key_wrapper);
		sign(&signature, key_schema ? key_schema->definition : BYTES_NULL);
		for (int i = 0; i < model->key_count; i++)
			sign(&signature, model->key[i].name);
	}
	return (Bytes){signature.data, signature.len};
}

RecordModel
record_model_create(const RoutedTable *table, const Capture *capture, const char *database_name)
{
	Oid relid = table->source.table;
	RecordModel model = {
		.layers = layers_of(table),
		.value_wrapper = copy_bytes(table->format->value_wrapper),
		.prefix = quoted_name(capture->options->topic_prefix),
		.database = quoted_name(database_name),
		.schema = quoted_name(get_namespace_name(get_rel_namespace(relid))),
		.table = quoted_name(get_rel_name(relid)),
		.has_leaves = has_subclass(relid),
		.writers =
			topic_writers_find(table->topic.name, table->source.table, table->options, capture),
	};

	model.may_name_leaf =
		table->names_only_leaf || (model.has_leaves && get_rel_relkind(relid) == RELKIND_RELATION);
	if (model.layers & LAYER_TEXT)
		model.value_text = text_layout_create(routed_table_value_schema(table));
	list_columns(&model, table);
	name_fields(&model, table);
	describe_key(&model, table);
	list_identifiers(&model, table);
	model.signature = signature_of(&model, table);
	return model;
}

bool
record_model_has_identifier(const RecordModel *model, Bytes identifier)
{
	return bsearch(&identifier, model->identifiers, model->identifier_count, sizeof(Bytes),
				   compare_bytes) != NULL;
}
