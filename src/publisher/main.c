/*
 * main.c
 *		The publisher: the program that a pipeline's worker spawns to talk to Kafka.
 *
 * A background worker that crashes restarts the whole server, so librdkafka and its threads run
 * here, with no access to shared memory. The publisher keeps nothing worth saving: on any doubt it
 * exits or is killed, and its successor starts again from the slot.
 */
#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "publisher/claim.h"
#include "publisher/connector_offset.h"
#include "publisher/delivery.h"
#include "publisher/lanes.h"
#include "publisher/offset_store.h"
#include "publisher/opening.h"
#include "publisher/pacing.h"
#include "publisher/producer.h"
#include "publisher/properties.h"
#include "publisher/registry.h"
#include "publisher/registry_client.h"
#include "publisher/topics.h"
#include "publisher/transaction.h"
#include "publisher/watch.h"

#define IDLE_WAIT_MS 1000

/* Frames that wait for a schema to be registered, or for a commit. */
static Frame *oldest_held = NULL;
static Frame *newest_held = NULL;
static size_t held_bytes = 0;

static void
on_quit(int signal_number)
{
	_exit(1);
}

/*
 * PostgreSQL signals the worker's whole process group. The worker decides what a cancel or a
 * shutdown means; only an immediate one, when it cannot, concerns us.
 */
static void
set_up_signals(void)
{
	sigset_t none;

	(void) signal(SIGINT, SIG_IGN);
	(void) signal(SIGTERM, SIG_IGN);
	(void) signal(SIGHUP, SIG_IGN);
	(void) signal(SIGPIPE, SIG_IGN);
	(void) signal(SIGQUIT, on_quit);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Inherited data and WAL files would keep their disk space after the server removes them. */
static void
let_go_of_server_files(void)
{
	DIR *descriptors = opendir("/dev/fd");
	const struct dirent *entry;

	if (descriptors == NULL || chdir("/") != 0)
		fail(FAILURE_KAFKA, "the publisher could not close the files it inherited");
	while ((entry = readdir(descriptors)) != NULL)
	{
		int descriptor = (int) strtol(entry->d_name, NULL, 10);

		if (descriptor > STDERR_FILENO && descriptor != dirfd(descriptors))
			close(descriptor);
	}
	closedir(descriptors);
}

/* Left alone, glibc returns each frame and batch to the kernel and faults the next one in. */
static void
keep_freed_memory(void)
{
#ifdef __GLIBC__
	mallopt(M_MMAP_THRESHOLD, 4 * 1024 * 1024);
	mallopt(M_TRIM_THRESHOLD, 16 * 1024 * 1024);
#endif
}

/* Returns the queue limit. */
static size_t
configure(void)
{
	struct pollfd source = {.fd = PUBLISHER_SOCKET, .events = POLLIN};
	ConfigureFrame configuration;
	const char *properties;
	Frame *frame;

	while ((frame = channel_receive()) == NULL)
		(void) poll(&source, 1, -1);
	properties = frame_unpack(frame, &configuration, sizeof(configuration));
	if (frame->header.type != FRAME_CONFIGURE || configuration.protocol_version != PROTOCOL_VERSION)
		fail(FAILURE_PROTOCOL, "the publisher is from another release than the loaded library");
	claim_identify_server(configuration.server_pid, configuration.server_started);
	transaction_set_id(configuration.transactional_id);
	properties_read((Span){properties, frame->header.length - sizeof(configuration)});
	lanes_start(configuration.max_producers);
	free(frame);
	return configuration.queue_limit;
}

static void
act_on(Frame *frame)
{
	switch (frame->header.type)
	{
		case FRAME_RECORDS:
		case FRAME_BARRIER:
			delivery_submit(frame);
			return;
		case FRAME_SCHEMA:
			registry_declare(frame);
			return;
		case FRAME_REGISTRY:
			registry_client_configure(frame);
			break;
		case FRAME_PROBE_REGISTRY:
			registry_inspect();
			break;
		case FRAME_PROBE_TRANSACTIONS:
			transaction_inspect();
			break;
		case FRAME_TOPIC:
			topic_declare(frame);
			break;
		case FRAME_PROBE_TOPIC:
			topic_inspect(frame);
			break;
		case FRAME_READ_OFFSET:
			offset_store_read(frame);
			break;
		case FRAME_READ_CONNECTOR_OFFSET:
			connector_offset_read(frame);
			break;
		case FRAME_ROLL_CALL:
			watch_call_roll(frame);
			break;
		case FRAME_FENCE:
			offset_store_take_over();
			break;
		case FRAME_WRITE_OFFSET:
			offset_store_write(frame);
			break;
		default:
			fail(FAILURE_PROTOCOL, "a frame has the unknown type %u", frame->header.type);
	}
	free(frame);
}

static void
hold(Frame *frame)
{
	*(oldest_held ? &newest_held->next : &oldest_held) = frame;
	newest_held = frame;
	held_bytes += sizeof(Frame) + frame->header.length;
}

static Frame *
release_oldest(void)
{
	Frame *frame = oldest_held;

	oldest_held = frame->next;
	frame->next = NULL;
	held_bytes -= sizeof(Frame) + frame->header.length;
	return frame;
}

/*
 * Returns whether there was a frame. Reading goes on while the registry is away, so that the offset
 * can record what Kafka has, and a restart does not repeat it.
 */
static bool
take_frame(bool has_room)
{
	bool must_hold = registry_is_busy() || transaction_is_ending();
	Frame *frame = NULL;

	if (oldest_held != NULL && !must_hold)
		frame = release_oldest();
	else if (has_room)
		frame = channel_receive();

	if (frame == NULL)
		return false;
	if (must_hold && (frame->header.type != FRAME_WRITE_OFFSET || transactions_are_used()))
		hold(frame);
	else
		act_on(frame);
	return true;
}

int
main(void)
{
	struct stat input;
	size_t queue_limit;

	if (fstat(PUBLISHER_SOCKET, &input) != 0 || !S_ISSOCK(input.st_mode))
	{
		(void) fprintf(stderr, "%s is started by PostgreSQL, not by hand\n", PUBLISHER_PROGRAM);
		return 1;
	}
	set_up_signals();
	let_go_of_server_files();
	keep_freed_memory();
	pacing_exempt_this_thread();
	queue_limit = configure();

	for (;;)
	{
		/* Not reading is what makes the worker wait. */
		bool has_room = delivery_queued_bytes() + held_bytes < transaction_queue_limit(queue_limit);
		bool took_frame = take_frame(has_room);

		if (transaction_is_ending() && !(took_frame && delivery_awaits_reports()))
			transaction_go_on_ending();
		else if (opening_is_awaited() && !took_frame)
			producer_hurry(has_room);
		else
			producer_serve(took_frame ? 0 : IDLE_WAIT_MS, has_room);
	}
}
