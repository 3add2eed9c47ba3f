/*
 * option_value.c
 *		Settings as a user gives them, and the parsing of one value against its option's definition.
 *
 * A user may paste a password under any name, so errors here never quote a value, and they keep the
 * statement out of the server log.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/memutils.h"
#include "utils/numeric.h"
#include "utils/varlena.h"

#include "common/text.h"
#include "common/wal.h"
#include "options/mask_rule.h"
#include "options/option_value.h"

#define LONGEST_QUOTED_NAME 100

/* A number without a unit is in bytes, so the minimum also catches one meant as megabytes. */
#define SMALLEST_SIZE 65536.0
#define LARGEST_SIZE 1e18
#define LONGEST_INTERVAL (100 * DAYS_PER_YEAR * USECS_PER_DAY)

/* Each start of a worker checks all settings, and some of that work is quadratic. */
#define MOST_SETTINGS 1000
#define MOST_SETTING_BYTES ((size_t) 1024 * 1024)

static bool
size_can_be_auto(const OptionDefinition *option)
{
	return strcmp(option->default_value, "auto") == 0;
}

const char *
option_clip_name(const char *name)
{
	return pnstrdup(name, pg_mbcliplen(name, (int) strlen(name), LONGEST_QUOTED_NAME));
}

int
option_edit_distance(const char *given, const char *valid)
{
	return varstr_levenshtein(given, (int) strlen(given), valid, (int) strlen(valid), 1, 1, 1,
							  true);
}

char *
option_describe_values(const OptionDefinition *option)
{
	StringInfoData words;

	initStringInfo(&words);
	switch (option->type)
	{
		case OPTION_BOOLEAN:
			appendStringInfoString(&words, "true, false");
			break;
		case OPTION_INTEGER:
			appendStringInfo(&words, "%d to %d", option->min, option->max);
			break;
		case OPTION_SIZE:
			if (size_can_be_auto(option))
				appendStringInfoString(&words, "auto, 0, ");
			appendStringInfoString(&words, "none, or a size from 64kB up, in B, kB, MB, GB or TB");
			break;
		case OPTION_INTERVAL:
			appendStringInfoString(&words, "none, 0, or an interval such as 7 days");
			break;
		case OPTION_TEXT:
			appendStringInfo(&words, "text of %d to %d bytes", option->min, option->max);
			break;
		case OPTION_SET:
		case OPTION_ENUM:
			if (option->type == OPTION_SET)
				appendStringInfoString(&words, "none, or a list of ");
			for (int i = 0; option->choices[i]; i++)
				appendStringInfo(&words, "%s%s", i > 0 ? ", " : "", option->choices[i]);
			break;
	}
	return words.data;
}

void
option_refuse_value(const OptionDefinition *option, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"%s\"", option->name),
			hint ? errhint("%s", hint)
				 : errhint("Valid values: %s.", option_describe_values(option)),
			errhidestmt(true));
}

/*
 * Returns the index of the choice. The option's check_text runs first, so that it can explain a
 * value that Debezium has and we lack.
 */
static int
parse_choice(const OptionDefinition *option, const char *value)
{
	const char *word = option_clip_name(trimmed(value));
	int nearest = 0;

	if (option->check_text && option->check_text(word))
		option_refuse_value(option, option->check_text(word));
	for (int i = 0; option->synonyms != NULL && option->synonyms[i] != NULL; i += 2)
		if (strcmp(word, option->synonyms[i]) == 0)
			word = option->synonyms[i + 1];
	for (int i = 0; option->choices[i]; i++)
	{
		if (pg_strcasecmp(word, option->choices[i]) == 0)
			return i;
		if (option_edit_distance(word, option->choices[i]) <
			option_edit_distance(word, option->choices[nearest]))
			nearest = i;
	}
	option_refuse_value(option, psprintf("The nearest value is \"%s\". Valid values: %s.",
										 option->choices[nearest], option_describe_values(option)));
	pg_unreachable();
}

/* Returns a bit for each choice in the list. */
static int
parse_set(const OptionDefinition *option, const char *value)
{
	List *words = split_words(value, ',');
	int members = 0;
	ListCell *cell;

	if (pg_strcasecmp(trimmed(value), "none") == 0)
		return 0;
	foreach (cell, words)
		members |= 1 << parse_choice(option, lfirst(cell));
	return members;
}

