/*
 * writer.h
 *		What the writers of all types share: the encoder that they are given, and their mappings.
 *
 * A writer appends one value as JSON. Each family of types has a file of writers, which exports
 * only the mappings that name them. Nothing outside this folder looks into an encoder.
 */
#ifndef OUTBOX_CDC_ENCODE_WRITER_H
#define OUTBOX_CDC_ENCODE_WRITER_H

#include "fmgr.h"

#include "encode/json_writer.h"
#include "encode/schema.h"

/* Returns a TypeMapping with static storage, so that encoders can point to it. */
#define RETURN_MAPPING(...)                                                                        \
	do                                                                                             \
	{                                                                                              \
		static const TypeMapping mapping = {__VA_ARGS__};                                          \
		return &mapping;                                                                           \
	} while (0)

typedef struct EncodeOptions
{
	ValueOptions values;
	int field_name_adjustment;
	EncodeTarget target;
	const char *column; /* for messages, such as: column "a" of table public.t */
} EncodeOptions;

typedef struct ValueEncoder ValueEncoder;

/* Shared by all the encoders within one column. */
typedef struct EncodedColumn
{
	EncodeOptions options;
	Bytes placeholder; /* the bytes of unavailable.value.placeholder */
	bool warned_of_loss;
	bool writing_default; /* a value that has no form then writes nothing */
} EncodedColumn;

/* The state of one call to encoder_describe(). */
typedef struct Description
{
	TypeWatch *watch;
	int schemas; /* how many it has made */
} Description;

typedef void JsonWriter(ValueEncoder *encoder, Datum value, StringInfo out);
typedef void FillerWriter(ValueEncoder *encoder, StringInfo out);
typedef void Preparer(ValueEncoder *encoder);
typedef void Describer(ValueEncoder *encoder, Description *description, LogicalSchema *schema);

/* One form of one type, or of a class of types. The callbacks other than the writer may be NULL. */
typedef struct TypeMapping
{
	SchemaType schema_type;
	const char *schema_name;
	JsonWriter *write_json;
	Preparer *prepare;			/* completes the schema and the writer's state */
	FillerWriter *write_filler; /* where that is not simply the type's zero */
	Describer *describe;		/* adds what other types, or DDL, contribute to the schema */
	bool is_map_in_string;		/* the value is a JSON object inside a string */
} TypeMapping;

struct ValueEncoder
{
	JsonWriter *write_json;
	const TypeMapping *mapping;
	EncodedColumn *column;
	Oid type; /* never a domain */
	int32 typmod;
	bool is_varlena;
	LogicalSchema schema;  /* without what the mapping's describer adds */
	bool is_binary;		   /* follows binary.handling.mode */
	ValueEncoder *element; /* of a PostgreSQL array */
	FmgrInfo output_function;
	bool holds_values; /* the type is a container; set together with output_function */

	union
	{
		struct ArrayMetaState *element_storage;
		struct CompositeState *composite;
		struct EnumState *enumeration;
		int money_scale;
	} state;
};

/* Returns what the type's output function gives for the value, unless that would be too large. */
extern char *writer_text_form(ValueEncoder *encoder, Datum value);

/* Logs, once for the column, that it "has ..." something which events do not show. */
extern void writer_warn_of_loss(ValueEncoder *encoder, const char *problem, const char *hint);

/*
 * Deals with a value that has no form under the options. If its schema is optional, this warns and
 * writes null. Otherwise it raises an error.
 */
extern void writer_write_unrepresentable(ValueEncoder *encoder, const char *value, const char *hint,
										 StringInfo out);

#endif
