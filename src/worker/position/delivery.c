/*
 * delivery.c
 *		The two delivery modes: how each decides how far a checkpoint may go.
 *
 * Under at_least_once, records are sent as they come, and each flush ends with a barrier that names
 * a WAL position. The publisher acknowledges a barrier once Kafka has every record before it. A
 * checkpoint follows behind, and stores the last position that has been acknowledged.
 *
 * Under exactly_once, a checkpoint commits a Kafka transaction, with every record that has been
 * released to the publisher and an offset that must describe exactly those. So it may be taken only
 * at a boundary: a place where no database transaction is partly enqueued, and where each
 * snapshot's cursor says just which of its rows are. The records since the last boundary are
 * pending. We hold them back until the next boundary, so that a checkpoint can be taken at the last
 * one at any time. If they grow too large for that, they start a Kafka transaction of their own,
 * which cannot be committed until the next boundary. Only such a transaction is ever split, and
 * only if the brokers would otherwise abort it for its age.
 */
#include "postgres.h"

#include "common/event_id.h"
#include "kafka_client/publisher_conn.h"
#include "shmem/shared.h"
#include "worker/core/delivery_mode.h"
#include "worker/core/event_loop.h"
#include "worker/position/checkpoint.h"
#include "worker/position/delivery.h"

/*
 * How long an exiting worker waits for Kafka, which only saves duplicates. Shutdown, DROP DATABASE
 * and a checkpoint that invalidates the slot all wait for the worker meanwhile, so this is short.
 */
#define FINISH_DELIVERY_MS 1500

/* Pending records are held back up to this many bytes. */
#define HOLD_LIMIT (1024 * 1024)

/*
 * A snapshot may prevent a boundary for a quarter of Kafka's transaction timeout, and a database
 * transaction for half. The snapshot gives way first, so that it does not use up the other's time.
 */
#define SNAPSHOT_TIMEOUT_DIVISOR 4
#define TRANSACTION_TIMEOUT_DIVISOR 2

static const BackfillCallbacks *backfills = NULL;

/* The state of exactly_once. */
static struct
{
	SettledPosition boundary;	/* the last one */
	bool at_boundary;			/* no record after it has been released */
	EventPosition last_event;	/* the last to have been enqueued */
	Instant sending_since;		/* when pending records began to be released; 0 if they are held */
	Instant snapshot_since;		/* since when a snapshot has prevented a boundary, or 0 */
	XLogRecPtr isolated_commit; /* this database transaction shares no Kafka transaction */
} kafka_txn;

/* Returns the position, or an earlier one if a backfill needs the WAL from there read again. */
static WalPosition
limited_by_backfills(const WalPosition *position)
{
	const WalPosition *limit = backfills->slot_limit();

	return limit != NULL && limit->lsn < position->lsn ? *limit : *position;
}

static bool
is_worth_waiting(Instant deadline)
{
	return !publisher->gone && publisher->health != KAFKA_UNREACHABLE &&
		   milliseconds_until(deadline) > 0;
}

/* ---- at_least_once ---- */

static void
enqueue_barrier(void)
{
	publisher_enqueue_barrier(&MyWorker.decoded);
}

static const SettledPosition *
acknowledged_position(void)
{
	static SettledPosition settled;

	settled.position = limited_by_backfills(&publisher->delivered);
	settled.last_event = publisher->last_event;
	return &settled;
}

/*
 * Waits for the outstanding records, and then stores the offset. If half the time has gone, the
 * offset is stored without them, so that it at least says how far delivery did get.
 */
static void
finish_records(Instant deadline)
{
	Instant half_time = milliseconds_from_now(FINISH_DELIVERY_MS / 2);

	for (;;)
	{
		bool time_is_short = milliseconds_until(half_time) == 0;
		bool no_more_to_come = publisher_is_drained() || publisher->failure.kind != 0;

		enqueue_barrier();
		if ((no_more_to_come || time_is_short) && checkpoint_settle() &&
			(no_more_to_come || publisher->registry.waiting))
			return;
		if (!is_worth_waiting(deadline))
			return;
		event_loop_wait_at_exit(milliseconds_until(time_is_short ? deadline : half_time));
	}
}

