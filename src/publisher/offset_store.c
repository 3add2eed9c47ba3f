/*
 * offset_store.c
 *		Finds and stores the pipeline's offset.
 *
 * The newest record with our key is the offset, unless it is a late write: see claim.c. It is
 * usually the topic's last, so the search goes backwards in growing windows. "None" is the answer
 * only after every window has been read to its end; any error or timeout starts the search again.
 *
 * An offset from a transaction may have been aborted, so it is searched for again among committed
 * records. That search ends where the first did: an open transaction delays it, and hides nothing.
 */
#include <stdlib.h>
#include <string.h>

#include "publisher/claim.h"
#include "publisher/consumer.h"
#include "publisher/delivery.h"
#include "publisher/offset_json.h"
#include "publisher/offset_store.h"
#include "publisher/producer.h"
#include "publisher/topics.h"
#include "publisher/transaction.h"
#include "publisher/watch.h"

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

/*
 * The newest record may name no term, and then be aborted, so our term must exceed that of every
 * record that was read. What follows the first search is for watch.c to judge.
 */
static uint64_t greatest_term = 0;
static int64_t first_search_end = INT64_MAX;

static Reader
open_reader(const char *isolation)
{
	rd_kafka_t *consumer = consumer_create(isolation);

	return (Reader){consumer, must_allocate(rd_kafka_topic_new(
								  consumer, rd_kafka_topic_name(offset_topic), NULL))};
}

static void
consider(const rd_kafka_message_t *message, OffsetRecord *result)
{
	OffsetRecord record;

	if (!offset_record_read(message, offset_key, &record))
		return;
	if (message->offset < first_search_end && record.claim.term > greatest_term)
		greatest_term = record.claim.term;
	if (!claim_is_late(&record.claim, &result->claim))
		*result = record;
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
read_window(rd_kafka_topic_t *topic, int64_t start, int64_t end, OffsetRecord *result)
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

/* Returns whether the result can be believed, and where in the topic the search began. */
static bool
search(const Reader *reader, OffsetRecord *result, int64_t *topic_end)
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
	*topic_end = end;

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

static int64_t
find(const Reader *reader, OffsetRecord *result)
{
	int64_t topic_end;

	while (!search(reader, result, &topic_end))
	{
		(void) rd_kafka_poll(reader->consumer, SEARCH_AGAIN_MS);
		producer_serve(0, false);
	}
	return topic_end;
}

static void
send_offset(const OffsetRecord *record)
{
	OffsetFrame reply = {record->search, transaction_timeout_ms(), record->offset};

	channel_send(FRAME_OFFSET, &reply, sizeof(reply), NULL);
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

/* Takes the newest record, committed or not. */
static void
send_committed_offset(OffsetRecord *record)
{
	Reader committed = {NULL};

	if (record->search == OFFSET_FOUND && record->offset.transactional)
	{
		committed = open_reader("read_committed");
		(void) find(&committed, record);
	}
	send_offset(record);
	close_reader(&committed);
	close_reader(&uncommitted);
}

void
offset_store_read(const Frame *frame)
{
	TopicFrame shape;
	const char *name = frame_unpack(frame, &shape, sizeof(shape));
	const char *key = name + strlen(name) + 1;
	OffsetRecord record;

	if (offset_topic != NULL || key >= frame->payload + frame->header.length)
		fail(FAILURE_PROTOCOL, "the request for the offset is malformed");
	offset_key = must_allocate(strdup(key));
	offset_topic = topic_provide(name, &shape);
	uncommitted = open_reader("read_uncommitted");
	watch_connect(name, offset_key);
	first_search_end = find(&uncommitted, &record);
	watch_from(first_search_end, &record.claim);

	if (transactions_are_used())
		send_offset(&record);
	else
		send_committed_offset(&record);
}

void
offset_store_take_over(void)
{
	OffsetRecord record;

	if (uncommitted.consumer == NULL)
		fail(FAILURE_PROTOCOL, "a take-over is out of turn");
	transaction_take_over();
	(void) find(&uncommitted, &record);
	send_committed_offset(&record);
}

void
offset_store_write(const Frame *frame)
{
	static char claim[CLAIM_TEXT_SIZE] = "";
	bool is_first = claim[0] == '\0';
	StoredOffset offset;
	char *text;

	(void) frame_unpack(frame, &offset, sizeof(offset));
	if (offset_topic == NULL)
		fail(FAILURE_PROTOCOL, "an offset was sent before one was read");
	if (is_first)
		claim_to_text(watch_make_claim(offset.source.epoch, greatest_term + 1), claim);
	offset.source.directory[DIRECTORY_SIZE - 1] = '\0';
	offset.transactional = transactions_are_used();
	text = must_allocate(offset_to_json(&offset));
	delivery_store_offset(offset_topic, offset_key, text, claim);
	free(text);
	if (is_first)
		watch_confirm_claim();
	if (offset.transactional)
		transaction_end(&offset);
}
