/*
 * health.c
 *		Tells the worker whether Kafka is reachable, and how each broker is doing.
 *
 * librdkafka retries for ever, and never says that Kafka is away. We conclude so if records go
 * unacknowledged or a topic is awaited for too long, or if the brokers stop answering a ping. The
 * ping finds an outage on an idle pipeline too. It blocks, so it has a thread of its own, which
 * shares only producers and atomic variables with the main one.
 *
 * A quota, a refused login and a lack of replicas look just like that, so we also keep what the
 * brokers have said of those.
 */
#include <cjson/cJSON.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <syslog.h>

#include "publisher/client.h"
#include "publisher/clock.h"
#include "publisher/health.h"
#include "publisher/producer_pool.h"
#include "publisher/state.h"

#define PING_INTERVAL_MS 2000
#define PING_RETRY_MS 100
#define PING_TIMEOUT_MS 1500
#define PING_FAILURES_TO_BELIEVE 2
#define STALL_MS 5000

/* An obstacle has gone once the brokers have not mentioned it for this long. */
#define OBSTACLE_MEMORY_MS 3000

/* Earlier librdkafkas repeat their SCRAM nonce, which Kafka 4 reports as a wrong password. */
#define FIRST_SOUND_SCRAM 0x02060100

#define BROKERS_MEMBER "\"brokers\":"

typedef enum Reachability
{
	KAFKA_UNKNOWN, /* no ping has succeeded yet, and too few have failed */
	KAFKA_REACHABLE,
	KAFKA_SILENT,		 /* pings fail */
	KAFKA_STALLED,		 /* records go unacknowledged */
	KAFKA_WITHOUT_TOPIC, /* requests about a topic get nowhere */
	KAFKA_WITHOUT_REPLICAS,
	KAFKA_THROTTLING,
} Reachability;

/* A stretch of time in which the brokers have kept mentioning an obstacle. */
typedef struct Episode
{
	int64_t start;
	int64_t end; /* which is in the future while it lasts */
} Episode;

static struct
{
	/* The ping's thread writes these. */
	atomic_bool ping_has_succeeded;
	atomic_int ping_failures;

	int64_t last_delivery_at;  /* or 0 */
	int64_t waiting_since;	   /* for an acknowledgement, or 0 */
	const char *awaited_topic; /* or NULL */
	int64_t topic_awaited_since;

	/* librdkafka's last error, after a colon, and what we make of it if it is about the login */
	char last_error[MESSAGE_SIZE - 96];
	const char *login_problem;

	Episode throttling;
	Episode lack_of_replicas;
	int64_t retry_backoff_ms;
	bool wants_debug_lines; /* the user has set kafka.debug */

	Reachability reported;
	int64_t reported_at;
} health;

/* Asks for the metadata of all the client's topics, and returns whether it came in time. */
static bool
ping(rd_kafka_t *client, int timeout_ms)
{
	const struct rd_kafka_metadata *metadata;

	if (rd_kafka_metadata(client, 0, NULL, &metadata, timeout_ms) != RD_KAFKA_RESP_ERR_NO_ERROR)
		return false;
	rd_kafka_metadata_destroy(metadata);
	return true;
}

static void *
ping_for_ever(void *unused)
{
	for (;;)
	{
		bool answered = ping(publisher.producer, PING_TIMEOUT_MS);

		if (answered)
		{
			health.ping_failures = 0;
			health.ping_has_succeeded = true;
		}
		else if (health.ping_failures < PING_FAILURES_TO_BELIEVE)
			health.ping_failures++;
		channel_wake();

		/*
		 * A ping also shows a producer new partitions and leaders, even if its answer is not
		 * awaited. The other producers need that as much as the first.
		 */
		for (int i = 1; i < MAX_PRODUCERS; i++)
			if (producers[i].partitions > 0)
				(void) ping(producers[i].client, 0);
		(void) poll(NULL, 0, answered ? PING_INTERVAL_MS : PING_RETRY_MS);
	}
	return NULL;
}

