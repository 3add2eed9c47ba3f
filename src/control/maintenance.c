/*
 * maintenance.c
 *		The tasks in which the manager writes the catalog: finishing drops, storing what workers
 *		hand off, and forgetting what is no longer needed.
 *
 * One manager serves all pipelines of its database. So no task may wait for long, and no error in
 * one may end the manager. maintenance_attempt() sees to both, also for the WAL guard and for the
 * clean-up of outboxes.
 */
#include "postgres.h"

#include <limits.h>
#include <unistd.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "utils/guc.h"
#include "utils/timeout.h"

#include "catalog/dead_letter_store.h"
#include "catalog/dropped_columns.h"
#include "catalog/expired_partitions.h"
#include "catalog/hidden.h"
#include "catalog/horizon.h"
#include "catalog/outages.h"
#include "catalog/problem.h"
#include "catalog/progress.h"
#include "catalog/query.h"
#include "catalog/receipt.h"
#include "catalog/snapshot_job.h"
#include "catalog/spool_store.h"
#include "catalog/table_options.h"
#include "catalog/topic_marks.h"
#include "catalog/verification.h"
#include "catalog/vacated_names.h"
#include "common/scratch_file.h"
#include "common/wal.h"
#include "control/maintenance.h"
#include "control/repair.h"
#include "shmem/process.h"
#include "shmem/shared.h"
#include "shmem/slot_state.h"
#include "shmem/spool_limits.h"

/* A user's lock may put off a task, but must not put off the supervision of the pipelines. */
#define LOCK_TIMEOUT "1s"

/*
 * The process that finds a deadlock is the one to be aborted. Check early, so that it is the
 * manager rather than the application.
 */
#define DEADLOCK_CHECK_AFTER "10ms"

/*
 * Clean-up runs the triggers of outbox tables, which may never end. A task is therefore cancelled
 * after a while. If a trigger catches the cancel, the manager exits, and its successors run no
 * trigger for some minutes.
 */
#define CANCEL_AFTER_MS 10000
#define EXIT_AFTER_MS 12000
#define TRIGGER_BAN_MS 600000

#define NOTE_DELIVERIES_INTERVAL_MS 1000
#define FORGET_INTERVAL_MS 60000

/* With thousands of stale tables, looking at them must leave the manager time for its other work.
 */
#define REPAIR_REST_FACTOR 4

typedef struct RepairTask
{
	const Pipeline *pipeline;
	long due_ms;
} RepairTask;

typedef struct Attempt
{
	void (*task)(void *);
	void *argument;
	bool has_run;
} Attempt;

/* A copy of what a worker has handed off. */
typedef struct HandoffCopy
{
	const Pipeline *pipeline;
	Handoff kind;
	SharedProblem problem;
} HandoffCopy;

typedef struct OutageTask
{
	const Pipeline *pipeline;
	OutageNews news;
} OutageTask;

/* This pointer stays valid, because a database's entry does not move while it has a manager. */
static volatile SharedDatabase *database_entry = NULL;

/* Runs in a signal handler. A trigger can catch a cancel, but not a termination. */
static void
on_exit_timeout(void)
{
	database_entry->trigger_ban_until = milliseconds_from_now(TRIGGER_BAN_MS);
	InterruptPending = true;
	ProcDiePending = true;
	SetLatch(MyLatch);
}

/* Returns the timeout that ends the manager. The first call registers it, and finds our entry. */
static TimeoutId
exit_timeout(void)
{
	static TimeoutId id;

	if (database_entry == NULL)
	{
		LWLockAcquire(shared->lock, LW_SHARED);
		database_entry = shared_find_database(MyDatabaseId);
		LWLockRelease(shared->lock);
		if (database_entry == NULL)
			elog(ERROR, "the manager's database has no entry in shared memory");
		id = RegisterTimeout(USER_TIMEOUT, on_exit_timeout);
	}
	return id;
}

long
maintenance_trigger_ban_remaining(void)
{
	(void) exit_timeout();
	return milliseconds_until(database_entry->trigger_ban_until);
}

/*
 * Rolls back a failed task and logs its error. The error's detail and context are left out, because
 * they may quote an outbox row.
 */
static void
recover_from_error(void)
{
	ErrorData *error;

	HOLD_INTERRUPTS();
	error = CopyErrorData();
	FlushErrorState();
	AbortOutOfAnyTransaction();
	if (MyReplicationSlot != NULL)
		ReplicationSlotRelease();
	RESUME_INTERRUPTS();
	ereport(WARNING, errcode(error->sqlerrcode),
			errmsg("outbox_cdc will try its bookkeeping or clean-up again: %s", error->message),
			error->hint ? errhint("%s", error->hint) : 0);
}

