/*
 * lost_requests.c
 *		Notices requests to the transaction coordinator that got no answer.
 *
 * librdkafka sends such a request again and says nothing. But the first may still be on its way,
 * and as it does not name its transaction, a broker would apply it to whichever is open by then.
 * The interceptors run on librdkafka's threads.
 */
#include <stdatomic.h>

#include "publisher/channel.h"
#include "publisher/lost_requests.h"

#define INTERCEPTOR_NAME "outbox_cdc"

/* From Kafka's protocol. */
#define API_ADD_PARTITIONS_TO_TXN 24
#define API_END_TXN 26

/* A producer has one such request out at a time. Its response may be reported twice. */
static atomic_bool is_awaited;
static atomic_bool was_lost;

static bool
is_watched(int16_t api)
{
	return api == API_ADD_PARTITIONS_TO_TXN || api == API_END_TXN;
}

static rd_kafka_resp_err_t
on_request(rd_kafka_t *client, int descriptor, const char *broker, int32_t node, int16_t api,
		   int16_t version, int32_t correlation, size_t size, void *opaque)
{
	if (is_watched(api) && atomic_exchange(&is_awaited, true))
		was_lost = true;
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* The error is librdkafka's own. A broker's is inside the response. */
static rd_kafka_resp_err_t
on_response(rd_kafka_t *client, int descriptor, const char *broker, int32_t node, int16_t api,
			int16_t version, int32_t correlation, size_t size, int64_t round_trip,
			rd_kafka_resp_err_t error, void *opaque)
{
	if (is_watched(api) && error == RD_KAFKA_RESP_ERR_NO_ERROR)
		is_awaited = false;
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t
on_new_client(rd_kafka_t *client, const rd_kafka_conf_t *conf, void *opaque, char *problem,
			  size_t problem_size)
{
	rd_kafka_resp_err_t error =
		rd_kafka_interceptor_add_on_request_sent(client, INTERCEPTOR_NAME, on_request, NULL);

	return error ? error
				 : rd_kafka_interceptor_add_on_response_received(client, INTERCEPTOR_NAME,
																 on_response, NULL);
}

void
lost_requests_watch(rd_kafka_conf_t *conf)
{
	if (rd_kafka_conf_interceptor_add_on_new(conf, INTERCEPTOR_NAME, on_new_client, NULL) !=
		RD_KAFKA_RESP_ERR_NO_ERROR)
		fail(FAILURE_KAFKA, "the publisher could not watch its requests");
}

bool
lost_requests_exist(void)
{
	return was_lost || is_awaited;
}
