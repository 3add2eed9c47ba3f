/*
 * wait.c
 *		cdc_wait().
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/snapshot_job.h"
#include "commands/arguments.h"
#include "common/wal.h"
#include "compat.h"
#include "shmem/process.h"
#include "shmem/shared.h"
#include "shmem/slot_state.h"

/* Workers announce their progress, but not everything that ends the wait has a worker. */
#define RECHECK_MS 100

/* Keeps the deadline within a timestamp's range. */
#define LONGEST_TIMEOUT_SECONDS (100.0 * DAYS_PER_YEAR * SECS_PER_DAY)

SQL_FUNCTION(cdc_wait);

static Instant
deadline_after(Datum interval)
{
	double seconds =
		DatumGetFloat8(DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"), interval));

	if (seconds < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the timeout must not be negative"),
				errhint("A timeout of zero asks without waiting."));
	return instant_now() + (int64) (Min(seconds, LONGEST_TIMEOUT_SECONDS) * USECS_PER_SEC);
}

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

static bool
wait_until_reached(const Pipeline *wanted, XLogRecPtr target, Instant deadline)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "cdc_wait", ALLOCSET_SMALL_SIZES);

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
			return outlook == REACHED;
		(void) ConditionVariableTimedSleep(&shared->progress, Min(remaining, RECHECK_MS),
										   PG_WAIT_EXTENSION);
	}
}

Datum
cdc_wait(PG_FUNCTION_ARGS)
{
	const Pipeline *pipeline;
	Instant deadline;
	XLogRecPtr target;
	bool reached;

	shared_require_preload();
	require_no_null_arguments(fcinfo);
	PreventCommandDuringRecovery("cdc_wait()");
	if (TransactionIdIsValid(GetTopTransactionIdIfAny()))
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("cdc_wait() cannot run in a transaction that has written"),
				errdetail("The pipeline might be waiting for this transaction to end."),
				errhint("Commit first."));
	pipeline = pipeline_get(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	deadline = deadline_after(PG_GETARG_DATUM(1));

	/* Asynchronous commits count too, and can be decoded only once they are flushed. */
	target = wal_inserted_end();
	XLogFlush(target);

	reached = wait_until_reached(pipeline, target, deadline);
	ConditionVariableCancelSleep();
	PG_RETURN_BOOL(reached);
}
