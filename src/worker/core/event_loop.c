/*
 * event_loop.c
 *		How a worker sends records and waits, and all that it must keep doing meanwhile.
 *
 * A worker waits on its latch, the publisher's socket and a timer together. PostgreSQL replays a
 * whole transaction inside one call, so there is no main loop to return to: the functions here are
 * called from the plugin's sink as well as from the WAL loop.
 *
 * A worker that waits for room to write always reads too. Otherwise it and the publisher could each
 * wait for the other to empty the socket.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "kafka_client/publisher_conn.h"
#include "kafka_client/publisher_process.h"
#include "route/side_topic.h"
#include "shmem/process.h"
#include "shmem/sent_events.h"
#include "shmem/shared.h"
#include "worker/core/delivery_mode.h"
#include "worker/core/event_loop.h"
#include "worker/core/watched_topics.h"

/*
 * Records are sent as soon as the WAL runs out. Until then they gather, because each frame wakes
 * the publisher and costs the broker a request or two. They gather until they fill a frame, or
 * until the first call of event_loop_flush_if_due() after GATHER_MS. The publisher takes only whole
 * frames into its queue, so a small queue gets smaller frames.
 */
#define SMALLEST_FRAME_TARGET (128 * 1024)
#define LARGEST_FRAME_TARGET (512 * 1024)
#define FRAMES_PER_QUEUE 4
#define GATHER_MS 5

/* No transaction begins in the last quarter of a frame, since cutting one costs a request more. */
#define TRANSACTION_SHARE_OF_FRAME 4

/* How long an outdated worker goes on with a transaction, which only saves duplicates. */
#define FINISH_TRANSACTION_MS 1000

#define PUBLISHER_SILENCE_MS (3 * HEALTH_INTERVAL_MS)
#define CONFIG_WATCH_INTERVAL_MS 500

#define KEEPS_TRYING "The pipeline keeps trying, and retains or spools its events meanwhile. "
#define THROTTLED_HINT                                                                             \
	KEEPS_TRYING "Raise the quota of its user or kafka.client.id, or the service's capacity."

static struct
{
	WaitEventSet *events;
	int socket_event;		   /* its position in the set */
	const KafkaConfig *config; /* what the publisher was configured from; NULL if there is none */
	void (*end_fast_replay)(void);
	void (*watch)(void);
	bool is_delivering; /* from the spool or from the WAL */
	EventLoopTotals totals;
	int frame_target; /* in bytes */
	Instant next_flush;
	Diagnostic wait_reason;
} loop;

/* How much of the publisher's state has gone into the status and the log. */
static struct
{
	KafkaHealth health;
	char health_detail[PUBLISHER_TEXT_SIZE];
	char registry_detail[PUBLISHER_TEXT_SIZE];
	uint64 records;
	uint64 bytes;
	uint64 offsets;
	uint64 broker_reports;
} reported;

/* ---- The status ---- */

static void
report_kafka_outage(void)
{
	Reason reason = REASON_KAFKA_UNREACHABLE;
	const char *hint = KEEPS_TRYING "Check the brokers, kafka.bootstrap.servers, "
									"kafka.security.protocol, and any certificate.";

	if (publisher->obstacle == OBSTACLE_LOGIN)
	{
		reason = REASON_KAFKA_LOGIN_REFUSED;
		hint = KEEPS_TRYING "Check kafka.sasl.mechanism and the credentials, and that the brokers "
							"know the user.";
	}
	else if (publisher->obstacle == OBSTACLE_REPLICAS)
	{
		reason = REASON_KAFKA_TOO_FEW_REPLICAS;
		hint = KEEPS_TRYING "Bring the missing brokers back. cdc_check() names the topics that "
							"have fewer replicas in sync than their min.insync.replicas.";
	}
	pgstat_report_activity(STATE_RUNNING, "waiting for Kafka");
	worker_report_phase(PHASE_RETRYING, reason, publisher->health_detail, hint);
}

