/*
 * crash_counter.c
 *		Counts the workers or readers of a pipeline that have crashed in a row at one position.
 *
 * A process that is killed can record nothing, and the server's restart wipes shared memory. So a
 * process increments a counter in a file when it starts, and decrements it at a clean exit. If it
 * crashes, the increment stays.
 *
 * When another process crashes, and at an immediate shutdown, this one gets SIGQUIT. That is not
 * its fault, so the signal handler decrements the counter too.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "postmaster/interrupt.h"
#include "storage/fd.h"
#include "storage/ipc.h"

#include "shmem/crash_counter.h"

static char path[MAXPGPATH];
static int file = -1;
static CrashCount own; /* with this process counted */
static bool exit_counts = false;

CrashCount
crash_counter_read(const char *pipeline_id, ScratchKind kind, int64 revision)
{
	CrashCount stored = {0};
	StringInfoData contents;

	if (scratch_read(scratch_path(pipeline_id, kind), &contents) && contents.len == sizeof(stored))
		memcpy(&stored, contents.data, sizeof(stored));
	return stored.revision == revision ? stored : (CrashCount){revision};
}

/*
 * Writes the count. If that fails, the count is given up without an error: a full disk must not
 * stop the pipeline, which may be the very thing that frees it.
 */
static void
store(void)
{
	if (file >= 0 && pwrite(file, &own, sizeof(own), 0) != sizeof(own))
		(void) unlink(path);
}

/*
 * Takes back this process's increment, and is safe in a signal handler. Earlier crashes at this
 * position still count, or a clean exit between crashes would hide a crash loop.
 */
static void
uncount(void)
{
	CrashCount earlier = own;

	if (--earlier.count <= 0 || pwrite(file, &earlier, sizeof(earlier), 0) != sizeof(earlier))
		(void) unlink(path);
}

static void
on_orderly_exit(int code, Datum unused)
{
	if (!exit_counts)
		uncount();
}

static void
on_quit(SIGNAL_ARGS)
{
	uncount();
	SignalHandlerForCrashExit(postgres_signal_arg);
}

void
crash_counter_start(const char *pipeline_id, ScratchKind kind, int64 revision)
{
	own = crash_counter_read(pipeline_id, kind, revision);
	own.count++;
	own.event = (EventPosition){0, 0};
	strlcpy(path, scratch_path(pipeline_id, kind), sizeof(path));
	on_shmem_exit(on_orderly_exit, (Datum) 0);
	pqsignal(SIGQUIT, on_quit);

	ReserveExternalFD();
	if ((file = BasicOpenFile(path, O_WRONLY | O_CREAT | PG_BINARY)) < 0)
		ereport(LOG, errcode_for_file_access(), errmsg("could not create file \"%s\": %m", path),
				errdetail("Repeated crashes of this process will not stop its pipeline."));
	store();
}

void
crash_counter_set_position(uint64 position)
{
	if (position == own.position)
		return;
	own = (CrashCount){own.revision, 1, position};
	store();
}

void
crash_counter_advance(XLogRecPtr lsn)
{
	crash_counter_set_position(Max(lsn, own.position));
}

bool
crash_counter_follows_crash(void)
{
	return own.count > 1;
}

void
crash_counter_set_event(EventPosition event)
{
	if (!crash_counter_follows_crash())
		return;
	own.event = event;
	store();
}

int64
crash_counter_count_exit(void)
{
	exit_counts = true;
	return own.count;
}
