/*
 * offset_store.c
 *		Finds and stores the pipeline's offset.
 *
 * The newest record with our key is the offset. It is usually the topic's last, so the search goes
 * backwards in growing windows. "None" is the answer only after every window has been read to its
 * end; any error or timeout starts the search again.
 *
 * An offset from a transaction may have been aborted, so it is searched for again among committed
 * records. That search ends where the first did: an open transaction delays it, and hides nothing.
 */
#include <stdlib.h>
#include <string.h>

#include "publisher/consumer.h"
#include "publisher/delivery.h"
#include "publisher/offset_json.h"
#include "publisher/offset_store.h"
#include "publisher/producer.h"
#include "publisher/topics.h"
#include "publisher/transaction.h"

#define FIRST_WINDOW 16
#define WINDOW_GROWTH 16
#define FETCH_POLL_MS 100
#define FETCH_TIMEOUT_MS 10000
#define SEARCH_AGAIN_MS 50

typedef struct Reader
{
	rd_kafka_t *consumer; /* NULL unless it is open */
	rd_kafka_topic_t *topic;
} Reader;

static Reader uncommitted;
static rd_kafka_topic_t *offset_topic = NULL;
static char *offset_key = NULL;

static Reader
open_reader(const char *isolation)
{
	rd_kafka_t *consumer = consumer_create(isolation);

	return (Reader){consumer, must_allocate(rd_kafka_topic_new(
								  consumer, rd_kafka_topic_name(offset_topic), NULL))};
}

static void
consider(const rd_kafka_message_t *message, OffsetFrame *result)
{
	if (message->key_len != strlen(offset_key) ||
		memcmp(message->key, offset_key, message->key_len) != 0)
		return;
	if (message->payload == NULL)
		result->search = OFFSET_ABSENT;
	else if (offset_from_json(message->payload, message->len, &result->offset))
		result->search = OFFSET_FOUND;
	else
		result->search = OFFSET_UNREADABLE;
}

static void
fail_if_forbidden(rd_kafka_resp_err_t error)
{
	if (error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
		fail(FAILURE_KAFKA, "could not read topic \"%s\": %s", rd_kafka_topic_name(offset_topic),
			 rd_kafka_err2str(error));
}

/* Returns whether everything from start to end was read. Compaction leaves holes in between. */
static bool
read_window(rd_kafka_topic_t *topic, int64_t start, int64_t end, OffsetFrame *result)
{
	rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
	int64_t next = -1; /* until the broker has answered */
	int idle_ms = 0;

	if (rd_kafka_consume_start(topic, OFFSET_PARTITION, start) != 0)
		return false;
	while (next < end && error == RD_KAFKA_RESP_ERR_NO_ERROR && idle_ms < FETCH_TIMEOUT_MS)
	{
		rd_kafka_message_t *message = rd_kafka_consume(topic, OFFSET_PARTITION, FETCH_POLL_MS);

		producer_serve(0, false);
		idle_ms = message ? 0 : idle_ms + FETCH_POLL_MS;
		if (message == NULL)
			continue;
		error = message->err;
		if (error == RD_KAFKA_RESP_ERR_NO_ERROR)
		{
			consider(message, result);
			next = message->offset + 1;
		}
		else if (error == RD_KAFKA_RESP_ERR__PARTITION_EOF)
			next = message->offset;
		rd_kafka_message_destroy(message);
	}
	(void) rd_kafka_consume_stop(topic, OFFSET_PARTITION);
	fail_if_forbidden(error);
	return next >= end;
}

/* Returns whether the result can be believed. */
static bool
search(const Reader *reader, OffsetFrame *result)
{
	int64_t window = FIRST_WINDOW;
	int64_t first;
	int64_t end;
	rd_kafka_resp_err_t error =
		rd_kafka_query_watermark_offsets(uncommitted.consumer, rd_kafka_topic_name(offset_topic),
										 OFFSET_PARTITION, &first, &end, REQUEST_TIMEOUT_MS);

	fail_if_forbidden(error);
	if (error != RD_KAFKA_RESP_ERR_NO_ERROR || first < 0 || end < first)
		return false;

	memset(result, 0, sizeof(*result));

	/* An empty topic is fetched too, or a missing right to read would show only after a restart. */
	if (end == first && !read_window(reader->topic, first, end, result))
		return false;
	for (; result->search == 0 && end > first; window *= WINDOW_GROWTH)
	{
		int64_t start = end - first > window ? end - window : first;

		if (!read_window(reader->topic, start, end, result))
			return false;
		end = start;
	}
	if (result->search == 0)
		result->search = OFFSET_ABSENT;
	return true;
}

static void
find(const Reader *reader, OffsetFrame *result)
{
	while (!search(reader, result))
	{
		(void) rd_kafka_poll(reader->consumer, SEARCH_AGAIN_MS);
		producer_serve(0, false);
	}
	result->transaction_timeout_ms = transaction_timeout_ms();
}

/* If this hangs, the worker notices our silence. */
static void
close_reader(Reader *reader)
{
	if (reader->consumer == NULL)
		return;
	rd_kafka_topic_destroy(reader->topic);
	rd_kafka_destroy(reader->consumer);
	reader->consumer = NULL;
}

static void
send_committed_offset(void)
{
	Reader committed = {NULL};
	OffsetFrame result;

	find(&uncommitted, &result);
	if (result.search == OFFSET_FOUND && result.offset.transactional)
	{
		committed = open_reader("read_committed");
		find(&committed, &result);
	}
	channel_send(FRAME_OFFSET, &result, sizeof(result), NULL);
	close_reader(&committed);
	close_reader(&uncommitted);
}

void
offset_store_read(const Frame *frame)
{
	TopicFrame shape;
	const char *name = frame_unpack(frame, &shape, sizeof(shape));
	const char *key = name + strlen(name) + 1;
	OffsetFrame result;

	if (offset_topic != NULL || key >= frame->payload + frame->header.length)
		fail(FAILURE_PROTOCOL, "the request for the offset is malformed");
	offset_key = must_allocate(strdup(key));
	offset_topic = topic_provide(name, &shape);
	uncommitted = open_reader("read_uncommitted");

	if (!transactions_are_used())
	{
		send_committed_offset();
		return;
	}
	find(&uncommitted, &result);
	channel_send(FRAME_OFFSET, &result, sizeof(result), NULL);
}

void
offset_store_take_over(void)
{
	if (uncommitted.consumer == NULL)
		fail(FAILURE_PROTOCOL, "a take-over is out of turn");
	transaction_take_over();
	send_committed_offset();
}

void
offset_store_write(const Frame *frame)
{
	StoredOffset offset;
	char *text;

	(void) frame_unpack(frame, &offset, sizeof(offset));
	if (offset_topic == NULL)
		fail(FAILURE_PROTOCOL, "an offset was sent before one was read");
	offset.source.directory[DIRECTORY_SIZE - 1] = '\0';
	offset.transactional = transactions_are_used();
	text = must_allocate(offset_to_json(&offset));
	delivery_store_offset(offset_topic, offset_key, text);
	free(text);
	if (offset.transactional)
		transaction_end(&offset);
}
