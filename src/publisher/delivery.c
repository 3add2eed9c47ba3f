/*
 * delivery.c
 *		Produces records and follows them until Kafka has them.
 *
 * Reports come out of order across partitions, so frames wait in a queue and leave only from its
 * head: a barrier is acknowledged only after every record before it. librdkafka reads values
 * straight from the frames. A record that fails keeps its frame in the queue for good; it is never
 * produced again here, since later records may have overtaken it.
 */
#include <stdlib.h>
#include <string.h>

#include "publisher/blame.h"
#include "publisher/claim.h"
#include "publisher/clock.h"
#include "publisher/delivery.h"
#include "publisher/health.h"
#include "publisher/opening.h"
#include "publisher/pacing.h"
#include "publisher/producer.h"
#include "publisher/registry.h"
#include "publisher/topics.h"
#include "publisher/transaction.h"

_Static_assert(PARTITION_BY_KEY == RD_KAFKA_PARTITION_UA, "partitions are passed on as they are");

static Frame *oldest = NULL;
static Frame *newest = NULL;
static size_t queued_bytes = 0;
static uint64_t acknowledged_bytes = 0;
static uint64_t records_in_flight = 0;
static bool made_progress = false;
static bool halted = false;
static const rd_kafka_topic_t *overtaken_topic = NULL;
static DeliveredFrame unreported;

size_t
delivery_queued_bytes(void)
{
	return queued_bytes;
}

uint64_t
delivery_acknowledged_bytes(void)
{
	return acknowledged_bytes;
}

bool
delivery_awaits_reports(void)
{
	return records_in_flight > 0;
}

bool
delivery_is_complete(void)
{
	return oldest == NULL && records_in_flight == 0 && !halted;
}

bool
delivery_find_record(const char *topic, FramedRecord *record)
{
	for (const Frame *frame = oldest; frame != NULL; frame = frame->next)
	{
		Span rest = {frame->payload, frame->header.length};

		while (frame->header.type == FRAME_RECORDS && rest.length > 0 && record_read(&rest, record))
			if (strcmp(topic_name_of(record), topic) == 0)
				return true;
	}
	return false;
}

static void
note_produced(void)
{
	if (records_in_flight++ == 0)
		health_note_waiting(true);
}

/* librdkafka would read the clock for each record, so the caller does it for many. */
static rd_kafka_resp_err_t
produce(const DeclaredTopic *target, Frame *frame, const FramedRecord *record, int64_t now)
{
	int64_t timestamp = record->prefix.timestamp;
	uint32_t header_count = record->prefix.header_count;
	rd_kafka_headers_t *headers = header_count > 0 ? rd_kafka_headers_new(header_count) : NULL;
	rd_kafka_resp_err_t error;

	for (uint32_t i = 0; i < header_count; i++)
		rd_kafka_header_add(headers, record->header_names[i].data,
							(ssize_t) record->header_names[i].length, record->header_values[i].data,
							(ssize_t) record->header_values[i].length);

	error =
		rd_kafka_producev(target->producer, RD_KAFKA_V_RKT(target->topic),
						  RD_KAFKA_V_KEY(record->key.data, record->key.length),
						  RD_KAFKA_V_VALUE((void *) record->value.data, record->value.length),
						  RD_KAFKA_V_PARTITION(record->prefix.partition),
						  RD_KAFKA_V_TIMESTAMP(timestamp == TIMESTAMP_OF_SENDING ? now : timestamp),
						  RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_OPAQUE(frame), RD_KAFKA_V_END);
	if (error == RD_KAFKA_RESP_ERR_NO_ERROR)
		note_produced();
	else if (headers != NULL)
		rd_kafka_headers_destroy(headers);
	return error;
}

/* librdkafka counts a record's overhead otherwise than a frame does, hence the margin. */
static bool
may_be_refused_unsent(const DeclaredTopic *target, const FramedRecord *record)
{
	return record->framed.length > producer_size_limit() / 2 ||
		   record->prefix.partition >= target->partitions;
}

