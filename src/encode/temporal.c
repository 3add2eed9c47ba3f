/*
 * temporal.c
 *		Writers for dates, times and intervals, under every time.precision.mode and
 *		interval.handling.mode.
 *
 * The iso8601_ writers give strings. The epoch_ writers give counts from 1970 or from midnight. The
 * duration_ writers give Debezium's two forms of an interval. The put_ functions write into space
 * that has been reserved, and return the end of what they wrote.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "encode/temporal.h"
#include "options/debezium_release.h"

/* The longest value of any of these types. */
#define MAX_LENGTH sizeof("\"P-178956970Y-11M-2147483648DT-2562047788H-59M-59.999999S\"")

/* In place of a number of decimal places: as many as the fraction needs. */
#define TRIMMED 0

#define MILLISECOND_PLACES 3
#define EPOCH_DAYS (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE)

/* What Debezium has for the infinities. No finite value is as far out. */
#define INFINITE_DAYS 2146033979
#define MINUS_INFINITE_DAYS (-2147472691)
#define INFINITE_MILLIS INT64CONST(9223372036825200000)
#define MINUS_INFINITE_MILLIS INT64CONST(-9223372036832400000)

#define AVERAGE_DAYS_PER_MONTH 30.4375
#define MOST_DECIMAL_PLACES 9

/* The time of an interval, split as Debezium has it. */
typedef struct Clock
{
	int64 hours;
	int minutes;
	double seconds;
} Clock;

static inline char *
begin_string(StringInfo out)
{
	char *dest = json_reserve(out, MAX_LENGTH);

	*dest++ = '"';
	return dest;
}

static inline void
end_string(StringInfo out, char *dest)
{
	*dest++ = '"';
	json_advance(out, dest);
}

static void
end_utc_string(StringInfo out, char *dest)
{
	*dest++ = 'Z';
	end_string(out, dest);
}

static void
write_infinity(StringInfo out, bool negative)
{
	if (negative)
		json_write_literal(out, "\"-infinity\"");
	else
		json_write_literal(out, "\"infinity\"");
}

static inline char *
put_two_digits(char *dest, uint32 number)
{
	*dest++ = '0' + number / 10;
	*dest++ = '0' + number % 10;
	return dest;
}

/* Years are astronomical, as j2date() counts them: 0 is 1 BC. */
static char *
put_date(char *dest, DateADT date)
{
	int year;
	int month;
	int day;

	j2date(date + POSTGRES_EPOCH_JDATE, &year, &month, &day);

	if (year < 0 || year > 9999)
	{
		*dest++ = year < 0 ? '-' : '+';
		dest = pg_ultostr_zeropad(dest, abs(year), 4);
	}
	else
	{
		dest = put_two_digits(dest, year / 100);
		dest = put_two_digits(dest, year % 100);
	}
	*dest++ = '-';
	dest = put_two_digits(dest, month);
	*dest++ = '-';
	return put_two_digits(dest, day);
}

static char *
put_fraction(char *dest, uint32 microseconds, int places)
{
	if (microseconds == 0 && places == TRIMMED)
		return dest;

	*dest++ = '.';
	dest = put_two_digits(dest, microseconds / 10000);
	dest = put_two_digits(dest, microseconds / 100 % 100);
	dest = put_two_digits(dest, microseconds % 100);
	if (places != TRIMMED)
		return dest - (MAX_TIMESTAMP_PRECISION - places);
	while (dest[-1] == '0')
		dest--;
	return dest;
}

static inline char *
put_hours_and_minutes(char *dest, uint32 seconds)
{
	dest = put_two_digits(dest, seconds / SECS_PER_HOUR);
	*dest++ = ':';
	return put_two_digits(dest, seconds / SECS_PER_MINUTE % MINS_PER_HOUR);
}

static char *
put_time(char *dest, TimeADT time, int places)
{
	uint32 seconds = time / USECS_PER_SEC;

	dest = put_hours_and_minutes(dest, seconds);
	*dest++ = ':';
	dest = put_two_digits(dest, seconds % SECS_PER_MINUTE);
	return put_fraction(dest, time % USECS_PER_SEC, places);
}

