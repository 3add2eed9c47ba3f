/*
 * disk.c
 *		Decides whether what pipelines retain is about to fill the disk.
 *
 * PostgreSQL panics when it cannot write WAL, and cannot start again until someone makes room. So a
 * reserve is kept. A file system is "at the edge" when its room is below the reserve, and pipelines
 * hold more of it than is left. The second condition tells our doing from anyone else's.
 *
 * There are two kinds of measurement. A survey lists the WAL segments and spill files, and leaves
 * its findings in shared memory. A check asks only for the free space and the slots' positions, and
 * takes the rest from the last survey, so that a writer can make it in a signal handler. A check
 * can begin the refusal of writes, but only a survey ends it.
 *
 * A pipeline's slot is known by its plugin, and no catalog is read. So the answer is right from the
 * first statement after a restart, whatever state pipelines are in. Only the size of the spools
 * comes from the managers, and is missing until they have started.
 */
#include "postgres.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogarchive.h"
#include "miscadmin.h"
#include "postmaster/bgwriter.h"
#include "storage/fd.h"
#include "utils/builtins.h"

#include "shmem/disk.h"
#include "shmem/slot_state.h"

#define SPILL_DIRECTORY "pg_replslot"

/* The reserve is for commits, checkpoints, a restart, and the spill files of catching up. */
#define RESERVE_SHARE 8
#define LARGEST_RESERVE (INT64CONST(1) << 30)
#define FEWEST_RESERVED_SEGMENTS 4

/* The share of the reserve that the statements under way at the edge may use, all together. */
#define ALLOWANCE 0.25

/*
 * Writes resume only when the room is this multiple of the reserve. Without such a margin they
 * would be let in and refused again all the time.
 */
#define RECOVERED 1.25

/* In multiples of the reserve: when pg_wal is worth listing, and when a checkpoint is urgent. */
#define NEAR 4
#define VERY_NEAR 2

/* Writers check so often that even at this rate they could not use up the room in between. */
#define FASTEST_BYTES_PER_MS (INT64CONST(2) << 20)
#define DISK_CHECK_MIN_INTERVAL_MS 10

#define SURVEY_OVERDUE_MS 1000
#define CHECKPOINT_INTERVAL_MS 1000

static int64
bytes_between(XLogRecPtr from, XLogRecPtr to)
{
	return to > from ? (int64) (to - from) : 0;
}

Volume
disk_read_volume(const char *directory)
{
	Volume volume = {0};
	struct statvfs space;
	struct stat status;

	if (stat(directory, &status) != 0 || statvfs(directory, &space) != 0 || space.f_blocks == 0)
		return volume;
	volume.is_known = true;
	volume.device = status.st_dev;
	volume.size = (int64) space.f_blocks * (int64) space.f_frsize;
	volume.free = (int64) space.f_bavail * (int64) space.f_frsize;
	volume.reserve = Min(volume.size / RESERVE_SHARE, LARGEST_RESERVE);
	volume.reserve = Max(volume.reserve, (int64) FEWEST_RESERVED_SEGMENTS * wal_segment_size);
	return volume;
}

Disk
disk_measure(void)
{
	DiskState *state = &shared->disk;
	XLogRecPtr surveyed_end = pg_atomic_read_u64(&state->wal_end);
	XLogRecPtr end = Max(surveyed_end, ProcLastRecPtr); /* the exact end would take a lock */
	XLogRecPtr oldest = slot_state_oldest_of_ours();
	int64 recycled = bytes_between(end, pg_atomic_read_u64(&state->wal_files_end));
	int64 spill = (int64) pg_atomic_read_u64(&state->spill_bytes);
	int64 spools = (int64) pg_atomic_read_u64(&state->spool_bytes);
	Disk disk = {disk_read_volume(XLOGDIR), disk_read_volume(SPILL_DIRECTORY)};

	disk.is_one_volume =
		disk.wal.is_known && disk.spill.is_known && disk.wal.device == disk.spill.device;
	disk.wal.room = disk.wal.free + recycled;
	disk.wal.held = (int64) pg_atomic_read_u64(&state->released_bytes) +
					(XLogRecPtrIsInvalid(oldest) ? 0 : bytes_between(oldest, end));

	/*
	 * Spill files and recycled segments count as room, because a worker gives up the first when
	 * space gets short, and new WAL goes into the second. But tables and a checkpoint's own files
	 * need space that is free now, so the two together may make up only half of the room.
	 */
	disk.spill.room =
		disk.spill.free + Min(disk.spill.free, spill + (disk.is_one_volume ? recycled : 0));
	disk.spill.held = spill + spools + (disk.is_one_volume ? disk.wal.held : 0);
	if (disk.is_one_volume)
		disk.wal = disk.spill;
	return disk;
}

