/*
 * fetcher.c
 *		A consumer of committed records that is fast, and whose memory is bounded.
 *
 * librdkafka stops fetching while its queue is full, but it unpacks each reply whole, however far
 * that expands. So we ask for little at first, and then for as much as is likely to unpack to
 * UNPACKED_TARGET. A broker always sends at least one batch, so records of any size get through.
 *
 * Partitions are assigned one by one, which needs no consumer group.
 */
#include <stdatomic.h>

#include "publisher/client.h"
#include "publisher/fetcher.h"

#define QUEUE_RECORDS 10000

/* The upper limit also bounds the damage when a topic's records suddenly compress much better. */
#define SMALLEST_FETCH ((int64_t) 256)
#define LARGEST_FETCH ((int64_t) 128 * 1024)
#define FETCH_GROWTH 2
#define UNPACKED_TARGET ((int64_t) 2 * 1024 * 1024)

/* Roughly what librdkafka allocates for a record, apart from its key and value. */
#define RECORD_OVERHEAD 400

#define WAKE_TIMEOUT_MS 1000
#define FETCH_API_KEY 1

static struct
{
	rd_kafka_t *consumer;
	rd_kafka_queue_t *queue;
	rd_kafka_topic_partition_list_t *partitions; /* those that are being fetched */
	int64_t fetch_size;

	/* Since the size was last adapted. The brokers' threads add to the first. */
	_Atomic int64_t received_bytes;
	int64_t unpacked_bytes;

	int64_t taken_bytes; /* since the queue was last found empty */
} fetcher;

static rd_kafka_resp_err_t
on_response(rd_kafka_t *client, int socket, const char *broker, int32_t broker_id, int16_t api_key,
			int16_t api_version, int32_t request_id, size_t size, int64_t round_trip,
			rd_kafka_resp_err_t error, void *opaque)
{
	if (api_key == FETCH_API_KEY)
		fetcher.received_bytes += (int64_t) size;
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t
on_new_client(rd_kafka_t *client, const rd_kafka_conf_t *conf, void *opaque, char *problem,
			  size_t problem_size)
{
	return rd_kafka_interceptor_add_on_response_received(client, "fetcher", on_response, NULL);
}

/*
 * librdkafka has no call for this, so we write to the configuration of the running client. Its
 * threads read the number afresh for each request, and either value will do for any of them.
 */
static void
set_fetch_size(int64_t size)
{
	size = size < SMALLEST_FETCH ? SMALLEST_FETCH : size > LARGEST_FETCH ? LARGEST_FETCH : size;
	if (size != fetcher.fetch_size)
		client_set_number((rd_kafka_conf_t *) rd_kafka_conf(fetcher.consumer), "fetch.max.bytes",
						  size);
	fetcher.fetch_size = size;
}

/* Starts the consumer. Its records end channel_sleep(), once fetcher_next() has returned NULL. */
void
fetcher_start(void)
{
	rd_kafka_conf_t *conf = client_user_conf();

	client_set(conf, "enable.partition.eof", "true");
	client_set(conf, "enable.auto.offset.store", "false");
	client_set(conf, "auto.offset.reset", "error");
	client_set(conf, "fetch.wait.max.ms", "10");
	client_set(conf, "fetch.error.backoff.ms", "100");
	client_set(conf, "socket.nagle.disable", "true");
	client_set_number(conf, "queued.min.messages", QUEUE_RECORDS);
	client_set_number(conf, "receive.message.max.bytes", FRAME_MAX_LENGTH);
	(void) rd_kafka_conf_interceptor_add_on_new(conf, "fetcher", on_new_client, NULL);
	fetcher.consumer = client_start_consumer(conf, "read_committed");
	fetcher.queue = rd_kafka_queue_new(fetcher.consumer);
	fetcher.partitions = rd_kafka_topic_partition_list_new(FETCHER_MAX_PARTITIONS);
	rd_kafka_queue_io_event_enable(fetcher.queue, channel_wake_descriptor(), "!", 1);
	set_fetch_size(SMALLEST_FETCH);
}

/* Returns the handle that a topic's messages will have, or NULL if the name is not valid. */
rd_kafka_topic_t *
fetcher_open_topic(const char *name)
{
	return rd_kafka_topic_new(fetcher.consumer, name, NULL);
}

bool
fetcher_has_room(void)
{
	return fetcher.partitions->cnt < FETCHER_MAX_PARTITIONS;
}

/* What has been learnt about one topic's compression says nothing about another's. */
static void
note_topic(const rd_kafka_topic_t *topic)
{
	static const rd_kafka_topic_t *last = NULL;

	if (topic != last)
		set_fetch_size(SMALLEST_FETCH);
	last = topic;
}

void
fetcher_add(rd_kafka_topic_t *topic, int32_t partition, int64_t offset)
{
	note_topic(topic);
	if (rd_kafka_consume_start_queue(topic, partition, offset, fetcher.queue) != 0)
		fail(FAILURE_KAFKA, "could not read topic \"%s\": %s", rd_kafka_topic_name(topic),
			 rd_kafka_err2str(rd_kafka_last_error()));
	(void) rd_kafka_topic_partition_list_add(fetcher.partitions, rd_kafka_topic_name(topic),
											 partition);
}

void
fetcher_remove(rd_kafka_topic_t *topic, int32_t partition)
{
	(void) rd_kafka_consume_stop(topic, partition);
	(void) rd_kafka_topic_partition_list_del(fetcher.partitions, rd_kafka_topic_name(topic),
											 partition);
}

/* Sizes the next fetches by how the last ones have expanded. */
static void
adapt_fetch_size(void)
{
	int64_t grown = fetcher.fetch_size * FETCH_GROWTH;
	int64_t fitting =
		atomic_exchange(&fetcher.received_bytes, 0) * UNPACKED_TARGET / fetcher.unpacked_bytes;

	set_fetch_size(fitting < grown ? fitting : grown);
	fetcher.unpacked_bytes = 0;
}

static void
note_empty_queue(void)
{
	/* Errors would pile up otherwise. The pool's producers report the same ones. */
	(void) rd_kafka_poll(fetcher.consumer, 0);
	if (fetcher.unpacked_bytes > 0)
		adapt_fetch_size();

	/*
	 * A broker's thread that has found the queue full sleeps for up to a second, unless it is given
	 * a request to send. Transaction markers fill the queue too, and we never see those.
	 */
	if (fetcher.taken_bytes >= CONSUMER_QUEUE_BYTES / 2)
		(void) client_list_offsets(fetcher.consumer, fetcher.partitions, RD_KAFKA_OFFSET_END,
								   WAKE_TIMEOUT_MS);
	fetcher.taken_bytes = 0;
}

/* Returns a record, an error or the end of a partition, or NULL. The caller destroys it. */
rd_kafka_message_t *
fetcher_next(void)
{
	rd_kafka_message_t *message = rd_kafka_consume_queue(fetcher.queue, 0);

	if (message == NULL)
		note_empty_queue();
	else if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		int64_t size = (int64_t) (message->key_len + message->len) + RECORD_OVERHEAD;

		fetcher.taken_bytes += size;
		fetcher.unpacked_bytes += size;

		/* A slow caller may never empty the queue. */
		if (fetcher.unpacked_bytes >= 2 * CONSUMER_QUEUE_BYTES)
			adapt_fetch_size();
	}
	return message;
}
