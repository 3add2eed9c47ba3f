/*
 * wal_guard.c
 *		Watches how much WAL each pipeline's slot retains, and the disk.
 *
 * It runs in the launcher because the worker may be what is stuck or paused, and it reads no
 * catalog. What needs a database, the history and dropping a slot, it leaves to the manager.
 */
#include "postgres.h"

#include <signal.h>

#include "miscadmin.h"
#include "replication/slot.h"
#include "utils/builtins.h"

#include "catalog/history.h"
#include "catalog/progress.h"
#include "common/guc.h"
#include "common/wal.h"
#include "control/maintenance.h"
#include "control/wal_guard.h"
#include "shmem/process.h"
#include "shmem/retention.h"
#include "shmem/shared.h"

#define LOG_INTERVAL_MS 60000

/* Without this margin, writes would be let in and refused again every second. */
#define BACK_UNDER_LIMIT 0.8

typedef struct Watched
{
	Oid database;
	char id[PIPELINE_ID_SIZE];
	NameData name;
	NameData slot_name;
	GuardState guard;
	int64 retained_bytes;
} Watched;

static bool
is_over_limit(const GuardState *guard, int64 retained)
{
	double share = guard->over_limit && guard_state_is_current(guard) ? BACK_UNDER_LIMIT : 1;

	return guard->limits.limit_size != NO_SIZE &&
		   (double) retained > share * (double) guard->limits.limit_size;
}

static void
log_complaint(Watched *watched, const Retention *retention)
{
	GuardState *guard = &watched->guard;
	Instant now = instant_now();
	bool worse = (int) retention->health > guard->logged_health;

	if (retention->health == HEALTH_OK ||
		(!worse && !(milliseconds_since(guard->last_logged) >= LOG_INTERVAL_MS)))
		return;
	guard->last_logged = now;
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
judge(Watched *watched)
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
	log_complaint(watched, &retention);
}

/* Asking again until it is done covers a manager that was restarted, or whose attempt failed. */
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

/* Returns whether the pipeline's database must refuse writes. */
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

	judge(&watched);

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (entry == shared_find_pipeline(watched.database, watched.id) &&
		entry->guard.limits.limit_size == watched.guard.limits.limit_size)
	{
		if (needs_manager(&entry->guard, &watched))
			shared_notify_manager(watched.database);
		entry->guard.over_limit = watched.guard.over_limit;
		entry->guard.checked_size = watched.guard.limits.limit_size;
		entry->guard.last_logged = watched.guard.last_logged;
		entry->guard.logged_health = watched.guard.logged_health;

		/* Raised under the lock, so that status never claims it before it is so. */
		if (guard_refuses_writes(&entry->guard))
			pg_atomic_fetch_or_u32(&shared->refusing_writes, REFUSING_OVER_LIMIT);
	}
	LWLockRelease(shared->lock);
	return guard_refuses_writes(&watched.guard);
}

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

typedef struct Case
{
	Pipeline pipeline;
	GuardState guard;
	SlotState slot; /* all zeros if there is none */
	Retention retention;
	bool recorded;
} Case;

static const char *
describe_change(const Case *c)
{
	if (!c->guard.over_limit)
		return c->guard.recorded_action == LIMIT_READ_ONLY
				   ? "read_only: lifted, the slot is no longer over wal.limit.size"
				   : "the slot is no longer over wal.limit.size";
	return psprintf("%s, because the slot retains %s of WAL and wal.limit.size is %s",
					c->guard.limits.action == LIMIT_READ_ONLY ? "read_only: refusing writes"
															  : "warn: only warning",
					pretty_size(Max(c->retention.retained_bytes, 0)),
					pretty_size(c->guard.limits.limit_size));
}

static void
record_change(void *argument)
{
	const Case *c = argument;
	const char *detail = describe_change(c);

	history_add(&c->pipeline, HISTORY_GUARD, c->slot.restart_lsn, wal_flushed_end(), detail);
	ereport(LOG, errmsg("pipeline \"%s\": WAL guard: %s", c->pipeline.name, detail));
}

static void
note_recorded(const Case *c)
{
	SharedPipeline *entry;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = shared_find_pipeline(MyDatabaseId, c->pipeline.id)) != NULL)
	{
		entry->guard.recorded_over_limit = c->guard.over_limit;
		entry->guard.recorded_action = c->guard.limits.action;
	}
	LWLockRelease(shared->lock);
}

typedef struct EdgeNews
{
	const Pipeline *pipeline;
	bool was_refusing;
	bool is_refusing;
} EdgeNews;

static void
record_edge(void *argument)
{
	const EdgeNews *news = argument;
	const char *detail = news->was_refusing
							 ? "disk: writes are no longer refused"
							 : "disk: writes were refused in every database for a moment";

	if (news->is_refusing)
		detail = psprintf("disk: refusing writes in every database, because only %s",
						  disk_describe_edge());
	history_add(news->pipeline, HISTORY_GUARD, InvalidXLogRecPtr, wal_flushed_end(), detail);
}

/* Writes may have been refused and let in again since the last look. */
static void
follow_edge(const Case *c)
{
	Instant now = instant_now();
	EdgeNews news = {&c->pipeline, c->guard.recorded_edge, disk_refuses_writes()};
	bool missed_refusal =
		!news.is_refusing &&
		(Instant) pg_atomic_read_u64(&shared->disk.refused_at) > c->guard.edge_recorded_at;
	SharedPipeline *entry;

	if ((news.was_refusing == news.is_refusing && !missed_refusal) ||
		!maintenance_attempt(record_edge, &news))
		return;
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = shared_find_pipeline(MyDatabaseId, c->pipeline.id)) != NULL)
	{
		entry->guard.recorded_edge = news.is_refusing;
		entry->guard.edge_recorded_at = now;
	}
	LWLockRelease(shared->lock);
}

