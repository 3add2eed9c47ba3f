/*
 * record_check.c
 *		Decides whether a record from Kafka is a table's, and whether it may be shown.
 *
 * An old record may have a column that has since been hidden, renamed or dropped. So a record
 * passes only if each of its fields is one that the table's records have today, and each masked
 * field has a value that the mask could have given.
 *
 * Looks alone do not tell a hash from a value that resembles one, and say nothing of headers. So a
 * record must also be younger than the last call that hid a column. That alone would not do either,
 * since the former worker goes on until the call commits.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "compare/record_model.h"
#include "compare/row_reader.h"
#include "encode/json_reader.h"
#include "encode/json_scanner.h"
#include "encode/placeholder.h"
#include "monitor/record_check.h"

#define USE_A_CONSUMER                                                                             \
	"cdc_preview() shows what rows become, and a Kafka consumer what a topic has."

/* What the records of the table itself, or of one partition or child, are like. */
typedef struct Form
{
	const RoutedTable *table;
	const LogicalSchema *value;
	const LogicalSchema *row;
} Form;

struct RecordCheck
{
	const RoutedTable *table;
	List *forms;
	RecordModel model;
	RowReader *key_reader;
	RecordPrinter *printer;
	bool keys_name_table;
	int64 hidden_at; /* in milliseconds since 1970 */
};

static void
refuse(const ViewedTable *table, const char *reason)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot show the records of %s in Kafka", table->name),
			errdetail_internal("%s", reason), errhint(USE_A_CONSUMER));
}

static bool
shows_every_column(const CachedRelation *routing)
{
	const ColumnSet *row = &routing->table->row;

	for (int i = 0; i < row->count; i++)
		if (row->columns[i].mask != NULL)
			return false;
	return row->count == routing->column_count;
}

static void
add_form(RecordCheck *check, const ViewedTable *table, const CachedRelation *routing)
{
	Form *form = palloc(sizeof(Form));

	if (routing->row_filter != NULL)
		refuse(table,
			   "It has a row filter, and older records may be of rows that are left out now.");

	/* Text has no quotes, so a field that is no longer known would pass for part of another. */
	if (routing->table->options->format == FORMAT_STRING && !shows_every_column(routing))
		refuse(table, "Its records are text, in which a hidden or dropped column cannot be found.");
	*form = (Form){routing->table, routed_table_value_schema(routing->table),
				   routed_table_row_schema(routing->table)};
	check->forms = lappend(check->forms, form);
}

/* Rights on a partition say nothing of its siblings, whose records are in the same topic. */
static const CachedRelation *
own_routing(const ViewedTable *table)
{
	const CachedRelation *routing = viewed_table_routing(table, table->oid);

	if (routing == NULL)
		elog(ERROR, "table %s has no routing", table->name);
	if (routing->outbox != NULL)
		refuse(table, "It is an outbox. Its events choose their topics, and do not name it.");
	if (routing->published_as != table->oid)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s %s has no records of its own", table_descendant_kind(table->oid),
					   table->name),
				errhint("Name %s.", qualified_table_name(routing->published_as)));
	if (table->relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE &&
		!table->capture->options->publish_via_partition_root)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("partitioned table %s has no records of its own", table->name),
				errhint("Name one of its partitions."));
	return routing;
}

static void
require_known_writers(RecordCheck *check, const ViewedTable *table)
{
	const RecordModel *model = &check->model;
	bool values_name_table = (model->layers & (LAYER_ENVELOPE | LAYER_TEXT)) == LAYER_ENVELOPE &&
							 model->source_field.data != NULL;

	/* A regular expression may give several tables the same name in keys. */
	check->keys_name_table =
		model->key_names_table && check->table->options->topics.key_field_regex == NULL;
	if (model->writers.other_pipelines)
		refuse(table, "Another pipeline may write to the same topic, with other masks.");
	if (model->writers.other_tables && !check->keys_name_table && !values_name_table)
		refuse(table, "It shares its topic, and neither keys nor values say whose they are.");
}

RecordCheck *
record_check_create(const ViewedTable *table)
{
	RecordCheck *check = palloc0(sizeof(RecordCheck));
	const CachedRelation *routing = own_routing(table);
	List *leaves = list_delete_oid(table_leaves(table->oid), table->oid);
	TimestampTz hidden_at =
		hidden_last_call_at(table->capture->name, table_with_descendants(table->oid, NoLock));
	ListCell *cell;

	check->table = routing->table;
	add_form(check, table, routing);
	foreach (cell, leaves)
		if ((routing = viewed_table_routing(table, lfirst_oid(cell))) != NULL &&
			routing->table != NULL && routing->published_as == table->oid)
			add_form(check, table, routing);
	check->model = record_model_create(check->table, table->capture, table->database_name);
	require_known_writers(check, table);
	check->key_reader = row_reader_create(check->table, table->capture, table->database_name);
	check->printer = record_printer_create(check->table, table->capture->options);
	check->hidden_at = hidden_at != 0 ? (hidden_at + UNIX_EPOCH_OFFSET) / 1000 : PG_INT64_MIN;
	return check;
}

