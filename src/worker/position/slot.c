/*
 * slot.c
 *		Creates, acquires and moves the pipeline's replication slot.
 *
 * Any slot but the first starts later than the previous one had got, and could hide the changes in
 * between. So it is created as an ephemeral slot, and made persistent only once the catalog has
 * either the gap, or a mark that there is a gap for the operator to accept.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlogutils.h"
#include "pgstat.h"
#include "replication/logical.h"
#include "storage/standby.h"
#include "utils/guc.h"

#include "catalog/emit.h"
#include "catalog/progress.h"
#include "catalog/query.h"
#include "catalog/snapshot_queue.h"
#include "catalog/table_options.h"
#include "compat.h"
#include "shmem/process.h"
#include "shmem/slot_state.h"
#include "snapshot/leaf_table.h"
#include "worker/core/state.h"
#include "worker/position/slot.h"

/* Returns whether the slot exists. Raises an error if it is not ours. */
static bool
read_own_slot(SlotState *slot)
{
	const Pipeline *pipeline = MyWorker.pipeline;

	if (!slot_state_read(pipeline->slot_name, slot))
		return false;
	if (!slot_state_belongs_to(slot, MyDatabaseId))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT), errreason(REASON_SLOT_CONFLICT),
				errmsg("replication slot \"%s\" belongs to another database or plugin",
					   pipeline->slot_name),
				errhint("If this database is a copy, turn outbox_cdc.dry_run on for it, or SELECT "
						"cdc_drop('%s') here. Both leave that slot alone. Otherwise drop the slot "
						"and SELECT cdc_resume('%s').",
						pipeline->name, pipeline->name));
	return true;
}

/* ---- Recording a new position in the catalog ---- */

void
slot_store_progress(void *unused)
{
	Assert(MyWorker.stage <= STAGE_RECONCILING);
	if (!progress_store(MyWorker.pipeline))
		worker_exit(WORKER_EXIT_OUTDATED);
}

void
slot_store_break(void)
{
	FullTransactionId next_xid = ReadNextFullTransactionId();

	/* For shared_xid_after_change(): only transactions from here on are sure to be captured. */
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (FullTransactionIdPrecedes(MyPipeline->xid_after_change, next_xid))
		MyPipeline->xid_after_change = next_xid;
	LWLockRelease(shared->lock);

	slot_store_progress(NULL);
	table_options_break_capture(MyWorker.pipeline, InvalidOid);
	snapshot_queue_forget_cursors(MyWorker.pipeline);
}

/* A pipeline that takes over from a connector needs no initial snapshot. */
static void
record_first_slot(void *pipeline)
{
	slot_store_break();
	if (takeover_find(pipeline) == NULL)
		snapshot_queue_remaining(pipeline);
	snapshot_queue_take_up(pipeline);
}

/* The break keeps outbox clean-up from taking the new slot's position for proof of delivery. */
static void
record_replacement(void *loss)
{
	slot_store_break();
	progress_store_replacement(MyWorker.pipeline, *(Reason *) loss);
}

/* ---- Creating and acquiring ---- */

static void
require_free_slot(void)
{
	if (list_length(slot_state_list()) >= max_replication_slots)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errreason(REASON_NO_FREE_SLOT), errmsg("all replication slots are in use"),
				errhint(NO_FREE_SLOT_HINT));
}

/* Leaves the slot acquired. It vanishes if we exit or release it before making it persistent. */
static void
create_ephemeral_slot(void)
{
	LogicalDecodingContext *decoding;

	require_free_slot();
	pgstat_report_activity(STATE_RUNNING, "creating the replication slot");
	compat_create_ephemeral_slot(MyWorker.pipeline->slot_name);
	decoding = CreateInitDecodingContext(PLUGIN_NAME, NIL, false, InvalidXLogRecPtr,
										 XL_ROUTINE(.page_read = read_local_xlog_page,
													.segment_open = wal_segment_open,
													.segment_close = wal_segment_close),
										 NULL, NULL, NULL);
	DecodingContextFindStartpoint(decoding);
	FreeDecodingContext(decoding);
	(void) process_flag_as_decoding(false);

	/*
	 * The tables for a snapshot are listed next. That list must include every table whose creation
	 * committed before the slot's start, even if the commit is not visible yet.
	 */
	unseen_commits_wait();
}

/*
 * For a takeover, makes our slot a copy of the connector's, at the connector's position. This needs
 * a transaction of its own, because only one that has written nothing can copy a slot.
 */
