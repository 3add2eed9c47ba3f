/*
 * topics.h
 *		From an outbox event's route to its topic.
 */
#ifndef OUTBOX_CDC_OUTBOX_TOPICS_H
#define OUTBOX_CDC_OUTBOX_TOPICS_H

#include "common/record.h"
#include "options/options.h"

typedef struct OutboxTopics OutboxTopics;

/* The source names the outbox, for errors. */
extern OutboxTopics *outbox_topics_create(const char *source, const Options *options);

/* Raises an error for a route that has no topic. The result is good until the next call. */
extern Topic *outbox_topics_route(OutboxTopics *topics, Bytes route);

#endif
