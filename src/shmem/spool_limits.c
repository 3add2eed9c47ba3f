/*
 * spool_limits.c
 *		When a pipeline's slot retains enough to be worth a spool, and how large that may grow.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "common/relpath.h"
#include "miscadmin.h"

#include "shmem/disk.h"
#include "shmem/slot_state.h"
#include "shmem/spool_limits.h"

/*
 * By default spooling begins at half of the default wal.warn.size. It begins sooner on a small
 * disk, and well before any limit at which the slot would be lost or writes refused.
 */
#define LARGEST_AUTO_AFTER_SIZE (DEFAULT_WARN_SIZE / 2)
#define AFTER_SHARE_OF_DISK 16
#define AFTER_SHARE_OF_LIMIT 4

/* A slot that keeps up can retain this much too, so no spool could keep it under a lower limit. */
#define LEAST_AFTER_FOR_LIMIT (INT64CONST(64) << 20)

/* By default a spool may take a quarter of its file system, and half of what it found free. */
#define MAX_SHARE_OF_DISK 4
#define MAX_SHARE_OF_FREE 2

/* Whatever the options say, it leaves this many of the WAL guard's reserves free. */
#define RESERVES_LEFT_FREE 2

/* A spool frees only the WAL that is yet to be confirmed, so that must be a fair part. */
#define LEAST_SHARE_OF_LAG 16

static int64
size_before_limit(int64 limit)
{
	return Max(limit / AFTER_SHARE_OF_LIMIT, LEAST_AFTER_FOR_LIMIT);
}

int64
spool_after_size(const WalLimits *limits)
{
	int64 size = LARGEST_AUTO_AFTER_SIZE;
	Volume wal;

	if (limits->spool_max_size == NO_SIZE)
		return NO_SIZE;
	if (limits->spool_after_size != AUTO_SIZE)
		return limits->spool_after_size;

	if ((wal = disk_read_volume(XLOGDIR)).is_known)
		size = Min(size, wal.size / AFTER_SHARE_OF_DISK);
	if (limits->limit_size != NO_SIZE)
		size = Min(size, size_before_limit(limits->limit_size));
	if (max_slot_wal_keep_size_mb > 0)
		size = Min(size, size_before_limit((int64) max_slot_wal_keep_size_mb << 20));
	return size;
}

Volume
spool_volume(void)
{
	char *path = GetDatabasePath(MyDatabaseId, MyDatabaseTableSpace);
	Volume data = disk_read_volume(path);

	pfree(path);
	return data;
}

void
spool_note_disk_usage(int64 bytes)
{
	dev_t device = spool_volume().device;
	SharedDatabase *entry;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = shared_find_database(MyDatabaseId)) != NULL)
	{
		entry->spool_size = bytes;
		entry->spool_device = device;
	}
	LWLockRelease(shared->lock);
}

int64
spool_room(const WalLimits *limits, int64 bytes)
{
	Volume data = spool_volume();
	int64 max_size = limits->spool_max_size;
	int64 room;

	if (max_size == AUTO_SIZE)
		max_size = Min(data.size / MAX_SHARE_OF_DISK, (data.free + bytes) / MAX_SHARE_OF_FREE);
	room = max_size - bytes;
	if (data.is_known)
		room = Min(room, data.free - RESERVES_LEFT_FREE * data.reserve);
	return Max(room, 0);
}

/* If the disk has more room than the option leaves, this proposes to take half of it. */
char *
spool_full_hint(const char *pipeline_name, const WalLimits *limits, int64 bytes)
{
	WalLimits unbounded = {.spool_max_size = PG_INT64_MAX};
	int64 room = spool_room(&unbounded, bytes);

	if (room <= spool_room(limits, bytes))
		return pstrdup("Get the pipeline delivering, or make room on the disk.");
	return psprintf("Get the pipeline delivering, or let the spool grow: SELECT cdc_alter('%s', "
					"'{\"spool.max.size\": \"" INT64_FORMAT "MB\"}').",
					pipeline_name,
					(bytes + (spool_room(limits, bytes) + room) / 2) / (1 << 20) + 1);
}

bool
spool_can_afford_deletion(void)
{
	XLogRecPtr oldest = slot_state_oldest_of_ours();
	Volume wal = disk_read_volume(XLOGDIR);

	return wal.free >= RESERVES_LEFT_FREE * wal.reserve &&
		   (XLogRecPtrIsInvalid(oldest) ||
			!disk_amount_matters((int64) (wal_flushed_end() - oldest)));
}

bool
spool_would_help(const char *pipeline_id, const WalLimits *limits)
{
	int64 after_size = spool_after_size(limits);
	const SharedPipeline *entry;
	SharedSpool spool;
	NameData slot_name;
	SlotState slot;
	XLogRecPtr wal_end;

	LWLockAcquire(shared->lock, LW_SHARED);
	if ((entry = shared_find_pipeline(MyDatabaseId, pipeline_id)) != NULL)
	{
		spool = entry->spool;
		slot_name = entry->slot_name;
	}
	LWLockRelease(shared->lock);
	if (entry == NULL || after_size == NO_SIZE || !slot_state_is_ready(NameStr(slot_name)) ||
		!slot_state_read_ours(NameStr(slot_name), &slot))
		return false;

	wal_end = wal_flushed_end();
	return wal_end > slot.restart_lsn + after_size &&
		   wal_end > slot.confirmed_flush + after_size / LEAST_SHARE_OF_LAG &&
		   slot.confirmed_flush > spool.impassable &&
		   spool_room(limits, spool.bytes) > spool.room_needed;
}
