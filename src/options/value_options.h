/*
 * value_options.h
 *		The options that choose a column's logical schema and the form of its values.
 *
 * Each enum is in the order of its option's choices.
 */
#ifndef OUTBOX_CDC_OPTIONS_VALUE_OPTIONS_H
#define OUTBOX_CDC_OPTIONS_VALUE_OPTIONS_H

/* A placeholder that starts with this gives its bytes in hexadecimal. */
#define HEX_PLACEHOLDER_PREFIX "hex:"

typedef enum BinaryMode
{
	BINARY_BYTES,
	BINARY_BASE64,
	BINARY_BASE64_URL_SAFE,
	BINARY_HEX,
} BinaryMode;

typedef enum DatatypeMode
{
	DATATYPES_LOSSLESS,
	DATATYPES_DEBEZIUM,
} DatatypeMode;

typedef enum DecimalFormat
{
	DECIMAL_FORMAT_BASE64,
	DECIMAL_FORMAT_NUMERIC,
} DecimalFormat;

typedef enum DecimalMode
{
	DECIMAL_LOSSLESS,
	DECIMAL_PRECISE,
	DECIMAL_DOUBLE,
	DECIMAL_STRING,
} DecimalMode;

typedef enum HstoreMode
{
	HSTORE_LOSSLESS,
	HSTORE_JSON,
	HSTORE_MAP,
} HstoreMode;

typedef enum IntervalMode
{
	INTERVAL_LOSSLESS,
	INTERVAL_NUMERIC,
	INTERVAL_STRING,
} IntervalMode;

typedef enum TimeMode
{
	TIME_LOSSLESS,
	TIME_ADAPTIVE,
	TIME_ADAPTIVE_TIME_MICROSECONDS,
	TIME_MICROSECONDS,
	TIME_NANOSECONDS,
	TIME_CONNECT,
	TIME_ISOSTRING,
} TimeMode;

typedef struct ValueOptions
{
	int binary_mode;
	int datatype_mode;
	int decimal_format;
	int decimal_mode;
	int hstore_mode;
	int interval_mode;
	int time_mode;
	int money_fraction_digits;
	bool include_unknown_types;
	const char *unavailable_placeholder; /* in the database's encoding */
} ValueOptions;

#endif
