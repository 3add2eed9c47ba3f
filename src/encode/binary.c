/*
 * binary.c
 *		Writers for what goes out as bytes: bytea, bit strings, and the types that Debezium lacks.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/varbit.h"

#include "compat.h"
#include "encode/encoder.h"
#include "encode/json.h"

SchemaType
binary_schema_type(BinaryMode mode)
{
	return mode == BINARY_BYTES ? SCHEMA_BYTES : SCHEMA_STRING;
}

static void
write_hex(StringInfo out, const void *bytes, int length)
{
	char *dest;

	/* A value has less than a gigabyte, so this cannot overflow. */
	json_write_char(out, '"');
	dest = json_reserve(out, length * 2);
	json_advance(out, dest + hex_encode(bytes, length, dest));
	json_write_char(out, '"');
}

void
json_write_binary(StringInfo out, const void *bytes, int length, BinaryMode mode)
{
	int start = out->len;

	if (mode == BINARY_HEX)
		write_hex(out, bytes, length);
	else
		json_write_base64(out, bytes, length);

	if (mode == BINARY_BASE64_URL_SAFE)
		for (char *c = out->data + start; (c = strpbrk(c, "+/")) != NULL;)
			*c = *c == '+' ? '-' : '_';
}

void
binary_prepare(ValueEncoder *encoder)
{
	encoder->schema.type = binary_schema_type(encoder->column->options.values.binary_mode);
	encoder->is_binary = true;
}

void
binary_write_bytea(ValueEncoder *encoder, Datum value, StringInfo out)
{
	bytea *bytes = DatumGetByteaPP(value);

	json_write_binary(out, VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes),
					  encoder->column->options.values.binary_mode);
}

void
binary_write_text_form(ValueEncoder *encoder, Datum value, StringInfo out)
{
	const char *text = encode_to_utf8(scalar_text_form(encoder, value));

	json_write_binary(out, text, strlen(text), encoder->column->options.values.binary_mode);
}

void
binary_prepare_bits(ValueEncoder *encoder)
{
	schema_add_parameter(&encoder->schema, "length",
						 psprintf("%d", encoder->typmod >= 0 ? encoder->typmod : PG_INT32_MAX));
}

/* The string read as a number, in the fewest little-endian bytes. */
void
binary_write_bits(ValueEncoder *encoder, Datum value, StringInfo out)
{
	VarBit *bits = DatumGetVarBitP(value);
	const uint8 *stored = VARBITS(bits);
	int length = VARBITBYTES(bits);
	int padding = VARBITPAD(bits);
	uint8 *bytes = palloc(length);

	for (int i = 0; i < length; i++)
	{
		uint32 pair = (i > 0 ? stored[i - 1] << BITS_PER_BYTE : 0) | stored[i];

		bytes[length - 1 - i] = (uint8) (pair >> padding);
	}
	while (length > 0 && bytes[length - 1] == 0)
		length--;
	json_write_base64(out, bytes, length);
}

void
binary_write_single_bit(ValueEncoder *encoder, Datum value, StringInfo out)
{
	VarBit *bits = DatumGetVarBitP(value);

	if (VARBITLEN(bits) > 0)
		scalar_write_bool(encoder, BoolGetDatum(IS_HIGHBIT_SET(VARBITS(bits)[0]) != 0), out);
	else
		encoder_write_unrepresentable(encoder, "an empty bit string",
									  "Set datatype.handling.mode to lossless.", out);
}
