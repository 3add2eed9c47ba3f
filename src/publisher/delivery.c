/*
 * delivery.c
 *		Produces records, follows them until Kafka has them, and has the publisher's one wait.
 *
 * Delivery reports come out of order across partitions. So frames stay in a queue, and leave it
 * only from its head: a barrier is acknowledged only after every record before it. librdkafka reads
 * values straight from the queued frames. A record that fails keeps its frame in the queue for
 * good. This publisher never produces it again, since later records may have overtaken it.
 *
 * Deliveries must go on whatever else the publisher is waiting for, so every module above this one
 * waits by calling delivery_wait(). The modules below it never do.
 *
 * The callbacks of at_least_once are at the end of this file.
 */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "publisher/batch_size.h"
#include "publisher/client.h"
#include "publisher/clock.h"
#include "publisher/delivery.h"
#include "publisher/first_record_gate.h"
#include "publisher/health.h"
#include "publisher/produce_error.h"
#include "publisher/producer_pool.h"
#include "publisher/topic_watch.h"

#define HURRY_MS 100

/* The most that Kafka's format adds to a record, besides the lengths within its headers. */
#define RECORD_OVERHEAD 36

_Static_assert(PARTITION_BY_KEY == RD_KAFKA_PARTITION_UA, "partitions are passed on as they are");

static struct
{
	uint64_t unacknowledged_offsets; /* one that has failed stays counted */
	bool made_progress;				 /* a report has succeeded since health.c was last told */

	/* What has left the queue since the worker was last told. */
	DeliveredFrame unreported;
	bool passed_barrier;
} delivery;

static void
expect_report(void)
{
	if (publisher.awaited_reports++ == 0)
		health_note_waiting(true);
}

/* A length is written as a zigzag varint. */
static size_t
size_with_length(Span text)
{
	size_t size = text.length + 1;

	for (size_t rest = text.length >> 6; rest > 0; rest >>= 7)
		size++;
	return size;
}

/* This is librdkafka's own test, whose limit batch_size.c may have raised. */
static bool
is_too_large(const FramedRecord *record)
{
	size_t size = RECORD_OVERHEAD + record->key.length + record->value.length;

	for (uint32_t i = 0; i < record->prefix.header_count; i++)
		size +=
			size_with_length(record->header_names[i]) + size_with_length(record->header_values[i]);
	return size > publisher.max_record_size;
}

/*
 * Hands a record to librdkafka. "now" is the timestamp for a record that has none. librdkafka would
 * otherwise read the clock for each record, where our callers read it once for many.
 */
static rd_kafka_resp_err_t
produce(const Topic *topic, Frame *frame, const FramedRecord *record, int64_t now)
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
		rd_kafka_producev(topic->producer, RD_KAFKA_V_RKT(topic->handle),
						  RD_KAFKA_V_KEY(record->key.data, record->key.length),
						  RD_KAFKA_V_VALUE((void *) record->value.data, record->value.length),
						  RD_KAFKA_V_PARTITION(record->prefix.partition),
						  RD_KAFKA_V_TIMESTAMP(timestamp == TIMESTAMP_OF_SENDING ? now : timestamp),
						  RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_OPAQUE(frame), RD_KAFKA_V_END);
	if (error == RD_KAFKA_RESP_ERR_NO_ERROR)
		expect_report();
	else if (headers != NULL)
		rd_kafka_headers_destroy(headers);
	return error;
}

/*
 * Returns true once the gate admits the record, or false if the record is to be deferred.
 *
 * A record that librdkafka itself may reject, for its partition, is never deferred. We wait for its
 * turn here instead, so that nothing after it has been sent if it is rejected.
 */
static bool
await_turn(const Topic *topic, const FramedRecord *record)
{
	while (!gate_admit(topic->gate, record))
	{
		if (record->prefix.partition < topic->partitions)
			return false;
		delivery_hurry(false);
	}
	return true;
}

/* Produces or defers one record of a new frame. */
static rd_kafka_resp_err_t
submit_record(Frame *frame, const FramedRecord *record, int64_t now)
{
	Topic *topic = topic_of(record);
	rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
	TopicAnswer answer;

	if (topic->why_forbidden != NULL)
		return RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
	if (is_too_large(record))
		return RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE;

	/*
	 * The partition may have been added a moment ago, so have the producer look. It must know the
	 * topic in any case, or it would take the record and reject it only after later ones.
	 */
	if (record->prefix.partition >= topic->partitions &&
		client_look_up_topic(topic->producer, topic->handle, &answer) == TOPIC_OK)
		topic->partitions = answer.partitions;
	if (topic->gate == NULL || await_turn(topic, record))
		error = produce(topic, frame, record, now);
	else
		gate_defer(topic->gate, frame, record);
	if (error == RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		frame->unacknowledged++;
		frame->records++;
		if (event_follows(record->prefix.event, frame->last_event))
			frame->last_event = record->prefix.event;
	}
	return error;
}