static char *
put_timestamp(char *dest, Timestamp timestamp, int places)
{
	DateADT date = timestamp / USECS_PER_DAY;
	TimeADT time = timestamp % USECS_PER_DAY;

	/* Before 2000 the division has rounded towards the following midnight. */
	if (time < 0)
	{
		time += USECS_PER_DAY;
		date--;
	}

	dest = put_date(dest, date);
	*dest++ = 'T';
	return put_time(dest, time, places);
}

static void
iso8601_write_date(ValueEncoder *encoder, Datum value, StringInfo out)
{
	DateADT date = DatumGetDateADT(value);

	if (DATE_NOT_FINITE(date))
		write_infinity(out, DATE_IS_NOBEGIN(date));
	else
		end_string(out, put_date(begin_string(out), date));
}

static void
iso8601_write_time(ValueEncoder *encoder, Datum value, StringInfo out)
{
	end_string(out, put_time(begin_string(out), DatumGetTimeADT(value), TRIMMED));
}

static void
iso8601_write_timetz(ValueEncoder *encoder, Datum value, StringInfo out)
{
	const TimeTzADT *time = DatumGetTimeTzADTP(value);
	uint32 offset = abs(time->zone);
	char *dest = put_time(begin_string(out), time->time, TRIMMED);

	/* The zone is stored as seconds west of Greenwich. */
	*dest++ = time->zone > 0 ? '-' : '+';
	dest = put_hours_and_minutes(dest, offset);
	if (offset % SECS_PER_MINUTE != 0)
	{
		*dest++ = ':';
		dest = put_two_digits(dest, offset % SECS_PER_MINUTE);
	}
	end_string(out, dest);
}

static void
write_timestamp(StringInfo out, Timestamp timestamp, int places, bool is_utc)
{
	char *dest;

	if (TIMESTAMP_NOT_FINITE(timestamp))
	{
		write_infinity(out, TIMESTAMP_IS_NOBEGIN(timestamp));
		return;
	}

	dest = put_timestamp(begin_string(out), timestamp, places);
	if (is_utc)
		*dest++ = 'Z';
	end_string(out, dest);
}

static void
iso8601_write_timestamp(ValueEncoder *encoder, Datum value, StringInfo out)
{
	write_timestamp(out, DatumGetTimestamp(value), TRIMMED, false);
}

static void
iso8601_write_timestamptz(ValueEncoder *encoder, Datum value, StringInfo out)
{
	write_timestamp(out, DatumGetTimestampTz(value), TRIMMED, true);
}

/* Debezium pads the fraction to the column's precision. */
static void
iso8601_write_padded_timestamptz(ValueEncoder *encoder, Datum value, StringInfo out)
{
	write_timestamp(out, DatumGetTimestampTz(value),
					encoder->typmod >= 0 ? encoder->typmod : MAX_TIMESTAMP_PRECISION, true);
}

/* The filler for that form. Debezium does not pad it. */
static void
iso8601_write_filler(ValueEncoder *encoder, StringInfo out)
{
	iso8601_write_timestamptz(encoder, TimestampTzGetDatum(SetEpochTimestamp()), out);
}

/* Debezium's isostring mode gives infinities as the dates that its driver has for them. */
static void
iso8601_write_utc_date(ValueEncoder *encoder, Datum value, StringInfo out)
{
	DateADT date = DatumGetDateADT(value);

	if (DATE_IS_NOBEGIN(date))
		json_write_literal(out, "\"-5877611-06-22Z\"");
	else if (DATE_IS_NOEND(date))
		json_write_literal(out, "\"+5877611-06-21Z\"");
	else
		end_utc_string(out, put_date(begin_string(out), date));
}