int64
option_parse_size(const OptionDefinition *option, const char *value)
{
	static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
	const char *text = trimmed(value);
	char *end;
	double size = strtod(text, &end);
	const char *unit = trimmed(end);

	if (pg_strcasecmp(text, "none") == 0)
		return NO_SIZE;
	if (size_can_be_auto(option) && pg_strcasecmp(text, "auto") == 0)
		return AUTO_SIZE;
	if (size_can_be_auto(option) && strcmp(text, "0") == 0)
		return NO_SIZE;
	if (unit[0] == '\0' || pg_strcasecmp(unit, "bytes") == 0)
		unit = "B";
	for (size_t i = 0; i < lengthof(units); i++)
	{
		if (pg_strcasecmp(unit, units[i]) == 0 && size >= SMALLEST_SIZE && size <= LARGEST_SIZE)
			return (int64) size;
		size *= 1024;
	}
	option_refuse_value(option, NULL);
	pg_unreachable();
}

/* A month counts as 30 days. */
int64
option_parse_interval(const OptionDefinition *option, const char *value)
{
	char buffer[256];
	char *fields[MAXDATEFIELDS];
	int field_types[MAXDATEFIELDS];
	int field_count;
	int type = 0;
	struct pg_itm_in parts;
	char *text = trimmed(value);
	double microseconds;

	if (pg_strcasecmp(text, "none") == 0)
		return NO_DURATION;

	/* Unlike interval_in(), these return their errors. Its message would quote the value. */
	if ((ParseDateTime(text, buffer, sizeof(buffer), fields, field_types, MAXDATEFIELDS,
					   &field_count) != 0 ||
		 DecodeInterval(fields, field_types, field_count, INTERVAL_FULL_RANGE, &type, &parts) !=
			 0) &&
		DecodeISO8601Interval(text, &type, &parts) != 0)
		type = 0;
	if (type != DTK_DELTA)
	{
		option_refuse_value(option, NULL);
		pg_unreachable();
	}
	microseconds =
		(double) parts.tm_usec +
		(parts.tm_mday + (double) parts.tm_mon * DAYS_PER_MONTH + parts.tm_year * DAYS_PER_YEAR) *
			USECS_PER_DAY;
	if (microseconds < 0 || microseconds > LONGEST_INTERVAL)
		option_refuse_value(option, NULL);
	return (int64) microseconds;
}

/* For the types that are held as an int. */
int
option_parse_number(const OptionDefinition *option, const char *value)
{
	bool flag = false;
	char *end;
	long number;

	switch (option->type)
	{
		case OPTION_BOOLEAN:
			if (!parse_bool(trimmed(value), &flag))
				option_refuse_value(option, NULL);
			return flag;
		case OPTION_INTEGER:
			value = trimmed(value);
			errno = 0;
			number = strtol(value, &end, 10);
			if (errno != 0 || end == value || *end != '\0' || number < option->min ||
				number > option->max)
				option_refuse_value(option, NULL);
			return (int) number;
		case OPTION_ENUM:
			return parse_choice(option, value);
		case OPTION_SET:
			return parse_set(option, value);
		case OPTION_SIZE:
		case OPTION_INTERVAL:
		case OPTION_TEXT:
			break;
	}
	pg_unreachable();
}

/*
 * Runs the option's check in a context of its own. Checking a long list leaves much garbage, and
 * one SQL call may parse its options many times.
 */
static void
require_valid_text(const OptionDefinition *option, const char *value)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc option", ALLOCSET_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);
	const char *problem = option->check_text(value);

	MemoryContextSwitchTo(previous);
	if (problem != NULL)
		option_refuse_value(option, problem);
	MemoryContextDelete(scratch);
}

const char *
option_parse_text(const OptionDefinition *option, const char *value)
{
	size_t length = strlen(value);

	if (length < (size_t) option->min || length > (size_t) option->max)
		option_refuse_value(option, NULL);
	if (option->check_text != NULL)
		require_valid_text(option, value);
	return prepared_text_copy(value);
}

