/*
 * delivery.c
 *		Produces records and follows them until Kafka has them.
 *
 * Reports come out of order across partitions, so frames wait in a queue and leave only from its
 * head: a barrier is acknowledged only after every record before it. librdkafka reads values
 * straight from the frames. A record that fails keeps its frame in the queue for good; it is never
 * produced again here, since later records may have overtaken it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "publisher/delivery.h"
#include "publisher/health.h"
#include "publisher/producer.h"
#include "publisher/topics.h"

#define RETRY_INTERVAL_MS 100

typedef struct Refusal
{
	rd_kafka_resp_err_t error;
	EventPosition event;
	const char *topic;
	size_t size;
} Refusal;

static Frame *oldest = NULL;
static Frame *newest = NULL;
static size_t queued_bytes = 0;
static uint64_t records_in_flight = 0;
static bool made_progress = false;
static DeliveredFrame unreported;
static Refusal refusal;

size_t
delivery_queued_bytes(void)
{
	return queued_bytes;
}

static _Noreturn void
exit_for(const Refusal *refused)
{
	char message[MESSAGE_SIZE];
	FailureKind kind = FAILURE_KAFKA;

	if (refused->error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
		refused->error == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE)
		kind = FAILURE_TOO_LARGE;
	else if (refused->error == RD_KAFKA_RESP_ERR_INVALID_RECORD ||
			 refused->error == RD_KAFKA_RESP_ERR_POLICY_VIOLATION)
		kind = FAILURE_REJECTED;

	(void) snprintf(message, sizeof(message),
					"a record of %zu bytes for topic \"%s\" was refused: %s", refused->size,
					refused->topic, rd_kafka_err2str(refused->error));
	fail_at_event(kind, refused->event, message);
}

void
delivery_exit_if_refused(void)
{
	if (refusal.error != RD_KAFKA_RESP_ERR_NO_ERROR)
		exit_for(&refusal);
}

static rd_kafka_resp_err_t
try_produce(Frame *frame, const FramedRecord *record)
{
	uint32_t header_count = record->prefix.header_count;
	rd_kafka_headers_t *headers = header_count > 0 ? rd_kafka_headers_new(header_count) : NULL;
	rd_kafka_resp_err_t error;

	for (uint32_t i = 0; i < header_count; i++)
		rd_kafka_header_add(headers, record->header_names[i].data,
							(ssize_t) record->header_names[i].length, record->header_values[i].data,
							(ssize_t) record->header_values[i].length);

	error =
		rd_kafka_producev(producer, RD_KAFKA_V_RKT(topic_by_handle(record->prefix.topic)),
						  RD_KAFKA_V_KEY(record->key.data, record->key.length),
						  RD_KAFKA_V_VALUE((void *) record->value.data, record->value.length),
						  RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_OPAQUE(frame), RD_KAFKA_V_END);
	if (error != RD_KAFKA_RESP_ERR_NO_ERROR && headers != NULL)
		rd_kafka_headers_destroy(headers);
	return error;
}

static void
produce(Frame *frame, const FramedRecord *record)
{
	rd_kafka_resp_err_t error;

	while ((error = try_produce(frame, record)) == RD_KAFKA_RESP_ERR__QUEUE_FULL)
		producer_serve(RETRY_INTERVAL_MS, false);

	if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		Refusal refused = {error, record->prefix.event,
						   rd_kafka_topic_name(topic_by_handle(record->prefix.topic)),
						   record->key.length + record->value.length};

		/* Everything before the culprit is delivered first. */
		do
			producer_serve(RETRY_INTERVAL_MS, false);
		while (records_in_flight > 0);
		exit_for(&refused);
	}

	frame->unacknowledged++;
	frame->records++;
	if (records_in_flight++ == 0)
		health_note_waiting(true);
}

void
delivery_submit(Frame *frame)
{
	Span rest = {frame->payload, frame->header.length};
	FramedRecord record;

	*(newest ? &newest->next : &oldest) = frame;
	newest = frame;
	queued_bytes += sizeof(Frame) + frame->header.length;
	if (frame->header.type != FRAME_RECORDS)
		return;

	/* Holds the frame in the queue while its records are being produced. */
	frame->unacknowledged++;
	while (rest.length > 0)
	{
		if (!record_read(&rest, &record))
			fail(FAILURE_PROTOCOL, "a record is malformed");
		produce(frame, &record);
	}
	frame->unacknowledged--;
}

/* A report carries only the frame, so that the many which succeed cost nothing more. */
static EventPosition
find_event(const Frame *frame, const rd_kafka_message_t *report)
{
	Span rest = {frame->payload, frame->header.length};
	FramedRecord record;

	while (rest.length > 0 && record_read(&rest, &record))
		if (record.value.data == report->payload &&
			topic_by_handle(record.prefix.topic) == report->rkt &&
			record.key.length == report->key_len &&
			(report->key_len == 0 || memcmp(record.key.data, report->key, report->key_len) == 0))
			return record.prefix.event;
	return (EventPosition){0, 0};
}

static void
note_refusal(const Frame *frame, const rd_kafka_message_t *report)
{
	size_t size = report->key_len + report->len;
	bool first = refusal.error == RD_KAFKA_RESP_ERR_NO_ERROR;

	/* A fatal error purges the records that are not to blame. */
	if (report->err == RD_KAFKA_RESP_ERR__PURGE_QUEUE ||
		report->err == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT)
		return;

	/* A broker refuses a whole batch; if for its size, the largest record is the likely cause. */
	if (first || (report->err == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE && size > refusal.size))
		refusal = (Refusal){report->err, find_event(frame, report),
							rd_kafka_topic_name(report->rkt), size};
}

void
delivery_on_report(rd_kafka_t *client, const rd_kafka_message_t *report, void *opaque)
{
	Frame *frame = report->_private;

	records_in_flight--;
	if (report->err != RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		note_refusal(frame, report);
		return;
	}
	frame->unacknowledged--;
	made_progress = true;
}

void
delivery_acknowledge(void)
{
	bool passed_barrier = false;

	if (made_progress)
	{
		health_note_delivery();
		health_note_waiting(records_in_flight > 0);
		made_progress = false;
	}

	while (oldest != NULL && oldest->unacknowledged == 0)
	{
		Frame *frame = oldest;

		if (frame->header.type == FRAME_BARRIER)
		{
			(void) frame_unpack(frame, &unreported.barrier, sizeof(BarrierFrame));
			passed_barrier = true;
		}
		else
		{
			unreported.records += frame->records;
			unreported.bytes += frame->header.length;
		}
		oldest = frame->next;
		if (oldest == NULL)
			newest = NULL;
		queued_bytes -= sizeof(Frame) + frame->header.length;
		free(frame);
	}

	if (passed_barrier || unreported.records > 0)
	{
		channel_send(FRAME_DELIVERED, &unreported, sizeof(unreported), NULL);
		unreported.records = unreported.bytes = 0;
	}
}
