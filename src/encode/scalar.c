/*
 * scalar.c
 *		Writers for booleans, integers, strings, UUIDs and any type's text form.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/uuid.h"

#include "compat.h"
#include "encode/encoder.h"
#include "encode/json.h"
#include "encode/size_limit.h"

void
scalar_write_bool(ValueEncoder *encoder, Datum value, StringInfo out)
{
	if (DatumGetBool(value))
		json_write_literal(out, "true");
	else
		json_write_literal(out, "false");
}

void
scalar_write_int2(ValueEncoder *encoder, Datum value, StringInfo out)
{
	json_write_integer(out, DatumGetInt16(value));
}

void
scalar_write_int4(ValueEncoder *encoder, Datum value, StringInfo out)
{
	json_write_integer(out, DatumGetInt32(value));
}

void
scalar_write_int8(ValueEncoder *encoder, Datum value, StringInfo out)
{
	json_write_integer(out, DatumGetInt64(value));
}

void
scalar_write_oid(ValueEncoder *encoder, Datum value, StringInfo out)
{
	json_write_integer(out, DatumGetObjectId(value));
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

/* The output function, unlike a cast to text or json, is never an ordinary user's code. */
char *
scalar_text_form(ValueEncoder *encoder, Datum value)
{
	if (unlikely(!OidIsValid(encoder->output_function.fn_oid)))
	{
		Oid function;
		bool is_varlena;

		getTypeOutputInfo(encoder->type, &function, &is_varlena);
		fmgr_info_cxt(function, &encoder->output_function, GetMemoryChunkContext(encoder));
		encoder->holds_values = type_is_array(encoder->type) || type_is_rowtype(encoder->type) ||
								type_is_multirange(encoder->type);
	}
	if (unlikely(encoder->holds_values))
		size_limit_check(least_text_size(encoder->type, value, encode_size_limit));
	return OutputFunctionCall(&encoder->output_function, value);
}

void
scalar_write_text_form(ValueEncoder *encoder, Datum value, StringInfo out)
{
	char *string = scalar_text_form(encoder, value);

	json_write_text(out, string, strlen(string));
}
