/*
 * broker_stats.h
 *		What the publisher knows about its connection to one broker.
 */
#ifndef OUTBOX_CDC_BROKER_STATS_H
#define OUTBOX_CDC_BROKER_STATS_H

#include <stdint.h>

#define MAX_REPORTED_BROKERS 32
#define BROKER_ADDRESS_SIZE 128

/* The counts are summed over all producers, and start again with each publisher. */
typedef struct BrokerStats
{
	char address[BROKER_ADDRESS_SIZE];
	int32_t node;
	uint32_t connected;
	uint64_t round_trip_microseconds; /* the mean of the last interval that had a request */
	uint64_t requests;
	uint64_t sent_bytes;
	uint64_t errors;
	uint64_t retries;
	uint64_t timeouts;
} BrokerStats;

#endif