/* Shows the most serious thing that the worker is waiting for, or else that it is streaming. */
static void
report_phase(void)
{
	const Diagnostic *wait = &loop.wait_reason;

	if (publisher->awaits_token)
	{
		pgstat_report_activity(STATE_RUNNING, "waiting for a token");
		worker_report_phase(PHASE_RETRYING, REASON_TOKEN_UNAVAILABLE, publisher->health_detail,
							KEEPS_TRYING TOKEN_HINT);
	}
	else if (publisher->health == KAFKA_UNREACHABLE)
		report_kafka_outage();
	else if (publisher->registry.lacks_schema)
	{
		pgstat_report_activity(STATE_RUNNING, "waiting for a schema to be registered");
		worker_report_phase(
			PHASE_RETRYING, REASON_SCHEMA_NOT_REGISTERED, publisher->registry_detail,
			"Register what cdc_schema() gives for the format avro, or set auto.register.schemas "
			"to true. The pipeline then goes on by itself.");
	}
	else if (publisher->registry.waiting)
	{
		pgstat_report_activity(STATE_RUNNING, "waiting for the schema registry");
		worker_report_phase(PHASE_RETRYING, REASON_REGISTRY_UNAVAILABLE, publisher->registry_detail,
							KEEPS_TRYING "Check the registry and the schema.registry.* options.");
	}
	else if (publisher->obstacle == OBSTACLE_QUOTA && wait->reason == REASON_NONE)
	{
		pgstat_report_activity(STATE_RUNNING, "throttled by Kafka");
		worker_report_phase(loop.is_delivering ? PHASE_STREAMING : PHASE_STARTING,
							REASON_KAFKA_THROTTLED, publisher->health_detail, THROTTLED_HINT);
	}
	else if (publisher->health == KAFKA_REACHABLE && loop.is_delivering)
	{
		pgstat_report_activity(STATE_RUNNING,
							   wait->reason == REASON_NONE ? "streaming" : wait->message);
		worker_report_phase(PHASE_STREAMING, wait->reason, wait->message, wait->hint);
	}
	else if (MyWorker.is_spooler && MyPipeline->status.phase != PHASE_RETRYING)
		worker_report_phase(MyPipeline->status.phase, wait->reason, wait->message, wait->hint);
}

void
event_loop_set_wait_reason(Reason reason, const char *message, const char *hint)
{
	if (reason == loop.wait_reason.reason)
		return;
	diagnostic_set(&loop.wait_reason, reason, message, hint);
	if (MyWorker.stage < STAGE_STREAMING && !loop.is_delivering && !MyWorker.is_spooler)
		worker_report_phase(PHASE_STARTING, reason, message, hint);
	report_phase();
}

/* Logs the start of an outage with its cause, or the end of one. */
static void
log_outage(const char *service, bool was_out, bool is_out, const char *cause)
{
	const char *name = MyWorker.pipeline->name;

	if (is_out && !was_out)
		ereport(LOG, errmsg("pipeline \"%s\" is waiting: %s", name, cause), errhidecontext(true));
	else if (was_out && !is_out)
		ereport(LOG, errmsg("pipeline \"%s\" has reached %s", name, service), errhidecontext(true));
}

/*
 * The cause may change during an outage, as when a broker comes back and refuses the login. The
 * status follows that, but the log has only the first cause. The registry's detail is empty unless
 * records are waiting for it.
 */
static void
report_outages(void)
{
	if (publisher->health != reported.health ||
		strcmp(publisher->health_detail, reported.health_detail) != 0)
	{
		log_outage("Kafka", reported.health == KAFKA_UNREACHABLE,
				   publisher->health == KAFKA_UNREACHABLE, publisher->health_detail);
		reported.health = publisher->health;
		strlcpy(reported.health_detail, publisher->health_detail, PUBLISHER_TEXT_SIZE);
		report_phase();
	}
	if (strcmp(publisher->registry_detail, reported.registry_detail) != 0)
	{
		log_outage("the schema registry", reported.registry_detail[0] != '\0',
				   publisher->registry.waiting, publisher->registry_detail);
		strlcpy(reported.registry_detail, publisher->registry_detail, PUBLISHER_TEXT_SIZE);
		report_phase();
	}
}

