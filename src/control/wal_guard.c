/*
 * wal_guard.c
 *		Watches the disk and the WAL that each pipeline's slot retains, and carries out
 *		wal.limit.action.
 *
 * The guard has two halves, which meet in each pipeline's GuardState in shared memory. The launcher
 * measures, and raises the flag by which hooks/write_guard.c refuses writes. It does this because
 * the worker may be what is stuck or paused, and it reads no catalog. The manager does what needs a
 * database: it writes the history, and drops a slot under release_slot.
 *
 * The manager notes in the GuardState what it has recorded, and the launcher wakes it for as long
 * as that differs from the truth. So nothing is missed when the manager restarts or an attempt
 * fails.
 */
#include "postgres.h"

#include <signal.h>

#include "miscadmin.h"
#include "replication/slot.h"
#include "utils/builtins.h"

#include "catalog/history.h"
#include "catalog/progress.h"
#include "catalog/spool_store.h"
#include "common/guc.h"
#include "common/wal.h"
#include "control/maintenance.h"
#include "control/wal_guard.h"
#include "shmem/retention.h"
#include "shmem/shared.h"

#define LOG_INTERVAL_MS 60000

/*
 * A slot is back under its limit only below this share of it. Without the margin, writes would be
 * let in and refused again every second.
 */
#define BACK_UNDER_LIMIT 0.8

/* The launcher's copy of a pipeline's entry, so that it can measure without holding the lock. */
typedef struct Watched
{
	Oid database;
	char id[PIPELINE_ID_SIZE];
	NameData name;
	NameData slot_name;
	GuardState guard;
	int64 retained_bytes;
} Watched;

/* What the manager's tasks for one pipeline work on. */
typedef struct GuardTask
{
	Pipeline pipeline;
	GuardState guard; /* a copy */
	SlotState slot;	  /* all zeros if there is none */
	Retention retention;
	bool at_edge;  /* whether the disk guard refuses writes */
	bool recorded; /* whether record_release() has stored the gap */
} GuardTask;

static bool
is_over_limit(const GuardState *guard, int64 retained)
{
	double share = guard->over_limit && guard_state_is_current(guard) ? BACK_UNDER_LIMIT : 1;

	return guard->limits.limit_size != NO_SIZE &&
		   (double) retained > share * (double) guard->limits.limit_size;
}

/*
 * Warns of a slot that retains too much: once a minute, and at once if it is worse than last
 * logged.
 */
static void
log_retention(Watched *watched, const Retention *retention)
{
	GuardState *guard = &watched->guard;
	bool worse = (int) retention->health > guard->logged_health;

	if (retention->health == HEALTH_OK ||
		(!worse && milliseconds_since(guard->last_logged) < LOG_INTERVAL_MS))
		return;
	guard->last_logged = instant_now();
	guard->logged_health = retention->health;
	ereport(
		WARNING, errmsg("pipeline \"%s\" %s", NameStr(watched->name), retention->complaint),
		errdetail("Its replication slot is \"%s\". The nearest limit (%s) leaves room for %s more.",
				  NameStr(watched->slot_name),
				  retention->limited_by ? retention->limited_by : "unknown",
				  pretty_size(Max(retention->headroom_bytes, 0))),
		errhint("%s", retention_hint(NameStr(watched->name))));
}

static void
measure_slot(Watched *watched)
{
	SlotState slot;
	Retention retention;

	if (!slot_state_read(NameStr(watched->slot_name), &slot) ||
		!slot_state_belongs_to(&slot, watched->database))
	{
		watched->guard.over_limit = false;
		return;
	}
	retention = retention_of(&slot, &watched->guard.limits);
	watched->retained_bytes = retention.retained_bytes;
	watched->guard.over_limit = is_over_limit(&watched->guard, retention.retained_bytes);
	log_retention(watched, &retention);
}

/* Whether the manager has something to record, or a slot to release. */
static bool
needs_manager(const GuardState *guard, const Watched *watched)
{
	if (guard->recorded_edge != disk_refuses_writes())
		return true;
	if (watched->guard.over_limit && guard->limits.action == LIMIT_RELEASE_SLOT)
		return watched->retained_bytes > guard->limits.limit_size;
	return watched->guard.over_limit != guard->recorded_over_limit ||
		   (watched->guard.over_limit && !guard_state_is_current(guard));
}

