/*
 * supervisor.c
 *		Starts and stops the workers of the manager's database.
 *
 * A worker recovers from nothing: after an error or a change to its pipeline it exits, and the
 * manager starts another. Restarts are spaced out by an exponential backoff. It has jitter, so that
 * pipelines that fail together do not retry together.
 *
 * What this file knows is lost when the manager restarts. Workers run on meanwhile, and the next
 * manager finds them by their pids in shared memory.
 */
#include "postgres.h"

#include <limits.h>
#include <signal.h>

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "catalog/emit.h"
#include "control/supervisor.h"
#include "shmem/process.h"
#include "shmem/shared.h"
#include "shmem/spool_limits.h"
#include "worker/main.h"
#include "worker/spool/handover.h"

#define FIRST_DELAY_MS 100
#define LONGEST_DELAY_MS 8000

/* A process that has lasted this long was not failing at its start, so its backoff begins anew. */
#define HEALTHY_RUN_MS 10000

#define NOTHING_DUE LONG_MAX

/*
 * How long a worker has to exit by itself. It does so when its pipeline changes, except while
 * PostgreSQL has it wait for a new slot to become consistent.
 */
#define STOP_GRACE_MS 2500

/*
 * What the manager last found of a pipeline's worker.
 *
 *  ABSENT   -> RUNNING   one is needed, and has been started or is found running
 *  ABSENT   -> STOPPING  one is found running, and is not needed
 *  RUNNING  -> STOPPING  it is no longer needed
 *  STOPPING -> RUNNING   it is needed again before it has gone
 *  either   -> ABSENT    it has exited
 */
typedef enum Supervision
{
	SUPERVISION_ABSENT,
	SUPERVISION_RUNNING,
	SUPERVISION_STOPPING,
} Supervision;

typedef struct Supervised
{
	char id[PIPELINE_ID_SIZE];
	int64 revision; /* that the backoff belongs to */
	Supervision state;
	Instant terminate_at;			/* while it is stopping: when it gets SIGTERM */
	BackgroundWorkerHandle *handle; /* NULL for a worker that an earlier manager started */
	Backoff backoff;
} Supervised;

static List *supervised = NIL; /* in TopMemoryContext */

void
backoff_note_start(Backoff *backoff)
{
	backoff->started_at = instant_now();
}

void
backoff_note_end(Backoff *backoff)
{
	int jitter;

	if (backoff->delay_ms == 0 || milliseconds_since(backoff->started_at) >= HEALTHY_RUN_MS)
		backoff->delay_ms = FIRST_DELAY_MS;
	else
		backoff->delay_ms = Min(backoff->delay_ms * 2, LONGEST_DELAY_MS);
	jitter = (int) pg_prng_uint64_range(&pg_global_prng_state, 0, backoff->delay_ms / 4);
	backoff->not_before = milliseconds_from_now(backoff->delay_ms + jitter);
}

bool
backoff_note_no_free_worker(Backoff *backoff)
{
	bool is_first = backoff->delay_ms == 0;

	backoff_note_end(backoff);
	shared_want_worker(backoff->not_before);
	return is_first;
}

long
backoff_remaining(const Backoff *backoff)
{
	return milliseconds_until(backoff->not_before);
}

static Supervised *
find_or_add(const Pipeline *pipeline)
{
	MemoryContext previous;
	Supervised *item;
	ListCell *cell;

	foreach (cell, supervised)
		if (strcmp(((Supervised *) lfirst(cell))->id, pipeline->id) == 0)
			return lfirst(cell);

	previous = MemoryContextSwitchTo(TopMemoryContext);
	item = palloc0(sizeof(Supervised));
	strlcpy(item->id, pipeline->id, sizeof(item->id));
	supervised = lappend(supervised, item);
	MemoryContextSwitchTo(previous);
	return item;
}

void
supervisor_forget_others(List *pipelines)
{
	ListCell *cell;

	foreach (cell, supervised)
	{
		Supervised *item = lfirst(cell);

		if (pipeline_with_id(pipelines, item->id) == NULL && !process_is_alive(&item->handle))
		{
			supervised = foreach_delete_current(supervised, cell);
			pfree(item);
		}
	}
}