/* Writes the registry's id for a schema into the prefix of a key or a value, in its frame. */
static void
fill_in_schema_id(uint32_t handle, Span data)
{
	uint32_t id;

	if (handle == NO_SCHEMA)
		return;
	if (handle > publisher.schema_count || data.length < WIRE_PREFIX_SIZE)
		fail(FAILURE_PROTOCOL, "a record does not suit schema %u", handle);
	id = htonl(publisher.schema_ids[handle - 1]);
	memcpy((char *) data.data + WIRE_PREFIX_SIZE - sizeof(id), &id, sizeof(id));
}

/* Acts on FRAME_RECORDS or FRAME_BARRIER, and takes ownership of the frame. */
void
delivery_submit(Frame *frame)
{
	Span rest = frame_payload(frame);
	rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
	int64_t now;
	FramedRecord record;

	if (publisher.stage == STAGE_HALTED)
	{
		free(frame);
		return;
	}
	if (frame->header.type == FRAME_RECORDS)
		batch_size_admit(frame);
	frame_queue_push(&publisher.unacknowledged, frame);
	if (frame->header.type != FRAME_RECORDS)
		return;

	AssertStage(STAGE_CONFIGURED | STAGE_STREAMING);
	publisher.stage = STAGE_STREAMING;
	publisher.mode->before_produce();
	now = unix_time_ms();

	/* await_turn() may wait, and the extra count keeps the frame in the queue meanwhile. */
	frame->unacknowledged++;
	while (rest.length > 0 && error == RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		if (!record_read(&rest, &record))
			fail(FAILURE_PROTOCOL, "a record is malformed");
		fill_in_schema_id(record.prefix.key_schema, record.key);
		fill_in_schema_id(record.prefix.value_schema, record.value);
		error = submit_record(frame, &record, now);
	}
	frame->unacknowledged--;

	/* Halting may free the frame, after which only the record's prefix and lengths are of use. */
	if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		Rejection rejection = produce_error_rejection_of(&record, error);

		delivery_halt(error);
		produce_error_report_unsent(&record, rejection, error);
	}
}

/* Notes that an offset has been produced. It must have no opaque, which tells it from a record. */
void
delivery_track_offset(void)
{
	delivery.unacknowledged_offsets++;
	expect_report();
}

/*
 * Enters STAGE_HALTED, because a record could not be produced for the given error, or for no error
 * of Kafka's. Returns once Kafka has all the earlier records, or their Kafka transaction has been
 * aborted. If one of them fails instead, this reports that one and exits.
 */
void
delivery_halt(rd_kafka_resp_err_t error)
{
	AssertStage(STAGE_CONFIGURED | STAGE_STREAMING);
	publisher.stage = STAGE_HALTED;
	publisher.mode->halt(error);
}

/* Returns whether Kafka has acknowledged every record and offset so far. */
bool
delivery_is_complete(void)
{
	return publisher.unacknowledged.oldest == NULL && delivery.unacknowledged_offsets == 0;
}

/* librdkafka calls this once for each record and each offset that it has accepted. */
static void
on_report(rd_kafka_t *client, const rd_kafka_message_t *report, void *opaque)
{
	Frame *frame = report->_private; /* NULL for an offset */

	publisher.awaited_reports--;

	/*
	 * When a batch is turned down and the next is taken, librdkafka concludes that the first was
	 * stored after all, and reports success without an offset. That is wrong if the partition had
	 * no record of this producer, which first_record_gate.c cannot foresee in every case.
	 */
	if (report->err == RD_KAFKA_RESP_ERR_NO_ERROR && report->offset == RD_KAFKA_OFFSET_INVALID)
	{
		produce_error_note_overtaken(report);
		return;
	}

	/* A purge follows an error that ends the publisher anyway, and is not this record's fault. */
	if (report->err == RD_KAFKA_RESP_ERR__PURGE_QUEUE ||
		report->err == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT)
		return;

	delivery.made_progress |= report->err == RD_KAFKA_RESP_ERR_NO_ERROR;
	if (frame == NULL)
	{
		delivery.unacknowledged_offsets -= report->err == RD_KAFKA_RESP_ERR_NO_ERROR;
		publisher.mode->offset_reported(report->err);
	}
	else if (report->err != RD_KAFKA_RESP_ERR_NO_ERROR)
		produce_error_note_report(frame, report);
	else
	{
		Topic *topic = rd_kafka_topic_opaque(report->rkt);

		frame->unacknowledged--;
		if (!topic->has_had_record)
			topic_watch_note_first_record(topic, report);
		if (topic->gate != NULL)
			gate_note_delivery(topic->gate);
	}
}

/* Adds our callback to the configuration of the pool's producers. */
void
delivery_configure(rd_kafka_conf_t *conf)
{
	rd_kafka_conf_set_dr_msg_cb(conf, on_report);
}

