/*
 * encoder.c
 *		Chooses the logical schema and the writer for a PostgreSQL type.
 *
 * This is the only place that knows which type is written how. A type that it does not know is
 * written in its text form, so no column is ever left out.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "encode/encoder.h"
#include "encode/json.h"

typedef struct TypeMapping
{
	Oid type; /* InvalidOid in the mapping of a whole class of types */
	SchemaType schema_type;
	const char *schema_name;
	JsonWriter *write_json;
	void (*prepare)(ValueEncoder *encoder);
} TypeMapping;

/* A schema has Debezium's name only where a reader of that schema can read our values. */
static const TypeMapping builtin_mappings[] = {
	{BOOLOID, SCHEMA_BOOLEAN, NULL, scalar_write_bool},
	{INT2OID, SCHEMA_INT16, NULL, scalar_write_int2},
	{INT4OID, SCHEMA_INT32, NULL, scalar_write_int4},
	{INT8OID, SCHEMA_INT64, NULL, scalar_write_int8},
	{OIDOID, SCHEMA_INT64, NULL, scalar_write_oid},
	{FLOAT4OID, SCHEMA_FLOAT32, NULL, scalar_write_float4},
	{FLOAT8OID, SCHEMA_FLOAT64, NULL, scalar_write_float8},
	{NUMERICOID, SCHEMA_STRING, "outbox_cdc.Decimal", decimal_write_numeric},
	{MONEYOID, SCHEMA_STRING, "outbox_cdc.Decimal", decimal_write_money},
	{TEXTOID, SCHEMA_STRING, NULL, scalar_write_text},
	{VARCHAROID, SCHEMA_STRING, NULL, scalar_write_text},
	{BPCHAROID, SCHEMA_STRING, NULL, scalar_write_text},
	{NAMEOID, SCHEMA_STRING, NULL, scalar_write_name},
	{BYTEAOID, SCHEMA_BYTES, NULL, scalar_write_bytea},
	{UUIDOID, SCHEMA_STRING, "io.debezium.data.Uuid", scalar_write_uuid},
	{JSONOID, SCHEMA_STRING, "io.debezium.data.Json", scalar_write_text},
	{JSONBOID, SCHEMA_STRING, "io.debezium.data.Json", scalar_write_text_form,
	 scalar_prepare_text_form},
	/* Stored XML may declare an encoding that it no longer has; the text form omits that. */
	{XMLOID, SCHEMA_STRING, "io.debezium.data.Xml", scalar_write_text_form,
	 scalar_prepare_text_form},
	{DATEOID, SCHEMA_STRING, "outbox_cdc.Date", iso8601_write_date},
	{TIMEOID, SCHEMA_STRING, "outbox_cdc.Time", iso8601_write_time},
	{TIMETZOID, SCHEMA_STRING, "io.debezium.time.ZonedTime", iso8601_write_timetz},
	{TIMESTAMPOID, SCHEMA_STRING, "outbox_cdc.Timestamp", iso8601_write_timestamp},
	{TIMESTAMPTZOID, SCHEMA_STRING, "io.debezium.time.ZonedTimestamp", iso8601_write_timestamptz},
	{INTERVALOID, SCHEMA_STRING, "outbox_cdc.Interval", iso8601_write_interval},
};

static const TypeMapping array_mapping = {InvalidOid, SCHEMA_ARRAY, NULL, array_write_json,
										  array_prepare};
static const TypeMapping composite_mapping = {InvalidOid, SCHEMA_STRUCT, NULL, composite_write_json,
											  composite_prepare};
static const TypeMapping enum_mapping = {InvalidOid, SCHEMA_STRING, "io.debezium.data.Enum",
										 enum_write_json, enum_prepare};
static const TypeMapping text_form_mapping = {InvalidOid, SCHEMA_STRING, NULL,
											  scalar_write_text_form, scalar_prepare_text_form};

/* int2vector and oidvector have elements too, but are not their element's array type. */
static bool
is_array_type(Oid type)
{
	Oid element_type = get_element_type(type);

	return OidIsValid(element_type) && get_array_type(element_type) == type;
}

static const TypeMapping *
choose_mapping(Oid type)
{
	for (int i = 0; i < lengthof(builtin_mappings); i++)
	{
		if (builtin_mappings[i].type == type)
			return &builtin_mappings[i];
	}

	switch (get_typtype(type))
	{
		case TYPTYPE_COMPOSITE:
			return &composite_mapping;
		case TYPTYPE_ENUM:
			return &enum_mapping;
		default:
			return is_array_type(type) ? &array_mapping : &text_form_mapping;
	}
}

static ValueEncoder *
build_encoder(Oid type, int32 typmod, bool nullable, const EncodeOptions *options)
{
	ValueEncoder *encoder = palloc0(sizeof(ValueEncoder));
	const TypeMapping *mapping;

	/* Arrays of domains over arrays nest without limit. */
	check_stack_depth();

	encoder->type = getBaseTypeAndTypmod(type, &typmod);
	encoder->options = options;

	mapping = choose_mapping(encoder->type);
	encoder->write_json = mapping->write_json;
	encoder->schema.type = mapping->schema_type;
	encoder->schema.name = mapping->schema_name;
	encoder->schema.typmod = typmod;
	encoder->schema.optional = nullable;
	if (mapping->prepare != NULL)
		mapping->prepare(encoder);

	return encoder;
}

ValueEncoder *
encoder_create(Oid type, int32 typmod, bool nullable, const EncodeOptions *options)
{
	EncodeOptions *copy = palloc(sizeof(EncodeOptions));

	*copy = *options;
	copy->unavailable_placeholder = encode_to_utf8(options->unavailable_placeholder);

	return build_encoder(type, typmod, nullable, copy);
}

/* For an element or an attribute. No constraint reliably keeps nulls out of those. */
ValueEncoder *
encoder_create_nested(const ValueEncoder *parent, Oid type, int32 typmod)
{
	return build_encoder(type, typmod, true, parent->options);
}

void
encoder_write_json(ValueEncoder *encoder, Datum value, StringInfo out)
{
	encoder->write_json(encoder, value, out);
}

void
encoder_write_unavailable_json(ValueEncoder *encoder, StringInfo out)
{
	const char *placeholder = encoder->options->unavailable_placeholder;

	check_stack_depth();

	switch (encoder->schema.type)
	{
		case SCHEMA_ARRAY:
			json_write_char(out, '[');
			encoder_write_unavailable_json(encoder->schema.element, out);
			json_write_char(out, ']');
			break;
		case SCHEMA_BYTES:
			json_write_base64(out, placeholder, strlen(placeholder));
			break;
		default:
			json_write_utf8(out, placeholder, strlen(placeholder));
			break;
	}
}
