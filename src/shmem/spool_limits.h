/*
 * spool_limits.h
 *		When a pipeline's slot retains enough to be worth a spool, and how large that may grow.
 *
 * These run no SQL. They are for a process that is connected to the pipeline's database.
 */
#ifndef OUTBOX_CDC_SHMEM_SPOOL_LIMITS_H
#define OUTBOX_CDC_SHMEM_SPOOL_LIMITS_H

#include "common/wal.h"

/* What spool.after.size comes to on this server, or NO_SIZE if the pipeline is to have no spool. */
extern int64 spool_after_size(const WalLimits *limits);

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
