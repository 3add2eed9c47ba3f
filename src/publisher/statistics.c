/*
 * statistics.c
 *		Passes librdkafka's figures for each broker on to the worker, summed over the producers.
 */
#include <cjson/cJSON.h>
#include <stdio.h>
#include <string.h>

#include "publisher/channel.h"
#include "publisher/lanes.h"
#include "publisher/statistics.h"

#define BROKERS_MEMBER "\"brokers\":"

static double
number(const cJSON *object, const char *name)
{
	const cJSON *member = cJSON_GetObjectItemCaseSensitive(object, name);

	return cJSON_IsNumber(member) ? member->valuedouble : 0;
}

static const char *
text(const cJSON *object, const char *name)
{
	const char *value = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, name));

	return value ? value : "";
}

/* The figures are those last read from this place in the list. */
static void
update_figures(BrokerStats *figures, const cJSON *broker)
{
	const cJSON *round_trips = cJSON_GetObjectItemCaseSensitive(broker, "rtt");
	int32_t node = (int32_t) number(broker, "nodeid");

	if (number(round_trips, "cnt") > 0 || figures->node != node)
		figures->round_trip_microseconds = (uint64_t) number(round_trips, "avg");
	(void) snprintf(figures->address, sizeof(figures->address), "%s", text(broker, "nodename"));
	figures->node = node;
	figures->connected = strcmp(text(broker, "state"), "UP") == 0;
	figures->requests = (uint64_t) number(broker, "tx");
	figures->sent_bytes = (uint64_t) number(broker, "txbytes");
	figures->errors = (uint64_t) (number(broker, "txerrs") + number(broker, "rxerrs"));
	figures->retries = (uint64_t) number(broker, "txretries");
	figures->timeouts = (uint64_t) number(broker, "req_timeouts");
}

/* The round trip is that of the producer that has seen the longest. */
static void
add_figures(ProducerFigures *totals, const BrokerStats *figures)
{
	BrokerStats *total = totals->brokers;

	while (total < totals->brokers + totals->count && total->node != figures->node)
		total++;
	if (total == totals->brokers + totals->count)
	{
		if (totals->count < MAX_REPORTED_BROKERS)
			totals->brokers[totals->count++] = *figures;
		return;
	}
	if (figures->round_trip_microseconds > total->round_trip_microseconds)
		total->round_trip_microseconds = figures->round_trip_microseconds;
	total->connected |= figures->connected;
	total->requests += figures->requests;
	total->sent_bytes += figures->sent_bytes;
	total->errors += figures->errors;
	total->retries += figures->retries;
	total->timeouts += figures->timeouts;
}

static void
send_totals(void)
{
	ProducerFigures totals = {0};

	for (const Lane *lane = lanes; lane < lanes + lane_count; lane++)
		for (size_t i = 0; i < lane->figures.count; i++)
			add_figures(&totals, &lane->figures.brokers[i]);
	channel_send(FRAME_BROKERS, totals.brokers, totals.count * sizeof(BrokerStats), NULL);
}

int
statistics_on_report(rd_kafka_t *client, char *json, size_t length, void *opaque)
{
	Lane *lane = opaque;
	ProducerFigures *figures = &lane->figures;

	/* Most of the report is about partitions, of which there may be thousands. */
	const char *start = strstr(json, BROKERS_MEMBER);
	cJSON *brokers = start ? cJSON_Parse(start + strlen(BROKERS_MEMBER)) : NULL;
	size_t count = 0;

	/* Bootstrap addresses that are not known to be brokers have a negative id. */
	for (const cJSON *broker = brokers ? brokers->child : NULL; broker != NULL;
		 broker = broker->next)
		if (number(broker, "nodeid") >= 0 && strcmp(text(broker, "source"), "logical") != 0 &&
			count < MAX_REPORTED_BROKERS)
			update_figures(&figures->brokers[count++], broker);
	cJSON_Delete(brokers);
	figures->count = count;
	if (lane == &lanes[lane_count - 1])
		send_totals();

	/* Zero leaves the text for librdkafka to free. */
	return 0;
}
