/*
 * transaction.c
 *		Commits each offset together with the records that were produced since the last one.
 *
 * A producer serves only as long as nothing is in doubt. After any error the publisher exits, and
 * the next one fences it and reads from the offset what was committed.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "publisher/blame.h"
#include "publisher/clock.h"
#include "publisher/delivery.h"
#include "publisher/health.h"
#include "publisher/lost_requests.h"
#include "publisher/producer.h"
#include "publisher/properties.h"
#include "publisher/transaction.h"

/* librdkafka's calls block, but one that has timed out goes on when it is made again. */
#define CALL_MS 100
#define TAKE_OVER_MS 8000
#define ABORT_MS 1000
#define ABORT_ALARM_SECONDS 2

/* Frames are read in between, so that the worker need not wait for a commit. */
#define BRIEF_FLUSH_MS 2

/*
 * A broker answers a commit after one write, and needs two more before it takes the next
 * transaction. A producer that asks too soon waits for 20 ms, so it pays to wait a little first.
 */
#define REST_PER_COMMIT_TIME 2
#define LONGEST_REST_MS 10

#define SMALLEST_QUEUE ((size_t) 256 * 1024)
#define PERIODS_PER_TIMEOUT 16

static char transactional_id[TRANSACTIONAL_ID_SIZE];
static bool is_open = false;
static bool is_ending = false;
static bool has_committed = false;
static int64_t opened_at;
static int64_t ending_since;
static int64_t rest_until = 0;
static WalPosition end_position;
static char forbidden_topic[REJECTION_TOPIC_SIZE];
static char spoiled_by[MESSAGE_SIZE];

void
transaction_set_id(const char *id)
{
	(void) snprintf(transactional_id, sizeof(transactional_id), "%.*s", TRANSACTIONAL_ID_SIZE - 1,
					id);
}

bool
transactions_are_used(void)
{
	return transactional_id[0] != '\0';
}

uint32_t
transaction_timeout_ms(void)
{
	static uint32_t timeout = 0;

	if (timeout == 0)
		timeout = (uint32_t) producer_setting("transaction.timeout.ms");
	return timeout;
}

static void
on_alarm(int signal_number)
{
	_exit(1);
}

/* A transaction that is left open holds up its topics' consumers until it times out. */
static void
abort_if_open(void)
{
	int64_t deadline = now_ms() + ABORT_MS;
	rd_kafka_error_t *error;

	if (!is_open)
		return;
	is_open = is_ending = false;
	(void) signal(SIGALRM, on_alarm);
	alarm(ABORT_ALARM_SECONDS);
	while ((error = rd_kafka_abort_transaction(producer, CALL_MS)) != NULL &&
		   rd_kafka_error_is_retriable(error) && now_ms() < deadline)
	{
		rd_kafka_error_destroy(error);

		/* A batch that fails behind a refused one is queued again, and awaited for ever. */
		(void) rd_kafka_purge(producer, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_NON_BLOCKING);
	}
	rd_kafka_error_destroy(error);
	alarm(0);
}

void
transaction_configure(rd_kafka_conf_t *conf)
{
	if (!transactions_are_used())
		return;
	properties_set(conf, "transactional.id", transactional_id);

	/* A failed batch spoils the transaction anyway, and a fatal error would prevent the abort. */
	properties_set(conf, "enable.gapless.guarantee", "false");
	lost_requests_watch(conf);
	channel_on_exit(abort_if_open);
}

/*
 * A broker fences the producer of a transaction that has timed out, too. So may a late request, of
 * this publisher or of the last.
 */
void
transaction_give_up(void)
{
	bool timed_out = is_open && now_ms() - opened_at >= transaction_timeout_ms();
	bool has_rival = has_committed && !timed_out && !lost_requests_exist();
	char cause[MESSAGE_SIZE];

	if (!transactions_are_used())
		return;
	abort_if_open();
	if (rd_kafka_fatal_error(producer, cause, sizeof(cause)) != RD_KAFKA_RESP_ERR__FENCED)
		return;
	if (has_rival)
		fail(FAILURE_FENCED, "another producer has taken over the transactional id \"%s\"",
			 transactional_id);
	if (timed_out)
		fail(FAILURE_TRANSACTION, "a Kafka transaction has timed out, after %u ms",
			 transaction_timeout_ms());
	fail(FAILURE_TRANSACTION, "a Kafka transaction has failed: %s", cause);
}

/*
 * Only the log names a topic that the coordinator has refused. And short of another record or the
 * commit, which a full queue keeps out, only the log says that a transaction is spoiled.
 */
void
transaction_note_log(const char *facility, const char *text)
{
	const char *quote = strchr(text, '"');

	if (strcmp(facility, "TXNERR") == 0 && spoiled_by[0] == '\0')
		(void) snprintf(spoiled_by, sizeof(spoiled_by), "%s", text);
	if (strcmp(facility, "ADDPARTS") == 0 && quote != NULL && forbidden_topic[0] == '\0' &&
		strstr(text, rd_kafka_err2str(RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)) != NULL)
		(void) snprintf(forbidden_topic, sizeof(forbidden_topic), "%.*s",
						(int) strcspn(quote + 1, "\""), quote + 1);
}

