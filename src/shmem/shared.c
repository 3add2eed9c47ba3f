/*
 * shared.c
 *		Sets up shared memory, and finds and adds its entries.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/builtins.h"

#include "common/guc.h"
#include "shmem/shared.h"
#include "shmem/table_counters.h"
#include "shmem/wal_clock.h"

#define SHARED_NAME "outbox_cdc"

/* Room for probes, beside the databases that have pipelines. */
#define SPARE_DATABASES 8

Shared *shared = NULL;

static shmem_request_hook_type next_request_hook = NULL;
static shmem_startup_hook_type next_startup_hook = NULL;

static Size
pipelines_size(void)
{
	return MAXALIGN(mul_size(max_pipelines, sizeof(SharedPipeline)));
}

static Size
databases_size(void)
{
	return MAXALIGN(mul_size(max_pipelines + SPARE_DATABASES, sizeof(SharedDatabase)));
}

static Size
total_size(void)
{
	return MAXALIGN(sizeof(Shared)) + pipelines_size() + databases_size() +
		   MAXALIGN(sizeof(WalClock)) + mul_size(max_counted_tables, sizeof(TableCounters));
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
	shared->databases = (SharedDatabase *) ((char *) shared->pipelines + pipelines_size());
	shared->wal_clock = (WalClock *) ((char *) shared->databases + databases_size());
	shared->table_counters =
		(TableCounters *) ((char *) shared->wal_clock + MAXALIGN(sizeof(WalClock)));
	table_counters_initialize();
	disk_state_initialize(&shared->disk);
	shared->database_count = max_pipelines + SPARE_DATABASES;
	for (SharedPipeline *entry = shared->pipelines; entry < shared->pipelines + max_pipelines;
		 entry++)
	{
		pg_atomic_init_u32(&entry->generation, 0);
		pg_atomic_init_u64(&entry->latest_commit, 0);
		pg_atomic_init_u64(&entry->awaited_lsn, 0);
		pg_atomic_init_u64(&entry->heartbeat, 0);
		pg_atomic_init_u64(&entry->events_published, 0);
		pg_atomic_init_u64(&entry->bytes_published, 0);
		pg_atomic_init_u64(&entry->rejected_messages, 0);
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
	for_each_shared_pipeline (entry)
		if (entry->database == database && strcmp(entry->id, id) == 0)
			return entry;
	return NULL;
}

SharedDatabase *
shared_find_database(Oid database)
{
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

	if (entry != NULL || (entry = free_pipeline_entry()) == NULL)
		return entry;

	shared->pipeline_count = Max(shared->pipeline_count, (int) (entry - shared->pipelines) + 1);
	entry->database = MyDatabaseId;
	strlcpy(entry->id, id, sizeof(entry->id));
	namestrcpy(&entry->name, name);
	namestrcpy(&entry->slot_name, slot_name);
	entry->uncommitted = false;
	entry->xid_after_change = InvalidFullTransactionId;
	entry->worker_generation = pg_atomic_read_u32(&entry->generation);
	memset(&entry->status, 0, sizeof(entry->status));
	entry->status.starting_since = instant_now();
	entry->guard = (GuardState){.edge_recorded_at = instant_now()};
	memset(&entry->poison, 0, sizeof(entry->poison));
	table_counters_forget_pipeline(entry);
	pg_atomic_write_u64(&entry->awaited_lsn, 0);
	pg_atomic_write_u64(&entry->events_published, 0);
	pg_atomic_write_u64(&entry->bytes_published, 0);
	pg_atomic_write_u64(&entry->rejected_messages, 0);
	pg_atomic_write_u64(&entry->kafka_transactions, 0);
	pg_atomic_write_u64(&entry->transaction_splits, 0);
	return entry;
}

SharedDatabase *
shared_add_database(Oid database)
{
	SharedDatabase *entry = shared_find_database(database);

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

	if (database_entry != NULL)
		*database_entry = (SharedDatabase){.database = InvalidOid};
	for_each_shared_pipeline (entry)
		if (entry->database == database)
			entry->database = InvalidOid;
}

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

/* The second allows for a try that is late. Of two that race, the loser asks again. */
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
