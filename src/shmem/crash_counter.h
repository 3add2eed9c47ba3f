/*
 * crash_counter.h
 *		Counts the workers or readers of a pipeline that have died in a row at one position.
 */
#ifndef OUTBOX_CDC_SHMEM_CRASH_COUNTER_H
#define OUTBOX_CDC_SHMEM_CRASH_COUNTER_H

#include "access/xlogdefs.h"

#include "common/scratch_file.h"
#include "protocol/position.h"

#define MOST_DEATHS 3

typedef struct Deaths
{
	int64 revision;
	int64 count;
	uint64 position;
	EventPosition event; /* that the last one was encoding, or all zeros */
} Deaths;

/* The kind is SCRATCH_WORKER or SCRATCH_READER. Those of another revision do not count. */
extern Deaths deaths_read(const char *pipeline_id, ScratchKind kind, int64 revision);

/* From here on this process counts as dead, unless it exits in good order or is told to quit. */
extern void deaths_watch(const char *pipeline_id, ScratchKind kind, int64 revision);

/* Any position but the last one starts the count again. */
extern void deaths_note_position(uint64 position);

/* Only a later one does, since a crash may set a slot back. */
extern void deaths_note_progress(XLogRecPtr lsn);

/* Whether this process follows one that died. Only then is it worth noting each event. */
extern bool deaths_precede(void);
extern void deaths_note_event(EventPosition event);

/* Makes this process's exit count too. Returns the count. */
extern int64 deaths_count_exit(void);

#endif
