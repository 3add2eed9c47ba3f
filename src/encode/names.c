/*
 * names.c
 *		Replaces the characters that Kafka forbids in topics, and Avro in schemas and fields.
 *
 * Debezium does this to Java's strings, so a character beyond U+FFFF counts as two.
 */
#include "postgres.h"

#include "encode/json_writer.h"
#include "encode/names.h"

typedef struct NameRules
{
	const char *also_legal_first; /* besides ASCII letters */
	const char *also_legal_later;
	bool spell_out; /* a replacement gives the character's code */
} NameRules;

#define DIGITS "0123456789"

static void
append_replacement(StringInfo out, const NameRules *rules, pg_wchar code_unit)
{
	/* Debezium pads only the codes of one or two digits, and always with two zeros. */
	if (rules->spell_out)
		appendStringInfo(out, code_unit <= 0xFF ? "_u00%x" : "_u%x", code_unit);
	else
		appendStringInfoChar(out, '_');
}

static char *
apply_rules(const char *name, const NameRules *rules)
{
	StringInfoData out;
	char *result;

	initStringInfo(&out);
	for (const char *c = name; *c != '\0'; c += pg_encoding_mblen(PG_UTF8, c))
	{
		pg_wchar code = utf8_to_unicode((const unsigned char *) c);

		if ((code >= 'a' && code <= 'z') || (code >= 'A' && code <= 'Z') ||
			strchr(c == name ? rules->also_legal_first : rules->also_legal_later, *c) != NULL)
			appendStringInfoChar(&out, *c);
		else if (code >= FIRST_ASTRAL)
		{
			append_replacement(&out, rules, HIGH_SURROGATE(code));
			append_replacement(&out, rules, LOW_SURROGATE(code));
		}
		else
		{
			append_replacement(&out, rules, code);

			/* A leading digit is kept, after the underscore. */
			if (!rules->spell_out && strchr(DIGITS, *c) != NULL)
				appendStringInfoChar(&out, *c);
		}
	}
	result = pstrdup(out.data);
	pfree(out.data);
	return result;
}

char *
name_for_topic(const char *name)
{
	static const NameRules rules = {DIGITS "._-", DIGITS "._-"};

	return pnstrdup(apply_rules(name, &rules), TOPIC_NAME_MAX);
}

char *
name_for_schema(const char *name, NameAdjustment adjustment)
{
	static const NameRules avro = {"_", DIGITS "._"};
	static const NameRules unicode = {"", DIGITS ".", true};

	if (adjustment == ADJUST_NONE)
		return pstrdup(name);
	return apply_rules(name, adjustment == ADJUST_AVRO ? &avro : &unicode);
}

char *
name_for_field(const char *name, NameAdjustment adjustment)
{
	static const NameRules avro = {"_", DIGITS "_"};
	static const NameRules unicode = {"", DIGITS, true};

	if (adjustment == ADJUST_NONE)
		return pstrdup(name);
	return apply_rules(name, adjustment == ADJUST_AVRO ? &avro : &unicode);
}

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

const char *
names_find_duplicate(List *names)
{
	list_sort(names, compare_names);
	for (int i = 1; i < list_length(names); i++)
		if (strcmp(list_nth(names, i), list_nth(names, i - 1)) == 0)
			return list_nth(names, i);
	return NULL;
}

void
names_require_distinct(List *field_names, const char *owner)
{
	const char *name = names_find_duplicate(field_names);

	/* An adjusted name is ASCII, and so it is valid in the database's encoding too. */
	if (name != NULL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
				errmsg("two columns of %s would both be named \"%s\"", owner, name),
				errhint("Set field.name.adjustment.mode to avro_unicode or none."));
}