const Topic *
record_check_topic(const RecordCheck *check)
{
	return &check->table->topic;
}

RecordPrinter *
record_check_printer(const RecordCheck *check)
{
	return check->printer;
}

/* ---- Reading ---- */

static const JsonNode *
parse(Bytes json)
{
	return json.data != NULL && json_tree_fits_limit(json) ? json_tree_parse(json) : NULL;
}

/* The object and the name may be NULL. */
static const JsonNode *
member(const JsonNode *object, const char *name)
{
	ListCell *cell;

	if (object != NULL && name != NULL && object->kind == JSON_KIND_OBJECT)
		foreach (cell, object->children)
			if (strcmp(((JsonNode *) lfirst(cell))->name, name) == 0)
				return lfirst(cell);
	return NULL;
}

/* Returns a string as a RecordModel spells names. */
static Bytes
as_name(const JsonNode *node)
{
	StringInfoData json;

	initStringInfo(&json);
	appendStringInfoChar(&json, '"');
	json_append_plain(&json, node->text);
	appendStringInfoChar(&json, '"');
	return (Bytes){json.data, json.len};
}

/* A record as JSON. A part that is null, or cannot be read, is NULL. */
typedef struct Parts
{
	const JsonNode *key;   /* an object of its members */
	const JsonNode *event; /* the CloudEvent around the value, if it has one */
	const JsonNode *value; /* without that, and without Connect's wrapper */
} Parts;

static const JsonNode *
unwrapped(const RecordCheck *check, const JsonNode *value)
{
	return (check->model.layers & LAYER_WRAPPER) && member(value, "schema") != NULL &&
				   list_length(value->children) == 2
			   ? member(value, "payload")
			   : value;
}

static Parts
read_parts(const RecordCheck *check, Bytes key, Bytes value)
{
	Parts parts = {parse(row_reader_key_as_json(check->key_reader, key))};
	StringInfoData json;

	initStringInfo(&json);
	if (value.data != NULL && check->model.value_text != NULL &&
		text_read(check->model.value_text, value, &json))
		value = (Bytes){json.data, json.len};
	parts.value = parse(record_printer_decode(check->printer, value, NULL));
	if ((check->model.layers & LAYER_CLOUDEVENT) && member(parts.value, "specversion") != NULL)
	{
		parts.event = parts.value;
		parts.value = member(parts.event, "data");
	}
	parts.value = unwrapped(check, parts.value);
	return parts;
}

/* ---- Whose it is ---- */

typedef enum Owner
{
	OWNER_UNNAMED,
	OWNER_THIS_TABLE,
	OWNER_OTHER,
} Owner;

static Owner
owner_by_value(const RecordCheck *check, const Parts *parts)
{
	const RecordModel *model = &check->model;
	const JsonNode *source =
		(model->layers & LAYER_ENVELOPE)
			? member(parts->value, reshaping_name(check->table->reshaping, "source"))
			: NULL;
	const JsonNode *database = source ? member(source, "db") : member(parts->event, "iodebeziumdb");
	const JsonNode *schema =
		source ? member(source, "schema") : member(parts->event, "iodebeziumschema");
	const JsonNode *table =
		source ? member(source, "table") : member(parts->event, "iodebeziumtable");

	if (database == NULL || schema == NULL || table == NULL)
		return OWNER_UNNAMED;
	return bytes_equal(as_name(database), model->database) &&
				   bytes_equal(as_name(schema), model->schema) &&
				   bytes_equal(as_name(table), model->table)
			   ? OWNER_THIS_TABLE
			   : OWNER_OTHER;
}

static const char *
key_field(const RoutedTable *table)
{
	return encode_to_utf8(table->options->topics.key_field);
}

bool
record_is_of_table(const RecordCheck *check, Bytes key, Bytes value)
{
	const JsonNode *identifier;
	Parts parts;
	Owner owner;

	if (!check->model.writers.other_tables)
		return true;
	parts = read_parts(check, key, value);
	if ((owner = owner_by_value(check, &parts)) != OWNER_UNNAMED)
		return owner == OWNER_THIS_TABLE;
	identifier = member(parts.key, key_field(check->table));
	return check->keys_name_table && identifier != NULL &&
		   record_model_has_identifier(&check->model, as_name(identifier));
}

/* ---- What it shows ---- */

/* An array or an object counts as equal only if it is empty. */
static bool
is_spelt(const JsonNode *node, Bytes json)
{
	const JsonNode *other = parse(json);

	return other != NULL && other->kind == node->kind && node->children == NIL &&
		   bytes_equal(other->text, node->text);
}

