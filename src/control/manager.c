/*
 * manager.c
 *		The background worker that looks after one database's pipelines.
 *
 * Each pass reads the pipelines from the catalog, brings shared memory into step with them, and
 * takes each a step towards its goal. No pass depends on the one before, except for the
 * supervisor's backoff. So a manager can be restarted at any time, and the workers run on
 * meanwhile. A manager that finds no pipelines exits. So does one in a dry run once its work is
 * done, because test databases are many, and would take the background workers of real ones.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "common/guc.h"
#include "control/dry_pipeline.h"
#include "control/maintenance.h"
#include "control/manager.h"
#include "control/supervisor.h"
#include "control/wal_guard.h"
#include "outbox/cleanup/cleanup.h"
#include "route/namesakes.h"
#include "shmem/process.h"
#include "shmem/shared.h"

/*
 * The manager makes a pass this often even if nothing wakes it. Each pass shows that it is alive,
 * and nothing would tell it of ALTER EXTENSION UPDATE.
 */
#define LONGEST_SLEEP_MS 2000

/* How soon to try again to drop a pipeline, to release a slot and to store a handoff. */
#define DROP_RETRY_MS 1000
#define RELEASE_RETRY_MS 200
#define HANDOFF_RETRY_MS 1000

static Oid managed_database;

BackgroundWorkerHandle *
manager_launch(Oid database)
{
	BackgroundWorker worker = process_describe("manager", psprintf("database %u", database));

	worker.bgw_main_arg = ObjectIdGetDatum(database);
	return process_launch(&worker);
}

/*
 * Returns the database's entry in shared memory, or NULL if the database has been dropped or this
 * manager has given the entry up. The caller holds the lock.
 */
static SharedDatabase *
own_entry(void)
{
	SharedDatabase *entry = shared_find_database(managed_database);

	return entry != NULL && entry->manager_pid == MyProcPid ? entry : NULL;
}

static void
detach(int code, Datum unused)
{
	SharedDatabase *entry;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = own_entry()) != NULL)
	{
		entry->manager_pid = 0;
		entry->manager_latch = NULL;
	}
	shared_wake_launcher();
	LWLockRelease(shared->lock);
}

/* Becomes the database's manager. Returns false if it has one, or DDL needs it alone. */
static bool
attach(void)
{
	SharedDatabase *entry;
	bool wanted;

	on_shmem_exit(detach, (Datum) 0);
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	entry = shared_find_database(managed_database);
	wanted = entry != NULL && entry->manager_pid == 0 && entry->held_by == 0;
	if (wanted)
	{
		entry->manager_pid = MyProcPid;
		entry->manager_latch = MyLatch;
	}
	LWLockRelease(shared->lock);
	return wanted;
}

/* Notes the end of a pass, by which cdc_status() can tell that the manager is alive. */
static void
note_pass(void)
{
	SharedDatabase *entry;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = own_entry()) != NULL)
		entry->manager_seen = instant_now();
	LWLockRelease(shared->lock);
}

/* Returns a counter that grows whenever the catalog should be read again. */
static uint64
count_changes(void)
{
	const SharedDatabase *entry;
	uint64 changes;

	LWLockAcquire(shared->lock, LW_SHARED);
	entry = own_entry();
	changes = entry ? entry->changes : 0;
	LWLockRelease(shared->lock);
	return changes;
}

/*
 * Frees the entries of this database's pipelines that are no longer in the catalog. Returns whether
 * any entries remain. The caller holds the lock.
 */
static bool
free_unlisted_entries(List *pipelines)
{
	bool any_remain = false;

	for_each_shared_pipeline (entry)
	{
		if (entry->database != managed_database || entry->uncommitted)
			continue;
		if (pipeline_with_id(pipelines, entry->id) != NULL)
			any_remain = true;
		else if (entry->status.worker_pid == 0)
			entry->database = InvalidOid;
		else
		{
			/*
			 * The pipeline's row has been deleted by hand, so nobody has told its worker to exit.
			 */
			pg_atomic_fetch_add_u32(&entry->generation, 1);
			SetLatch(entry->worker_latch);
			any_remain = true;
		}
	}
	return any_remain;
}

/*
 * Brings shared memory into step with the list of pipelines, and copies their WAL limits there for
 * the launcher. Returns whether the database still needs a manager.
 *
 * Nothing is freed if a change has committed since the list was read, because the list may then
 * lack a new pipeline.
 */
static bool
mirror(List *pipelines, uint64 changes_before_reading)
{
	SharedDatabase *entry;
	bool needed = true;
	ListCell *cell;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	entry = own_entry();
	if (entry == NULL)
		needed = false;
	else if (entry->changes == changes_before_reading && !free_unlisted_entries(pipelines) &&
			 pipelines == NIL)
	{
		*entry = (SharedDatabase){.database = InvalidOid};
		needed = false;
	}
	else if (pipelines != NIL)
	{
		foreach (cell, pipelines)
		{
			const Pipeline *pipeline = lfirst(cell);
			SharedPipeline *mirrored =
				shared_add_pipeline(pipeline->id, pipeline->name, pipeline->slot_name);

			if (mirrored == NULL)
				continue;
			mirrored->is_dry = pipeline->is_dry;
			mirrored->guard.limits = pipeline->wal;
			mirrored->guard.over_limit &= pipeline->wal.limit_size != NO_SIZE;
		}
		/* This ends a probe, so the launcher can start the next. */
		if (!entry->has_pipelines)
			shared_wake_launcher();
		entry->has_pipelines = true;
	}
	LWLockRelease(shared->lock);
	return needed;
}

