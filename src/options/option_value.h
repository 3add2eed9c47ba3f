/*
 * option_value.h
 *		Settings as a user gives them, and the parsing of one value against its option's definition.
 */
#ifndef OUTBOX_CDC_OPTIONS_OPTION_VALUE_H
#define OUTBOX_CDC_OPTIONS_OPTION_VALUE_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#define NO_DURATION (-1)

typedef enum OptionType
{
	OPTION_BOOLEAN,
	OPTION_INTEGER,
	OPTION_ENUM,
	OPTION_SET,		 /* comma-separated choices, or "none" */
	OPTION_SIZE,	 /* bytes, or "none" */
	OPTION_INTERVAL, /* or "none" */
	OPTION_TEXT,
} OptionType;

/* Where an option may be set. Each scope allows what those before it allow. */
typedef enum OptionScope
{
	SCOPE_CREATION, /* fixed by cdc_create() */
	SCOPE_PIPELINE,
	SCOPE_TABLE, /* a table may override the pipeline's value */
} OptionScope;

/* Who may set an option of a pipeline that has an owner. The first is the default. */
typedef enum OptionSetter
{
	SET_BY_SUPERUSER,
	SET_BY_OWNER_FOR_TABLE, /* the pipeline's value decides which topics the owner is given */
	SET_BY_OWNER,
} OptionSetter;

typedef struct OptionDefinition
{
	const char *name;
	OptionType type;
	OptionScope scope;
	size_t field;			   /* offset in Options; unused for kafka.* and "defaults" */
	const char *default_value; /* "<name>" stands for the pipeline's name */
	int min, max;			   /* of an integer, or of a text's length */
	const char *const *choices;
	const char *const *synonyms;				  /* pairs of another word and its choice */
	const char *(*check_text)(const char *value); /* returns the rule that is broken, or NULL */
	const char *debezium_default;				  /* where it differs from default_value */
	const char *description;
	OptionSetter setter;
} OptionDefinition;

/* One name and value as given. A NULL value stands for the default. */
typedef struct Setting
{
	const char *name;
	const char *value;
} Setting;

/*
 * Each of these raises an error for a value that the option does not take. The first is for
 * booleans, integers, enums and sets. Sizes are in bytes and intervals in microseconds. The last
 * returns a value of a kafka.* option as librdkafka spells it.
 */
extern int option_parse_number(const OptionDefinition *option, const char *value);
extern int64 option_parse_size(const OptionDefinition *option, const char *value);
extern int64 option_parse_interval(const OptionDefinition *option, const char *value);
extern const char *option_parse_text(const OptionDefinition *option, const char *value);
extern const char *option_canonical_text(const OptionDefinition *option, const char *value);

/* Raises an error. A NULL hint lists the valid values. */
extern void option_refuse_value(const OptionDefinition *option, const char *hint);

/* A name as given, cut to a length that a message can quote. */
extern const char *option_clip_name(const char *name);

/* The Levenshtein distance, by which a hint finds the nearest valid name or value. */
extern int option_edit_distance(const char *given, const char *valid);

/* The values that an option takes, in words. */
extern char *option_describe_values(const OptionDefinition *option);

/* The strings are not copied. */
extern Setting *setting_create(const char *name, const char *value);

/* The Settings in a flat JSON object. Anything else is an error. */
extern List *settings_from_jsonb(Jsonb *object);

/* NULL if the list has no setting of that name. */
extern Setting *settings_find(List *settings, const char *name);

/* Raises an error if the settings are too many or too long for one pipeline or table. */
extern void settings_require_within_limits(List *settings);

/* The stored settings with the changes applied. A change with a NULL value resets its option. */
extern List *settings_merge(List *stored, List *changes);

/* Whether they give the option a value, rather than omit or reset it. */
extern bool settings_give(List *settings, const char *name);

/* Whether the stored Settings have this value already, or lack the option that it resets. */
extern bool option_is_in_force(List *stored, const Setting *setting);

#endif
