/*
 * wal_guard.c
 *		Watches how much WAL each pipeline's slot retains, and the disk.
 *
 * It runs in the launcher because the worker may be what is stuck or paused, and it reads no
 * catalog. What needs a database, the history and dropping a slot, it leaves to the manager.
 */
#include "postgres.h"

#include "common/guc.h"
#include "control/wal_guard.h"
#include "shmem/retention.h"
#include "shmem/shared.h"
#include "shmem/wal_clock.h"
#include "shmem/write_refusal.h"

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
	double share = guard->over_limit && guard_verdict_is_current(guard) ? BACK_UNDER_LIMIT : 1;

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
		   (watched->guard.over_limit && !guard_verdict_is_current(guard));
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
		entry->guard.judged_size = watched.guard.limits.limit_size;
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
guard_watch(void)
{
	bool refusing_writes = false;

	wal_clock_tick();
	watch_disk();
	for_each_shared_pipeline (entry)
		refusing_writes |= watch(entry);
	if (!refusing_writes && write_refusal_is_possible())
		pg_atomic_fetch_and_u32(&shared->refusing_writes, ~REFUSING_OVER_LIMIT);
}