static void
copy_connectors_slot(void *unused)
{
	const Pipeline *pipeline = MyWorker.pipeline;
	const Takeover *takeover = takeover_find(pipeline);
	SlotState slot;

	if (takeover == NULL)
		return;
	if (!read_own_slot(&slot))
	{
		slot = takeover_require_usable_slot(takeover->old_slot);
		takeover_require_unused(&slot, psprintf("SELECT cdc_resume('%s')", pipeline->name));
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

	process_run_transaction(copy_connectors_slot, NULL);

	/* cdc_create() refuses a name in use, so a slot that exists is from an earlier attempt. */
	while (!read_own_slot(&slot))
	{
		create_ephemeral_slot();
		ReplicationSlotPersist();
		ReplicationSlotRelease();
	}
	pipeline->start_lsn = pipeline->known_lsn = slot.confirmed_flush;

	/* Until Kafka has an offset, set_offset stands in for it, and shows if the slot is moved. */
	if (XLogRecPtrIsInvalid(pipeline->set_offset))
		pipeline->set_offset = pipeline->start_lsn;
	process_run_transaction(record_first_slot, pipeline);
}

void
slot_replace(void)
{
	SlotState slot;

	Assert(MyWorker.stage <= STAGE_RECONCILING && MyReplicationSlot == NULL);
	if (read_own_slot(&slot))
		ReplicationSlotDrop(MyWorker.pipeline->slot_name, true);
	create_ephemeral_slot();
}

/*
 * Replaces the slot at once if it is lost. Kafka may be away for long, and what is written
 * meanwhile would only widen the gap. The catalog keeps the loss, so reconcile() still decides
 * whether to go on from the new slot, as if it had found none.
 */
static void
replace_if_lost(const Pipeline *pipeline)
{
	SlotState slot;
	bool exists = read_own_slot(&slot);
	Reason loss = exists ? REASON_SLOT_INVALIDATED : REASON_SLOT_MISSING;

	if (exists && !slot.invalidated)
		return;
	slot_replace();
	process_run_transaction(record_replacement, &loss);
	slot_set_failover(emit_slot_fails_over(pipeline));
	ReplicationSlotPersist();
	ReplicationSlotRelease();
	ereport(LOG, errmsg("pipeline \"%s\" has a new slot, in place of one that was lost",
						pipeline->name));
}

void
slot_provide(void)
{
	Pipeline *pipeline = MyWorker.pipeline;

	Assert(MyWorker.stage == STAGE_STARTING);
	CheckLogicalDecodingRequirements();

	/* Recent minor releases load only listed plugins. This lists ours, for this process alone. */
	if (GetConfigOption("output_plugin_libraries", true, false) != NULL)
		SetConfigOption("output_plugin_libraries", PLUGIN_NAME, PGC_SUSET, PGC_S_OVERRIDE);

	if (XLogRecPtrIsInvalid(pipeline->start_lsn))
		create_first_slot(pipeline);
	else if (emit_replaces_lost_slot(pipeline) || pipeline->resolution == RESOLVE_ACCEPT_GAP ||
			 OidIsValid(pipeline->dry_run_in))
		replace_if_lost(pipeline);
}

Reason
slot_try_acquire(void)
{
	SlotState slot;

	Assert(MyWorker.stage == STAGE_RECONCILING);
	if (!read_own_slot(&slot))
		return REASON_SLOT_MISSING;
	if (slot.invalidated)
		return REASON_SLOT_INVALIDATED;
	compat_acquire_slot(MyWorker.pipeline->slot_name);

	/* Until we held the slot, it could have been replaced or invalidated, so we look again. */
	if (read_own_slot(&slot) && !slot.invalidated)
		return MyWorker.pipeline->slot_replaced_for;
	ReplicationSlotRelease();
	return REASON_SLOT_INVALIDATED;
}

void
slot_set_failover(bool failover)
{
	if (compat_slot_set_failover(MyReplicationSlot, failover))
		(void) slot_save();
}

/* ---- Moving ---- */

void
slot_confirm(XLogRecPtr lsn)
{
	XLogRecPtr restart_lsn = MyReplicationSlot->data.restart_lsn;

	if (lsn <= MyReplicationSlot->data.confirmed_flush)
		return;

	/*
	 * LogicalConfirmReceivedLocation() marks the slot dirty only if restart_lsn or catalog_xmin
	 * moves, and lets go of WAL only if catalog_xmin does. We do the rest.
	 */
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

int64
slot_bytes_worth_freeing(void)
{
	const WalLimits *limits = &MyWorker.options->wal;
	int64 bytes = (int64) SEGMENTS_WORTH_FREEING * wal_segment_size;

	/* Stay well below any size that raises an alarm, or the alarm might never clear. */
	if (limits->warn_size != NO_SIZE)
		bytes = Min(bytes, limits->warn_size / 2);
	if (limits->limit_size != NO_SIZE)
		bytes = Min(bytes, limits->limit_size / 2);
	return bytes;
}

/*
 * restart_lsn moves only when a running-transactions record is decoded. PostgreSQL logs one at each
 * checkpoint, otherwise every 15 seconds at best, and none once the server is idle. So we log one
 * when that would free enough WAL to matter.
 */
void
slot_advance_restart_lsn(int64 bytes, int interval_ms)
{
	static Instant not_before = 0;
	static XLogRecPtr logged = InvalidXLogRecPtr;
	static XLogRecPtr restart_when_logged = InvalidXLogRecPtr;
	XLogRecPtr restart = MyReplicationSlot->data.restart_lsn;
	XLogRecPtr confirmed = MyReplicationSlot->data.confirmed_flush;
	const ReorderBufferTXN *oldest;

	if (confirmed <= restart + bytes || milliseconds_until(not_before) > 0)
		return;

	/* Our last record has yet to take effect, or it had none and nothing has happened since. */
	if (confirmed < logged || (MyWorker.decoded.lsn == logged && restart == restart_when_logged))
		return;

	/* No record can move restart_lsn past a transaction that is still open. */
	oldest = ReorderBufferGetOldestTXN(MyWorker.decoding->reorder);
	if (oldest != NULL && oldest->restart_decoding_lsn <= restart)
		return;

	logged = LogStandbySnapshot();
	XLogFlush(logged);
	restart_when_logged = restart;
	not_before = milliseconds_from_now(interval_ms);
}
