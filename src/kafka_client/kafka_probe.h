/*
 * kafka_probe.h
 *		Lets a backend put questions to Kafka.
 */
#ifndef OUTBOX_CDC_KAFKA_CLIENT_KAFKA_PROBE_H
#define OUTBOX_CDC_KAFKA_CLIENT_KAFKA_PROBE_H

#include "kafka_client/publisher_conn.h"

/* Calls "ask" with the link open. It must send no event and no offset. */
extern void inquiry_run(const char *pipeline_name, const Options *options,
						const KafkaClient *client, const char *transactional_id,
						void (*ask)(void *), void *argument);

/* Returns false if the publisher gives up, or says nothing in time. */
extern bool inquiry_await(bool (*is_answered)(void), int timeout_ms);
extern const char *inquiry_why_no_answer(void);

#endif
