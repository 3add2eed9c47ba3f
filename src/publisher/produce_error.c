/*
 * produce_error.c
 *		Works out which record Kafka has rejected and why, and tells the worker.
 *
 * The event that we name may be skipped or become a dead letter, so it must never be a guess. A
 * broker rejects a whole batch without saying for which record. A record that shared its batch is
 * therefore only a suspect, and we ask the worker to have it sent again in smaller batches.
 *
 * Only the errors that Kafka's protocol ties to a record or to where it goes are rejections. The
 * others end the publisher too, but name no event.
 *
 * Delivery reports only take notes here. The exit follows once they have all been served, so that
 * we know how many records failed together, and the worker has heard of those that succeeded.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "publisher/batch_size.h"
#include "publisher/client.h"
#include "publisher/request_watch.h"
#include "publisher/produce_error.h"
#include "publisher/producer_pool.h"
#include "publisher/state.h"

/* An allowance for what a batch holds besides its records. */
#define BATCH_OVERHEAD 128

/* No broker's limit on requests is below this, so one that drops less has another reason. */
#define SMALLEST_REQUEST_LIMIT 4096

/* After a fatal error, how long the reports of the records that caused it may take to arrive. */
#define LAST_REPORTS_MS 200

/* The first record whose report had an error, and those of its partition that had the same. */
static struct
{
	rd_kafka_resp_err_t error; /* 0 while there is none */
	const rd_kafka_topic_t *topic;
	int32_t partition;
	Rejection first;
	uint64_t records;
	uint64_t bytes;
} reported;

static const rd_kafka_topic_t *overtaken_topic = NULL;

/* An error that is about this client as a whole, or 0. */
static rd_kafka_resp_err_t refusal = RD_KAFKA_RESP_ERR_NO_ERROR;

/* Returns 0 for any other error. The second of each pair is what Azure Event Hubs answers. */
static FailureKind
kind_of_refusal(rd_kafka_resp_err_t error)
{
	switch (error)
	{
		case RD_KAFKA_RESP_ERR_THROTTLING_QUOTA_EXCEEDED:
		case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
			return FAILURE_THROTTLED;
		case RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE:
		case RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT:
			return FAILURE_CODEC;
		default:
			return 0;
	}
}

/* Takes the result of any delivery report, and notes it if it refuses the client. */
void
produce_error_note_refusal(rd_kafka_resp_err_t error)
{
	if (kind_of_refusal(error) != 0)
		refusal = error;
}

void
produce_error_exit_if_refused(void)
{
	FailureKind kind = kind_of_refusal(refusal);

	if (kind != 0)
		fail(kind, "%s: %s",
			 kind == FAILURE_CODEC ? "Kafka refuses the compression codec"
								   : "Kafka is throttling the pipeline",
			 rd_kafka_err2str(refusal));
}

/* Returns 0 if the error is not the record's fault. */
static RejectionCause
cause_of(rd_kafka_resp_err_t error, const FramedRecord *record)
{
	switch (error)
	{
		case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
		case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
			return REJECTION_TOPIC_LIMIT;
		case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
		case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
			return REJECTION_TOPIC;
		case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
			return record->prefix.partition == PARTITION_BY_KEY ? 0 : REJECTION_PARTITION;
		case RD_KAFKA_RESP_ERR_INVALID_RECORD:
			return record->key.data == NULL ? REJECTION_NULL_KEY : REJECTION_OTHER;
		case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
			return REJECTION_OTHER;
		default:
			return 0;
	}
}

/* Returns the length of the copy. */
static uint32_t
copy_if_fits(char *destination, size_t room, Span bytes)
{
	if (bytes.data == NULL || bytes.length > room)
		return 0;
	memcpy(destination, bytes.data, bytes.length);
	return (uint32_t) bytes.length;
}

/* Copies what it needs of the record's bytes, so their frame may go afterwards. */
Rejection
produce_error_rejection_of(const FramedRecord *record, rd_kafka_resp_err_t error)
{
	Rejection rejection = {cause_of(error, record), record->prefix.table, record->prefix.event,
						   record->prefix.partition,
						   .size = record->key.length + record->value.length};

	for (uint32_t i = 0; i < record->prefix.header_count; i++)
	{
		Span name = record->header_names[i];

		rejection.size += name.length + record->header_values[i].length;
		if (name.length == strlen(OUTBOX_ID_HEADER) &&
			memcmp(name.data, OUTBOX_ID_HEADER, name.length) == 0)
			rejection.id_length =
				copy_if_fits(rejection.id, sizeof(rejection.id), record->header_values[i]);
	}
	rejection.key_length = copy_if_fits(rejection.key, sizeof(rejection.key), record->key);
	(void) snprintf(rejection.topic, sizeof(rejection.topic), "%s", topic_name_of(record));
	return rejection;
}

