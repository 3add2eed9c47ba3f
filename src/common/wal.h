/*
 * wal.h
 *		The end of the WAL, and the limits on how much of it a pipeline's slot may retain.
 */
#ifndef OUTBOX_CDC_COMMON_WAL_H
#define OUTBOX_CDC_COMMON_WAL_H

#include "access/xlogdefs.h"

#define NO_SIZE 0
#define AUTO_SIZE (-1) /* see shmem/spool_limits.c */

/* The default of wal.warn.size, which also serves for slots that are not a pipeline's. */
#define DEFAULT_WARN_SIZE_TEXT "1GB"
#define DEFAULT_WARN_SIZE (INT64CONST(1) << 30)

/* A pipeline that has caught up lets go of its WAL only when it retains more than this. */
#define SEGMENTS_WORTH_FREEING 2

/* The choices of wal.limit.action. The catalog stores their numbers, so the order is fixed. */
typedef enum LimitAction
{
	LIMIT_WARN,
	LIMIT_RELEASE_SLOT,
	LIMIT_READ_ONLY,
} LimitAction;

typedef struct WalLimits
{
	int64 warn_size; /* in bytes, or NO_SIZE */
	int64 limit_size;
	int action;				/* a LimitAction */
	int64 spool_after_size; /* these two may also be AUTO_SIZE */
	int64 spool_max_size;
} WalLimits;

/* The end of the last record inserted, flushed or not. Not for use during recovery. */
extern XLogRecPtr wal_inserted_end(void);

/* The end of the WAL on disk; on a standby, of what has been replayed. */
extern XLogRecPtr wal_flushed_end(void);

#endif
