/*
 * topic_name.h
 *		Which topic a table's events go to.
 */
#ifndef OUTBOX_CDC_TOPIC_NAME_H
#define OUTBOX_CDC_TOPIC_NAME_H

#include "common/record.h"
#include "options/options.h"

typedef struct TableTopic
{
	Topic topic;
	const char *schema_prefix;	/* of the names of its schemas */
	bool is_shared;				/* with other tables, on purpose */
	bool may_be_shared;			/* it is, or it was renamed with no regard for its keys */
	const char *key_identifier; /* what keys say of their table, or NULL */
	bool mixes_schemas;			/* it is shared by tables whose schemas keep their own names */
} TableTopic;

/* <prefix>.<schema>.<table>, whatever the options make of it. */
extern char *default_topic_name(Oid table, const Options *options);

extern TableTopic table_topic(Oid table, const Options *options);

/* Whether it is topic.shared, or the pipeline's constant topic. */
extern bool topic_is_for_all_tables(const char *name, const Options *options);

/* The options under which topic.shared gets its copy of each event; NULL if there is none. */
extern const Options *options_for_shared_topic(const Options *options);

/* <prefix>.<suffix> under schema.name.adjustment.mode. */
extern char *adjusted_schema_name(const char *prefix, const char *suffix, const Options *options);

#endif
