/*
 * properties.h
 *		The user's librdkafka properties, and those that the guarantees rest on.
 */
#ifndef PUBLISHER_PROPERTIES_H
#define PUBLISHER_PROPERTIES_H

#include <librdkafka/rdkafka.h>

#include "protocol/record_layout.h"

/* Takes the tail of FRAME_CONFIGURE. The others may be called only after it. */
extern void properties_read(Span properties);

extern rd_kafka_conf_t *properties_for_producer(void);

/* For configuring another client of the same brokers. */
extern rd_kafka_conf_t *properties_of_user(void);
extern void properties_set(rd_kafka_conf_t *conf, const char *name, const char *value);

/* Takes what rd_kafka_new() has said. */
extern _Noreturn void properties_fail(const char *problem);

#endif
