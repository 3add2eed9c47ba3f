/*
 * slot.c
 *		Creates, acquires and moves a pipeline's replication slot.
 *
 * Any slot but the first starts later than the last had got, and could hide the changes in between.
 * So it is kept only once the catalog has either the gap, or a mark that there is one to accept.
 */
#include "postgres.h"

#include "access/xlogutils.h"
#include "pgstat.h"
#include "replication/logical.h"
#include "storage/ipc.h"

#include "catalog/emit_slot.h"
#include "catalog/progress.h"
#include "catalog/query.h"
#include "catalog/snapshot_queue.h"
#include "catalog/takeover.h"
#include "compat.h"
#include "shmem/process.h"
#include "shmem/slot_state.h"
#include "snapshot/unseen_commits.h"
#include "worker/core/my_pipeline.h"
#include "worker/position/slot.h"

/* Returns whether the slot exists. */
static bool
read_own_slot(const Pipeline *pipeline, SlotState *slot)
{
	if (!slot_state_read(pipeline->slot_name, slot))
		return false;
	if (!slot_state_belongs_to(slot, MyDatabaseId))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT), errreason(REASON_SLOT_CONFLICT),
				errmsg("replication slot \"%s\" belongs to another database or plugin",
					   pipeline->slot_name),
				errhint("If this database is a copy, SELECT cdc_drop('%s') here, which leaves that "
						"slot alone. Otherwise drop the slot and SELECT cdc_resume('%s').",
						pipeline->name, pipeline->name));
	return true;
}

void
slot_refuse_lost(const Pipeline *pipeline, Reason reason, XLogRecPtr delivered)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errreason(reason),
			errmsg("%s, and changes after %X/%X may not be in Kafka",
				   MyReplicationSlot ? slot_replaced_message(pipeline->slot_name)
									 : slot_lost_message(pipeline->slot_name, reason),
				   LSN_FORMAT_ARGS(delivered)),
			errhint("%s", slot_lost_hint(pipeline->name)));
}

static void
require_free_slot(void)
{
	if (list_length(slot_state_list()) >= max_replication_slots)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errreason(REASON_NO_FREE_SLOT), errmsg("all replication slots are in use"),
				errhint(NO_FREE_SLOT_HINT));
}

/* It is left acquired, and vanishes if we exit or release it before slot_keep(). */
static void
create_slot(const char *name)
{
	LogicalDecodingContext *decoding;

	require_free_slot();
	pgstat_report_activity(STATE_RUNNING, "creating the replication slot");
	compat_create_ephemeral_slot(name);
	decoding = CreateInitDecodingContext(PLUGIN_NAME, NIL, false, InvalidXLogRecPtr,
										 XL_ROUTINE(.page_read = read_local_xlog_page,
													.segment_open = wal_segment_open,
													.segment_close = wal_segment_close),
										 NULL, NULL, NULL);
	DecodingContextFindStartpoint(decoding);
	FreeDecodingContext(decoding);
	(void) process_flag_as_decoding(false);

	/* The tables to be read are listed next, and must include what precedes the start. */
	unseen_commits_wait();
}

void
slot_keep(void)
{
	ReplicationSlotPersist();
}

void
slot_store_progress(void *pipeline)
{
	if (!progress_store(pipeline))
		proc_exit(0);
}

void
slot_store_break(Pipeline *pipeline)
{
	self_note_break_in_capture();
	slot_store_progress(pipeline);
	progress_note_break_in_capture(pipeline, InvalidOid);
	snapshot_queue_forget_cursors(pipeline);
}

static void
record_start(void *pipeline)
{
	slot_store_break(pipeline);
	if (takeover_find(pipeline) == NULL)
		snapshot_queue_remaining(pipeline);
	snapshot_queue_take_up(pipeline);
}

/* Only a transaction that has written nothing can copy a slot. */
static void
copy_connectors_slot(void *argument)
{
	const Pipeline *pipeline = argument;
	const Takeover *takeover = takeover_find(pipeline);
	SlotState slot;

	if (takeover == NULL)
		return;
	if (!read_own_slot(pipeline, &slot))
	{
		(void) takeover_require_old_slot(takeover->old_slot,
										 psprintf("SELECT cdc_resume('%s')", pipeline->name));
		require_free_slot();
		catalog_run("SELECT pg_copy_logical_replication_slot($1::name, $2::name, false, $3::name)",
					takeover->old_slot, pipeline->slot_name, PLUGIN_NAME);
	}
	compat_acquire_slot(pipeline->slot_name);
	slot_confirm(takeover->resume_lsn);
	(void) slot_save();
	ReplicationSlotRelease();
}

