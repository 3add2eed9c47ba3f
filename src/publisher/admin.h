/*
 * admin.h
 *		Single attempts at the requests that manage topics.
 */
#ifndef PUBLISHER_ADMIN_H
#define PUBLISHER_ADMIN_H

#include <librdkafka/rdkafka.h>

#include "publisher/channel.h"

typedef enum Outcome
{
	OUTCOME_YES,
	OUTCOME_NO,		 /* only from admin_look_up(): the topic does not exist */
	OUTCOME_REFUSED, /* the broker's words are in the answer */
	OUTCOME_BARRED,	 /* the same, and it is this topic that the broker objects to */
	OUTCOME_UNKNOWN, /* worth asking again */
} Outcome;

typedef struct Answer
{
	char text[MESSAGE_SIZE / 2];
	int partitions; /* from admin_look_up() */
} Answer;

/* Asks about all of the client's topics. Any thread may call it. */
extern bool admin_brokers_answer(rd_kafka_t *client, int timeout_ms);

/* On success the answer describes the topic's partitions. */
extern Outcome admin_look_up(rd_kafka_t *client, rd_kafka_topic_t *topic, Answer *answer);

/* Whether each partition has a leader that serves it. */
extern bool admin_leaders_answer(rd_kafka_t *client, const char *name, int partitions);

/* That the topic exists already counts as success. */
extern Outcome admin_create(const char *name, const TopicFrame *shape, bool validate_only,
							Answer *answer);

/* On success the answer is the policy. */
extern Outcome admin_read_cleanup_policy(const char *name, Answer *answer);

/* The topic's max.message.bytes, or 0. It serves nothing, so it works after a failure. */
extern uint64_t admin_read_size_limit(const char *name);

#endif