bool
disk_amount_matters(int64 held)
{
	return held > (int64) SEGMENTS_WORTH_FREEING * wal_segment_size;
}

/*
 * "margin" scales the reserve. One above 1 scales what is held too, so that both conditions have to
 * be clearly false before writes resume.
 */
static bool
volume_is_at_edge(const Volume *volume, double margin)
{
	return volume->is_known && (double) volume->room < margin * (double) volume->reserve &&
		   disk_amount_matters(volume->held) &&
		   Max(margin, 1) * (double) volume->held > (double) volume->room;
}

static bool
is_at_edge(const Disk *disk, double margin)
{
	return volume_is_at_edge(&disk->wal, margin) || volume_is_at_edge(&disk->spill, margin);
}

bool
disk_is_at_edge(void)
{
	return (pg_atomic_read_u32(&shared->refusing_writes) & REFUSING_AT_EDGE) != 0;
}

bool
disk_allowance_is_spent(void)
{
	return (pg_atomic_read_u32(&shared->refusing_writes) & REFUSING_UNDER_WAY) != 0;
}

bool
disk_reserve_is_half_gone(void)
{
	Disk disk = disk_measure();

	return is_at_edge(&disk, 0.5);
}

bool
disk_refuses_writes(void)
{
	return disk_is_at_edge() && pg_atomic_read_u32(&shared->disk.guard_is_off) == 0;
}

static int64
time_to_edge_ms(const Volume *volume)
{
	return volume->is_known ? (volume->room - volume->reserve) / FASTEST_BYTES_PER_MS
							: DISK_CHECK_MAX_INTERVAL_MS;
}

/* Schedules the next check by how near the edge is, and begins the refusal if it is due. */
static void
act_on_measurement(const Disk *disk)
{
	int64 interval = Min(time_to_edge_ms(&disk->wal), time_to_edge_ms(&disk->spill));

	interval = Min(Max(interval, DISK_CHECK_MIN_INTERVAL_MS), DISK_CHECK_MAX_INTERVAL_MS);
	pg_atomic_write_u32(&shared->disk.check_interval_ms, (uint32) interval);
	pg_atomic_write_u64(&shared->disk.next_check, milliseconds_from_now(interval / 2));
	if (is_at_edge(disk, 1 - ALLOWANCE))
		pg_atomic_fetch_or_u32(&shared->refusing_writes, REFUSING_AT_EDGE | REFUSING_UNDER_WAY);
	else if (is_at_edge(disk, 1))
		pg_atomic_fetch_or_u32(&shared->refusing_writes, REFUSING_AT_EDGE);
}

int
disk_check(void)
{
	if (instant_now() >= (Instant) pg_atomic_read_u64(&shared->disk.next_check))
	{
		bool was_at_edge = disk_is_at_edge();
		Disk disk = disk_measure();

		act_on_measurement(&disk);

		/* This rests on the last survey, so force another before any write is refused. */
		if (!was_at_edge && disk_is_at_edge())
			pg_atomic_write_u64(&shared->disk.surveyed_at, 0);
	}
	return (int) pg_atomic_read_u32(&shared->disk.check_interval_ms);
}

