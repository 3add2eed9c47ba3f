/*
 * table_counters.c
 *		One pool of counters for all pipelines. A worker looks each table up once.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/syscache.h"

#include "config/server_settings.h"
#include "state/table_counters.h"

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

TableCounters *
table_counters_get(const SharedPipeline *pipeline, Oid table)
{
	static TableCounters overflow;
	TableCounters *vacant = &overflow;
	TableCounters *found = NULL;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	for (TableCounters *counters = shared->table_counters; counters < POOL_END && !found;
		 counters++)
	{
		if (counters->pipeline == pipeline && counters->table == table)
			found = counters;
		else if (vacant == &overflow && is_free(counters))
			vacant = counters;
	}
	if (found == NULL)
		reset(found = vacant, pipeline, table);
	LWLockRelease(shared->lock);
	return found;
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

/* An invalid table stands for all of them. */
static void
forget(const SharedPipeline *pipeline, Oid table)
{
	for (TableCounters *counters = shared->table_counters; counters < POOL_END; counters++)
		if (counters->pipeline == pipeline && (!OidIsValid(table) || counters->table == table))
			counters->pipeline = NULL;
}

void
table_counters_forget_dropped(const SharedPipeline *pipeline)
{
	List *all = table_counters_read(pipeline->id);
	ListCell *cell;

	foreach (cell, all)
	{
		Oid table = ((TableCounts *) lfirst(cell))->table;

		if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table)))
			continue;
		LWLockAcquire(shared->lock, LW_EXCLUSIVE);
		forget(pipeline, table);
		LWLockRelease(shared->lock);
	}
	list_free_deep(all);
}

void
table_counters_forget_pipeline(const SharedPipeline *pipeline)
{
	forget(pipeline, InvalidOid);
}