/* Shows that the worker is alive, and adds to the pipeline's counters. Never raises an error. */
static void
report_statistics(void)
{
	pg_atomic_write_u64(&MyPipeline->worker_seen, instant_now());
	counter_add(&MyPipeline->events_published, publisher->records_delivered - reported.records);
	counter_add(&MyPipeline->bytes_published, publisher->bytes_delivered - reported.bytes);
	if (worker_is_exactly_once())
		counter_add(&MyPipeline->kafka_transactions, publisher->offsets_stored - reported.offsets);
	reported.records = publisher->records_delivered;
	reported.bytes = publisher->bytes_delivered;
	reported.offsets = publisher->offsets_stored;

	if (publisher->broker_reports == reported.broker_reports)
		return;
	reported.broker_reports = publisher->broker_reports;
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	memcpy(MyPipeline->status.brokers, publisher->brokers,
		   publisher->broker_count * sizeof(BrokerStats));
	MyPipeline->status.broker_count = publisher->broker_count;
	LWLockRelease(shared->lock);
}

/* ---- What ends a worker ---- */

/* Raises the failure that the publisher has reported, with its reason code and a hint. */
static void
raise_publisher_failure(void)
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
		[FAILURE_REJECTED] = {REASON_EVENT_BLOCKED, "Check the topic."},
		[FAILURE_OFFSET_TOPIC] =
			{REASON_OFFSET_TOPIC_INVALID,
			 "Set the topic's cleanup.policy to compact and call cdc_resume(), "
			 "or name another in offset.topic. If the brokers cannot compact, set offset.storage "
			 "to none."},
		[FAILURE_TLS_FILES] = {REASON_KAFKA_FILE_INVALID,
							   "Check that the certificate and the key belong together, and the "
							   "key's password. The pipeline keeps trying."},
		[FAILURE_SCHEMA] = {REASON_SCHEMA_REJECTED,
							"Relax the subject's compatibility level in the registry and call "
							"cdc_resume(), or give the table another topic with cdc_add_table()."},
		[FAILURE_KSQLDB_SCHEMA] =
			{REASON_SCHEMA_REJECTED,
			 "Unless ksqlDB writes to the topic, delete the subject with DELETE "
			 "/subjects/<subject> "
			 "and call cdc_resume(). Do the same for the topic's other subject."},
		[FAILURE_TRANSACTION] =
			{REASON_TRANSACTION_FAILED,
			 "A new producer goes on from what was committed. If this persists, check the brokers' "
			 "transaction.state.log.* settings, the ACLs and kafka.transaction.timeout.ms."},
		[FAILURE_FENCED] = {REASON_PRODUCER_FENCED,
							"Another server may be running this pipeline. Stop it there and call "
							"cdc_resume() here, or if this is the copy, call cdc_drop()."},
		[FAILURE_TOPIC_CREATION] =
			{REASON_KAFKA_ERROR,
			 KEEPS_TRYING "Set topic.partitions, topic.replicas and topic.creation.* to what the "
						  "brokers allow, or create the topic yourself. An offset topic needs "
						  "cleanup.policy=compact."},
		[FAILURE_THROTTLED] = {REASON_KAFKA_THROTTLED, THROTTLED_HINT},
		[FAILURE_CODEC] = {REASON_KAFKA_CODEC_REFUSED,
						   KEEPS_TRYING "Set kafka.compression.type to gzip or none."},
		[FAILURE_REQUEST_SIZE] =
			{REASON_KAFKA_REQUEST_TOO_LARGE,
			 KEEPS_TRYING "Raise the brokers' socket.request.max.bytes and call cdc_resume(). Or "
						  "set kafka.message.max.bytes below it, so that a larger event can be "
						  "skipped or become a dead letter."},
	};
	uint64 kind = publisher->failure.kind;

	if (kind == FAILURE_DISPLACED)
		worker_raise_identity_changed(publisher->failure_detail);
	if (kind >= lengthof(meanings) || meanings[kind].hint == NULL)
		kind = FAILURE_PROTOCOL;
	ereport(ERROR, errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION), errreason(meanings[kind].reason),
			errmsg_internal("%s", publisher->failure_detail), errhint("%s", meanings[kind].hint));
}