/* Sends the rejection and its failure. "words" are librdkafka's, in case we know no better. */
static void
send_rejection(const Rejection *rejection, const char *words)
{
	FailureFrame failure = {rejection->cause ? FAILURE_REJECTED : FAILURE_KAFKA};
	char too_large[MESSAGE_SIZE / 4];

	if (rejection->limit > 0)
	{
		(void) snprintf(too_large, sizeof(too_large), "it is too large for %s, %" PRIu64,
						rejection->cause == REJECTION_CLIENT_LIMIT
							? "kafka.message.max.bytes"
							: "the topic's max.message.bytes",
						rejection->limit);
		words = too_large;
	}
	else if (rejection->cause == REJECTION_NULL_KEY)
		words = "the broker finds it invalid, and it has no key";
	channel_send(FRAME_REJECTION, rejection, sizeof(*rejection));
	channel_send_text(FRAME_FAILURE, &failure, sizeof(failure),
					  "a record of %" PRIu64 " bytes for topic \"%s\" was refused: %s",
					  rejection->size, rejection->topic, words);
}

/*
 * Returns the topic's max.message.bytes, or 0 if we cannot find out. This serves no callbacks while
 * it waits, so it works after the producer has failed.
 */
static uint64_t
read_size_limit(const char *topic)
{
	rd_kafka_queue_t *replies = client_describe_topic(publisher.producer, topic, NULL);
	rd_kafka_event_t *reply = rd_kafka_queue_poll(replies, REQUEST_TIMEOUT_MS);
	TopicAnswer answer;
	bool is_known =
		reply != NULL && client_find_topic_setting(reply, "max.message.bytes", &answer) == TOPIC_OK;

	rd_kafka_event_destroy(reply);
	rd_kafka_queue_destroy(replies);
	return is_known ? strtoull(answer.text, NULL, 10) : 0;
}

/* Tells the worker of a record that never went to a broker. This does not exit. */
void
produce_error_report_unsent(const FramedRecord *record, Rejection rejection,
							rd_kafka_resp_err_t error)
{
	const char *why_forbidden = topic_of(record)->why_forbidden;

	/* librdkafka uses the broker's error code for its own limit too. */
	if (rejection.cause == REJECTION_TOPIC_LIMIT)
	{
		rejection.cause = REJECTION_CLIENT_LIMIT;
		rejection.limit = publisher.max_record_size;
		rejection.topic_limit = read_size_limit(rejection.topic);
	}
	send_rejection(&rejection, why_forbidden ? why_forbidden : rd_kafka_err2str(error));
}

/*
 * Finds the record that a report is about. A report points only to its frame, so that the many
 * records that succeed need no memory of their own.
 */
static void
find_record(const Frame *frame, const rd_kafka_message_t *report, FramedRecord *record)
{
	Span rest = frame_payload(frame);

	while (record_read(&rest, record))
		if (record->value.data == report->payload && topic_of(record)->handle == report->rkt &&
			record->key.length == report->key_len &&
			(report->key_len == 0 || memcmp(record->key.data, report->key, report->key_len) == 0))
			return;
	fail(FAILURE_KAFKA, "a record for topic \"%s\" was not delivered: %s",
		 rd_kafka_topic_name(report->rkt), rd_kafka_err2str(report->err));
}

/* Notes the report of a record of this frame that has failed. */
void
produce_error_note_report(const Frame *frame, const rd_kafka_message_t *report)
{
	produce_error_note_refusal(report->err);

	/*
	 * An error that is no record's fault may only be the consequence of one that is, whose report
	 * comes later. So a different error replaces it.
	 */
	if (reported.first.cause == 0 && report->err != reported.error)
	{
		FramedRecord record;

		find_record(frame, report, &record);
		reported.error = report->err;
		reported.topic = report->rkt;
		reported.partition = report->partition;
		reported.first = produce_error_rejection_of(&record, report->err);
		reported.first.was_sent = true;
		reported.records = reported.bytes = 0;
	}
	if (report->err == reported.error && report->rkt == reported.topic &&
		report->partition == reported.partition)
	{
		reported.records++;
		reported.bytes += report->key_len + report->len;
	}
}

/* Notes the report of a record whose batch was overtaken, and which Kafka may or may not have. */
void
produce_error_note_overtaken(const rd_kafka_message_t *report)
{
	overtaken_topic = report->rkt;
}

/*
 * Returns a batch.size that will bring the next publisher closer to the record at fault, or 0 if
 * this record is known to be the one.
 */
