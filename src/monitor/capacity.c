/*
 * capacity.c
 *		Counts the slots and background workers that the cluster's pipelines need, and refuses to
 *		create a pipeline that could never start.
 *
 * A pipeline takes its slot and its worker only after its creation has committed. So a pipeline
 * that has none yet counts as if it had, and so does one that is paused.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "utils/syscache.h"

#include "catalog/xact_callback.h"
#include "common/guc.h"
#include "common/text.h"
#include "compat.h"
#include "encode/server_text.h"
#include "monitor/capacity.h"
#include "shmem/dry_run.h"
#include "shmem/process.h"
#include "shmem/shared.h"
#include "shmem/slot_state.h"

static bool
database_is_template(void)
{
	HeapTuple tuple = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
	bool is_template;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
	is_template = ((Form_pg_database) GETSTRUCT(tuple))->datistemplate;
	ReleaseSysCache(tuple);
	return is_template;
}

void
capacity_require_suitable_server(void)
{
	if (wal_level < WAL_LEVEL_LOGICAL && !dry_run_is_on())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("outbox_cdc needs wal_level = logical"), errhint(WAL_LEVEL_HINT));
	if (database_is_template())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a template database cannot have pipelines"),
				errhint("Create the pipeline in a database that is made from it."));
	encode_require_convertible_encoding();
}

/*
 * The caller holds the lock. A slot counts too, because just after a restart its pipeline may have
 * no entry yet. A pipeline in a dry run does not, so that production gets the plain name.
 */
static bool
is_taken_by_other_database(const char *slot_name)
{
	SlotState slot;

	for_each_shared_pipeline (entry)
		if (OidIsValid(entry->database) && entry->database != MyDatabaseId && !entry->is_dry &&
			strcmp(NameStr(entry->slot_name), slot_name) == 0)
			return true;
	return slot_state_read(slot_name, &slot) && slot.database != MyDatabaseId &&
		   slot_state_belongs_to(&slot, slot.database);
}

/* The caller holds the lock. */
static const char *
choose_slot_name(const char *wanted)
{
	const char *name =
		is_taken_by_other_database(wanted) ? slot_name_for_database(wanted, MyDatabaseId) : wanted;
	SlotState slot;

	if (is_taken_by_other_database(name) ||
		(slot_state_read(name, &slot) &&
		 !(slot_state_belongs_to(&slot, MyDatabaseId) && xact_callback_drops_slot(name))))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("replication slot \"%s\" already exists", name),
				errhint("A pipeline creates its own slot. Set slot.name to another name, or drop "
						"that slot."));
	return name;
}

/*
 * Counts the background workers that are not ours. Parallel workers are left out: they come and go,
 * and a query makes do without them.
 */
static int
count_foreign_workers(void)
{
	int count = 0;

	pgstat_clear_backend_activity_snapshot();
	for (int i = 1; i <= pgstat_fetch_stat_numbackends(); i++)
	{
		const PgBackendStatus *backend = &compat_backend_status(i)->backendStatus;
		const char *type = backend->st_backendType == B_BG_WORKER
							   ? GetBackgroundWorkerTypeByPid(backend->st_procpid)
							   : NULL;

		if (type != NULL && strcmp(type, "parallel worker") != 0 &&
			!starts_with(type, "outbox_cdc "))
			count++;
	}
	return count;
}

/*
 * The caller holds the lock. Our workers are the launcher, a manager for each database, and one for
 * each pipeline. A dry run only borrows one for a moment.
 */
static Demand
sum_demand(int foreign_workers)
{
	Demand demand = {.slots = list_length(slot_state_list())};
	List *databases = NIL;
	SlotState slot;

	for_each_shared_pipeline (entry)
	{
		if (!OidIsValid(entry->database) || entry->is_dry ||
			(entry->database == MyDatabaseId && xact_callback_deletes(entry->id)))
			continue;
		databases = list_append_unique_oid(databases, entry->database);
		demand.pipelines++;
		if (!slot_state_read(NameStr(entry->slot_name), &slot))
			demand.slots++;
	}
	demand.databases = list_length(databases);
	demand.workers = foreign_workers + 1 + demand.databases + demand.pipelines;
	return demand;
}

Demand
capacity_demand(void)
{
	int foreign_workers = count_foreign_workers();
	Demand demand;

	LWLockAcquire(shared->lock, LW_SHARED);
	demand = sum_demand(foreign_workers);
	LWLockRelease(shared->lock);
	return demand;
}

static void
require_room(Demand demand)
{
	if (demand.slots > max_replication_slots)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("no replication slot is free for another pipeline"),
				errdetail("max_replication_slots is %d, and %d would be needed.",
						  max_replication_slots, demand.slots),
				errhint(NO_FREE_SLOT_HINT));
	if (demand.workers > max_worker_processes)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("no background worker is free for another pipeline"),
				errdetail("outbox_cdc needs one launcher, a manager per database and a worker per "
						  "pipeline."),
				errhint("Raise max_worker_processes from %d to at least %d and restart the server.",
						max_worker_processes, demand.workers));
}

void
capacity_reserve(const Pipeline *pipeline)
{
	int foreign_workers = count_foreign_workers();
	const char *slot_name;
	SharedPipeline *entry;
	Demand demand;

	xact_callback_add_change(PIPELINE_CREATED, pipeline->id);
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	slot_name = choose_slot_name(pipeline->slot_name);
	entry = shared_add_pipeline(pipeline->id, pipeline->name, slot_name);
	if (entry == NULL)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg_plural("the cluster already has %d pipeline",
							  "the cluster already has %d pipelines", max_pipelines, max_pipelines),
				errhint(TOO_MANY_PIPELINES_HINT));
	entry->uncommitted = true;
	entry->is_dry = pipeline->is_dry;
	demand = sum_demand(foreign_workers);
	require_room(demand);
	LWLockRelease(shared->lock);

	if (strcmp(slot_name, pipeline->slot_name) != 0)
	{
		pipeline_store_slot_name(pipeline, slot_name);
		ereport(
			NOTICE,
			errmsg("the slot of pipeline \"%s\" is named \"%s\", as another database has \"%s\"",
				   pipeline->name, slot_name, pipeline->slot_name));
	}
	if (demand.workers == max_worker_processes && !pipeline->is_dry &&
		pipeline_options(pipeline)->snapshot_mode != SNAPSHOT_MODE_NO_DATA)
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("no background worker is left to read the snapshots of pipeline \"%s\"",
					   pipeline->name),
				errhint(NO_FREE_WORKER_HINT));
}
