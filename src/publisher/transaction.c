/*
 * transaction.c
 *		exactly_once: commits each offset together with the records since the previous one.
 *
 * A producer is used only as long as nothing is in doubt. After any error the publisher tries to
 * abort, and exits. The next publisher fences it, which settles the Kafka transaction one way or
 * the other, and then learns from the offset topic what was committed.
 */
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "publisher/client.h"
#include "publisher/clock.h"
#include "publisher/delivery.h"
#include "publisher/health.h"
#include "publisher/produce_error.h"
#include "publisher/producer_pool.h"
#include "publisher/transaction.h"

/*
 * librdkafka's transactional calls block. But one that has timed out carries on when it is made
 * again, so we make short calls and keep the worker informed in between.
 */
#define CALL_MS 100
#define FENCE_MS 8000
#define ABORT_MS 1000
#define ABORT_ALARM_SECONDS 2

/* Frames are read between flushes of this length, so that the worker need not wait for a commit. */
#define BRIEF_FLUSH_MS 2

/*
 * A broker answers a commit after one write, and needs two more before it accepts the next
 * transaction. librdkafka backs off for 20 ms if it has asked too soon, so it pays to pause first.
 */
#define PAUSE_PER_COMMIT_TIME 2
#define LONGEST_PAUSE_US 10000

/* See txn_queue_limit(). */
#define SMALLEST_QUEUE ((size_t) 256 * 1024)
#define PERIODS_PER_TIMEOUT 16

/* Request types of Kafka's protocol. */
#define API_ADD_PARTITIONS_TO_TXN 24
#define API_END_TXN 26

#define INTERCEPTOR_NAME "outbox_cdc"

static struct
{
	bool is_open;
	int64_t opened_at;
	bool has_committed; /* any transaction of this publisher */
	int64_t pause_until_us;

	/* In STAGE_COMMITTING: when the offset was produced, and its position. */
	int64_t ended_at;
	WalPosition end_position;

	/* What on_log() has seen. Each is empty until then. */
	char forbidden_topic[REJECTION_TOPIC_SIZE];
	char abortable_error[MESSAGE_SIZE];
} txn;

/*
 * Notices requests to the transaction coordinator that got no answer.
 *
 * librdkafka sends such a request again and says nothing. But the first may still be on its way,
 * and as it does not name its transaction, a broker would apply it to whichever is open by then
 * (KAFKA-17754). So a producer that has lost a request must not begin another transaction.
 *
 * A producer has one such request out at a time, so a second without a response in between shows
 * that the first is lost. We cannot count responses, because one may be reported twice. The
 * interceptors that write these flags run on librdkafka's threads.
 */
static struct
{
	atomic_bool is_awaited;
	atomic_bool was_lost;
} txn_request_tracker;

static bool
is_tracked(int16_t api)
{
	return api == API_ADD_PARTITIONS_TO_TXN || api == API_END_TXN;
}