/* Returns the oldest segment in pg_wal, and counts the files from the current segment on. */
static XLogSegNo
list_wal_files(XLogSegNo current, int64 *count_ahead)
{
	TimeLineID current_timeline = GetWALInsertionTimeLine();
	DIR *files = AllocateDir(XLOGDIR);
	const struct dirent *file;
	XLogSegNo oldest = current;

	while ((file = ReadDirExtended(files, XLOGDIR, DEBUG1)) != NULL)
	{
		TimeLineID timeline;
		XLogSegNo segment;

		if (!IsXLogFileName(file->d_name))
			continue;
		XLogFromFileName(file->d_name, &timeline, &segment, wal_segment_size);
		oldest = Min(oldest, segment);
		*count_ahead += segment >= current && timeline == current_timeline;
	}
	FreeDir(files);
	return oldest;
}

/*
 * The first segment in the range that awaits archiving, or "to" if none does. A binary search
 * works, because segments are archived in order.
 */
static XLogSegNo
first_unarchived(XLogSegNo from, XLogSegNo to)
{
	while (XLogArchivingActive() && from < to)
	{
		XLogSegNo middle = from + (to - from) / 2;
		char name[MAXFNAMELEN];

		XLogFileName(name, GetWALInsertionTimeLine(), middle, wal_segment_size);
		if (XLogArchiveIsReady(name))
			to = middle;
		else
			from = middle + 1;
	}
	return to;
}

/*
 * Counts the WAL that nothing needs any more. What a slot has let go of stays on disk until a
 * checkpoint removes it, and until then it counts as held by pipelines. WAL after the last
 * checkpoint would be there without us. It is included only at the edge, so that writes are not let
 * in again just before a checkpoint makes room for them.
 */
static int64
count_released(List *slots, XLogSegNo oldest, XLogRecPtr end)
{
	XLogRecPtr needed = end - Min(end, (uint64) wal_keep_size_mb * 1024 * 1024);
	ListCell *cell;

	if (!disk_is_at_edge())
	{
		XLogRecPtr redo;
		TimeLineID timeline;

		if (XLogRecPtrIsInvalid(slot_state_oldest_of_ours()))
			return 0;
		GetOldestRestartPoint(&redo, &timeline);
		needed = Min(needed, redo);
	}
	foreach (cell, slots)
	{
		const SlotState *slot = lfirst(cell);

		if (!slot->invalidated && !XLogRecPtrIsInvalid(slot->restart_lsn))
			needed = Min(needed, slot->restart_lsn);
	}
	return bytes_between(oldest * wal_segment_size,
						 first_unarchived(oldest, needed / wal_segment_size) * wal_segment_size);
}

static int64
count_spools(void)
{
	dev_t device = disk_read_volume(SPILL_DIRECTORY).device;
	int64 bytes = 0;

	LWLockAcquire(shared->lock, LW_SHARED);
	for_each_shared_database (entry)
		if (OidIsValid(entry->database) && entry->spool_device == device)
			bytes += entry->spool_size;
	LWLockRelease(shared->lock);
	return bytes;
}

static void
survey_files(void)
{
	DiskState *state = &shared->disk;
	List *slots = slot_state_list();
	XLogRecPtr end = GetXLogInsertRecPtr();
	XLogSegNo current = end / wal_segment_size;
	Volume volume = disk_read_volume(XLOGDIR);
	int64 count_ahead = 0;
	int64 released = 0;
	int64 spill = 0;
	ListCell *cell;

	if (volume.free < NEAR * volume.reserve)
		released = count_released(slots, list_wal_files(current, &count_ahead), end);
	foreach (cell, slots)
		if (slot_state_is_ours(lfirst(cell)))
			spill += slot_state_spill_bytes(lfirst(cell));
	list_free_deep(slots);

	pg_atomic_write_u64(&state->wal_end, end);
	pg_atomic_write_u64(&state->wal_files_end, (current + count_ahead) * wal_segment_size);
	pg_atomic_write_u64(&state->released_bytes, released);
	pg_atomic_write_u64(&state->spill_bytes, spill);
	pg_atomic_write_u64(&state->spool_bytes, count_spools());
	pg_atomic_write_u64(&state->surveyed_at, instant_now());
}

