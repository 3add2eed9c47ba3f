/*
 * big_decimal.c
 *		Writers for numeric and money in Debezium's precise and double modes.
 *
 * A precise value is Java's BigDecimal: a scale, and an integer in the fewest bytes of big-endian
 * two's complement.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/float.h"

#include "compat.h"
#include "encode/decimal.h"
#include "encode/json.h"

#define DIGITS_PER_STEP 9 /* the most that fit in a limb */
#define SMALLEST_PLAIN_EXPONENT (-6)

static int
declared_scale(const ValueEncoder *encoder)
{
	return encoder->type == MONEYOID ? encoder->column->options.values.money_fraction_digits
									 : NUMERIC_SCALE(encoder->typmod);
}

void
big_decimal_prepare_fixed(ValueEncoder *encoder)
{
	schema_add_parameter(&encoder->schema, "scale", psprintf("%d", declared_scale(encoder)));
	if (encoder->type == MONEYOID)
		decimal_prepare_money(encoder);
	else
		schema_add_parameter(&encoder->schema, "connect.decimal.precision",
							 psprintf("%d", NUMERIC_PRECISION(encoder->typmod)));
}

void
big_decimal_prepare_variable(ValueEncoder *encoder)
{
	encoder->schema.doc = "Variable scaled decimal";
	schema_add_plain_field(&encoder->schema, "scale", SCHEMA_INT32, SCHEMA_REQUIRED);
	schema_add_plain_field(&encoder->schema, "value", SCHEMA_BYTES, SCHEMA_REQUIRED);
}

/* Rounds half away from zero. */
static void
rescale(Decimal *decimal, int scale)
{
	int count = decimal->digit_count + scale - decimal->scale;
	char *digits;

	if (scale == decimal->scale)
		return;
	decimal->scale = scale;
	if (decimal->digit_count == 0 || count < 0)
	{
		*decimal = (Decimal){.digits = decimal->digits, .scale = scale};
		return;
	}

	/* One more in front, for a carry. */
	digits = palloc(count + 1);
	digits[0] = '0';
	for (int i = 0; i < count; i++)
		digits[i + 1] = (char) (i < decimal->digit_count ? decimal->digits[i] : '0');
	if (count < decimal->digit_count && decimal->digits[count] >= '5')
		for (int i = count; ++digits[i] > '9'; i--)
			digits[i] = '0';

	decimal->digits = digits[0] == '0' ? digits + 1 : digits;
	decimal->digit_count = digits[0] == '0' ? count : count + 1;
	decimal->negative &= decimal->digit_count > 0;
}

/* The magnitude in base 2^32, least significant first. Returns how many limbs it has. */
static int
convert_to_limbs(const Decimal *decimal, uint32 *limbs)
{
	int limb_count = 0;

	for (int next = 0; next < decimal->digit_count;)
	{
		int step_end = Min(next + DIGITS_PER_STEP, decimal->digit_count);
		uint64 factor = 1;
		uint64 carry = 0;

		for (; next < step_end; next++, factor *= 10)
			carry = carry * 10 + (decimal->digits[next] - '0');
		for (int i = 0; i < limb_count; i++, carry >>= 32)
		{
			carry += limbs[i] * factor;
			limbs[i] = (uint32) carry;
		}
		if (carry != 0)
			limbs[limb_count++] = (uint32) carry;
		CHECK_FOR_INTERRUPTS();
	}
	return limb_count;
}

static void
write_unscaled(const Decimal *decimal, StringInfo out)
{
	uint32 *limbs = palloc((decimal->digit_count / DIGITS_PER_STEP + 1) * sizeof(uint32));
	int length = convert_to_limbs(decimal, limbs) * (int) sizeof(uint32) + 1;
	uint8 *bytes = palloc(length);
	uint8 sign = decimal->negative ? 0xFF : 0;
	uint32 carry = decimal->negative;

	/* Negation inverts the bits and adds one. */
	bytes[0] = sign;
	for (int i = 0; i < length - 1; i++, carry >>= 8)
	{
		carry += (uint8) (limbs[i / 4] >> (i % 4 * 8)) ^ sign;
		bytes[length - 1 - i] = (uint8) carry;
	}
	for (; length > 1 && bytes[0] == sign && ((bytes[1] ^ sign) & 0x80) == 0; length--)
		bytes++;
	json_write_base64(out, bytes, length);
}

/* As BigDecimal.toString() does. */
static void
write_number(const Decimal *decimal, StringInfo out)
{
	const char *digits = decimal->digit_count > 0 ? decimal->digits : "0";
	int count = Max(decimal->digit_count, 1);
	int exponent = count - 1 - decimal->scale;
	bool scientific = decimal->scale < 0 || exponent < SMALLEST_PLAIN_EXPONENT;
	int whole = scientific ? 1 : Max(exponent + 1, 0);

	if (decimal->negative)
		json_write_char(out, '-');
	if (whole > 0)
		json_write_raw(out, digits, whole);
	else
		json_write_char(out, '0');
	if (whole < count)
		json_write_char(out, '.');
	for (int i = -1; whole == 0 && i > exponent; i--)
		json_write_char(out, '0');
	json_write_raw(out, digits + whole, count - whole);
	if (scientific)
		appendStringInfo(out, "E%+d", exponent);
}

static void
write_not_finite(ValueEncoder *encoder, StringInfo out)
{
	encoder_write_unrepresentable(encoder, "NaN or an infinity",
								  "Set decimal.handling.mode to string, double or lossless.", out);
}

void
big_decimal_write_fixed(ValueEncoder *encoder, Datum value, StringInfo out)
{
	const EncodeOptions *options = &encoder->column->options;
	Decimal decimal = decimal_read(encoder, value);

	if (decimal.class != DECIMAL_FINITE)
	{
		write_not_finite(encoder, out);
		return;
	}
	rescale(&decimal, declared_scale(encoder));
	if (options->values.decimal_format == DECIMAL_FORMAT_NUMERIC ||
		options->target == TARGET_HEADER)
		write_number(&decimal, out);
	else
		write_unscaled(&decimal, out);
}

void
big_decimal_write_variable(ValueEncoder *encoder, Datum value, StringInfo out)
{
	Decimal decimal = decimal_read(encoder, value);

	if (decimal.class != DECIMAL_FINITE)
	{
		write_not_finite(encoder, out);
		return;
	}
	if (decimal.digit_count == 0)
		decimal.scale = 0;
	for (; decimal.scale > 0 && decimal.digits[decimal.digit_count - 1] == '0'; decimal.scale--)
		decimal.digit_count--;

	json_write_literal(out, "{\"scale\":");
	json_write_integer(out, decimal.scale);
	json_write_literal(out, ",\"value\":");
	write_unscaled(&decimal, out);
	json_write_char(out, '}');
}

/* Out of range gives zero or an infinity, as in Java. The server's own cast would fail. */
static double
nearest_double(const Decimal *decimal)
{
	if (decimal->class == DECIMAL_NAN)
		return get_float8_nan();
	if (decimal->class != DECIMAL_FINITE)
		return decimal->class == DECIMAL_INFINITY ? get_float8_infinity() : -get_float8_infinity();
	return strtod(psprintf("%s0%.*se%d", decimal->negative ? "-" : "", decimal->digit_count,
						   decimal->digits, -decimal->scale),
				  NULL);
}

void
big_decimal_write_double(ValueEncoder *encoder, Datum value, StringInfo out)
{
	Decimal decimal = decimal_read(encoder, value);

	json_write_java_double(out, nearest_double(&decimal), encoder->column->options.target);
}
