/*
 * hstore.c
 *		Writers for hstore, as a JSON object or as a string that holds one.
 *
 * They read the text form, "a"=>"1", "b"=>NULL, since the stored form is the extension's own.
 */
#include "postgres.h"

#include "encode/encoder.h"
#include "encode/json.h"

/* Copies a quoted string, or NULL, and returns its end. Undoes the escapes in place. */
static char *
copy_item(char *text, StringInfo out)
{
	char *start = text;
	char *plain = text;

	if (strncmp(text, "NULL", strlen("NULL")) == 0)
	{
		json_write_literal(out, "null");
		return text + strlen("NULL");
	}
	for (text++; *text != '"'; text++)
	{
		text += *text == '\\';
		if (*text == '\0')
			elog(ERROR, "unexpected text form of hstore");
		*plain++ = *text;
	}
	json_write_text(out, start, plain - start);
	return text + 1;
}

void
hstore_prepare_map(ValueEncoder *encoder)
{
	encoder->schema.keys = schema_create(SCHEMA_STRING, SCHEMA_REQUIRED);
	encoder->schema.items = schema_create(SCHEMA_STRING, SCHEMA_OPTIONAL);
}

void
hstore_write_map(ValueEncoder *encoder, Datum value, StringInfo out)
{
	char *text = scalar_text_form(encoder, value);

	json_write_char(out, '{');
	for (int items = 0; *text != '\0'; items++)
	{
		if (items > 0)
			json_write_char(out, items % 2 == 1 ? ':' : ',');
		text = copy_item(text, out);
		text += strspn(text, "=>, ");
	}
	json_write_char(out, '}');
}

void
hstore_write_string(ValueEncoder *encoder, Datum value, StringInfo out)
{
	StringInfoData object;

	initStringInfo(&object);
	hstore_write_map(encoder, value, &object);
	json_write_utf8(out, object.data, object.len);
	pfree(object.data);
}