/* librdkafka is stricter about spelling than we are. */
const char *
option_canonical_text(const OptionDefinition *option, const char *value)
{
	StringInfoData words;
	int number;

	if (option->type == OPTION_TEXT)
		return option_parse_text(option, value);

	number = option_parse_number(option, value);
	if (option->type == OPTION_BOOLEAN)
		return number ? "true" : "false";
	if (option->type == OPTION_INTEGER)
		return psprintf("%d", number);
	if (option->type == OPTION_ENUM)
		return option->choices[number];

	initStringInfo(&words);
	for (int i = 0; option->choices[i]; i++)
		if (number & (1 << i))
			appendStringInfo(&words, "%s%s", words.len > 0 ? "," : "", option->choices[i]);
	return words.data;
}

void
settings_require_within_limits(List *settings)
{
	size_t bytes = 0;
	ListCell *cell;

	foreach (cell, settings)
	{
		const Setting *setting = lfirst(cell);

		bytes += strlen(setting->name) + (setting->value ? strlen(setting->value) : 0);
	}
	if (list_length(settings) > MOST_SETTINGS || bytes > MOST_SETTING_BYTES)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("the options are too many or too long"),
			errhint("A pipeline, and each of its tables, can have %d options of %zu bytes in all.",
					MOST_SETTINGS, MOST_SETTING_BYTES),
			errhidestmt(true));
}

Setting *
setting_create(const char *name, const char *value)
{
	Setting *setting = palloc(sizeof(Setting));

	setting->name = name;
	setting->value = value;
	return setting;
}

static const char *
scalar_as_text(const char *name, const JsonbValue *value)
{
	switch (value->type)
	{
		case jbvNull:
			return NULL;
		case jbvString:
			return pnstrdup(value->val.string.val, value->val.string.len);
		case jbvNumeric:
			return numeric_normalize(value->val.numeric);
		case jbvBool:
			return value->val.boolean ? "true" : "false";
		default:
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("option \"%s\" must be a string, a number or a boolean",
						   option_clip_name(option_name_without_salt(name))),
					errhint("Options are one flat JSON object, and a list is one string with "
							"commas."),
					errhidestmt(true));
	}
	pg_unreachable();
}

List *
settings_from_jsonb(Jsonb *object)
{
	List *settings = NIL;
	JsonbIterator *iterator;
	JsonbValue key;
	JsonbValue value;

	if (!JB_ROOT_IS_OBJECT(object))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("options must be a JSON object"),
				errhint("For example: {\"kafka.bootstrap.servers\": \"127.0.0.1:9092\"}."),
				errhidestmt(true));

	iterator = JsonbIteratorInit(&object->root);
	(void) JsonbIteratorNext(&iterator, &key, true);
	while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY)
	{
		const char *name = pnstrdup(key.val.string.val, key.val.string.len);

		(void) JsonbIteratorNext(&iterator, &value, true);
		settings = lappend(settings, setting_create(name, scalar_as_text(name, &value)));
	}
	return settings;
}

Setting *
settings_find(List *settings, const char *name)
{
	ListCell *cell;

	foreach (cell, settings)
	{
		Setting *setting = lfirst(cell);

		if (strcmp(setting->name, name) == 0)
			return setting;
	}
	return NULL;
}

/*
 * The reset of a stored option is left out of the result, so that an option which this release does
 * not know can still be removed. Any other reset stays in, so that its name is checked.
 */
List *
settings_merge(List *stored, List *changes)
{
	List *merged = NIL;
	ListCell *cell;

	settings_require_within_limits(changes);
	foreach (cell, stored)
		if (settings_find(changes, ((Setting *) lfirst(cell))->name) == NULL)
			merged = lappend(merged, lfirst(cell));
	foreach (cell, changes)
	{
		const Setting *change = lfirst(cell);

		if (change->value != NULL || settings_find(stored, change->name) == NULL)
			merged = lappend(merged, lfirst(cell));
	}
	return merged;
}

bool
settings_give(List *settings, const char *name)
{
	const Setting *setting = settings_find(settings, name);

	return setting != NULL && setting->value != NULL;
}

bool
option_is_in_force(List *stored, const Setting *setting)
{
	const Setting *present = settings_find(stored, setting->name);

	if (present == NULL || present->value == NULL || setting->value == NULL)
		return present == NULL && setting->value == NULL;
	return strcmp(present->value, setting->value) == 0;
}
