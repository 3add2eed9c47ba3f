/*
 * outbox_field.c
 *		Reads one column of an outbox. What it returns is in CurrentMemoryContext or in the row.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "encode/json.h"
#include "route/outbox_field.h"

static FieldKind
kind_of(Oid type)
{
	switch (type)
	{
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
			return FIELD_TEXT;
		case JSONOID:
			return FIELD_JSON;
		case JSONBOID:
			return FIELD_JSONB;
		case BYTEAOID:
			return FIELD_BYTEA;
		case UUIDOID:
		case XMLOID:
			return FIELD_LABEL;
		case INT2OID:
		case INT4OID:
		case INT8OID:
			return FIELD_INTEGER;
		case NUMERICOID:
			return FIELD_NUMBER;
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return FIELD_TIMESTAMP;
		default:
		{
			char category;
			bool preferred;

			get_type_category_preferred(type, &category, &preferred);
			return category == TYPCATEGORY_STRING || category == TYPCATEGORY_ENUM ? FIELD_LABEL
																				  : FIELD_OTHER;
		}
	}
}

OutboxField *
outbox_field_find(TupleDesc columns, const char *name, const Options *options)
{
	EncodeOptions encode_options = {options->values, ADJUST_NONE, TARGET_JSON, name};

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(columns, i);
		OutboxField *field;
		Oid output;
		bool is_varlena;

		if (!column_is_in_wal(attribute) || strcmp(NameStr(attribute->attname), name) != 0)
			continue;
		field = palloc(sizeof(OutboxField));
		field->position = i;
		field->type = getBaseType(attribute->atttypid);
		field->kind = kind_of(field->type);
		field->encoder = encoder_create(attribute->atttypid, attribute->atttypmod,
										!attribute->attnotnull, &encode_options);
		getTypeOutputInfo(field->type, &output, &is_varlena);
		fmgr_info(output, &field->output);
		return field;
	}
	return NULL;
}

bool
outbox_field_is_null(const OutboxField *field, const Row *row)
{
	return field == NULL || row->nulls[field->position];
}

Bytes
bytes_in_utf8(const char *text, int length)
{
	if (GetDatabaseEncoding() == PG_UTF8 || GetDatabaseEncoding() == PG_SQL_ASCII)
		return (Bytes){text, length};
	return bytes_of(encode_to_utf8(pnstrdup(text, length)));
}

static Bytes
output_text(OutboxField *field, Datum value)
{
	const char *text = OutputFunctionCall(&field->output, value);

	return bytes_in_utf8(text, (int) strlen(text));
}

Bytes
outbox_field_plain(OutboxField *field, const Row *row)
{
	const struct varlena *stored;
	StringInfoData json;
	Datum value;

	if (outbox_field_is_null(field, row))
		return BYTES_NULL;
	value = row->values[field->position];
	if (field->kind & (FIELD_JSONB | FIELD_LABEL))
		return output_text(field, value);
	if (field->kind & (FIELD_TEXT | FIELD_JSON | FIELD_BYTEA))
	{
		stored = PG_DETOAST_DATUM_PACKED(value);
		if (field->kind == FIELD_BYTEA)
			return (Bytes){VARDATA_ANY(stored), (int) VARSIZE_ANY_EXHDR(stored)};
		return bytes_in_utf8(VARDATA_ANY(stored), (int) VARSIZE_ANY_EXHDR(stored));
	}

	/* As in an envelope, so that times are ISO 8601. A string with escapes is a type's own text. */
	initStringInfo(&json);
	encoder_write_json(field->encoder, value, &json);
	if (json.data[0] != '"')
		return (Bytes){json.data, json.len};
	return strchr(json.data, '\\') ? output_text(field, value)
								   : (Bytes){json.data + 1, json.len - 2};
}

void
outbox_field_write_json(const OutboxField *field, const Row *row, StringInfo out)
{
	if (outbox_field_is_null(field, row))
		json_write_literal(out, "null");
	else
		encoder_write_json(field->encoder, row->values[field->position], out);
}

int64
outbox_field_integer(const OutboxField *field, const Row *row)
{
	Datum value = row->values[field->position];

	if (field->type == INT2OID)
		return DatumGetInt16(value);
	return field->type == INT4OID ? DatumGetInt32(value) : DatumGetInt64(value);
}