/* Measures one pipeline's slot. Returns whether the pipeline's database must refuse writes. */
static bool
watch(SharedPipeline *entry)
{
	Watched watched;

	LWLockAcquire(shared->lock, LW_SHARED);
	watched = (Watched){entry->database, "", entry->name, entry->slot_name, entry->guard};
	strlcpy(watched.id, entry->id, sizeof(watched.id));
	LWLockRelease(shared->lock);
	if (!OidIsValid(watched.database))
		return false;

	measure_slot(&watched);

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	/*
	 * The result is of no use if the entry has been reused, or its limit changed, in the meantime.
	 */
	if (entry == shared_find_pipeline(watched.database, watched.id) &&
		entry->guard.limits.limit_size == watched.guard.limits.limit_size)
	{
		if (needs_manager(&entry->guard, &watched))
			shared_notify_manager(watched.database);
		entry->guard.over_limit = watched.guard.over_limit;
		entry->guard.checked_size = watched.guard.limits.limit_size;
		entry->guard.last_logged = watched.guard.last_logged;
		entry->guard.logged_health = watched.guard.logged_health;

		/*
		 * Raise the flag under the lock, so that cdc_status() never shows a refusal of writes that
		 * has not begun.
		 */
		if (guard_refuses_writes(&entry->guard))
			pg_atomic_fetch_or_u32(&shared->refusing_writes, REFUSING_OVER_LIMIT);
	}
	LWLockRelease(shared->lock);
	return guard_refuses_writes(&watched.guard);
}

/*
 * Measures the disk, which may begin or end the refusal of writes in all databases, and logs that.
 */
static void
watch_disk(void)
{
	static bool was_refusing = false;
	static Instant next_log = 0;
	bool refusing;

	pg_atomic_write_u32(&shared->disk.guard_is_off, !disk_guard_enabled);
	disk_survey();
	refusing = disk_refuses_writes();
	if (refusing && (!was_refusing || milliseconds_until(next_log) == 0))
	{
		const char *description = disk_describe_edge();

		next_log = milliseconds_from_now(LOG_INTERVAL_MS);
		ereport(WARNING, errcode(ERRCODE_DISK_FULL),
				errmsg("every database refuses writes, because what pipelines retain is about to "
					   "fill the disk"),
				errdetail("Only %s.", description),
				errhint("cdc_status() and cdc_slots() show what holds the pipelines."));
	}
	else if (was_refusing && !refusing)
		ereport(LOG, errmsg("the disk guard lets writes in again"));
	was_refusing = refusing;
}

void
wal_guard_watch(void)
{
	bool refusing_writes = false;

	wal_clock_tick();
	watch_disk();
	for_each_shared_pipeline (entry)
		refusing_writes |= watch(entry);
	if (!refusing_writes && write_refusal_is_possible())
		pg_atomic_fetch_and_u32(&shared->refusing_writes, ~REFUSING_OVER_LIMIT);
}

static const char *
describe_change(const GuardTask *task)
{
	if (!task->guard.over_limit)
		return task->guard.recorded_action == LIMIT_READ_ONLY
				   ? "read_only: lifted, the slot is no longer over wal.limit.size"
				   : "the slot is no longer over wal.limit.size";
	return psprintf("%s, because the slot retains %s of WAL and wal.limit.size is %s",
					task->guard.limits.action == LIMIT_READ_ONLY ? "read_only: refusing writes"
																 : "warn: only warning",
					pretty_size(Max(task->retention.retained_bytes, 0)),
					pretty_size(task->guard.limits.limit_size));
}

/* Enters in the history that the slot has passed its limit, or is back under it. */
static void
record_change(void *argument)
{
	const GuardTask *task = argument;
	const char *detail = describe_change(task);

	history_add(&task->pipeline, HISTORY_GUARD, task->slot.restart_lsn, wal_flushed_end(), detail);
	ereport(LOG, errmsg("pipeline \"%s\": WAL guard: %s", task->pipeline.name, detail));
}

static void
note_recorded(const GuardTask *task)
{
	SharedPipeline *entry;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = shared_find_pipeline(MyDatabaseId, task->pipeline.id)) != NULL)
	{
		entry->guard.recorded_over_limit = task->guard.over_limit;
		entry->guard.recorded_action = task->guard.limits.action;
	}
	LWLockRelease(shared->lock);
}

