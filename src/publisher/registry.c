/*
 * registry.c
 *		Gets each schema's id before its first record is produced, however long that takes.
 *
 * A request can block, even on a host's name, so it has a thread of its own and the main one goes
 * on reporting. That thread owns "answer" from its start until it sets "answered".
 */
#include <arpa/inet.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "publisher/clock.h"
#include "publisher/delivery.h"
#include "publisher/producer.h"
#include "publisher/registry.h"
#include "publisher/registry_client.h"

#define RETRY_MS 1000
#define SLOW_MS 5000

static uint32_t *ids = NULL;
static uint32_t id_count = 0;

static Frame *pending = NULL; /* its payload is the subject, a NUL and the schema */
static bool asking = false;
static int64_t asked_at;
static bool reported_waiting = false;
static bool rejected = false;

static pthread_t asker;
static atomic_bool answered;
static RegistryAnswer answer;

static void *
ask(void *unused)
{
	const char *subject = pending->payload;

	registry_client_register(subject, subject + strlen(subject) + 1, &answer);
	answered = true;
	producer_wake();
	return NULL;
}

static void
start_asking(void)
{
	answered = false;
	asking = true;
	asked_at = now_ms();
	if (pthread_create(&asker, NULL, ask, NULL) != 0)
		fail(FAILURE_KAFKA, "the publisher could not start a thread");
}

void
registry_declare(Frame *frame)
{
	if (strlen(frame->payload) >= frame->header.length)
		fail(FAILURE_PROTOCOL, "a subject has no schema");
	if (rejected)
	{
		free(frame);
		return;
	}
	registry_client_start();
	pending = frame;
	start_asking();
}

/* The cause comes last, because it may be long enough to be cut. */
static void
describe(char *message, const char *verb, const char *cause)
{
	int length = snprintf(message, MESSAGE_SIZE, "the schema registry %s subject \"%s\": ", verb,
						  pending->payload);

	if (length >= 0 && length < MESSAGE_SIZE)
		(void) snprintf(message + length, MESSAGE_SIZE - length, "%.*s", MESSAGE_SIZE - length - 1,
						cause);
}

/* A NULL cause says that the wait is over. */
static void
report_waiting(const char *cause)
{
	RegistryWaitFrame wait = {cause != NULL};
	char message[MESSAGE_SIZE] = "";

	if (cause != NULL)
		describe(message, "has not taken the schema of", cause);
	if (cause != NULL || reported_waiting)
		channel_send(FRAME_REGISTRY_WAIT, &wait, sizeof(wait), message);
	reported_waiting = cause != NULL;
}

/* What came before is delivered first, so that a resumed pipeline does not repeat it. */
static void
report_rejection(void)
{
	FailureFrame failure = {.kind = FAILURE_SCHEMA};
	char message[MESSAGE_SIZE];

	rejected = true;
	describe(message, "rejects the schema of", answer.cause);
	delivery_halt();
	channel_send(FRAME_FAILURE, &failure, sizeof(failure), message);
}

static void
take_answer(void)
{
	pthread_join(asker, NULL);
	asking = false;
	if (answer.verdict == REGISTRY_IS_SILENT)
	{
		report_waiting(answer.cause);
		return;
	}
	report_waiting(NULL);
	if (answer.verdict == REGISTRY_REJECTS)
		report_rejection();
	else
	{
		ids = must_allocate(realloc(ids, (id_count + 1) * sizeof(uint32_t)));
		ids[id_count++] = answer.id;
	}
	free(pending);
	pending = NULL;
}

bool
registry_is_busy(void)
{
	if (pending == NULL)
		return false;
	if (asking && answered)
		take_answer();
	else if (asking && !reported_waiting && now_ms() - asked_at >= SLOW_MS)
		report_waiting("it does not answer");
	else if (!asking && now_ms() - asked_at >= RETRY_MS)
		start_asking();
	return pending != NULL;
}

void
registry_inspect(void)
{
	RegistryAnswer found;
	ProbeResultFrame finding;

	registry_client_start();
	registry_client_probe(&found);
	finding.usable = found.verdict == REGISTRY_AGREES;
	channel_send(FRAME_PROBE_RESULT, &finding, sizeof(finding),
				 finding.usable ? "it answers" : found.cause);
}

void
registry_fill_in_id(uint32_t handle, Span data)
{
	uint32_t id;

	if (handle == NO_SCHEMA)
		return;
	if (handle > id_count || data.length < WIRE_PREFIX_SIZE)
		fail(FAILURE_PROTOCOL, "a record does not suit schema %u", handle);
	id = htonl(ids[handle - 1]);
	memcpy((char *) data.data + WIRE_PREFIX_SIZE - sizeof(id), &id, sizeof(id));
}
