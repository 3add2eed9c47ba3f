/*
 * duration.c
 *		Writers for intervals in Debezium's two modes.
 *
 * Debezium computes in doubles, which can show in the last digit. The steps here are the same, so
 * that the digits are too.
 */
#include "postgres.h"

#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "encode/encoder.h"
#include "encode/json.h"

#define AVERAGE_DAYS_PER_MONTH 30.4375
#define MOST_DECIMAL_PLACES 9

typedef struct Clock
{
	int64 hours;
	int minutes;
	double seconds;
} Clock;

static Clock
split_time(TimeOffset time)
{
	int64 whole_seconds = time % USECS_PER_MINUTE / USECS_PER_SEC;

	return (Clock){time / USECS_PER_HOUR, time % USECS_PER_HOUR / USECS_PER_MINUTE,
				   (double) whole_seconds + (double) (time % USECS_PER_SEC) / USECS_PER_SEC};
}

void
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

/* The shortest digits of the double, cut rather than rounded. */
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

void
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