static void
exit_if_topic_is_forbidden(void)
{
	FramedRecord record;

	while (rd_kafka_poll(producer, 0) > 0)
		;
	if (forbidden_topic[0] == '\0')
		return;
	if (!delivery_find_record(forbidden_topic, &record))
		fail(FAILURE_TRANSACTION,
			 "a Kafka transaction has failed: authorization failed for topic \"%s\"",
			 forbidden_topic);
	blame_unsent(&record, RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
	exit_now();
}

void
transaction_fail(const char *cause)
{
	transaction_give_up();
	blame_exit_if_refused();
	exit_if_topic_is_forbidden();
	fail(FAILURE_TRANSACTION, "a Kafka transaction has failed: %s", cause);
}

void
transaction_exit_if_spoiled(void)
{
	if (is_open && spoiled_by[0] != '\0')
		transaction_fail(spoiled_by);
}

void
transaction_take_over(void)
{
	int64_t deadline = now_ms() + TAKE_OVER_MS;
	rd_kafka_error_t *error;

	while ((error = rd_kafka_init_transactions(producer, CALL_MS)) != NULL)
	{
		if (rd_kafka_error_code(error) == RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT)
			fail(FAILURE_CONFIGURATION,
				 "kafka.transaction.timeout.ms, %u, exceeds the brokers' "
				 "transaction.max.timeout.ms",
				 transaction_timeout_ms());
		if (!rd_kafka_error_is_retriable(error) || now_ms() >= deadline)
			fail(FAILURE_TRANSACTION, "could not start transactions with the id \"%s\": %s",
				 transactional_id,
				 rd_kafka_error_is_retriable(error) ? "no transaction coordinator is ready"
													: rd_kafka_error_string(error));
		rd_kafka_error_destroy(error);
		health_report();
	}
}

void
transaction_inspect(void)
{
	ProbeResultFrame finding = {true};
	char message[MESSAGE_SIZE];

	transaction_take_over();
	(void) snprintf(message, sizeof(message), "the brokers allow them, with a timeout of %u ms",
					transaction_timeout_ms());
	channel_send(FRAME_PROBE_RESULT, &finding, sizeof(finding), message);
}

void
transaction_join(void)
{
	rd_kafka_error_t *error;
	int64_t rest;

	if (is_open || !transactions_are_used())
		return;
	if ((rest = rest_until - now_us()) > 0)
		usleep((useconds_t) rest);
	if ((error = rd_kafka_begin_transaction(producer)) != NULL)
		transaction_fail(rd_kafka_error_string(error));
	is_open = true;
	opened_at = now_ms();
}

void
transaction_end(const StoredOffset *offset)
{
	is_ending = true;
	ending_since = now_ms();
	end_position = offset->position;
}

bool
transaction_is_ending(void)
{
	return is_ending;
}

static void
commit(void)
{
	int64_t began = now_us();
	int64_t rest;
	rd_kafka_error_t *error;

	health_note_waiting(true);
	while ((error = rd_kafka_commit_transaction(producer, CALL_MS)) != NULL)
	{
		if (!rd_kafka_error_is_retriable(error))
			transaction_fail(rd_kafka_error_string(error));
		rd_kafka_error_destroy(error);
		producer_serve(0, false);
	}
	health_note_waiting(false);
	is_open = is_ending = false;
	has_committed = true;
	rest = (now_us() - began) * REST_PER_COMMIT_TIME;
	rest_until = now_us() + (rest < LONGEST_REST_MS * 1000 ? rest : LONGEST_REST_MS * 1000);
	delivery_report_commit(&end_position);

	/* It could yet arrive, and end the next transaction halfway (KAFKA-17754). */
	if (lost_requests_exist())
		fail(FAILURE_TRANSACTION, "a request to the transaction coordinator went unanswered");
}

void
transaction_go_on_ending(void)
{
	/* Flushing cuts linger.ms short. */
	if (delivery_awaits_reports())
		(void) rd_kafka_flush(producer,
							  now_ms() - ending_since < CALL_MS ? BRIEF_FLUSH_MS : CALL_MS);
	producer_serve(0, false);
	if (delivery_awaits_reports())
		return;

	/* librdkafka would commit without a record that it never took. */
	if (!delivery_is_complete())
		transaction_fail("not all of its records were delivered");
	commit();
}

/* It is as much as Kafka has acknowledged in this period and the last. */
size_t
transaction_queue_limit(size_t limit)
{
	static int64_t period_end = 0;
	static uint64_t before_last = 0;
	static uint64_t before_this = 0;
	uint64_t total = delivery_acknowledged_bytes();
	uint64_t allowed;
	int64_t period;
	int64_t now;

	if (!transactions_are_used())
		return limit;
	now = now_ms();
	period = transaction_timeout_ms() / PERIODS_PER_TIMEOUT;
	if (now >= period_end)
	{
		before_last = now - period_end < period ? before_this : total;
		before_this = total;
		period_end = now + period;
	}
	allowed = SMALLEST_QUEUE + total - before_last;
	return allowed < limit ? (size_t) allowed : limit;
}
