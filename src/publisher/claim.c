/*
 * claim.c
 *		Decides which of several writers of the offset has the pipeline, so that only one runs it.
 *
 * Each publisher takes a term that is greater than those of the offsets that it has found, and
 * names it in a header of every offset that it writes. That header is its claim. The pipeline
 * belongs to the greatest epoch, within that to the greatest term, and within that to the writer
 * whose record is first in the topic. Every reader of the topic reaches the same result, with no
 * clock. A request that a dead publisher left in a proxy or in a frozen broker is therefore
 * recognised whenever it arrives: its term is no greater than that of the publisher's successor.
 *
 * A publisher reads every record that follows the offset which it found. It sends no event until it
 * has read its own first offset back with no better claim before it, and it exits as soon as a
 * better one comes after it.
 *
 * That leaves one server running the pipeline, but it would be the one that started last. So a
 * server that might be a copy first makes a roll call: it writes calls under a key of their own,
 * and a publisher that has the pipeline answers them. An idle pipeline thus need not write anything
 * to show that it is alive.
 *
 * Once our claim is confirmed, a thread does the reading and answering, since the main one
 * may be held up for longer than a roll call lasts. Calls and answers have a producer of their own,
 * because the first may be in the middle of a Kafka transaction, or not yet entitled to begin one.
 */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "publisher/claim.h"
#include "publisher/client.h"
#include "publisher/clock.h"
#include "publisher/delivery.h"
#include "publisher/health.h"
#include "publisher/offset_json.h"

#define FNV_PRIME UINT64_C(0x100000001B3)
#define CLAIM_TEXT_SIZE 96

/* Calls are repeated for the sake of a publisher that is just starting or reconnecting. */
#define CALLS 5
#define CALL_INTERVAL_MS 1000
#define CALL_LOST_MS 5000

#define CALL_KEY_SUFFIX ".roll_call"
#define CALL "{\"call\":\"%" PRIu64 "\"}"
#define ANSWER "{\"answer\":\"%" PRIu64 "\"}"
#define CALL_PREFIX "{\"call\":\""
#define CALL_SIZE 64

#define BRIEF_POLL_MS 10
#define IDLE_POLL_MS 10000
#define CLAIM_LOST_MS 30000

/* These do not change once the thread has started. */
static Claim found_claim; /* that of the offset which we found */
static Claim our_claim;	  /* its term is 0 until our first offset */

/* This belongs to the main thread until our claim is confirmed, and then to the other. */
static struct
{
	rd_kafka_t *consumer;
	rd_kafka_topic_t *topic;
	const char *offset_key;
	char *call_key;

	rd_kafka_conf_t *caller_conf;
	rd_kafka_t *caller; /* the producer of calls and answers; NULL until one is needed */
} follower;

/* Leaves the line empty if the file cannot be read. */
static void
read_first_line(const char *path, char *line, int size)
{
	FILE *file = fopen(path, "r");

	if (file == NULL || fgets(line, size, file) == NULL)
		line[0] = '\0';
	if (file != NULL)
		(void) fclose(file);
}

/*
 * Returns a number that is equal for servers that can see each other's process ids, which takes the
 * same boot of a kernel and the same namespace. Where the system does not name those, each start of
 * a server counts as a host of its own.
 */
static uint64_t
identify_host(uint64_t server_started)
{
	char boot[64];
	struct stat namespace;
	uint64_t host;

	read_first_line("/proc/sys/kernel/random/boot_id", boot, sizeof(boot));
	if (boot[0] == '\0' || stat("/proc/self/ns/pid", &namespace) != 0)
		return server_started;
	host = namespace.st_ino;
	for (const char *next = boot; *next != '\0'; next++)
		host = (host ^ (unsigned char) *next) * FNV_PRIME;
	return host;
}

/*
 * Reads the claim in an offset's header. A header that cannot be read counts as none, which gives
 * term 0. Whatever follows its four numbers is ignored, so that a later release may add more.
 */
