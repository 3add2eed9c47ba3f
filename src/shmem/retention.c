/*
 * retention.c
 *		Measures a slot against its own limits, max_slot_wal_keep_size and the disk.
 *
 * Status, cdc_slots() and the WAL guard all judge by this, so they cannot disagree.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "access/transam.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "common/string.h"
#include "storage/fd.h"
#include "utils/builtins.h"

#include "common/wal.h"
#include "shmem/disk.h"
#include "shmem/retention.h"
#include "shmem/wal_clock.h"

#define MEGABYTE (INT64CONST(1) << 20)

/* The server's limits give no notice of their own, so these shares of them raise the alarm. */
#define SERVER_LIMIT_WARNING 0.75
#define SERVER_LIMIT_CRITICAL 0.95

const char *
health_name(Health health)
{
	static const char *const names[] = {"ok", "warning", "critical"};

	return names[health];
}

char *
pretty_size(int64 bytes)
{
	return TextDatumGetCString(DirectFunctionCall1(pg_size_pretty, Int64GetDatum(bytes)));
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

char *
retention_describe(int64 wal_bytes, int64 spill_bytes)
{
	if (spill_bytes == 0)
		return psprintf("%s of WAL", pretty_size(wal_bytes));
	return psprintf("%s of WAL and %s of spill files", pretty_size(wal_bytes),
					pretty_size(spill_bytes));
}

static int64
distance(XLogRecPtr from, XLogRecPtr to)
{
	if (XLogRecPtrIsInvalid(from))
		return UNKNOWN_AMOUNT;
	return to > from ? (int64) (to - from) : 0;
}

static void
complain(Retention *retention, Health health, const char *relation, const char *limit, int64 size)
{
	if (health <= retention->health)
		return;
	retention->health = health;
	retention->complaint =
		psprintf("retains %s, %s %s (%s)",
				 retention_describe(retention->retained_bytes, retention->spill_bytes), relation,
				 limit, pretty_size(size));
}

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
complain_if_near(Retention *retention, const char *limit, int64 used, int64 size)
{
	double share = (double) used / (double) Max(size, 1);

	if (share >= SERVER_LIMIT_WARNING)
		complain(retention, share >= SERVER_LIMIT_CRITICAL ? HEALTH_CRITICAL : HEALTH_WARNING,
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
		complain_if_near(retention, "all that the disk can hold", used, used + headroom);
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
			complain(retention, HEALTH_CRITICAL, "more than", "wal.limit.size", limits->limit_size);
	}
	if (max_slot_wal_keep_size_mb >= 0)
	{
		int64 size = Max(max_slot_wal_keep_size_mb, wal_keep_size_mb) * MEGABYTE;

		apply_limit(retention, "max_slot_wal_keep_size", size - retained);
		complain_if_near(retention, "max_slot_wal_keep_size", retained, size);
	}
	apply_volume(retention, &disk.wal,
				 retained + (disk.is_one_volume ? retention->spill_bytes : 0));
	if (!disk.is_one_volume && retention->spill_bytes > 0)
		apply_volume(retention, &disk.spill, retention->spill_bytes);
	if (limits->warn_size != NO_SIZE && retention->retained_bytes > limits->warn_size)
		complain(retention, HEALTH_WARNING, "more than", "the warning size", limits->warn_size);
}

Retention
retention_of(const SlotState *slot, const WalLimits *limits)
{
	XLogRecPtr wal_end = wal_flushed_end();
	XLogRecPtr consumed = OidIsValid(slot->database) ? slot->confirmed_flush : slot->restart_lsn;
	Retention retention = {
		.retained_bytes = slot->invalidated ? UNKNOWN_AMOUNT : distance(slot->restart_lsn, wal_end),
		.spill_bytes = retention_spill_bytes(slot),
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

int64
retention_spill_bytes(const SlotState *slot)
{
	char *directory = psprintf("pg_replslot/%s", NameStr(slot->name));
	DIR *files = AllocateDir(directory);
	const struct dirent *file;
	int64 bytes = 0;

	/* The slot and its files may vanish while we look. */
	while ((file = ReadDirExtended(files, directory, DEBUG1)) != NULL)
	{
		char path[MAXPGPATH];
		struct stat status;

		snprintf(path, sizeof(path), "%s/%s", directory, file->d_name);
		if (pg_str_endswith(path, ".spill") && stat(path, &status) == 0)
			bytes += status.st_size;
	}
	FreeDir(files);
	pfree(directory);
	return bytes;
}
