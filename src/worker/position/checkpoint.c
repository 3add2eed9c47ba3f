/*
 * checkpoint.c
 *		Moves the offset, and then the slot, over what Kafka has acknowledged.
 *
 * A checkpoint has three steps, in this order: Kafka acknowledges the events, Kafka acknowledges
 * the offset, and the slot is confirmed. So the slot is never ahead of the offset. Nor, even after
 * a crash, is it behind the offset's slot_lsn, which is a position that had been saved to disk.
 * Whatever stops us, the next worker finds the slot between the two, and reconcile.c can take
 * anything else for someone else's doing.
 *
 * Under exactly_once the first two steps are one Kafka transaction, and several checkpoints may be
 * under way. With offset.storage=none the second step is left out.
 */
#include "postgres.h"

#include "replication/slot.h"

#include "kafka_client/publisher_conn.h"
#include "shmem/crash_counter.h"
#include "worker/core/delivery_mode.h"
#include "worker/core/state.h"
#include "worker/position/checkpoint.h"
#include "worker/position/identity.h"
#include "worker/position/receipts.h"
#include "worker/position/slot.h"

#define CHECKPOINT_INTERVAL_MS 1000

/* The time between Kafka transactions while the worker has more to do. */
#define BUSY_COMMIT_INTERVAL_MS 250

/* Saving the slot costs fsyncs, during which nothing is published. */
#define SAVE_INTERVAL_MS 10000

static struct
{
	bool stores_offset;
	StoredOffset offset;	  /* that of the latest checkpoint to have begun */
	uint64 records;			  /* how many records have been committed once that one is complete */
	bool in_progress;		  /* that checkpoint has yet to confirm the slot */
	XLogRecPtr confirmed_lsn; /* that of the latest checkpoint to be complete */
	XLogRecPtr saved_lsn;	  /* the slot's position on disk, or the spool's start */
	bool has_spool;
	uint64 completed;

	Instant next_checkpoint;
	Instant next_commit; /* counts instead, if the checkpoint would commit records */
	Instant next_save;
} checkpoint;

void
checkpoint_start(const StoredOffset *start)
{
	Assert(MyWorker.stage == STAGE_PREPARING);
	Assert(MyReplicationSlot->data.confirmed_flush >= start->position.lsn);
	checkpoint.stores_offset = options_offset_topic(MyWorker.options) != NULL;
	checkpoint.offset = *start;
	checkpoint.offset.cursors.count = 0;
	checkpoint.confirmed_lsn = start->position.lsn;
	checkpoint.saved_lsn = start->slot_lsn;
	checkpoint.next_save = milliseconds_from_now(SAVE_INTERVAL_MS);
}

void
checkpoint_note_spool_start(XLogRecPtr lsn)
{
	checkpoint.has_spool = !XLogRecPtrIsInvalid(lsn);
	if (checkpoint.has_spool)
		checkpoint.saved_lsn = lsn;
}

uint64
checkpoint_count(void)
{
	return checkpoint.completed;
}

OffsetCursors *
checkpoint_cursors(void)
{
	return &checkpoint.offset.cursors;
}

static bool
would_commit_records(const SettledPosition *settled)
{
	return settled->records > checkpoint.records;
}

/*
 * Whether a checkpoint would achieve anything. Decoding starts at restart_lsn, so for a while the
 * settled position lies behind the offset, which must not follow it back.
 */
static bool
is_needed(const SettledPosition *settled)
{
	return settled->position.lsn > checkpoint.offset.position.lsn ||
		   event_follows(settled->last_event, checkpoint.offset.last_event) ||
		   would_commit_records(settled) || publisher->must_store_again;
}

/* Whether its interval has passed, or a checkpoint would release a caller of cdc_wait(). */
static bool
is_due(const SettledPosition *settled, Instant now)
{
	XLogRecPtr awaited = pg_atomic_read_u64(&MyPipeline->awaited_lsn);

	if (checkpoint.offset.position.lsn < awaited && awaited <= settled->position.lsn)
		return true;
	return now >=
		   (would_commit_records(settled) ? checkpoint.next_commit : checkpoint.next_checkpoint);
}

/* The last step of a checkpoint. Kafka has an offset at this position. */
static void
confirm(XLogRecPtr lsn)
{
	checkpoint.confirmed_lsn = lsn;
	checkpoint.completed++;
	receipts_issue(lsn);
	crash_counter_advance(lsn);
	worker_report_known_lsn(lsn);
	slot_confirm(lsn);
	ConditionVariableBroadcast(&shared->progress);
}

