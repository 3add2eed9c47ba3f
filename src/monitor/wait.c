/*
 * wait.c
 *		Waits until a pipeline has delivered everything that has committed, for cdc_wait().
 *
 * The slot is confirmed only after Kafka has acknowledged the records and the offset. So the wait
 * is over when the slot has passed the end of the WAL, no snapshot or comparison is pending, and
 * the drift before that position has been repaired. The slot passes no drift that is not stored,
 * and drift ends only with its job, so there is no moment at which a repair could be overlooked.
 *
 * A dry run owes Kafka nothing, so the wait ends once the pipeline has no slot.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"

#include "catalog/snapshot_job.h"
#include "common/wal.h"
#include "control/drift.h"
#include "monitor/wait.h"
#include "shmem/shared.h"
#include "shmem/slot_state.h"

/* Workers signal their progress, but the wait can also end for reasons that no worker signals. */
#define RECHECK_MS 100

/* A shorter wait leaves no time to ask Kafka about deleted topics, and goes by what is known. */
#define SHORTEST_CHECKING_WAIT_MS 500

typedef enum WaitState
{
	WAIT_DONE,
	WAIT_MORE,
	WAIT_IN_VAIN, /* nothing will be delivered until an operator acts */
} WaitState;

/*
 * Whether a worker of the present revision is streaming, and has confirmed the target. This also
 * asks the worker to confirm that position as soon as it can.
 */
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
		streaming = entry->status.phase == PHASE_STREAMING &&
					entry->status.revision >= pipeline->revision &&
					entry->status.known_lsn >= target;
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

/* Has the manager queue the repairs of all drift before the target, with none of its delays. */
static void
hurry_repairs(const Pipeline *pipeline, XLogRecPtr target)
{
	SharedPipeline *entry;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = shared_find_pipeline(MyDatabaseId, pipeline->id)) != NULL)
		entry->repair_awaited_lsn = Max(entry->repair_awaited_lsn, target);
	shared_notify_manager(MyDatabaseId);
	LWLockRelease(shared->lock);
}

/*
 * Whether drift from before the target, which the slot has passed, is yet to be repaired. Drift
 * that no job can mend is not waited for. It shows in the status, and a caller that waits for
 * delivery must not be refused for ever on its account.
 */
static bool
awaits_repair(const Pipeline *pipeline, XLogRecPtr target)
{
	List *drifts = drift_assess(pipeline, InvalidOid);
	bool needs_manager = false;
	bool is_queued = false;
	ListCell *cell;

	foreach (cell, drifts)
	{
		const AssessedDrift *drift = lfirst(cell);

		if (drift->outlook == OUTLOOK_REPORTED || drift->outlook == OUTLOOK_STUCK ||
			!problem_precedes(drift->problem, target))
			continue;
		if (drift->outlook == OUTLOOK_QUEUED)
			is_queued = true;
		else
			needs_manager = true;
	}
	if (needs_manager)
		hurry_repairs(pipeline, target);
	return needs_manager || is_queued;
}

static WaitState
wait_state(const Pipeline *pipeline, XLogRecPtr target)
{
	JobSummary jobs;
	SlotState slot;

	if (pipeline->goal == GOAL_FINISHED || pipeline->is_dry)
		return slot_state_read_ours(pipeline->slot_name, &slot) ? WAIT_MORE : WAIT_DONE;
	if (!pipeline_should_run(pipeline))
		return WAIT_IN_VAIN;

	jobs = snapshot_job_summary(pipeline);
	if (jobs.pending == 0 && jobs_unfinished(jobs) > 0)
		return WAIT_IN_VAIN;
	if (!has_reached(pipeline, target) || jobs.pending > jobs.repairs)
		return WAIT_MORE;
	/* Such a pipeline is done only when it has finished and dropped its slot. */
	if (jobs.total > 0 && pipeline_options(pipeline)->snapshot_mode == SNAPSHOT_MODE_INITIAL_ONLY)
		return WAIT_MORE;

	/*
	 * Count again. A worker queues the snapshots of its start before it says that it is streaming,
	 * so it may have done both since the first count.
	 */
	jobs = snapshot_job_summary(pipeline);
	if (jobs.pending > jobs.repairs || awaits_repair(pipeline, target))
		return WAIT_MORE;

	/* A repair may have failed since that count. */
	jobs = snapshot_job_summary(pipeline);
	return jobs.paused + jobs.failed > 0 ? WAIT_IN_VAIN : WAIT_DONE;
}

/*
 * Whether the worker has looked for deleted topics since the wait began. If not, it is asked to.
 * The drift of such a topic is stored only when it is found, so the target is moved past that.
 */
static bool
has_checked_topics(const char *pipeline_id, Instant began, XLogRecPtr *target)
{
	SharedPipeline *entry;
	bool is_checked = false;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = shared_find_pipeline(MyDatabaseId, pipeline_id)) != NULL)
	{
		is_checked = (Instant) pg_atomic_read_u64(&entry->topics_checked) >= began;
		*target = Max(*target, entry->topic_loss_stored_by);
		if ((Instant) pg_atomic_read_u64(&entry->topic_check_wanted) < began)
		{
			pg_atomic_write_u64(&entry->topic_check_wanted, began);
			if (entry->worker_latch != NULL)
				SetLatch(entry->worker_latch);
		}
	}
	LWLockRelease(shared->lock);
	return is_checked;
}

bool
wait_for_delivery(const Pipeline *wanted, Instant deadline)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "cdc_wait", ALLOCSET_SMALL_SIZES);
	XLogRecPtr target = wal_inserted_end();
	Instant began = instant_now();
	bool needs_check = milliseconds_until(deadline) >= SHORTEST_CHECKING_WAIT_MS;

	/* Asynchronous commits count too, and they can be decoded only once they are flushed. */
	XLogFlush(target);
	for (;;)
	{
		MemoryContext previous = MemoryContextSwitchTo(scratch);
		bool is_checked = has_checked_topics(wanted->id, began, &target);
		const Pipeline *pipeline = pipeline_find(wanted->name);
		WaitState state = pipeline != NULL && strcmp(pipeline->id, wanted->id) == 0
							  ? wait_state(pipeline, target)
							  : WAIT_IN_VAIN;
		long remaining = milliseconds_until(deadline);

		if (state == WAIT_DONE && needs_check && !is_checked && pipeline_should_run(pipeline))
			state = WAIT_MORE;
		MemoryContextSwitchTo(previous);
		MemoryContextReset(scratch);
		if (state != WAIT_MORE || remaining == 0)
		{
			ConditionVariableCancelSleep();
			return state == WAIT_DONE;
		}
		(void) ConditionVariableTimedSleep(&shared->progress, Min(remaining, RECHECK_MS),
										   PG_WAIT_EXTENSION);
	}
}