/* Starts to ping the brokers. */
void
health_start(void)
{
	Assert(publisher.producer != NULL);
	health.retry_backoff_ms = (int64_t) client_setting(publisher.producer, "retry.backoff.ms");
	(void) must_start_thread(ping_for_ever);
}

/* Keeps librdkafka's error, to explain an outage if one follows. */
static void
on_error(rd_kafka_t *client, int error, const char *text, void *opaque)
{
	const Producer *producer = opaque;

	/*
	 * No record depends on a producer that takes no topics. And ALL_BROKERS_DOWN only sums up an
	 * earlier error, which named the cause.
	 */
	if (!producer->takes_topics || error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
		return;
	(void) snprintf(health.last_error, sizeof(health.last_error), ": %s", text);

	/* A delay that was announced for minutes must not hide that the broker has gone. */
	if (error == RD_KAFKA_RESP_ERR__TRANSPORT)
		health.throttling.end = 0;
	if (error != RD_KAFKA_RESP_ERR__AUTHENTICATION)
		health.login_problem = NULL;
	else if (rd_kafka_version() < FIRST_SOUND_SCRAM && strstr(text, "SCRAM") != NULL)
		health.login_problem =
			"Kafka refuses the login (with Kafka 4, SCRAM needs librdkafka 2.6.1 or later)";
	else
		health.login_problem = "Kafka refuses the login";
}

/* Notes an obstacle, of which we cannot expect to hear again for "silence_ms". */
static void
extend_episode(Episode *episode, int64_t silence_ms)
{
	int64_t now = now_ms();
	int64_t end = now + silence_ms + OBSTACLE_MEMORY_MS;

	if (episode->end <= now)
		episode->start = now;
	if (episode->end < end)
		episode->end = end;
}

/* A broker enforces a quota by saying for how long it will not read from the connection. */
static void
on_throttle(rd_kafka_t *client, const char *broker, int32_t node, int delay_ms, void *opaque)
{
	if (delay_ms > 0)
		extend_episode(&health.throttling, delay_ms);
}

/*
 * The log callback of the pool's producers. librdkafka retries a batch that lacks replicas without
 * a word, except in a debug line. t/261_replicas.pl checks that line on two of its releases.
 */
void
health_log(const rd_kafka_t *client, int level, const char *facility, const char *text)
{
	const char *before_append = rd_kafka_err2str(RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS);
	const char *after_append = rd_kafka_err2str(RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND);

	if (strcmp(facility, "REQERR") == 0 &&
		(strstr(text, before_append) != NULL || strstr(text, after_append) != NULL))
		extend_episode(&health.lack_of_replicas, health.retry_backoff_ms);
	if (level < LOG_DEBUG || health.wants_debug_lines)
		client_log(client, level, facility, text);
}

/* Notes that Kafka has just acknowledged something. */
void
health_note_delivery(void)
{
	health.last_delivery_at = now_ms();
}

/* Starts anew, or stops, the clock on the wait for an acknowledgement. */
void
health_note_waiting(bool waiting)
{
	health.waiting_since = waiting ? now_ms() : 0;
}

/* Starts the clock on the wait for a topic, or stops it given NULL. The name is not copied. */
void
health_note_awaited_topic(const char *name)
{
	health.awaited_topic = name;
	health.topic_awaited_since = now_ms();
}

/* Returns what the deliveries and the pings show, whatever the cause. */
static Reachability
observed_reachability(int64_t now)
{
	/* Under load a ping may time out in the queue behind records, so a delivery outweighs it. */
	if (health.last_delivery_at != 0 && now - health.last_delivery_at < PING_TIMEOUT_MS)
		return KAFKA_REACHABLE;
	if (health.ping_failures >= PING_FAILURES_TO_BELIEVE)
		return KAFKA_SILENT;
	if (health.waiting_since != 0 && now - health.waiting_since >= STALL_MS)
		return KAFKA_STALLED;
	if (health.awaited_topic != NULL && now - health.topic_awaited_since >= STALL_MS)
		return KAFKA_WITHOUT_TOPIC;
	return health.ping_has_succeeded ? KAFKA_REACHABLE : KAFKA_UNKNOWN;
}

/*
 * A brief obstacle is routine. One counts if it explains a silence, or has been mentioned for as
 * long as a stall takes, even though other partitions' records get through meanwhile.
 */
static bool
is_obstacle(const Episode *episode, Reachability observed, int64_t now)
{
	return now < episode->end && (observed > KAFKA_REACHABLE || now - episode->start >= STALL_MS);
}

static Reachability
current_reachability(int64_t now)
{
	Reachability observed = observed_reachability(now);

	if (observed == KAFKA_SILENT && health.login_problem != NULL)
		return observed;
	if (is_obstacle(&health.lack_of_replicas, observed, now))
		return KAFKA_WITHOUT_REPLICAS;
	return is_obstacle(&health.throttling, observed, now) ? KAFKA_THROTTLING : observed;
}

/* Sends FRAME_HEALTH if Kafka's reachability has changed, or if the next one is due. */
void
health_report(void)
{
	int64_t now = now_ms();
	Reachability current = current_reachability(now);
	HealthFrame frame = {.reachable = current == KAFKA_REACHABLE || current == KAFKA_THROTTLING};
	char detail[MESSAGE_SIZE] = "";

	if (current == KAFKA_UNKNOWN ||
		(current == health.reported && now - health.reported_at < HEALTH_INTERVAL_MS))
		return;

	if (current == KAFKA_SILENT && health.login_problem != NULL)
	{
		frame.obstacle = OBSTACLE_LOGIN;
		(void) snprintf(detail, sizeof(detail), "%s", health.login_problem);
	}
	else if (current == KAFKA_WITHOUT_REPLICAS)
	{
		frame.obstacle = OBSTACLE_REPLICAS;
		(void) snprintf(detail, sizeof(detail), "a partition has too few in-sync replicas");
	}
	else if (current == KAFKA_THROTTLING)
	{
		frame.obstacle = OBSTACLE_QUOTA;
		(void) snprintf(detail, sizeof(detail), "Kafka is throttling the pipeline");
	}
	else if (current == KAFKA_SILENT)
		(void) snprintf(detail, sizeof(detail), "no Kafka broker answers");
	else if (current == KAFKA_STALLED)
		(void) snprintf(detail, sizeof(detail), "Kafka is not acknowledging records");
	else if (current == KAFKA_WITHOUT_TOPIC)
		(void) snprintf(detail, sizeof(detail), "Kafka is not answering about topic \"%s\"",
						health.awaited_topic);
	else if (health.reported != KAFKA_REACHABLE)
	{
		/* The outage is over, and its error must not be given as the cause of the next. */
		health.last_error[0] = '\0';
		health.login_problem = NULL;
	}
	channel_send_text(FRAME_HEALTH, &frame, sizeof(frame), "%s%s", detail,
					  frame.reachable ? "" : health.last_error);
	health.reported = current;
	health.reported_at = now;
}

static double
number_member(const cJSON *object, const char *name)
{
	const cJSON *member = cJSON_GetObjectItemCaseSensitive(object, name);

	return cJSON_IsNumber(member) ? member->valuedouble : 0;
}

static const char *
text_member(const cJSON *object, const char *name)
{
	const char *value = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, name));

	return value ? value : "";
}

