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
	Refusal first;
	uint64_t records;
	uint64_t bytes;
} reported;

/* 0 if the error says nothing against the record. */
static RefusalCause
cause_of(rd_kafka_resp_err_t error, const FramedRecord *record)
{
	switch (error)
	{
		case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
		case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
			return REFUSAL_TOPIC_LIMIT;
		case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
		case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
			return REFUSAL_TOPIC;
		case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
			return record->prefix.partition == PARTITION_BY_KEY ? 0 : REFUSAL_PARTITION;
		case RD_KAFKA_RESP_ERR_INVALID_RECORD:
			return record->key.data == NULL ? REFUSAL_NULL_KEY : REFUSAL_OTHER;
		case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
		case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
			return REFUSAL_OTHER;
		default:
			return 0;
	}
}

static Refusal
refusal_of(const FramedRecord *record, rd_kafka_resp_err_t error)
{
	Refusal refusal = {cause_of(error, record), record->prefix.table, record->prefix.event,
					   record->prefix.partition, .size = record->key.length + record->value.length};

	for (uint32_t i = 0; i < record->prefix.header_count; i++)
		refusal.size += record->header_names[i].length + record->header_values[i].length;
	(void) snprintf(refusal.topic, sizeof(refusal.topic), "%s", topic_name_of(record));
	return refusal;
}

static void
tell_worker(const Refusal *refusal, const char *words)
{
	FailureFrame failure = {refusal->cause ? FAILURE_REFUSED : FAILURE_KAFKA};
	char too_large[MESSAGE_SIZE / 4];
	char message[MESSAGE_SIZE * 2];

	if (refusal->limit > 0)
	{
		(void) snprintf(too_large, sizeof(too_large), "it is too large for %s, %" PRIu64,
						refusal->cause == REFUSAL_CLIENT_LIMIT ? "kafka.message.max.bytes"
															   : "the topic's max.message.bytes",
						refusal->limit);
		words = too_large;
	}
	else if (refusal->cause == REFUSAL_NULL_KEY)
		words = "the broker finds it invalid, and it has no key";
	(void) snprintf(message, sizeof(message),
					"a record of %" PRIu64 " bytes for topic \"%s\" was refused: %s", refusal->size,
					refusal->topic, words);
	channel_send(FRAME_REFUSAL, refusal, sizeof(*refusal), NULL);
	channel_send(FRAME_FAILURE, &failure, sizeof(failure), message);
}

void
blame_unsent(const FramedRecord *record, rd_kafka_resp_err_t error)
{
	Refusal refusal = refusal_of(record, error);
	const char *objection = topic_of(record)->objection;

	if (refusal.cause == REFUSAL_TOPIC_LIMIT)
	{
		refusal.cause = REFUSAL_CLIENT_LIMIT;
		refusal.limit = producer_size_limit();
	}
	tell_worker(&refusal, objection ? objection : rd_kafka_err2str(error));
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
smaller_batch_for(const Refusal *refusal)
{
	uint64_t batch_size = producer_setting("batch.size");

	if (reported.records == 1 || refusal->size >= batch_size || batch_size == 1)
		return 0;
	if (refusal->cause == REFUSAL_NULL_KEY || refusal->cause == REFUSAL_OTHER)
		return 1;
	if (refusal->cause != REFUSAL_TOPIC_LIMIT)
		return 0;
	if (refusal->limit > BATCH_OVERHEAD && refusal->limit - BATCH_OVERHEAD < batch_size)
		return refusal->limit - BATCH_OVERHEAD;
	return (reported.bytes < batch_size ? reported.bytes : batch_size - 1) / 2 + 1;
}

void
blame_exit_if_refused(void)
{
	Refusal *refusal = &reported.first;

	if (reported.error == RD_KAFKA_RESP_ERR_NO_ERROR)
		return;
	transaction_give_up();
	if (refusal->cause == REFUSAL_TOPIC_LIMIT)
		refusal->limit = admin_read_size_limit(refusal->topic);
	refusal->smaller_batch = smaller_batch_for(refusal);
	tell_worker(refusal, rd_kafka_err2str(reported.error));
	exit_now();
}
