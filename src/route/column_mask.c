/*
 * column_mask.c
 *		Replaces a value with asterisks, its hash or its beginning, with Debezium's results.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/sha2.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "encode/encode.h"
#include "encode/json.h"
#include "route/column_mask.h"

/* Java's object stream: its magic number and version, then one of the two tags for a string. */
#define JAVA_STREAM_HEADER "\xAC\xED\x00\x05"
#define JAVA_STRING 0x74
#define JAVA_LONG_STRING 0x7C

/* That includes citext. */
static bool
is_text(Oid type)
{
	return type == BPCHAROID ||
		   (TypeCategory(type) == TYPCATEGORY_STRING && IsBinaryCoercible(type, TEXTOID));
}

bool
column_type_can_be_masked(Oid type)
{
	type = getBaseType(type);
	return type == BYTEAOID || is_text(type);
}

ColumnMask *
column_mask_create(const MaskRule *rule, Form_pg_attribute column, bool counts_as_java)
{
	int32 typmod = column->atttypmod;
	Oid type = getBaseTypeAndTypmod(column->atttypid, &typmod);
	bool is_binary = type == BYTEAOID;
	ColumnMask *mask;

	if (is_binary ? rule->kind != MASK_TRUNCATE : !is_text(type))
		return NULL;

	mask = palloc(sizeof(ColumnMask));
	*mask = (ColumnMask){rule, is_binary, counts_as_java && GetDatabaseEncoding() == PG_UTF8,
						 typmod > VARHDRSZ ? typmod - VARHDRSZ : PG_INT32_MAX};
	if (rule->kind == MASK_STARS)
		mask->constant = PointerGetDatum(cstring_to_text_with_len(
			memset(palloc(rule->length), '*', rule->length), rule->length));
	return mask;
}

static void
append_surrogate(StringInfo out, pg_wchar unit)
{
	unsigned char bytes[3] = {0xE0 | unit >> 12, 0x80 | (unit >> 6 & 0x3F), 0x80 | (unit & 0x3F)};

	appendBinaryStringInfo(out, (const char *) bytes, sizeof(bytes));
}

/* Java's UTF-8 has a character beyond U+FFFF as its two surrogates. */
static void
append_serialized(StringInfo out, const char *utf8)
{
	StringInfoData text;

	initStringInfo(&text);
	for (const char *end = utf8 + strlen(utf8); utf8 < end;)
	{
		int length = Min(pg_encoding_mblen(PG_UTF8, utf8), end - utf8);
		pg_wchar code = length == 4 ? utf8_to_unicode((const unsigned char *) utf8) - 0x10000 : 0;

		if (length < 4)
			appendBinaryStringInfo(&text, utf8, length);
		else
		{
			append_surrogate(&text, 0xD800 + (code >> 10));
			append_surrogate(&text, 0xDC00 + (code & 0x3FF));
		}
		utf8 += length;
	}

	json_write_literal(out, JAVA_STREAM_HEADER);
	pq_sendbyte(out, text.len <= PG_UINT16_MAX ? JAVA_STRING : JAVA_LONG_STRING);
	if (text.len <= PG_UINT16_MAX)
		pq_sendint16(out, (uint16) text.len);
	else
		pq_sendint64(out, text.len);
	appendBinaryStringInfo(out, text.data, text.len);
}

static Datum
hash(const ColumnMask *mask, Datum value)
{
	const MaskRule *rule = mask->rule;
	const char *utf8 = encode_to_utf8(TextDatumGetCString(value));
	pg_cryptohash_ctx *context;
	uint8 digest[PG_SHA512_DIGEST_LENGTH];
	char hex[2 * PG_SHA512_DIGEST_LENGTH];
	StringInfoData input;

	initStringInfo(&input);
	appendStringInfoString(&input, encode_to_utf8(rule->salt));
	if (rule->hashes_serialized)
		append_serialized(&input, utf8);
	else
		appendStringInfoString(&input, utf8);

	context = pg_cryptohash_create(rule->algorithm);
	if (pg_cryptohash_init(context) < 0 ||
		pg_cryptohash_update(context, (const uint8 *) input.data, input.len) < 0 ||
		pg_cryptohash_final(context, digest, sizeof(digest)) < 0)
		elog(ERROR, "could not hash a value: %s", pg_cryptohash_error(context));
	pg_cryptohash_free(context);
	(void) hex_encode((const char *) digest, rule->length, hex);
	return PointerGetDatum(cstring_to_text_with_len(hex, Min(2 * rule->length, mask->longest)));
}

/* In bytes. Java would keep half of a character that straddles the limit. */
static int
clip_as_java(const char *utf8, int size, int units)
{
	int kept = 0;

	while (kept < size)
	{
		int length = pg_encoding_mblen(PG_UTF8, utf8 + kept);

		units -= length == 4 ? 2 : 1;
		if (units < 0 || length > size - kept)
			break;
		kept += length;
	}
	return kept;
}

static Datum
shorten(const ColumnMask *mask, Datum value)
{
	const text *whole = DatumGetTextPP(value);
	const char *data = VARDATA_ANY(whole);
	int size = (int) VARSIZE_ANY_EXHDR(whole);
	int limit = mask->rule->length;

	if (mask->is_binary)
		size = Min(size, limit);
	else if (mask->counts_as_java)
		size = clip_as_java(data, size, limit);
	else
		size = pg_mbcharcliplen(data, size, limit);
	return PointerGetDatum(cstring_to_text_with_len(data, size));
}

Datum
column_mask_apply(const ColumnMask *mask, Datum value)
{
	if (mask->constant != 0)
		return mask->constant;
	return mask->rule->kind == MASK_HASH ? hash(mask, value) : shorten(mask, value);
}

void
column_mask_describe(const ColumnMask *mask, LogicalSchema *schema)
{
	/* The list may be the encoder's own. */
	schema->parameters = list_copy(schema->parameters);
	if (mask->rule->kind == MASK_TRUNCATE)
		schema_add_parameter(schema, "truncateLength", psprintf("%d", mask->rule->length));
	else
		schema_add_parameter(schema, "masked", "true");
}