static void
read_pipelines(void *result)
{
	*(List **) result = pipeline_list();
}

static void
uphold_claim(void *pipeline)
{
	namesakes_uphold_claim(pipeline);
}

/* Takes one pipeline a step towards its goal. Returns in how many milliseconds the next is due. */
static long
step_pipeline(Pipeline *pipeline)
{
	long due;

	dry_pipeline_note_end(pipeline);
	due = wal_guard_act(pipeline) ? RELEASE_RETRY_MS : supervisor_step(pipeline);
	if (namesakes_claim_is_due(pipeline))
		(void) maintenance_attempt(uphold_claim, pipeline);
	if (pipeline->goal == GOAL_DROPPED && supervisor_is_stopped(pipeline))
		due = maintenance_retire(pipeline) ? 0 : DROP_RETRY_MS;
	else if (pipeline->goal == GOAL_FINISHED && !maintenance_retire(pipeline))
		due = DROP_RETRY_MS;
	if (!dry_pipeline_release(pipeline))
		due = Min(due, DROP_RETRY_MS);
	if (!maintenance_store_handoff(pipeline))
		due = Min(due, HANDOFF_RETRY_MS);
	if (pipeline->goal != GOAL_DROPPED)
	{
		maintenance_store_files(pipeline);
		maintenance_store_outage(pipeline);
	}
	return due;
}

/* Does the work of one pass. Returns in how many milliseconds the next is due. */
static long
step_all(List *pipelines)
{
	long timeout = LONGEST_SLEEP_MS;
	long due;
	ListCell *cell;

	foreach (cell, pipelines)
	{
		due = step_pipeline(lfirst(cell));
		timeout = Min(timeout, due);
	}
	supervisor_forget_others(pipelines);

	/* The rest uses tables that an older version of the catalog may lack. */
	if (pipelines == NIL || ((const Pipeline *) linitial(pipelines))->awaits_update)
		return timeout;
	if (((const Pipeline *) linitial(pipelines))->is_dry)
	{
		maintenance_run_periodic();
		return timeout;
	}
	if (pipelines_enabled)
	{
		due = outbox_cleanup_step(pipelines, maintenance_attempt,
								  maintenance_trigger_ban_remaining());
		timeout = Min(timeout, due);
	}
	due = maintenance_repair(pipelines);
	maintenance_run_periodic();
	return Min(timeout, due);
}

/*
 * Gives the database's entry up if a dry run leaves nothing to watch, and returns whether it did.
 * The pipelines' entries stay, and are how a manager is called back. None would be called at the
 * end of a restore, which brings the publication, or by ALTER EXTENSION UPDATE.
 */
static bool
leave_dry_run(List *pipelines, uint64 changes_before_reading)
{
	SharedDatabase *entry;
	bool leaves;
	ListCell *cell;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	entry = own_entry();
	leaves = pipelines != NIL && entry != NULL && entry->changes == changes_before_reading &&
			 entry->held_by == 0;
	foreach (cell, pipelines)
	{
		const Pipeline *pipeline = lfirst(cell);

		leaves = leaves && pipeline->is_dry && pipeline->has_publication &&
				 !pipeline->awaits_update &&
				 shared_find_pipeline(managed_database, pipeline->id) != NULL;
	}
	if (leaves)
		*entry = (SharedDatabase){.database = InvalidOid};
	LWLockRelease(shared->lock);
	return leaves;
}

void
outbox_cdc_manager_main(Datum database)
{
	MemoryContext pass_context =
		AllocSetContextCreate(TopMemoryContext, "outbox_cdc manager", ALLOCSET_DEFAULT_SIZES);

	managed_database = DatumGetObjectId(database);
	process_set_up_signals();
	if (!attach())
		return;
	process_connect(managed_database);

	for (;;)
	{
		uint64 changes = count_changes();
		List *pipelines;
		long timeout;

		MemoryContextSwitchTo(pass_context);
		MemoryContextReset(pass_context);
		process_run_transaction(read_pipelines, &pipelines);
		if (!mirror(pipelines, changes))
			return;
		timeout = step_all(pipelines);
		if (timeout == LONGEST_SLEEP_MS && leave_dry_run(pipelines, changes))
			return;
		note_pass();

		/* Autovacuum learns of the rows that clean-up has deleted only through these statistics. */
		(void) pgstat_report_stat(false);
		pgstat_report_activity(STATE_IDLE,
							   psprintf("looking after %d pipeline%s", list_length(pipelines),
										list_length(pipelines) == 1 ? "" : "s"));
		/*
		 * A wait during the pass may have reset the latch, so test the counter too before sleeping.
		 */
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 changes == count_changes() ? timeout : 0, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		process_serve_interrupts();
	}
}