static void
iso8601_write_utc_timestamp(ValueEncoder *encoder, Datum value, StringInfo out)
{
	Timestamp timestamp = DatumGetTimestamp(value);

	if (TIMESTAMP_IS_NOBEGIN(timestamp))
		json_write_literal(out, "\"-292275055-05-16T23:00:00Z\"");
	else if (TIMESTAMP_IS_NOEND(timestamp))
		json_write_literal(out, "\"+292278994-08-16T23:00:00Z\"");
	else
		write_timestamp(out, timestamp, TRIMMED, true);
}

/* Java's parser refuses 24:00:00, and Debezium writes it as the midnight that it is. */
static void
iso8601_write_utc_time(ValueEncoder *encoder, Datum value, StringInfo out)
{
	end_utc_string(out,
				   put_time(begin_string(out), DatumGetTimeADT(value) % USECS_PER_DAY, TRIMMED));
}

/* For a time with a zone, Debezium keeps 24:00:00 if it was given in UTC. */
static void
iso8601_write_utc_timetz(ValueEncoder *encoder, Datum value, StringInfo out)
{
	const TimeTzADT *zoned = DatumGetTimeTzADTP(value);
	TimeADT time = zoned->time;

	if (zoned->zone != 0)
		time = (time + zoned->zone * USECS_PER_SEC + USECS_PER_DAY) % USECS_PER_DAY;
	end_utc_string(out, put_time(begin_string(out), time, TRIMMED));
}

/*
 * Writes one of Connect's Date, Time and Timestamp as a header has it. Connect holds all three in
 * one Java class, and guesses from the value which to print.
 */
static void
iso8601_write_connect_header(StringInfo out, Timestamp timestamp)
{
	Timestamp epoch = SetEpochTimestamp();
	char *dest = json_reserve(out, MAX_LENGTH);

	if (timestamp >= epoch && timestamp < epoch + USECS_PER_DAY)
		dest = put_time(dest, timestamp - epoch, MILLISECOND_PLACES);
	else if (timestamp % USECS_PER_DAY != 0)
		dest = put_timestamp(dest, timestamp, MILLISECOND_PLACES);
	else
	{
		json_advance(out, put_date(dest, timestamp / USECS_PER_DAY));
		return;
	}
	*dest++ = 'Z';
	json_advance(out, dest);
}

static char *
put_duration_unit(char *dest, int64 count, char unit)
{
	if (count == 0)
		return dest;

	dest += pg_lltoa(count, dest);
	*dest++ = unit;
	return dest;
}

static char *
put_duration_time(char *dest, TimeOffset time)
{
	int32 microseconds = time % USECS_PER_MINUTE;

	*dest++ = 'T';
	dest = put_duration_unit(dest, time / USECS_PER_HOUR, 'H');
	dest = put_duration_unit(dest, time % USECS_PER_HOUR / USECS_PER_MINUTE, 'M');
	if (microseconds != 0)
	{
		if (microseconds < 0)
			*dest++ = '-';
		dest = pg_ultostr(dest, abs(microseconds) / USECS_PER_SEC);
		dest = put_fraction(dest, abs(microseconds) % USECS_PER_SEC, TRIMMED);
		*dest++ = 'S';
	}
	return dest;
}

/* Months, days and time do not convert into each other, so each keeps its own size and sign. */
static void
iso8601_write_interval(ValueEncoder *encoder, Datum value, StringInfo out)
{
	const Interval *interval = DatumGetIntervalP(value);
	char *dest;

	/* Ask the server: the bits that mean infinity from version 17 on were finite before. */
	if (!DatumGetBool(DirectFunctionCall1(interval_finite, value)))
	{
		write_infinity(out, interval->month < 0);
		return;
	}
	if (interval->month == 0 && interval->day == 0 && interval->time == 0)
	{
		json_write_literal(out, "\"PT0S\"");
		return;
	}

	dest = begin_string(out);
	*dest++ = 'P';
	dest = put_duration_unit(dest, interval->month / MONTHS_PER_YEAR, 'Y');
	dest = put_duration_unit(dest, interval->month % MONTHS_PER_YEAR, 'M');
	dest = put_duration_unit(dest, interval->day, 'D');
	if (interval->time != 0)
		dest = put_duration_time(dest, interval->time);
	end_string(out, dest);
}

