/*
 * decimal.c
 *		Writers for numeric and money, as exact decimal strings.
 *
 * Strings, because most JSON parsers would round a number to a double.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/cash.h"

#include "compat.h"
#include "encode/encoder.h"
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
	char *dest = json_reserve(out, (top_weight + 1 + fraction_digits) * DECIMALS_PER_DIGIT +
									   sizeof("\"-.\""));

	*dest++ = '"';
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

	*dest++ = '"';
	json_advance(out, dest);
}

void
decimal_write_numeric(ValueEncoder *encoder, Datum value, StringInfo out)
{
	struct varlena *stored = PG_DETOAST_DATUM_PACKED(value);
	const char *words = VARDATA_ANY(stored);
	uint16 header = read_word(words, 0);

	if ((header & FORM_MASK) != FORM_SPECIAL)
	{
		FiniteNumeric number = unpack_numeric(words, VARSIZE_ANY_EXHDR(stored) / sizeof(uint16));

		write_finite_numeric(out, &number);
	}
	else if ((header & SPECIAL_MASK) == SPECIAL_INFINITY)
		json_write_literal(out, "\"Infinity\"");
	else if ((header & SPECIAL_MASK) == SPECIAL_MINUS_INFINITY)
		json_write_literal(out, "\"-Infinity\"");
	else
		json_write_literal(out, "\"NaN\"");
}

/* Money is stored as a count of the smallest unit, and nothing records which unit that was. */
void
decimal_write_money(ValueEncoder *encoder, Datum value, StringInfo out)
{
	Cash amount = DatumGetCash(value);
	int scale = encoder->options->money_fraction_digits;
	char digits[MAXINT8LEN];
	int digit_count = pg_ulltoa_n(amount < 0 ? -(uint64) amount : (uint64) amount, digits);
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
