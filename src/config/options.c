/*
 * options.c
 *		Checks settings against the option table and turns them into Options.
 *
 * A user may paste a password under any name, so errors here never quote a value and keep the
 * statement out of the server log.
 */
#include "postgres.h"

#include <limits.h>

#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/numeric.h"
#include "utils/varlena.h"

#include "config/options.h"
#include "config/pattern.h"

#define NAME_PLACEHOLDER "<name>"
#define LONGEST_QUOTED_NAME 100

/* A bare number is bytes, so this also catches one that was meant as megabytes. */
#define SMALLEST_SIZE 65536.0
#define LARGEST_SIZE 1e18
#define LONGEST_INTERVAL (100 * DAYS_PER_YEAR * USECS_PER_DAY)

static Setting *
make_setting(const char *name, const char *value)
{
	Setting *setting = palloc(sizeof(Setting));

	setting->name = name;
	setting->value = value;
	return setting;
}

static const char *
clip_name(const char *name)
{
	return pnstrdup(name, pg_mbcliplen(name, (int) strlen(name), LONGEST_QUOTED_NAME));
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
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" must be a string, a number or a boolean", clip_name(name)),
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
		settings = lappend(settings, make_setting(name, scalar_as_text(name, &value)));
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

/* A stored option that this release does not know may be reset. */
List *
settings_merge(List *stored, List *changes)
{
	List *merged = NIL;
	ListCell *cell;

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

static int
edit_distance(const char *given, const char *valid)
{
	return varstr_levenshtein(given, (int) strlen(given), valid, (int) strlen(valid), 1, 1, 1,
							  true);
}

static bool
is_kafka_option(const char *name)
{
	return strncmp(name, KAFKA_OPTION_PREFIX, strlen(KAFKA_OPTION_PREFIX)) == 0;
}

static const char *
nearest_option(const char *name)
{
	const char *nearest = NULL;
	int least = INT_MAX;

	for (const OptionDefinition *option = option_definitions; option->name; option++)
	{
		int distance = edit_distance(name, option->name);

		/* The likeliest slip is a librdkafka property without its prefix. */
		if (is_kafka_option(option->name))
			distance =
				Min(distance, edit_distance(name, option->name + strlen(KAFKA_OPTION_PREFIX)));
		if (distance < least)
		{
			least = distance;
			nearest = option->name;
		}
	}
	return nearest;
}

const OptionDefinition *
option_lookup(const char *name)
{
	for (const OptionDefinition *option = option_definitions; option->name; option++)
		if (strcmp(option->name, name) == 0)
			return option;

	name = clip_name(name);
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown option \"%s\"", name),
			is_kafka_option(name) ? errdetail("Only librdkafka properties that cannot load code, "
											  "store a secret or weaken delivery are accepted.")
								  : 0,
			errhint("The nearest option is \"%s\". SELECT * FROM cdc_options() lists them all.",
					nearest_option(name)),
			errhidestmt(true));
	pg_unreachable();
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

static void
refuse_value(const OptionDefinition *option, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"%s\"", option->name),
			hint ? errhint("%s", hint)
				 : errhint("Valid values: %s.", option_describe_values(option)),
			errhidestmt(true));
}

static char *
trimmed(const char *value)
{
	size_t length;

	value += strspn(value, " \t");
	length = strlen(value);
	while (length > 0 && (value[length - 1] == ' ' || value[length - 1] == '\t'))
		length--;
	return pnstrdup(value, length);
}

List *
split_words(const char *text, char separator)
{
	List *words = NIL;
	const char *end;

	for (; (end = strchr(text, separator)) != NULL; text = end + 1)
		words = lappend(words, trimmed(pnstrdup(text, end - text)));
	return lappend(words, trimmed(text));
}

static int
parse_choice(const OptionDefinition *option, const char *value)
{
	const char *word = clip_name(trimmed(value));
	int nearest = 0;

	for (int i = 0; option->synonyms != NULL && option->synonyms[i] != NULL; i += 2)
		if (strcmp(word, option->synonyms[i]) == 0)
			word = option->synonyms[i + 1];
	for (int i = 0; option->choices[i]; i++)
	{
		if (pg_strcasecmp(word, option->choices[i]) == 0)
			return i;
		if (edit_distance(word, option->choices[i]) < edit_distance(word, option->choices[nearest]))
			nearest = i;
	}
	refuse_value(option, psprintf("The nearest value is \"%s\". Valid values: %s.",
								  option->choices[nearest], option_describe_values(option)));
	pg_unreachable();
}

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

static int64
parse_size(const OptionDefinition *option, const char *value)
{
	static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
	const char *text = trimmed(value);
	char *end;
	double size = strtod(text, &end);
	const char *unit = trimmed(end);

	if (pg_strcasecmp(text, "none") == 0)
		return NO_SIZE;
	if (unit[0] == '\0' || pg_strcasecmp(unit, "bytes") == 0)
		unit = "B";
	for (size_t i = 0; i < lengthof(units); i++)
	{
		if (pg_strcasecmp(unit, units[i]) == 0 && size >= SMALLEST_SIZE && size <= LARGEST_SIZE)
			return (int64) size;
		size *= 1024;
	}
	refuse_value(option, NULL);
	pg_unreachable();
}

