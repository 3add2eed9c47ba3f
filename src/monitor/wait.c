/*
 * wait.c
 *		cdc_wait().
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "monitor/wait.h"
#include "pgstat.h"
#include "utils/memutils.h"

#include "catalog/snapshot_job.h"
#include "common/wal.h"
#include "shmem/shared.h"
#include "shmem/slot_state.h"

/* Workers announce their progress, but not everything that ends the wait has a worker. */
#define RECHECK_MS 100

/* Also asks the worker to confirm the position as soon as it can. */
static bool
has_reached(const Pipeline *pipeline, XLogRecPtr target)
{
	SharedPipeline *entry;
	SlotState slot;
	bool streaming = false;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	entry = shared_find_pipeline(MyDatabaseId, pipeline->id);
	if (entry != NULL && entry->worker_latch != NULL)
	{
		streaming =
			entry->status.phase == PHASE_STREAMING && entry->status.revision >= pipeline->revision;
		if (pg_atomic_read_u64(&entry->awaited_lsn) < target)
		{
			pg_atomic_write_u64(&entry->awaited_lsn, target);
			SetLatch(entry->worker_latch);
		}
	}
	LWLockRelease(shared->lock);
	return streaming && slot_state_read(pipeline->slot_name, &slot) &&
		   slot.confirmed_flush >= target;
}

typedef enum Outlook
{
	REACHED,
	UNDER_WAY,
	HOPELESS,
} Outlook;

static Outlook
outlook_of(const Pipeline *pipeline, XLogRecPtr target)
{
	JobSummary jobs;
	SlotState slot;

	if (pipeline->goal == GOAL_FINISHED)
		return slot_state_read_ours(pipeline->slot_name, &slot) ? UNDER_WAY : REACHED;
	if (!pipeline_should_run(pipeline))
		return HOPELESS;

	jobs = snapshot_job_summary(pipeline);
	if (jobs.pending == 0 && jobs_unfinished(jobs) > 0)
		return HOPELESS;
	if (!has_reached(pipeline, target) || jobs.pending > 0)
		return UNDER_WAY;
	if (jobs.total > 0 && pipeline_options(pipeline)->snapshot_mode == SNAPSHOT_MODE_INITIAL_ONLY)
		return UNDER_WAY;

	/* A worker queues the snapshots of its start before it says that it is streaming. */
	return snapshot_job_summary(pipeline).pending > 0 ? UNDER_WAY : REACHED;
}

bool
wait_for_delivery(const Pipeline *wanted, Instant deadline)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "cdc_wait", ALLOCSET_SMALL_SIZES);
	XLogRecPtr target = wal_inserted_end();

	/* Asynchronous commits count too, and they can be decoded only once they are flushed. */
	XLogFlush(target);
	for (;;)
	{
		MemoryContext previous = MemoryContextSwitchTo(scratch);
		const Pipeline *pipeline = pipeline_find(wanted->name);
		Outlook outlook = pipeline != NULL && strcmp(pipeline->id, wanted->id) == 0
							  ? outlook_of(pipeline, target)
							  : HOPELESS;
		long remaining = milliseconds_until(deadline);

		MemoryContextSwitchTo(previous);
		MemoryContextReset(scratch);
		if (outlook != UNDER_WAY || remaining == 0)
		{
			ConditionVariableCancelSleep();
			return outlook == REACHED;
		}
		(void) ConditionVariableTimedSleep(&shared->progress, Min(remaining, RECHECK_MS),
										   PG_WAIT_EXTENSION);
	}
}