static void
record_edge(void *argument)
{
	const GuardTask *task = argument;
	const char *detail = task->guard.recorded_edge
							 ? "disk: writes are no longer refused"
							 : "disk: writes were refused in every database for a moment";

	if (task->at_edge)
		detail = psprintf("disk: refusing writes in every database, because only %s",
						  disk_describe_edge());
	history_add(&task->pipeline, HISTORY_GUARD, InvalidXLogRecPtr, wal_flushed_end(), detail);
}

/*
 * Enters in the history that the disk guard has begun or ceased to refuse writes. It may have done
 * both since the manager last looked, which shows in the time of the last refusal.
 */
static void
follow_edge(GuardTask *task)
{
	Instant now = instant_now();
	bool missed_refusal;
	SharedPipeline *entry;

	task->at_edge = disk_refuses_writes();
	missed_refusal = !task->at_edge && (Instant) pg_atomic_read_u64(&shared->disk.refused_at) >
										   task->guard.edge_recorded_at;
	if ((task->guard.recorded_edge == task->at_edge && !missed_refusal) ||
		!maintenance_attempt(record_edge, task))
		return;
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = shared_find_pipeline(MyDatabaseId, task->pipeline.id)) != NULL)
	{
		entry->guard.recorded_edge = task->at_edge;
		entry->guard.edge_recorded_at = now;
	}
	LWLockRelease(shared->lock);
}

static void
read_old_slot(void *argument)
{
	GuardTask *task = argument;
	const Takeover *takeover = takeover_find(&task->pipeline);

	if (takeover != NULL && takeover->old_slot != NULL)
		namestrcpy(&task->guard.old_slot, takeover->old_slot);
}

/*
 * Tells shared memory which slot the pipeline has taken over from, for as long as that slot exists.
 * Nothing advances it, so the disk guard counts its WAL as retained by us.
 */
static void
follow_old_slot(GuardTask *task)
{
	SharedPipeline *entry;
	SlotState slot;

	if (task->guard.old_slot_is_known ? NameStr(task->guard.old_slot)[0] == '\0'
									  : !maintenance_attempt(read_old_slot, task))
		return;
	if (!slot_state_read(NameStr(task->guard.old_slot), &slot))
		task->guard.old_slot = (NameData){""};
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = shared_find_pipeline(MyDatabaseId, task->pipeline.id)) != NULL)
	{
		entry->guard.old_slot = task->guard.old_slot;
		entry->guard.old_slot_is_known = true;
	}
	LWLockRelease(shared->lock);
}

/*
 * Whether snapshot.mode is when_needed. This reads the one option, because parsing all of them
 * could fail, and that must not keep the slot from being released.
 */
static bool
replaces_lost_slot(const Pipeline *pipeline)
{
	const Setting *mode =
		settings_find(settings_from_jsonb(pipeline->settings), SNAPSHOT_MODE_OPTION);

	return mode != NULL && pg_strcasecmp(mode->value, "when_needed") == 0;
}

/*
 * Stores the gap that dropping the slot will cause, and stops the pipeline unless it replaces a
 * lost slot by itself. A spool is kept, so the gap begins at its end. Stores nothing if an operator
 * has made a request since the pipeline was read.
 */