static void
epoch_write_days(ValueEncoder *encoder, Datum value, StringInfo out)
{
	DateADT date = DatumGetDateADT(value);

	if (DATE_NOT_FINITE(date))
		json_write_integer(out, DATE_IS_NOEND(date) ? INFINITE_DAYS : MINUS_INFINITE_DAYS);
	else
		json_write_integer(out, date + EPOCH_DAYS);
}

static void
epoch_write_time_millis(ValueEncoder *encoder, Datum value, StringInfo out)
{
	json_write_integer(out, DatumGetTimeADT(value) / 1000);
}

static void
epoch_write_time_micros(ValueEncoder *encoder, Datum value, StringInfo out)
{
	json_write_integer(out, DatumGetTimeADT(value));
}

static void
epoch_write_time_nanos(ValueEncoder *encoder, Datum value, StringInfo out)
{
	json_write_integer(out, DatumGetTimeADT(value) * 1000);
}

static int64
floor_to_millis(int64 microseconds)
{
	return microseconds / 1000 - (microseconds % 1000 < 0);
}

static void
epoch_write_millis(ValueEncoder *encoder, Datum value, StringInfo out)
{
	Timestamp time = DatumGetTimestamp(value);

	if (TIMESTAMP_NOT_FINITE(time))
		json_write_integer(out, TIMESTAMP_IS_NOEND(time) ? INFINITE_MILLIS : MINUS_INFINITE_MILLIS);
	else
		json_write_integer(out, floor_to_millis(time) + UNIX_EPOCH_OFFSET / 1000);
}

/* The last thirty years of the type's range do not fit, and count as infinity. */
static int64
to_epoch_micros(Timestamp time)
{
	int64 micros;

	if (TIMESTAMP_IS_NOBEGIN(time))
		return PG_INT64_MIN;
	return pg_add_s64_overflow(time, UNIX_EPOCH_OFFSET, &micros) ? PG_INT64_MAX : micros;
}

static void
epoch_write_micros(ValueEncoder *encoder, Datum value, StringInfo out)
{
	json_write_integer(out, to_epoch_micros(DatumGetTimestamp(value)));
}

static void
epoch_write_nanos(ValueEncoder *encoder, Datum value, StringInfo out)
{
	Timestamp time = DatumGetTimestamp(value);
	int64 count = to_epoch_micros(time);

	if (TIMESTAMP_NOT_FINITE(time) || !pg_mul_s64_overflow(count, 1000, &count))
		json_write_integer(out, count);
	else
		writer_write_unrepresentable(encoder, "a timestamp outside the years 1677 to 2262",
									 "Set time.precision.mode to lossless, or to another value.",
									 out);
}

/* This and the next two are Connect's own types, which are counts in JSON but text in a header. */
static void
epoch_write_connect_date(ValueEncoder *encoder, Datum value, StringInfo out)
{
	Timestamp time;

	if (encoder->column->options.target == TARGET_HEADER &&
		!pg_mul_s64_overflow(DatumGetDateADT(value), USECS_PER_DAY, &time))
		iso8601_write_connect_header(out, time);
	else
		epoch_write_days(encoder, value, out);
}

static void
epoch_write_connect_time(ValueEncoder *encoder, Datum value, StringInfo out)
{
	if (encoder->column->options.target == TARGET_HEADER)
		iso8601_write_connect_header(out, floor_to_millis(DatumGetTimeADT(value)) * 1000 -
											  UNIX_EPOCH_OFFSET);
	else
		epoch_write_time_millis(encoder, value, out);
}

static void
epoch_write_connect_timestamp(ValueEncoder *encoder, Datum value, StringInfo out)
{
	Timestamp time = DatumGetTimestamp(value);

	if (encoder->column->options.target == TARGET_HEADER && !TIMESTAMP_NOT_FINITE(time))
		iso8601_write_connect_header(out, floor_to_millis(time) * 1000);
	else
		epoch_write_millis(encoder, value, out);
}