static const DeliveryMode at_least_once = {
	.before_flush = enqueue_barrier,
	.checkpoint = checkpoint_consider,
	.settled = acknowledged_position,
	.finish = finish_records,
};

/* ---- exactly_once ---- */

static const SettledPosition *
kafka_txn_settled(void)
{
	return kafka_txn.at_boundary ? &kafka_txn.boundary : NULL;
}

static bool
kafka_txn_has_pending(void)
{
	return publisher_records_enqueued() > kafka_txn.boundary.records;
}

/* Whether that part of the transaction timeout has passed since the instant. */
static bool
kafka_txn_is_late(Instant since, int divisor)
{
	return milliseconds_since(since) >= publisher->offset_answer.transaction_timeout_ms / divisor;
}

/* Makes this place the last boundary, and releases the records before it. */
static void
kafka_txn_pass_boundary(void)
{
	publisher_release();
	kafka_txn.boundary = (SettledPosition){limited_by_backfills(&MyWorker.decoded),
										   kafka_txn.last_event, publisher_records_enqueued()};
	kafka_txn.at_boundary = true;
	backfills->write_cursors(checkpoint_cursors());
}

/* Commits what precedes the last boundary, and starts a Kafka transaction with what follows it. */
static void
kafka_txn_send_pending(void)
{
	checkpoint_commit();
	kafka_txn.at_boundary = false;
	publisher_release();
	kafka_txn.sending_since = instant_now();
}

static void
kafka_txn_after_record(EventPosition event)
{
	if (event.commit_lsn != InvalidXLogRecPtr && event_follows(event, kafka_txn.last_event))
		kafka_txn.last_event = event;
	if (publisher_held_bytes() >= HOLD_LIMIT)
		kafka_txn_send_pending();
}

static bool
snapshots_allow_boundary(void)
{
	switch (backfills->boundary_state())
	{
		case SNAPSHOTS_WHOLE:
			break;
		case SNAPSHOTS_MID_CHUNK:
			return false;
		case SNAPSHOTS_PARTLY_ENQUEUED:
			if (kafka_txn.snapshot_since == 0)
				kafka_txn.snapshot_since = instant_now();
			if (!kafka_txn_is_late(kafka_txn.snapshot_since, SNAPSHOT_TIMEOUT_DIVISOR))
				return false;
			backfills->allow_repeats();
			break;
		case SNAPSHOTS_SCAN_LOST:
			/* The next scan would repeat the rows that have been enqueued. Exiting aborts them. */
			ereport(LOG,
					errmsg("pipeline \"%s\" starts again: the pass over a table was cut short",
						   MyWorker.pipeline->name),
					errhidecontext(true));
			worker_exit(WORKER_EXIT_RESTART);
	}
	kafka_txn.snapshot_since = 0;
	return true;
}

/* Marks a boundary, unless a database transaction or a snapshot's rows are partly enqueued. */
static void
kafka_txn_try_boundary(void)
{
	bool is_isolated;

	if (MyWorker.mid_transaction || !snapshots_allow_boundary())
		return;
	is_isolated = kafka_txn.isolated_commit != InvalidXLogRecPtr &&
				  kafka_txn.last_event.commit_lsn == kafka_txn.isolated_commit &&
				  kafka_txn_has_pending();

	/*
	 * A new topic or schema may be rejected, or take long to create. Earlier records need not share
	 * that fate, so they are committed first, as they are before an isolated transaction.
	 */
	if (is_isolated || publisher_holds_declaration())
		checkpoint_commit();
	kafka_txn_pass_boundary();
	if (is_isolated)
		checkpoint_commit();
	kafka_txn.sending_since = 0;
	publisher_hold();
}

/*
 * Commits the part of a database transaction that has been sent, if it is taking so long that the
 * brokers might abort it. The offset names the last event, so still nothing repeats.
 */
