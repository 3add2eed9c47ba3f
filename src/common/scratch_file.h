/*
 * scratch_file.h
 *		A pipeline's files that outlive its processes, but need not outlive the machine.
 *
 * They are in the directory for temporary statistics, which a restart after a crash leaves alone
 * and backups leave out. They are never synced.
 */
#ifndef OUTBOX_CDC_COMMON_SCRATCH_FILE_H
#define OUTBOX_CDC_COMMON_SCRATCH_FILE_H

#include "lib/stringinfo.h"

typedef enum ScratchKind
{
	SCRATCH_DEAD_LETTER,	/* that the worker hands to the manager */
	SCRATCH_WORKER,			/* the crash counter of workers that deliver */
	SCRATCH_SPOOLER,		/* the crash counter of spoolers */
	SCRATCH_READER,			/* the crash counter of snapshot readers */
	SCRATCH_RECEIPTS,		/* that the worker has collected */
	SCRATCH_TAKEN_RECEIPTS, /* that the manager is storing */
	SCRATCH_MARKS,			/* of topics, that the worker has collected */
	SCRATCH_TAKEN_MARKS,	/* that the manager is storing */
	SCRATCH_SEGMENT,		/* of the spool, that the worker hands to the manager */
	SCRATCH_KINDS,
} ScratchKind;

/* The path of such a file of a pipeline in this database, relative to the data directory. */
extern char *scratch_path(const char *pipeline_id, ScratchKind kind);

/* Creates or replaces the file. The write is not atomic. */
extern void scratch_write(const char *path, const void *data, size_t size);

/*
 * Appends to a file that another process takes by renaming it. That may get the data twice. A
 * failure is only logged, with its consequence, which is a sentence.
 */
extern void scratch_append(const char *path, const void *data, size_t size,
						   const char *consequence);

/* Initializes "contents" with the whole file. Returns false if there is no such file. */
extern bool scratch_read(const char *path, StringInfo contents);

/* Removes the files of a pipeline that is dropped, and ignores any failure. */
extern void scratch_remove_all(const char *pipeline_id);

#endif
