/*
 * write_refusal.h
 *		The error that a write meets under wal.limit.action = read_only.
 */
#ifndef OUTBOX_CDC_WRITE_REFUSAL_H
#define OUTBOX_CDC_WRITE_REFUSAL_H

#include "state/shared.h"

static inline bool
write_refusal_is_possible(void)
{
	return unlikely(pg_atomic_read_u32(&shared->refusing_writes) != 0);
}

/* Returns if this user may write in this database after all. */
extern void write_refusal_raise(void);

#endif
