/*
 * given_topics.h
 *		The topics that a pipeline may use once it has an owner.
 *
 * The tests here are true of every topic if the pipeline has no owner. They take the options of the
 * pipeline or of any of its tables, and names without the shadow prefix.
 */
#ifndef OUTBOX_CDC_OPTIONS_GIVEN_TOPICS_H
#define OUTBOX_CDC_OPTIONS_GIVEN_TOPICS_H

#include "options/option_table.h"

/* Confines the options of a pipeline that has an owner, which were made from these settings. */
extern void given_topics_confine(Options *options, List *settings);

/* Whether a table may go to the topic. */
extern bool topic_is_given_for_tables(const Options *options, const char *name);

/* Whether an outbox event may go to the topic. That includes the topics for tables. */
extern bool topic_is_given_for_events(const Options *options, const char *name);

/* Raises the error for something that is not given. "what" says who would use it, and how. */
extern void given_topics_refuse(const Options *options, const char *what) pg_attribute_cold;

/* Raises that error if an outbox's own route is plainly not given. Rows may still be refused. */
extern void given_topics_check_route(const Options *options, const char *outbox);

/* The given topics in words, for a message. */
extern char *given_topics_describe(const Options *options);

#endif
