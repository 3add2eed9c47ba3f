/*
 * topics.h
 *		The topics that the worker has declared.
 */
#ifndef PUBLISHER_TOPICS_H
#define PUBLISHER_TOPICS_H

#include <librdkafka/rdkafka.h>

#include "publisher/channel.h"

/* Returns only once the topic exists and suits its purpose, however long Kafka is away. */
extern rd_kafka_topic_t *topic_provide(const char *name, const TopicFrame *shape);

/* These act on FRAME_TOPIC and FRAME_INSPECT_TOPIC. */
extern void topic_declare(const Frame *frame);
extern void topic_inspect(const Frame *frame);

extern rd_kafka_topic_t *topic_by_handle(uint32_t handle);
extern rd_kafka_t *topic_producer(uint32_t handle);
extern uint32_t topic_handle(const rd_kafka_topic_t *topic);

/* As many as it had when it was declared. */
extern int topic_partitions(uint32_t handle);

/* Has its producer learn how many it has now, if a broker answers in time. */
extern void topic_refresh(uint32_t handle);

/* Why the broker will take no record for the topic, or NULL. Its first record gets the blame. */
extern const char *topic_objection(uint32_t handle);

#endif
