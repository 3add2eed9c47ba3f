/*
 * watched_topics.h
 *		Has the publisher watch the topics of tables, and acts on what it reports.
 *
 * Nothing here waits. Topics have the names that Kafka has for them.
 */
#ifndef OUTBOX_CDC_WORKER_CORE_WATCHED_TOPICS_H
#define OUTBOX_CDC_WORKER_CORE_WATCHED_TOPICS_H

#include "nodes/pg_list.h"

#include "common/record.h"

/* Watches a topic, or replaces its mark. */
extern void watched_topics_add(const TopicMark *mark);

/*
 * Watches a topic that we have never written to. If a check finds records there before
 * watched_topics_take_lost() is called, that returns the topic too, and its mark is not stored.
 */
extern void watched_topics_add_unused(const char *name);

/* Precedes the first record of a Topic struct, and watches the topic if it is a table's. */
extern void watched_topics_note(const Record *record);

/* Asks for a check of all topics. It is over once watched_topics_are_checked() is true. */
extern void watched_topics_check(void);
extern bool watched_topics_are_checked(void);

/*
 * Returns the names of the topics that have been found lost. From this call on, a loss makes the
 * worker retire.
 */
extern List *watched_topics_take_lost(void);

/* Passes on the marks and notes the losses that the publisher has sent. Never raises an error. */
extern void watched_topics_read_replies(void);

/* Does that, acts on losses, and makes the checks that cdc_wait() asks for. */
extern void watched_topics_serve(void);

#endif
