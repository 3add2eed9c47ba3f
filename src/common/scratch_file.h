/*
 * scratch_file.h
 *		A pipeline's files that outlive its processes, but need not outlive the machine.
 *
 * They are in the directory for temporary statistics, which a restart after a crash leaves alone
 * and backups leave out.
 */
#ifndef OUTBOX_CDC_COMMON_SCRATCH_FILE_H
#define OUTBOX_CDC_COMMON_SCRATCH_FILE_H

#include "lib/stringinfo.h"

typedef enum ScratchKind
{
	SCRATCH_LETTER,
	SCRATCH_WORKER,
	SCRATCH_READER,
	SCRATCH_RECEIPTS,
	SCRATCH_TAKEN_RECEIPTS, /* that the manager is storing */
	SCRATCH_KINDS,
} ScratchKind;

extern char *scratch_path(const char *pipeline_id, ScratchKind kind);
extern void scratch_write(const char *path, const void *data, size_t size);

/* Returns false if there is no such file. */
extern bool scratch_read(const char *path, StringInfo contents);

extern void scratch_remove_all(const char *pipeline_id);

#endif