static void
raise_publisher_loss(const char *how)
{
	ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE), errreason(REASON_PUBLISHER_EXITED),
			errmsg("lost the publisher: %s", how),
			errhint("A new one starts from the slot's position. Nothing is lost."));
}

/*
 * librdkafka reads passwords and certificates once, so new ones need a new publisher. When their
 * files change, the worker leaves as it does after cdc_alter(), with its position stored, and the
 * next worker reads the files again.
 */
static void
watch_config_files(void)
{
	static Instant next_check = 0;
	static uint64 last_stamp = 0;
	uint64 stamp;

	if (loop.config == NULL || loop.config->files == NIL || milliseconds_until(next_check) > 0 ||
		worker_is_outdated())
		return;
	next_check = milliseconds_from_now(CONFIG_WATCH_INTERVAL_MS);
	stamp = kafka_config_files_stamp(loop.config->files);

	/* Two looks must agree, because a certificate and its key are not replaced in one step. */
	if (stamp != loop.config->files_stamp && stamp == last_stamp)
	{
		ereport(LOG,
				errmsg("pipeline \"%s\" is reconnecting, because its credentials have changed",
					   NameStr(MyPipeline->name)),
				errhidecontext(true));
		worker_retire();
	}
	last_stamp = stamp;
}

/*
 * The next worker would repeat the records of a transaction, or the dead letters, that this one has
 * only partly dealt with. So it gets a moment to finish them, unless an outage makes that hopeless.
 */
static void
exit_if_outdated(void)
{
	static Instant deadline = 0;

	if (!worker_is_outdated())
		return;
	if (deadline == 0)
		deadline = milliseconds_from_now(FINISH_TRANSACTION_MS);
	if (!(MyWorker.mid_transaction || MyWorker.mid_resend) ||
		publisher->health == KAFKA_UNREACHABLE || publisher->registry.waiting ||
		milliseconds_until(deadline) == 0)
		worker_exit(WORKER_EXIT_OUTDATED);
}

/* ---- Waiting ---- */

/* Gives up whatever would make other sessions wait for as long as we do. */
static void
release_snapshots(void)
{
	/*
	 * A fast replay leaves its transaction open between WAL records, where no historic snapshot is
	 * set. If the configuration were reloaded there, check hooks would read the catalog as it is
	 * now, and leave rows in the caches that decoding would take for historic ones.
	 */
	if (MyWorker.stage == STAGE_STREAMING && !HistoricSnapshotActive())
		loop.end_fast_replay();

	/*
	 * Even under a historic snapshot, opening a catalog takes a present-day one to find its file.
	 * That would last until the replay ends, and CREATE INDEX CONCURRENTLY on any table would wait.
	 */
	InvalidateCatalogSnapshot();
}

