/*
 * stand_in.c
 *		What is written where the WAL has no value: for unchanged TOAST, and as a filler.
 *
 * Debezium has a stand-in for unchanged TOAST in only some types, and writes null in the others,
 * which tells a consumer to erase the value. Here every type has one.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/md5.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/uuid.h"

#include "encode/encoder.h"
#include "encode/json.h"

typedef void SchemaWriter(const LogicalSchema *schema, const StringInfoData *placeholder,
						  StringInfo out);

static bool
is_float(SchemaType type)
{
	return type == SCHEMA_FLOAT32 || type == SCHEMA_FLOAT64;
}

static void
write_fields(const LogicalSchema *schema, SchemaWriter *write_field,
			 const StringInfoData *placeholder, StringInfo out)
{
	ListCell *cell;

	check_stack_depth();
	json_write_char(out, '{');
	foreach (cell, schema->fields)
	{
		const SchemaField *field = lfirst(cell);

		if (foreach_current_index(cell) > 0)
			json_write_char(out, ',');
		json_write_utf8(out, field->name, (int) strlen(field->name));
		json_write_char(out, ':');
		write_field(field->schema, placeholder, out);
	}
	json_write_char(out, '}');
}

/* A SchemaWriter of the least that the schema allows. */
static void
write_emptiest(const LogicalSchema *schema, const StringInfoData *placeholder, StringInfo out)
{
	if (schema->optional)
		json_write_literal(out, "null");
	else if (schema_type_is_number(schema->type))
		appendStringInfoString(out, is_float(schema->type) ? "0.0" : "0");
	else if (schema->type == SCHEMA_BOOLEAN)
		json_write_literal(out, "false");
	else if (schema->type == SCHEMA_STRUCT)
		write_fields(schema, write_emptiest, placeholder, out);
	else if (schema->type == SCHEMA_MAP && schema->keys->type == SCHEMA_STRING)
		json_write_literal(out, "{}");
	else if (schema->type == SCHEMA_MAP || schema->type == SCHEMA_ARRAY)
		json_write_literal(out, "[]");
	else
		json_write_literal(out, "\"\"");
}

static void
write_placeholder_map(const StringInfoData *placeholder, StringInfo out)
{
	json_write_char(out, '{');
	json_write_utf8(out, placeholder->data, placeholder->len);
	json_write_char(out, ':');
	json_write_utf8(out, placeholder->data, placeholder->len);
	json_write_char(out, '}');
}

/* A SchemaWriter that puts the placeholder wherever the schema has room for it. */
static void
write_fitted(const LogicalSchema *schema, const StringInfoData *placeholder, StringInfo out)
{
	check_stack_depth();
	if (schema->type == SCHEMA_STRING)
		json_write_utf8(out, placeholder->data, placeholder->len);
	else if (schema->type == SCHEMA_BYTES)
		json_write_base64(out, placeholder->data, placeholder->len);
	else if (is_float(schema->type))
		json_write_literal(out, "\"NaN\"");
	else if (schema->type == SCHEMA_STRUCT)
		write_fields(schema, write_fitted, placeholder, out);
	else if (schema->type == SCHEMA_MAP && schema->keys->type == SCHEMA_STRING)
		write_placeholder_map(placeholder, out);
	else if (schema->type != SCHEMA_ARRAY)
		write_emptiest(schema, placeholder, out);
	else if (schema_type_is_number(schema->items->type))
	{
		/* Java's bytes are signed. */
		for (int i = 0; i < placeholder->len; i++)
			appendStringInfo(out, "%c%d%s", i == 0 ? '[' : ',', (int8) placeholder->data[i],
							 is_float(schema->items->type) ? ".0" : "");
		json_write_char(out, ']');
	}
	else
	{
		json_write_char(out, '[');
		write_fitted(schema->items, placeholder, out);
		json_write_char(out, ']');
	}
}

/* The placeholder's version 3 UUID. Returns false where MD5 is forbidden. */
static bool
write_placeholder_uuid(ValueEncoder *encoder, const StringInfoData *placeholder, StringInfo out)
{
	const char *problem;
	pg_uuid_t uuid;

	if (!pg_md5_binary(placeholder->data, placeholder->len, uuid.data, &problem))
		return false;
	uuid.data[6] = (uuid.data[6] & 0x0F) | 0x30;
	uuid.data[8] = (uuid.data[8] & 0x3F) | 0x80;
	scalar_write_uuid(encoder, UUIDPGetDatum(&uuid), out);
	return true;
}

void
encoder_write_unavailable_json(ValueEncoder *encoder, StringInfo out)
{
	const EncodeOptions *options = &encoder->column->options;
	const StringInfoData *placeholder = &encoder->column->placeholder;
	bool like_debezium = options->values.datatype_mode == DATATYPES_DEBEZIUM;
	bool must_fit = like_debezium || options->target == TARGET_JSON_WITH_SCHEMA;
	SchemaType type = encoder->schema.type;

	check_stack_depth();

	if (encoder->element != NULL &&
		!(must_fit && schema_type_is_number(encoder->element->schema.type)))
	{
		json_write_char(out, '[');
		encoder_write_unavailable_json(encoder->element, out);
		json_write_char(out, ']');
	}
	else if (encoder->is_binary && options->values.binary_mode != BINARY_HEX)
		json_write_binary(out, placeholder->data, placeholder->len, options->values.binary_mode);
	else if (encoder->write_json == hstore_write_string)
	{
		StringInfoData object;

		initStringInfo(&object);
		write_placeholder_map(placeholder, &object);
		json_write_utf8(out, object.data, object.len);
	}
	else if (type != SCHEMA_STRING && (must_fit || type == SCHEMA_BYTES || type == SCHEMA_MAP))
		write_fitted(encoder_describe(encoder, NULL), placeholder, out);
	else if (!(like_debezium && encoder->type == UUIDOID &&
			   write_placeholder_uuid(encoder, placeholder, out)))
		json_write_utf8(out, placeholder->data, placeholder->len);
}

bool
stand_in_zero(Oid type, int32 typmod, Datum *zero)
{
	const char *text;
	Oid function;
	Oid parameter;

	switch (type)
	{
		case NUMERICOID:
		case MONEYOID:
		case INTERVALOID:
			text = "0";
			break;
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			text = "epoch";
			break;
		case TIMEOID:
		case TIMETZOID:
			text = "00:00:00+00";
			break;
		default:
			return false;
	}
	getTypeInputInfo(type, &function, &parameter);
	*zero = OidInputFunctionCall(function, pstrdup(text), parameter, typmod);
	return true;
}

/* Unlike a value, this filler is not padded. */
void
stand_in_write_epoch(ValueEncoder *encoder, StringInfo out)
{
	iso8601_write_timestamptz(encoder, TimestampTzGetDatum(SetEpochTimestamp()), out);
}

void
stand_in_write_empty_json(ValueEncoder *encoder, StringInfo out)
{
	json_write_literal(out, "\"{}\"");
}

void
encoder_write_filler_json(ValueEncoder *encoder, TypeWatch *watch, StringInfo out)
{
	Datum zero;

	if (encoder->mapping->write_filler != NULL)
		encoder->mapping->write_filler(encoder, out);
	else if (stand_in_zero(encoder->type, encoder->typmod, &zero))
		encoder->write_json(encoder, zero, out);
	else
		write_emptiest(encoder->schema.type == SCHEMA_STRUCT ? encoder_describe(encoder, watch)
															 : &encoder->schema,
					   NULL, out);
}
