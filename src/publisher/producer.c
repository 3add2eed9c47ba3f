/*
 * producer.c
 *		Configures the producer and serves its events.
 */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "publisher/blame.h"
#include "publisher/delivery.h"
#include "publisher/health.h"
#include "publisher/producer.h"
#include "publisher/sockets.h"
#include "publisher/statistics.h"
#include "publisher/transaction.h"

/* After a fatal error, how long the reports of the records that caused it may take to arrive. */
#define LAST_REPORTS_MS 200

#define HURRY_MS 100

/* Without it, a worker that has said its last is noticed once all its frames have been read. */
#ifndef POLLRDHUP
#define POLLRDHUP 0
#endif

rd_kafka_t *producer = NULL;

static int wake_pipe[2];
static rd_kafka_conf_t *users_properties;
static uint64_t size_limit;
static bool lingers;

/* Set after the user's properties, so that nothing can override them. */
static const char *const fixed_properties[][2] = {
	{"acks", "all"},
	{"enable.idempotence", "true"},
	/* Otherwise later records overtake a batch that has failed. */
	{"enable.gapless.guarantee", "true"},
	/* An outage of any length only delays records. */
	{"message.timeout.ms", "0"},
	/* The Java producer's hash, so that keys stay on the partitions where Debezium put them. */
	{"partitioner", "murmur2_random"},
	/* By default twice linger.ms, and with 0 records without a key would scatter one by one. */
	{"sticky.partitioning.linger.ms", "10"},
	/* We create topics ourselves, with the partitions that were asked for. */
	{"allow.auto.create.topics", "false"},
	/* Our own queue limit bounds memory, and librdkafka's must never be what refuses a record. */
	{"queue.buffering.max.messages", "2147483647"},
	{"queue.buffering.max.kbytes", "2147483647"},
	{"socket.nagle.disable", "true"},
	{"statistics.interval.ms", "5000"},
	/* Log lines come through the main queue, and so on the main thread. */
	{"log.queue", "true"},
	{"log.connection.close", "false"},
};

void
producer_set_property(rd_kafka_conf_t *conf, const char *name, const char *value)
{
	char problem[MESSAGE_SIZE];

	if (rd_kafka_conf_set(conf, name, value, problem, sizeof(problem)) != RD_KAFKA_CONF_OK)
		fail(FAILURE_CONFIGURATION, "librdkafka %s refuses option \"kafka.%s\": %s",
			 rd_kafka_version_str(), name, problem);
}

/* Certificates and keys may be half replaced, so trouble with those is worth another try. */
void
producer_fail_to_create(const char *problem)
{
	char protocol[32] = "";
	size_t size = sizeof(protocol);

	(void) rd_kafka_conf_get(users_properties, "security.protocol", protocol, &size);

	/* A complaint about properties starts with one of them in backquotes. */
	if (strstr(protocol, "ssl") != NULL && problem[0] != '`')
		fail(FAILURE_TLS_FILES, "could not set up TLS: %s", problem);
	fail(FAILURE_CONFIGURATION, "librdkafka refuses the kafka.* options: %s", problem);
}

rd_kafka_conf_t *
producer_copy_users_properties(void)
{
	return rd_kafka_conf_dup(users_properties);
}

uint64_t
producer_setting(const char *name)
{
	char text[32] = "";
	size_t size = sizeof(text);

	(void) rd_kafka_conf_get(rd_kafka_conf(producer), name, text, &size);
	return strtoull(text, NULL, 10);
}

uint64_t
producer_size_limit(void)
{
	return size_limit;
}

static void
set_properties(rd_kafka_conf_t *conf, Span properties)
{
	const char *end = properties.data + properties.length;
	const char *name = properties.data;

	while (name < end)
	{
		const char *value = name + strlen(name) + 1;

		if (value >= end)
			fail(FAILURE_PROTOCOL, "a property has no value");
		producer_set_property(conf, name, value);
		name = value + strlen(value) + 1;
	}
	users_properties = rd_kafka_conf_dup(conf);
	for (size_t i = 0; i < sizeof(fixed_properties) / sizeof(fixed_properties[0]); i++)
		producer_set_property(conf, fixed_properties[i][0], fixed_properties[i][1]);
}

