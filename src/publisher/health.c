/*
 * health.c
 *		Judges whether Kafka is reachable.
 *
 * It is not if records go unacknowledged or a topic is awaited for too long, or if brokers
 * stop answering a probe. The probe finds an outage on an idle pipeline too. It blocks, so it has a
 * thread of its own, which shares only producers and atomic variables.
 */
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "publisher/admin.h"
#include "publisher/channel.h"
#include "publisher/clock.h"
#include "publisher/health.h"
#include "publisher/lanes.h"
#include "publisher/producer.h"

#define PROBE_INTERVAL_MS 2000
#define PROBE_RETRY_MS 100
#define PROBE_TIMEOUT_MS 1500
#define PROBE_FAILURES_TO_BELIEVE 2
#define STALL_MS 5000
#define NO_ANSWER "no Kafka broker answers"

/* Earlier ones repeat their nonce, which Kafka 4 reports as a wrong password. */
#define FIRST_SOUND_SCRAM 0x02060100

typedef enum Verdict
{
	UNDECIDED,
	REACHABLE,
	SILENT,
	STALLED,
	WITHOUT_TOPIC,
} Verdict;

static atomic_bool probe_has_succeeded;
static atomic_int probe_failures;

static int64_t last_delivery_at = 0;
static int64_t waiting_since = 0;
static const char *awaited_topic = NULL;
static int64_t topic_awaited_since;
static char last_error[MESSAGE_SIZE - 96];
static const char *explanation = NO_ANSWER;

/* A probe also shows a producer new partitions and leaders, even if its answer is not awaited. */
static void
refresh_further_producers(void)
{
	for (int i = 1; i < MAX_PRODUCERS; i++)
		if (lanes[i].partitions > 0)
			(void) admin_brokers_answer(lanes[i].producer, 0);
}

static void *
probe_for_ever(void *unused)
{
	for (;;)
	{
		bool answered = admin_brokers_answer(producer, PROBE_TIMEOUT_MS);

		if (answered)
		{
			probe_failures = 0;
			probe_has_succeeded = true;
		}
		else if (probe_failures < PROBE_FAILURES_TO_BELIEVE)
			probe_failures++;
		producer_wake();
		refresh_further_producers();
		(void) poll(NULL, 0, answered ? PROBE_INTERVAL_MS : PROBE_RETRY_MS);
	}
	return NULL;
}

void
health_start(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, probe_for_ever, NULL) != 0)
		fail(FAILURE_KAFKA, "the publisher could not start a thread");
}

static const char *
explain(rd_kafka_resp_err_t error, const char *text)
{
	if (error != RD_KAFKA_RESP_ERR__AUTHENTICATION)
		return NO_ANSWER;
	if (rd_kafka_version() < FIRST_SOUND_SCRAM && strstr(text, "SCRAM") != NULL)
		return "Kafka refuses the login (with Kafka 4, SCRAM needs librdkafka 2.6.1 or later)";
	return "Kafka refuses the login";
}

void
health_note_error(rd_kafka_resp_err_t error, const char *text)
{
	/* This one only sums up an earlier error that named the cause. */
	if (error != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
	{
		(void) snprintf(last_error, sizeof(last_error), ": %s", text);
		explanation = explain(error, text);
	}
}

void
health_note_delivery(void)
{
	last_delivery_at = now_ms();
}

void
health_note_waiting(bool waiting)
{
	waiting_since = waiting ? now_ms() : 0;
}

void
health_note_awaited_topic(const char *name)
{
	awaited_topic = name;
	topic_awaited_since = now_ms();
}

static Verdict
judge(int64_t now)
{
	/* Under load a probe may queue behind records. */
	if (last_delivery_at != 0 && now - last_delivery_at < PROBE_TIMEOUT_MS)
		return REACHABLE;
	if (probe_failures >= PROBE_FAILURES_TO_BELIEVE)
		return SILENT;
	if (waiting_since != 0 && now - waiting_since >= STALL_MS)
		return STALLED;
	if (awaited_topic != NULL && now - topic_awaited_since >= STALL_MS)
		return WITHOUT_TOPIC;
	return probe_has_succeeded ? REACHABLE : UNDECIDED;
}

void
health_report(void)
{
	static Verdict reported = UNDECIDED;
	static int64_t reported_at = 0;
	int64_t now = now_ms();
	Verdict verdict = judge(now);
	HealthFrame health = {verdict == REACHABLE};
	char detail[MESSAGE_SIZE] = "";

	if (verdict == UNDECIDED || (verdict == reported && now - reported_at < HEALTH_INTERVAL_MS))
		return;

	if (verdict == SILENT)
		(void) snprintf(detail, sizeof(detail), "%s%s", explanation, last_error);
	else if (verdict == STALLED)
		(void) snprintf(detail, sizeof(detail), "Kafka is not acknowledging records%s", last_error);
	else if (verdict == WITHOUT_TOPIC)
		(void) snprintf(detail, sizeof(detail), "Kafka is not answering about topic \"%s\"%s",
						awaited_topic, last_error);
	else if (reported != REACHABLE)
	{
		last_error[0] = '\0';
		explanation = NO_ANSWER;
	}
	channel_send(FRAME_HEALTH, &health, sizeof(health), detail);
	reported = verdict;
	reported_at = now;
}
