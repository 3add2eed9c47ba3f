/*
 * event_loop.c
 *		The worker's only wait: on its latch, the publisher's socket and a timer together.
 *
 * PostgreSQL replays a whole transaction inside one call, so this is entered from the sink as well
 * as from the WAL loop. It always reads while it waits to write, or both processes would block.
 */
#include "postgres.h"

#include <sys/socket.h>

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "kafka_client/publisher_conn.h"
#include "shmem/process.h"
#include "worker/core/config_watch.h"
#include "worker/core/event_loop.h"
#include "worker/core/my_pipeline.h"
#include "worker/core/publisher_status.h"
#include "worker/position/checkpoint.h"
#include "worker/position/kafka_txn.h"

/*
 * Both only avoid duplicates. Shutdown, DROP DATABASE and a checkpoint that invalidates the slot
 * all wait for the second, so it is short.
 */
#define FINISH_TRANSACTION_MS 1000
#define FINISH_DELIVERY_MS 1500

/*
 * Records are sent as soon as the WAL runs out. Until then they gather, since each frame wakes the
 * publisher and costs the broker a request or two: until they fill a frame, or until the first
 * pulse after GATHER_MS. The publisher takes whole frames, so a small queue gets smaller ones.
 */
#define SMALLEST_FRAME_TARGET (128 * 1024)
#define LARGEST_FRAME_TARGET (512 * 1024)
#define FRAMES_PER_QUEUE 4
#define GATHER_MS 5

/* The last quarter of a frame is for the transaction under way, as a cut costs a request more. */
#define TRANSACTION_SHARE_OF_FRAME 4

#define PUBLISHER_SILENCE_MS (3 * HEALTH_INTERVAL_MS)

StreamPosition stream_position;

static WaitEventSet *events;
static int socket_event;
static bool mid_resend = false;
static int frame_target;
static Instant next_flush = 0;