/*
 * Returns false if the record is to be deferred. One that librdkafka may refuse waits here instead,
 * so that nothing after it has been sent by then.
 */
static bool
await_turn(const DeclaredTopic *target, const FramedRecord *record)
{
	/* In a transaction, what overtakes a record is aborted with it. */
	if (transactions_are_used())
		return true;
	while (!opening_admit(target->openings, record))
	{
		if (!may_be_refused_unsent(target, record))
			return false;
		producer_hurry(false);
	}
	return true;
}

/* The partition may have been added a moment ago. */
static rd_kafka_resp_err_t
produce_with_fresh_partitions(const DeclaredTopic *target, Frame *frame, const FramedRecord *record,
							  int64_t now)
{
	rd_kafka_resp_err_t error = produce(target, frame, record, now);

	if (error != RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION)
		return error;
	topic_refresh(target);
	return produce(target, frame, record, now);
}

static rd_kafka_resp_err_t
submit_record(Frame *frame, const FramedRecord *record, int64_t now)
{
	const DeclaredTopic *target = topic_of(record);
	rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;

	if (target->objection != NULL)
		return RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
	if (await_turn(target, record))
		error = produce_with_fresh_partitions(target, frame, record, now);
	else
		opening_defer(target->openings, frame, record);
	if (error == RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		frame->unacknowledged++;
		frame->records++;
		if (event_follows(record->prefix.event, frame->last_event))
			frame->last_event = record->prefix.event;
	}
	return error;
}

void
delivery_produce_deferred(void)
{
	int64_t now = opening_is_awaited() ? unix_time_ms() : 0;
	FramedRecord record;
	Frame *frame;

	while ((frame = opening_release(&record)) != NULL)
	{
		rd_kafka_resp_err_t error;

		pacing_hold();
		error = produce(topic_of(&record), frame, &record, now);
		if (error == RD_KAFKA_RESP_ERR_NO_ERROR)
			continue;

		/* If it is the topic that has failed meanwhile, the next publisher finds out how. */
		producer_exit_on_failure();
		fail(FAILURE_KAFKA, "a record for topic \"%s\" could not be sent: %s",
			 topic_name_of(&record), rd_kafka_err2str(error));
	}
	pacing_release();
}

void
delivery_halt(void)
{
	halted = true;
	transaction_give_up();
	blame_exit_if_refused();
	while (oldest != NULL && !transactions_are_used())
		producer_hurry(false);
}

void
delivery_submit(Frame *frame)
{
	Span rest = {frame->payload, frame->header.length};
	rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
	int64_t sent_at;
	FramedRecord record;

	if (halted)
	{
		free(frame);
		return;
	}
	*(newest ? &newest->next : &oldest) = frame;
	newest = frame;
	queued_bytes += sizeof(Frame) + frame->header.length;
	if (frame->header.type != FRAME_RECORDS)
		return;

	transaction_join();
	sent_at = unix_time_ms();

	/* Holds the frame in the queue while its records are being produced. */
	frame->unacknowledged++;
	while (rest.length > 0 && error == RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		if (!record_read(&rest, &record))
			fail(FAILURE_PROTOCOL, "a record is malformed");
		registry_fill_in_id(record.prefix.key_schema, record.key);
		registry_fill_in_id(record.prefix.value_schema, record.value);

		/* A lone record has nothing to wait for. */
		if (rest.length > 0)
			pacing_hold();
		error = submit_record(frame, &record, sent_at);
	}
	pacing_release();
	frame->unacknowledged--;
	if (error == RD_KAFKA_RESP_ERR__STATE)
		transaction_fail("not all of its records were delivered");

	/* All before the record is delivered first, and an offset that says so can still be stored. */
	if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		delivery_halt();
		blame_unsent(&record, error);
	}
}

