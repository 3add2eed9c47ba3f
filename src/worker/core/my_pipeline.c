/*
 * my_pipeline.c
 *		The worker's own entry in shared memory.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"

#include "common/guc.h"
#include "worker/core/my_pipeline.h"

SharedPipeline *self = NULL;

static uint32 attached_generation;
static bool follows_change;

/* Runs after the slot has been released, so those who wait for us to go can rely on that. */
static void
detach(int code, Datum unused)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	self->worker_latch = NULL;
	self->offer = OFFER_NONE;
	self->status.worker_pid = 0;
	self->status.publisher_pid = 0;
	self->status.broker_count = 0;
	self->status.snapshot.job = 0;
	self->status.snapshot_obstacle.reason = REASON_NONE;
	if (!pipelines_enabled)
	{
		self->status.phase = PHASE_STARTING;
		self->status.obstacle.reason = REASON_NONE;
	}
	else if (self->status.phase == PHASE_STREAMING)
	{
		self->status.phase = PHASE_RETRYING;
		note_set(&self->status.obstacle, REASON_WORKER_TERMINATED, "the worker was terminated",
				 "It restarts by itself. cdc_pause() stops a pipeline for longer.");
	}
	if (OidIsValid(self->database))
		shared_notify_manager(self->database);
	LWLockRelease(shared->lock);
	ConditionVariableBroadcast(&shared->progress);
}

bool
self_attach(Oid database, const char *pipeline_id)
{
	const SharedDatabase *database_entry;
	SharedPipeline *entry;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	database_entry = shared_find_database(database);
	entry = shared_find_pipeline(database, pipeline_id);
	if (entry != NULL && entry->status.worker_pid == 0 && database_entry != NULL &&
		database_entry->held_by == 0)
	{
		self = entry;
		self->status.worker_pid = MyProcPid;
		self->worker_latch = MyLatch;
		self->restart_is_planned = false;
		attached_generation = pg_atomic_read_u32(&self->generation);
		follows_change = self->worker_generation != attached_generation;
		self->worker_generation = attached_generation;
		pg_atomic_write_u64(&self->heartbeat, instant_now());
		on_shmem_exit(detach, (Datum) 0);
	}
	LWLockRelease(shared->lock);
	return self != NULL;
}

bool
self_is_outdated(void)
{
	return pg_atomic_read_u32(&self->generation) != attached_generation || !pipelines_enabled;
}

void
self_retire(void)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	self->status.phase = PHASE_STARTING;
	self->status.starting_since = instant_now();
	self->status.obstacle.reason = REASON_NONE;
	pg_atomic_fetch_add_u32(&self->generation, 1);
	LWLockRelease(shared->lock);
}

bool
self_follows_change(void)
{
	return follows_change;
}

void
self_plan_restart(void)
{
	self_report_phase(PHASE_STARTING, REASON_NONE, NULL, NULL);
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	self->restart_is_planned = true;
	pg_atomic_fetch_add_u32(&self->generation, 1);
	LWLockRelease(shared->lock);
}

void
self_note_break_in_capture(void)
{
	FullTransactionId next_xid = ReadNextFullTransactionId();

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (FullTransactionIdPrecedes(self->xid_after_change, next_xid))
		self->xid_after_change = next_xid;
	LWLockRelease(shared->lock);
}

void
self_report_snapshot(SnapshotProgress progress)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	self->status.snapshot = progress;
	LWLockRelease(shared->lock);
}

void
self_report_snapshot_obstacle(Reason reason, const char *message, const char *hint)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	note_set(&self->status.snapshot_obstacle, reason, message, hint);
	LWLockRelease(shared->lock);
}

void
self_report_revision(int64 revision)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	self->status.revision = revision;
	LWLockRelease(shared->lock);
}

void
self_report_publisher(pid_t pid)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	self->status.publisher_pid = pid;
	self->status.starting_since = instant_now();
	LWLockRelease(shared->lock);
}

void
self_report_known_lsn(XLogRecPtr lsn)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	self->status.known_lsn = lsn;
	LWLockRelease(shared->lock);
}

void
self_report_brokers(const BrokerFigures *brokers, int count)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	memcpy(self->status.brokers, brokers, count * sizeof(BrokerFigures));
	self->status.broker_count = count;
	LWLockRelease(shared->lock);
}

void
self_count_error(void)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	self->status.errors++;
	LWLockRelease(shared->lock);
}

void
self_report_phase(Phase phase, Reason reason, const char *message, const char *hint)
{
	LiveStatus *status = &self->status;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (!self_is_outdated())
	{
		status->phase = phase;
		note_set(&status->obstacle, reason, message, hint);
		if (phase == PHASE_RETRYING)
			strlcpy(status->last_error, status->obstacle.message, sizeof(status->last_error));
	}
	LWLockRelease(shared->lock);
	ConditionVariableBroadcast(&shared->progress);
}
