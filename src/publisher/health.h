/*
 * health.h
 *		Tells the worker whether Kafka is reachable, and how each broker is doing.
 */
#ifndef PUBLISHER_HEALTH_H
#define PUBLISHER_HEALTH_H

#include <librdkafka/rdkafka.h>
#include <stdbool.h>

extern void health_configure(rd_kafka_conf_t *conf);
extern void health_start(void);
extern void health_log(const rd_kafka_t *client, int level, const char *facility, const char *text);
extern void health_note_delivery(void);
extern void health_note_waiting(bool waiting);
extern void health_note_awaited_topic(const char *name);
extern void health_report(void);

#endif