void
delivery_store_offset(rd_kafka_topic_t *topic, const char *key, const char *value,
					  const char *claim)
{
	rd_kafka_resp_err_t error;

	/* The offset would cover records that were aborted. */
	if (halted && transactions_are_used())
		exit_now();
	transaction_join();
	error = rd_kafka_producev(
		producer, RD_KAFKA_V_RKT(topic), RD_KAFKA_V_PARTITION(OFFSET_PARTITION),
		RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_KEY(key, strlen(key)),
		RD_KAFKA_V_VALUE((void *) value, strlen(value)), RD_KAFKA_V_HEADER(CLAIM_HEADER, claim, -1),
		RD_KAFKA_V_END);
	if (error != RD_KAFKA_RESP_ERR_NO_ERROR && transactions_are_used())
		transaction_fail("its offset could not be added");
	if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
		fail(FAILURE_KAFKA, "could not store the offset: %s", rd_kafka_err2str(error));
	note_produced();
}

/*
 * When a batch is turned down and the next is taken, librdkafka concludes that the first was stored
 * after all, and reports it with no offset. That is wrong if the partition had no record of this
 * producer: see opening.c, which cannot foresee every case.
 */
static bool
is_only_presumed(const rd_kafka_message_t *report)
{
	return report->err == RD_KAFKA_RESP_ERR_NO_ERROR && report->offset == RD_KAFKA_OFFSET_INVALID;
}

static void
note_delivered(Frame *frame, const DeclaredTopic *target)
{
	made_progress = true;
	if (frame != NULL)
		frame->unacknowledged--;
	if (transactions_are_used())
		return;
	if (frame != NULL)
		opening_note_delivery(target->openings);
	else
		channel_send(FRAME_OFFSET_STORED, NULL, 0, NULL);
}

void
delivery_on_report(rd_kafka_t *client, const rd_kafka_message_t *report, void *opaque)
{
	Frame *frame = report->_private; /* NULL for an offset */

	records_in_flight--;
	if (is_only_presumed(report))
		overtaken_topic = report->rkt;
	else if (report->err == RD_KAFKA_RESP_ERR_NO_ERROR)
		note_delivered(frame, rd_kafka_topic_opaque(report->rkt));
	else if (frame == NULL && transactions_are_used())
		halted = true;
	else if (report->err == RD_KAFKA_RESP_ERR__PURGE_QUEUE ||
			 report->err == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT)
		return; /* after an error that ends the publisher, and is not this record's */
	else if (frame != NULL)
		blame_note_report(frame, report);
	else
		fail(FAILURE_KAFKA, "could not store the offset: %s", rd_kafka_err2str(report->err));
}

static void
report_delivery(void)
{
	channel_send(FRAME_DELIVERED, &unreported, sizeof(unreported), NULL);
	unreported.records = unreported.bytes = 0;
}

void
delivery_report_commit(const WalPosition *position)
{
	unreported.barrier = *position;
	report_delivery();
	channel_send(FRAME_OFFSET_STORED, NULL, 0, NULL);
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
			(void) frame_unpack(frame, &unreported.barrier, sizeof(WalPosition));
			passed_barrier = true;
		}
		else if (frame->records > 0)
		{
			if (event_follows(frame->last_event, unreported.last_event))
				unreported.last_event = frame->last_event;
			unreported.records += frame->records;
			unreported.bytes += frame->header.length;
		}
		oldest = frame->next;
		if (oldest == NULL)
			newest = NULL;
		queued_bytes -= sizeof(Frame) + frame->header.length;
		acknowledged_bytes += frame->header.length;
		free(frame);
	}

	if ((passed_barrier || unreported.records > 0) && !transactions_are_used())
		report_delivery();
	if (overtaken_topic != NULL)
		fail(FAILURE_KAFKA, "a batch for topic \"%s\" was overtaken, and Kafka may not have it",
			 rd_kafka_topic_name(overtaken_topic));
}
