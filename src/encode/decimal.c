/*
 * decimal.c
 *		Reads numeric and money, and writes them as exact decimal strings.
 *
 * Strings, because most JSON parsers would round a number to a double.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/cash.h"

#include "compat.h"
#include "encode/decimal.h"
#include "encode/json.h"

/*
 * The stored form of a numeric. The server keeps its definition private, but pg_upgrade depends
 * on it never changing. Reading it in place saves the two allocations of numeric_out().
 *
 * The value is a sequence of 16-bit words: a header, in the long form a weight, then digits in
 * base 10000, of which the first is multiplied by 10000^weight. Zero digits at either end are
 * not stored. The scale is the number of decimal places to show.
 */
#define FORM_MASK 0xC000
#define FORM_LONG_NEGATIVE 0x4000
#define FORM_SHORT 0x8000
#define FORM_SPECIAL 0xC000

#define SPECIAL_MASK 0xF000
#define SPECIAL_INFINITY 0xD000
#define SPECIAL_MINUS_INFINITY 0xF000

#define LONG_SCALE_MASK 0x3FFF

#define SHORT_NEGATIVE 0x2000
#define SHORT_SCALE_MASK 0x1F80
#define SHORT_SCALE_SHIFT 7
#define SHORT_WEIGHT_SIGN 0x0040 /* the top bit of seven, in two's complement */
#define SHORT_WEIGHT_MASK 0x003F

#define DECIMALS_PER_DIGIT 4

typedef struct FiniteNumeric
{
	bool negative;
	int weight;
	int scale;
	int digit_count;
	const char *digits;
} FiniteNumeric;

/* After a one-byte varlena header the words are not aligned. */
static inline uint16
read_word(const char *words, int index)
{
	uint16 word;

	memcpy(&word, words + index * sizeof(word), sizeof(word));
	return word;
}

static FiniteNumeric
unpack_numeric(const char *words, int word_count)
{
	uint16 header = read_word(words, 0);
	int header_words;
	FiniteNumeric number;

	if ((header & FORM_MASK) == FORM_SHORT)
	{
		number.negative = (header & SHORT_NEGATIVE) != 0;
		number.scale = (header & SHORT_SCALE_MASK) >> SHORT_SCALE_SHIFT;
		number.weight = (header & SHORT_WEIGHT_MASK) - (header & SHORT_WEIGHT_SIGN);
		header_words = 1;
	}
	else
	{
		number.negative = (header & FORM_MASK) == FORM_LONG_NEGATIVE;
		number.scale = header & LONG_SCALE_MASK;
		number.weight = (int16) read_word(words, 1);
		header_words = 2;
	}
	number.digits = words + header_words * sizeof(uint16);
	number.digit_count = word_count - header_words;
	return number;
}

/* The digit that is multiplied by 10000^weight. */
static inline uint32
digit_at(const FiniteNumeric *number, int weight)
{
	int index = number->weight - weight;

	return index >= 0 && index < number->digit_count ? read_word(number->digits, index) : 0;
}

static inline char *
put_padded_digit(char *dest, uint32 digit)
{
	dest[0] = '0' + digit / 1000;
	dest[1] = '0' + digit / 100 % 10;
	dest[2] = '0' + digit / 10 % 10;
	dest[3] = '0' + digit % 10;
	return dest + DECIMALS_PER_DIGIT;
}

static void
write_finite_numeric(StringInfo out, const FiniteNumeric *number)
{
	int top_weight = Max(number->weight, 0);
	int fraction_digits = (number->scale + DECIMALS_PER_DIGIT - 1) / DECIMALS_PER_DIGIT;
	char *dest =
		json_reserve(out, (top_weight + 1 + fraction_digits) * DECIMALS_PER_DIGIT + sizeof("-."));

	if (number->negative)
		*dest++ = '-';

	dest = pg_ultostr(dest, digit_at(number, top_weight));
	for (int weight = top_weight - 1; weight >= 0; weight--)
		dest = put_padded_digit(dest, digit_at(number, weight));

	if (number->scale > 0)
	{
		*dest++ = '.';
		for (int weight = -1; weight >= -fraction_digits; weight--)
			dest = put_padded_digit(dest, digit_at(number, weight));

		/* The scale may end within the last digit. */
		dest -= fraction_digits * DECIMALS_PER_DIGIT - number->scale;
	}

	json_advance(out, dest);
}

/* Fills in the number only if it is finite. */
static inline DecimalClass
read_numeric(Datum value, FiniteNumeric *number)
{
	struct varlena *stored = PG_DETOAST_DATUM_PACKED(value);
	const char *words = VARDATA_ANY(stored);
	uint16 header = read_word(words, 0);

	if ((header & FORM_MASK) != FORM_SPECIAL)
	{
		*number = unpack_numeric(words, VARSIZE_ANY_EXHDR(stored) / sizeof(uint16));
		return DECIMAL_FINITE;
	}
	if ((header & SPECIAL_MASK) == SPECIAL_INFINITY)
		return DECIMAL_INFINITY;
	return (header & SPECIAL_MASK) == SPECIAL_MINUS_INFINITY ? DECIMAL_MINUS_INFINITY : DECIMAL_NAN;
}

