/*
 * heartbeat.c
 *		Debezium's heartbeat records, for consumers and monitors that expect them.
 *
 * The slot advances without them. They have no place in the stream, and are never sent again.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "encode/json.h"
#include "kafka_client/publisher_conn.h"
#include "route/envelope.h"
#include "route/side_topic.h"
#include "worker/core/event_loop.h"
#include "worker/heartbeat.h"

static SideTopic *side = NULL;
static Instant next_beat = 0;
static uint64 records_with_last_beat = 0;

void
heartbeat_start(const Options *options)
{
	LogicalSchema *key =
		schema_create_named(SCHEMA_STRUCT, SCHEMA_REQUIRED, COMMON_PACKAGE "ServerNameKey", 1);
	LogicalSchema *value =
		schema_create_named(SCHEMA_STRUCT, SCHEMA_REQUIRED, COMMON_PACKAGE "Heartbeat", 1);

	schema_add_plain_field(key, "serverName", SCHEMA_STRING, SCHEMA_REQUIRED);
	schema_add_plain_field(value, "ts_ms", SCHEMA_INT64, SCHEMA_REQUIRED);
	if (options->heartbeat_interval_ms > 0)
		side = side_topic_create(heartbeat_topic_name(options), key, value, options);
}

static void
beat(void)
{
	StringInfo value = side_topic_begin_record(side, side->options->topic_prefix);
	Record record;

	json_write_literal(value, "{\"ts_ms\":");
	json_write_integer(value, (GetCurrentTimestamp() + UNIX_EPOCH_OFFSET) / 1000);
	json_write_char(value, '}');
	side_topic_end_record(side, &record);
	record.event = (EventPosition){InvalidXLogRecPtr, 0};
	record.partition = 0;
	pump_put(&record);
	records_with_last_beat = link_records_put();
}

/* While Kafka is away, they would only pile up. */
long
heartbeat_consider(void)
{
	if (side == NULL || publisher.records_delivered < records_with_last_beat)
		return PUMP_IDLE_MS;
	if (milliseconds_until(next_beat) == 0)
	{
		next_beat = milliseconds_from_now(side->options->heartbeat_interval_ms);
		beat();
	}
	return milliseconds_until(next_beat);
}
