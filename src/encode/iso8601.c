/*
 * iso8601.c
 *		Writers for dates, times and intervals, as ISO 8601 strings.
 *
 * The put_ functions write into reserved space and return the end of what they wrote.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "encode/encoder.h"
#include "encode/json.h"

/* The longest value of any of these types. */
#define MAX_LENGTH sizeof("\"P-178956970Y-11M-2147483648DT-2562047788H-59M-59.999999S\"")

/* In place of a number of decimal places: as many as the fraction needs. */
#define TRIMMED 0

#define MILLISECOND_PLACES 3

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

void
iso8601_write_date(ValueEncoder *encoder, Datum value, StringInfo out)
{
	DateADT date = DatumGetDateADT(value);

	if (DATE_NOT_FINITE(date))
		write_infinity(out, DATE_IS_NOBEGIN(date));
	else
		end_string(out, put_date(begin_string(out), date));
}

void
iso8601_write_time(ValueEncoder *encoder, Datum value, StringInfo out)
{
	end_string(out, put_time(begin_string(out), DatumGetTimeADT(value), TRIMMED));
}

void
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

void
iso8601_write_timestamp(ValueEncoder *encoder, Datum value, StringInfo out)
{
	write_timestamp(out, DatumGetTimestamp(value), TRIMMED, false);
}

void
iso8601_write_timestamptz(ValueEncoder *encoder, Datum value, StringInfo out)
{
	write_timestamp(out, DatumGetTimestampTz(value), TRIMMED, true);
}

/* Debezium pads the fraction to the column's precision. */
void
iso8601_write_padded_timestamptz(ValueEncoder *encoder, Datum value, StringInfo out)
{
	write_timestamp(out, DatumGetTimestampTz(value),
					encoder->typmod >= 0 ? encoder->typmod : MAX_TIMESTAMP_PRECISION, true);
}

static void
end_utc_string(StringInfo out, char *dest)
{
	*dest++ = 'Z';
	end_string(out, dest);
}

/* Debezium's isostring mode gives infinities as the dates that its driver has for them. */
void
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

void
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
void
iso8601_write_utc_time(ValueEncoder *encoder, Datum value, StringInfo out)
{
	end_utc_string(out,
				   put_time(begin_string(out), DatumGetTimeADT(value) % USECS_PER_DAY, TRIMMED));
}

/* Here Debezium keeps 24:00:00, if it was given in UTC. */
void
iso8601_write_utc_timetz(ValueEncoder *encoder, Datum value, StringInfo out)
{
	const TimeTzADT *zoned = DatumGetTimeTzADTP(value);
	TimeADT time = zoned->time;

	if (zoned->zone != 0)
		time = (time + zoned->zone * USECS_PER_SEC + USECS_PER_DAY) % USECS_PER_DAY;
	end_utc_string(out, put_time(begin_string(out), time, TRIMMED));
}

/* Connect has one class for all three, and tells them apart by the value. */
void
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
put_duration_part(char *dest, int64 count, char unit)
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
	dest = put_duration_part(dest, time / USECS_PER_HOUR, 'H');
	dest = put_duration_part(dest, time % USECS_PER_HOUR / USECS_PER_MINUTE, 'M');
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
void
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
	dest = put_duration_part(dest, interval->month / MONTHS_PER_YEAR, 'Y');
	dest = put_duration_part(dest, interval->month % MONTHS_PER_YEAR, 'M');
	dest = put_duration_part(dest, interval->day, 'D');
	if (interval->time != 0)
		dest = put_duration_time(dest, interval->time);
	end_string(out, dest);
}
