/*
 * publisher_status.c
 *		Turns what the publisher has said into the pipeline's status, log lines and errors.
 */
#include "postgres.h"

#include "pgstat.h"

#include "kafka_client/publisher_conn.h"
#include "kafka_client/publisher_process.h"
#include "shmem/table_counters.h"
#include "worker/core/my_pipeline.h"
#include "worker/core/publisher_status.h"
#include "worker/position/identity.h"

static bool streaming = false;
static Note holdup;
static KafkaHealth reported_health = KAFKA_UNKNOWN;

static void
raise_reported_failure(void)
{
	static const struct
	{
		Reason reason;
		const char *hint;
	} meanings[] = {
		[FAILURE_PROTOCOL] = {REASON_PUBLISHER_EXITED,
							  "If outbox_cdc has been upgraded, restart the server."},
		[FAILURE_CONFIGURATION] = {REASON_INVALID_CONFIGURATION,
								   "Correct the option with cdc_alter()."},
		[FAILURE_KAFKA] = {REASON_KAFKA_ERROR,
						   "The pipeline keeps trying. If this persists, check the brokers, their "
						   "ACLs, and the options topic.partitions and topic.replicas."},
		[FAILURE_REFUSED] = {REASON_EVENT_BLOCKED, "Check the topic."},
		[FAILURE_OFFSET_TOPIC] =
			{REASON_OFFSET_TOPIC_INVALID,
			 "Set the topic's cleanup.policy to compact and call cdc_resume(), "
			 "or name another in offset.topic."},
		[FAILURE_TLS_FILES] = {REASON_KAFKA_FILE_INVALID,
							   "Check that the certificate and the key belong together, and the "
							   "key's password. The pipeline keeps trying."},
		[FAILURE_SCHEMA] = {REASON_SCHEMA_REJECTED,
							"Relax the subject's compatibility level in the registry and call "
							"cdc_resume(), or give the table another topic with cdc_add_table()."},
		[FAILURE_TRANSACTION] =
			{REASON_TRANSACTION_FAILED,
			 "A new producer goes on from what was committed. If this persists, check the brokers' "
			 "transaction.state.log.* settings, the ACLs and kafka.transaction.timeout.ms."},
		[FAILURE_FENCED] = {REASON_PRODUCER_FENCED,
							"Another server may be running this pipeline. Stop it there and call "
							"cdc_resume() here, or if this is the copy, call cdc_drop()."},
	};
	uint64 kind =
		publisher.failure.kind < lengthof(meanings) ? publisher.failure.kind : FAILURE_PROTOCOL;

	ereport(ERROR, errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION), errreason(meanings[kind].reason),
			errmsg_internal("%s", publisher.failure_detail), errhint("%s", meanings[kind].hint));
}

void
news_raise_publisher_loss(const char *how)
{
	ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE), errreason(REASON_PUBLISHER_EXITED),
			errmsg("lost the publisher: %s", how),
			errhint("A new one starts from the slot's position. Nothing is lost."));
}

void
news_raise_any_failure(void)
{
	if (publisher.failure.kind == FAILURE_DISPLACED)
		identity_refuse(publisher.name, publisher.failure_detail);
	if (publisher.failure.kind != 0)
		raise_reported_failure();
	if (publisher.gone)
		news_raise_publisher_loss(wait_result_to_str(child_kill()));
}

static void
report_phase(void)
{
	if (publisher.health == KAFKA_UNREACHABLE)
	{
		pgstat_report_activity(STATE_RUNNING, "waiting for Kafka");
		self_report_phase(PHASE_RETRYING, REASON_KAFKA_UNREACHABLE, publisher.health_detail,
						  "The pipeline keeps trying, and its slot retains WAL meanwhile. Check "
						  "the brokers, kafka.bootstrap.servers, and any password or certificate.");
	}
	else if (publisher.registry.waiting)
	{
		pgstat_report_activity(STATE_RUNNING, "waiting for the schema registry");
		self_report_phase(PHASE_RETRYING, REASON_REGISTRY_UNAVAILABLE, publisher.registry_detail,
						  "The pipeline keeps trying, and its slot retains WAL meanwhile. Check "
						  "the registry and the schema.registry.* options.");
	}
	else if (publisher.health == KAFKA_REACHABLE && streaming)
	{
		pgstat_report_activity(STATE_RUNNING,
							   holdup.reason == REASON_NONE ? "streaming" : holdup.message);
		self_report_phase(PHASE_STREAMING, holdup.reason, holdup.message, holdup.hint);
	}
}

void
news_begin_streaming(void)
{
	streaming = true;
	report_phase();
}

bool
news_is_streaming(void)
{
	return streaming;
}

void
news_set_holdup(Reason reason, const char *message, const char *hint)
{
	if (reason == holdup.reason)
		return;
	note_set(&holdup, reason, message, hint);
	if (!streaming)
		self_report_phase(PHASE_STARTING, reason, message, hint);
	report_phase();
}

/* The cause may change during an outage, as when a broker comes back and refuses the login. */
static void
report_health(void)
{
	static char reported_detail[LINK_TEXT_SIZE] = "";

	if (publisher.health == reported_health &&
		strcmp(publisher.health_detail, reported_detail) == 0)
		return;
	if (publisher.health == KAFKA_UNREACHABLE && reported_health != KAFKA_UNREACHABLE)
		ereport(LOG,
				errmsg("pipeline \"%s\" is waiting: %s", publisher.name, publisher.health_detail),
				errhidecontext(true));
	else if (publisher.health != KAFKA_UNREACHABLE && reported_health == KAFKA_UNREACHABLE)
		ereport(LOG, errmsg("pipeline \"%s\" has reached Kafka", publisher.name),
				errhidecontext(true));
	reported_health = publisher.health;
	strlcpy(reported_detail, publisher.health_detail, sizeof(reported_detail));
	report_phase();
}

/* The detail is empty unless records wait. It may differ at each attempt, so only one is logged. */
static void
report_registry(void)
{
	static char reported[LINK_TEXT_SIZE] = "";

	if (strcmp(publisher.registry_detail, reported) == 0)
		return;
	if (reported[0] == '\0')
		ereport(LOG,
				errmsg("pipeline \"%s\" is waiting: %s", publisher.name, publisher.registry_detail),
				errhidecontext(true));
	else if (!publisher.registry.waiting)
		ereport(LOG, errmsg("pipeline \"%s\" has reached the schema registry", publisher.name),
				errhidecontext(true));
	strlcpy(reported, publisher.registry_detail, sizeof(reported));
	report_phase();
}

bool
news_report_waits(void)
{
	bool was_waiting = reported_health == KAFKA_UNREACHABLE || publisher.registry.waiting;

	report_health();
	report_registry();
	return was_waiting;
}

void
news_report_figures(void)
{
	static uint64 records = 0;
	static uint64 bytes = 0;
	static uint64 commits = 0;
	static uint64 broker_reports = 0;

	pg_atomic_write_u64(&self->heartbeat, instant_now());
	counter_add(&self->events_published, publisher.records_delivered - records);
	counter_add(&self->bytes_published, publisher.bytes_delivered - bytes);
	if (publisher.transactional)
		counter_add(&self->kafka_transactions, publisher.offsets_stored - commits);
	commits = publisher.offsets_stored;
	records = publisher.records_delivered;
	bytes = publisher.bytes_delivered;
	if (publisher.broker_reports != broker_reports)
		self_report_brokers(publisher.brokers, publisher.broker_count);
	broker_reports = publisher.broker_reports;
}
