/*
 * fetcher.h
 *		A consumer of committed records that is fast, and whose memory is bounded.
 */
#ifndef PUBLISHER_FETCHER_H
#define PUBLISHER_FETCHER_H

#include <librdkafka/rdkafka.h>
#include <stdbool.h>

/* Each broker may have a fetch under way, so this bounds how many there are. */
#define FETCHER_MAX_PARTITIONS 4

extern void fetcher_start(void);
extern rd_kafka_topic_t *fetcher_open_topic(const char *name);
extern bool fetcher_has_room(void);
extern void fetcher_add(rd_kafka_topic_t *topic, int32_t partition, int64_t offset);
extern void fetcher_remove(rd_kafka_topic_t *topic, int32_t partition);
extern rd_kafka_message_t *fetcher_next(void);

#endif
