/*
 * retention.c
 *		Measures a slot against its own limits, max_slot_wal_keep_size and the disk, and raises the
 *		errors that refuse writes.
 *
 * cdc_status(), cdc_slots() and the WAL guard all judge by retention_of(), so they cannot disagree.
 *
 * Lag in time and the WAL rate are read from the WAL clock, a series of samples of the WAL's end.
 * That needs neither decoding nor a live worker. Old samples are thinned out rather than dropped,
 * so an age is coarser the further back it reaches, and errs towards too young.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "common/guc.h"
#include "common/wal.h"
#include "shmem/retention.h"

#define RATE_WINDOW (60 * USECS_PER_SEC)
#define SHORTEST_GAP (USECS_PER_SEC / 4)

#define MEGABYTE (INT64CONST(1) << 20)

/* The server's limits give no notice of their own, so these shares of them raise the alarm. */
#define SERVER_LIMIT_WARNING 0.75
#define SERVER_LIMIT_CRITICAL 0.95

/* Makes room by dropping the sample whose neighbours are closest together, relative to its age. */
static void
thin_out(WalClock *clock, Instant now)
{
	WalSample *samples = clock->samples;
	double least = -1;
	int dropped = 1;

	for (int i = 1; i < clock->count - 1; i++)
	{
		double coarseness = (double) (samples[i + 1].time - samples[i - 1].time) /
							(double) Max(now - samples[i].time, 1);

		if (least < 0 || coarseness < least)
		{
			least = coarseness;
			dropped = i;
		}
	}
	clock->count--;
	memmove(&samples[dropped], &samples[dropped + 1], (clock->count - dropped) * sizeof(WalSample));
}

void
wal_clock_tick(void)
{
	WalClock *clock = &shared->wal_clock;
	WalSample sample = {instant_now(), wal_flushed_end()};

	/* Only this process writes, so it may read without the lock. */
	if (clock->count > 0)
	{
		const WalSample *last = &clock->samples[clock->count - 1];

		if (sample.lsn == last->lsn || llabs(sample.time - last->time) < SHORTEST_GAP)
			return;
	}
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (clock->count == WAL_CLOCK_SAMPLES)
		thin_out(clock, sample.time);
	clock->samples[clock->count++] = sample;
	LWLockRelease(shared->lock);
}

int64
wal_clock_age(XLogRecPtr lsn)
{
	const WalClock *clock = &shared->wal_clock;
	Instant now = instant_now();
	Instant passed_at = now;

	LWLockAcquire(shared->lock, LW_SHARED);
	for (int i = clock->count - 1; i >= 0 && clock->samples[i].lsn > lsn; i--)
		passed_at = clock->samples[i].time;
	LWLockRelease(shared->lock);
	return Max(now - passed_at, 0);
}

double
wal_clock_rate(void)
{
	const WalClock *clock = &shared->wal_clock;
	WalSample end = {instant_now(), wal_flushed_end()};
	WalSample start = end;

	LWLockAcquire(shared->lock, LW_SHARED);
	for (int i = clock->count - 1; i >= 0 && end.time - start.time < RATE_WINDOW; i--)
		start = clock->samples[i];
	LWLockRelease(shared->lock);

	/*
	 * Samples are taken only when the WAL has moved. If the oldest one used is from before the
	 * window, the WAL stood still from then until the window began.
	 */
	start.time = Max(start.time, end.time - RATE_WINDOW);
	if (end.lsn <= start.lsn)
		return 0;
	return (double) (end.lsn - start.lsn) * USECS_PER_SEC /
		   (double) Max(end.time - start.time, USECS_PER_SEC);
}

const char *
health_name(Health health)
{
	static const char *const names[] = {"ok", "warning", "critical"};

	return names[health];
}

char *
retention_hint(const char *pipeline_name)
{
	return psprintf("Get the pipeline moving: SELECT state, last_error, blocked_by FROM "
					"cdc_status() shows what holds it, and cdc_resume() starts one that is paused. "
					"If it is not needed, SELECT cdc_drop('%s').",
					pipeline_name);
}

char *
retention_spill_hint(const char *pipeline_name, const char *slot_name)
{
	return psprintf(
		"Make room on the file system of pg_replslot, or raise logical_decoding_work_mem "
		"and reload; the pipeline then goes on by itself. To give up the changes and send "
		"every row again: SELECT cdc_pause('%s'); SELECT pg_drop_replication_slot('%s'); "
		"SELECT cdc_resolve('%s', 'resnapshot').",
		pipeline_name, slot_name, pipeline_name);
}

static int64
distance(XLogRecPtr from, XLogRecPtr to)
{
	if (XLogRecPtrIsInvalid(from))
		return UNKNOWN_AMOUNT;
	return to > from ? (int64) (to - from) : 0;
}

/* Lowers the slot's health, with an explanation. Of two equally bad findings the first stays. */
static void
lower_health(Retention *retention, Health health, const char *relation, const char *limit,
			 int64 size)
{
	if (health <= retention->health)
		return;
	retention->health = health;
	retention->complaint =
		psprintf("retains %s, %s %s (%s)",
				 disk_describe_usage(retention->retained_bytes, retention->spill_bytes), relation,
				 limit, pretty_size(size));
}

/* Keeps the limit that leaves the least headroom. */
static void
apply_limit(Retention *retention, const char *name, int64 headroom)
{
	headroom = Max(headroom, 0);
	if (retention->limited_by == NULL || headroom < retention->headroom_bytes)
	{
		retention->limited_by = name;
		retention->headroom_bytes = headroom;
	}
}