/* A month counts as 30 days. */
static int64
parse_interval(const OptionDefinition *option, const char *value)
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

	/* These report an error instead of raising one that would quote the value. */
	if ((ParseDateTime(text, buffer, sizeof(buffer), fields, field_types, MAXDATEFIELDS,
					   &field_count) != 0 ||
		 DecodeInterval(fields, field_types, field_count, INTERVAL_FULL_RANGE, &type, &parts) !=
			 0) &&
		DecodeISO8601Interval(text, &type, &parts) != 0)
		type = 0;
	if (type != DTK_DELTA)
	{
		refuse_value(option, NULL);
		pg_unreachable();
	}
	microseconds =
		(double) parts.tm_usec +
		(parts.tm_mday + (double) parts.tm_mon * DAYS_PER_MONTH + parts.tm_year * DAYS_PER_YEAR) *
			USECS_PER_DAY;
	if (microseconds < 0 || microseconds > LONGEST_INTERVAL)
		refuse_value(option, NULL);
	return (int64) microseconds;
}

/* For the types that are held as an int. */
static int
parse_number(const OptionDefinition *option, const char *value)
{
	bool flag = false;
	char *end;
	long number;

	switch (option->type)
	{
		case OPTION_BOOLEAN:
			if (!parse_bool(trimmed(value), &flag))
				refuse_value(option, NULL);
			return flag;
		case OPTION_INTEGER:
			value = trimmed(value);
			errno = 0;
			number = strtol(value, &end, 10);
			if (errno != 0 || end == value || *end != '\0' || number < option->min ||
				number > option->max)
				refuse_value(option, NULL);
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

static const char *
parse_text(const OptionDefinition *option, const char *value)
{
	size_t length = strlen(value);

	if (length < (size_t) option->min || length > (size_t) option->max)
		refuse_value(option, NULL);
	if (option->check_text && option->check_text(value))
		refuse_value(option, option->check_text(value));
	return pstrdup(value);
}

/* librdkafka is stricter about spelling than we are. */
static const char *
canonical_text(const OptionDefinition *option, const char *value)
{
	StringInfoData words;
	int number;

	if (option->type == OPTION_TEXT)
		return parse_text(option, value);

	number = parse_number(option, value);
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

static void
assign(Options *options, const OptionDefinition *option, const char *value)
{
	void *field = (char *) options + option->field;

	if (is_kafka_option(option->name))
		options->kafka =
			lappend(options->kafka, make_setting(option->name + strlen(KAFKA_OPTION_PREFIX),
												 canonical_text(option, value)));
	else if (option->type == OPTION_TEXT)
		*(const char **) field = parse_text(option, value);
	else if (option->type == OPTION_INTERVAL)
		*(int64 *) field = parse_interval(option, value);
	else if (option->type == OPTION_SIZE)
		*(int64 *) field = parse_size(option, value);
	else if (option->type == OPTION_BOOLEAN)
		*(bool *) field = parse_number(option, value) != 0;
	else
		*(int *) field = parse_number(option, value);
}

static const char *
default_for(const OptionDefinition *option, const char *pipeline_name)
{
	const char *pattern = option->default_value;
	const char *placeholder = strstr(pattern, NAME_PLACEHOLDER);

	if (placeholder == NULL)
		return pattern;
	return psprintf("%.*s%s%s", (int) (placeholder - pattern), pattern, pipeline_name,
					placeholder + strlen(NAME_PLACEHOLDER));
}

static void
assign_all(Options *options, List *settings, OptionScope scope)
{
	const char *problem;
	ListCell *cell;

	foreach (cell, settings)
	{
		const Setting *setting = lfirst(cell);
		const OptionDefinition *option = option_lookup(setting->name);

		if (option->scope < scope)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("option \"%s\" cannot be set for one table", option->name),
					errhint("Set it for the whole pipeline."), errhidestmt(true));
		if (setting->value != NULL)
			assign(options, option, setting->value);
	}

	problem = pattern_check_replacement(pattern_create(options->outbox.topic_regex),
										options->outbox.topic_replacement);
	if (problem != NULL)
		refuse_value(option_lookup("route.topic.replacement"), problem);
}

Options *
options_for_pipeline(const char *pipeline_name, List *settings)
{
	Options *options = palloc0(sizeof(Options));

	for (const OptionDefinition *option = option_definitions; option->name; option++)
		if (option->default_value != NULL)
			assign(options, option, default_for(option, pipeline_name));
	assign_all(options, settings, SCOPE_CREATION);
	if (options->seek_to_known_offset && !settings_give(settings, STRATEGY_OPTION))
		options->mismatch_strategy = STRATEGY_TRUST_OFFSET;
	return options;
}

Options *
options_for_table(const Options *pipeline_options, List *settings)
{
	Options *options = palloc(sizeof(Options));

	*options = *pipeline_options;
	assign_all(options, settings, SCOPE_TABLE);
	return options;
}

const char *
options_offset_topic(const Options *options)
{
	return options->offset_storage == OFFSETS_IN_KAFKA ? options->offset_topic : NULL;
}

bool
option_is_for_outboxes(const char *name)
{
	for (const OptionDefinition *option = option_definitions; option->name; option++)
		if (strcmp(option->name, name) == 0)
			return option->field >= offsetof(Options, outbox) &&
				   option->field < offsetof(Options, outbox) + sizeof(OutboxOptions);
	return false;
}
