/*
 * write_refusal.h
 *		The errors that a write meets at the edge of the disk, and under wal.limit.action =
 *read_only.
 */
#ifndef OUTBOX_CDC_SHMEM_WRITE_REFUSAL_H
#define OUTBOX_CDC_SHMEM_WRITE_REFUSAL_H

#include "shmem/shared.h"

static inline bool
write_refusal_is_possible(void)
{
	return unlikely(pg_atomic_read_u32(&shared->refusing_writes) != 0);
}

/* Each returns if this session may write after all. The first stands for both of the others. */
extern void write_refusal_raise(void);
extern void write_refusal_raise_at_edge(void);
extern void write_refusal_raise_over_limit(void);

extern bool write_refusal_applies_at_edge(void);
extern void write_refusal_report_edge(int level);

#endif