static Clock
split_time(TimeOffset time)
{
	int64 whole_seconds = time % USECS_PER_MINUTE / USECS_PER_SEC;

	return (Clock){time / USECS_PER_HOUR, time % USECS_PER_HOUR / USECS_PER_MINUTE,
				   (double) whole_seconds + (double) (time % USECS_PER_SEC) / USECS_PER_SEC};
}

/*
 * Debezium computes an interval in doubles, which can show in the last digit. The steps here are
 * the same, so that the digits are too.
 */
static void
duration_write_micros(ValueEncoder *encoder, Datum value, StringInfo out)
{
	const Interval *interval = DatumGetIntervalP(value);
	Clock clock = split_time(interval->time);
	double days = interval->month * AVERAGE_DAYS_PER_MONTH + interval->day;
	double minutes = (days * HOURS_PER_DAY + (double) clock.hours) * MINS_PER_HOUR + clock.minutes;
	double micros = (minutes * SECS_PER_MINUTE + clock.seconds) * USECS_PER_SEC;

	/* An infinite interval is stored as the longest one, so this covers it too. */
	if (FLOAT8_FITS_IN_INT64(micros))
		json_write_integer(out, (int64) micros);
	else
		json_write_integer(out, micros < 0 ? PG_INT64_MIN : PG_INT64_MAX);
}

/* Writes the shortest digits of the double, cut rather than rounded to nine places. */
static void
write_seconds(double seconds, StringInfo out)
{
	char text[DOUBLE_SHORTEST_DECIMAL_LEN];
	int length = double_to_shortest_decimal_bufn(seconds, text);
	const char *point;

	/* Only a plain count of microseconds is small enough to get an exponent. */
	if (memchr(text, 'e', length) != NULL)
		length = snprintf(text, sizeof(text), "%.6f", seconds);
	if ((point = memchr(text, '.', length)) != NULL)
	{
		length = Min(length, point + 1 + MOST_DECIMAL_PLACES - text);
		while (text[length - 1] == '0')
			length--;
	}
	json_write_raw(out, text, length);
}

static void
duration_write_string(ValueEncoder *encoder, Datum value, StringInfo out)
{
	const Interval *interval = DatumGetIntervalP(value);
	Clock clock = split_time(interval->time);

	if (!DatumGetBool(DirectFunctionCall1(interval_finite, value)))
	{
		iso8601_write_interval(encoder, value, out);
		return;
	}
	appendStringInfo(out, "\"P%dY%dM%dDT" INT64_FORMAT "H%dM", interval->month / MONTHS_PER_YEAR,
					 interval->month % MONTHS_PER_YEAR, interval->day, clock.hours, clock.minutes);
	write_seconds(clock.seconds, out);
	json_write_literal(out, "S\"");
}

static bool
fits_milliseconds(int32 precision)
{
	return precision >= 0 && precision <= MILLISECOND_PLACES;
}

static const TypeMapping *
map_date(TimeMode mode)
{
	if (mode == TIME_LOSSLESS)
		RETURN_MAPPING(SCHEMA_STRING, OUR_PACKAGE "Date", iso8601_write_date);
	if (mode == TIME_ISOSTRING)
		RETURN_MAPPING(SCHEMA_STRING, DEBEZIUM_TIME "IsoDate", iso8601_write_utc_date);
	if (mode == TIME_CONNECT)
		RETURN_MAPPING(SCHEMA_INT32, CONNECT_DATA "Date", epoch_write_connect_date);
	RETURN_MAPPING(SCHEMA_INT32, DEBEZIUM_TIME "Date", epoch_write_days);
}