/* Connection errors repeat all through an outage; health reports them once. */
static void
on_log(const rd_kafka_t *client, int level, const char *facility, const char *text)
{
	const int debug_level = 7;
	char line[MESSAGE_SIZE];

	transaction_note_log(facility, text);
	if (level < debug_level && (strcmp(facility, "FAIL") == 0 || strcmp(facility, "REQTMOUT") == 0))
		return;

	/* The warning that one of our own properties is experimental is nothing for users to act on. */
	if (strcmp(facility, "CONFWARN") == 0 && strstr(text, "gapless") != NULL)
		return;
	(void) snprintf(line, sizeof(line), "%s: %s", facility, text);
	channel_send(FRAME_LOG, NULL, 0, line);
}

static void
on_error(rd_kafka_t *client, int error, const char *text, void *opaque)
{
	health_note_error(error, text);
}

static void
open_wake_pipe(void)
{
	if (pipe(wake_pipe) != 0 || fcntl(wake_pipe[0], F_SETFL, O_NONBLOCK) != 0 ||
		fcntl(wake_pipe[1], F_SETFL, O_NONBLOCK) != 0)
		fail(FAILURE_KAFKA, "the publisher could not create a pipe");
}

void
producer_start(Span properties)
{
	rd_kafka_conf_t *conf = rd_kafka_conf_new();
	char problem[MESSAGE_SIZE];

	set_properties(conf, properties);
	transaction_configure(conf);
	rd_kafka_conf_set_log_cb(conf, on_log);
	rd_kafka_conf_set_error_cb(conf, on_error);
	rd_kafka_conf_set_socket_cb(conf, sockets_open);
	rd_kafka_conf_set_stats_cb(conf, statistics_on_report);
	rd_kafka_conf_set_dr_msg_cb(conf, delivery_on_report);

	producer = rd_kafka_new(RD_KAFKA_PRODUCER, conf, problem, sizeof(problem));
	if (producer == NULL)
		producer_fail_to_create(problem);

	size_limit = producer_setting("message.max.bytes");
	lingers = producer_setting("linger.ms") > 0;

	open_wake_pipe();
	rd_kafka_queue_io_event_enable(rd_kafka_queue_get_main(producer), wake_pipe[1], "!", 1);
	rd_kafka_set_log_queue(producer, NULL);
	health_start();

	/* Events that were queued before the pipe was attached raise no wake-up. */
	producer_wake();
}

void
producer_wake(void)
{
	/* A full pipe wakes the reader just as well. */
	ssize_t written = write(wake_pipe[1], "!", 1);

	(void) written;
}

static void
serve_events(void)
{
	char ignored[64];

	/* librdkafka writes once until its queue is served, so the pipe is emptied first. */
	while (read(wake_pipe[0], ignored, sizeof(ignored)) == sizeof(ignored))
		;
	while (rd_kafka_poll(producer, 0) > 0)
		;
}

static void
exit_on_failure(void)
{
	char cause[MESSAGE_SIZE];
	rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(producer, cause, sizeof(cause));

	if (fatal != RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		rd_kafka_flush(producer, LAST_REPORTS_MS);
		transaction_give_up();
	}
	blame_exit_if_refused();
	if (fatal != RD_KAFKA_RESP_ERR_NO_ERROR)
		fail(FAILURE_KAFKA, "the producer has failed: %s", cause);
}

void
producer_serve(int timeout_ms, bool wake_for_frames)
{
	struct pollfd sources[] = {
		{.fd = PUBLISHER_SOCKET, .events = POLLRDHUP | (wake_for_frames ? POLLIN : 0)},
		{.fd = wake_pipe[0], .events = POLLIN},
	};

	if (poll(sources, 2, timeout_ms) > 0)
	{
		if (sources[0].revents & (POLLRDHUP | POLLHUP | POLLERR))
			exit_now();
		if (sources[1].revents & POLLIN)
			serve_events();
	}
	delivery_acknowledge();
	exit_on_failure();
	delivery_produce_deferred();
	health_report();
}

void
producer_hurry(bool wake_for_frames)
{
	if (lingers)
		(void) rd_kafka_flush(producer, HURRY_MS);
	producer_serve(lingers ? 0 : HURRY_MS, wake_for_frames);
}
