/*
 * topic_creation.h
 *		Kafka Connect's topic.creation.* options: the shape of new topics, by their names.
 */
#ifndef OUTBOX_CDC_OPTIONS_TOPIC_CREATION_H
#define OUTBOX_CDC_OPTIONS_TOPIC_CREATION_H

#include "options/options.h"

#define CREATION_PREFIX "topic.creation."
#define CREATION_GROUPS_OPTION CREATION_PREFIX "groups"
#define CREATION_OPTION CREATION_PREFIX "<group>.<property>"
#define CREATION_DEFAULT_GROUP "default"

typedef struct TopicShape
{
	int partitions; /* 0 leaves the choice to the broker */
	int replicas;
	List *properties; /* of Setting, under the broker's names */
} TopicShape;

/* Whether it is one of the options that CREATION_OPTION stands for. */
extern bool option_is_creation_rule(const char *name);

/* Takes the list of groups, or NULL. Returns NULL if the option is for none of them. */
extern const char *creation_rule_property(const char *name, const char *groups);

/* The rule that the value breaks, or NULL. */
extern const char *creation_check_value(const char *property, const char *value);

extern void creation_check_rules(const CreationOptions *creation);

/* Takes the shape that topic.partitions and topic.replicas ask for. Needs no transaction. */
extern TopicShape creation_shape(const CreationOptions *creation, const char *topic,
								 TopicShape asked);

#endif
