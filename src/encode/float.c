/*
 * float.c
 *		Writers for floating-point numbers, in PostgreSQL's format and in Java's.
 *
 * Java's is that of release 19 and later. Earlier ones sometimes print a needless digit.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "common/shortest_dec.h"

#include "encode/encoder.h"
#include "encode/json.h"

/* Java uses an exponent outside this range of them. */
#define SMALLEST_PLAIN_EXPONENT (-3)
#define LARGEST_PLAIN_EXPONENT 6

/* d.ddd times 10^exponent, without trailing zeros. Zero has no digits. */
typedef struct Digits
{
	char digits[DOUBLE_SHORTEST_DECIMAL_LEN];
	int count;
	int exponent;
} Digits;

/* JSON has no numbers for these. */
static void
write_non_finite(StringInfo out, double number, bool quoted)
{
	const char *word = isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";

	appendStringInfo(out, quoted ? "\"%s\"" : "%s", word);
}

void
float_write_float4(ValueEncoder *encoder, Datum value, StringInfo out)
{
	float4 number = DatumGetFloat4(value);

	if (isfinite(number))
	{
		char *dest = json_reserve(out, FLOAT_SHORTEST_DECIMAL_LEN);

		json_advance(out, dest + float_to_shortest_decimal_bufn(number, dest));
	}
	else
		write_non_finite(out, number, true);
}

void
float_write_float8(ValueEncoder *encoder, Datum value, StringInfo out)
{
	float8 number = DatumGetFloat8(value);

	if (isfinite(number))
	{
		char *dest = json_reserve(out, DOUBLE_SHORTEST_DECIMAL_LEN);

		json_advance(out, dest + double_to_shortest_decimal_bufn(number, dest));
	}
	else
		write_non_finite(out, number, true);
}

/* From unsigned decimal text, with or without an exponent. */
static Digits
read_digits(const char *text)
{
	Digits number = {.exponent = -1};
	bool past_point = false;

	for (; *text != '\0' && *text != 'e'; text++)
	{
		if (*text == '.')
			past_point = true;
		else if (*text != '0' || number.count > 0)
		{
			number.digits[number.count++] = *text;
			number.exponent += !past_point;
		}
		else if (past_point)
			number.exponent--;
	}
	if (*text == 'e')
		number.exponent += (int) strtol(text + 1, NULL, 10);
	while (number.count > 0 && number.digits[number.count - 1] == '0')
		number.count--;
	return number;
}

/*
 * The server's shortest digits are Java's, but for two cases. The server avoids a decimal that lies
 * exactly between two floats, which can be shorter where those are integers. And Java, which always
 * shows two digits, makes them the nearest two.
 */
static Digits
java_digits(double magnitude, bool is_float4)
{
	char text[DOUBLE_SHORTEST_DECIMAL_LEN];
	Digits shortest;
	int wanted;

	if (is_float4)
		(void) float_to_shortest_decimal_buf((float) magnitude, text);
	else
		(void) double_to_shortest_decimal_buf(magnitude, text);
	shortest = read_digits(text);

	if (shortest.count > 2 && magnitude >= ldexp(1, is_float4 ? FLT_MANT_DIG : DBL_MANT_DIG))
		wanted = shortest.count - 1;
	else if (shortest.count == 1 && magnitude < (is_float4 ? FLT_MIN : DBL_MIN))
		wanted = 2;
	else
		return shortest;

	snprintf(text, sizeof(text), "%.*e", wanted - 1, magnitude);
	if ((is_float4 ? strtof(text, NULL) : strtod(text, NULL)) != magnitude)
		return shortest;
	return read_digits(text);
}

static inline char
digit_at(const Digits *number, int index)
{
	return (char) (index >= 0 && index < number->count ? number->digits[index] : '0');
}

static void
write_java(StringInfo out, double value, bool is_float4, EncodeTarget target)
{
	Digits number;
	bool scientific;
	int units; /* the index of the digit before the point */
	char *dest;

	if (!isfinite(value))
	{
		write_non_finite(out, value, target != TARGET_HEADER);
		return;
	}
	number = java_digits(fabs(value), is_float4);
	scientific =
		number.exponent < SMALLEST_PLAIN_EXPONENT || number.exponent > LARGEST_PLAIN_EXPONENT;
	units = scientific ? 0 : number.exponent;

	dest = json_reserve(out, DOUBLE_SHORTEST_DECIMAL_LEN);
	if (signbit(value))
		*dest++ = '-';
	for (int i = Min(units, 0); i <= units; i++)
		*dest++ = digit_at(&number, i);
	*dest++ = '.';
	for (int i = units + 1; i < Max(number.count, units + 2); i++)
		*dest++ = digit_at(&number, i);
	json_advance(out, dest);
	if (scientific)
	{
		json_write_char(out, 'E');
		json_write_integer(out, number.exponent);
	}
}

void
json_write_java_double(StringInfo out, double number, EncodeTarget target)
{
	write_java(out, number, false, target);
}

void
json_write_java_float(StringInfo out, float number, EncodeTarget target)
{
	write_java(out, number, true, target);
}

void
float_write_java_float4(ValueEncoder *encoder, Datum value, StringInfo out)
{
	json_write_java_float(out, DatumGetFloat4(value), encoder->column->options.target);
}

void
float_write_java_float8(ValueEncoder *encoder, Datum value, StringInfo out)
{
	json_write_java_double(out, DatumGetFloat8(value), encoder->column->options.target);
}
