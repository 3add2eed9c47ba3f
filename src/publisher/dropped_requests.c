/*
 * dropped_requests.c
 *		Notices that a broker hangs up whenever it is sent a certain batch.
 *
 * Kafka's protocol has no error for a request above socket.request.max.bytes. The broker closes the
 * connection, and librdkafka connects and sends the same again, for ever. That differs from an
 * outage in that each new connection works until the batch is sent.
 */
#include <stdatomic.h>

#include "publisher/channel.h"
#include "publisher/dropped_requests.h"

/* Request types of Kafka's protocol. Every connection begins with the second. */
#define API_PRODUCE 0
#define API_VERSIONS 18

#define DROPS_TO_BELIEVE 4
#define INTERCEPTOR_NAME "outbox_cdc.dropped_requests"

/* librdkafka's threads write these. A connection counts once, whatever it takes down. */
static atomic_bool has_new_connection;
static atomic_int drops;

static rd_kafka_resp_err_t
on_response(rd_kafka_t *client, int descriptor, const char *broker, int32_t node, int16_t api,
			int16_t version, int32_t correlation, size_t size, int64_t round_trip,
			rd_kafka_resp_err_t error, void *opaque)
{
	bool is_dropped = error == RD_KAFKA_RESP_ERR__TRANSPORT || error == RD_KAFKA_RESP_ERR__SSL;

	if (api == API_VERSIONS && error == RD_KAFKA_RESP_ERR_NO_ERROR)
		has_new_connection = true;
	else if (api == API_PRODUCE && is_dropped && atomic_exchange(&has_new_connection, false))
		drops++;
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t
on_new_client(rd_kafka_t *client, const rd_kafka_conf_t *conf, void *opaque, char *problem,
			  size_t problem_size)
{
	return rd_kafka_interceptor_add_on_response_received(client, INTERCEPTOR_NAME, on_response,
														 NULL);
}

/* Each producer needs a call, because a copy of a configuration lacks its interceptors. */
void
dropped_requests_configure(rd_kafka_conf_t *conf)
{
	if (rd_kafka_conf_interceptor_add_on_new(conf, INTERCEPTOR_NAME, on_new_client, NULL) !=
		RD_KAFKA_RESP_ERR_NO_ERROR)
		fail(FAILURE_KAFKA, "the publisher could not watch its requests");
}

/* Returns whether several connections have been dropped while "progress" has stayed the same. */
bool
dropped_requests_persist(uint64_t progress)
{
	static uint64_t last_progress = 0;

	if (progress != last_progress)
		drops = 0;
	last_progress = progress;
	return drops >= DROPS_TO_BELIEVE;
}