static void
create_first_slot(Pipeline *pipeline)
{
	SlotState slot;

	process_run_transaction(copy_connectors_slot, pipeline);

	/* cdc_create() refuses a name in use, so a slot that is there is from an earlier attempt. */
	while (!read_own_slot(pipeline, &slot))
	{
		create_slot(pipeline->slot_name);
		slot_keep();
		ReplicationSlotRelease();
	}
	pipeline->start_lsn = pipeline->known_lsn = slot.confirmed_flush;

	/* Until Kafka has an offset, this shows whether the slot has been moved. */
	if (XLogRecPtrIsInvalid(pipeline->set_offset))
		pipeline->set_offset = pipeline->start_lsn;
	process_run_transaction(record_start, pipeline);
}

void
slot_replace(const Pipeline *pipeline)
{
	SlotState slot;

	if (read_own_slot(pipeline, &slot))
		ReplicationSlotDrop(pipeline->slot_name, true);
	create_slot(pipeline->slot_name);
}

typedef struct Replacement
{
	Pipeline *pipeline;
	Reason loss;
} Replacement;

/* The break keeps clean-up from taking the new slot's position for proof of delivery. */
static void
record_replacement(void *argument)
{
	const Replacement *replacement = argument;

	slot_store_break(replacement->pipeline);
	progress_store_replacement(replacement->pipeline, replacement->loss);
}

/*
 * Kafka may be away for long, and what is written meanwhile would only widen the gap. Whether to go
 * on from the new slot is decided later, by reconcile(), as if it were still lost.
 */
static void
replace_lost_slot(Pipeline *pipeline)
{
	SlotState slot;
	bool exists = read_own_slot(pipeline, &slot);

	if (exists && !slot.invalidated)
		return;
	slot_replace(pipeline);
	process_run_transaction(
		record_replacement,
		&(Replacement){pipeline, exists ? REASON_SLOT_INVALIDATED : REASON_SLOT_MISSING});
	slot_set_failover(emit_slot_fails_over(pipeline));
	slot_keep();
	ReplicationSlotRelease();
	ereport(LOG, errmsg("pipeline \"%s\" has a new slot, in place of one that was lost",
						pipeline->name));
}

void
slot_provide(Pipeline *pipeline)
{
	if (XLogRecPtrIsInvalid(pipeline->start_lsn))
		create_first_slot(pipeline);
	else if (emit_replaces_lost_slot(pipeline) || pipeline->resolution == RESOLVE_ACCEPT_GAP)
		replace_lost_slot(pipeline);
}

static void
read_replacement(void *argument)
{
	Replacement *replacement = argument;

	replacement->loss = progress_read_replacement(replacement->pipeline);
}

Reason
slot_try_acquire(Pipeline *pipeline)
{
	Replacement replacement = {pipeline};
	SlotState slot;

	if (!read_own_slot(pipeline, &slot))
		return REASON_SLOT_MISSING;
	if (slot.invalidated)
		return REASON_SLOT_INVALIDATED;
	process_run_transaction(read_replacement, &replacement);
	compat_acquire_slot(pipeline->slot_name);

	/* Only now can it no longer be replaced or invalidated behind our back. */
	if (read_own_slot(pipeline, &slot) && !slot.invalidated)
		return replacement.loss;
	ReplicationSlotRelease();
	return REASON_SLOT_INVALIDATED;
}

void
slot_set_failover(bool failover)
{
	if (compat_slot_set_failover(MyReplicationSlot, failover))
		(void) slot_save();
}

void
slot_confirm(XLogRecPtr lsn)
{
	XLogRecPtr restart_lsn = MyReplicationSlot->data.restart_lsn;

	if (lsn <= MyReplicationSlot->data.confirmed_flush)
		return;

	/* This marks the slot dirty only when its horizons move, and frees WAL only with xmin's. */
	LogicalConfirmReceivedLocation(lsn);
	ReplicationSlotMarkDirty();
	if (MyReplicationSlot->data.restart_lsn != restart_lsn)
		ReplicationSlotsComputeRequiredLSN();
}

XLogRecPtr
slot_save(void)
{
	ReplicationSlotMarkDirty();
	ReplicationSlotSave();
	return MyReplicationSlot->data.confirmed_flush;
}