static bool
is_replacement(const RoutedColumn *column, const JsonNode *node)
{
	Row row = row_create(column->position + 1);
	StringInfoData json;

	row.values[column->position] = column_mask_apply(column->mask, 0);
	row.nulls[column->position] = false;
	initStringInfo(&json);
	(void) routed_column_write(column, &row, NULL, &json);
	return is_spelt(node, (Bytes){json.data, json.len});
}

static bool
is_placeholder(const RoutedColumn *column, const JsonNode *node)
{
	StringInfoData json;

	initStringInfo(&json);
	placeholder_write_unavailable(column->encoder, &json);
	return is_spelt(node, (Bytes){json.data, json.len});
}

static bool
is_short_enough(const ColumnMask *mask, Bytes text, const Options *options)
{
	int length = mask->rule->length;
	int characters = 0;

	if (mask->is_binary)
		return text.length <= (options->values.binary_mode == BINARY_HEX
								   ? 2 * (int64) length
								   : ((int64) length + 2) / 3 * 4);
	for (int i = 0; i < text.length; i += pg_encoding_mblen(PG_UTF8, text.data + i))
		characters++;
	return characters <= length;
}

static bool
mask_could_give(const RoutedColumn *column, const JsonNode *node, const Options *options)
{
	const ColumnMask *mask = column->mask;

	if (node->kind == JSON_KIND_NULL || is_spelt(node, column->null_text) ||
		(column->is_varlena && is_placeholder(column, node)))
		return true;
	if (column_mask_ignores_value(mask))
		return is_replacement(column, node);
	if (node->kind != JSON_KIND_STRING)
		return false;
	if (mask->rule->kind == MASK_TRUNCATE)
		return is_short_enough(mask, node->text, options);
	return node->text.length == Min(2 * mask->rule->length, mask->longest) &&
		   strspn(node->text.data, "0123456789abcdef") == (size_t) node->text.length;
}

/* The columns are members of the object, with the prefix before their names. */
static bool
masks_hold(const ColumnSet *set, const JsonNode *object, const char *prefix, const Options *options)
{
	for (const RoutedColumn *column = set->columns; column < set->columns + set->count; column++)
	{
		const JsonNode *node =
			column->mask ? member(object, psprintf("%s%s", prefix, column->name)) : NULL;

		if (node != NULL && !mask_could_give(column, node, options))
			return false;
	}
	return true;
}

static bool
has_only(const JsonNode *object, List *names)
{
	ListCell *cell;

	if (object->kind != JSON_KIND_OBJECT)
		return object->kind == JSON_KIND_NULL;
	foreach (cell, object->children)
		if (index_of_name(names, ((JsonNode *) lfirst(cell))->name) < 0)
			return false;
	return true;
}

static List *
field_names(const LogicalSchema *schema)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, schema->fields)
		names = lappend(names, unconstify(char *, ((const SchemaField *) lfirst(cell))->name));
	return names;
}

/* The side is "before" or "after". */
static bool
side_fits(const Form *form, const JsonNode *envelope, const char *side)
{
	const RoutedTable *table = form->table;
	const char *delimiter = table->options->value_fields.delimiter;
	const char *name = reshaping_name(table->reshaping, side);
	const JsonNode *row = member(envelope, name);

	if (name != NULL && delimiter != NULL)
		return masks_hold(&table->row, envelope, psprintf("%s%s", name, encode_to_utf8(delimiter)),
						  table->options);
	return row == NULL || (has_only(row, field_names(form->row)) &&
						   masks_hold(&table->row, row, "", table->options));
}

static bool
value_fits(const Form *form, const JsonNode *value)
{
	if (value == NULL || !has_only(value, field_names(form->value)))
		return false;
	if (form->table->flattening != NULL)
		return masks_hold(&form->table->row, value, "", form->table->options);
	return side_fits(form, value, "before") && side_fits(form, value, "after");
}

static bool
key_fits(const RoutedTable *table, const JsonNode *key)
{
	return key != NULL &&
		   has_only(key,
					lappend(column_set_names(&table->key), unconstify(char *, key_field(table)))) &&
		   masks_hold(&table->key, key, "", table->options);
}

/* A record need not say which leaf it is of. Each may hide other columns, and have another key. */
bool
record_may_be_shown(const RecordCheck *check, Bytes key, Bytes value, int64 timestamp)
{
	Parts parts = read_parts(check, key, value);
	bool has_fitting_key = key.data == NULL;
	ListCell *cell;

	if (timestamp < check->hidden_at || owner_by_value(check, &parts) == OWNER_OTHER)
		return false;
	foreach (cell, check->forms)
	{
		const Form *form = lfirst(cell);

		if (value.data != NULL && !value_fits(form, parts.value))
			return false;
		has_fitting_key = has_fitting_key || key_fits(form->table, parts.key);
	}
	return has_fitting_key;
}
