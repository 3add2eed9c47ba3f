/*
 * state.c
 *		The state of this worker: its stage, what it runs, and its entry in shared memory.
 *
 * The entry's generation grows with every change to the pipeline. A worker remembers the generation
 * at which it attached, and is outdated as soon as that differs. The manager starts no other worker
 * for the pipeline until this one has detached.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"

#include "common/guc.h"
#include "shmem/dry_run.h"
#include "shmem/wakeup.h"
#include "worker/core/delivery_mode.h"
#include "worker/core/state.h"

static const DeliveryMode no_delivery_yet = {NULL};
static uint32 attached_generation;

WorkerState MyWorker = {STAGE_STARTING, .delivery = &no_delivery_yet};
SharedPipeline *MyPipeline = NULL;

/*
 * Gives the entry up at exit. This runs after the slot has been released, so a process that waits
 * for the worker to go can then acquire or drop the slot.
 */
static void
detach(int code, Datum unused)
{
	LiveStatus *status = &MyPipeline->status;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	MyPipeline->worker_latch = NULL;
	MyPipeline->handoff = HANDOFF_NONE;
	status->worker_pid = 0;
	status->publisher_pid = 0;
	status->broker_count = 0;
	status->snapshot.job = 0;
	status->snapshot_wait_reason.reason = REASON_NONE;
	if (!pipelines_enabled || dry_run_in_this_process)
	{
		status->phase = PHASE_STARTING;
		status->wait_reason.reason = REASON_NONE;
	}
	else if (status->phase == PHASE_STREAMING)
	{
		/* Any exit of our own choosing has reported another phase, so this is a signal's doing. */
		status->phase = PHASE_RETRYING;
		diagnostic_set(&status->wait_reason, REASON_WORKER_TERMINATED, "the worker was terminated",
					   "It restarts by itself. cdc_pause() stops a pipeline for longer.");
	}
	live_status_note_change(status);
	if (OidIsValid(MyPipeline->database))
		shared_notify_manager(MyPipeline->database);
	LWLockRelease(shared->lock);
	ConditionVariableBroadcast(&shared->progress);
}

bool
worker_attach(Oid database, const char *pipeline_id)
{
	const SharedDatabase *database_entry;
	SharedPipeline *entry;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	database_entry = shared_find_database(database);
	entry = shared_find_pipeline(database, pipeline_id);
	if (entry != NULL && entry->status.worker_pid == 0 && !entry->is_leaving &&
		database_entry != NULL && database_entry->held_by == 0)
	{
		MyPipeline = entry;
		entry->status.worker_pid = MyProcPid;
		wakeup_attach(entry);
		entry->worker_latch = MyLatch;
		entry->restart_is_planned = false;
		attached_generation = pg_atomic_read_u32(&entry->generation);
		MyWorker.follows_change = entry->worker_generation != attached_generation;
		entry->worker_generation = attached_generation;
		pg_atomic_write_u64(&entry->worker_seen, instant_now());
		on_shmem_exit(detach, (Datum) 0);
	}
	LWLockRelease(shared->lock);
	return MyPipeline != NULL;
}

void
worker_enter_stage(WorkerStage stage)
{
	Assert(stage == MyWorker.stage + 1 || stage == STAGE_EXITING ||
		   (MyWorker.is_spooler && stage == STAGE_STREAMING));
	Assert(stage != STAGE_RECONCILING || (MyWorker.pipeline != NULL && MyWorker.options != NULL));
	Assert(stage != STAGE_PREPARING || MyWorker.capture != NULL);
	Assert(stage != STAGE_RESENDING || MyWorker.delivery != &no_delivery_yet);
	Assert(stage != STAGE_STREAMING || MyWorker.decoding != NULL);
	MyWorker.stage = stage;
}

/* What holds delivery up is not over when workers take turns, so the status keeps it. */
static void
report_turn(void)
{
	LiveStatus *status = &MyPipeline->status;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (phase_is_delivering(status->phase))
	{
		status->phase = PHASE_TAKING_TURNS;
		status->wait_reason.reason = REASON_NONE;
	}
	status->starting_since = instant_now();
	LWLockRelease(shared->lock);
}

void
worker_exit(WorkerExit why)
{
	if (MyWorker.is_spooler)
		report_turn();
	else if (why == WORKER_EXIT_RESTART || why == WORKER_EXIT_RESTART_AT_ONCE)
		worker_report_phase(PHASE_STARTING, REASON_NONE, NULL, NULL);

	/* A new generation makes the next worker start as it would after a change to the pipeline. */
	if (why == WORKER_EXIT_RESTART_AT_ONCE)
	{
		LWLockAcquire(shared->lock, LW_EXCLUSIVE);
		MyPipeline->restart_is_planned = true;
		pg_atomic_fetch_add_u32(&MyPipeline->generation, 1);
		LWLockRelease(shared->lock);
	}
	proc_exit(0);
}

void
worker_raise_identity_changed(const char *difference)
{
	const char *name = MyWorker.pipeline->name;

	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errreason(REASON_IDENTITY_CHANGED), errmsg_internal("%s", difference),
			errhint("If this server is now the source, stop the pipeline on any other, then SELECT "
					"cdc_resolve('%s', 'adopt'). If it is a copy, SELECT cdc_drop('%s') here.",
					name, name));
}

bool
worker_is_outdated(void)
{
	return pg_atomic_read_u32(&MyPipeline->generation) != attached_generation ||
		   !pipelines_enabled || dry_run_in_this_process;
}

void
worker_retire(void)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	MyPipeline->status.phase = PHASE_STARTING;
	MyPipeline->status.starting_since = instant_now();
	MyPipeline->status.wait_reason.reason = REASON_NONE;
	live_status_note_change(&MyPipeline->status);
	pg_atomic_fetch_add_u32(&MyPipeline->generation, 1);
	LWLockRelease(shared->lock);
}

void
worker_make_way(void)
{
	report_turn();

	/* A new generation would hide from the next worker that no start has queued its snapshots. */
	if (MyWorker.stage < STAGE_PREPARING && !MyWorker.follows_change)
		proc_exit(0);
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	MyPipeline->restart_is_planned = true;
	pg_atomic_fetch_add_u32(&MyPipeline->generation, 1);
	LWLockRelease(shared->lock);
}

/* An outdated worker reports nothing, because the status already describes the new revision. */
void
worker_report_phase(Phase phase, Reason reason, const char *message, const char *hint)
{
	LiveStatus *status = &MyPipeline->status;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (!worker_is_outdated())
	{
		status->phase = phase;
		diagnostic_set(&status->wait_reason, reason, message, hint);
		live_status_note_change(status);
		if (phase == PHASE_RETRYING)
			strlcpy(status->last_error, status->wait_reason.message, sizeof(status->last_error));
	}
	LWLockRelease(shared->lock);
	ConditionVariableBroadcast(&shared->progress);
}

void
worker_report_known_lsn(XLogRecPtr lsn)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	MyPipeline->status.known_lsn = lsn;
	LWLockRelease(shared->lock);
}

void
worker_report_snapshot(SnapshotProgress progress)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	MyPipeline->status.snapshot = progress;
	LWLockRelease(shared->lock);
}

void
worker_report_snapshot_wait(Reason reason, const char *message, const char *hint)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	diagnostic_set(&MyPipeline->status.snapshot_wait_reason, reason, message, hint);
	LWLockRelease(shared->lock);
}
