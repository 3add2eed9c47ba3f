/*
 * lost_requests.h
 *		Notices requests to the transaction coordinator that got no answer.
 */
#ifndef PUBLISHER_LOST_REQUESTS_H
#define PUBLISHER_LOST_REQUESTS_H

#include <librdkafka/rdkafka.h>
#include <stdbool.h>

extern void lost_requests_watch(rd_kafka_conf_t *conf);

/* One that is still awaited counts too. */
extern bool lost_requests_exist(void);

#endif
