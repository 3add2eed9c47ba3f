/*
 * topic.h
 *		The names of a pipeline's topics, and the check that no two tables get one by accident.
 */
#ifndef OUTBOX_CDC_ROUTE_TOPIC_H
#define OUTBOX_CDC_ROUTE_TOPIC_H

#include "catalog/capture.h"
#include "common/record.h"

#define TOPIC_COLLISION_HINT                                                                       \
	"Rename one, or give it another topic with cdc_add_table(). To share a topic on purpose, "     \
	"use topic.regex, or a constant topic with key.enforce.uniqueness."

typedef struct TableTopic
{
	Topic topic;
	const char *schema_prefix;	/* of the names of its schemas */
	bool is_shared;				/* with other tables, on purpose */
	bool may_be_shared;			/* it is, or it was renamed with no regard for its keys */
	const char *key_identifier; /* what keys say of their table, or NULL */
	bool mixes_schemas;			/* it is shared by tables whose schemas keep their own names */
} TableTopic;

/* Remembers which table has each topic. */
typedef struct TopicClaims TopicClaims;

/* These return the names of the side topics. */
extern char *message_topic_name(const Options *options);
extern char *transaction_topic_name(const Options *options);
extern char *heartbeat_topic_name(const Options *options);
extern char *schema_change_topic_name(const Options *options);

/* Returns <prefix>.<schema>.<table>, before any option has renamed it. */
extern char *default_topic_name(Oid table, const Options *options);

/* Returns the name after a replacement, or NULL if there is no expression or it does not match. */
extern const char *topic_replaced(const char *name, const char *regex, const char *replacement);

/* Raises an error if the table's topic has an illegal name, or is one of the pipeline's own. */
extern TableTopic table_topic(Oid table, const Options *options);

/* These raise an error if the pipeline has an owner, who may not write to that topic or subject. */
extern void topic_require_given(const Options *options, const char *name);
extern void subject_require_given(const Options *options, const char *subject);

/* For captured tables: themselves under publish.via.partition.root, and otherwise their leaves. */
extern List *tables_named_in_events(const Capture *capture, List *tables);

/* The TableTopics that one of those has now. An outbox has none. */
extern List *captured_table_topics(const Capture *capture, Oid table);

/* Whether the name is that of topic.shared, or of the pipeline's constant topic. */
extern bool topic_is_for_all_tables(const char *name, const Options *options);

/* Returns the options under which topic.shared gets its copy of each event, or NULL. */
extern const Options *options_for_shared_topic(const Options *options);

/* Returns <prefix>.<suffix> under schema.name.adjustment.mode. */
extern char *adjusted_schema_name(const char *prefix, const char *suffix, const Options *options);

/* The result lives as long as CurrentMemoryContext. */
extern TopicClaims *topic_claims_create(const Capture *capture);

/*
 * Claims the topics of a table. Returns another table that has one of them, or InvalidOid. Both are
 * tables whose names events have: roots under publish.via.partition.root, and otherwise leaves.
 */
extern Oid topic_claims_add(TopicClaims *claims, Oid table);

/*
 * Does the same for captured tables, outside decoding. If two collide, the first keeps the topic,
 * unless "refuse" asks for an error.
 */
extern void topic_claims_add_all(TopicClaims *claims, List *tables, bool refuse);

extern char *topic_collision_message(const Capture *capture, Oid table, Oid other);
extern void topic_claims_refuse(const Capture *capture, Oid table, Oid other) pg_attribute_cold;

#endif
