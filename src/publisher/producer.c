/*
 * producer.c
 *		Starts producers and serves their events.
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
#include "publisher/pacing.h"
#include "publisher/producer.h"
#include "publisher/properties.h"
#include "publisher/sockets.h"
#include "publisher/statistics.h"
#include "publisher/transaction.h"
#include "publisher/watch.h"

/* After a fatal error, how long the reports of the records that caused it may take to arrive. */
#define LAST_REPORTS_MS 200

#define HURRY_MS 100

/* Without it, a worker that has said its last is noticed once all its frames have been read. */
#ifndef POLLRDHUP
#define POLLRDHUP 0
#endif

rd_kafka_t *producer = NULL;

static int wake_pipe[2];
static uint64_t size_limit;
static bool lingers;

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
	(void) snprintf(line, sizeof(line), "librdkafka: %s: %s", facility, text);
	channel_send(FRAME_LOG, NULL, 0, line);
}

static void
on_error(rd_kafka_t *client, int error, const char *text, void *opaque)
{
	if (lane_takes_topics(opaque))
		health_note_error(error, text);
}

static void
open_wake_pipe(void)
{
	if (pipe(wake_pipe) != 0 || fcntl(wake_pipe[0], F_SETFL, O_NONBLOCK) != 0 ||
		fcntl(wake_pipe[1], F_SETFL, O_NONBLOCK) != 0)
		fail(FAILURE_KAFKA, "the publisher could not create a pipe");
}

rd_kafka_t *
producer_create(Lane *lane, char problem[MESSAGE_SIZE])
{
	rd_kafka_conf_t *conf = properties_for_producer();
	rd_kafka_t *client;

	rd_kafka_conf_set_log_cb(conf, on_log);
	rd_kafka_conf_set_error_cb(conf, on_error);
	rd_kafka_conf_set_socket_cb(conf, sockets_open);
	rd_kafka_conf_set_stats_cb(conf, statistics_on_report);
	rd_kafka_conf_set_dr_msg_cb(conf, delivery_on_report);
	rd_kafka_conf_set_opaque(conf, lane);
	transaction_configure(conf);

	if ((client = rd_kafka_new(RD_KAFKA_PRODUCER, conf, problem, MESSAGE_SIZE)) == NULL)
		return NULL;
	rd_kafka_queue_io_event_enable(rd_kafka_queue_get_main(client), wake_pipe[1], "!", 1);
	rd_kafka_set_log_queue(client, NULL);

	/* Events that were queued before the pipe was attached raise no wake-up. */
	producer_wake();
	return client;
}

rd_kafka_t *
producer_start(Lane *lane)
{
	char problem[MESSAGE_SIZE];

	open_wake_pipe();
	if ((producer = producer_create(lane, problem)) == NULL)
		properties_fail(problem);
	size_limit = producer_setting("message.max.bytes");
	lingers = producer_setting("linger.ms") > 0;
	health_start();
	return producer;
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
	for (int i = 0; i < lane_count; i++)
		while (rd_kafka_poll(lanes[i].producer, 0) > 0)
			;
}

void
producer_exit_on_failure(void)
{
	char cause[MESSAGE_SIZE];
	rd_kafka_t *failed = NULL;

	pacing_release();
	for (int i = 0; i < lane_count && failed == NULL; i++)
		if (rd_kafka_fatal_error(lanes[i].producer, cause, sizeof(cause)) !=
			RD_KAFKA_RESP_ERR_NO_ERROR)
			failed = lanes[i].producer;
	if (failed != NULL)
	{
		rd_kafka_flush(failed, LAST_REPORTS_MS);
		transaction_give_up();
	}
	blame_exit_if_refused();
	if (failed != NULL)
		fail(FAILURE_KAFKA, "the producer has failed: %s", cause);
	transaction_exit_if_spoiled();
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
	watch_report();
	delivery_acknowledge();
	producer_exit_on_failure();
	delivery_produce_deferred();
	health_report();
}

void
producer_hurry(bool wake_for_frames)
{
	pacing_release();
	for (int i = 0; i < lane_count && lingers; i++)
		(void) rd_kafka_flush(lanes[i].producer, HURRY_MS);
	producer_serve(lingers ? 0 : HURRY_MS, wake_for_frames);
}
