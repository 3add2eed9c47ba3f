/*
 * topic_writers.h
 *		Tells who else writes to a table's topic, as far as this database's catalog shows.
 */
#ifndef OUTBOX_CDC_COMPARE_TOPIC_WRITERS_H
#define OUTBOX_CDC_COMPARE_TOPIC_WRITERS_H

#include "route/table.h"

typedef struct TopicWriters
{
	bool other_tables;	  /* of the same pipeline */
	bool other_pipelines; /* with any topic.prefix */
	bool same_prefix;	  /* one of those has ours, so its records cannot be told from ours */
} TopicWriters;

/* Needs a transaction. A pipeline whose topics cannot be worked out counts as a writer. */
extern TopicWriters topic_writers_find(const char *topic, Oid table, const Options *options,
									   const Capture *capture);

#endif
