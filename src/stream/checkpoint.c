/*
 * checkpoint.c
 *		Confirms the slot.
 */
#include "postgres.h"

#include "replication/logical.h"
#include "replication/slot.h"
#include "utils/timestamp.h"

#include "state/process.h"
#include "stream/checkpoint.h"
#include "stream/link.h"
#include "stream/self.h"

#define CHECKPOINT_INTERVAL_MS 1000

/* Saving costs fsyncs, during which nothing is published; not saving, duplicates after a crash. */
#define SAVE_INTERVAL_MS 10000

static TimestampTz next_checkpoint = 0;
static TimestampTz next_save = 0;

static void
confirm(XLogRecPtr lsn)
{
	XLogRecPtr restart_lsn = MyReplicationSlot->data.restart_lsn;

	/* This marks the slot dirty only when its horizons move, and frees WAL only with xmin's. */
	LogicalConfirmReceivedLocation(lsn);
	ReplicationSlotMarkDirty();
	if (MyReplicationSlot->data.restart_lsn != restart_lsn)
		ReplicationSlotsComputeRequiredLSN();
	ConditionVariableBroadcast(&shared->progress);
}

/* Decoding starts at restart_lsn, so for a while what is delivered lies behind the slot. */
static bool
slot_is_behind(void)
{
	return publisher.delivered > MyReplicationSlot->data.confirmed_flush;
}

static bool
is_awaited(void)
{
	XLogRecPtr awaited = pg_atomic_read_u64(&self->awaited_lsn);

	return MyReplicationSlot->data.confirmed_flush < awaited && awaited <= publisher.delivered;
}

void
checkpoint_consider(void)
{
	TimestampTz now = GetCurrentTimestamp();

	if (slot_is_behind() && (now >= next_checkpoint || is_awaited()))
	{
		confirm(publisher.delivered);
		next_checkpoint = TimestampTzPlusMilliseconds(now, CHECKPOINT_INTERVAL_MS);
	}
	if (now >= next_save)
	{
		ReplicationSlotSave();
		next_save = TimestampTzPlusMilliseconds(now, SAVE_INTERVAL_MS);
	}
}

void
checkpoint_finish(void)
{
	if (slot_is_behind())
		confirm(publisher.delivered);
	ReplicationSlotSave();
}