/* The extension may have been dropped since the pass began. The test locks it until the commit. */
static void
run_if_installed(void *argument)
{
	Attempt *attempt = argument;

	attempt->has_run = catalog_is_installed();
	if (attempt->has_run)
		attempt->task(attempt->argument);
}

bool
maintenance_attempt(void (*task)(void *), void *argument)
{
	MemoryContext context = CurrentMemoryContext;
	volatile bool done = false;

	SetConfigOption("lock_timeout", LOCK_TIMEOUT, PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("deadlock_timeout", DEADLOCK_CHECK_AFTER, PGC_SUSET, PGC_S_OVERRIDE);
	enable_timeout_after(STATEMENT_TIMEOUT, CANCEL_AFTER_MS);
	enable_timeout_after(exit_timeout(), EXIT_AFTER_MS);
	PG_TRY();
	{
		Attempt attempt = {task, argument};

		process_run_transaction(run_if_installed, &attempt);
		done = attempt.has_run;
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		recover_from_error();
		MemoryContextSwitchTo(context);
	}
	PG_END_TRY();
	disable_timeout(STATEMENT_TIMEOUT, false);
	disable_timeout(exit_timeout(), false);
	/* A timeout that fired just as the task ended must not cancel whatever comes next. */
	QueryCancelPending = false;
	SetConfigOption("lock_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
	return done;
}

/* The slot goes first. Without the pipeline's row, nothing would show that it was left behind. */
static void
retire(void *argument)
{
	const Pipeline *pipeline = argument;
	SlotState slot;

	if (slot_state_read_ours(pipeline->slot_name, &slot))
		ReplicationSlotDrop(pipeline->slot_name, true);
	if (pipeline->goal != GOAL_DROPPED)
		return;

	/* After the last pipeline, there is no manager to do this later. */
	spool_delete(pipeline);
	if (!spool_return_space(false))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("another process has locked outbox_cdc.spool_segment"));
	scratch_remove_all(pipeline->id);
	(void) pipeline_delete(pipeline->id);
}

bool
maintenance_retire(Pipeline *pipeline)
{
	SlotState slot;

	Assert(pipeline->goal == GOAL_DROPPED || pipeline->goal == GOAL_FINISHED);
	if (slot_state_read_ours(pipeline->slot_name, &slot))
		return slot.active_pid == 0 && maintenance_attempt(retire, pipeline);
	return pipeline->goal == GOAL_FINISHED || maintenance_attempt(retire, pipeline);
}

static void
note_deliveries(void *unused)
{
	expired_partitions_note_deliveries();
	horizon_note_deliveries();
	(void) spool_return_space(spool_can_afford_deletion());
	spool_note_disk_usage(spool_table_size());
}

/* Deletes what is kept about removed tables and past events, once the slots have passed them. */
static void
forget_leftovers(void *unused)
{
	List *pipelines = pipeline_list();
	ListCell *cell;

	/* A problem can have been stored while the successor's transaction was still open. */
	foreach (cell, pipelines)
		problem_end_succeeded(lfirst(cell), InvalidOid);
	vacated_names_forget_leftovers();
	table_options_forget_leftovers();
	snapshot_job_forget_leftovers();
	verification_forget_leftovers();
	uncaptured_rows_forget_leftovers();
	skipped_event_forget_leftovers();
	hidden_forget_leftovers();
	horizon_forget_leftovers();
	dropped_columns_forget_leftovers();
	expired_partitions_forget_leftovers();
	dead_letter_forget_closed();
	receipts_forget_unswept();
	takeover_forget_dropped_slots();
}

static void
step_repairs(void *argument)
{
	RepairTask *task = argument;

	task->due_ms = repair_step(task->pipeline);
}

long
maintenance_repair(List *pipelines)
{
	static Instant rests_until = 0;
	Instant began = instant_now();
	long due_ms = LONG_MAX;
	ListCell *cell;

	if (began < rests_until)
		return milliseconds_until(rests_until);
	foreach (cell, pipelines)
	{
		RepairTask task = {lfirst(cell)};

		if (task.pipeline->goal != GOAL_DROPPED && maintenance_attempt(step_repairs, &task))
			due_ms = Min(due_ms, task.due_ms);
	}
	rests_until = milliseconds_from_now(milliseconds_since(began) * REPAIR_REST_FACTOR);
	return due_ms;
}

void
maintenance_run_periodic(void)
{
	static Instant note_deliveries_at = 0;
	static Instant forget_at = 0;

	if (milliseconds_until(note_deliveries_at) == 0)
	{
		(void) maintenance_attempt(note_deliveries, NULL);
		note_deliveries_at = milliseconds_from_now(NOTE_DELIVERIES_INTERVAL_MS);
	}
	if (milliseconds_until(forget_at) == 0)
	{
		/* The first call only starts the clock. */
		if (forget_at != 0)
			(void) maintenance_attempt(forget_leftovers, NULL);
		forget_at = milliseconds_from_now(FORGET_INTERVAL_MS);
	}
}

static void
store_handoff(void *argument)
{
	const HandoffCopy *handoff = argument;

	if (handoff->kind == HANDOFF_DEAD_LETTER)
		dead_letter_insert_file(handoff->pipeline);
	else if (handoff->kind == HANDOFF_SPOOL)
		spool_store_file(handoff->pipeline);
	else
	{
		problem_store(handoff->pipeline, &handoff->problem);
		if (handoff->problem.mend != MEND_NONE)
			repair_stop_if_wanted(handoff->pipeline, handoff->problem.table);
	}
}

/*
 * A handoff is withdrawn only when its worker exits, and only this process starts another worker.
 * So it cannot be replaced by another while we store it, and a new worker finds in the catalog
 * every dead letter that its predecessor has brought about.
 */
bool
maintenance_store_handoff(Pipeline *pipeline)
{
	HandoffCopy handoff = {pipeline, HANDOFF_NONE};
	SharedPipeline *entry;
	XLogRecPtr stored_by;

	LWLockAcquire(shared->lock, LW_SHARED);
	if ((entry = shared_find_pipeline(MyDatabaseId, pipeline->id)) != NULL)
		handoff = (HandoffCopy){pipeline, entry->handoff, entry->handoff_problem};
	LWLockRelease(shared->lock);
	if (handoff.kind == HANDOFF_NONE)
		return true;
	if (!maintenance_attempt(store_handoff, &handoff))
		return false;
	stored_by = wal_flushed_end();

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	entry = shared_find_pipeline(MyDatabaseId, pipeline->id);
	if (entry != NULL && entry->handoff != HANDOFF_NONE)
	{
		entry->handoff = HANDOFF_NONE;
		entry->handoff_stored_by = stored_by;
		SetLatch(entry->worker_latch);
	}
	LWLockRelease(shared->lock);
	return true;
}

static void
store_outage(void *argument)
{
	const OutageTask *task = argument;

	if (task->news.stopped_at != 0)
		outage_begin(task->pipeline, task->news.stopped_at, &task->news.cause);
	if (task->news.resumed_at != 0)
		outage_end(task->pipeline, task->news.resumed_at);
}

/* The news is taken first, so that more can gather meanwhile. A failure puts it back. */
void
maintenance_store_outage(const Pipeline *pipeline)
{
	OutageTask task = {pipeline};
	SharedPipeline *entry;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = shared_find_pipeline(MyDatabaseId, pipeline->id)) != NULL)
	{
		task.news = entry->status.outage;
		entry->status.outage.stopped_at = entry->status.outage.resumed_at = 0;
	}
	LWLockRelease(shared->lock);
	if ((task.news.stopped_at == 0 && task.news.resumed_at == 0) ||
		maintenance_attempt(store_outage, &task))
		return;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = shared_find_pipeline(MyDatabaseId, pipeline->id)) != NULL)
	{
		OutageNews *later = &entry->status.outage;

		if (later->stopped_at == 0 && later->resumed_at == 0)
			*later = task.news;
		else if (task.news.stopped_at != 0)
			*later = (OutageNews){task.news.stopped_at, task.news.cause, later->resumed_at};
	}
	LWLockRelease(shared->lock);
}

