/*
 * scalar.c
 *		Writers for booleans, integers, floats, strings, bytes, UUIDs and any type's text form.
 */
#include "postgres.h"

#include <math.h>

#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/uuid.h"

#include "compat.h"
#include "encode/encoder.h"
#include "encode/json.h"

void
scalar_write_bool(ValueEncoder *encoder, Datum value, StringInfo out)
{
	if (DatumGetBool(value))
		json_write_literal(out, "true");
	else
		json_write_literal(out, "false");
}

static inline void
write_integer(StringInfo out, int64 number)
{
	char *dest = json_reserve(out, MAXINT8LEN);

	json_advance(out, dest + pg_lltoa(number, dest));
}

void
scalar_write_int2(ValueEncoder *encoder, Datum value, StringInfo out)
{
	write_integer(out, DatumGetInt16(value));
}

void
scalar_write_int4(ValueEncoder *encoder, Datum value, StringInfo out)
{
	write_integer(out, DatumGetInt32(value));
}

void
scalar_write_int8(ValueEncoder *encoder, Datum value, StringInfo out)
{
	write_integer(out, DatumGetInt64(value));
}

void
scalar_write_oid(ValueEncoder *encoder, Datum value, StringInfo out)
{
	write_integer(out, DatumGetObjectId(value));
}

/* JSON has no numbers for these. */
static void
write_non_finite(StringInfo out, double number)
{
	if (isnan(number))
		json_write_literal(out, "\"NaN\"");
	else if (number > 0)
		json_write_literal(out, "\"Infinity\"");
	else
		json_write_literal(out, "\"-Infinity\"");
}

void
scalar_write_float4(ValueEncoder *encoder, Datum value, StringInfo out)
{
	float4 number = DatumGetFloat4(value);

	if (isfinite(number))
	{
		char *dest = json_reserve(out, FLOAT_SHORTEST_DECIMAL_LEN);

		json_advance(out, dest + float_to_shortest_decimal_bufn(number, dest));
	}
	else
		write_non_finite(out, number);
}

void
scalar_write_float8(ValueEncoder *encoder, Datum value, StringInfo out)
{
	float8 number = DatumGetFloat8(value);

	if (isfinite(number))
	{
		char *dest = json_reserve(out, DOUBLE_SHORTEST_DECIMAL_LEN);

		json_advance(out, dest + double_to_shortest_decimal_bufn(number, dest));
	}
	else
		write_non_finite(out, number);
}

/* For every type that is stored as text is. */
void
scalar_write_text(ValueEncoder *encoder, Datum value, StringInfo out)
{
	text *string = DatumGetTextPP(value);

	json_write_text(out, VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string));
}

void
scalar_write_name(ValueEncoder *encoder, Datum value, StringInfo out)
{
	const char *name = NameStr(*DatumGetName(value));

	json_write_text(out, name, strlen(name));
}

void
scalar_write_bytea(ValueEncoder *encoder, Datum value, StringInfo out)
{
	bytea *bytes = DatumGetByteaPP(value);

	json_write_base64(out, VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
}

void
scalar_write_uuid(ValueEncoder *encoder, Datum value, StringInfo out)
{
	static const char hex_digits[] = "0123456789abcdef";
	const pg_uuid_t *uuid = DatumGetUUIDP(value);
	char *dest = json_reserve(out, sizeof("\"00000000-0000-0000-0000-000000000000\""));

	*dest++ = '"';
	for (int i = 0; i < UUID_LEN; i++)
	{
		if (i == 4 || i == 6 || i == 8 || i == 10)
			*dest++ = '-';
		*dest++ = hex_digits[uuid->data[i] >> 4];
		*dest++ = hex_digits[uuid->data[i] & 0x0F];
	}
	*dest++ = '"';
	json_advance(out, dest);
}

void
scalar_prepare_text_form(ValueEncoder *encoder)
{
	Oid function;
	bool is_varlena;

	getTypeOutputInfo(encoder->type, &function, &is_varlena);
	encoder->state.output_function = palloc(sizeof(FmgrInfo));
	fmgr_info(function, encoder->state.output_function);
}

/* The output function, unlike a cast to text or json, is never an ordinary user's code. */
void
scalar_write_text_form(ValueEncoder *encoder, Datum value, StringInfo out)
{
	char *string = OutputFunctionCall(encoder->state.output_function, value);

	json_write_text(out, string, strlen(string));
}