/* Acts on interrupts, and on the replies that have been read. */
static void
serve(void)
{
	Assert(MyWorker.stage > STAGE_STARTING && MyWorker.stage < STAGE_EXITING);
	release_snapshots();
	process_serve_interrupts();
	report_statistics();
	watched_topics_serve();
	if (publisher->failure.kind != 0)
		raise_publisher_failure();
	if (publisher->gone)
		raise_publisher_loss(wait_result_to_str(publisher_process_kill()));

	/* The health is the one last reported, so that an outage which has just ended counts too. */
	if (reported.health == KAFKA_UNREACHABLE || publisher->registry.waiting)
		delivery_mode_call(during_outage);
	report_outages();
	delivery_mode_call(checkpoint);
	watch_config_files();
	if (loop.watch != NULL)
		loop.watch();
	exit_if_outdated();
}

static bool
awaits_kafka(void)
{
	return !publisher_is_drained() || !publisher_offset_is_stored() || !publisher_has_answered();
}

/* The one wait of a worker that has started its loop. Returns whether there is something to read.
 */
static bool
wait_for_events(long timeout_ms)
{
	WaitEvent occurred[3];
	bool readable = false;
	Instant began = instant_now();
	int count;

	release_snapshots();
	if (loop.config != NULL)
		ModifyWaitEvent(
			loop.events, loop.socket_event,
			WL_SOCKET_READABLE | (publisher_unsent_bytes() > 0 ? WL_SOCKET_WRITEABLE : 0), NULL);
	count =
		WaitEventSetWait(loop.events, timeout_ms, occurred, lengthof(occurred), PG_WAIT_EXTENSION);
	if (awaits_kafka() && loop.wait_reason.reason == REASON_NONE)
		loop.totals.stalled_us += instant_now() - began;
	for (int i = 0; i < count; i++)
	{
		if (occurred[i].events & WL_LATCH_SET)
			ResetLatch(MyLatch);
		readable |= (occurred[i].events & WL_SOCKET_READABLE) != 0;
	}
	return readable;
}

static bool
publisher_is_silent(void)
{
	return loop.config != NULL && milliseconds_since(publisher->last_heard) >= PUBLISHER_SILENCE_MS;
}

static void
wait_and_serve(long timeout_ms)
{
	/*
	 * In PostgreSQL 15, WaitEventSetWait() does not look at the socket if the latch is already set,
	 * and on a busy server it always is. So we read whenever a reply is expected, whatever the wait
	 * has said.
	 */
	if (wait_for_events(timeout_ms) || awaits_kafka() || MyWorker.stage < STAGE_STREAMING ||
		publisher->health != KAFKA_REACHABLE || !publisher_has_checked_topics() ||
		publisher_is_silent())
		publisher_receive();
	if (publisher_is_silent())
		raise_publisher_loss("it has stopped responding");
	serve();
}

