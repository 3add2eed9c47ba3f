/*
 * table_counters.c
 *		One pool of counters for all pipelines. A worker looks each table up once.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/syscache.h"

#include "common/guc.h"
#include "shmem/table_counters.h"

#define POOL_END (shared->table_counters + max_counted_tables)

static void
reset(TableCounters *counters, const SharedPipeline *pipeline, Oid table)
{
	counters->pipeline = pipeline;
	counters->table = table;
	for (size_t i = 0; i < COUNTED_OP_COUNT; i++)
		pg_atomic_init_u64(&counters->events[i], 0);
	pg_atomic_init_u64(&counters->bytes, 0);
}

void
table_counters_initialize(void)
{
	for (TableCounters *counters = shared->table_counters; counters < POOL_END; counters++)
		reset(counters, NULL, InvalidOid);
}

static bool
is_free(const TableCounters *counters)
{
	return counters->pipeline == NULL || (!OidIsValid(counters->pipeline->database) &&
										  counters->pipeline->status.worker_pid == 0);
}

/* A worker's own index of its part of the pool. */
typedef struct KnownCounters
{
	Oid table; /* hash key */
	TableCounters *counters;
} KnownCounters;

/* The caller holds the lock, as for the next. */
static HTAB *
index_counters(const SharedPipeline *pipeline)
{
	HTAB *known =
		hash_create("outbox_cdc counters", 64,
					&(HASHCTL){.keysize = sizeof(Oid), .entrysize = sizeof(KnownCounters)},
					HASH_ELEM | HASH_BLOBS);

	for (TableCounters *counters = shared->table_counters; counters < POOL_END; counters++)
		if (counters->pipeline == pipeline)
			((KnownCounters *) hash_search(known, &counters->table, HASH_ENTER, NULL))->counters =
				counters;
	return known;
}

/* The search goes on where the last one ended. NULL if the pool is full. */
static TableCounters *
find_vacancy(void)
{
	static int index = 0;

	for (int tries = max_counted_tables; tries > 0; tries--)
	{
		if (is_free(&shared->table_counters[index]))
			return &shared->table_counters[index];
		index = (index + 1) % max_counted_tables;
	}
	return NULL;
}

TableCounters *
table_counters_get(const SharedPipeline *pipeline, Oid table)
{
	static TableCounters overflow;
	static HTAB *known = NULL;
	const KnownCounters *entry;
	TableCounters *counters;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (known == NULL)
		known = index_counters(pipeline);
	entry = hash_search(known, &table, HASH_FIND, NULL);
	if (entry != NULL && entry->counters->pipeline == pipeline && entry->counters->table == table)
		counters = entry->counters;
	else if ((counters = find_vacancy()) != NULL)
	{
		((KnownCounters *) hash_search(known, &table, HASH_ENTER, NULL))->counters = counters;
		reset(counters, pipeline, table);
	}
	else
		reset(counters = &overflow, pipeline, table);
	LWLockRelease(shared->lock);
	return counters;
}

List *
table_counters_read(const char *pipeline_id)
{
	const SharedPipeline *pipeline;
	List *all = NIL;

	LWLockAcquire(shared->lock, LW_SHARED);
	pipeline = shared_find_pipeline(MyDatabaseId, pipeline_id);
	for (TableCounters *counters = shared->table_counters; pipeline && counters < POOL_END;
		 counters++)
	{
		TableCounts *counts;

		if (counters->pipeline != pipeline)
			continue;
		counts = palloc(sizeof(TableCounts));
		counts->table = counters->table;
		for (size_t i = 0; i < COUNTED_OP_COUNT; i++)
			counts->events[i] = pg_atomic_read_u64(&counters->events[i]);
		counts->bytes = pg_atomic_read_u64(&counters->bytes);
		all = lappend(all, counts);
	}
	LWLockRelease(shared->lock);
	return all;
}

void
table_counters_forget_dropped(const SharedPipeline *pipeline)
{
	/* Only this process fills the pipeline's entries, so it may look without the lock. */
	for (TableCounters *counters = shared->table_counters; counters < POOL_END; counters++)
	{
		Oid table = counters->table;

		if (counters->pipeline != pipeline ||
			SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table)))
			continue;
		LWLockAcquire(shared->lock, LW_EXCLUSIVE);
		if (counters->pipeline == pipeline)
			counters->pipeline = NULL;
		LWLockRelease(shared->lock);
	}
}

void
table_counters_forget_pipeline(const SharedPipeline *pipeline)
{
	for (TableCounters *counters = shared->table_counters; counters < POOL_END; counters++)
		if (counters->pipeline == pipeline)
			counters->pipeline = NULL;
}