/*
 * The lock keeps the worker from leaving, and so its pid from being used again, until it is
 * signalled.
 */
bool
supervisor_signal_worker(const char *pipeline_id, int signal_number)
{
	const SharedPipeline *entry;
	bool attached;

	LWLockAcquire(shared->lock, LW_SHARED);
	entry = shared_find_pipeline(MyDatabaseId, pipeline_id);
	attached = entry != NULL && entry->status.worker_pid != 0;
	if (attached && signal_number != 0)
		(void) kill(entry->status.worker_pid, signal_number);
	LWLockRelease(shared->lock);
	return attached;
}

/* Whether the last worker exited on purpose, in order to go on in a new process. */
static bool
restart_is_planned(const Pipeline *pipeline)
{
	const SharedPipeline *entry;
	bool planned;

	LWLockAcquire(shared->lock, LW_SHARED);
	entry = shared_find_pipeline(MyDatabaseId, pipeline->id);
	planned = entry != NULL && entry->restart_is_planned;
	LWLockRelease(shared->lock);
	return planned;
}

static long
stop_worker(const Pipeline *pipeline, Supervised *item)
{
	if (item->state != SUPERVISION_STOPPING)
		item->terminate_at = milliseconds_from_now(STOP_GRACE_MS);
	item->state = SUPERVISION_STOPPING;
	if (milliseconds_until(item->terminate_at) > 0)
		return milliseconds_until(item->terminate_at);
	(void) supervisor_signal_worker(pipeline->id, SIGTERM);
	return STOP_GRACE_MS;
}

static void
report_no_free_worker(const Pipeline *pipeline, bool log_it)
{
	const char *message = "no background worker is free";
	SharedPipeline *entry;

	if (log_it)
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("pipeline \"%s\" will retry: %s", pipeline->name, message),
				errhint(NO_FREE_WORKER_HINT));
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = shared_find_pipeline(MyDatabaseId, pipeline->id)) != NULL)
	{
		entry->status.phase = PHASE_RETRYING;
		diagnostic_set(&entry->status.wait_reason, REASON_NO_FREE_WORKER, message,
					   NO_FREE_WORKER_HINT);
		live_status_note_change(&entry->status);
	}
	LWLockRelease(shared->lock);
}

static long
start_worker(const Pipeline *pipeline, Supervised *item)
{
	if (backoff_remaining(&item->backoff) > 0)
		return backoff_remaining(&item->backoff);

	backoff_note_start(&item->backoff);
	item->handle = worker_launch(pipeline);
	if (item->handle != NULL)
	{
		item->state = SUPERVISION_RUNNING;
		return NOTHING_DUE;
	}
	report_no_free_worker(pipeline, backoff_note_no_free_worker(&item->backoff));
	return backoff_remaining(&item->backoff);
}

long
supervisor_step(const Pipeline *pipeline)
{
	Supervised *item = find_or_add(pipeline);

	/* A paused or failed pipeline still gets a worker if cdc_emit() needs one to make its slot. */
	bool needs_worker = pipeline_should_run(pipeline) || emit_slot_is_wanted(pipeline);
	bool may_spool = handover_spools_behind_failure(pipeline);

	if (process_is_alive(&item->handle) || supervisor_signal_worker(pipeline->id, 0))
	{
		if (!needs_worker && !may_spool)
			return stop_worker(pipeline, item);
		item->state = SUPERVISION_RUNNING;
		return NOTHING_DUE;
	}

	/* A user's change is tried at once, and a planned restart after the shortest delay. */
	if (item->revision != pipeline->revision)
		item->backoff = (Backoff){0};
	else if (item->state != SUPERVISION_ABSENT)
	{
		if (restart_is_planned(pipeline))
			item->backoff = (Backoff){0};
		backoff_note_end(&item->backoff);
	}
	item->state = SUPERVISION_ABSENT;
	item->revision = pipeline->revision;
	needs_worker = needs_worker || (may_spool && spool_would_help(pipeline->id, &pipeline->wal));
	return needs_worker ? start_worker(pipeline, item) : NOTHING_DUE;
}

bool
supervisor_is_stopped(const Pipeline *pipeline)
{
	return find_or_add(pipeline)->state == SUPERVISION_ABSENT;
}
