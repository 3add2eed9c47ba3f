/*
 * column_filter.c
 *		Applies a publication's column list, and the options that exclude or mask columns.
 *
 * A mask replaces a value with asterisks, its hash or its beginning, with Debezium's results. Where
 * an option cannot be obeyed the table is refused, so that nothing goes out that it would hide.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/sha2.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/reason.h"
#include "compat.h"
#include "encode/json_writer.h"
#include "options/name_list.h"
#include "route/column_filter.h"

/* With these 80 bits, a billion keys collide in fewer than one of a million tables. */
#define FEWEST_KEY_DIGITS 20

/* It has only letters, so that it can also be an outbox's route. */
#define WITHHELD_HASH "HASHED"

#define DIGITS "0123456789"

/* Java's object stream: its magic number and version, then one of the two tags for a string. */
#define JAVA_STREAM_HEADER "\xAC\xED\x00\x05"
#define JAVA_STRING 0x74
#define JAVA_LONG_STRING 0x7C

/* Whether the type is stored as text is, which includes citext. */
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

/* Returns the input for a value that replaces those of a type other than text, or NULL. */
static const char *
replacement_input(const char *given, Oid type)
{
	const char *digits = given ? given + (*given == '-') : NULL;
	bool is_integer = type == INT2OID || type == INT4OID || type == INT8OID;

	if (is_integer || type == FLOAT4OID || type == FLOAT8OID || type == NUMERICOID)
	{
		if (given == NULL)
			return "0";
		return *digits != '\0' && digits[strspn(digits, is_integer ? DIGITS : DIGITS ".")] == '\0'
				   ? given
				   : NULL;
	}
	if (given != NULL)
		return NULL;
	if (type == DATEOID || type == TIMESTAMPOID)
		return "epoch";
	if (type == TIMEOID)
		return "00:00";
	if (type_is_array(type))
		return "{}";
	return type == BOOLOID ? "false" : NULL;
}

static bool
prepare_replacement(ColumnMask *mask, Oid type, int32 typmod)
{
	const char *given = mask->rule->replacement;
	const char *input = replacement_input(given, type);
	Oid function;
	Oid parameter;

	if (is_text(type))
		mask->replacement = CStringGetTextDatum(given ? given : "");
	else if (input != NULL)
	{
		getTypeInputInfo(type, &function, &parameter);
		mask->replacement = OidInputFunctionCall(function, pstrdup(input), parameter, typmod);
	}
	return is_text(type) || input != NULL;
}

