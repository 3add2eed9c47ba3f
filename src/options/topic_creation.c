/*
 * topic_creation.c
 *		Finds the group of topic.creation.groups that a new topic belongs to.
 */
#include "postgres.h"

#include "common/pattern.h"
#include "common/text.h"
#include "options/topic_creation.h"
#include "protocol/frames.h"

#define PARTITIONS "partitions"
#define REPLICAS "replication.factor"
#define INCLUDE "include"
#define EXCLUDE "exclude"
#define BROKERS_CHOICE (-1)
#define LARGEST_COUNT 100000

bool
option_is_creation_rule(const char *name)
{
	return starts_with(name, CREATION_PREFIX) && strcmp(name, CREATION_GROUPS_OPTION) != 0;
}

static List *
group_names(const char *groups)
{
	return groups ? split_words(groups, ',') : NIL;
}

static List *
all_groups(const char *groups)
{
	return lappend(group_names(groups), pstrdup(CREATION_DEFAULT_GROUP));
}

/* What follows "topic.creation.GROUP." in an option's name, or NULL. */
static const char *
property_in_group(const char *name, const char *group)
{
	const char *prefix = psprintf(CREATION_PREFIX "%s.", group);
	size_t length = strlen(prefix);

	return strncmp(name, prefix, length) == 0 && name[length] != '\0' ? name + length : NULL;
}

const char *
creation_rule_property(const char *name, const char *groups)
{
	List *names = all_groups(groups);
	const char *property = NULL;
	ListCell *cell;

	foreach (cell, names)
		if (property == NULL)
			property = property_in_group(name, lfirst(cell));
	return property;
}

static bool
is_either(const char *word, const char *one, const char *other)
{
	return strcmp(word, one) == 0 || strcmp(word, other) == 0;
}

/* 0 unless it is a count or BROKERS_CHOICE. */
static int
parse_count(const char *value)
{
	char *end;
	long count = strtol(value, &end, 10);

	return *end == '\0' && count >= BROKERS_CHOICE && count <= LARGEST_COUNT ? (int) count : 0;
}

const char *
creation_check_value(const char *property, const char *value)
{
	if (is_either(property, INCLUDE, EXCLUDE))
		return pattern_check(pattern_create_list(value, false));
	if (is_either(property, PARTITIONS, REPLICAS) && parse_count(value) == 0)
		return "Give a number from 1 up, or -1 for the broker's default.";
	return NULL;
}

/* The Settings of a group that go to the broker as they are. */
static List *
properties_of(const CreationOptions *creation, const char *group)
{
	List *properties = NIL;
	ListCell *cell;

	foreach (cell, creation->rules)
	{
		const Setting *rule = lfirst(cell);
		const char *property = property_in_group(rule->name, group);

		if (property != NULL && !is_either(property, INCLUDE, EXCLUDE) &&
			!is_either(property, PARTITIONS, REPLICAS))
			properties = lappend(properties, setting_create(property, rule->value));
	}
	return properties;
}

/* A group's properties must fit in the frame that asks the publisher to create a topic. */
static void
require_room(const CreationOptions *creation, const char *group)
{
	List *properties = properties_of(creation, group);
	size_t size = 0;
	ListCell *cell;

	foreach (cell, properties)
		size += strlen(((Setting *) lfirst(cell))->name) +
				strlen(((Setting *) lfirst(cell))->value) + 2;
	if (size >= TOPIC_PROPERTIES_SIZE)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the topic properties of group \"%s\" exceed %d bytes",
					   option_clip_name(group), TOPIC_PROPERTIES_SIZE),
				errhint("Create those topics yourself."), errhidestmt(true));
}

void
creation_check_rules(const CreationOptions *creation)
{
	List *groups = all_groups(creation->groups);
	ListCell *cell;

	foreach (cell, groups)
		require_room(creation, lfirst(cell));
	foreach (cell, creation->rules)
	{
		const Setting *rule = lfirst(cell);
		const char *property = creation_rule_property(rule->name, creation->groups);
		const char *problem = property ? creation_check_value(property, rule->value)
									   : "Name the group in " CREATION_GROUPS_OPTION
										 ", or use the group " CREATION_DEFAULT_GROUP ".";

		if (problem != NULL)
			option_refuse_value(&(OptionDefinition){option_clip_name(rule->name)}, problem);
	}
}

static const char *
value_in_group(const CreationOptions *creation, const char *group, const char *property)
{
	const Setting *rule =
		settings_find(creation->rules, psprintf(CREATION_PREFIX "%s.%s", group, property));

	return rule ? rule->value : NULL;
}

static void *
prepare_topics(const char *list)
{
	return pattern_create_list(list, false);
}

static bool
group_lists(const CreationOptions *creation, const char *group, const char *list, const char *topic)
{
	const char *text = value_in_group(creation, group, list);

	return text != NULL && pattern_matches(prepared_text_form(text, prepare_topics), topic);
}

static const char *
group_of(const CreationOptions *creation, const char *topic)
{
	List *groups = group_names(creation->groups);
	ListCell *cell;

	foreach (cell, groups)
		if (group_lists(creation, lfirst(cell), INCLUDE, topic) &&
			!group_lists(creation, lfirst(cell), EXCLUDE, topic))
			return lfirst(cell);
	return CREATION_DEFAULT_GROUP;
}

/*
 * The number of partitions or replicas. A named group's setting comes first, then "asked", which is
 * from topic.partitions or topic.replicas, and then the default group's setting.
 */
static int
count_for(const CreationOptions *creation, const char *group, const char *property, int asked)
{
	const char *value = strcmp(group, CREATION_DEFAULT_GROUP) != 0
							? value_in_group(creation, group, property)
							: NULL;

	if (value == NULL && asked == 0)
		value = value_in_group(creation, CREATION_DEFAULT_GROUP, property);
	return value ? Max(parse_count(value), 0) : asked;
}

TopicShape
creation_shape(const CreationOptions *creation, const char *topic, TopicShape asked)
{
	const char *group;

	if (creation->rules == NIL)
		return asked;
	group = group_of(creation, topic);
	return (TopicShape){count_for(creation, group, PARTITIONS, asked.partitions),
						count_for(creation, group, REPLICAS, asked.replicas),
						properties_of(creation, group)};
}