static const TypeMapping *
map_time(int32 precision, TimeMode mode)
{
	if (mode == TIME_LOSSLESS)
		RETURN_MAPPING(SCHEMA_STRING, OUR_PACKAGE "Time", iso8601_write_time);
	if (mode == TIME_ISOSTRING)
		RETURN_MAPPING(SCHEMA_STRING, DEBEZIUM_TIME "IsoTime", iso8601_write_utc_time);
	if (mode == TIME_CONNECT)
		RETURN_MAPPING(SCHEMA_INT32, CONNECT_DATA "Time", epoch_write_connect_time);
	if (mode == TIME_NANOSECONDS)
		RETURN_MAPPING(SCHEMA_INT64, DEBEZIUM_TIME "NanoTime", epoch_write_time_nanos);
	if (mode == TIME_ADAPTIVE && fits_milliseconds(precision))
		RETURN_MAPPING(SCHEMA_INT32, DEBEZIUM_TIME "Time", epoch_write_time_millis);
	RETURN_MAPPING(SCHEMA_INT64, DEBEZIUM_TIME "MicroTime", epoch_write_time_micros);
}

static const TypeMapping *
map_timestamp(int32 precision, TimeMode mode)
{
	if (mode == TIME_LOSSLESS)
		RETURN_MAPPING(SCHEMA_STRING, OUR_PACKAGE "Timestamp", iso8601_write_timestamp);
	if (mode == TIME_ISOSTRING)
		RETURN_MAPPING(SCHEMA_STRING, DEBEZIUM_TIME "IsoTimestamp", iso8601_write_utc_timestamp);
	if (mode == TIME_CONNECT)
		RETURN_MAPPING(SCHEMA_INT64, CONNECT_DATA "Timestamp", epoch_write_connect_timestamp);
	if (mode == TIME_NANOSECONDS)
		RETURN_MAPPING(SCHEMA_INT64, DEBEZIUM_TIME "NanoTimestamp", epoch_write_nanos);
	if (mode != TIME_MICROSECONDS && fits_milliseconds(precision))
		RETURN_MAPPING(SCHEMA_INT64, DEBEZIUM_TIME "Timestamp", epoch_write_millis);
	RETURN_MAPPING(SCHEMA_INT64, DEBEZIUM_TIME "MicroTimestamp", epoch_write_micros);
}

static const TypeMapping *
map_timetz(TimeMode mode)
{
	if (mode == TIME_LOSSLESS)
		RETURN_MAPPING(SCHEMA_STRING, DEBEZIUM_TIME "ZonedTime", iso8601_write_timetz);
	RETURN_MAPPING(SCHEMA_STRING, DEBEZIUM_TIME "ZonedTime", iso8601_write_utc_timetz);
}

static const TypeMapping *
map_timestamptz(const ValueOptions *options)
{
	if (options->time_mode == TIME_LOSSLESS || !values_have(options, SINCE_PADDED_FRACTIONS))
		RETURN_MAPPING(SCHEMA_STRING, DEBEZIUM_TIME "ZonedTimestamp", iso8601_write_timestamptz);
	RETURN_MAPPING(SCHEMA_STRING, DEBEZIUM_TIME "ZonedTimestamp", iso8601_write_padded_timestamptz,
				   NULL, iso8601_write_filler);
}

static const TypeMapping *
map_interval(IntervalMode mode)
{
	if (mode == INTERVAL_LOSSLESS)
		RETURN_MAPPING(SCHEMA_STRING, OUR_PACKAGE "Interval", iso8601_write_interval);
	if (mode == INTERVAL_STRING)
		RETURN_MAPPING(SCHEMA_STRING, DEBEZIUM_TIME "Interval", duration_write_string);
	RETURN_MAPPING(SCHEMA_INT64, DEBEZIUM_TIME "MicroDuration", duration_write_micros);
}

const TypeMapping *
temporal_mapping(Oid type, int32 typmod, const ValueOptions *options)
{
	switch (type)
	{
		case DATEOID:
			return map_date(options->time_mode);
		case TIMEOID:
			return map_time(typmod, options->time_mode);
		case TIMETZOID:
			return map_timetz(options->time_mode);
		case TIMESTAMPOID:
			return map_timestamp(typmod, options->time_mode);
		case TIMESTAMPTZOID:
			return map_timestamptz(options);
		case INTERVALOID:
			return map_interval(options->interval_mode);
		default:
			return NULL;
	}
}