static void
read_old_slot(void *argument)
{
	Case *c = argument;
	const Takeover *takeover = takeover_find(&c->pipeline);

	if (takeover != NULL && takeover->old_slot != NULL)
		namestrcpy(&c->guard.old_slot, takeover->old_slot);
}

/* Nothing moves the slot that a takeover leaves behind, so it fills the disk on our account. */
static void
follow_old_slot(Case *c)
{
	SharedPipeline *entry;
	SlotState slot;

	if (c->guard.old_slot_is_known ? NameStr(c->guard.old_slot)[0] == '\0'
								   : !maintenance_attempt(read_old_slot, c))
		return;
	if (!slot_state_read(NameStr(c->guard.old_slot), &slot))
		c->guard.old_slot = (NameData){""};
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = shared_find_pipeline(MyDatabaseId, c->pipeline.id)) != NULL)
	{
		entry->guard.old_slot = c->guard.old_slot;
		entry->guard.old_slot_is_known = true;
	}
	LWLockRelease(shared->lock);
}

/* Parsing all options could fail, and must not keep the slot. */
static bool
replaces_lost_slot(const Pipeline *pipeline)
{
	const Setting *mode =
		settings_find(settings_from_jsonb(pipeline->settings), SNAPSHOT_MODE_OPTION);

	return mode != NULL && pg_strcasecmp(mode->value, "when_needed") == 0;
}

static void
record_release(void *argument)
{
	Case *c = argument;
	XLogRecPtr wal_end = wal_flushed_end();
	bool goes_on = c->pipeline.failure == NULL && replaces_lost_slot(&c->pipeline);
	Failure failure = {
		reason_code(REASON_SLOT_MISSING),
		psprintf("the WAL guard released replication slot \"%s\": it retained %s of WAL and "
				 "wal.limit.size is %s",
				 c->pipeline.slot_name, pretty_size(c->retention.retained_bytes),
				 pretty_size(c->pipeline.wal.limit_size)),
		slot_lost_hint(c->pipeline.name),
	};

	c->pipeline.known_lsn = Max(c->pipeline.known_lsn, c->slot.confirmed_flush);
	c->recorded =
		goes_on ? progress_store_loss(&c->pipeline)
				: progress_store_failure(&c->pipeline, &failure, c->pipeline.known_lsn, wal_end);
	if (!c->recorded)
		return;
	history_add(&c->pipeline, HISTORY_GUARD, c->slot.restart_lsn, wal_end,
				psprintf("release_slot: %s", failure.message));
	history_add(
		&c->pipeline, HISTORY_GAP, c->pipeline.known_lsn, wal_end,
		"release_slot: these changes may not be in Kafka, nor any until the gap is accepted");
	if (goes_on)
		ereport(WARNING, errmsg("pipeline \"%s\" will send every row again: %s", c->pipeline.name,
								failure.message));
	else
		ereport(WARNING,
				errmsg("pipeline \"%s\" has stopped: %s", c->pipeline.name, failure.message),
				errhint("%s", failure.hint));
}

static void
drop_slot(void *argument)
{
	const Case *c = argument;
	SharedPipeline *entry;

	/* This comes first, so that cdc_emit() never finds the slot gone without knowing why. */
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = shared_find_pipeline(MyDatabaseId, c->pipeline.id)) != NULL)
		entry->guard.released_at = instant_now();
	shared_notify_manager(MyDatabaseId);
	LWLockRelease(shared->lock);
	ReplicationSlotDrop(NameStr(c->slot.name), true);
}

/* The gap is committed before the slot goes. One that is being created goes with its process. */
static void
release_slot(Case *c)
{
	if (c->slot.active_pid != 0)
	{
		/* As PostgreSQL does to invalidate a slot. A stopped process must run to obey. */
		(void) kill(c->slot.active_pid, SIGTERM);
		(void) kill(c->slot.active_pid, SIGCONT);
	}
	else if (!c->slot.being_created && maintenance_attempt(record_release, c) && c->recorded &&
			 maintenance_attempt(drop_slot, c))
	{
		/* Otherwise the history would go on to say that the slot is back under its limit. */
		c->guard.over_limit = false;
		note_recorded(c);
	}
}

bool
wal_guard_act(const Pipeline *pipeline)
{
	Case c = {*pipeline};
	const SharedPipeline *entry;

	LWLockAcquire(shared->lock, LW_SHARED);
	if ((entry = shared_find_pipeline(MyDatabaseId, pipeline->id)) != NULL)
		c.guard = entry->guard;
	LWLockRelease(shared->lock);
	if (entry == NULL || pipeline->goal == GOAL_DROPPED)
		return false;
	follow_old_slot(&c);
	follow_edge(&c);
	if (!c.guard.over_limit && !c.guard.recorded_over_limit)
		return false;

	if (!slot_state_read_ours(pipeline->slot_name, &c.slot))
		c.slot = (SlotState){0};
	c.retention = retention_of(&c.slot, &pipeline->wal);

	if (c.guard.over_limit && pipeline->wal.action == LIMIT_RELEASE_SLOT)
	{
		/* Measured again, against the limit as it is now: this cannot be undone. */
		bool due = pipeline->wal.limit_size != NO_SIZE &&
				   c.retention.retained_bytes > pipeline->wal.limit_size;

		if (due)
			release_slot(&c);
		return due;
	}

	if (c.guard.over_limit && !guard_state_is_current(&c.guard))
		return false;
	if ((c.guard.over_limit != c.guard.recorded_over_limit ||
		 c.guard.limits.action != c.guard.recorded_action) &&
		maintenance_attempt(record_change, &c))
		note_recorded(&c);
	return false;
}