static inline void
write_numeric(Datum value, const char *const *special_words, StringInfo out)
{
	FiniteNumeric number;
	DecimalClass class = read_numeric(value, &number);

	json_write_char(out, '"');
	if (class == DECIMAL_FINITE)
		write_finite_numeric(out, &number);
	else
		appendStringInfoString(out, special_words[class]);
	json_write_char(out, '"');
}

void
decimal_write_numeric(ValueEncoder *encoder, Datum value, StringInfo out)
{
	static const char *const words[] = {[DECIMAL_NAN] = "NaN",
										[DECIMAL_INFINITY] = "Infinity",
										[DECIMAL_MINUS_INFINITY] = "-Infinity"};

	write_numeric(value, words, out);
}

void
decimal_write_debezium_string(ValueEncoder *encoder, Datum value, StringInfo out)
{
	static const char *const words[] = {[DECIMAL_NAN] = "NAN",
										[DECIMAL_INFINITY] = "POSITIVE_INFINITY",
										[DECIMAL_MINUS_INFINITY] = "NEGATIVE_INFINITY"};

	write_numeric(value, words, out);
}

void
decimal_write_unquoted(Datum value, StringInfo out)
{
	FiniteNumeric number;

	if (read_numeric(value, &number) == DECIMAL_FINITE)
		write_finite_numeric(out, &number);
	else
		appendStringInfoString(out, DatumGetCString(DirectFunctionCall1(numeric_out, value)));
}

int
decimal_least_length(Datum value)
{
	FiniteNumeric number;

	return read_numeric(value, &number) == DECIMAL_FINITE
			   ? Max(number.weight, 0) * DECIMALS_PER_DIGIT + 1 + number.scale
			   : 1;
}

static uint64
magnitude_of(Cash amount)
{
	return amount < 0 ? -(uint64) amount : (uint64) amount;
}

/*
 * Money is stored as a count of the smallest unit, and nothing records which unit that was.
 * Debezium reads the server's text, so in its modes lc_monetary decides.
 */
void
decimal_prepare_money(ValueEncoder *encoder)
{
	const ValueOptions *options = &encoder->column->options.values;

	encoder->state.money_scale = options->decimal_mode == DECIMAL_LOSSLESS
									 ? options->money_fraction_digits
									 : settings_money_scale();
}

void
decimal_write_money(ValueEncoder *encoder, Datum value, StringInfo out)
{
	Cash amount = DatumGetCash(value);
	int scale = encoder->state.money_scale;
	char digits[MAXINT8LEN];
	int digit_count = pg_ulltoa_n(magnitude_of(amount), digits);
	int width = Max(digit_count, scale + 1);
	char *dest = json_reserve(out, width + sizeof("\"-.\""));

	Assert(scale >= 0);

	*dest++ = '"';
	if (amount < 0)
		*dest++ = '-';
	for (int remaining = width; remaining > 0; remaining--)
	{
		if (remaining == scale)
			*dest++ = '.';
		*dest++ = remaining > digit_count ? '0' : digits[digit_count - remaining];
	}
	*dest++ = '"';
	json_advance(out, dest);
}

static Decimal
decimal_of_money(Cash amount, int scale)
{
	Decimal decimal = {DECIMAL_FINITE, amount < 0, palloc(MAXINT8LEN), .scale = scale};

	if (amount != 0)
		decimal.digit_count = pg_ulltoa_n(magnitude_of(amount), decimal.digits);
	return decimal;
}

static Decimal
decimal_of_numeric(const FiniteNumeric *number)
{
	int fraction_digits = (number->scale + DECIMALS_PER_DIGIT - 1) / DECIMALS_PER_DIGIT;
	int top_weight = Max(number->weight, 0);
	char *start = palloc((top_weight + 1 + fraction_digits) * DECIMALS_PER_DIGIT);
	char *end = start;

	for (int weight = top_weight; weight >= -fraction_digits; weight--)
		end = put_padded_digit(end, digit_at(number, weight));
	end -= fraction_digits * DECIMALS_PER_DIGIT - number->scale;
	while (start < end && *start == '0')
		start++;
	return (Decimal){DECIMAL_FINITE, number->negative, start, end - start, number->scale};
}

Decimal
decimal_read(const ValueEncoder *encoder, Datum value)
{
	FiniteNumeric number;
	DecimalClass class;

	if (encoder->type == MONEYOID)
		return decimal_of_money(DatumGetCash(value), encoder->state.money_scale);
	class = read_numeric(value, &number);
	return class == DECIMAL_FINITE ? decimal_of_numeric(&number) : (Decimal){class};
}
