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
#include "publisher/admin.h"
#include "publisher/channel.h"
#include "publisher/clock.h"
#include "publisher/lanes.h"
#include "publisher/producer.h"
#include "publisher/transaction.h"

/* Below this, a producer's threads and connections cost more than they save. */
#define PARTITIONS_PER_LANE 32

#define CONNECT_MS 1000
#define TRY_AGAIN_MS 30000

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

/*
 * A new producer may fail where the others work, as when the bootstrap addresses have gone or the
 * brokers take no more connections. Topics then make do with the lanes that there are.
 */
static bool
add_lane(void)
{
	static int64_t next_try = 0;
	Lane *lane = &lanes[lane_count];

	if (lane_count == lane_limit || now_ms() < next_try)
		return false;
	if (lane->producer == NULL)
		lane->producer = producer_add();
	if (!admin_brokers_answer(lane->producer, CONNECT_MS))
	{
		next_try = now_ms() + TRY_AGAIN_MS;
		return false;
	}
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