void
pump_start(const Pipeline *pipeline, const Options *options)
{
	frame_target = Min(options->max_queue_bytes / FRAMES_PER_QUEUE, LARGEST_FRAME_TARGET);
	frame_target = Max(frame_target, SMALLEST_FRAME_TARGET);
	events = compat_create_wait_event_set(3);
	link_open(pipeline->name, options, rotation_load_client(options),
			  options_transactional_id(options, pipeline->id));
	self_report_publisher(publisher.pid);
	AddWaitEventToSet(events, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
	AddWaitEventToSet(events, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
	socket_event = AddWaitEventToSet(events, WL_SOCKET_READABLE, publisher.socket, NULL, NULL);
}

void
pump_set_mid_resend(bool is_mid_resend)
{
	mid_resend = is_mid_resend;
}

static void
exit_if_outdated(void)
{
	static Instant deadline = 0;
	bool would_repeat = stream_position.mid_transaction || mid_resend;

	if (!self_is_outdated())
		return;
	if (deadline == 0)
		deadline = milliseconds_from_now(FINISH_TRANSACTION_MS);
	if (!would_repeat || publisher.health == KAFKA_UNREACHABLE || publisher.registry.waiting ||
		milliseconds_until(deadline) == 0)
		proc_exit(0);
}

/*
 * Even under a historic snapshot, opening a catalog takes a present one to find its file. That one
 * lasts until the replay ends, and CREATE INDEX CONCURRENTLY on any table would wait for it.
 */
static void
release_snapshot(void)
{
	InvalidateCatalogSnapshot();
}

static void
act_on_news(void)
{
	release_snapshot();
	process_serve_interrupts();
	news_report_figures();
	news_raise_any_failure();
	if (news_report_waits())
		batch_note_outage();
	checkpoint_consider();
	rotation_consider();
	exit_if_outdated();
}

void
pump_serve(void)
{
	link_receive();
	act_on_news();
}

/* Returns whether the socket has something to read. */
static bool
wait_for_events(long timeout_ms)
{
	WaitEvent occurred[3];
	bool readable = false;
	int count;

	release_snapshot();
	ModifyWaitEvent(events, socket_event,
					WL_SOCKET_READABLE | (link_unsent_bytes() > 0 ? WL_SOCKET_WRITEABLE : 0), NULL);
	count = WaitEventSetWait(events, timeout_ms, occurred, lengthof(occurred), PG_WAIT_EXTENSION);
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
	return milliseconds_since(publisher.last_heard) >= PUBLISHER_SILENCE_MS;
}

static void
wait_and_serve(long timeout_ms)
{
	/* A latch that is set all the time hides the socket, so anything outstanding is looked for. */
	if (wait_for_events(timeout_ms) || !link_is_drained() || !link_offset_is_stored() ||
		!news_is_streaming() || publisher.health != KAFKA_REACHABLE || publisher_is_silent())
		link_receive();
	if (publisher_is_silent())
		news_raise_publisher_loss("it has stopped responding");
	act_on_news();
}

void
pump_wait(long timeout_ms)
{
	if (timeout_ms > 0)
		checkpoint_before_sleep();
	wait_and_serve(timeout_ms);
}

void
pump_flush(void)
{
	batch_mark();
	link_put_barrier(&stream_position.decoded);
	for (link_send(); link_unsent_bytes() > 0; link_send())
		wait_and_serve(PUMP_IDLE_MS);
	checkpoint_consider();
	next_flush = milliseconds_from_now(GATHER_MS);
}

void
pump_drain(void)
{
	for (pump_flush(); !link_is_drained();)
		pump_wait(PUMP_IDLE_MS);
}

void
pump_flush_if_due(void)
{
	if (milliseconds_until(next_flush) == 0)
		pump_flush();
}

static void
flush_at(int unsent_bytes)
{
	if (link_unsent_bytes() < unsent_bytes)
		return;
	pump_flush();
	pump_serve();
}

void
pump_before_transaction(void)
{
	flush_at(frame_target - frame_target / TRANSACTION_SHARE_OF_FRAME);
}

void
pump_put(const Record *record)
{
	/* The failure is raised before any boundary can pass the record. */
	if (!link_put_record(record))
		act_on_news();
	batch_note_record(record->event);
	flush_at(frame_target);
}

static bool
is_worth_waiting(Instant deadline)
{
	return !publisher.gone && publisher.health != KAFKA_UNREACHABLE &&
		   milliseconds_until(deadline) > 0;
}

/* What precedes the last boundary is committed. The publisher aborts the rest as it leaves. */
static void
finish_transactions(Instant deadline)
{
	for (link_receive();
		 !checkpoint_settle() && !publisher.registry.waiting && is_worth_waiting(deadline);
		 link_receive())
	{
		link_send();
		(void) wait_for_events(milliseconds_until(deadline));
	}
	(void) shutdown(publisher.socket, SHUT_WR);
	while (!link_is_drained() && is_worth_waiting(deadline))
	{
		(void) WaitLatchOrSocket(NULL, WL_SOCKET_READABLE | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
								 publisher.socket, milliseconds_until(deadline), PG_WAIT_EXTENSION);
		link_receive();
	}
	news_report_figures();
}

static void
finish_delivery(Instant deadline)
{
	Instant half_time = milliseconds_from_now(FINISH_DELIVERY_MS / 2);

	for (;;)
	{
		bool time_is_short = milliseconds_until(half_time) == 0;

		link_receive();
		news_report_figures();
		link_put_barrier(&stream_position.decoded);

		/* If there will be no more, or time is short, the offset says how far we did get. */
		if ((link_is_drained() || publisher.failure.kind != 0 || time_is_short) &&
			checkpoint_settle() &&
			(link_is_drained() || publisher.failure.kind != 0 || publisher.registry.waiting))
			break;
		if (!is_worth_waiting(deadline))
			break;
		link_send();
		(void) wait_for_events(milliseconds_until(time_is_short ? deadline : half_time));
	}
}

void
pump_finish(void)
{
	Instant deadline = milliseconds_from_now(FINISH_DELIVERY_MS);

	if (publisher.socket != PGINVALID_SOCKET && publisher.transactional)
		finish_transactions(deadline);
	else if (publisher.socket != PGINVALID_SOCKET)
		finish_delivery(deadline);
	link_close();
	checkpoint_finish();
}
