/*
 * manager.c
 *		Keeps shared memory in step with one database's catalog, and has its pipelines supervised.
 *
 * Workers do not depend on their manager: they run on while it is restarted.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "common/guc.h"
#include "control/maintenance.h"
#include "control/manager.h"
#include "control/supervisor.h"
#include "control/wal_guard.h"
#include "outbox/cleanup/cleanup.h"
#include "shmem/process.h"
#include "shmem/shared.h"

#define HOUSEKEEPING_INTERVAL_MS 60000

/* Each pass shows that the manager is alive. Nothing announces ALTER EXTENSION UPDATE either. */
#define LONGEST_SLEEP_MS 2000
#define DROP_RETRY_MS 1000
#define RELEASE_RETRY_MS 200
#define INTAKE_RETRY_MS 1000

static Oid managed_database;

BackgroundWorkerHandle *
manager_launch(Oid database)
{
	BackgroundWorker worker = process_describe("manager", psprintf("database %u", database));

	worker.bgw_main_arg = ObjectIdGetDatum(database);
	return process_launch(&worker);
}

/* The caller holds the lock. NULL if the database has been dropped or given up. */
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

static void
show_life(void)
{
	SharedDatabase *entry;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = own_entry()) != NULL)
		entry->manager_seen = instant_now();
	LWLockRelease(shared->lock);
}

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

/* Returns whether any of the database's entries remain. The caller holds the lock. */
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
			/* Its row was deleted by hand. */
			pg_atomic_fetch_add_u32(&entry->generation, 1);
			SetLatch(entry->worker_latch);
			any_remain = true;
		}
	}
	return any_remain;
}

/*
 * Returns whether the database still needs a manager. Nothing is removed if there has been a
 * change since the list was read, as it may lack a new pipeline.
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
			mirrored->guard.limits = pipeline->wal;
			mirrored->guard.over_limit &= pipeline->wal.limit_size != NO_SIZE;
		}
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

/* Clean-up and housekeeping use tables that an older version of the catalog may lack. */
static bool
has_current_pipelines(List *pipelines)
{
	return pipelines != NIL && !((const Pipeline *) linitial(pipelines))->awaits_update;
}

/* Returns how soon the pipelines need another look. */
static long
tend(List *pipelines)
{
	long timeout = LONGEST_SLEEP_MS;
	ListCell *cell;

	foreach (cell, pipelines)
	{
		Pipeline *pipeline = lfirst(cell);
		long due = wal_guard_act(pipeline) ? RELEASE_RETRY_MS : supervisor_tend(pipeline);

		if (pipeline->goal == GOAL_DROPPED && supervisor_is_stopped(pipeline))
			due = maintenance_finish_drop(pipeline) ? 0 : DROP_RETRY_MS;
		else if (pipeline->goal == GOAL_FINISHED && !maintenance_drop_slot(pipeline))
			due = DROP_RETRY_MS;
		if (!intake_take_offer(pipeline))
			due = Min(due, INTAKE_RETRY_MS);
		if (pipeline->goal != GOAL_DROPPED)
			intake_take_receipts(pipeline);
		timeout = Min(timeout, due);
	}
	supervisor_forget_others(pipelines);
	if (has_current_pipelines(pipelines) && pipelines_enabled)
	{
		long due = outbox_cleanup_step(pipelines, maintenance_attempt, maintenance_trigger_ban_remaining());

		timeout = Min(timeout, due);
	}
	return timeout;
}

void
outbox_cdc_manager_main(Datum database)
{
	MemoryContext pass_context =
		AllocSetContextCreate(TopMemoryContext, "outbox_cdc manager", ALLOCSET_DEFAULT_SIZES);
	Instant next_review = 0;
	Instant next_housekeeping = milliseconds_from_now(HOUSEKEEPING_INTERVAL_MS);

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
		timeout = tend(pipelines);
		if (has_current_pipelines(pipelines) && milliseconds_until(next_review) == 0)
		{
			maintenance_end_mended_problems(pipelines);
			next_review = milliseconds_from_now(LONGEST_SLEEP_MS);
		}
		if (has_current_pipelines(pipelines) && milliseconds_until(next_housekeeping) == 0)
		{
			maintenance_forget_leftovers();
			next_housekeeping = milliseconds_from_now(HOUSEKEEPING_INTERVAL_MS);
		}

		show_life();

		/* Autovacuum learns of clean-up's deletes only through these. */
		(void) pgstat_report_stat(false);
		pgstat_report_activity(STATE_IDLE,
							   psprintf("looking after %d pipeline%s", list_length(pipelines),
										list_length(pipelines) == 1 ? "" : "s"));
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 changes == count_changes() ? timeout : 0, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		process_serve_interrupts();
	}
}
