/*
 * encoder.h
 *		A column's logical schema and the writers of its values. Private to this directory.
 */
#ifndef OUTBOX_CDC_ENCODER_H
#define OUTBOX_CDC_ENCODER_H

#include "fmgr.h"

#include "encode/encode.h"

/* Kafka Connect's physical types. */
typedef enum SchemaType
{
	SCHEMA_BOOLEAN,
	SCHEMA_INT16,
	SCHEMA_INT32,
	SCHEMA_INT64,
	SCHEMA_FLOAT32,
	SCHEMA_FLOAT64,
	SCHEMA_STRING,
	SCHEMA_BYTES,
	SCHEMA_ARRAY,
	SCHEMA_STRUCT
} SchemaType;

typedef struct SchemaField
{
	int attribute_index; /* in the composite type's descriptor, which has dropped ones too */
	char *json_key;		 /* the quoted name and a colon */
	int json_key_length;
	ValueEncoder *encoder;
} SchemaField;

/* What a value is to a consumer, in any format. */
typedef struct LogicalSchema
{
	SchemaType type;
	const char *name; /* what the type stands for, or NULL if just itself */
	int32 typmod;	  /* the parameters: declared length, precision or scale, or -1 */
	bool optional;

	ValueEncoder *element; /* of an array */

	/* Of a struct, as of the last value written: ALTER TYPE changes them. */
	SchemaField *fields;
	int field_count;
} LogicalSchema;

typedef void JsonWriter(ValueEncoder *encoder, Datum value, StringInfo out);

struct ValueEncoder
{
	JsonWriter *write_json;
	LogicalSchema schema;
	Oid type; /* never a domain */

	/* Shared by all the encoders within one column. The placeholder is in UTF-8 by now. */
	const EncodeOptions *options;

	/* What the writer prepared, if anything. */
	union
	{
		FmgrInfo *output_function;
		struct ArrayMetaState *element_storage;
		struct CompositeState *composite;
		struct EnumState *enumeration;
	} state;
};

/* encoder.c */
extern ValueEncoder *encoder_create_nested(const ValueEncoder *parent, Oid type, int32 typmod);

/* scalar.c */
extern JsonWriter scalar_write_bool;
extern JsonWriter scalar_write_int2;
extern JsonWriter scalar_write_int4;
extern JsonWriter scalar_write_int8;
extern JsonWriter scalar_write_oid;
extern JsonWriter scalar_write_float4;
extern JsonWriter scalar_write_float8;
extern JsonWriter scalar_write_text;
extern JsonWriter scalar_write_name;
extern JsonWriter scalar_write_bytea;
extern JsonWriter scalar_write_uuid;
extern JsonWriter scalar_write_text_form;
extern void scalar_prepare_text_form(ValueEncoder *encoder);

/* decimal.c */
extern JsonWriter decimal_write_numeric;
extern JsonWriter decimal_write_money;

/* iso8601.c */
extern JsonWriter iso8601_write_date;
extern JsonWriter iso8601_write_time;
extern JsonWriter iso8601_write_timetz;
extern JsonWriter iso8601_write_timestamp;
extern JsonWriter iso8601_write_timestamptz;
extern JsonWriter iso8601_write_interval;

/* array.c */
extern JsonWriter array_write_json;
extern void array_prepare(ValueEncoder *encoder);

/* composite.c */
extern JsonWriter composite_write_json;
extern void composite_prepare(ValueEncoder *encoder);

/* enum.c */
extern JsonWriter enum_write_json;
extern void enum_prepare(ValueEncoder *encoder);

#endif