static uint64_t
smaller_batch_for(const Rejection *rejection)
{
	uint64_t batch_size = batch_size_largest();

	/* The record was alone in its batch if no other failed, or if it fills a batch by itself. */
	if (reported.records == 1 || rejection->size >= batch_size || batch_size == 1)
		return 0;

	/* Any record of the batch may be the invalid one, so each must be sent alone. */
	if (rejection->cause == REJECTION_NULL_KEY || rejection->cause == REJECTION_OTHER)
		return 1;

	/* What is wrong with a topic or a partition is wrong for every record of the batch. */
	if (rejection->cause != REJECTION_TOPIC_LIMIT)
		return 0;

	/* The batch was too large. Make the next fit the topic's limit, or failing that halve it. */
	if (rejection->limit > BATCH_OVERHEAD && rejection->limit - BATCH_OVERHEAD < batch_size)
		return rejection->limit - BATCH_OVERHEAD;
	return (reported.bytes < batch_size ? reported.bytes : batch_size - 1) / 2 + 1;
}

/* If any record's report had an error, tells the worker and exits. */
void
produce_error_exit_if_reported(void)
{
	Rejection *rejection = &reported.first;

	produce_error_exit_if_refused();
	if (reported.error == RD_KAFKA_RESP_ERR_NO_ERROR)
		return;
	if (rejection->cause == REJECTION_TOPIC_LIMIT)
		rejection->limit = rejection->topic_limit = read_size_limit(rejection->topic);
	rejection->smaller_batch = smaller_batch_for(rejection);
	send_rejection(rejection, rd_kafka_err2str(reported.error));
	exit_now();
}

/*
 * Exits if a broker keeps hanging up on our requests, and their size can be the reason. We cannot
 * tell which request it is, so no record is named. The worker is to halve the batches, unless they
 * are tiny already or there is little to send besides the largest record.
 */
static void
exit_if_requests_too_large(void)
{
	Rejection advice = {0};
	uint64_t total = 0;
	uint64_t largest = 0;
	const char *topic = NULL;
	uint64_t batch;

	if (!request_watch_drops_persist(publisher.acknowledged_bytes))
		return;
	for (const Frame *frame = publisher.unacknowledged.oldest; frame != NULL; frame = frame->next)
	{
		Span rest = frame_payload(frame);
		FramedRecord record;

		while (frame->header.type == FRAME_RECORDS && frame->unacknowledged > 0 &&
			   record_read(&rest, &record))
		{
			total += record.framed.length;
			if (record.framed.length > largest)
			{
				largest = record.framed.length;
				topic = topic_name_of(&record);
			}
		}
	}
	if (total < SMALLEST_REQUEST_LIMIT)
		return;

	batch = batch_size_largest();
	if (batch > SMALLEST_REQUEST_LIMIT && total - largest > SMALLEST_REQUEST_LIMIT)
		advice.smaller_batch = (total < batch ? total : batch) / 2;
	channel_send(FRAME_REJECTION, &advice, sizeof(advice));
	fail(FAILURE_REQUEST_SIZE,
		 "a broker hangs up on a request, as it does if that is too large; the largest record that "
		 "waits has about %" PRIu64 " bytes, and is for topic \"%s\"",
		 largest, topic);
}

/*
 * Exits if a batch was overtaken or is too large, a record has failed or a producer has failed. A
 * record's error is preferred to the producer's, since it is usually the cause of that.
 *
 * "abandon" may be NULL. Otherwise it is called before either of those errors is reported, to abort
 * the Kafka transaction, and may exit with a better explanation.
 */
void
produce_error_exit_if_any(void (*abandon)(void))
{
	char cause[MESSAGE_SIZE] = "";
	rd_kafka_t *failed = NULL;

	if (overtaken_topic != NULL)
		fail(FAILURE_KAFKA, "a batch for topic \"%s\" was overtaken, and Kafka may not have it",
			 rd_kafka_topic_name(overtaken_topic));
	exit_if_requests_too_large();
	for (int i = 0; i < producer_count && failed == NULL; i++)
		if (rd_kafka_fatal_error(producers[i].client, cause, sizeof(cause)) !=
			RD_KAFKA_RESP_ERR_NO_ERROR)
			failed = producers[i].client;

	if (failed != NULL)
		(void) rd_kafka_flush(failed, LAST_REPORTS_MS);
	else if (reported.error == RD_KAFKA_RESP_ERR_NO_ERROR)
		return;
	if (abandon != NULL)
		abandon();
	produce_error_exit_if_reported();
	fail(FAILURE_KAFKA, "the producer has failed: %s", cause);
}