/*
 * Overwrites "stats", which holds what the last report had at this place in its list. An interval
 * without requests has no round trip, so the same broker then keeps its previous one.
 */
static void
read_broker_stats(BrokerStats *stats, const cJSON *broker)
{
	const cJSON *round_trips = cJSON_GetObjectItemCaseSensitive(broker, "rtt");
	int32_t node = (int32_t) number_member(broker, "nodeid");

	if (number_member(round_trips, "cnt") > 0 || stats->node != node)
		stats->round_trip_microseconds = (uint64_t) number_member(round_trips, "avg");
	(void) snprintf(stats->address, sizeof(stats->address), "%s", text_member(broker, "nodename"));
	stats->node = node;
	stats->connected = strcmp(text_member(broker, "state"), "UP") == 0;
	stats->requests = (uint64_t) number_member(broker, "tx");
	stats->sent_bytes = (uint64_t) number_member(broker, "txbytes");
	stats->errors = (uint64_t) (number_member(broker, "txerrs") + number_member(broker, "rxerrs"));
	stats->retries = (uint64_t) number_member(broker, "txretries");
	stats->timeouts = (uint64_t) number_member(broker, "req_timeouts");
}

/* Adds what one producer has seen of a broker. The total has the longest of their round trips. */
static void
add_broker_stats(BrokerStatsList *totals, const BrokerStats *stats)
{
	BrokerStats *total = totals->brokers;

	while (total < totals->brokers + totals->count && total->node != stats->node)
		total++;
	if (total == totals->brokers + totals->count)
	{
		if (totals->count < MAX_REPORTED_BROKERS)
			totals->brokers[totals->count++] = *stats;
		return;
	}
	if (stats->round_trip_microseconds > total->round_trip_microseconds)
		total->round_trip_microseconds = stats->round_trip_microseconds;
	total->connected |= stats->connected;
	total->requests += stats->requests;
	total->sent_bytes += stats->sent_bytes;
	total->errors += stats->errors;
	total->retries += stats->retries;
	total->timeouts += stats->timeouts;
}

