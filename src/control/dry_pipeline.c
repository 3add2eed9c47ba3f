/*
 * dry_pipeline.c
 *		Takes the slot and the spool from a pipeline whose database is in a dry run.
 *
 * The catalog learns of the dry run before the slot is dropped, so no crash can hide the gap. The
 * manager enters it in the history when the dry run ends, and the first worker that may go on gives
 * it its range: see worker/dry_run_end.c.
 *
 * A pipeline that had lost its slot already, as a restored one has, gets no such note. After the
 * dry run it must stop for that loss, just as it would have done without one.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "replication/slot.h"

#include "catalog/history.h"
#include "catalog/progress.h"
#include "catalog/spool_store.h"
#include "common/wal.h"
#include "control/dry_pipeline.h"
#include "control/maintenance.h"
#include "control/supervisor.h"
#include "shmem/dry_run.h"
#include "shmem/shared.h"
#include "shmem/slot_state.h"

typedef struct Release
{
	const Pipeline *listed;
	XLogRecPtr offset_limit;
	bool is_recorded;
} Release;

/* A restore is still loading our tables until the publication is there. */
static bool
has_work(const Pipeline *pipeline)
{
	SlotState slot;

	if (!pipeline->is_dry || pipeline->goal == GOAL_DROPPED || pipeline->goal == GOAL_FINISHED)
		return false;
	if (slot_state_read_ours(pipeline->slot_name, &slot))
		return true;
	if (!pipeline->has_publication || pipeline->awaits_update)
		return false;
	return pipeline->has_spool ||
		   (XLogRecPtrIsInvalid(pipeline->start_lsn) && !OidIsValid(pipeline->dry_run_in));
}

/* The pipeline is read again, because its last worker may have stored something since. */
static void
record_release(void *argument)
{
	Release *release = argument;
	Pipeline *pipeline = pipeline_find(release->listed->name);
	SlotState slot;
	XLogRecPtr delivered;
	bool is_sound;

	if (pipeline == NULL || strcmp(pipeline->id, release->listed->id) != 0 || !has_work(pipeline))
		return;
	if (!slot_state_read_ours(pipeline->slot_name, &slot))
		slot = (SlotState){0};
	delivered = spool_delivered_lsn(pipeline, slot.confirmed_flush);
	is_sound =
		XLogRecPtrIsInvalid(pipeline->start_lsn) ||
		(slot_state_is_ready(pipeline->slot_name) && pipeline->slot_replaced_for == REASON_NONE);

	history_add(pipeline, HISTORY_DRY_RUN, delivered, wal_inserted_end(),
				psprintf(DRY_RUN_SETTING " is on: nothing more is sent, and what the slot%s had "
										 "yet to deliver is given up",
						 pipeline->has_spool ? " and the spool" : ""));
	spool_delete(pipeline);

	/* Ending a spool clears the limit, which an earlier dry run may have set. */
	if (OidIsValid(pipeline->dry_run_in))
		progress_store_dry_run(pipeline, pipeline->dry_run_in, pipeline->offset_limit);
	else if (is_sound && !pipeline->awaits_update)
		progress_store_dry_run(pipeline, MyDatabaseId, release->offset_limit);
	release->is_recorded = true;
}

static void
drop_slot(void *argument)
{
	const Pipeline *pipeline = ((const Release *) argument)->listed;
	SlotState slot;

	if (slot_state_read_ours(pipeline->slot_name, &slot))
		ReplicationSlotDrop(pipeline->slot_name, true);
}

/*
 * Forgets what the last worker was waiting for, and its claim on the topics. Returns a position
 * that no offset of this server has passed.
 */
static XLogRecPtr
reset_entry(const Pipeline *pipeline)
{
	XLogRecPtr limit = wal_inserted_end();
	SharedPipeline *entry;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = shared_find_pipeline(MyDatabaseId, pipeline->id)) != NULL)
	{
		limit = Min(limit, entry->spool.offset_limit);
		entry->spool = (SharedSpool){.offset_limit = limit};
		entry->destination = (Destination){0};
		entry->status.phase = PHASE_STARTING;
		entry->status.starting_since = instant_now();
		entry->status.wait_reason.reason = REASON_NONE;
		live_status_note_change(&entry->status);
	}
	LWLockRelease(shared->lock);
	return limit;
}

bool
dry_pipeline_release(const Pipeline *pipeline)
{
	Release release = {pipeline};
	SlotState slot;

	if (!pipeline->is_dry)
		return true;
	if (!supervisor_is_stopped(pipeline))
		return false;
	release.offset_limit = reset_entry(pipeline);
	if (!has_work(pipeline))
		return true;
	if (slot_state_read_ours(pipeline->slot_name, &slot) && slot.active_pid != 0)
		return false;
	if (!maintenance_attempt(record_release, &release) || !release.is_recorded ||
		!maintenance_attempt(drop_slot, &release))
		return false;
	ereport(LOG, errmsg("pipeline \"%s\" sends nothing while " DRY_RUN_SETTING " is on",
						pipeline->name));
	ConditionVariableBroadcast(&shared->progress);
	return true;
}

/* A worker closes the gap and clears dry_run_in together, so the pipeline is read second. */
static void
open_gap(void *argument)
{
	const Pipeline *listed = argument;
	const Pipeline *pipeline;

	if (history_has_open_gap(listed) || (pipeline = pipeline_find(listed->name)) == NULL ||
		strcmp(pipeline->id, listed->id) != 0 || !OidIsValid(pipeline->dry_run_in))
		return;
	history_add(pipeline, HISTORY_GAP, pipeline->known_lsn, InvalidXLogRecPtr,
				"a dry run has ended: its changes are not in Kafka");
}

void
dry_pipeline_note_end(Pipeline *pipeline)
{
	if (!pipeline->is_dry && OidIsValid(pipeline->dry_run_in) && pipeline->goal != GOAL_DROPPED)
		(void) maintenance_attempt(open_gap, pipeline);
}
