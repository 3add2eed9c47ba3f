/*
 * topics.h
 *		The topics that the worker has declared.
 */
#ifndef PUBLISHER_TOPICS_H
#define PUBLISHER_TOPICS_H

#include <librdkafka/rdkafka.h>

#include "publisher/channel.h"

/* Acts on FRAME_TOPIC. Returns only once the topic exists, however long Kafka is away. */
extern void topic_declare(const Frame *frame);

extern rd_kafka_topic_t *topic_by_handle(uint32_t handle);

#endif
