/*
 * blame.c
 *		Works out which record Kafka has refused, and why.
 *
 * The event that is named may be skipped or set aside, so it is never a guess. A record that was
 * refused in company is only a suspect, and the worker has it sent again in smaller batches.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "publisher/admin.h"
#include "publisher/blame.h"
#include "publisher/producer.h"
#include "publisher/topics.h"
#include "publisher/transaction.h"

/* For what a batch has besides its records. */
#define BATCH_OVERHEAD 128

/* The first record to have been refused, and those that shared its fate. */
static struct
{
	rd_kafka_resp_err_t error;
	const rd_kafka_topic_t *topic;
	int32_t partition;
	Rejection first;
	uint64_t records;
	uint64_t bytes;
} reported;

/* 0 if the error says nothing against the record. */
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
		case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
			return REJECTION_OTHER;
		default:
			return 0;
	}
}

static Rejection
refusal_of(const FramedRecord *record, rd_kafka_resp_err_t error)
{
	Rejection rejection = {cause_of(error, record), record->prefix.table, record->prefix.event,
						   record->prefix.partition,
						   .size = record->key.length + record->value.length};

	for (uint32_t i = 0; i < record->prefix.header_count; i++)
		rejection.size += record->header_names[i].length + record->header_values[i].length;
	(void) snprintf(rejection.topic, sizeof(rejection.topic), "%s", topic_name_of(record));
	return rejection;
}

static void
tell_worker(const Rejection *rejection, const char *words)
{
	FailureFrame failure = {rejection->cause ? FAILURE_REJECTED : FAILURE_KAFKA};
	char too_large[MESSAGE_SIZE / 4];
	char message[MESSAGE_SIZE * 2];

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
	(void) snprintf(message, sizeof(message),
					"a record of %" PRIu64 " bytes for topic \"%s\" was refused: %s",
					rejection->size, rejection->topic, words);
	channel_send(FRAME_REJECTION, rejection, sizeof(*rejection), NULL);
	channel_send(FRAME_FAILURE, &failure, sizeof(failure), message);
}

void
blame_unsent(const FramedRecord *record, rd_kafka_resp_err_t error)
{
	Rejection rejection = refusal_of(record, error);
	const char *objection = topic_of(record)->objection;

	if (rejection.cause == REJECTION_TOPIC_LIMIT)
	{
		rejection.cause = REJECTION_CLIENT_LIMIT;
		rejection.limit = producer_size_limit();
	}
	tell_worker(&rejection, objection ? objection : rd_kafka_err2str(error));
}

/* A report carries only the frame, so that the many which succeed cost nothing more. */
static void
find_record(const Frame *frame, const rd_kafka_message_t *report, FramedRecord *record)
{
	Span rest = {frame->payload, frame->header.length};

	while (rest.length > 0 && record_read(&rest, record))
		if (record->value.data == report->payload && topic_of(record)->topic == report->rkt &&
			record->key.length == report->key_len &&
			(report->key_len == 0 || memcmp(record->key.data, report->key, report->key_len) == 0))
			return;
	fail(FAILURE_KAFKA, "a record for topic \"%s\" was not delivered: %s",
		 rd_kafka_topic_name(report->rkt), rd_kafka_err2str(report->err));
}

void
blame_note_report(const Frame *frame, const rd_kafka_message_t *report)
{
	/* An error that is no record's fault may only be the consequence of one that is. */
	if (reported.first.cause == 0 && report->err != reported.error)
	{
		FramedRecord record;

		find_record(frame, report, &record);
		reported.error = report->err;
		reported.topic = report->rkt;
		reported.partition = report->partition;
		reported.first = refusal_of(&record, report->err);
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

/* A record that fills a batch by itself has no company. */
static uint64_t
smaller_batch_for(const Rejection *rejection)
{
	uint64_t batch_size = producer_setting("batch.size");

	if (reported.records == 1 || rejection->size >= batch_size || batch_size == 1)
		return 0;
	if (rejection->cause == REJECTION_NULL_KEY || rejection->cause == REJECTION_OTHER)
		return 1;
	if (rejection->cause != REJECTION_TOPIC_LIMIT)
		return 0;
	if (rejection->limit > BATCH_OVERHEAD && rejection->limit - BATCH_OVERHEAD < batch_size)
		return rejection->limit - BATCH_OVERHEAD;
	return (reported.bytes < batch_size ? reported.bytes : batch_size - 1) / 2 + 1;
}

void
blame_exit_if_refused(void)
{
	Rejection *rejection = &reported.first;

	if (reported.error == RD_KAFKA_RESP_ERR_NO_ERROR)
		return;
	transaction_give_up();
	if (rejection->cause == REJECTION_TOPIC_LIMIT)
		rejection->limit = admin_read_size_limit(rejection->topic);
	rejection->smaller_batch = smaller_batch_for(rejection);
	tell_worker(rejection, rd_kafka_err2str(reported.error));
	exit_now();
}
