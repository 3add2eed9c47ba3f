/*
 * supervisor.c
 *		Starts and stops the workers of the manager's database.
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
#include "worker/main.h"

#define FIRST_DELAY_MS 100
#define LONGEST_DELAY_MS 8000

/* A process that lasted this long was not failing at start. */
#define HEALTHY_RUN_MS 10000

void
backoff_note_start(Backoff *backoff)
{
	backoff->started_at = instant_now();
}

void
backoff_note_end(Backoff *backoff)
{
	int jitter;

	if (backoff->delay_ms == 0 || (milliseconds_since(backoff->started_at) >= HEALTHY_RUN_MS))
		backoff->delay_ms = FIRST_DELAY_MS;
	else
		backoff->delay_ms = Min(backoff->delay_ms * 2, LONGEST_DELAY_MS);
	jitter = (int) pg_prng_uint64_range(&pg_global_prng_state, 0, backoff->delay_ms / 4);
	backoff->not_before = milliseconds_from_now(backoff->delay_ms + jitter);
}

long
backoff_remaining(const Backoff *backoff)
{
	return milliseconds_until(backoff->not_before);
}

#define NOTHING_DUE LONG_MAX

/* A worker leaves by itself when told to, except while PostgreSQL has it wait for a new slot. */
#define STOP_GRACE_MS 2500

typedef struct Supervised
{
	char id[PIPELINE_ID_SIZE];
	int64 revision;
	BackgroundWorkerHandle *handle; /* NULL for a worker that an earlier manager started */
	bool has_worker;
	Backoff backoff;
	Instant terminate_at;
} Supervised;

static List *supervised = NIL; /* in TopMemoryContext */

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

/* Returns whether there is one. The lock keeps its pid from being reused meanwhile. */
static bool
signal_attached_worker(const Pipeline *pipeline, int signal_number)
{
	const SharedPipeline *entry;
	bool attached;

	LWLockAcquire(shared->lock, LW_SHARED);
	entry = shared_find_pipeline(MyDatabaseId, pipeline->id);
	attached = entry != NULL && entry->status.worker_pid != 0;
	if (attached && signal_number != 0)
		(void) kill(entry->status.worker_pid, signal_number);
	LWLockRelease(shared->lock);
	return attached;
}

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
	if (item->terminate_at == 0)
		item->terminate_at = milliseconds_from_now(STOP_GRACE_MS);
	if (milliseconds_until(item->terminate_at) > 0)
		return milliseconds_until(item->terminate_at);
	(void) signal_attached_worker(pipeline, SIGTERM);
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
		diagnostic_set(&entry->status.wait_reason, REASON_NO_FREE_WORKER, message, NO_FREE_WORKER_HINT);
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
	item->has_worker = item->handle != NULL;
	if (item->has_worker)
		return NOTHING_DUE;

	report_no_free_worker(pipeline, item->backoff.delay_ms == 0);
	backoff_note_end(&item->backoff);
	shared_want_worker(item->backoff.not_before);
	return backoff_remaining(&item->backoff);
}

long
supervisor_tend(const Pipeline *pipeline)
{
	Supervised *item = find_or_add(pipeline);
	bool had_worker = item->has_worker;
	bool needs_worker = pipeline_should_run(pipeline) || emit_slot_is_wanted(pipeline);

	item->has_worker = process_is_alive(&item->handle) || signal_attached_worker(pipeline, 0);
	if (item->has_worker && !needs_worker)
		return stop_worker(pipeline, item);
	item->terminate_at = 0;
	if (item->has_worker)
		return NOTHING_DUE;

	/* A user's change is tried at once. */
	if (item->revision != pipeline->revision)
		item->backoff = (Backoff){0};
	else if (had_worker)
	{
		if (restart_is_planned(pipeline))
			item->backoff = (Backoff){0};
		backoff_note_end(&item->backoff);
	}
	item->revision = pipeline->revision;
	return needs_worker ? start_worker(pipeline, item) : NOTHING_DUE;
}

bool
supervisor_is_stopped(const Pipeline *pipeline)
{
	return !find_or_add(pipeline)->has_worker;
}
