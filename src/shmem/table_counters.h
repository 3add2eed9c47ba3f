/*
 * table_counters.h
 *		How many events each table has yielded, in shared memory.
 */
#ifndef OUTBOX_CDC_SHMEM_TABLE_COUNTERS_H
#define OUTBOX_CDC_SHMEM_TABLE_COUNTERS_H

#include "nodes/pg_list.h"

#include "shmem/shared.h"

/* The values of "op" that are counted. */
#define COUNTED_OPS "cudtr"
#define COUNTED_OP_COUNT (sizeof(COUNTED_OPS) - 1)

typedef struct TableCounters
{
	const SharedPipeline *pipeline; /* NULL in a free entry */
	Oid table;
	pg_atomic_uint64 events[COUNTED_OP_COUNT];
	pg_atomic_uint64 bytes;
} TableCounters;

typedef struct TableCounts
{
	Oid table;
	uint64 events[COUNTED_OP_COUNT];
	uint64 bytes;
} TableCounts;

extern void table_counters_initialize(void);

/* When shared memory has no room, the counters are this process's own and nobody reads them. */
extern TableCounters *table_counters_get(const SharedPipeline *pipeline, Oid table);

/* A list of TableCounts. */
extern List *table_counters_read(const char *pipeline_id);

/* For the pipeline's worker, in a transaction, before it has asked for any counters. */
extern void table_counters_forget_dropped(const SharedPipeline *pipeline);

/* The caller holds the lock. */
extern void table_counters_forget_pipeline(const SharedPipeline *pipeline);

/* Only the pipeline's worker adds, so this needs no locked instruction. */
static inline void
counter_add(pg_atomic_uint64 *counter, uint64 amount)
{
	pg_atomic_write_u64(counter, pg_atomic_read_u64(counter) + amount);
}

/* A record whose op is 0, a tombstone, is no event. */
static inline void
table_counters_count(TableCounters *counters, char op, uint64 bytes)
{
	for (size_t i = 0; i < COUNTED_OP_COUNT; i++)
		if (op == COUNTED_OPS[i])
			counter_add(&counters->events[i], 1);
	counter_add(&counters->bytes, bytes);
}

#endif
