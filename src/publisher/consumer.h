/*
 * consumer.h
 *		For reading offsets back.
 */
#ifndef PUBLISHER_CONSUMER_H
#define PUBLISHER_CONSUMER_H

#include <librdkafka/rdkafka.h>

/* Takes an isolation.level. The consumer reports the end of each partition. */
extern rd_kafka_t *consumer_create(const char *isolation);

/* One that waits at the end of a partition for as long as the publisher runs, at little cost. */
extern rd_kafka_t *consumer_create_follower(void);

#endif
