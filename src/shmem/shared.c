/*
 * shared.c
 *		Sets up shared memory, and finds, adds and frees its entries.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "common/guc.h"
#include "shmem/shared.h"

#define SHARED_NAME "outbox_cdc"

/* Entries for the databases that a manager is only probing, beside those that have pipelines. */
#define SPARE_DATABASES 8

#define PIPELINES_SIZE MAXALIGN(mul_size(max_pipelines, sizeof(SharedPipeline)))
#define DATABASES_SIZE MAXALIGN(mul_size(max_pipelines + SPARE_DATABASES, sizeof(SharedDatabase)))
#define POOL_END (shared->table_counters + max_counted_tables)

/* A worker's own index of its part of the pool. */
typedef struct KnownCounters
{
	Oid table; /* hash key */
	TableCounters *counters;
} KnownCounters;

Shared *shared = NULL;

static shmem_request_hook_type next_request_hook = NULL;
static shmem_startup_hook_type next_startup_hook = NULL;

static Size
total_size(void)
{
	return MAXALIGN(sizeof(Shared)) + PIPELINES_SIZE + DATABASES_SIZE +
		   mul_size(max_counted_tables, sizeof(TableCounters));
}

static void
request_memory(void)
{
	if (next_request_hook)
		next_request_hook();
	RequestAddinShmemSpace(total_size());
	RequestNamedLWLockTranche(SHARED_NAME, 1);
}

static void
reset_counters(TableCounters *counters, const SharedPipeline *pipeline, Oid table)
{
	counters->pipeline = pipeline;
	counters->table = table;
	for (size_t i = 0; i < COUNTED_OP_COUNT; i++)
		pg_atomic_init_u64(&counters->events[i], 0);
	pg_atomic_init_u64(&counters->bytes, 0);
}

static void
initialize_disk_state(DiskState *state)
{
	pg_atomic_init_u64(&state->surveyed_at, 0);
	pg_atomic_init_u64(&state->wal_end, 0);
	pg_atomic_init_u64(&state->wal_files_end, 0);
	pg_atomic_init_u64(&state->released_bytes, 0);
	pg_atomic_init_u64(&state->spill_bytes, 0);
	pg_atomic_init_u64(&state->spool_bytes, 0);
	pg_atomic_init_u64(&state->next_check, 0);
	pg_atomic_init_u32(&state->check_interval_ms, DISK_CHECK_MAX_INTERVAL_MS);
	pg_atomic_init_u64(&state->next_checkpoint, 0);
	pg_atomic_init_u64(&state->refused_at, 0);
	pg_atomic_init_u32(&state->guard_is_off, 0);
}

static void
initialize_memory(void)
{
	memset(shared, 0, total_size());
	shared->lock = &GetNamedLWLockTranche(SHARED_NAME)->lock;
	shared->launcher_seen = instant_now();
	ConditionVariableInit(&shared->progress);
	pg_atomic_init_u32(&shared->changes_committing, 0);
	pg_atomic_init_u32(&shared->refusing_writes, 0);
	pg_atomic_init_u64(&shared->worker_wanted_until, 0);
	shared->pipelines = (SharedPipeline *) ((char *) shared + MAXALIGN(sizeof(Shared)));
	shared->databases = (SharedDatabase *) ((char *) shared->pipelines + PIPELINES_SIZE);
	shared->table_counters = (TableCounters *) ((char *) shared->databases + DATABASES_SIZE);
	for (TableCounters *counters = shared->table_counters; counters < POOL_END; counters++)
		reset_counters(counters, NULL, InvalidOid);
	initialize_disk_state(&shared->disk);
	shared->database_count = max_pipelines + SPARE_DATABASES;
	for (SharedPipeline *entry = shared->pipelines; entry < shared->pipelines + max_pipelines;
		 entry++)
	{
		pg_atomic_init_u32(&entry->generation, 0);
		pg_atomic_init_u32(&entry->jobs_queued, 0);
		pg_atomic_init_u64(&entry->latest_commit, 0);
		pg_atomic_init_u64(&entry->awaited_lsn, 0);
		pg_atomic_init_u64(&entry->sent.count, 0);
		pg_atomic_init_u64(&entry->worker_seen, 0);
		pg_atomic_init_u64(&entry->topic_check_wanted, 0);
		pg_atomic_init_u64(&entry->topics_checked, 0);
		pg_atomic_init_u64(&entry->events_published, 0);
		pg_atomic_init_u64(&entry->bytes_published, 0);
		pg_atomic_init_u64(&entry->rejected_messages, 0);
		pg_atomic_init_u64(&entry->oversized_placeholders, 0);
		pg_atomic_init_u64(&entry->kafka_transactions, 0);
		pg_atomic_init_u64(&entry->transaction_splits, 0);
	}
}