void
event_loop_start(const Options *options)
{
	pid_t pid = 0;

	loop.events = compat_create_wait_event_set(3);
	AddWaitEventToSet(loop.events, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
	AddWaitEventToSet(loop.events, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
	if (options != NULL)
	{
		loop.frame_target = Min(options->max_queue_bytes / FRAMES_PER_QUEUE, LARGEST_FRAME_TARGET);
		loop.frame_target = Max(loop.frame_target, SMALLEST_FRAME_TARGET);
		loop.config = kafka_config_require(options);
		pid = publisher_open(MyWorker.pipeline->name, options, loop.config,
							 options_transactional_id(options, MyWorker.pipeline->id));
		loop.socket_event =
			AddWaitEventToSet(loop.events, WL_SOCKET_READABLE, publisher_socket(), NULL, NULL);
	}

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	MyPipeline->status.publisher_pid = pid;
	MyPipeline->status.starting_since = MyWorker.is_spooler ? 0 : instant_now();
	LWLockRelease(shared->lock);
	worker_enter_stage(STAGE_RECONCILING);
}

void
event_loop_watch(void (*watch)(void))
{
	loop.watch = watch;
}

EventLoopTotals
event_loop_totals(void)
{
	return loop.totals;
}

void
event_loop_begin_draining(void)
{
	loop.is_delivering = true;
	report_phase();
}

void
event_loop_begin_streaming(void (*end_fast_replay)(void))
{
	loop.end_fast_replay = end_fast_replay;
	loop.is_delivering = !MyWorker.is_spooler;
	worker_enter_stage(STAGE_STREAMING);
	report_phase();
}

void
event_loop_serve(void)
{
	publisher_receive();
	serve();
}

void
event_loop_wait(long timeout_ms)
{
	if (timeout_ms > 0)
		delivery_mode_call(before_sleep);
	wait_and_serve(timeout_ms);
}

void
event_loop_wait_until(bool (*is_over)(void))
{
	event_loop_flush();
	while (!is_over())
		event_loop_wait(EVENT_LOOP_IDLE_MS);
	SetLatch(MyLatch);
}

void
event_loop_drain(void)
{
	event_loop_wait_until(publisher_is_drained);
}

TopicDescription
event_loop_describe_topic(const Topic *topic)
{
	publisher_request_topic_description(topic);
	event_loop_wait_until(publisher_has_answered);
	return publisher->topic_description;
}

/* Every commit in the database sets our latch, so waiting on it would be a busy loop. */
void
event_loop_sleep(long timeout_ms)
{
	Assert(MyWorker.stage == STAGE_STARTING);
	(void) WaitLatch(NULL, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, timeout_ms, PG_WAIT_EXTENSION);
	pg_atomic_write_u64(&MyPipeline->worker_seen, instant_now());
	process_serve_interrupts();
	if (worker_is_outdated())
		worker_exit(WORKER_EXIT_OUTDATED);
}

void
event_loop_wait_at_exit(long timeout_ms)
{
	Assert(MyWorker.stage == STAGE_EXITING);
	if (timeout_ms > 0)
	{
		publisher_note_backlog(false);
		publisher_send();
		(void) wait_for_events(timeout_ms);
	}
	publisher_receive();
	report_statistics();
	watched_topics_read_replies();
}

/* ---- Sending ---- */

/* "has_more" says that the flush is not for lack of further records. */
static void
flush(bool has_more)
{
	Assert(MyWorker.stage > STAGE_STARTING && MyWorker.stage < STAGE_EXITING);
	delivery_mode_call(before_flush);
	publisher_note_backlog(has_more);
	loop.totals.bytes_flushed += publisher_unsent_bytes();
	publisher_send();
	if (publisher_unsent_bytes() > 0)
	{
		for (; publisher_unsent_bytes() > 0; publisher_send())
			wait_and_serve(EVENT_LOOP_IDLE_MS);
		SetLatch(MyLatch);
	}
	delivery_mode_call(checkpoint);
	loop.next_flush = milliseconds_from_now(GATHER_MS);
}

void
event_loop_flush(void)
{
	flush(false);
}

void
event_loop_flush_if_due(void)
{
	if (milliseconds_until(loop.next_flush) == 0)
		flush(true);
}

static void
flush_at(int unsent_bytes)
{
	if (publisher_unsent_bytes() < unsent_bytes)
		return;
	flush(true);
	event_loop_serve();
}

void
event_loop_before_transaction(void)
{
	flush_at(loop.frame_target - loop.frame_target / TRANSACTION_SHARE_OF_FRAME);
}

void
event_loop_enqueue(const Record *record)
{
	Assert(MyWorker.stage == STAGE_RESENDING || MyWorker.stage == STAGE_STREAMING);

	if (unlikely(record->topic->sink_handle == 0))
		watched_topics_note(record);
	if (MyWorker.capture->outboxes != NIL && record->op != OP_SCHEMA_CHANGE &&
		capture_is_outbox(MyWorker.capture, record_table(record)))
		sent_events_add(&MyPipeline->sent, record);

	/* The failure must be raised now, before a barrier or a boundary can pass the record. */
	if (!publisher_enqueue_record(record))
		serve();
	delivery_mode_call(after_record, record->event);
	flush_at(loop.frame_target);
}
