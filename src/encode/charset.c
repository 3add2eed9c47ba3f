/*
 * charset.c
 *		Turning any bytes into valid UTF-8.
 *
 * An error here would stop the pipeline at the same row for ever, and would quote that row. So a
 * byte that is invalid, or part of a character that Unicode lacks, becomes the code point with
 * the same number. SQL_ASCII is read as UTF-8 under that rule.
 *
 * Text from a UTF8 database is verified too: role names are shared with databases in other
 * encodings, and a binary cast or a type's output function can produce anything.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_conversion.h"
#include "catalog/pg_namespace.h"
#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "encode/charset.h"
#include "encode/encode.h"

/* Small, because every bad byte makes the rest of its piece be examined again. */
#define PIECE_SIZE 256

static bool
database_needs_conversion(void)
{
	return GetDatabaseEncoding() != PG_UTF8 && GetDatabaseEncoding() != PG_SQL_ASCII;
}

/* Looked up once, as a process never changes its database. */
static FmgrInfo *
conversion_function(void)
{
	static FmgrInfo function;
	Oid oid;

	if (OidIsValid(function.fn_oid))
		return &function;

	Assert(IsTransactionState());

	/* Not through search_path, where a user's conversion could take the built-in one's place. */
	oid = FindDefaultConversion(PG_CATALOG_NAMESPACE, GetDatabaseEncoding(), PG_UTF8);
	if (!OidIsValid(oid))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot capture changes in a database with encoding \"%s\"",
					   GetDatabaseEncodingName()),
				errdetail("Events are written in UTF-8, and PostgreSQL has no conversion from "
						  "this encoding to UTF-8."),
				errhint("Move the data to a database with another encoding, such as UTF8."));

	/* This sets fn_oid last, so an error leaves nothing half prepared. */
	fmgr_info_cxt(oid, &function, TopMemoryContext);
	return &function;
}

/* Passes on the bytes of the first character as code points. Returns how many there were. */
static int
substitute_character(int encoding, const char *text, int length, Utf8Sink *sink, StringInfo out)
{
	/* Take a well-formed character whole, or its second byte would be read as a first. */
	int count = Max(pg_encoding_verifymbchar(encoding, text, length), 1);

	for (int i = 0; i < count; i++)
	{
		unsigned char byte = text[i];
		char utf8[2] = {0xC0 | (byte >> 6), 0x80 | (byte & 0x3F)};

		if (IS_HIGHBIT_SET(byte))
			sink(out, utf8, sizeof(utf8));
		else
			sink(out, text + i, 1);
	}
	return count;
}

/*
 * In both readers, a character that the end of a piece cuts in two stops the piece early, as a
 * bad one does. It is whole at the start of the next piece, so only a bad one makes no progress.
 */
void
charset_read_utf8(const char *text, int length, Utf8Sink *sink, StringInfo out)
{
	while (length > 0)
	{
		int done = pg_encoding_verifymbstr(PG_UTF8, text, Min(length, PIECE_SIZE));

		if (done > 0)
			sink(out, text, done);
		else
			done = substitute_character(PG_UTF8, text, length, sink, out);
		text += done;
		length -= done;

		CHECK_FOR_INTERRUPTS();
	}
}

void
charset_read_database_text(const char *text, int length, Utf8Sink *sink, StringInfo out)
{
	int encoding = GetDatabaseEncoding();

	if (!database_needs_conversion())
	{
		charset_read_utf8(text, length, sink, out);
		return;
	}

	while (length > 0)
	{
		char utf8[PIECE_SIZE * MAX_CONVERSION_GROWTH + 1];
		bool no_error = true;
		int done = DatumGetInt32(
			FunctionCall6(conversion_function(), Int32GetDatum(encoding), Int32GetDatum(PG_UTF8),
						  CStringGetDatum(text), CStringGetDatum(utf8),
						  Int32GetDatum(Min(length, PIECE_SIZE)), BoolGetDatum(no_error)));

		if (done > 0)
			sink(out, utf8, strlen(utf8));
		else
			done = substitute_character(encoding, text, length, sink, out);
		text += done;
		length -= done;

		CHECK_FOR_INTERRUPTS();
	}
}

void
encode_require_convertible_encoding(void)
{
	if (database_needs_conversion())
		(void) conversion_function();
}

/* A Utf8Sink. appendBinaryStringInfo's own signature differs between versions. */
static void
append_unchanged(StringInfo out, const char *utf8, int length)
{
	appendBinaryStringInfo(out, utf8, length);
}

char *
encode_to_utf8(const char *text)
{
	StringInfoData utf8;
	char *result;

	initStringInfo(&utf8);
	charset_read_database_text(text, strlen(text), append_unchanged, &utf8);

	/* Callers keep these per table and per column, so give back the buffer's spare kilobyte. */
	result = pstrdup(utf8.data);
	pfree(utf8.data);
	return result;
}
