/*
 * revision.c
 *		Begins the next revision of a pipeline, which is the first step of every change to it.
 *
 * A command takes a pipeline that pipeline_lock() has returned. It only writes the catalog, so it
 * rolls back like any other statement. When the transaction commits, the worker of the old revision
 * is told to exit and the manager starts another: see catalog/xact_callback.c.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "catalog/query.h"
#include "commands/revision.h"
#include "shmem/shared.h"

#define FIRST_CHECK_MS 1
#define CHECKS_PER_TIMEOUT 4

/* The timer is shared by nested calls. The two settings are put back when the last call ends. */
static TimeoutId timer = MAX_TIMEOUTS;
static int calls = 0;
static int usual_timeout;
static bool usually_logs;

/* Runs when the memory context of a call is reset, whether the call has succeeded or failed. */
static void
end_call(void *unused)
{
	if (--calls > 0)
		return;
	disable_timeout(timer, false);
	if (DeadlockTimeout == FIRST_CHECK_MS)
		DeadlockTimeout = usual_timeout;
	log_lock_waits |= usually_logs;
}

/*
 * No order of locking avoids every deadlock. For example, adding a table to a publication needs the
 * lock that REINDEX CONCURRENTLY holds, and that command in turn waits for every older snapshot,
 * including the one of our call.
 *
 * PostgreSQL aborts the process that finds a deadlock, and each process checks only once,
 * deadlock_timeout after it began to wait. The loser would therefore usually be the application. To
 * lose instead, a call checks as soon as it waits, and again several times within each
 * deadlock_timeout.
 */
void
revision_yield_in_deadlocks(void)
{
	MemoryContextCallback *on_reset = palloc(sizeof(MemoryContextCallback));
	int interval;

	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, CheckDeadLockAlert);
	*on_reset = (MemoryContextCallback){end_call};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, on_reset);
	if (calls++ == 0)
	{
		usual_timeout = DeadlockTimeout;
		usually_logs = log_lock_waits;
	}

	/* With log_lock_waits on, every check would log the same wait again. */
	log_lock_waits = false;
	DeadlockTimeout = FIRST_CHECK_MS;
	interval = Max(usual_timeout / CHECKS_PER_TIMEOUT, FIRST_CHECK_MS);
	enable_timeout_every(timer, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), interval),
						 interval);
}

const char *
revision_author(void)
{
	return GetUserNameFromId(GetOuterUserId(), false);
}

bool
revision_can_be_spared(const Pipeline *pipeline)
{
	return pipeline->failure == NULL && pipeline->goal != GOAL_FINISHED && !pipeline->awaits_update;
}

Failure *
revision_begin(Pipeline *pipeline, PipelineChange what)
{
	Failure *cleared = pipeline->failure;
	/*
	 * cdc_drop() works on an old catalog too, so that the extension can be removed without being
	 * updated.
	 */
	if (what != PIPELINE_DROPPED)
		catalog_require_current();
	if (pipeline->goal == GOAL_FINISHED && what != PIPELINE_DROPPED)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("pipeline \"%s\" has finished", pipeline->name),
			errdetail("With snapshot.mode=initial_only it has sent its rows and dropped its slot."),
			errhint("Call cdc_drop(), and create another."));
	pipeline_begin_revision(pipeline, revision_author());
	xact_callback_add_change(what, pipeline->id);
	CommandCounterIncrement();

	/*
	 * The commit waits on the pipeline's entry in shared memory. Just after a restart of the
	 * server, the manager may not have made that entry yet.
	 */
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	(void) shared_add_pipeline(pipeline->id, pipeline->name, pipeline->slot_name);
	LWLockRelease(shared->lock);
	return cleared;
}
