/*
 * lanes.c
 *		Shares topics out among producers.
 *
 * librdkafka sends a request for each partition, and a broker serves a connection's requests one at
 * a time, each until its replicas have answered. So one producer crawls over many partitions. More
 * producers have more connections, and each has fewer partitions to scan for every request.
 *
 * A topic never changes its lane, so the order within a partition is that of one producer.
 */
#include <stdio.h>

#include "publisher/admin.h"
#include "publisher/channel.h"
#include "publisher/clock.h"
#include "publisher/lanes.h"
#include "publisher/producer.h"
#include "publisher/transaction.h"

/* Below this, a producer's threads and connections cost more than they save. */
#define PARTITIONS_PER_LANE 32

#define REFRESH_INTERVAL_MS 2000

static Lane lanes[MAX_PRODUCERS];
static uint32_t lane_count = 0;
static uint32_t lane_limit;

void
lanes_start(uint32_t limit)
{
	if (limit < 1 || limit > MAX_PRODUCERS)
		fail(FAILURE_PROTOCOL, "there cannot be %u producers", limit);

	/* A Kafka transaction belongs to one producer. */
	lane_limit = transactions_are_used() ? 1 : limit;
	lanes[lane_count++].producer = producer;
}

bool
lanes_include(const rd_kafka_t *client)
{
	for (uint32_t i = 0; i < lane_count; i++)
		if (lanes[i].producer == client)
			return true;
	return false;
}

static bool
has_met_brokers(rd_kafka_t *client, int timeout_ms)
{
	return rd_kafka_controllerid(client, timeout_ms) >= 0;
}

static void
start_producer(Lane *lane)
{
	char problem[MESSAGE_SIZE] = "no broker has answered it yet";
	char line[MESSAGE_SIZE * 2];

	if ((lane->producer = producer_add(problem)) == NULL)
		lane_limit = lane_count;
	else if (has_met_brokers(lane->producer, REQUEST_TIMEOUT_MS))
		return;
	(void) snprintf(line, sizeof(line), "topics make do without producer %u: %s", lane_count + 1,
					problem);
	channel_send(FRAME_LOG, NULL, 0, line);
}

/*
 * A new producer may fail where the others work, as when the bootstrap addresses have gone or the
 * brokers take no more connections. It gets no topic until it has connected.
 */
static bool
add_lane(void)
{
	Lane *lane = &lanes[lane_count];

	if (lane_count == lane_limit)
		return false;
	if (lane->producer == NULL)
		start_producer(lane);
	if (lane->producer == NULL || !has_met_brokers(lane->producer, 0))
		return false;
	lane_count++;
	return true;
}

Lane *
lanes_choose(void)
{
	Lane *emptiest = &lanes[0];

	for (uint32_t i = 1; i < lane_count; i++)
		if (lanes[i].partitions < emptiest->partitions)
			emptiest = &lanes[i];
	if (emptiest->partitions >= PARTITIONS_PER_LANE && add_lane())
		return &lanes[lane_count - 1];
	return emptiest;
}

/* The answers are not awaited; librdkafka takes them in all the same. */
void
lanes_refresh_if_due(void)
{
	static int64_t due = 0;

	if (lane_count == 1 || now_ms() < due)
		return;
	due = now_ms() + REFRESH_INTERVAL_MS;
	for (uint32_t i = 1; i < lane_count; i++)
		if (lanes[i].partitions > 0)
			(void) admin_brokers_answer(lanes[i].producer, 0);
}
