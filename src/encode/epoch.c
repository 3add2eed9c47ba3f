/*
 * epoch.c
 *		Writers for dates, times and timestamps as counts from 1970 or from midnight.
 */
#include "postgres.h"

#include "common/int.h"
#include "utils/date.h"
#include "utils/timestamp.h"

#include "encode/encoder.h"
#include "encode/json.h"

#define EPOCH_DAYS (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE)
#define EPOCH_MICROS (EPOCH_DAYS * USECS_PER_DAY)

/* What Debezium has for the infinities. No finite value is as far out. */
#define INFINITE_DAYS 2146033979
#define MINUS_INFINITE_DAYS (-2147472691)
#define INFINITE_MILLIS INT64CONST(9223372036825200000)
#define MINUS_INFINITE_MILLIS INT64CONST(-9223372036832400000)

void
epoch_write_days(ValueEncoder *encoder, Datum value, StringInfo out)
{
	DateADT date = DatumGetDateADT(value);

	if (DATE_NOT_FINITE(date))
		json_write_integer(out, DATE_IS_NOEND(date) ? INFINITE_DAYS : MINUS_INFINITE_DAYS);
	else
		json_write_integer(out, date + EPOCH_DAYS);
}

void
epoch_write_time_millis(ValueEncoder *encoder, Datum value, StringInfo out)
{
	json_write_integer(out, DatumGetTimeADT(value) / 1000);
}

void
epoch_write_time_micros(ValueEncoder *encoder, Datum value, StringInfo out)
{
	json_write_integer(out, DatumGetTimeADT(value));
}

void
epoch_write_time_nanos(ValueEncoder *encoder, Datum value, StringInfo out)
{
	json_write_integer(out, DatumGetTimeADT(value) * 1000);
}

static int64
floor_to_millis(int64 microseconds)
{
	return microseconds / 1000 - (microseconds % 1000 < 0);
}

void
epoch_write_millis(ValueEncoder *encoder, Datum value, StringInfo out)
{
	Timestamp time = DatumGetTimestamp(value);

	if (TIMESTAMP_NOT_FINITE(time))
		json_write_integer(out, TIMESTAMP_IS_NOEND(time) ? INFINITE_MILLIS : MINUS_INFINITE_MILLIS);
	else
		json_write_integer(out, floor_to_millis(time) + EPOCH_MICROS / 1000);
}

/* The last thirty years of the type's range do not fit, and count as infinity. */
static int64
to_epoch_micros(Timestamp time)
{
	int64 micros;

	if (TIMESTAMP_IS_NOBEGIN(time))
		return PG_INT64_MIN;
	return pg_add_s64_overflow(time, EPOCH_MICROS, &micros) ? PG_INT64_MAX : micros;
}

void
epoch_write_micros(ValueEncoder *encoder, Datum value, StringInfo out)
{
	json_write_integer(out, to_epoch_micros(DatumGetTimestamp(value)));
}

void
epoch_write_nanos(ValueEncoder *encoder, Datum value, StringInfo out)
{
	Timestamp time = DatumGetTimestamp(value);
	int64 count = to_epoch_micros(time);

	if (TIMESTAMP_NOT_FINITE(time) || !pg_mul_s64_overflow(count, 1000, &count))
		json_write_integer(out, count);
	else
		encoder_write_unrepresentable(encoder, "a timestamp outside the years 1677 to 2262",
									  "Give time.precision.mode another value.", out);
}

/* Connect's own three types are counts in JSON, but text in a header. */

void
epoch_write_connect_date(ValueEncoder *encoder, Datum value, StringInfo out)
{
	Timestamp time;

	if (encoder->column->options.target == TARGET_HEADER &&
		!pg_mul_s64_overflow(DatumGetDateADT(value), USECS_PER_DAY, &time))
		iso8601_write_connect_header(out, time);
	else
		epoch_write_days(encoder, value, out);
}

void
epoch_write_connect_time(ValueEncoder *encoder, Datum value, StringInfo out)
{
	if (encoder->column->options.target == TARGET_HEADER)
		iso8601_write_connect_header(out,
									 floor_to_millis(DatumGetTimeADT(value)) * 1000 - EPOCH_MICROS);
	else
		epoch_write_time_millis(encoder, value, out);
}

void
epoch_write_connect_timestamp(ValueEncoder *encoder, Datum value, StringInfo out)
{
	Timestamp time = DatumGetTimestamp(value);

	if (encoder->column->options.target == TARGET_HEADER && !TIMESTAMP_NOT_FINITE(time))
		iso8601_write_connect_header(out, floor_to_millis(time) * 1000);
	else
		epoch_write_millis(encoder, value, out);
}
