/*
 * crash_counter.c
 *		Counts the workers or readers of a pipeline that have died in a row at one position.
 *
 * A process that is killed can record nothing, and takes shared memory with it. So it counts itself
 * in a file beforehand, and takes that back if it is spared. The crash of any other process, and
 * an immediate shutdown, reach it as SIGQUIT, which also takes it back.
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
static Deaths own; /* with this process counted */
static bool exit_counts = false;

Deaths
deaths_read(const char *pipeline_id, ScratchKind kind, int64 revision)
{
	Deaths deaths = {0};
	StringInfoData contents;

	if (scratch_read(scratch_path(pipeline_id, kind), &contents) && contents.len == sizeof(deaths))
		memcpy(&deaths, contents.data, sizeof(deaths));
	return deaths.revision == revision ? deaths : (Deaths){revision};
}

/* A full disk must not stop the pipeline, which may be the very thing that frees it. */
static void
store(void)
{
	if (file >= 0 && pwrite(file, &own, sizeof(own), 0) != sizeof(own))
		(void) unlink(path);
}

/* Earlier deaths at this position stand, or an orderly exit between crashes would hide them. */
static void
uncount(void)
{
	Deaths earlier = own;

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
deaths_watch(const char *pipeline_id, ScratchKind kind, int64 revision)
{
	own = deaths_read(pipeline_id, kind, revision);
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
deaths_note_position(uint64 position)
{
	if (position == own.position)
		return;
	own = (Deaths){own.revision, 1, position};
	store();
}

void
deaths_note_progress(XLogRecPtr lsn)
{
	deaths_note_position(Max(lsn, own.position));
}

bool
deaths_precede(void)
{
	return own.count > 1;
}

void
deaths_note_event(EventPosition event)
{
	if (!deaths_precede())
		return;
	own.event = event;
	store();
}

int64
deaths_count_exit(void)
{
	exit_counts = true;
	return own.count;
}
