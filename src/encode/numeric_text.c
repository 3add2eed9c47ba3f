/*
 * numeric_text.c
 *		Writes the text of a numeric straight from its stored form.
 *
 * The server keeps that form's definition private, but pg_upgrade depends on it never changing.
 * Reading it in place saves the two allocations of numeric_out(), which are over a tenth of the
 * cost of a row whose jsonb is mostly numbers.
 *
 * The value is a sequence of 16-bit words: a header, in the long form a weight, and then digits in
 * base 10000, of which the first is multiplied by 10000^weight. Zero digits at either end are not
 * stored. The scale is the number of decimal places to show.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "compat.h"
#include "encode/json_writer.h"
#include "encode/numeric_text.h"

#define FORM_MASK 0xC000
#define FORM_LONG_NEGATIVE 0x4000
#define FORM_SHORT 0x8000
#define FORM_SPECIAL 0xC000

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

void
numeric_write_text(Datum value, StringInfo out)
{
	struct varlena *stored = PG_DETOAST_DATUM_PACKED(value);
	const char *words = VARDATA_ANY(stored);

	if ((read_word(words, 0) & FORM_MASK) == FORM_SPECIAL)
		appendStringInfoString(out, DatumGetCString(DirectFunctionCall1(numeric_out, value)));
	else
	{
		FiniteNumeric number = unpack_numeric(words, VARSIZE_ANY_EXHDR(stored) / sizeof(uint16));

		write_finite_numeric(out, &number);
	}
}
