/*
 * offset_store.c
 *		Finds and stores the pipeline's offset.
 *
 * The newest record with our key is the offset, unless it is a late write: see claim.c. It is
 * usually the topic's last, so the search goes backwards in growing windows. We answer that there
 * is no offset only after reading every window to its end. Any error or timeout starts the search
 * again, since a wrong "none" would make the worker start from the wrong place.
 *
 * The search goes on to the newest record that a publisher wrote. If someone has set the offset
 * back since, that record shows how far delivery had really got.
 *
 * An offset that was written in a Kafka transaction may have been aborted, so if we find one we
 * search again among committed records. That search too must reach the end of the uncommitted
 * records. An open transaction then delays it, and cannot hide a later offset from it.
 */
#include <stdlib.h>
#include <string.h>

#include "publisher/claim.h"
#include "publisher/client.h"
#include "publisher/delivery.h"
#include "publisher/health.h"
#include "publisher/offset_json.h"
#include "publisher/offset_store.h"
#include "publisher/topics.h"
#include "publisher/transaction.h"

#define FIRST_WINDOW 16
#define WINDOW_GROWTH 16
#define FETCH_POLL_MS 100
#define FETCH_TIMEOUT_MS 10000
#define SEARCH_AGAIN_MS 50

typedef struct Reader
{
	rd_kafka_t *consumer;
	rd_kafka_topic_t *topic;
} Reader;

/* What a search, or one of its windows, has found. */
typedef struct Findings
{
	OffsetRecord newest;
	OffsetRecord claimed; /* the newest that names its writer */
	bool has_other_keys;
} Findings;

static struct
{
	rd_kafka_topic_t *topic; /* the first producer's handle */
	char *key;
	const char *claim;	/* the header of our offsets */
	Reader uncommitted; /* open until the worker has the committed offset */

	/*
	 * Our term must exceed that of every record that we have read, and not just the newest, which
	 * may name no term and then be aborted. Records after the end of the first search do not count,
	 * because claim.c reads those and must see a rival's claim as better than ours.
	 */
	uint64_t greatest_term;
	int64_t first_search_end;
} store = {.first_search_end = INT64_MAX};

static Reader
open_reader(const char *isolation)
{
	rd_kafka_t *consumer = client_start_scanner(isolation);

	return (Reader){consumer, must_allocate(rd_kafka_topic_new(
								  consumer, rd_kafka_topic_name(store.topic), NULL))};
}

/* rd_kafka_destroy() can hang. The worker then notices our silence, and kills us. */
static void
close_reader(const Reader *reader)
{
	rd_kafka_topic_destroy(reader->topic);
	client_destroy(reader->consumer);
}

/* The key of a roll call begins with that of the offset. */
static bool
is_of_other_pipeline(const rd_kafka_message_t *message)
{
	size_t length = strlen(store.key);

	return message->key_len < length || memcmp(message->key, store.key, length) != 0;
}

/* Makes the message the newest, unless it is another pipeline's or a late write. */
static void
consider(const rd_kafka_message_t *message, Findings *result)
{
	OffsetRecord record;

	result->has_other_keys |= is_of_other_pipeline(message);
	if (!claim_read_record(message, &record))
		return;
	if (message->offset < store.first_search_end && record.claim.term > store.greatest_term)
		store.greatest_term = record.claim.term;
	if (claim_is_late(&record.claim, &result->newest.claim))
		return;
	result->newest = record;
	if (record.claim.term != 0)
		result->claimed = record;
}