static void
kafka_txn_split_if_late(void)
{
	if (kafka_txn.sending_since == 0 || !MyWorker.mid_transaction || !kafka_txn_has_pending() ||
		!kafka_txn_is_late(kafka_txn.sending_since, TRANSACTION_TIMEOUT_DIVISOR))
		return;
	backfills->allow_repeats();
	kafka_txn_pass_boundary();
	kafka_txn_send_pending();
	counter_add(&MyPipeline->transaction_splits, 1);
	ereport(LOG,
			errmsg("pipeline \"%s\" commits part of a database transaction to Kafka",
				   MyWorker.pipeline->name),
			errhint("Raise kafka.transaction.timeout.ms to keep such a transaction whole."),
			errhidecontext(true));
}

/* A split never parts the records of one change, such as a delete and its tombstone. */
static void
kafka_txn_before_event(EventPosition event)
{
	if (kafka_txn.sending_since != 0 &&
		event_change_number(event.ordinal) != event_change_number(kafka_txn.last_event.ordinal))
		kafka_txn_split_if_late();
}

/* An outage is no reason for a split: what times out is sent again whole, and may then fit. */
static void
kafka_txn_reset_timers(void)
{
	if (kafka_txn.sending_since != 0)
		kafka_txn.sending_since = instant_now();
	kafka_txn.snapshot_since = 0;
}

/*
 * Commits what precedes the last boundary. The publisher aborts the rest when its input ends, and
 * we wait for that, since an open transaction would hold consumers up until its timeout.
 */
static void
kafka_txn_finish(Instant deadline)
{
	while (!checkpoint_settle() && !publisher->registry.waiting && is_worth_waiting(deadline))
		event_loop_wait_at_exit(milliseconds_until(deadline));
	publisher_end_output();
	while (!publisher_is_drained() && is_worth_waiting(deadline))
		event_loop_wait_at_exit(milliseconds_until(deadline));
}

static const DeliveryMode exactly_once = {
	.before_event = kafka_txn_before_event,
	.after_record = kafka_txn_after_record,
	.between_changes = kafka_txn_split_if_late,
	.after_wal_record = kafka_txn_try_boundary,
	.before_flush = kafka_txn_try_boundary,
	.before_sleep = checkpoint_commit_if_idle,
	.during_outage = kafka_txn_reset_timers,
	.checkpoint = checkpoint_consider,
	.settled = kafka_txn_settled,
	.finish = kafka_txn_finish,
};

/* ---- Either mode ---- */

void
delivery_register_backfills(const BackfillCallbacks *callbacks)
{
	backfills = callbacks;
}

void
delivery_start(const StoredOffset *start, XLogRecPtr isolated_commit)
{
	Assert(backfills != NULL);
	checkpoint_start(start);
	MyWorker.delivery = &at_least_once;
	if (worker_is_exactly_once())
	{
		MyWorker.delivery = &exactly_once;
		kafka_txn.isolated_commit = isolated_commit;
		publisher_hold();
	}
	worker_enter_stage(STAGE_RESENDING);
}

void
delivery_between_changes(void)
{
	delivery_mode_call(between_changes);
}

/* The flush after the drain comes when nothing is outstanding, so its position counts at once. */
void
delivery_complete(void)
{
	if (!MyWorker.mid_transaction || !worker_is_exactly_once())
		event_loop_drain();
	for (event_loop_flush(); !checkpoint_settle(); event_loop_flush())
		if (!publisher_offset_is_stored())
			event_loop_wait(EVENT_LOOP_IDLE_MS);
}

void
delivery_finish(void)
{
	Assert(MyWorker.stage == STAGE_EXITING);
	if (publisher_socket() != PGINVALID_SOCKET)
	{
		event_loop_wait_at_exit(0);
		delivery_mode_call(finish, milliseconds_from_now(FINISH_DELIVERY_MS));
	}
	publisher_close();

	/* A worker that has not got as far as delivery_start() has no position to keep. */
	if (MyWorker.delivery->settled != NULL)
		checkpoint_finish();
}
