/*
 * statistics.h
 *		Passes librdkafka's figures for each broker on to the worker.
 */
#ifndef PUBLISHER_STATISTICS_H
#define PUBLISHER_STATISTICS_H

#include <librdkafka/rdkafka.h>

typedef struct ProducerFigures ProducerFigures;

/* Returns what must be that producer's opaque. */
extern ProducerFigures *statistics_add_producer(void);

extern int statistics_on_report(rd_kafka_t *client, char *json, size_t length, void *opaque);

#endif