static void
fail_if_forbidden(rd_kafka_resp_err_t error)
{
	if (error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
		fail(FAILURE_KAFKA, "could not read topic \"%s\": %s", rd_kafka_topic_name(store.topic),
			 rd_kafka_err2str(error));
}

/* Returns whether everything from start to end was read. Compaction leaves holes in between. */
static bool
read_window(rd_kafka_topic_t *topic, int64_t start, int64_t end, Findings *result)
{
	rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
	int64_t next = -1; /* until the broker has answered */
	int idle_ms = 0;

	if (rd_kafka_consume_start(topic, OFFSET_PARTITION, start) != 0)
		return false;
	while (next < end && error == RD_KAFKA_RESP_ERR_NO_ERROR && idle_ms < FETCH_TIMEOUT_MS)
	{
		rd_kafka_message_t *message = rd_kafka_consume(topic, OFFSET_PARTITION, FETCH_POLL_MS);

		delivery_wait(0, false);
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

/*
 * Waits until the partition's leader says where it begins and ends. The brokers may answer pings
 * while it has no leader, or a new one that lacks the replicas to tell, so health is told.
 */
static void
await_watermarks(int64_t *first, int64_t *end)
{
	rd_kafka_t *consumer = store.uncommitted.consumer;
	const char *name = rd_kafka_topic_name(store.topic);

	health_note_awaited_topic(name);
	for (;;)
	{
		rd_kafka_resp_err_t error = rd_kafka_query_watermark_offsets(
			consumer, name, OFFSET_PARTITION, first, end, REQUEST_TIMEOUT_MS);

		fail_if_forbidden(error);
		if (error == RD_KAFKA_RESP_ERR_NO_ERROR && *first >= 0 && *end >= *first)
			break;
		(void) rd_kafka_poll(consumer, SEARCH_AGAIN_MS);
		delivery_wait(0, false);
	}
	health_note_awaited_topic(NULL);
}

/* Searches once, backwards from *topic_end. Returns whether the result can be believed. */
static bool
search(const Reader *reader, Findings *result, int64_t *topic_end)
{
	int64_t window = FIRST_WINDOW;
	int64_t first;
	int64_t end;

	await_watermarks(&first, &end);
	memset(result, 0, sizeof(*result));
	*topic_end = end;

	/* An empty topic is fetched too, or a missing right to read would show only after a restart. */
	if (end == first && !read_window(reader->topic, first, end, result))
		return false;
	for (; result->claimed.search == 0 && end > first; window *= WINDOW_GROWTH)
	{
		int64_t start = end - first > window ? end - window : first;
		Findings older = {0};

		if (!read_window(reader->topic, start, end, &older))
			return false;
		if (result->newest.search == 0)
			result->newest = older.newest;
		result->claimed = older.claimed;
		result->has_other_keys |= older.has_other_keys;
		end = start;
	}
	if (result->newest.search == 0)
		result->newest.search = OFFSET_ABSENT;
	return true;
}

/* Searches until that succeeds. Returns where the topic ended at the time. */
static int64_t
find(const Reader *reader, Findings *result)
{
	int64_t topic_end;

	while (!search(reader, result, &topic_end))
	{
		(void) rd_kafka_poll(reader->consumer, SEARCH_AGAIN_MS);
		delivery_wait(0, false);
	}
	return topic_end;
}

/* Sends FRAME_OFFSET, and enters the stage that says how far it can be trusted. */
static void
send_offset(const Findings *found, PublisherStage stage)
{
	OffsetFrame reply = {found->newest.search, transaction_timeout_ms(), found->newest.offset,
						 found->claimed.offset, found->has_other_keys};

	channel_send(FRAME_OFFSET, &reply, sizeof(reply));
	publisher.stage = stage;
}

/*
 * Sends the newest committed offset, given the newest of all. This is needed under at_least_once
 * too, since the pipeline may have used exactly_once before. Closing a reader is slow, so the
 * worker gets its answer first.
 */
static void
send_committed_offset(Findings *found)
{
	if ((found->newest.search == OFFSET_FOUND && found->newest.offset.transactional) ||
		found->claimed.offset.transactional)
	{
		Reader committed = open_reader("read_committed");

		(void) find(&committed, found);
		send_offset(found, STAGE_OFFSET_KNOWN);
		close_reader(&committed);
	}
	else
		send_offset(found, STAGE_OFFSET_KNOWN);
	close_reader(&store.uncommitted);
}

/*
 * Acts on FRAME_READ_OFFSET. Under exactly_once we must not fence the previous producer before the
 * worker has checked that the pipeline is its own, so it gets an offset that may be uncommitted.
 */
void
offset_store_read(const Frame *frame)
{
	TopicFrame shape;
	Span rest = frame_unpack(frame, &shape, sizeof(shape));
	const char *name = text_read(&rest);
	Findings found;

	AssertStage(STAGE_CONFIGURED);
	store.key = must_allocate(strdup(text_read(&rest)));
	store.topic = topics_provide_offset_topic(name, &shape);
	store.uncommitted = open_reader("read_uncommitted");
	claim_start(name, store.key);
	store.first_search_end = find(&store.uncommitted, &found);
	claim_follow_from(store.first_search_end, &found.newest.claim);

	if (publisher.mode->is_transactional)
		send_offset(&found, STAGE_UNFENCED);
	else
		send_committed_offset(&found);
}

/* Acts on FRAME_FENCE. The previous producer may have gone on until now, so we search again. */
void
offset_store_fence(void)
{
	Findings found;

	AssertStage(STAGE_UNFENCED);
	transaction_fence();
	(void) find(&store.uncommitted, &found);
	send_committed_offset(&found);
}

/* Acts on FRAME_WRITE_OFFSET. The first offset also claims the pipeline, which takes a wait. */
void
offset_store_write(const Frame *frame)
{
	bool is_first = publisher.stage == STAGE_OFFSET_KNOWN;
	StoredOffset offset;
	rd_kafka_resp_err_t error;
	char *text;

	(void) frame_unpack(frame, &offset, sizeof(offset));
	if (is_first)
	{
		store.claim = claim_make(offset.source.epoch, store.greatest_term + 1);
		publisher.stage = STAGE_STREAMING;
	}
	AssertStage(STAGE_STREAMING | STAGE_HALTED);
	Assert(store.claim != NULL);
	offset.source.directory[DIRECTORY_SIZE - 1] = '\0';
	offset.transactional = publisher.mode->is_transactional;
	text = must_allocate(offset_to_json(&offset));

	publisher.mode->before_produce();
	error = rd_kafka_producev(
		publisher.producer, RD_KAFKA_V_RKT(store.topic), RD_KAFKA_V_PARTITION(OFFSET_PARTITION),
		RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_KEY(store.key, strlen(store.key)),
		RD_KAFKA_V_VALUE(text, strlen(text)), RD_KAFKA_V_HEADER(CLAIM_HEADER, store.claim, -1),
		RD_KAFKA_V_END);
	free(text);
	if (error == RD_KAFKA_RESP_ERR_NO_ERROR)
		delivery_track_offset();
	publisher.mode->offset_produced(&offset.position, error);
	if (is_first)
		claim_confirm();
}
