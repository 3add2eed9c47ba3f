/*
 * body.c
 *		Writes an outbox event's key and value as the chosen converters would.
 *
 * An expanded payload's schema is known only once the payload has been read. So the JSON is written
 * first, by functions that return its schema, and the wrapper is put around it afterwards.
 */
#include "postgres.h"

#include "encode/json.h"
#include "encode/json_expand.h"
#include "encode/json_infer.h"
#include "outbox/body.h"

static BytesForm
plain_form(const OutboxField *field)
{
	if (field->kind & (FIELD_JSON | FIELD_JSONB))
		return FORM_JSON;
	return outbox_field_is_binary(field) ? FORM_BINARY : FORM_TEXT;
}

/* Adds the wrapper if the field was bound with one. The schema may be another than the field's. */
static Bytes
finish_json(const OutboxField *field, const LogicalSchema *schema, StringInfo json)
{
	StringInfoData wrapped;

	if (escapes_astral(field->options))
		json_escape_astral(json, 0);
	if (field->schema == NULL)
		return (Bytes){json->data, json->len};

	initStringInfo(&wrapped);
	if (schema == field->schema)
		json_write_raw(&wrapped, field->wrapper.data, field->wrapper.length);
	else
		connect_begin_wrapper(schema, &wrapped);
	json_write_raw(&wrapped, json->data, json->len);
	json_write_char(&wrapped, '}');
	pfree(json->data);
	return (Bytes){wrapped.data, wrapped.len};
}

void
outbox_build_key(const OutboxShape *shape, const Row *row, Record *record)
{
	OutboxField *key = shape->key;
	StringInfoData json;

	if (key->options->outbox.key_converter != CONVERTER_JSON)
	{
		record->key = outbox_field_plain(key, row);
		record->key_form = plain_form(key);
		return;
	}
	initStringInfo(&json);
	record->key = finish_json(key, outbox_field_write_json(key, row, &json), &json);
	record->key_form = FORM_JSON;
}

static bool
is_empty(const OutboxField *field, Bytes payload)
{
	for (int i = 0; i < payload.length; i++)
		if (field->kind == FIELD_BYTEA || (unsigned char) payload.data[i] > ' ')
			return false;
	return true;
}

/* Returns false, having appended nothing, if the payload stays a string. */
static bool
write_expanded(const OutboxField *field, Bytes payload, LogicalSchema **schema, StringInfo out)
{
	const Options *options = field->options;
	bool like_debezium = options->values.datatype_mode == DATATYPES_DEBEZIUM;

	if (!options->outbox.expand_json || payload.length == 0 || field->kind == FIELD_BYTEA)
		return false;
	if (!like_debezium && field->schema == NULL)
		return json_expand(payload, &options->outbox, out);

	/* Debezium expands only an object, and only with no blank before it. */
	if (like_debezium ? payload.data[0] != '{' : !json_is_container(payload))
		return false;
	*schema = json_infer(payload, field->as_json.name, options, out);
	return *schema != NULL;
}

static LogicalSchema *
write_payload(const OutboxField *field, const Row *row, Bytes payload, StringInfo out)
{
	LogicalSchema *schema = NULL;

	if (write_expanded(field, payload, &schema, out))
		return schema;
	if (field->kind != FIELD_JSONB || payload.data == NULL)
		return outbox_field_write_json(field, row, out);

	/* Turning jsonb into text is most of an event's cost, and has been done already. */
	json_write_utf8(out, payload.data, payload.length);
	return field->schema;
}

static LogicalSchema *
envelope_schema(const OutboxShape *shape, const Row *row, Bytes route)
{
	LogicalSchema *schema = schema_create(SCHEMA_STRUCT, SCHEMA_REQUIRED);

	schema->name = shape->schema_prefix == NULL
					   ? pnstrdup(route.data, route.length)
					   : psprintf("%s%.*s.Value", shape->schema_prefix, route.length, route.data);
	if (!outbox_field_is_null(shape->schema_version, row))
	{
		int64 version = outbox_field_integer(shape->schema_version, row);

		schema->version = (int) version;
		schema->has_version = schema->version == version;
	}
	return schema;
}

static LogicalSchema *
write_envelope(const OutboxShape *shape, const Row *row, Bytes route, Bytes payload, StringInfo out)
{
	LogicalSchema *schema = shape->payload->schema ? envelope_schema(shape, row, route) : NULL;
	LogicalSchema *part;
	ListCell *cell;

	json_write_literal(out, "{\"" ENVELOPE_PAYLOAD "\":");
	part = write_payload(shape->payload, row, payload, out);
	if (schema != NULL)
		schema_add_field(schema, ENVELOPE_PAYLOAD, part);
	foreach (cell, shape->in_envelope)
	{
		const PlacedField *placed = lfirst(cell);

		json_write_char(out, ',');
		json_write_utf8(out, placed->name.data, placed->name.length);
		json_write_char(out, ':');
		part = outbox_field_write_json(placed->field, row, out);
		if (schema != NULL)
			schema_add_field(schema, placed->name.data, part);
	}
	json_write_char(out, '}');
	return schema;
}

void
outbox_build_value(const OutboxShape *shape, const Row *row, Bytes route, Record *record)
{
	OutboxField *field = shape->payload;
	const OutboxOptions *options = &field->options->outbox;
	Bytes payload = outbox_field_plain(field, row);
	bool is_tombstone = options->tombstone_on_empty && is_empty(field, payload);
	LogicalSchema *schema = NULL;
	StringInfoData json;

	record->value_form = plain_form(field);
	record->value = is_tombstone ? BYTES_NULL : payload;
	if (is_tombstone || (shape->in_envelope == NIL && options->value_converter != CONVERTER_JSON &&
						 !options->expand_json))
		return;

	initStringInfo(&json);
	if (shape->in_envelope != NIL)
		schema = write_envelope(shape, row, route, payload, &json);
	else if (options->value_converter == CONVERTER_JSON)
		schema = write_payload(field, row, payload, &json);
	else if (!write_expanded(field, payload, &schema, &json))
		return;
	record->value = finish_json(field, schema, &json);
	record->value_form = FORM_JSON;
}
