/*
 * topic_creation.h
 *		Kafka Connect's topic.creation.* options: the shape of new topics, by their names.
 */
#ifndef OUTBOX_CDC_OPTIONS_TOPIC_CREATION_H
#define OUTBOX_CDC_OPTIONS_TOPIC_CREATION_H

#include "options/option_value.h"

#define CREATION_PREFIX "topic.creation."
#define CREATION_GROUPS_OPTION CREATION_PREFIX "groups"
#define CREATION_OPTION CREATION_PREFIX "<group>.<property>"
#define CREATION_DEFAULT_GROUP "default"

typedef struct CreationOptions
{
	const char *groups;
	List *rules; /* of Setting, under their whole names */
} CreationOptions;

typedef struct TopicShape
{
	int partitions; /* 0 leaves the choice to the broker */
	int replicas;
	List *properties; /* of Setting, under the broker's names */
} TopicShape;

/* Whether it is one of the options that CREATION_OPTION stands for. */
extern bool option_is_creation_rule(const char *name);

/*
 * The property that an option sets, such as "partitions" for topic.creation.default.partitions.
 * "groups" is the value of topic.creation.groups, or NULL. Returns NULL if the option belongs to no
 * group.
 */
extern const char *creation_rule_property(const char *name, const char *groups);

/* The rule that the value breaks, or NULL. */
extern const char *creation_check_value(const char *property, const char *value);

/* Raises an error for a rule of an unknown group, a bad value, or too many properties. */
extern void creation_check_rules(const CreationOptions *creation);

/*
 * The shape in which to create a topic. "asked" has the values of topic.partitions and
 * topic.replicas. This needs no transaction.
 */
extern TopicShape creation_shape(const CreationOptions *creation, const char *topic,
								 TopicShape asked);

#endif
