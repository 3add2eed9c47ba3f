/*
 * maintenance.c
 *		The manager's bookkeeping.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/timeout.h"

#include "catalog/dead_letter_store.h"
#include "catalog/hidden.h"
#include "catalog/problem.h"
#include "catalog/query.h"
#include "catalog/receipt.h"
#include "catalog/snapshot_job.h"
#include "catalog/takeover.h"
#include "common/scratch_file.h"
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
chore_penalty_remaining(void)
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
chore_attempt(void (*chore)(void *), void *argument)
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
chore_drop_slot(Pipeline *pipeline)
{
	SlotState slot;

	return !slot_state_read_ours(pipeline->slot_name, &slot) ||
		   (slot.active_pid == 0 && chore_attempt(drop_slot, pipeline));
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
	catalog_run("DELETE FROM outbox_cdc.pipeline WHERE id = $1::uuid", pipeline->id);
}

bool
chore_finish_drop(Pipeline *pipeline)
{
	SlotState slot;

	if (slot_state_read_ours(pipeline->slot_name, &slot) && slot.active_pid != 0)
		return false;
	return chore_attempt(drop_pipeline, pipeline);
}

/* A removal that we can see has committed, so it lies before the end of the WAL. */
static void
forget_leftovers(void *unused)
{
	catalog_run("UPDATE outbox_cdc.table_options o SET forget_after = pg_current_wal_insert_lsn()"
				" WHERE forget_after IS NULL"
				"   AND (removed_at IS NOT NULL"
				"        OR NOT EXISTS (SELECT FROM pg_class WHERE oid = o.tbl::oid))");
	catalog_run("DELETE FROM outbox_cdc.table_options o"
				" USING outbox_cdc.pipeline p JOIN pg_replication_slots s USING (slot_name)"
				" WHERE o.pipeline = p.id AND s.confirmed_flush_lsn >= o.forget_after");
	catalog_run("DELETE FROM outbox_cdc.snapshot WHERE state IN ('done', 'cancelled')"
				"   AND NOT EXISTS (SELECT FROM pg_class WHERE oid = tbl::oid)");
	catalog_run("DELETE FROM outbox_cdc.uncaptured_rows"
				" WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = tbl)");
	catalog_run("DELETE FROM outbox_cdc.skipped_event e WHERE commit_lsn = '0/0' AND NOT EXISTS ("
				"SELECT FROM outbox_cdc.snapshot WHERE pipeline = e.pipeline AND " UNFINISHED_JOB
				")");
	hidden_forget_leftovers();
	letter_forget_closed();
	receipts_forget_unswept();
	takeover_forget_dropped_slots();
}

void
chore_forget_leftovers(void)
{
	(void) chore_attempt(forget_leftovers, NULL);
}

static void
end_mended_problems(void *pipelines)
{
	ListCell *cell;

	foreach (cell, (List *) pipelines)
		problem_end_mended(lfirst(cell));
}

void
chore_end_mended_problems(List *pipelines)
{
	(void) chore_attempt(end_mended_problems, pipelines);
}
