/*
 * maintenance.c
 *		The manager's bookkeeping.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/timeout.h"

#include "catalog/dead_letter_store.h"
#include "catalog/hidden.h"
#include "catalog/history.h"
#include "catalog/progress.h"
#include "catalog/query.h"
#include "catalog/receipt.h"
#include "catalog/snapshot_job.h"
#include "catalog/table_options.h"
#include "common/scratch_file.h"
#include "common/wal.h"
#include "control/maintenance.h"
#include "shmem/process.h"
#include "shmem/shared.h"
#include "shmem/slot_state.h"

/* A user's lock may put off a chore, but not the supervision of the other pipelines. */
#define LOCK_TIMEOUT "1s"

/* Whoever finds a deadlock loses it, and that should not be the application. */
#define DEADLOCK_CHECK_AFTER "10ms"

/* Nor may a trigger on an outbox table. One that catches the cancel ends the manager. */
#define CANCEL_AFTER_MS 10000
#define EXIT_AFTER_MS 12000
#define PENALTY_MS 600000

/* The entry of a database with pipelines stays in place while it has a manager. */
static volatile SharedDatabase *database_entry = NULL;

static void
give_up(void)
{
	database_entry->penalty_until = milliseconds_from_now(PENALTY_MS);
	InterruptPending = true;
	ProcDiePending = true;
	SetLatch(MyLatch);
}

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
		id = RegisterTimeout(USER_TIMEOUT, give_up);
	}
	return id;
}

long
maintenance_trigger_ban_remaining(void)
{
	(void) exit_timeout();
	return milliseconds_until(database_entry->penalty_until);
}

/* The error's detail and context are left out of the log, as they may quote an outbox row. */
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

bool
maintenance_attempt(void (*chore)(void *), void *argument)
{
	MemoryContext context = CurrentMemoryContext;
	volatile bool done = false;

	SetConfigOption("lock_timeout", LOCK_TIMEOUT, PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("deadlock_timeout", DEADLOCK_CHECK_AFTER, PGC_SUSET, PGC_S_OVERRIDE);
	enable_timeout_after(STATEMENT_TIMEOUT, CANCEL_AFTER_MS);
	enable_timeout_after(exit_timeout(), EXIT_AFTER_MS);
	PG_TRY();
	{
		process_run_transaction(chore, argument);
		done = true;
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
	QueryCancelPending = false;
	SetConfigOption("lock_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
	return done;
}

static void
drop_slot(void *argument)
{
	const Pipeline *pipeline = argument;
	SlotState slot;

	if (slot_state_read_ours(pipeline->slot_name, &slot))
		ReplicationSlotDrop(pipeline->slot_name, true);
}

bool
maintenance_drop_slot(Pipeline *pipeline)
{
	SlotState slot;

	return !slot_state_read_ours(pipeline->slot_name, &slot) ||
		   (slot.active_pid == 0 && maintenance_attempt(drop_slot, pipeline));
}

/* The slot goes first: without the row, nothing would show that it was left behind. */
static void
drop_pipeline(void *argument)
{
	const Pipeline *pipeline = argument;

	drop_slot(argument);
	scratch_remove_all(pipeline->id);
	if (pipeline->owns_publication)
		catalog_run(psprintf("DROP PUBLICATION IF EXISTS %s",
							 quote_identifier(pipeline->publication_name)));
	pipeline_delete(pipeline);
}

bool
maintenance_finish_drop(Pipeline *pipeline)
{
	SlotState slot;

	if (slot_state_read_ours(pipeline->slot_name, &slot) && slot.active_pid != 0)
		return false;
	return maintenance_attempt(drop_pipeline, pipeline);
}

static void
forget_leftovers(void *unused)
{
	table_options_forget_leftovers();
	snapshot_job_forget_leftovers();
	uncaptured_rows_forget_leftovers();
	skipped_event_forget_leftovers();
	hidden_forget_leftovers();
	dead_letter_forget_closed();
	receipts_forget_unswept();
	takeover_forget_dropped_slots();
}

void
maintenance_forget_leftovers(void)
{
	(void) maintenance_attempt(forget_leftovers, NULL);
}

static void
end_mended_problems(void *pipelines)
{
	ListCell *cell;

	foreach (cell, (List *) pipelines)
		problem_end_mended(lfirst(cell));
}

void
maintenance_end_mended_problems(List *pipelines)
{
	(void) maintenance_attempt(end_mended_problems, pipelines);
}

typedef struct Intake
{
	const Pipeline *pipeline;
	Handoff offer;
	SharedProblem problem;
} Intake;

static void
store(void *argument)
{
	const Intake *intake = argument;

	if (intake->offer == HANDOFF_DEAD_LETTER)
		dead_letter_insert_file(intake->pipeline);
	else
		problem_store(intake->pipeline, &intake->problem);
}

bool
intake_take_offer(Pipeline *pipeline)
{
	Intake intake = {pipeline, HANDOFF_NONE};
	SharedPipeline *entry;
	XLogRecPtr stored_by;

	LWLockAcquire(shared->lock, LW_SHARED);
	if ((entry = shared_find_pipeline(MyDatabaseId, pipeline->id)) != NULL)
		intake = (Intake){pipeline, entry->handoff, entry->handoff_problem};
	LWLockRelease(shared->lock);
	if (intake.offer == HANDOFF_NONE)
		return true;
	if (!maintenance_attempt(store, &intake))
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

/* The worker may still be appending. If so, it writes those receipts to its new file as well. */
static void
store_receipts(void *argument)
{
	const Pipeline *pipeline = argument;
	StringInfoData contents;

	if (scratch_read(scratch_path(pipeline->id, SCRATCH_TAKEN_RECEIPTS), &contents))
		receipts_store(pipeline, (const Receipt *) contents.data,
					   (int) (contents.len / sizeof(Receipt)));
}

void
intake_take_receipts(const Pipeline *pipeline)
{
	const char *issued = scratch_path(pipeline->id, SCRATCH_RECEIPTS);
	const char *taken = scratch_path(pipeline->id, SCRATCH_TAKEN_RECEIPTS);

	/* A file that an earlier attempt has left comes first. */
	if ((access(taken, F_OK) == 0 || rename(issued, taken) == 0) &&
		maintenance_attempt(store_receipts, unconstify(Pipeline *, pipeline)))
		(void) unlink(taken);
}
