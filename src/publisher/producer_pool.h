/*
 * producer_pool.h
 *		The librdkafka producers, and how topics are shared out among them.
 */
#ifndef PUBLISHER_PRODUCER_POOL_H
#define PUBLISHER_PRODUCER_POOL_H

#include <librdkafka/rdkafka.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "protocol/frames.h"

typedef struct BrokerStatsList
{
	size_t count;
	BrokerStats brokers[MAX_REPORTED_BROKERS];
} BrokerStatsList;

/* A member of the pool. librdkafka passes it to callbacks as its client's opaque. */
typedef struct Producer
{
	rd_kafka_t *client;
	bool takes_topics; /* false for an added producer, until a broker has answered it */

	/*
	 * The partitions of all its topics; whoever gives it a topic adds to this. Once it is not 0,
	 * "client" is known to be set, and any thread may use that.
	 */
	atomic_int partitions;

	BrokerStatsList stats; /* health.c keeps the latest here */
} Producer;

extern Producer producers[MAX_PRODUCERS];
extern int producer_count;

extern void producer_pool_start(rd_kafka_conf_t *conf);
extern Producer *producer_pool_choose(void);
extern void producer_pool_poll(void);
extern bool producer_pool_flush(int timeout_ms);

#endif