/*
 * Requests a checkpoint if that would remove WAL that matters. While writes are refused, the next
 * one that PostgreSQL plans may be many minutes away.
 */
static void
consider_checkpoint(const Volume *wal)
{
	DiskState *state = &shared->disk;
	int64 released = (int64) pg_atomic_read_u64(&state->released_bytes);
	bool helps = disk_is_at_edge()
					 ? released > 0
					 : disk_amount_matters(released) && wal->room < VERY_NEAR * wal->reserve;

	if (!helps || instant_now() < (Instant) pg_atomic_read_u64(&state->next_checkpoint))
		return;
	pg_atomic_write_u64(&state->next_checkpoint, milliseconds_from_now(CHECKPOINT_INTERVAL_MS));
	RequestCheckpoint(CHECKPOINT_IMMEDIATE | CHECKPOINT_FORCE);
}

void
disk_survey(void)
{
	bool was_at_edge = disk_is_at_edge();
	Disk disk;

	survey_files();
	disk = disk_measure();
	if (was_at_edge && !is_at_edge(&disk, RECOVERED))
		pg_atomic_fetch_and_u32(&shared->refusing_writes, ~(REFUSING_AT_EDGE | REFUSING_UNDER_WAY));
	act_on_measurement(&disk);
	consider_checkpoint(&disk.wal);
}

void
disk_survey_if_overdue(void)
{
	Instant surveyed_at = (Instant) pg_atomic_read_u64(&shared->disk.surveyed_at);

	if (milliseconds_since(surveyed_at) >= SURVEY_OVERDUE_MS)
		disk_survey();
}

char *
pretty_size(int64 bytes)
{
	return TextDatumGetCString(DirectFunctionCall1(pg_size_pretty, Int64GetDatum(bytes)));
}

char *
disk_describe_usage(int64 wal_bytes, int64 spill_bytes)
{
	if (spill_bytes == 0)
		return psprintf("%s of WAL", pretty_size(wal_bytes));
	return psprintf("%s of WAL and %s of spill files", pretty_size(wal_bytes),
					pretty_size(spill_bytes));
}

char *
disk_describe_edge(void)
{
	Disk disk = disk_measure();
	const Volume *volume = volume_is_at_edge(&disk.spill, RECOVERED) ? &disk.spill : &disk.wal;
	List *slots = slot_state_list();
	XLogRecPtr end = GetXLogInsertRecPtr();
	int64 spools = (int64) pg_atomic_read_u64(&shared->disk.spool_bytes);
	const SlotState *worst = NULL;
	int64 worst_wal = 0;
	int64 worst_spill = 0;
	ListCell *cell;

	foreach (cell, slots)
	{
		const SlotState *slot = lfirst(cell);
		int64 wal;
		int64 spill;

		if (!slot_state_is_ours(slot))
			continue;
		wal = bytes_between(slot->restart_lsn, end);
		spill = slot_state_spill_bytes(slot);
		if (wal + spill > worst_wal + worst_spill)
		{
			worst = slot;
			worst_wal = wal;
			worst_spill = spill;
		}
	}
	if (disk_amount_matters(spools) && spools > worst_wal + worst_spill)
		return psprintf("%s is free, and spools take %s", pretty_size(volume->free),
						pretty_size(spools));
	if (worst == NULL || !disk_amount_matters(worst_wal + worst_spill))
		return psprintf("%s is free, until a checkpoint removes the WAL that slots have let go of",
						pretty_size(volume->free));
	return psprintf("%s is free, and slot \"%s\" retains %s", pretty_size(volume->free),
					NameStr(worst->name), disk_describe_usage(worst_wal, worst_spill));
}
