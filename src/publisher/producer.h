/*
 * producer.h
 *		The librdkafka producer, and the one place where the publisher waits.
 */
#ifndef PUBLISHER_PRODUCER_H
#define PUBLISHER_PRODUCER_H

#include <librdkafka/rdkafka.h>

#include "publisher/record_reader.h"

/* How long one blocking call to a broker may take. */
#define REQUEST_TIMEOUT_MS 3000

extern rd_kafka_t *producer;

/* Takes the tail of FRAME_CONFIGURE. */
extern void producer_start(Span properties);

/* For configuring another client of the same brokers. */
extern rd_kafka_conf_t *producer_copy_users_properties(void);
extern void producer_set_property(rd_kafka_conf_t *conf, const char *name, const char *value);

/* Takes what rd_kafka_new() has said. */
extern _Noreturn void producer_fail_to_create(const char *problem);

/*
 * Waits for librdkafka, or also for a frame, and then serves delivery reports and tells the worker
 * of any news. Exits if the worker has gone or the producer has failed.
 */
extern void producer_serve(int timeout_ms, bool wake_for_frames);

/* Ends the current or next wait. Any thread may call it. */
extern void producer_wake(void);

#endif