static void
send_broker_stats(void)
{
	BrokerStatsList totals = {0};

	for (const Producer *producer = producers; producer < producers + producer_count; producer++)
		for (size_t i = 0; i < producer->stats.count; i++)
			add_broker_stats(&totals, &producer->stats.brokers[i]);
	channel_send(FRAME_BROKERS, totals.brokers, totals.count * sizeof(BrokerStats));
}

/* Takes a producer's statistics. The newest producer's prompt a FRAME_BROKERS for all of them. */
static int
on_statistics(rd_kafka_t *client, char *json, size_t length, void *opaque)
{
	Producer *producer = opaque;
	BrokerStatsList *stats = &producer->stats;

	/* Most of the text is about partitions, of which there may be thousands, so we skip those. */
	const char *start = strstr(json, BROKERS_MEMBER);
	cJSON *brokers = start ? cJSON_Parse(start + strlen(BROKERS_MEMBER)) : NULL;

	/* A bootstrap address that is not known to be a broker has a negative id. */
	stats->count = 0;
	for (const cJSON *broker = brokers ? brokers->child : NULL; broker != NULL;
		 broker = broker->next)
		if (number_member(broker, "nodeid") >= 0 &&
			strcmp(text_member(broker, "source"), "logical") != 0 &&
			stats->count < MAX_REPORTED_BROKERS)
			read_broker_stats(&stats->brokers[stats->count++], broker);
	cJSON_Delete(brokers);
	if (producer == &producers[producer_count - 1])
		send_broker_stats();

	/* Returning 0 leaves the text for librdkafka to free. */
	return 0;
}

/* Adds our callbacks to the configuration of the pool's producers. */
void
health_configure(rd_kafka_conf_t *conf)
{
	char debug[MESSAGE_SIZE] = "";
	size_t size = sizeof(debug);

	/* This adds to the user's list. It has lines for connections and errors, not for batches. */
	(void) rd_kafka_conf_get(conf, "debug", debug, &size);
	health.wants_debug_lines = debug[0] != '\0';
	client_set(conf, "debug", "broker");

	rd_kafka_conf_set_log_cb(conf, health_log);
	rd_kafka_conf_set_throttle_cb(conf, on_throttle);
	rd_kafka_conf_set_error_cb(conf, on_error);
	rd_kafka_conf_set_stats_cb(conf, on_statistics);
}