static void
confirm_if_stored(void)
{
	if (!checkpoint.in_progress)
		return;
	if (publisher_offset_is_stored())
	{
		checkpoint.in_progress = false;
		confirm(checkpoint.offset.position.lsn);
	}

	/*
	 * Under exactly_once, what counts as delivered is the position of the last offset that was
	 * committed. The slot follows that, as a busy worker may always have a later one under way.
	 */
	else if (worker_is_exactly_once() && publisher->delivered.lsn > checkpoint.confirmed_lsn)
		confirm(publisher->delivered.lsn);
}

static void
begin(const SettledPosition *settled)
{
	StoredOffset *offset = &checkpoint.offset;

	if (settled->position.lsn > offset->position.lsn)
		offset->position = settled->position;
	if (event_follows(settled->last_event, offset->last_event))
		offset->last_event = settled->last_event;
	offset->slot_lsn = checkpoint.saved_lsn;

	/*
	 * Once Kafka has the offset, no later worker will see these outbox rows again, so their
	 * receipts go first. Under exactly_once they cannot: the rows arrive only with the offset.
	 */
	if (!worker_is_exactly_once())
		receipts_issue(offset->position.lsn);
	checkpoint.in_progress = true;
	checkpoint.records = settled->records;
	checkpoint.next_checkpoint = milliseconds_from_now(CHECKPOINT_INTERVAL_MS);
	checkpoint.next_commit = milliseconds_from_now(BUSY_COMMIT_INTERVAL_MS);
	if (checkpoint.stores_offset)
	{
		publisher_enqueue_offset(offset);
		publisher_send();
	}
	confirm_if_stored();
}

static void
save_slot(void)
{
	if (!checkpoint.has_spool && checkpoint.saved_lsn != MyReplicationSlot->data.confirmed_flush)
		checkpoint.saved_lsn = slot_save();
}

/*
 * Our offset has been overwritten by a record that names no writer, as those of release 0.1 do not.
 * Only its content can tell whose it is, so it gets the checks that a starting worker makes.
 */
static void
check_suspect_offset(void)
{
	StoredOffset suspect = publisher->overwritten.offset;
	bool is_behind = suspect.position.lsn < checkpoint.confirmed_lsn;
	const char *difference;

	/* Whoever sets the position back cannot know the WAL record that belongs to it. */
	if (is_behind)
		suspect.position.record_start = InvalidXLogRecPtr;
	difference = identity_check(&suspect, checkpoint.offset.source.epoch);
	if (difference != NULL)
	{
		/* An exiting worker would otherwise store one more offset, over the other server's. */
		publisher_close();
		worker_raise_identity_changed(
			psprintf("another server has written the offset: %s", difference));
	}
	if (is_behind)
		ereport(
			WARNING,
			errmsg("pipeline \"%s\" stores its offset again, which was set back to %X/%X",
				   MyWorker.pipeline->name, LSN_FORMAT_ARGS(suspect.position.lsn)),
			errhint("Delivered changes cannot be replayed. cdc_snapshot() sends every row again."),
			errhidecontext(true));
	publisher_dismiss_overwrite();
}

void
checkpoint_consider(void)
{
	Instant now = instant_now();
	const SettledPosition *settled;

	if (unlikely(publisher->overwritten.is_suspect))
		check_suspect_offset();
	confirm_if_stored();
	if (now >= checkpoint.next_save)
	{
		save_slot();
		checkpoint.next_save = milliseconds_from_now(SAVE_INTERVAL_MS);
	}
	if (checkpoint.in_progress)
		return;
	settled = MyWorker.delivery->settled();
	if (settled != NULL && is_needed(settled) && is_due(settled, now))
		begin(settled);
}

void
checkpoint_commit(void)
{
	const SettledPosition *settled = MyWorker.delivery->settled();

	if (settled != NULL && would_commit_records(settled))
		begin(settled);
}

void
checkpoint_commit_if_idle(void)
{
	if (!checkpoint.in_progress)
		checkpoint_commit();
}

/* This takes two checkpoints: the second only stores the slot_lsn that the first has led to. */
bool
checkpoint_settle(void)
{
	confirm_if_stored();
	while (!checkpoint.in_progress)
	{
		const SettledPosition *settled = MyWorker.delivery->settled();

		save_slot();
		if (settled == NULL ||
			(!is_needed(settled) && checkpoint.offset.slot_lsn == checkpoint.saved_lsn))
			return true;
		begin(settled);
	}
	return false;
}

void
checkpoint_finish(void)
{
	const SettledPosition *settled = MyWorker.delivery->settled();

	/* A checkpoint that stores no offset needs no publisher. */
	if (!checkpoint.stores_offset && is_needed(settled))
		begin(settled);
	confirm_if_stored();
	save_slot();
}
