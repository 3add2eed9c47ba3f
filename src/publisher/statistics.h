/*
 * statistics.h
 *		Passes librdkafka's figures for each broker on to the worker.
 */
#ifndef PUBLISHER_STATISTICS_H
#define PUBLISHER_STATISTICS_H

#include <librdkafka/rdkafka.h>

#include "protocol/frames.h"

typedef struct ProducerFigures
{
	size_t count;
	BrokerStats brokers[MAX_REPORTED_BROKERS];
} ProducerFigures;

extern int statistics_on_report(rd_kafka_t *client, char *json, size_t length, void *opaque);

#endif
