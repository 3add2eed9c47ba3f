/*
 * record_owner.c
 *		Tells a table's records from the others in its topic, by the names in their keys and values.
 */
#include "postgres.h"

#include "compare/record_model.h"
#include "compare/row_reader.h"
#include "encode/json_reader.h"
#include "encode/json_scanner.h"
#include "monitor/record_owner.h"

struct RecordOwner
{
	const RoutedTable *table;
	RecordModel model;
	RowReader *key_reader;
	RecordPrinter *printer;
	bool keys_name_table;
};

static void
refuse(const ViewedTable *table, const char *reason)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("cannot show the records of %s in Kafka", table->name),
		errdetail_internal("%s", reason),
		errhint("cdc_preview() shows what rows become, and a Kafka consumer what a topic has."));
}

RecordOwner *
record_owner_create(const ViewedTable *table, const RoutedTable *routed, RecordPrinter *printer)
{
	RecordOwner *owner = palloc(sizeof(RecordOwner));
	const RecordModel *model = &owner->model;
	bool values_name_table;

	*owner =
		(RecordOwner){routed, record_model_create(routed, table->capture, table->database_name),
					  row_reader_create(routed, table->capture, table->database_name), printer};
	values_name_table = (model->layers & (LAYER_ENVELOPE | LAYER_TEXT)) == LAYER_ENVELOPE &&
						model->source_field.data != NULL;

	/* A regular expression may give several tables the same name in keys. */
	owner->keys_name_table =
		model->key_names_table && routed->options->topics.key_field_regex == NULL;
	if (model->writers.other_pipelines)
		refuse(table, "Another pipeline may write to the same topic, with other masks.");
	if (model->writers.other_tables && !owner->keys_name_table && !values_name_table)
		refuse(table, "It shares its topic, and neither keys nor values say whose they are.");
	return owner;
}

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

static bool
has_name(const JsonNode *node, Bytes name)
{
	return node != NULL && bytes_equal(as_name(node), name);
}

/* Returns the object whose members name the table, and sets what their names begin with. */
static const JsonNode *
source_of(const RecordOwner *owner, Bytes bytes, const char **prefix)
{
	int layers = owner->model.layers;
	const JsonNode *value = parse(record_printer_decode(owner->printer, bytes, NULL));

	*prefix = "iodebezium";
	if ((layers & LAYER_CLOUDEVENT) && member(value, "specversion") != NULL)
	{
		if (member(value, "iodebeziumtable") != NULL)
			return value;
		value = member(value, "data");
	}
	*prefix = "";
	if ((layers & LAYER_WRAPPER) && member(value, "schema") != NULL &&
		list_length(value->children) == 2)
		value = member(value, "payload");
	return (layers & LAYER_ENVELOPE)
			   ? member(value, reshaping_name(owner->table->reshaping, "source"))
			   : NULL;
}

/* Even in a topic of the table's own, a value may name another database's table. */
bool
record_is_of_table(const RecordOwner *owner, Bytes key, Bytes value)
{
	const RecordModel *model = &owner->model;
	const char *prefix;
	const JsonNode *source = source_of(owner, value, &prefix);
	const JsonNode *table = member(source, psprintf("%stable", prefix));
	const JsonNode *identifier;

	if (table != NULL)
		return has_name(table, model->table) &&
			   has_name(member(source, psprintf("%sschema", prefix)), model->schema) &&
			   has_name(member(source, psprintf("%sdb", prefix)), model->database);
	if (!model->writers.other_tables)
		return true;
	identifier = member(parse(row_reader_key_as_json(owner->key_reader, key)),
						encode_to_utf8(owner->table->options->topics.key_field));
	return owner->keys_name_table && identifier != NULL &&
		   record_model_has_identifier(model, as_name(identifier));
}
