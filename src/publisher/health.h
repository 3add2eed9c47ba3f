/*
 * health.h
 *		Judges whether Kafka is reachable, which librdkafka, retrying for ever, does not say.
 */
#ifndef PUBLISHER_HEALTH_H
#define PUBLISHER_HEALTH_H

#include <librdkafka/rdkafka.h>
#include <stdbool.h>

extern void health_start(void);
extern void health_note_error(rd_kafka_resp_err_t error, const char *text);
extern void health_note_delivery(void);

/* Starts or stops the clock on records that await acknowledgement. */
extern void health_note_waiting(bool waiting);

/* Takes NULL when the wait is over. The name must last until then. */
extern void health_note_awaited_topic(const char *name);

/* Sends FRAME_HEALTH if the verdict has changed or one is due. */
extern void health_report(void);

#endif
