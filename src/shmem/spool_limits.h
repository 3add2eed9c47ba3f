/*
 * spool_limits.h
 *		When a pipeline's slot retains enough to be worth a spool, and how large that may grow.
 *
 * These run no SQL. They are for a process that is connected to the pipeline's database.
 */
#ifndef OUTBOX_CDC_SHMEM_SPOOL_LIMITS_H
#define OUTBOX_CDC_SHMEM_SPOOL_LIMITS_H

#include "shmem/disk.h"

/* What spool.after.size comes to on this server, or NO_SIZE if the pipeline is to have no spool. */
extern int64 spool_after_size(const WalLimits *limits);

/* The file system that this database's spools are on. */
extern Volume spool_volume(void);

/* Tells the WAL guard what this database's spools take on disk. */
extern void spool_note_disk_usage(int64 bytes);

/* What to do about a spool that is full at this size. */
extern char *spool_full_hint(const char *pipeline_name, const WalLimits *limits, int64 bytes);

/* How many more bytes a spool of this size may take, given spool.max.size and the disk. */
extern int64 spool_room(const WalLimits *limits, int64 bytes);

/*
 * Whether the slot retains more than spool.after.size, and the spool has room for some of it. That
 * calls for spooling only if the pipeline cannot deliver.
 */
extern bool spool_would_help(const char *pipeline_id, const WalLimits *limits);

/* Whether WAL that is written now, to delete segments, has room and will not be retained. */
extern bool spool_can_afford_deletion(void);

#endif
