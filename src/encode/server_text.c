/*
 * server_text.c
 *		Makes the server's text the same whatever the database's encoding and settings.
 *
 * Everything that we write is UTF-8. Conversion never raises an error, because that would stop the
 * pipeline at the same row for ever, and would quote the row. Instead a byte that is invalid, or
 * that belongs to a character which Unicode lacks, becomes the code point with the same number.
 * SQL_ASCII is read as UTF-8 under that rule.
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
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/pg_locale.h"

#include "encode/server_text.h"

/* Pieces are small, because every bad byte causes the rest of its piece to be examined again. */
#define PIECE_SIZE 256

/*
 * The settings that output functions read. They matter only to values that are written in their
 * text form, such as a range of timestamps. Changing one here changes the bytes of events, and so
 * the partitions of keys.
 */
static const struct
{
	const char *name;
	const char *value;
} pinned_settings[] = {
	{"DateStyle", "ISO, MDY"},
	{"IntervalStyle", "postgres"},
	{"TimeZone", "UTC"},
	{"extra_float_digits", "1"}, /* any positive value selects the shortest exact form */
	{"bytea_output", "hex"},
	{"lc_monetary", "C"},
	{"search_path", "pg_catalog, pg_temp"}, /* the reg* types qualify every other name */
	{"quote_all_identifiers", "off"},
};

/* Set when the process pins lc_monetary for good, as that replaces the value that RESET gives. */
static const char *former_monetary_locale = NULL;

static bool
database_needs_conversion(void)
{
	return GetDatabaseEncoding() != PG_UTF8 && GetDatabaseEncoding() != PG_SQL_ASCII;
}

/* Returns the conversion to UTF-8. It is looked up once, as a process never changes database. */
static FmgrInfo *
conversion_function(void)
{
	static FmgrInfo function;
	Oid oid;

	if (OidIsValid(function.fn_oid))
		return &function;

	Assert(IsTransactionState());

	/* Avoid search_path, where a user's conversion could take the built-in one's place. */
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
 * In both readers, a character that the end of a piece cuts in two stops the piece early, as a bad
 * one does. It is whole at the start of the next piece, so only a bad one makes no progress.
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

/* A Utf8Sink. appendBinaryStringInfo() cannot be one, as its signature differs between versions. */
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

static void
pin_settings(GucSource source, GucAction action)
{
	for (int i = 0; i < lengthof(pinned_settings); i++)
		(void) set_config_option(pinned_settings[i].name, pinned_settings[i].value, PGC_USERSET,
								 source, action, true, ERROR, false);
}

/* This outranks the configuration file and ALTER DATABASE or ROLE, but not an earlier SET. */
void
encode_pin_settings_for_process(void)
{
	former_monetary_locale = MemoryContextStrdup(TopMemoryContext, locale_monetary);
	pin_settings(PGC_S_OVERRIDE, GUC_ACTION_SET);
}

int
encode_pin_settings_locally(void)
{
	int nest_level = NewGUCNestLevel();

	pin_settings(PGC_S_SESSION, GUC_ACTION_SAVE);
	return nest_level;
}

int
encode_pin_settings_for_sql(void)
{
	int nest_level = encode_pin_settings_locally();

	(void) set_config_option("standard_conforming_strings", "on", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, ERROR, false);
	return nest_level;
}

int
encode_money_scale(void)
{
	const char *locale =
		former_monetary_locale ? former_monetary_locale : GetConfigOptionResetString("lc_monetary");
	int nest_level = NewGUCNestLevel();
	int scale;

	(void) set_config_option("lc_monetary", locale, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
							 true, ERROR, false);
	scale = (unsigned char) PGLC_localeconv()->frac_digits;
	AtEOXact_GUC(false, nest_level);

	/* A locale that does not say has CHAR_MAX here, and cash_out() then assumes 2. */
	return scale > 10 ? 2 : scale;
}
