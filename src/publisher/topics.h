/*
 * topics.h
 *		The topics that the worker has declared.
 */
#ifndef PUBLISHER_TOPICS_H
#define PUBLISHER_TOPICS_H

#include <librdkafka/rdkafka.h>

#include "publisher/channel.h"
#include "publisher/opening.h"

/* It is the opaque of librdkafka's topic. */
typedef struct DeclaredTopic
{
	rd_kafka_t *producer;
	rd_kafka_topic_t *topic;
	int partitions; /* when it was declared */
	TopicOpenings *openings;

	/* Why the broker will take no record for it, or NULL. Its first record gets the blame. */
	char *objection;
} DeclaredTopic;

/* Returns only once the topic exists and suits its purpose, however long Kafka is away. */
extern rd_kafka_topic_t *topic_provide(const char *name, const TopicFrame *shape);

/* These act on FRAME_TOPIC and FRAME_PROBE_TOPIC. */
extern void topic_declare(const Frame *frame);
extern void topic_inspect(const Frame *frame);

extern const DeclaredTopic *topic_of(const FramedRecord *record);
extern const char *topic_name_of(const FramedRecord *record);

/* Has its producer learn how many partitions it has now, if a broker answers in time. */
extern void topic_refresh(const DeclaredTopic *entry);

#endif