static rd_kafka_resp_err_t
on_request(rd_kafka_t *client, int descriptor, const char *broker, int32_t node, int16_t api,
		   int16_t version, int32_t correlation, size_t size, void *opaque)
{
	if (is_tracked(api) && atomic_exchange(&txn_request_tracker.is_awaited, true))
		txn_request_tracker.was_lost = true;
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/*
 * The error is librdkafka's own, such as a timeout. A broker's error is an answer like any other.
 */
static rd_kafka_resp_err_t
on_response(rd_kafka_t *client, int descriptor, const char *broker, int32_t node, int16_t api,
			int16_t version, int32_t correlation, size_t size, int64_t round_trip,
			rd_kafka_resp_err_t error, void *opaque)
{
	if (is_tracked(api) && error == RD_KAFKA_RESP_ERR_NO_ERROR)
		txn_request_tracker.is_awaited = false;
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t
track_requests(rd_kafka_t *client, const rd_kafka_conf_t *conf, void *opaque, char *problem,
			   size_t problem_size)
{
	rd_kafka_resp_err_t error =
		rd_kafka_interceptor_add_on_request_sent(client, INTERCEPTOR_NAME, on_request, NULL);

	return error ? error
				 : rd_kafka_interceptor_add_on_response_received(client, INTERCEPTOR_NAME,
																 on_response, NULL);
}

/* A request that is still awaited counts too. */
static bool
has_lost_request(void)
{
	return txn_request_tracker.was_lost || txn_request_tracker.is_awaited;
}

/*
 * Learns two things that librdkafka says only in its log. t/105_librdkafka_log.pl checks both, on
 * the system's release and on a current one.
 *
 * The first is that the open transaction can only be aborted. Producing another record or
 * committing would show that too, but while our queue is full we get to do neither. The second is
 * the name of a topic that the coordinator has refused to add to the transaction.
 */
static void
on_log(const rd_kafka_t *client, int level, const char *facility, const char *text)
{
	const char *quote = strchr(text, '"');

	if (strcmp(facility, "TXNERR") == 0 && txn.abortable_error[0] == '\0')
		(void) snprintf(txn.abortable_error, sizeof(txn.abortable_error), "%s", text);
	if (strcmp(facility, "ADDPARTS") == 0 && quote != NULL && txn.forbidden_topic[0] == '\0' &&
		strstr(text, rd_kafka_err2str(RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)) != NULL)
		(void) snprintf(txn.forbidden_topic, sizeof(txn.forbidden_topic), "%.*s",
						(int) strcspn(quote + 1, "\""), quote + 1);
	health_log(client, level, facility, text);
}

/*
 * Tries briefly to abort, because a transaction that is left open holds up the consumers of its
 * topics until it times out. If librdkafka hangs, the alarm ends the process.
 */
static void
abort_if_open(void)
{
	int64_t deadline = now_ms() + ABORT_MS;
	rd_kafka_error_t *error;

	if (!txn.is_open)
		return;
	txn.is_open = false;
	alarm(ABORT_ALARM_SECONDS);
	while ((error = rd_kafka_abort_transaction(publisher.producer, CALL_MS)) != NULL &&
		   rd_kafka_error_is_retriable(error) && now_ms() < deadline)
	{
		rd_kafka_error_destroy(error);

		/*
		 * A batch that fails behind a rejected one is queued again after the abort has purged the
		 * queue, and the abort would wait for it for ever.
		 */
		(void) rd_kafka_purge(publisher.producer,
							  RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_NON_BLOCKING);
	}
	rd_kafka_error_destroy(error);
	alarm(0);
}

/* Makes the configuration that of a transactional producer. */
void
transaction_configure(rd_kafka_conf_t *conf)
{
	Assert(publisher.producer == NULL);
	client_set(conf, "transactional.id", publisher.configuration.transactional_id);

	/* A failed batch dooms its transaction anyway, and a fatal error would prevent the abort. */
	client_set(conf, "enable.gapless.guarantee", "false");
	rd_kafka_conf_set_log_cb(conf, on_log);
	if (rd_kafka_conf_interceptor_add_on_new(conf, INTERCEPTOR_NAME, track_requests, NULL) !=
		RD_KAFKA_RESP_ERR_NO_ERROR)
		fail(FAILURE_KAFKA, "the publisher could not watch its requests");
	channel_before_exit(abort_if_open);

	/* A Kafka transaction belongs to one producer. */
	publisher.configuration.max_producers = 1;
}

uint32_t
transaction_timeout_ms(void)
{
	static uint32_t timeout = 0;

	if (timeout == 0)
		timeout = (uint32_t) client_setting(publisher.producer, "transaction.timeout.ms");
	return timeout;
}

/*
 * Aborts, for a publisher that will produce no more. If it turns out that we have been fenced, that
 * is the cause of whatever else went wrong, so this reports it and exits.
 *
 * Being fenced does not always mean that there is a rival. A broker also fences the producer of a
 * transaction that has timed out. So may a late request of ours, or of the previous publisher,
 * which is why we believe in a rival only after a commit has succeeded.
 */
static void
abandon(void)
{
	bool timed_out = txn.is_open && now_ms() - txn.opened_at >= transaction_timeout_ms();
	bool has_rival = txn.has_committed && !timed_out && !has_lost_request();
	char cause[MESSAGE_SIZE];

	abort_if_open();
	if (rd_kafka_fatal_error(publisher.producer, cause, sizeof(cause)) != RD_KAFKA_RESP_ERR__FENCED)
		return;
	if (has_rival)
		fail(FAILURE_FENCED, "another producer has taken over the transactional id \"%s\"",
			 publisher.configuration.transactional_id);
	if (timed_out)
		fail(FAILURE_TRANSACTION, "a Kafka transaction has timed out, after %u ms",
			 transaction_timeout_ms());
	fail(FAILURE_TRANSACTION, "a Kafka transaction has failed: %s", cause);
}

/* Reports the oldest queued record of the forbidden topic as rejected. */
static _Noreturn void
exit_for_forbidden_topic(void)
{
	for (const Frame *frame = publisher.unacknowledged.oldest; frame != NULL; frame = frame->next)
	{
		Span rest = frame_payload(frame);
		FramedRecord record;

		while (frame->header.type == FRAME_RECORDS && record_read(&rest, &record))
			if (strcmp(topic_name_of(&record), txn.forbidden_topic) == 0)
			{
				rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;

				produce_error_report_unsent(&record, produce_error_rejection_of(&record, error),
											error);
				exit_now();
			}
	}
	fail(FAILURE_TRANSACTION,
		 "a Kafka transaction has failed: authorization failed for topic \"%s\"",
		 txn.forbidden_topic);
}

/* Aborts and exits. The given cause is reported only if no more precise one can be found. */
static _Noreturn void
fail_transaction(const char *cause)
{
	abandon();
	produce_error_exit_if_reported();

	/* The log line that names a forbidden topic may still be queued. */
	producer_pool_poll();
	if (txn.forbidden_topic[0] != '\0')
		exit_for_forbidden_topic();
	fail(FAILURE_TRANSACTION, "a Kafka transaction has failed: %s", cause);
}

/* Fences every other producer with our id, and settles the transaction that it has left open. */
void
transaction_fence(void)
{
	int64_t deadline = now_ms() + FENCE_MS;
	rd_kafka_error_t *error;

	Assert(publisher.mode == &exactly_once);
	while ((error = rd_kafka_init_transactions(publisher.producer, CALL_MS)) != NULL)
	{
		if (rd_kafka_error_code(error) == RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT)
			fail(FAILURE_CONFIGURATION,
				 "kafka.transaction.timeout.ms, %u, exceeds the brokers' "
				 "transaction.max.timeout.ms",
				 transaction_timeout_ms());
		if (!rd_kafka_error_is_retriable(error) || now_ms() >= deadline)
			fail(FAILURE_TRANSACTION, "could not start transactions with the id \"%s\": %s",
				 publisher.configuration.transactional_id,
				 rd_kafka_error_is_retriable(error) ? "no transaction coordinator is ready"
													: rd_kafka_error_string(error));
		rd_kafka_error_destroy(error);

		/* delivery_wait() would report a fatal error in vaguer words than those above. */
		health_report();
	}
}

/* Acts on FRAME_PROBE_TRANSACTIONS. Whatever is wrong is reported as a failure. */
void
transaction_probe(void)
{
	ProbeResultFrame result = {.usable = true};

	AssertStage(STAGE_CONFIGURED);
	transaction_fence();
	channel_send_text(FRAME_PROBE_RESULT, &result, sizeof(result),
					  "the brokers allow them, with a timeout of %u ms", transaction_timeout_ms());
}

static void
commit(void)
{
	int64_t began = now_us();
	int64_t pause;
	rd_kafka_error_t *error;

	health_note_waiting(true);
	while ((error = rd_kafka_commit_transaction(publisher.producer, CALL_MS)) != NULL)
	{
		if (!rd_kafka_error_is_retriable(error))
			fail_transaction(rd_kafka_error_string(error));
		rd_kafka_error_destroy(error);
		delivery_wait(0, false);
	}
	health_note_waiting(false);
	publisher.stage = STAGE_STREAMING;
	txn.is_open = false;
	txn.has_committed = true;
	pause = (now_us() - began) * PAUSE_PER_COMMIT_TIME;
	txn.pause_until_us = now_us() + (pause < LONGEST_PAUSE_US ? pause : LONGEST_PAUSE_US);
	delivery_report_commit(&txn.end_position);

	/* The lost request could yet arrive, and end the next transaction halfway. */
	if (has_lost_request())
		fail(FAILURE_TRANSACTION, "a request to the transaction coordinator went unanswered");
}

/* Waits a moment for the transaction's last delivery reports, and commits if all have come. */
void
transaction_continue_commit(void)
{
	AssertStage(STAGE_COMMITTING);

	/* Flushing cuts linger.ms short. */
	if (publisher.awaited_reports > 0)
		(void) rd_kafka_flush(publisher.producer,
							  now_ms() - txn.ended_at < CALL_MS ? BRIEF_FLUSH_MS : CALL_MS);
	delivery_wait(0, false);
	if (publisher.awaited_reports > 0)
		return;

	/* We must check this ourselves, as librdkafka would commit without a record it never took. */
	if (!delivery_is_complete())
		fail_transaction("not all of its records were delivered");
	commit();
}

/*
 * Whatever we have queued must reach Kafka well within the transaction's timeout, however slow
 * Kafka is. So we queue little more than it has acknowledged in this period and the previous one.
 */
static size_t
txn_queue_limit(void)
{
	static int64_t period_end = 0;
	static uint64_t before_previous = 0; /* acknowledged_bytes when each period began */
	static uint64_t before_this = 0;
	uint64_t total = publisher.acknowledged_bytes;
	uint64_t limit = publisher.configuration.queue_limit;
	int64_t period = transaction_timeout_ms() / PERIODS_PER_TIMEOUT;
	int64_t now = now_ms();
	uint64_t allowed;

	if (now >= period_end)
	{
		before_previous = now - period_end < period ? before_this : total;
		before_this = total;
		period_end = now + period;
	}
	allowed = SMALLEST_QUEUE + total - before_previous;
	return (size_t) (allowed < limit ? allowed : limit);
}

/* Begins a transaction, unless one is open. */
static void
txn_before_produce(void)
{
	rd_kafka_error_t *error;
	int64_t pause;

	/* Only an offset gets here after a halt, and it would cover records that were aborted. */
	if (publisher.stage == STAGE_HALTED)
		exit_now();
	if (txn.is_open)
		return;
	if ((pause = txn.pause_until_us - now_us()) > 0)
		usleep((useconds_t) pause);
	if ((error = rd_kafka_begin_transaction(publisher.producer)) != NULL)
		fail_transaction(rd_kafka_error_string(error));
	txn.is_open = true;
	txn.opened_at = now_ms();
}

/* An offset is the last record of its transaction. The main loop sees to the commit. */
static void
txn_offset_produced(const WalPosition *position, rd_kafka_resp_err_t error)
{
	if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
		fail_transaction("its offset could not be added");
	publisher.stage = STAGE_COMMITTING;
	txn.ended_at = now_ms();
	txn.end_position = *position;
}

/* The worker hears of the offset only at the commit, which notices if it has failed. */
static void
txn_offset_reported(rd_kafka_resp_err_t error)
{
	produce_error_note_refusal(error);
}

/* Likewise no record counts as delivered before the commit, so there is no progress to report. */
static void
txn_after_reports(void)
{
	produce_error_exit_if_any(abandon);
	if (txn.is_open && txn.abortable_error[0] != '\0')
		fail_transaction(txn.abortable_error);
}

static void
txn_halt(rd_kafka_resp_err_t error)
{
	/* The record is innocent: librdkafka takes no more once the transaction has failed. */
	if (error == RD_KAFKA_RESP_ERR__STATE)
		fail_transaction("not all of its records were delivered");

	/* The abort serves delivery reports, and an earlier record may turn out to have failed. */
	abandon();
	produce_error_exit_if_reported();
}

const DeliveryMode exactly_once = {
	.is_transactional = true,
	.queue_limit = txn_queue_limit,
	.before_produce = txn_before_produce,
	.offset_produced = txn_offset_produced,
	.offset_reported = txn_offset_reported,
	.after_reports = txn_after_reports,
	.halt = txn_halt,
};
