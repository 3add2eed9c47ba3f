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

/* The value of a numeric property. */
extern uint64_t producer_setting(const char *name);

/* message.max.bytes, quickly. */
extern uint64_t producer_size_limit(void);

/* Takes what rd_kafka_new() has said. */
extern _Noreturn void producer_fail_to_create(const char *problem);

/*
 * Waits for librdkafka, or also for a frame, and then serves delivery reports and tells the worker
 * of any news. Exits if the worker has gone or the producer has failed.
 */
extern void producer_serve(int timeout_ms, bool wake_for_frames);

/* The same for a short while, in which batches do not wait out linger.ms. */
extern void producer_hurry(bool wake_for_frames);

/* Ends the current or next wait. Any thread may call it. */
extern void producer_wake(void);

#endif