static void
attach_memory(void)
{
	bool found;

	if (next_startup_hook)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	shared = ShmemInitStruct(SHARED_NAME, total_size(), &found);
	if (!found)
		initialize_memory();
	LWLockRelease(AddinShmemInitLock);
}

void
shared_install(void)
{
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}

void
shared_require_preload(void)
{
	if (shared == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("outbox_cdc is not preloaded"),
				errhint("Add outbox_cdc to shared_preload_libraries and restart the server."));
}

SharedPipeline *
shared_find_pipeline(Oid database, const char *id)
{
	Assert(LWLockHeldByMe(shared->lock));
	for_each_shared_pipeline (entry)
		if (entry->database == database && strcmp(entry->id, id) == 0)
			return entry;
	return NULL;
}

SharedDatabase *
shared_find_database(Oid database)
{
	Assert(LWLockHeldByMe(shared->lock));
	for_each_shared_database (entry)
		if (entry->database == database)
			return entry;
	return NULL;
}

static SharedPipeline *
free_pipeline_entry(void)
{
	for (SharedPipeline *entry = shared->pipelines; entry < shared->pipelines + max_pipelines;
		 entry++)
		if (!OidIsValid(entry->database) && entry->status.worker_pid == 0)
			return entry;
	return NULL;
}

bool
shared_has_room_for_pipeline(void)
{
	return free_pipeline_entry() != NULL;
}

SharedPipeline *
shared_add_pipeline(const char *id, const char *name, const char *slot_name)
{
	SharedPipeline *entry = shared_find_pipeline(MyDatabaseId, id);

	Assert(LWLockHeldByMeInMode(shared->lock, LW_EXCLUSIVE));
	if (entry != NULL || (entry = free_pipeline_entry()) == NULL)
		return entry;

	shared->pipeline_count = Max(shared->pipeline_count, (int) (entry - shared->pipelines) + 1);
	entry->database = MyDatabaseId;
	strlcpy(entry->id, id, sizeof(entry->id));
	namestrcpy(&entry->name, name);
	namestrcpy(&entry->slot_name, slot_name);
	entry->uncommitted = false;
	entry->is_leaving = false;
	entry->destination = (Destination){0};
	entry->is_dry = false;
	entry->repair_awaited_lsn = InvalidXLogRecPtr;
	entry->xid_after_change = InvalidFullTransactionId;
	entry->worker_generation = pg_atomic_read_u32(&entry->generation);
	memset(&entry->status, 0, sizeof(entry->status));
	entry->status.starting_since = instant_now();
	live_status_note_change(&entry->status);
	entry->guard = (GuardState){.edge_recorded_at = instant_now()};
	memset(&entry->poison, 0, sizeof(entry->poison));
	entry->spool = (SharedSpool){.offset_limit = wal_flushed_end()};
	for (TableCounters *counters = shared->table_counters; counters < POOL_END; counters++)
		if (counters->pipeline == entry)
			counters->pipeline = NULL;
	pg_atomic_write_u64(&entry->awaited_lsn, 0);
	pg_atomic_write_u64(&entry->sent.count, 0);
	pg_atomic_write_u64(&entry->events_published, 0);
	pg_atomic_write_u64(&entry->bytes_published, 0);
	pg_atomic_write_u64(&entry->rejected_messages, 0);
	pg_atomic_write_u64(&entry->oversized_placeholders, 0);
	pg_atomic_write_u64(&entry->kafka_transactions, 0);
	pg_atomic_write_u64(&entry->transaction_splits, 0);
	return entry;
}

SharedDatabase *
shared_add_database(Oid database)
{
	SharedDatabase *entry = shared_find_database(database);

	Assert(LWLockHeldByMeInMode(shared->lock, LW_EXCLUSIVE));
	if (entry == NULL && (entry = shared_find_database(InvalidOid)) != NULL)
		*entry = (SharedDatabase){.database = database, .manager_seen = instant_now()};
	return entry;
}

void
shared_wake_launcher(void)
{
	if (shared->launcher_latch != NULL)
		SetLatch(shared->launcher_latch);
}

