/*
 * form.c
 *		Reads a value's meaning from its PostgreSQL type, and its spelling from its logical schema.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "datatype/timestamp.h"

#include "describe/form.h"
#include "encode/decimal.h"

#define DATA "io.debezium.data."
#define TIME "io.debezium.time."
#define CONNECT "org.apache.kafka.connect.data."
#define OURS "outbox_cdc."

/* Money is a 64-bit count. */
#define MONEY_DIGITS 19

#define MILLISECOND_PLACES 3

#define SINCE_1970 " since 1970, by time.precision.mode"
#define SINCE_MIDNIGHT " since midnight, by time.precision.mode"
#define WITH_A_Z "ISO 8601 with a Z, by time.precision.mode"

static const struct
{
	const char *name;
	ValueForm form;
} named_forms[] = {
	{OURS "Date", {MEANS_DATE}},
	{OURS "Time", {MEANS_TIME}},
	{OURS "Timestamp", {MEANS_TIMESTAMP}},
	{OURS "Interval", {MEANS_INTERVAL}},
	{TIME "ZonedTime", {MEANS_TIMETZ}},
	{TIME "ZonedTimestamp", {MEANS_TIMESTAMPTZ}},
	{TIME "Interval", {MEANS_INTERVAL}},
	{DATA "Json", {MEANS_JSON}},
	{DATA "Uuid", {MEANS_UUID}},

	{CONNECT "Date", {MEANS_DATE, SPELT_IN_DAYS, true, .note = "days" SINCE_1970}},
	{CONNECT "Time", {MEANS_TIME, SPELT_IN_MILLIS, true, .note = "milliseconds" SINCE_MIDNIGHT}},
	{CONNECT "Timestamp",
	 {MEANS_TIMESTAMP, SPELT_IN_MILLIS, true, .note = "milliseconds" SINCE_1970}},
	{TIME "Date", {MEANS_DATE, SPELT_IN_DAYS, .note = "days" SINCE_1970}},
	{TIME "Time", {MEANS_TIME, SPELT_IN_MILLIS, .note = "milliseconds" SINCE_MIDNIGHT}},
	{TIME "Timestamp", {MEANS_TIMESTAMP, SPELT_IN_MILLIS, .note = "milliseconds" SINCE_1970}},

	{TIME "MicroTime", {MEANS_TIME, SPELT_OTHERWISE, .note = "microseconds" SINCE_MIDNIGHT}},
	{TIME "NanoTime", {MEANS_TIME, SPELT_OTHERWISE, .note = "nanoseconds" SINCE_MIDNIGHT}},
	{TIME "MicroTimestamp", {MEANS_TIMESTAMP, SPELT_OTHERWISE, .note = "microseconds" SINCE_1970}},
	{TIME "NanoTimestamp", {MEANS_TIMESTAMP, SPELT_OTHERWISE, .note = "nanoseconds" SINCE_1970}},
	{TIME "IsoDate", {MEANS_DATE, SPELT_OTHERWISE, .note = WITH_A_Z}},
	{TIME "IsoTime", {MEANS_TIME, SPELT_OTHERWISE, .note = WITH_A_Z}},
	{TIME "IsoTimestamp", {MEANS_TIMESTAMP, SPELT_OTHERWISE, .note = WITH_A_Z}},
	{TIME "MicroDuration",
	 {MEANS_INTERVAL, SPELT_OTHERWISE, .note = "microseconds, by interval.handling.mode"}},
};

static bool
is_named(const LogicalSchema *schema, const char *name)
{
	return schema->name != NULL && strcmp(schema->name, name) == 0;
}

static void
set_digits(ValueForm *form, const LogicalSchema *schema, const ValueOptions *options)
{
	int32 typmod = schema->source_typmod;

	/* As a plain string, money has the scale of the worker's lc_monetary, which may not be ours. */
	if (schema->source_type == MONEYOID && schema->name != NULL)
	{
		form->scale = options->money_fraction_digits;
		form->precision = MONEY_DIGITS + form->scale;
	}
	else if (schema->source_type == NUMERICOID && typmod >= VARHDRSZ)
	{
		/* Only PostgreSQL has scales that are negative or beyond the precision. */
		form->scale = Max(NUMERIC_SCALE(typmod), 0);
		form->precision = Max(NUMERIC_PRECISION(typmod) - NUMERIC_SCALE(typmod), 0) + form->scale;
	}
}

static bool
has_odd_scale(const LogicalSchema *schema)
{
	int32 typmod = schema->source_typmod;

	return schema->source_type == NUMERICOID && typmod >= VARHDRSZ &&
		   (NUMERIC_SCALE(typmod) < 0 || NUMERIC_SCALE(typmod) > NUMERIC_PRECISION(typmod));
}

static ValueForm
decimal_form(const LogicalSchema *schema, const TableRecords *records)
{
	const ValueOptions *options = &records->options->values;
	ValueForm form = {MEANS_DECIMAL, .is_logical = is_named(schema, CONNECT "Decimal")};

	if (schema->type == SCHEMA_FLOAT64)
		return (ValueForm){MEANS_ITSELF};
	if (schema->type == SCHEMA_STRUCT)
		return (ValueForm){MEANS_DECIMAL, SPELT_OTHERWISE,
						   .note = "a scale and an unscaled value, by decimal.handling.mode"};

	set_digits(&form, schema, options);
	if (form.is_logical && (records->is_avro || options->decimal_format == DECIMAL_FORMAT_BASE64))
	{
		form.spelling = SPELT_AS_BYTES;
		form.note = "the bytes of the unscaled value, by decimal.handling.mode";
	}
	else if (records->is_avro)
		form.note = "a decimal as text, by decimal.handling.mode";
	else if (!form_is_narrow_decimal(form))
		form.note = "a decimal that may have over " CppAsString2(WIDEST_DECIMAL) " digits";

	/* Avro has no logical type for such a scale, so only Connect's own reader would apply it. */
	if (records->is_avro && has_odd_scale(schema))
		form.is_logical = false;
	return form;
}

static ValueForm
binary_form(const LogicalSchema *schema, const TableRecords *records)
{
	BinaryMode mode = records->options->values.binary_mode;

	if (schema->type == SCHEMA_BYTES)
		return (ValueForm){MEANS_BINARY, SPELT_AS_BYTES, true, .note = "base64"};
	return (ValueForm){MEANS_BINARY, SPELT_OTHERWISE,
					   .note = mode == BINARY_HEX ? "hexadecimal, by binary.handling.mode"
												  : "base64, by binary.handling.mode"};
}

ValueForm
value_form(const LogicalSchema *schema, const TableRecords *records)
{
	if (schema->source_type == NUMERICOID || schema->source_type == MONEYOID)
		return decimal_form(schema, records);
	if (schema->source_type == BYTEAOID || schema->type == SCHEMA_BYTES)
		return binary_form(schema, records);

	for (size_t i = 0; i < lengthof(named_forms); i++)
	{
		ValueForm form = named_forms[i].form;

		if (!is_named(schema, named_forms[i].name))
			continue;
		form.precision = schema->source_typmod >= 0 && OidIsValid(schema->source_type)
							 ? schema->source_typmod
							 : MAX_TIMESTAMP_PRECISION;
		if (form.spelling == SPELT_IN_MILLIS)
			form.precision = Min(form.precision, MILLISECOND_PLACES);
		return form;
	}
	return (ValueForm){MEANS_ITSELF};
}