static void
store_receipts(void *argument)
{
	const Pipeline *pipeline = argument;
	StringInfoData contents;

	if (scratch_read(scratch_path(pipeline->id, SCRATCH_TAKEN_RECEIPTS), &contents))
		receipts_store(pipeline, (const Receipt *) contents.data,
					   (int) (contents.len / sizeof(Receipt)));
}

static void
store_marks(void *argument)
{
	const Pipeline *pipeline = argument;

	topic_marks_store_file(pipeline, scratch_path(pipeline->id, SCRATCH_TAKEN_MARKS));
}

/*
 * The worker may still be appending to the file that we rename. If so, it notices, and writes the
 * same to its new file as well.
 */
static void
take_file(const Pipeline *pipeline, ScratchKind from, ScratchKind to, void (*store)(void *))
{
	const char *issued = scratch_path(pipeline->id, from);
	const char *taken = scratch_path(pipeline->id, to);

	/* If an earlier attempt has left its file, store that one first rather than overwrite it. */
	if ((access(taken, F_OK) == 0 || rename(issued, taken) == 0) &&
		maintenance_attempt(store, unconstify(Pipeline *, pipeline)))
		(void) unlink(taken);
}

void
maintenance_store_files(const Pipeline *pipeline)
{
	take_file(pipeline, SCRATCH_RECEIPTS, SCRATCH_TAKEN_RECEIPTS, store_receipts);
	take_file(pipeline, SCRATCH_MARKS, SCRATCH_TAKEN_MARKS, store_marks);
}