static void
warn_if_near(Retention *retention, const char *limit, int64 used, int64 size)
{
	double share = (double) used / (double) Max(size, 1);

	if (share >= SERVER_LIMIT_WARNING)
		lower_health(retention, share >= SERVER_LIMIT_CRITICAL ? HEALTH_CRITICAL : HEALTH_WARNING,
					 share > 1 ? "more than" : "close to", limit, size);
}

/* A slot that retains next to nothing is not to blame for a full disk. */
static void
apply_volume(Retention *retention, const Volume *volume, int64 used)
{
	int64 headroom = Max(volume->room - volume->reserve, 0);

	if (!volume->is_known)
		return;
	apply_limit(retention, "disk", headroom);
	if (disk_amount_matters(used))
		warn_if_near(retention, "all that the disk can hold", used, used + headroom);
}

static void
apply_limits(Retention *retention, const WalLimits *limits)
{
	int64 retained = retention->retained_bytes;
	Disk disk = disk_measure();

	if (limits->limit_size != NO_SIZE)
	{
		apply_limit(retention, "wal.limit.size", limits->limit_size - retained);
		if (retained > limits->limit_size)
			lower_health(retention, HEALTH_CRITICAL, "more than", "wal.limit.size",
						 limits->limit_size);
	}
	if (max_slot_wal_keep_size_mb >= 0)
	{
		int64 size = Max(max_slot_wal_keep_size_mb, wal_keep_size_mb) * MEGABYTE;

		apply_limit(retention, "max_slot_wal_keep_size", size - retained);
		warn_if_near(retention, "max_slot_wal_keep_size", retained, size);
	}
	apply_volume(retention, &disk.wal,
				 retained + (disk.is_one_volume ? retention->spill_bytes : 0));
	if (!disk.is_one_volume && retention->spill_bytes > 0)
		apply_volume(retention, &disk.spill, retention->spill_bytes);
	if (limits->warn_size != NO_SIZE && retention->retained_bytes > limits->warn_size)
		lower_health(retention, HEALTH_WARNING, "more than", "the warning size", limits->warn_size);
}

Retention
retention_of(const SlotState *slot, const WalLimits *limits)
{
	XLogRecPtr wal_end = wal_flushed_end();
	XLogRecPtr consumed = OidIsValid(slot->database) ? slot->confirmed_flush : slot->restart_lsn;
	Retention retention = {
		.retained_bytes = slot->invalidated ? UNKNOWN_AMOUNT : distance(slot->restart_lsn, wal_end),
		.spill_bytes = slot_state_spill_bytes(slot),
		.lag_bytes = distance(consumed, wal_end),
		.lag_time = UNKNOWN_AMOUNT,
		.headroom_bytes = UNKNOWN_AMOUNT,
		.time_to_limit = UNKNOWN_AMOUNT,
		.catalog_xmin_age = UNKNOWN_AMOUNT,
	};
	double rate = wal_clock_rate();

	/* A standby has no launcher, and so no clock. */
	if (retention.lag_bytes != UNKNOWN_AMOUNT && !RecoveryInProgress())
		retention.lag_time = wal_clock_age(consumed);
	if (TransactionIdIsNormal(slot->catalog_xmin) && !slot->invalidated)
		retention.catalog_xmin_age = Max((int32) (ReadNextTransactionId() - slot->catalog_xmin), 0);

	if (retention.retained_bytes != UNKNOWN_AMOUNT)
		apply_limits(&retention, limits);
	if (retention.headroom_bytes == 0)
		retention.time_to_limit = 0;
	else if (retention.headroom_bytes > 0 && rate > 0)
		retention.time_to_limit =
			(int64) Min((double) retention.headroom_bytes / rate, PG_INT32_MAX) * USECS_PER_SEC;
	return retention;
}

bool
write_refusal_applies_at_edge(void)
{
	if (!disk_guard_enabled || !disk_is_at_edge())
		return false;

	/* Only a survey ends the refusal, and writes must resume even if the launcher is gone. */
	disk_survey_if_overdue();
	return disk_is_at_edge();
}

void
write_refusal_report_edge(int level)
{
	const char *description = disk_describe_edge();

	pg_atomic_write_u64(&shared->disk.refused_at, instant_now());
	ereport(level, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			errmsg("cannot write while what pipelines retain is about to fill the disk"),
			errdetail("Only %s.", description),
			errhint("Writes resume when the pipelines catch up; cdc_status() and cdc_slots() show "
					"what holds them. To make room, a superuser can write after SET "
					"outbox_cdc.disk_guard = off."),
			errhidestmt(true));
}

void
write_refusal_raise_at_edge(void)
{
	if (write_refusal_applies_at_edge())
		write_refusal_report_edge(ERROR);
}

void
write_refusal_raise(void)
{
	write_refusal_raise_at_edge();
	write_refusal_raise_over_limit();
}

void
write_refusal_raise_over_limit(void)
{
	NameData name = {""};

	/*
	 * A superuser may write. The test is of the outer user, so that an application does not get
	 * through by calling a SECURITY DEFINER function.
	 */
	if (superuser_arg(GetOuterUserId()))
		return;

	LWLockAcquire(shared->lock, LW_SHARED);
	for_each_shared_pipeline (entry)
		if (entry->database == MyDatabaseId && guard_refuses_writes(&entry->guard))
			name = entry->name;
	LWLockRelease(shared->lock);

	if (NameStr(name)[0] != '\0')
		ereport(
			ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			errmsg("cannot write while pipeline \"%s\" retains more WAL than its wal.limit.size",
				   NameStr(name)),
			errdetail("Its wal.limit.action is read_only."),
			errhint("Writes resume when the pipeline catches up; cdc_status() shows what holds "
					"it. A superuser can raise the limit with cdc_alter()."),
			errhidestmt(true));
}
