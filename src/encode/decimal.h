/*
 * decimal.h
 *		A numeric or money value as digits and a scale. Private to this directory.
 */
#ifndef OUTBOX_CDC_DECIMAL_H
#define OUTBOX_CDC_DECIMAL_H

#include "encode/encoder.h"

/* A numeric's type modifier has the precision above a scale of 11 signed bits. */
#define NUMERIC_PRECISION(typmod) (((typmod) -VARHDRSZ) >> 16)
#define NUMERIC_SCALE(typmod) (((((typmod) -VARHDRSZ) & 0x7FF) ^ 0x400) - 0x400)

typedef enum DecimalClass
{
	DECIMAL_FINITE,
	DECIMAL_NAN,
	DECIMAL_INFINITY,
	DECIMAL_MINUS_INFINITY,
} DecimalClass;

/* If finite: the digits, as an integer, divided by 10^scale. */
typedef struct Decimal
{
	DecimalClass class;
	bool negative;
	char *digits; /* ASCII, with no leading zeros and no terminator, so zero has none */
	int digit_count;
	int scale;
} Decimal;

extern Decimal decimal_read(const ValueEncoder *encoder, Datum value);

/* Appends what numeric_out() gives. */
extern void decimal_write_unquoted(Datum value, StringInfo out);

/* Of a numeric's text. */
extern int decimal_least_length(Datum value);

#endif
