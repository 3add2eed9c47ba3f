/*
 * watch.c
 *		Follows the offset topic, so that only one server runs a pipeline.
 *
 * A publisher reads every record that follows the offset which it found. It sends no event until it
 * has read its own first offset back with no better claim before it, and it exits as soon as one
 * comes after it. claim.c says which is better.
 *
 * That leaves one source, but it would be the newcomer. So a server that might be a copy first
 * makes a roll call: it writes calls under a key of their own, and a publisher that has the
 * pipeline answers them. An idle pipeline therefore writes nothing to show that it is alive.
 *
 * Once the claim is confirmed, a thread does the reading and answering, since the main one may be
 * held up for longer than a roll call lasts. Calls and answers have a producer of their own,
 * because the first may be in the middle of a transaction, or not yet entitled to begin one.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "publisher/clock.h"
#include "publisher/consumer.h"
#include "publisher/delivery.h"
#include "publisher/health.h"
#include "publisher/producer.h"
#include "publisher/properties.h"
#include "publisher/watch.h"

/* Calls are repeated for the sake of a publisher that is just starting or reconnecting. */
#define CALLS 5
#define CALL_INTERVAL_MS 1000
#define CALL_LOST_MS 5000

#define CALL_KEY_SUFFIX ".roll_call"
#define CALL "{\"call\":\"%" PRIu64 "\"}"
#define ANSWER "{\"answer\":\"%" PRIu64 "\"}"
#define CALL_PREFIX "{\"call\":\""
#define CALL_SIZE 64

#define BRIEF_POLL_MS 10
#define IDLE_POLL_MS 10000
#define CLAIM_LOST_MS 30000

static rd_kafka_t *follower = NULL;
static rd_kafka_topic_t *followed;
static const char *offset_key;
static char *call_key;
static Claim found_claim;
static Claim our_claim;

static rd_kafka_conf_t *caller_conf;
static rd_kafka_t *caller = NULL;

/* What the thread leaves for watch_report(). */
static atomic_bool has_news;
static pthread_mutex_t news_lock = PTHREAD_MUTEX_INITIALIZER;
static struct
{
	FailureKind failure; /* or 0 */
	char detail[MESSAGE_SIZE];
	OverwrittenFrame overwritten;
} news;

void
watch_connect(const char *topic_name, const char *key)
{
	follower = consumer_create_follower();
	followed = must_allocate(rd_kafka_topic_new(follower, topic_name, NULL));
	offset_key = key;
	if (asprintf(&call_key, "%s" CALL_KEY_SUFFIX, key) < 0)
		(void) must_allocate(NULL);

	caller_conf = properties_of_user();
	properties_set(caller_conf, "linger.ms", "0");
	properties_set(caller_conf, "message.timeout.ms", "5000");
	properties_set(caller_conf, "allow.auto.create.topics", "false");
	rd_kafka_conf_set_log_cb(caller_conf, NULL);
}

void
watch_from(int64_t position, const Claim *found)
{
	found_claim = *found;
	our_claim = claim_of_this_publisher();
	if (rd_kafka_consume_start(followed, OFFSET_PARTITION, position) != 0)
		fail(FAILURE_KAFKA, "could not follow topic \"%s\": %s", rd_kafka_topic_name(followed),
			 rd_kafka_err2str(rd_kafka_last_error()));
}

static void
leave_failure(FailureKind kind, const char *detail)
{
	pthread_mutex_lock(&news_lock);
	if (news.failure == 0)
		(void) snprintf(news.detail, sizeof(news.detail), "%s", detail);
	news.failure = news.failure ? news.failure : kind;
	has_news = true;
	pthread_mutex_unlock(&news_lock);
	producer_wake();
}

/* Takes the record if only the worker can judge it. */
static void
leave_overwriting(const StoredOffset *suspect)
{
	pthread_mutex_lock(&news_lock);
	if (suspect != NULL)
		news.overwritten = (OverwrittenFrame){true, *suspect};
	has_news = true;
	pthread_mutex_unlock(&news_lock);
	producer_wake();
}

