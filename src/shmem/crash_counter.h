/*
 * crash_counter.h
 *		Counts the workers or readers of a pipeline that have crashed in a row at one position.
 */
#ifndef OUTBOX_CDC_SHMEM_CRASH_COUNTER_H
#define OUTBOX_CDC_SHMEM_CRASH_COUNTER_H

#include "access/xlogdefs.h"

#include "common/scratch_file.h"
#include "protocol/position.h"

/* So many crashes in a row make a crash loop, which stops the pipeline. */
#define CRASH_LIMIT 3

/* The contents of the scratch file. */
typedef struct CrashCount
{
	int64 revision;
	int64 count;
	uint64 position;
	EventPosition event; /* that the last one was encoding, or all zeros */
} CrashCount;

/*
 * Reads the count. The kind is SCRATCH_WORKER, SCRATCH_SPOOLER or SCRATCH_READER. Crashes under
 * another revision of the pipeline do not count.
 */
extern CrashCount crash_counter_read(const char *pipeline_id, ScratchKind kind, int64 revision);

/*
 * Counts this process as crashed in advance. The count is taken back if the process exits normally
 * or gets SIGQUIT.
 */
extern void crash_counter_start(const char *pipeline_id, ScratchKind kind, int64 revision);

/*
 * Records where this process is working. Any other position than the last starts the count again.
 */
extern void crash_counter_set_position(uint64 position);

/*
 * The same for a position in the WAL. Only a later one starts the count again, because a crash may
 * set a slot back.
 */
extern void crash_counter_advance(XLogRecPtr lsn);

/*
 * Whether this process follows a crash at the same position. Only then does the second function
 * record the event that is being encoded, since that costs a write to the file.
 */
extern bool crash_counter_follows_crash(void);
extern void crash_counter_set_event(EventPosition event);

/* Makes the coming exit count as a crash, even if it is a normal one. Returns the count. */
extern int64 crash_counter_count_exit(void);

#endif