/* Frees the frames at the head of the queue that Kafka has whole, and sums up what they held. */
static void
retire_frames(void)
{
	FrameQueue *queue = &publisher.unacknowledged;
	DeliveredFrame *unreported = &delivery.unreported;

	while (queue->oldest != NULL && queue->oldest->unacknowledged == 0)
	{
		Frame *frame = frame_queue_pop(queue);

		if (frame->header.type == FRAME_BARRIER)
		{
			(void) frame_unpack(frame, &unreported->barrier, sizeof(WalPosition));
			delivery.passed_barrier = true;
		}
		else if (frame->records > 0)
		{
			if (event_follows(frame->last_event, unreported->last_event))
				unreported->last_event = frame->last_event;
			unreported->records += frame->records;
			unreported->bytes += frame->header.length;
		}
		publisher.acknowledged_bytes += frame->header.length;
		free(frame);
	}
}

static void
send_delivered(void)
{
	delivery.unreported.batch_size = batch_size_current();
	channel_send(FRAME_DELIVERED, &delivery.unreported, sizeof(DeliveredFrame));
	delivery.unreported.records = delivery.unreported.bytes = 0;
	delivery.passed_barrier = false;
}

/* Tells the worker that all records so far are committed, with an offset at this position. */
void
delivery_report_commit(const WalPosition *position)
{
	Assert(delivery_is_complete());
	delivery.unreported.barrier = *position;
	send_delivered();
	channel_send(FRAME_OFFSET_STORED, NULL, 0);
}

/*
 * The publisher's one wait. Sleeps until the timeout, news from another thread or, if the caller
 * wishes, input from the worker. Then it serves delivery reports and tells the worker what is new.
 * With a timeout of 0 it only does the latter, for callers that have slept in a call to librdkafka.
 *
 * This never reads a frame. It may free queued frames and produce deferred records, and it exits if
 * the worker has gone or anything has failed.
 */
void
delivery_wait(int timeout_ms, bool wake_for_frames)
{
	if (channel_sleep(timeout_ms, wake_for_frames))
		producer_pool_poll();
	topic_watch_report();
	channel_send_posted();
	if (delivery.made_progress)
	{
		health_note_delivery();
		health_note_waiting(publisher.awaited_reports > 0);
		delivery.made_progress = false;
	}
	retire_frames();
	publisher.mode->after_reports();
	health_report();
}

/* A short wait for callers that need a delivery report, in which batches do not linger. */
void
delivery_hurry(bool wake_for_frames)
{
	delivery_wait(producer_pool_flush(HURRY_MS) ? 0 : HURRY_MS, wake_for_frames);
}

/*
 * at_least_once: each record counts as soon as Kafka has it and all before it. An offset is a
 * record like any other, which the worker sends only for what it has heard to be delivered.
 */

static size_t
plain_queue_limit(void)
{
	return publisher.configuration.queue_limit;
}

/* There is no Kafka transaction to begin. */
static void
plain_before_produce(void)
{
}

static void
plain_offset_produced(const WalPosition *position, rd_kafka_resp_err_t error)
{
	if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
		fail(FAILURE_KAFKA, "could not store the offset: %s", rd_kafka_err2str(error));
}

static void
plain_offset_reported(rd_kafka_resp_err_t error)
{
	produce_error_note_refusal(error);
	if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		produce_error_exit_if_refused();
		fail(FAILURE_KAFKA, "could not store the offset: %s", rd_kafka_err2str(error));
	}
	channel_send(FRAME_OFFSET_STORED, NULL, 0);
}

/* Progress is reported before any failure, so that the next publisher repeats less. */
static void
plain_after_reports(void)
{
	int64_t now = gate_has_deferred() ? unix_time_ms() : 0;
	FramedRecord record;
	Frame *frame;

	if (delivery.passed_barrier || delivery.unreported.records > 0)
		send_delivered();
	produce_error_exit_if_any(NULL);

	while ((frame = gate_release(&record)) != NULL)
	{
		rd_kafka_resp_err_t error = produce(topic_of(&record), frame, &record, now);

		if (error == RD_KAFKA_RESP_ERR_NO_ERROR)
			continue;

		/*
		 * await_turn() defers no record that librdkafka could object to. Either the producer has
		 * failed meanwhile, or the topic has, in which case the next publisher finds out how.
		 */
		produce_error_exit_if_any(NULL);
		fail(FAILURE_KAFKA, "a record for topic \"%s\" could not be sent: %s",
			 topic_name_of(&record), rd_kafka_err2str(error));
	}
}

/* All earlier records are delivered first, so that the worker can store an offset that says so. */
static void
plain_halt(rd_kafka_resp_err_t error)
{
	while (publisher.unacknowledged.oldest != NULL)
		delivery_hurry(false);
}

const DeliveryMode at_least_once = {
	.is_transactional = false,
	.queue_limit = plain_queue_limit,
	.before_produce = plain_before_produce,
	.offset_produced = plain_offset_produced,
	.offset_reported = plain_offset_reported,
	.after_reports = plain_after_reports,
	.halt = plain_halt,
};