void
watch_report(void)
{
	if (!has_news)
		return;
	pthread_mutex_lock(&news_lock);
	if (news.failure != 0)
		fail(news.failure, "%s", news.detail);
	channel_send(FRAME_OVERWRITTEN, &news.overwritten, sizeof(news.overwritten), NULL);
	news.overwritten.is_suspect = false;
	has_news = false;
	pthread_mutex_unlock(&news_lock);
}

/* NULL if no record has come. librdkafka recovers from other errors by itself. */
static rd_kafka_message_t *
next_message(int timeout_ms)
{
	rd_kafka_message_t *message = rd_kafka_consume(followed, OFFSET_PARTITION, timeout_ms);

	(void) rd_kafka_poll(follower, 0);
	if (caller != NULL)
		(void) rd_kafka_poll(caller, 0);
	if (message == NULL || message->err == RD_KAFKA_RESP_ERR_NO_ERROR)
		return message;
	if (message->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
		leave_failure(FAILURE_KAFKA, "could not read the offset topic: authorization failed");
	rd_kafka_message_destroy(message);
	return NULL;
}

/* One that is lost does no harm, because calls are repeated until they have been read back. */
static void
say(const char *text)
{
	char problem[MESSAGE_SIZE];

	if (caller == NULL)
		caller = rd_kafka_new(RD_KAFKA_PRODUCER, rd_kafka_conf_dup(caller_conf), problem,
							  sizeof(problem));
	if (caller == NULL)
	{
		leave_failure(FAILURE_KAFKA, problem);
		return;
	}
	(void) rd_kafka_producev(caller, RD_KAFKA_V_TOPIC(rd_kafka_topic_name(followed)),
							 RD_KAFKA_V_PARTITION(OFFSET_PARTITION),
							 RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
							 RD_KAFKA_V_KEY(call_key, strlen(call_key)),
							 RD_KAFKA_V_VALUE((void *) text, strlen(text)), RD_KAFKA_V_END);
}

/* Leaves the text empty unless the message is a call or an answer. */
static void
read_call(const rd_kafka_message_t *message, char text[CALL_SIZE])
{
	memset(text, 0, CALL_SIZE);
	if (message_has_key(message, call_key) && message->payload != NULL && message->len < CALL_SIZE)
		memcpy(text, message->payload, message->len);
}

/*
 * Silence counts only between calls that have been read back, so an outage is never taken for it.
 * A publisher of 0.1 does not answer, but shows itself if it stores offsets: a dead one has at most
 * one still on its way.
 */
static bool
rival_answers(void)
{
	char call[CALL_SIZE];
	char answer[CALL_SIZE];
	int64_t next_call = 0;
	bool is_awaited = false;
	bool answered = false;
	int calls_read = 0;
	int unclaimed_offsets = 0;
	bool offset_changed = false;

	(void) snprintf(call, sizeof(call), CALL, our_claim.writer);
	(void) snprintf(answer, sizeof(answer), ANSWER, our_claim.writer);
	while (!answered && calls_read < CALLS)
	{
		rd_kafka_message_t *message;
		char text[CALL_SIZE];
		OffsetRecord record;

		if (now_ms() >= next_call)
		{
			say(call);
			if (!is_awaited)
				health_note_awaited_topic(rd_kafka_topic_name(followed));
			is_awaited = true;
			next_call = now_ms() + CALL_LOST_MS;
		}
		producer_serve(0, false);
		if ((message = next_message(BRIEF_POLL_MS)) == NULL)
			continue;
		read_call(message, text);
		if (offset_record_read(message, offset_key, &record))
		{
			unclaimed_offsets += record.claim.term == 0;
			offset_changed |= claim_compare(&record.claim, &found_claim) > 0;
		}
		answered = strcmp(text, answer) == 0 || unclaimed_offsets > 1;
		if (is_awaited && strcmp(text, call) == 0)
		{
			calls_read++;
			is_awaited = false;
			health_note_awaited_topic(NULL);
			next_call = now_ms() + CALL_INTERVAL_MS;
		}
		rd_kafka_message_destroy(message);
	}
	health_note_awaited_topic(NULL);

	/* Our claim would no longer be the best. */
	if (!answered && offset_changed)
		fail(FAILURE_KAFKA, "the offset changed while the pipeline was starting");
	return answered;
}

void
watch_call_roll(const Frame *frame)
{
	RollCallFrame request;
	ProbeResultFrame finding = {true};

	(void) frame_unpack(frame, &request, sizeof(request));
	if (follower == NULL || our_claim.term != 0)
		fail(FAILURE_PROTOCOL, "a roll call is out of turn");
	if ((found_claim.term != 0 || request.is_adoption) && claim_may_be_rivals(&found_claim))
		finding.usable = !rival_answers();
	channel_send(FRAME_PROBE_RESULT, &finding, sizeof(finding), NULL);
}

const Claim *
watch_make_claim(uint32_t epoch, uint64_t term)
{
	our_claim.epoch = epoch;
	our_claim.term = term;
	return &our_claim;
}

static void
give_way(const OffsetRecord *record)
{
	char detail[MESSAGE_SIZE];

	(void) snprintf(detail, sizeof(detail),
					"another server has written the offset, in epoch %u, from data directory "
					"\"%.256s\"",
					record->claim.epoch, record->offset.source.directory);
	leave_failure(FAILURE_DISPLACED,
				  record->search == OFFSET_FOUND
					  ? detail
					  : "something else has written the offset, in a form that cannot be read");
}

/*
 * A writer with our very term lost to us, and writes no second offset. If it does, it never saw
 * ours, as when the topic was emptied in between.
 */
static bool
is_rivals(const OffsetRecord *record)
{
	static uint64_t last_equal = 0;
	int order = claim_compare(&record->claim, &our_claim);

	if (order == 0 && record->claim.writer != last_equal)
	{
		last_equal = record->claim.writer;
		return false;
	}
	return order >= 0 || record->search == OFFSET_UNREADABLE;
}

static void
judge_message(const rd_kafka_message_t *message)
{
	char text[CALL_SIZE];
	OffsetRecord record;

	read_call(message, text);
	if (strncmp(text, CALL_PREFIX, strlen(CALL_PREFIX)) == 0)
	{
		uint64_t writer = strtoull(text + strlen(CALL_PREFIX), NULL, 10);

		(void) snprintf(text, sizeof(text), ANSWER, writer);
		say(text);
	}
	if (!offset_record_read(message, offset_key, &record) ||
		record.claim.writer == our_claim.writer)
		return;
	if (is_rivals(&record))
		give_way(&record);
	else if (record.claim.term == 0 && record.claim.epoch == our_claim.epoch)
		leave_overwriting(&record.offset);
	else
		leave_overwriting(NULL);
}

static void *
watch_for_ever(void *unused)
{
	for (;;)
	{
		rd_kafka_message_t *message = next_message(IDLE_POLL_MS);

		if (message == NULL)
			continue;
		judge_message(message);
		rd_kafka_message_destroy(message);
	}
	return NULL;
}

/* A better claim may be a late one of our own predecessor, so the next worker is left to decide. */
static bool
reads_own_claim(void)
{
	rd_kafka_message_t *message = next_message(BRIEF_POLL_MS);
	OffsetRecord record;
	bool is_offset;

	if (message == NULL)
		return false;
	is_offset = offset_record_read(message, offset_key, &record);
	rd_kafka_message_destroy(message);
	if (is_offset && record.claim.writer == our_claim.writer)
		return true;
	if (is_offset && claim_compare(&record.claim, &our_claim) >= 0)
		fail(FAILURE_KAFKA, "the offset changed while the pipeline was starting");
	return false;
}

void
watch_confirm_claim(void)
{
	int64_t deadline;
	pthread_t thread;

	while (delivery_awaits_reports())
		producer_hurry(false);

	/* The transaction has failed, and its end will say why. */
	if (!delivery_is_complete())
		return;

	deadline = now_ms() + CLAIM_LOST_MS;
	health_note_awaited_topic(rd_kafka_topic_name(followed));
	while (!reads_own_claim())
	{
		producer_serve(0, false);
		if (now_ms() >= deadline)
			fail(FAILURE_KAFKA, "could not read the offset back from topic \"%s\"",
				 rd_kafka_topic_name(followed));
	}
	health_note_awaited_topic(NULL);
	if (pthread_create(&thread, NULL, watch_for_ever, NULL) != 0)
		fail(FAILURE_KAFKA, "the publisher could not start a thread");
}
