/*
 * checkpoint.c
 *		A checkpoint is: events acknowledged, then the offset acknowledged, then the slot confirmed.
 *
 * So the slot is never ahead of the offset. Nor, even after a crash, is it behind the offset's
 * slot_lsn, which is a position that had been saved to disk. Whatever stops us, the slot is found
 * between the two, and anything else is someone else's doing.
 */
#include "postgres.h"

#include "replication/slot.h"

#include "stream/backfill.h"
#include "stream/checkpoint.h"
#include "stream/link.h"
#include "stream/self.h"
#include "stream/slot.h"

#define CHECKPOINT_INTERVAL_MS 1000

/* Saving costs fsyncs, during which nothing is published. */
#define SAVE_INTERVAL_MS 10000

static bool started = false;
static bool in_kafka;
static StoredOffset offset; /* that of the latest checkpoint to have begun */
static bool in_progress = false;
static XLogRecPtr saved_lsn;
static Instant next_checkpoint = 0;
static Instant next_save = 0;

void
checkpoint_start(const StoredOffset *start, bool store_in_kafka)
{
	offset = *start;
	saved_lsn = start->slot_lsn;
	in_kafka = store_in_kafka;
	next_save = milliseconds_from_now(SAVE_INTERVAL_MS);
	started = true;
}

static const WalPosition *
settled_position(void)
{
	const WalPosition *limit = backfill_slot_limit();

	return limit != NULL && limit->lsn < publisher.delivered.lsn ? limit : &publisher.delivered;
}

/* Decoding starts at restart_lsn, so for a while what is delivered lies behind the offset. */
static bool
has_news(void)
{
	return settled_position()->lsn > offset.position.lsn ||
		   event_follows(publisher.last_event, offset.last_event);
}

static void
complete_if_stored(void)
{
	if (!in_progress || !link_offset_is_stored())
		return;
	in_progress = false;
	self_report_known_lsn(offset.position.lsn);
	slot_confirm(offset.position.lsn);
	ConditionVariableBroadcast(&shared->progress);
}

static void
begin(void)
{
	if (settled_position()->lsn > offset.position.lsn)
		offset.position = *settled_position();
	if (event_follows(publisher.last_event, offset.last_event))
		offset.last_event = publisher.last_event;
	offset.slot_lsn = saved_lsn;
	in_progress = true;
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

void
checkpoint_consider(void)
{
	Instant now;

	if (!started)
		return;
	now = instant_now();
	complete_if_stored();
	if (now >= next_save)
	{
		save();
		next_save = milliseconds_from_now(SAVE_INTERVAL_MS);
	}
	if (!in_progress && has_news() && (now >= next_checkpoint || is_awaited()))
	{
		begin();
		next_checkpoint = milliseconds_from_now(CHECKPOINT_INTERVAL_MS);
	}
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
		if (!has_news() && offset.slot_lsn == saved_lsn)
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
