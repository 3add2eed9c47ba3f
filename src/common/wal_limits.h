/*
 * wal_limits.h
 *		How much WAL a pipeline's slot may retain, and what happens then.
 */
#ifndef OUTBOX_CDC_COMMON_WAL_LIMITS_H
#define OUTBOX_CDC_COMMON_WAL_LIMITS_H

#define NO_SIZE 0

/* The default of wal.warn.size, which also serves for slots that are not a pipeline's. */
#define DEFAULT_WARN_SIZE_TEXT "1GB"
#define DEFAULT_WARN_SIZE (INT64CONST(1) << 30)

/* A pipeline that has caught up lets go of its WAL only when it retains more than this. */
#define SEGMENTS_WORTH_FREEING 2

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
	int action; /* a LimitAction */
} WalLimits;

#endif
