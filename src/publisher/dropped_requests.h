/*
 * dropped_requests.h
 *		Notices that a broker hangs up whenever it is sent a certain batch.
 */
#ifndef PUBLISHER_DROPPED_REQUESTS_H
#define PUBLISHER_DROPPED_REQUESTS_H

#include <librdkafka/rdkafka.h>
#include <stdbool.h>

extern void dropped_requests_configure(rd_kafka_conf_t *conf);
extern bool dropped_requests_persist(uint64_t progress);

#endif