static Claim
read_claim(const rd_kafka_message_t *message, uint32_t epoch)
{
	Claim claim = {.epoch = epoch};
	uint64_t *fields[] = {&claim.term, &claim.writer, &claim.host, &claim.server_pid};
	char text[CLAIM_TEXT_SIZE] = "";
	const char *next = text;
	rd_kafka_headers_t *headers;
	const void *value;
	size_t size;

	if (rd_kafka_message_headers(message, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR &&
		rd_kafka_header_get_last(headers, CLAIM_HEADER, &value, &size) ==
			RD_KAFKA_RESP_ERR_NO_ERROR &&
		value != NULL)
		memcpy(text, value, size < sizeof(text) ? size : sizeof(text) - 1);
	for (size_t i = 0; i < sizeof(fields) / sizeof(fields[0]); i++)
	{
		char *end;

		if (*next < '0' || *next > '9')
			return (Claim){.epoch = epoch};
		*fields[i] = strtoull(next, &end, 10);
		next = *end == '-' ? end + 1 : end;
	}

	/* Terms must not wrap around, and kill() gives other meanings to what is not a process id. */
	if (claim.term > INT64_MAX || claim.server_pid == 0 || claim.server_pid > INT32_MAX)
		return (Claim){.epoch = epoch};
	return claim;
}

static bool
message_has_key(const rd_kafka_message_t *message, const char *key)
{
	return message->key_len == strlen(key) && memcmp(message->key, key, message->key_len) == 0;
}

/* Reads a message of the offset topic. Returns false if its key is not our pipeline's. */
bool
claim_read_record(const rd_kafka_message_t *message, OffsetRecord *record)
{
	if (!message_has_key(message, follower.offset_key))
		return false;
	memset(record, 0, sizeof(*record));
	if (message->payload == NULL)
		record->search = OFFSET_ABSENT;
	else if (!offset_from_json(message->payload, message->len, &record->offset))
		record->search = OFFSET_UNREADABLE;
	else
	{
		record->search = OFFSET_FOUND;
		record->claim = read_claim(message, record->offset.source.epoch);
	}
	return true;
}

/* Compares by epoch and then by term, with a result like that of strcmp(). */
static int
claim_compare(const Claim *a, const Claim *b)
{
	if (a->epoch != b->epoch)
		return a->epoch < b->epoch ? -1 : 1;
	return (a->term > b->term) - (a->term < b->term);
}

/* Returns whether a record's writer had already lost the pipeline to that of an earlier record. */
bool
claim_is_late(const Claim *claim, const Claim *earlier)
{
	return claim->term != 0 && earlier->term != 0 && claim->writer != earlier->writer &&
		   claim_compare(claim, earlier) <= 0;
}

/*
 * A zombie has exited too. It stays listed until it is reaped, which in a container may be never.
 */
static bool
has_exited(pid_t pid)
{
	char path[32];
	char status[128];
	const char *name_end;

	if (kill(pid, 0) != 0)
		return errno == ESRCH;
	(void) snprintf(path, sizeof(path), "/proc/%d/stat", (int) pid);
	read_first_line(path, status, sizeof(status));
	name_end = strrchr(status, ')');
	return name_end != NULL && strncmp(name_end, ") Z", 3) == 0;
}

/* Returns false only if the claim is this server's, or its server is known to have stopped. */
static bool
may_be_rival(const Claim *claim)
{
	if (claim->term == 0 || claim->host != our_claim.host)
		return true;
	return claim->server_pid != our_claim.server_pid && !has_exited((pid_t) claim->server_pid);
}

/* In a list of threads, those of the follower's consumer would otherwise pass for a producer's. */
static rd_kafka_resp_err_t
name_thread(rd_kafka_t *client, rd_kafka_thread_type_t type, const char *name, void *opaque)
{
	(void) pthread_setname_np(pthread_self(), "rdk:follower");
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t
name_threads(rd_kafka_t *client, const rd_kafka_conf_t *conf, void *opaque, char *problem,
			 size_t problem_size)
{
	return rd_kafka_interceptor_add_on_thread_start(client, "names", name_thread, NULL);
}

/* Starts a consumer that can wait at the end of the topic for ever, at little cost. */
static rd_kafka_t *
start_consumer(void)
{
	rd_kafka_conf_t *conf = client_user_conf();

	(void) rd_kafka_conf_interceptor_add_on_new(conf, "names", name_threads, NULL);

	/* A broker answers a fetch as soon as it has a record, so a long wait delays nothing. */
	client_set(conf, "fetch.wait.max.ms", "2000");
	client_set(conf, "socket.timeout.ms", "10000");

	/* After an outage, the consumer must be back before a rival's roll call has ended. */
	client_set(conf, "reconnect.backoff.ms", "100");
	client_set(conf, "reconnect.backoff.max.ms", "1000");

	/* The topic may have been deleted and created again. */
	client_set(conf, "auto.offset.reset", "earliest");
	return client_start_consumer(conf, "read_uncommitted");
}

/*
 * Prepares to follow the offset topic. This comes before the search for the offset, so that the
 * consumer connects meanwhile. The key is not copied.
 */
void
claim_start(const char *topic_name, const char *key)
{
	AssertStage(STAGE_CONFIGURED);
	our_claim.host = identify_host(publisher.configuration.server_started);
	our_claim.server_pid = publisher.configuration.server_pid;
	if (getentropy(&our_claim.writer, sizeof(our_claim.writer)) != 0)
		fail(FAILURE_KAFKA, "the publisher could not get a random number");

	follower.consumer = start_consumer();
	follower.topic = must_allocate(rd_kafka_topic_new(follower.consumer, topic_name, NULL));
	follower.offset_key = key;
	if (asprintf(&follower.call_key, "%s" CALL_KEY_SUFFIX, key) < 0)
		(void) must_allocate(NULL);

	follower.caller_conf = client_user_conf();
	client_set(follower.caller_conf, "linger.ms", "0");
	client_set(follower.caller_conf, "compression.type", "none"); /* which no broker refuses */
	client_set(follower.caller_conf, "message.timeout.ms", "5000");
	client_set(follower.caller_conf, "allow.auto.create.topics", "false");
}

/* Follows the topic from where it ended when the offset was found, which had the given claim. */
void
claim_follow_from(int64_t position, const Claim *found)
{
	Assert(follower.topic != NULL);
	found_claim = *found;
	if (rd_kafka_consume_start(follower.topic, OFFSET_PARTITION, position) != 0)
		fail(FAILURE_KAFKA, "could not follow topic \"%s\": %s",
			 rd_kafka_topic_name(follower.topic), rd_kafka_err2str(rd_kafka_last_error()));
}

/*
 * Returns the topic's next record, or NULL if none has come. Only a missing right to read is a
 * failure, since librdkafka recovers from other errors by itself.
 */
static rd_kafka_message_t *
next_message(int timeout_ms)
{
	rd_kafka_message_t *message = rd_kafka_consume(follower.topic, OFFSET_PARTITION, timeout_ms);

	(void) rd_kafka_poll(follower.consumer, 0);
	if (follower.caller != NULL)
		(void) rd_kafka_poll(follower.caller, 0);
	if (message == NULL || message->err == RD_KAFKA_RESP_ERR_NO_ERROR)
		return message;
	if (message->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
		channel_post_failure(FAILURE_KAFKA,
							 "could not read the offset topic: authorization failed");
	rd_kafka_message_destroy(message);
	return NULL;
}

/*
 * Produces a call or an answer, and does not wait for its delivery. One that is lost does no harm,
 * because calls are repeated until they have been read back.
 */
static void
send_call(const char *text)
{
	char problem[MESSAGE_SIZE];

	if (follower.caller == NULL)
		follower.caller =
			client_new(RD_KAFKA_PRODUCER, rd_kafka_conf_dup(follower.caller_conf), problem);
	if (follower.caller == NULL)
	{
		channel_post_failure(FAILURE_KAFKA, problem);
		return;
	}
	(void) rd_kafka_producev(follower.caller, RD_KAFKA_V_TOPIC(rd_kafka_topic_name(follower.topic)),
							 RD_KAFKA_V_PARTITION(OFFSET_PARTITION),
							 RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
							 RD_KAFKA_V_KEY(follower.call_key, strlen(follower.call_key)),
							 RD_KAFKA_V_VALUE((void *) text, strlen(text)), RD_KAFKA_V_END);
}

/* Leaves the text empty unless the message is a call or an answer. */
static void
read_call(const rd_kafka_message_t *message, char text[CALL_SIZE])
{
	memset(text, 0, CALL_SIZE);
	if (message_has_key(message, follower.call_key) && message->payload != NULL &&
		message->len < CALL_SIZE)
		memcpy(text, message->payload, message->len);
}

/*
 * Makes a roll call, and returns whether another publisher has the pipeline.
 *
 * We count only the calls that we have read back, so that an outage is never taken for the absence
 * of a rival. A publisher of release 0.1 does not answer, but it shows itself by storing offsets
 * without a claim. It takes two of those, because a dead one may have had one still on its way.
 */
static bool
rival_answers(void)
{
	char call[CALL_SIZE];
	char answer[CALL_SIZE];
	int64_t next_call = 0;
	bool is_awaited = false;
	bool answered = false;
	int calls_read = 0;
	int unclaimed_offsets = 0;
	bool offset_changed = false;

	(void) snprintf(call, sizeof(call), CALL, our_claim.writer);
	(void) snprintf(answer, sizeof(answer), ANSWER, our_claim.writer);
	while (!answered && calls_read < CALLS)
	{
		rd_kafka_message_t *message;
		char text[CALL_SIZE];
		OffsetRecord record;

		if (now_ms() >= next_call)
		{
			send_call(call);
			if (!is_awaited)
				health_note_awaited_topic(rd_kafka_topic_name(follower.topic));
			is_awaited = true;
			next_call = now_ms() + CALL_LOST_MS;
		}
		delivery_wait(0, false);
		if ((message = next_message(BRIEF_POLL_MS)) == NULL)
			continue;
		read_call(message, text);
		if (claim_read_record(message, &record))
		{
			unclaimed_offsets += record.claim.term == 0;
			offset_changed |= claim_compare(&record.claim, &found_claim) > 0;
		}
		answered = strcmp(text, answer) == 0 || unclaimed_offsets > 1;
		if (is_awaited && strcmp(text, call) == 0)
		{
			calls_read++;
			is_awaited = false;
			health_note_awaited_topic(NULL);
			next_call = now_ms() + CALL_INTERVAL_MS;
		}
		rd_kafka_message_destroy(message);
	}
	health_note_awaited_topic(NULL);

	/* The term that we would take may not be the greatest, so the next worker must start over. */
	if (!answered && offset_changed)
		fail(FAILURE_KAFKA, "the offset changed while the pipeline was starting");
	return answered;
}

/*
 * Acts on FRAME_ROLL_CALL. No call is needed if the offset's writer is known to be gone. Nor is one
 * made for an offset that names no writer, unless the pipeline is being adopted.
 */
void
claim_call_roll(const Frame *frame)
{
	RollCallFrame request;
	ProbeResultFrame result = {.usable = true};

	AssertStage(STAGE_UNFENCED | STAGE_OFFSET_KNOWN);
	(void) frame_unpack(frame, &request, sizeof(request));
	if ((found_claim.term != 0 || request.is_adoption) && may_be_rival(&found_claim))
		result.usable = !rival_answers();
	channel_send(FRAME_PROBE_RESULT, &result, sizeof(result));
}

/* Makes our claim, and returns it as the value of CLAIM_HEADER for every offset that we write. */
const char *
claim_make(uint32_t epoch, uint64_t term)
{
	static char text[CLAIM_TEXT_SIZE];

	AssertStage(STAGE_OFFSET_KNOWN);
	our_claim.epoch = epoch;
	our_claim.term = term;
	(void) snprintf(text, sizeof(text), "%" PRIu64 "-%" PRIu64 "-%" PRIu64 "-%" PRIu64, term,
					our_claim.writer, our_claim.host, our_claim.server_pid);
	return text;
}

/* Has the main thread exit, because this record's writer has the pipeline. */
static void
give_way(const OffsetRecord *record)
{
	char detail[MESSAGE_SIZE];

	(void) snprintf(detail, sizeof(detail),
					"another server has written the offset, in epoch %u, from data directory "
					"\"%.256s\"",
					record->claim.epoch, record->offset.source.directory);
	channel_post_failure(
		FAILURE_DISPLACED,
		record->search == OFFSET_FOUND
			? detail
			: "something else has written the offset, in a form that cannot be read");
}

/*
 * Returns whether another writer's record, which follows our first, takes the pipeline from us.
 *
 * A writer with the same term as ours has lost, since our record came first, and it will write no
 * second offset. If it does, it has never seen ours, as when the topic was emptied in between.
 */
static bool
displaces_us(const OffsetRecord *record)
{
	static uint64_t last_equal = 0;
	int order = claim_compare(&record->claim, &our_claim);

	if (order == 0 && record->claim.writer != last_equal)
	{
		last_equal = record->claim.writer;
		return false;
	}
	return order >= 0 || record->search == OFFSET_UNREADABLE;
}

/*
 * Answers a call, and reacts to an offset that is not ours. If that does not displace us, the
 * worker must store its offset again, so that the newest record is ours. If it has our epoch and no
 * claim, only its content can tell whose it is, so the worker gets that too.
 */
static void
act_on_message(const rd_kafka_message_t *message)
{
	char text[CALL_SIZE];
	OffsetRecord record;

	read_call(message, text);
	if (strncmp(text, CALL_PREFIX, strlen(CALL_PREFIX)) == 0)
	{
		uint64_t writer = strtoull(text + strlen(CALL_PREFIX), NULL, 10);

		(void) snprintf(text, sizeof(text), ANSWER, writer);
		send_call(text);
	}
	if (!claim_read_record(message, &record) || record.claim.writer == our_claim.writer)
		return;
	if (displaces_us(&record))
		give_way(&record);
	else if (record.claim.term == 0 && record.claim.epoch == our_claim.epoch)
		channel_post_overwritten(&record.offset);
	else
		channel_post_overwritten(NULL);
}

static void *
follow_for_ever(void *unused)
{
	for (;;)
	{
		rd_kafka_message_t *message = next_message(IDLE_POLL_MS);

		if (message == NULL)
			continue;
		act_on_message(message);
		rd_kafka_message_destroy(message);
	}
	return NULL;
}

/*
 * Reads one record, and returns whether it is our first offset. If a claim as good as ours comes
 * before that, we have lost. But it may be a late write of our own predecessor, so we do not report
 * a rival, and leave it to the next worker to decide.
 */
static bool
reads_own_claim(void)
{
	rd_kafka_message_t *message = next_message(BRIEF_POLL_MS);
	OffsetRecord record;
	bool is_offset;

	if (message == NULL)
		return false;
	is_offset = claim_read_record(message, &record);
	rd_kafka_message_destroy(message);
	if (is_offset && record.claim.writer == our_claim.writer)
		return true;
	if (is_offset && claim_compare(&record.claim, &our_claim) >= 0)
		fail(FAILURE_KAFKA, "the offset changed while the pipeline was starting");
	return false;
}

/* Follows our first offset. Returns once its claim is known to have won, and otherwise exits. */
void
claim_confirm(void)
{
	int64_t deadline;

	AssertStage(STAGE_STREAMING | STAGE_COMMITTING);
	while (publisher.awaited_reports > 0)
		delivery_hurry(false);

	/* If the offset has failed, so has its Kafka transaction, and the commit will report why. */
	if (!delivery_is_complete())
		return;

	deadline = now_ms() + CLAIM_LOST_MS;
	health_note_awaited_topic(rd_kafka_topic_name(follower.topic));
	while (!reads_own_claim())
	{
		delivery_wait(0, false);
		if (now_ms() >= deadline)
			fail(FAILURE_KAFKA, "could not read the offset back from topic \"%s\"",
				 rd_kafka_topic_name(follower.topic));
	}
	health_note_awaited_topic(NULL);
	(void) must_start_thread(follow_for_ever);
}
