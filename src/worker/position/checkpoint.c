/*
 * checkpoint.c
 *		A checkpoint is: events acknowledged, then the offset acknowledged, then the slot confirmed.
 *
 * So the slot is never ahead of the offset. Nor, even after a crash, is it behind the offset's
 * slot_lsn, which is a position that had been saved to disk. Whatever stops us, the slot is found
 * between the two, and anything else is someone else's doing.
 *
 * Under exactly_once the first two steps are one Kafka transaction, and several may be under way.
 */
#include "postgres.h"

#include "replication/slot.h"

#include "kafka_client/publisher_conn.h"
#include "shmem/crash_counter.h"
#include "worker/backfill/backfill.h"
#include "worker/core/my_pipeline.h"
#include "worker/position/checkpoint.h"
#include "worker/position/identity.h"
#include "worker/position/receipts.h"
#include "worker/position/slot.h"

#define CHECKPOINT_INTERVAL_MS 1000

/* Between Kafka transactions, while the worker has more to do. */
#define BUSY_COMMIT_INTERVAL_MS 250

/* Saving costs fsyncs, during which nothing is published. */
#define SAVE_INTERVAL_MS 10000

static bool started = false;
static bool in_kafka;
static StoredOffset offset; /* that of the latest checkpoint to have begun */
static bool in_progress = false;
static XLogRecPtr saved_lsn;
static Instant next_checkpoint = 0;
static Instant next_save = 0;

static struct
{
	bool is_current; /* no record after it has been released */
	WalPosition position;
	EventPosition last_event;
	uint64 records;
} boundary;
static uint64 records_in_checkpoints = 0;
static Instant next_commit = 0;

void
checkpoint_start(const StoredOffset *start, bool store_in_kafka)
{
	offset = *start;
	offset.cursors.length = 0;
	saved_lsn = start->slot_lsn;
	in_kafka = store_in_kafka;
	next_save = milliseconds_from_now(SAVE_INTERVAL_MS);
	started = true;
}

static const WalPosition *
settled_position(void)
{
	const WalPosition *limit = backfill_slot_limit();

	if (publisher.transactional)
		return &boundary.position;
	return limit != NULL && limit->lsn < publisher.delivered.lsn ? limit : &publisher.delivered;
}

static EventPosition
settled_event(void)
{
	return publisher.transactional ? boundary.last_event : publisher.last_event;
}

static bool
can_begin(void)
{
	return !publisher.transactional || boundary.is_current;
}

static bool
records_await_commit(void)
{
	return boundary.is_current && boundary.records > records_in_checkpoints;
}

/* Decoding starts at restart_lsn, so for a while what is delivered lies behind the offset. */
static bool
has_news(void)
{
	return settled_position()->lsn > offset.position.lsn ||
		   event_follows(settled_event(), offset.last_event) || records_await_commit() ||
		   publisher.must_store_again;
}

static void
complete_if_stored(void)
{
	XLogRecPtr stored;

	if (!in_progress)
		return;
	in_progress = !link_offset_is_stored();
	stored = in_progress ? publisher.delivered.lsn : offset.position.lsn;
	if (in_progress &&
		(!publisher.transactional || stored <= MyReplicationSlot->data.confirmed_flush))
		return;
	receipts_issue(stored);
	deaths_note_progress(stored);
	self_report_known_lsn(stored);
	slot_confirm(stored);
	ConditionVariableBroadcast(&shared->progress);
}

static void
begin(void)
{
	if (settled_position()->lsn > offset.position.lsn)
		offset.position = *settled_position();
	if (event_follows(settled_event(), offset.last_event))
		offset.last_event = settled_event();
	offset.slot_lsn = saved_lsn;

	/* Once Kafka has the offset, no later worker will see these rows again. */
	if (!publisher.transactional)
		receipts_issue(offset.position.lsn);
	in_progress = true;
	records_in_checkpoints = boundary.records;
	next_checkpoint = milliseconds_from_now(CHECKPOINT_INTERVAL_MS);
	next_commit = milliseconds_from_now(BUSY_COMMIT_INTERVAL_MS);
	if (in_kafka)
	{
		link_put_offset(&offset);
		link_send();
	}
	complete_if_stored();
}

static void
save(void)
{
	if (saved_lsn != MyReplicationSlot->data.confirmed_flush)
		saved_lsn = slot_save();
}

static bool
is_awaited(void)
{
	XLogRecPtr awaited = pg_atomic_read_u64(&self->awaited_lsn);

	return offset.position.lsn < awaited && awaited <= settled_position()->lsn;
}

/* A record that names no writer, as those of 0.1 do not, gets the checks of a start. */
static void
judge_suspect_offset(void)
{
	const char *difference = identity_check(&publisher.overwritten.offset, offset.source.epoch);

	if (difference != NULL)
	{
		/* An exiting worker would otherwise store one more offset, over the other server's. */
		link_close();
		identity_refuse(publisher.name,
						psprintf("another server has written the offset: %s", difference));
	}
	publisher.overwritten.is_suspect = false;
	publisher.must_store_again = true;
}

void
checkpoint_consider(void)
{
	Instant now;

	if (!started)
		return;
	if (unlikely(publisher.overwritten.is_suspect))
		judge_suspect_offset();
	now = instant_now();
	complete_if_stored();
	if (now >= next_save)
	{
		save();
		next_save = milliseconds_from_now(SAVE_INTERVAL_MS);
	}
	if (!in_progress && can_begin() && has_news() &&
		(now >= (records_await_commit() ? next_commit : next_checkpoint) || is_awaited()))
		begin();
}

void
checkpoint_note_boundary(const WalPosition *position, EventPosition last_event)
{
	boundary.is_current = true;
	boundary.position = *position;
	boundary.last_event = last_event;
	boundary.records = link_records_put();
}

SealedCursors *
checkpoint_cursors(void)
{
	return &offset.cursors;
}

void
checkpoint_commit(void)
{
	if (records_await_commit())
		begin();
}

void
checkpoint_leave_boundary(void)
{
	checkpoint_commit();
	boundary.is_current = false;
}

void
checkpoint_before_sleep(void)
{
	if (!in_progress)
		checkpoint_commit();
}

bool
checkpoint_settle(void)
{
	if (!started)
		return true;
	complete_if_stored();
	while (!in_progress)
	{
		save();
		if (!can_begin() || (!has_news() && offset.slot_lsn == saved_lsn))
			return true;
		begin();
	}
	return false;
}

void
checkpoint_finish(void)
{
	if (!started)
		return;
	if (!in_kafka && has_news())
		begin();
	complete_if_stored();
	save();
}