static void
record_release(void *argument)
{
	GuardTask *task = argument;
	XLogRecPtr wal_end = wal_flushed_end();
	const Spool *spool = spool_find(&task->pipeline);
	bool goes_on = task->pipeline.failure == NULL && replaces_lost_slot(&task->pipeline);
	Failure failure = {
		reason_code(REASON_SLOT_MISSING),
		psprintf("the WAL guard released replication slot \"%s\": it retained %s of WAL and "
				 "wal.limit.size is %s",
				 task->pipeline.slot_name, pretty_size(task->retention.retained_bytes),
				 pretty_size(task->pipeline.wal.limit_size)),
		slot_lost_hint(task->pipeline.name),
	};

	/*
	 * A transaction that has dropped the pipeline and created it again keeps us from storing
	 * anything, and an owner could leave it open. If it rolls back, a worker finds the gap.
	 */
	if ((task->recorded = progress_is_being_deleted(&task->pipeline)))
	{
		ereport(WARNING, errmsg("pipeline \"%s\", which an open transaction has dropped: %s",
								task->pipeline.name, failure.message));
		return;
	}
	task->pipeline.known_lsn = Max(
		task->pipeline.known_lsn, spool_delivered_lsn(&task->pipeline, task->slot.confirmed_flush));
	task->recorded = goes_on ? progress_store_loss(&task->pipeline)
							 : progress_store_failure(&task->pipeline, &failure,
													  task->pipeline.known_lsn, wal_end);
	if (!task->recorded)
		return;
	history_add(&task->pipeline, HISTORY_GUARD, task->slot.restart_lsn, wal_end,
				psprintf("release_slot: %s", failure.message));
	history_add(
		&task->pipeline, HISTORY_GAP,
		Max(task->pipeline.known_lsn, spool ? spool->end_lsn : InvalidXLogRecPtr), wal_end,
		"release_slot: these changes may not be in Kafka, nor any until the gap is accepted");
	if (goes_on)
		ereport(WARNING, errmsg("pipeline \"%s\" will send every row again: %s",
								task->pipeline.name, failure.message));
	else
		ereport(WARNING,
				errmsg("pipeline \"%s\" has stopped: %s", task->pipeline.name, failure.message),
				errhint("%s", failure.hint));
}

static void
drop_slot(void *argument)
{
	const GuardTask *task = argument;
	SharedPipeline *entry;

	/*
	 * Note the release before the drop, so that cdc_emit() never finds the slot gone without
	 * knowing why.
	 */
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = shared_find_pipeline(MyDatabaseId, task->pipeline.id)) != NULL)
		entry->guard.released_at = instant_now();
	shared_notify_manager(MyDatabaseId);
	LWLockRelease(shared->lock);
	ReplicationSlotDrop(NameStr(task->slot.name), true);
}

/*
 * Takes one step towards dropping the slot. A slot that is in use first loses its process, and if
 * it is still being created it goes with that process. Otherwise the gap is committed before the
 * slot is dropped, so that no crash can leave the loss unrecorded.
 */
static void
release_slot(GuardTask *task)
{
	if (task->slot.active_pid != 0)
	{
		/*
		 * PostgreSQL does the same to invalidate a slot. A stopped process must be continued, or it
		 * could not obey.
		 */
		(void) kill(task->slot.active_pid, SIGTERM);
		(void) kill(task->slot.active_pid, SIGCONT);
	}
	else if (!task->slot.being_created && maintenance_attempt(record_release, task) &&
			 task->recorded && maintenance_attempt(drop_slot, task))
	{
		/* Otherwise the history would go on to say that the slot is back under its limit. */
		task->guard.over_limit = false;
		note_recorded(task);
	}
}

bool
wal_guard_act(const Pipeline *pipeline)
{
	GuardTask task = {*pipeline};
	const SharedPipeline *entry;

	LWLockAcquire(shared->lock, LW_SHARED);
	if ((entry = shared_find_pipeline(MyDatabaseId, pipeline->id)) != NULL)
		task.guard = entry->guard;
	LWLockRelease(shared->lock);
	if (entry == NULL || pipeline->goal == GOAL_DROPPED)
		return false;
	follow_old_slot(&task);
	follow_edge(&task);
	if (!task.guard.over_limit && !task.guard.recorded_over_limit)
		return false;

	if (!slot_state_read_ours(pipeline->slot_name, &task.slot))
		task.slot = (SlotState){0};
	task.retention = retention_of(&task.slot, &pipeline->wal);

	if (task.guard.over_limit && pipeline->wal.action == LIMIT_RELEASE_SLOT)
	{
		/*
		 * Dropping a slot cannot be undone, so measure again, against the limit that the catalog
		 * has now.
		 */
		bool due = pipeline->wal.limit_size != NO_SIZE &&
				   task.retention.retained_bytes > pipeline->wal.limit_size;

		if (due)
			release_slot(&task);
		return due;
	}

	/* After a change of the limit, wait until the launcher has measured against the new one. */
	if (task.guard.over_limit && !guard_state_is_current(&task.guard))
		return false;
	if ((task.guard.over_limit != task.guard.recorded_over_limit ||
		 task.guard.limits.action != task.guard.recorded_action) &&
		maintenance_attempt(record_change, &task))
		note_recorded(&task);
	return false;
}
