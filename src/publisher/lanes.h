/*
 * lanes.h
 *		Shares topics out among producers.
 */
#ifndef PUBLISHER_LANES_H
#define PUBLISHER_LANES_H

#include <stdbool.h>

#include <librdkafka/rdkafka.h>

typedef struct Lane
{
	rd_kafka_t *producer;
	int partitions; /* whoever gives it a topic adds the topic's */
} Lane;

/* The first lane has the first producer. */
extern void lanes_start(uint32_t limit);

/* The lane for another topic, which may be a new one. */
extern Lane *lanes_choose(void);

extern bool lanes_include(const rd_kafka_t *client);

/* Has producers notice new partitions and leaders as soon as the first does, by its probe. */
extern void lanes_refresh_if_due(void);

#endif