/* If the database gets no entry, the launcher is told to probe all databases instead. */
void
shared_notify_manager(Oid database)
{
	SharedDatabase *entry = shared_add_database(database);

	if (entry != NULL)
		entry->changes++;
	else
		shared->probe_all = true;

	if (entry != NULL && entry->manager_latch != NULL)
		SetLatch(entry->manager_latch);
	else
		shared_wake_launcher();
}

void
shared_forget_database(Oid database)
{
	SharedDatabase *database_entry = shared_find_database(database);

	Assert(LWLockHeldByMeInMode(shared->lock, LW_EXCLUSIVE));
	if (database_entry != NULL)
		*database_entry = (SharedDatabase){.database = InvalidOid};
	for_each_shared_pipeline (entry)
		if (entry->database == database)
			entry->database = InvalidOid;
}

/*
 * While a change is committing, the caller may see it before xid_after_change has been set. The
 * next xid is then returned, which is always late enough.
 */
FullTransactionId
shared_xid_after_change(const char *pipeline_id)
{
	const SharedPipeline *entry;
	FullTransactionId xid = InvalidFullTransactionId;

	LWLockAcquire(shared->lock, LW_SHARED);
	entry = shared_find_pipeline(MyDatabaseId, pipeline_id);
	if (entry != NULL && pg_atomic_read_u32(&shared->changes_committing) == 0)
		xid = entry->xid_after_change;
	LWLockRelease(shared->lock);
	return FullTransactionIdIsValid(xid) ? xid : ReadNextFullTransactionId();
}

XLogRecPtr
shared_begin_jobs(const char *pipeline_id)
{
	SharedPipeline *entry;
	XLogRecPtr lsn;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	lsn = GetXLogInsertRecPtr();
	if ((entry = shared_find_pipeline(MyDatabaseId, pipeline_id)) != NULL)
		entry->last_job_began = lsn;
	LWLockRelease(shared->lock);
	return lsn;
}

/*
 * The extra second allows for an attempt that comes late. If two processes race here, the earlier
 * time may win, but the other process asks again after its next attempt.
 */
void
shared_want_worker(Instant next_try)
{
	Instant until = next_try + USECS_PER_SEC;

	if (until > (Instant) pg_atomic_read_u64(&shared->worker_wanted_until))
		pg_atomic_write_u64(&shared->worker_wanted_until, until);
}

bool
shared_worker_is_wanted(void)
{
	return instant_now() < (Instant) pg_atomic_read_u64(&shared->worker_wanted_until);
}

/* Counters are free also when their pipeline's entry is, so freeing that need not visit them. */
static bool
is_free(const TableCounters *counters)
{
	return counters->pipeline == NULL || (!OidIsValid(counters->pipeline->database) &&
										  counters->pipeline->status.worker_pid == 0);
}

/* Indexes the counters that earlier workers of the pipeline left. The caller holds the lock. */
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

/*
 * Finds free counters, starting where the last search ended. Returns NULL if the pool is full. The
 * caller holds the lock.
 */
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
		reset_counters(counters, pipeline, table);
	}
	else
		reset_counters(counters = &overflow, pipeline, table);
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

/*
 * Starting is neither a stop nor a return, so an outage spans the workers that fail during it. A
 * permanent failure has an entry of its own in the history.
 */
static void
note_outage(LiveStatus *status, TimestampTz now)
{
	const SharedDatabase *database = shared_find_database(MyDatabaseId);
	OutageNews *news = &status->outage;

	if (status->phase == status->settled_phase)
		return;
	if (status->phase == PHASE_STREAMING)
		news->resumed_at = now;
	else if (status->phase != PHASE_RETRYING || status->wait_reason.reason == REASON_NONE ||
			 reason_is_permanent(status->wait_reason.reason))
		return;
	else if (news->stopped_at == 0)
		*news = (OutageNews){now, status->wait_reason};
	else
		news->resumed_at = 0;
	status->settled_phase = status->phase;
	if (database != NULL && database->manager_latch != NULL)
		SetLatch(database->manager_latch);
}

/* A worker that is only starting has no reason yet, which does not show that the last is over. */
void
live_status_note_change(LiveStatus *status)
{
	Reason reason = status->wait_reason.reason;
	TimestampTz now = GetCurrentTimestamp();

	if (live_status_phase_since(status) == 0)
	{
		status->noted_phase = phase_is_delivering(status->phase) ? PHASE_STREAMING : status->phase;
		status->phase_since = now;
	}
	if (reason != status->noted_reason &&
		(reason != REASON_NONE || status->phase == PHASE_STREAMING))
	{
		status->noted_reason = reason;
		status->reason_since = now;
	}
	note_outage(status, now);
}