/* Returns NULL if the column's type does not suit the rule. */
static ColumnMask *
column_mask_create(const MaskRule *rule, Form_pg_attribute column, const ColumnFilter *filter)
{
	int32 typmod = column->atttypmod;
	Oid type = getBaseTypeAndTypmod(column->atttypid, &typmod);
	bool is_binary = type == BYTEAOID;
	ColumnMask *mask;

	if (rule->kind != MASK_REPLACE && (is_binary ? rule->kind != MASK_TRUNCATE : !is_text(type)))
		return NULL;

	mask = palloc(sizeof(ColumnMask));
	*mask =
		(ColumnMask){rule, is_binary, filter->counts_as_java && GetDatabaseEncoding() == PG_UTF8,
					 typmod > VARHDRSZ ? typmod - VARHDRSZ : PG_INT32_MAX,
					 rule->kind == MASK_HASH && filter->withholds_hashes};
	if (rule->kind == MASK_REPLACE && !prepare_replacement(mask, type, typmod))
		return NULL;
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

/*
 * Appends the bytes that Java's ObjectOutputStream writes for a string, which is what Debezium's
 * first kind of hash digests. Its UTF-8 has a character beyond U+FFFF as two surrogates.
 */
static void
append_serialized(StringInfo out, const char *utf8)
{
	StringInfoData text;

	initStringInfo(&text);
	for (const char *end = utf8 + strlen(utf8); utf8 < end;)
	{
		int length = Min(pg_encoding_mblen(PG_UTF8, utf8), end - utf8);
		pg_wchar code = length == 4 ? utf8_to_unicode((const unsigned char *) utf8) : 0;

		if (length < 4)
			appendBinaryStringInfo(&text, utf8, length);
		else
		{
			append_surrogate(&text, HIGH_SURROGATE(code));
			append_surrogate(&text, LOW_SURROGATE(code));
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

/* Returns the salted hash of a text in hexadecimal, cut to fit the column. */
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

/*
 * Returns how many bytes make up the first "units" of UTF-16. Java would keep half of a character
 * that straddles the limit. UTF-8 cannot hold that, so the character is left out.
 */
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
	if (mask->rule->kind == MASK_REPLACE)
		return mask->replacement;
	if (unlikely(mask->withholds_hash))
		return CStringGetTextDatum(WITHHELD_HASH);
	return mask->rule->kind == MASK_HASH ? hash(mask, value) : shorten(mask, value);
}

void
column_mask_describe(const ColumnMask *mask, LogicalSchema *schema)
{
	/* The list may be the encoder's own, which must not change. */
	schema->parameters = list_copy(schema->parameters);
	if (mask->rule->kind == MASK_TRUNCATE)
		schema_add_parameter(schema, "truncateLength", psprintf("%d", mask->rule->length));
	else if (mask->rule->kind != MASK_REPLACE)
		schema_add_parameter(schema, "masked", "true");
}

ColumnFilter
column_filter_for(Oid table, const PublicationFilter *publication, const Options *options)
{
	ColumnFilter filter = {list_make1(unconstify(FilterOptions *, &options->filters)), table};
	List *line = lcons_oid(table, table_ancestors_under(options, table));
	ListCell *cell;

	filter.counts_as_java = options->values.datatype_mode == DATATYPES_DEBEZIUM;
	foreach (cell, line)
		filter.table_names = lappend(filter.table_names, plain_table_name(lfirst_oid(cell)));
	if (publication != NULL)
		foreach (cell, publication->columns)
		{
			char *name = get_attname(publication->table, (AttrNumber) lfirst_int(cell), true);

			filter.column_list = lappend(filter.column_list, name ? name : "");
		}
	return filter;
}

/*
 * Adds the matches that are remembered for one table, or under its name. A match by column number
 * is also added under the name that the column has now. Names are what count from here on, because
 * a partition's columns have its ancestors' names but not their numbers.
 */
static void
add_remembered(ColumnFilter *filter, Hidden *hidden, Oid table, const char *table_name)
{
	List *matches = hidden_columns(hidden, table, table_name);
	ListCell *cell;

	foreach (cell, matches)
	{
		const HiddenMatch *match = lfirst(cell);
		HiddenMatch *renamed;
		char *name = match->column > 0 ? get_attname(table, match->column, true) : NULL;

		filter->remembered = lappend(filter->remembered, lfirst(cell));
		if (name == NULL || strcmp(name, match->column_name) == 0 ||
			get_attnum(table, name) != match->column)
			continue;
		renamed = palloc(sizeof(HiddenMatch));
		*renamed = *match;
		renamed->column_name = name;
		filter->remembered = lappend(filter->remembered, renamed);
	}
}

void
column_filter_add_own_options(ColumnFilter *filter, const Capture *capture, Oid captured_as)
{
	List *line = lcons_oid(filter->table, table_ancestors_under(capture->options, filter->table));
	ListCell *cell;

	foreach (cell, line)
	{
		const TableOptions *own = capture_find_table(capture, lfirst_oid(cell));

		if (lfirst_oid(cell) == captured_as)
			break;
		if (own != NULL && XLogRecPtrIsInvalid(own->removed_at))
			filter->options =
				lappend(filter->options, unconstify(FilterOptions *, &own->options->filters));
	}
	filter->withholds_hashes = capture->withholds_hashes;
	if (capture->hidden == NULL)
		return;
	filter->pipeline_name = capture->pipeline_id ? capture->name : NULL;
	foreach (cell, filter->table_names)
	{
		int place = foreach_current_index(cell);

		add_remembered(filter, capture->hidden,
					   place < list_length(line) ? list_nth_oid(line, place) : InvalidOid,
					   lfirst(cell));
	}
	list_sort(filter->remembered, hidden_match_compare);
}

/* Whether the list has the column, qualified by any of the tables' names. */
static bool
is_listed_under(List *table_names, const char *list, const char *name)
{
	ListCell *cell;

	foreach (cell, table_names)
		if (name_is_listed(list, psprintf("%s.%s", (const char *) lfirst(cell), name)))
			return true;
	return false;
}

static bool
column_is_listed(const ColumnFilter *filter, const char *list, const char *name)
{
	return list != NULL &&
		   (is_listed_under(filter->table_names, list, name) || name_is_listed(list, name));
}

bool
column_is_published(const ColumnFilter *filter, const char *name)
{
	ListCell *cell;

	foreach (cell, filter->column_list)
		if (strcmp(lfirst(cell), name) == 0)
			return true;
	return filter->column_list == NIL;
}

/* Returns the option that leaves the column out, or NULL. */
static const char *
find_exclusion(const ColumnFilter *filter, const char *name)
{
	ListCell *cell;

	foreach (cell, filter->options)
	{
		const FilterOptions *options = lfirst(cell);

		if (column_is_listed(filter, options->excluded_columns, name))
			return EXCLUDE_COLUMNS_OPTION;
		if (options->included_columns != NULL && !filter->ignores_include_lists &&
			!column_is_listed(filter, options->included_columns, name) &&
			!is_listed_under(filter->partition_names, options->included_columns, name))
			return INCLUDE_COLUMNS_OPTION;
	}
	foreach (cell, filter->remembered)
	{
		const HiddenMatch *match = lfirst(cell);

		if (strcmp(match->column_name, name) == 0 && !option_is_mask(match->option))
			return match->option;
	}
	return NULL;
}

bool
column_is_wanted(const ColumnFilter *filter, const char *name)
{
	return find_exclusion(filter, name) == NULL && column_is_published(filter, name);
}

/*
 * Of two masks for one column, the one that gives less away wins. Between equals the later wins, so
 * an option overrules a remembered match, and a partition's own option overrules the root's.
 */
static bool
overrules(const MaskRule *later, const MaskRule *earlier)
{
	if (later->kind != earlier->kind)
		return later->kind < earlier->kind;
	return later->kind != MASK_TRUNCATE || later->length <= earlier->length;
}

/* Returns the mask that wins for the column, or NULL. */
static const MaskRule *
find_rule(const ColumnFilter *filter, const char *name)
{
	const MaskRule *found = NULL;
	ListCell *options;
	ListCell *cell;

	foreach (cell, filter->remembered)
	{
		const HiddenMatch *match = lfirst(cell);
		const MaskRule *rule =
			strcmp(match->column_name, name) == 0 ? mask_rule_from_name(match->option) : NULL;

		if (rule != NULL && (found == NULL || overrules(rule, found)))
			found = rule;
	}
	foreach (options, filter->options)
		foreach (cell, ((const FilterOptions *) lfirst(options))->masks)
		{
			const MaskRule *rule = lfirst(cell);

			if ((found == NULL || overrules(rule, found)) &&
				column_is_listed(filter, rule->columns, name))
				found = rule;
		}
	return found;
}

/* Whether the column has a remembered match; with in_keys, one that applies to keys. */
static bool
is_remembered(const ColumnFilter *filter, const char *name, bool in_keys)
{
	ListCell *cell;

	foreach (cell, filter->remembered)
	{
		const HiddenMatch *match = lfirst(cell);

		if (strcmp(match->column_name, name) == 0 && (match->in_keys || !in_keys))
			return true;
	}
	return false;
}

/*
 * Returns the end of a hint, for a column that a change of options alone would not show again. The
 * advice gives the table by its OID, as it may have been renamed or dropped since this change.
 */
static const char *
advice_to_unhide(const ColumnFilter *filter, const char *name, bool in_keys)
{
	Oid root = llast_oid(lcons_oid(filter->table, table_ancestors(filter->table)));

	if (filter->pipeline_name == NULL || !is_remembered(filter, name, in_keys))
		return "";
	return psprintf(" and run SELECT cdc_unhide(%s, %u, ARRAY[%s])",
					quote_literal_cstr(filter->pipeline_name), root, quote_literal_cstr(name));
}

ColumnMask *
column_filter_mask(const ColumnFilter *filter, Form_pg_attribute column)
{
	const MaskRule *rule = find_rule(filter, NameStr(column->attname));
	ColumnMask *mask = rule ? column_mask_create(rule, column, filter) : NULL;

	if (rule != NULL && mask == NULL)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH), errreason(REASON_INVALID_CONFIGURATION),
				errmsg("option \"%s\" cannot apply to column \"%s\" of table %s", rule->option,
					   NameStr(column->attname), qualified_table_name(filter->table)),
				rule->kind == MASK_REPLACE
					? errdetail("A value can replace only text, or a number if it is one. A blank "
								"can also replace a boolean, an array, a date, or a time or "
								"timestamp without a time zone.")
					: errdetail(
						  "Only text can be masked or hashed, and only text and bytea truncated."),
				errhint("Put the column in column.exclude.list, or take it out of that option%s.",
						advice_to_unhide(filter, NameStr(column->attname), false)));
	return mask;
}

/* Whether every set of options has column.filters.spare.keys. */
static bool
spares_keys(const ColumnFilter *filter)
{
	ListCell *cell;

	foreach (cell, filter->options)
		if (!((const FilterOptions *) lfirst(cell))->spare_keys)
			return false;
	return !filter->never_spares_keys;
}

ColumnHiding
column_filter_hiding(const ColumnFilter *filter, const char *name)
{
	const MaskRule *rule = find_rule(filter, name);

	return (ColumnHiding){find_exclusion(filter, name), rule ? rule->name : NULL,
						  rule != NULL && rule->kind == MASK_HASH &&
							  (!spares_keys(filter) || is_remembered(filter, name, true))};
}

ColumnMask *
column_filter_key_mask(const ColumnFilter *filter, Form_pg_attribute column)
{
	const char *name = NameStr(column->attname);
	const MaskRule *rule = find_rule(filter, name);
	ColumnMask *mask;

	if (spares_keys(filter) && !is_remembered(filter, name, true))
		return NULL;
	if (!column_is_wanted(filter, name) || (rule != NULL && rule->kind != MASK_HASH))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errreason(REASON_INVALID_CONFIGURATION),
			errmsg("column \"%s\" of table %s is excluded or masked, but is part of the key", name,
				   qualified_table_name(filter->table)),
			filter->never_spares_keys
				? errhint("Hash it instead, or make key.from.columns and key.only.columns name "
						  "other columns that the table has.")
				: errhint("Hash it instead, or choose another key with message.key.columns. To let "
						  "keys have it, set column.filters.spare.keys%s.",
						  advice_to_unhide(filter, name, true)));
	mask = column_filter_mask(filter, column);
	if (mask != NULL && mask->longest < FEWEST_KEY_DIGITS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errreason(REASON_INVALID_CONFIGURATION),
				errmsg("key column \"%s\" of table %s is too short to be hashed", name,
					   qualified_table_name(filter->table)),
				errdetail("Cut to %d digits, the hashes of different rows could be equal.",
						  mask->longest),
				errhint("Widen it to %d characters, or choose another key with "
						"message.key.columns.",
						FEWEST_KEY_DIGITS));
	return mask;
}

static void
remove_default(TupleDesc columns, AttrNumber number)
{
	TupleConstr *constraints = columns->constr;
	uint16 kept = 0;

	if (constraints == NULL)
		return;
	for (int i = 0; i < constraints->num_defval; i++)
		if (constraints->defval[i].adnum != number)
			constraints->defval[kept++] = constraints->defval[i];
	constraints->num_defval = kept;
}

TupleDesc
column_filter_descriptor(const ColumnFilter *filter, TupleDesc columns)
{
	TupleDesc copy = CreateTupleDescCopyConstr(columns);

	for (int i = 0; i < copy->natts; i++)
	{
		const char *name = NameStr(TupleDescAttr(copy, i)->attname);

		if (!column_is_wanted(filter, name))
			compat_mark_column_dropped(copy, i);
		else if (find_rule(filter, name) != NULL)
			remove_default(copy, (AttrNumber) (i + 1));
	}
	return copy;
}
