/*
 * encoder.h
 *		An encoder's parts, and the writers that it is made of. Private to this directory.
 */
#ifndef OUTBOX_CDC_ENCODER_H
#define OUTBOX_CDC_ENCODER_H

#include "datatype/timestamp.h"
#include "fmgr.h"

#include "encode/encode.h"

#define POINT_SCHEMA "io.debezium.data.geometry.Point"

/* Shared by all the encoders within one column. */
typedef struct EncodedColumn
{
	EncodeOptions options;
	StringInfoData placeholder; /* the bytes of unavailable.value.placeholder */
	bool warned_of_loss;
	bool writing_default; /* a value that has no form then writes nothing */
} EncodedColumn;

/* The state of one call to encoder_describe(). */
typedef struct Description
{
	TypeWatch *watch;
	int parts;
} Description;

typedef void JsonWriter(ValueEncoder *encoder, Datum value, StringInfo out);
typedef void FillerWriter(ValueEncoder *encoder, StringInfo out);
typedef void Preparer(ValueEncoder *encoder);
typedef void Describer(ValueEncoder *encoder, Description *description, LogicalSchema *schema);

/* One form of one type, or of a class of types. All but the writer may be NULL. */
typedef struct TypeMapping
{
	SchemaType schema_type;
	const char *schema_name;
	JsonWriter *write_json;
	Preparer *prepare;			/* completes the schema and the writer's state */
	FillerWriter *write_filler; /* where that is not simply the type's zero */
	Describer *describe;		/* adds what other types, or DDL, contribute to the schema */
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
	bool holds_values; /* any number of other types'; set with the function */

	union
	{
		struct ArrayMetaState *element_storage;
		struct CompositeState *composite;
		struct EnumState *enumeration;
		int money_scale;
	} state;
};

/* encoder.c */
extern ValueEncoder *encoder_create_nested(const ValueEncoder *parent, Oid type, int32 typmod);
extern ValueEncoder *encoder_create_element(const ValueEncoder *array, Oid type);
extern LogicalSchema *encoder_describe_nested(ValueEncoder *encoder, Description *description);

/* Logs, once for the column, that it "has ..." something which events do not show. */
extern void encoder_warn_of_loss(ValueEncoder *encoder, const char *problem, const char *hint);

/* For a value that has no form under the options: null and a warning, or else an error. */
extern void encoder_write_unrepresentable(ValueEncoder *encoder, const char *value,
										  const char *hint, StringInfo out);

/* mapping.c */
extern const TypeMapping *mapping_choose(Oid type, int32 typmod, const ValueOptions *options);
extern const TypeMapping *mapping_of_unknown_type(void);
extern bool mapping_hides_elements(Oid element_type, const ValueOptions *options);
extern bool mapping_allows_null_elements(Oid element_type, const ValueOptions *options);

/* stand_in.c. The zero of a number or a time; returns false for other types. */
extern bool stand_in_zero(Oid type, int32 typmod, Datum *zero);
extern FillerWriter stand_in_write_epoch;
extern FillerWriter stand_in_write_empty_json;

/* settings.c. The decimal places of money under the process's own lc_monetary. */
extern int settings_money_scale(void);

/* scalar.c */
extern JsonWriter scalar_write_bool;
extern JsonWriter scalar_write_int2;
extern JsonWriter scalar_write_int4;
extern JsonWriter scalar_write_int8;
extern JsonWriter scalar_write_oid;
extern JsonWriter scalar_write_text;
extern JsonWriter scalar_write_name;
extern JsonWriter scalar_write_uuid;
extern JsonWriter scalar_write_text_form;
extern char *scalar_text_form(ValueEncoder *encoder, Datum value);

/* jsonb.c */
extern JsonWriter jsonb_write_string;

/* float.c */
extern JsonWriter float_write_float4;
extern JsonWriter float_write_float8;
extern JsonWriter float_write_java_float4;
extern JsonWriter float_write_java_float8;

/* binary.c */
extern JsonWriter binary_write_bytea;
extern JsonWriter binary_write_text_form;
extern JsonWriter binary_write_bits;
extern JsonWriter binary_write_single_bit;
extern Preparer binary_prepare;
extern Preparer binary_prepare_bits;

/* decimal.c */
extern JsonWriter decimal_write_numeric;
extern JsonWriter decimal_write_debezium_string;
extern JsonWriter decimal_write_money;
extern Preparer decimal_prepare_money;

/* big_decimal.c */
extern JsonWriter big_decimal_write_fixed;
extern JsonWriter big_decimal_write_variable;
extern JsonWriter big_decimal_write_double;
extern Preparer big_decimal_prepare_fixed;
extern Preparer big_decimal_prepare_variable;

/* iso8601.c */
extern JsonWriter iso8601_write_date;
extern JsonWriter iso8601_write_time;
extern JsonWriter iso8601_write_timetz;
extern JsonWriter iso8601_write_timestamp;
extern JsonWriter iso8601_write_timestamptz;
extern JsonWriter iso8601_write_interval;
extern JsonWriter iso8601_write_padded_timestamptz;
extern JsonWriter iso8601_write_utc_date;
extern JsonWriter iso8601_write_utc_time;
extern JsonWriter iso8601_write_utc_timetz;
extern JsonWriter iso8601_write_utc_timestamp;
extern void iso8601_write_connect_header(StringInfo out, Timestamp timestamp);

/* epoch.c */
extern JsonWriter epoch_write_days;
extern JsonWriter epoch_write_time_millis;
extern JsonWriter epoch_write_time_micros;
extern JsonWriter epoch_write_time_nanos;
extern JsonWriter epoch_write_millis;
extern JsonWriter epoch_write_micros;
extern JsonWriter epoch_write_nanos;
extern JsonWriter epoch_write_connect_date;
extern JsonWriter epoch_write_connect_time;
extern JsonWriter epoch_write_connect_timestamp;

/* duration.c */
extern JsonWriter duration_write_micros;
extern JsonWriter duration_write_string;

/* geometry.c */
extern JsonWriter geometry_write_point;
extern JsonWriter geometry_write_circle;
extern JsonWriter geometry_write_line;
extern JsonWriter geometry_write_box;
extern JsonWriter geometry_write_lseg;
extern JsonWriter geometry_write_path;
extern JsonWriter geometry_write_polygon;
extern JsonWriter geometry_write_postgis;
extern FillerWriter geometry_write_filler;
extern Preparer geometry_prepare_point;
extern Preparer geometry_prepare_circle;
extern Preparer geometry_prepare_line;
extern Preparer geometry_prepare_shape;
extern Preparer geometry_prepare_geography;

/* hstore.c */
extern JsonWriter hstore_write_map;
extern JsonWriter hstore_write_string;
extern Preparer hstore_prepare_map;

/* vector.c */
extern JsonWriter vector_write_dense;
extern JsonWriter vector_write_sparse;
extern Preparer vector_prepare_doubles;
extern Preparer vector_prepare_floats;
extern Preparer vector_prepare_sparse;

/* array.c */
extern JsonWriter array_write_json;
extern Preparer array_prepare;
extern Describer array_describe;

/* composite.c */
extern JsonWriter composite_write_json;
extern Preparer composite_prepare;
extern Describer composite_describe;

/* enum.c */
extern JsonWriter enum_write_json;
extern Preparer enum_prepare;
extern Describer enum_describe;

#endif
