/*
 * kafka_probe.h
 *		Lets an ordinary backend put questions to Kafka.
 */
#ifndef OUTBOX_CDC_KAFKA_CLIENT_KAFKA_PROBE_H
#define OUTBOX_CDC_KAFKA_CLIENT_KAFKA_PROBE_H

#include "kafka_client/publisher_conn.h"

/*
 * Calls "ask" with a publisher open, and closes that whatever happens. "ask" makes requests, and
 * must enqueue no record and no offset. The publisher is transactional if the pipeline is, unless
 * pipeline_id is NULL.
 */
extern void kafka_probe_run(const char *pipeline_name, const char *pipeline_id,
							const Options *options, const KafkaConfig *config, void (*ask)(void *),
							void *argument);

/* Waits for the answer to the open request. Returns false on a timeout, or a failed publisher. */
extern bool kafka_probe_await(int timeout_ms);

/* Says in words why kafka_probe_await() has returned false, or Kafka cannot be reached. */
extern const char *kafka_probe_failure(void);

#endif
