/*
 * launcher.c
 *		The cluster's one permanent background worker. It keeps a manager running in each database
 *		that has pipelines, and runs the launcher's half of the WAL guard.
 *
 * Only a process that is connected to a database can read its catalog. So the launcher probes each
 * database once, by starting a manager that exits again if it finds no pipeline. Probes run one at
 * a time, so that they need only one spare worker slot. After that, a session that creates a
 * pipeline asks for a manager itself, by adding the database to shared memory. A database in a dry
 * run has a manager only while there is work for one.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "control/launcher.h"
#include "control/manager.h"
#include "control/supervisor.h"
#include "control/wal_guard.h"
#include "shmem/process.h"
#include "shmem/shared.h"
#include "shmem/slot_state.h"

#define RESTART_SECONDS 1

/*
 * How often to look for new databases. One that is copied from a template may arrive with
 * pipelines, and no session tells us so.
 */
#define SCAN_INTERVAL_MS 10000

/* How often to probe databases in a dry run, whose end we may miss: see hooks/dry_run_ddl.c. */
#define DRY_PROBE_INTERVAL_MS 60000

/* The launcher's private state for the SharedDatabase that has the same index. */
typedef struct Launch
{
	Oid database;
	BackgroundWorkerHandle *handle;
	Backoff backoff;
} Launch;

static Launch *launches;

/* The databases of the last scan, and those that have yet to be probed. In TopMemoryContext. */
static List *known_databases = NIL;
static List *unprobed_databases = NIL;

void
launcher_install(void)
{
	BackgroundWorker worker = process_describe("launcher", NULL);

	worker.bgw_restart_time = RESTART_SECONDS;
	RegisterBackgroundWorker(&worker);
}

/* Enters this process in shared memory, or as an exit callback takes it out again. */
static void
set_presence(int code, Datum present)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	shared->launcher_pid = DatumGetBool(present) ? MyProcPid : 0;
	shared->launcher_latch = DatumGetBool(present) ? MyLatch : NULL;
	if (shared->launcher_since == 0)
		shared->launcher_since = instant_now();
	LWLockRelease(shared->lock);
}

/* Notes the end of a pass, by which cdc_status() can tell that the launcher is alive. */
static void
note_pass(void)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	shared->launcher_seen = instant_now();
	LWLockRelease(shared->lock);
}

/*
 * A session in a template database is in the way of CREATE DATABASE. A template is therefore probed
 * only if it has a pipeline's slot.
 */
static bool
is_worth_probing(Form_pg_database database)
{
	List *slots = database->datistemplate ? slot_state_list() : NIL;
	ListCell *cell;

	if (database_is_invalid_form(database))
		return false;
	foreach (cell, slots)
		if (slot_state_belongs_to(lfirst(cell), database->oid))
			return true;
	return !database->datistemplate;
}

/* Queues a probe of each database that the previous scan did not see. */
static void
scan_databases(void *unused)
{
	Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);
	List *present = NIL;
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);
		MemoryContext previous;

		if (!is_worth_probing(database))
			continue;
		previous = MemoryContextSwitchTo(TopMemoryContext);
		present = lappend_oid(present, database->oid);
		if (!list_member_oid(known_databases, database->oid))
			unprobed_databases = list_append_unique_oid(unprobed_databases, database->oid);
		MemoryContextSwitchTo(previous);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	list_free(known_databases);
	known_databases = present;
}

/*
 * probe_all is set by a session that found no free entry for its database. We do not know which
 * database that was, so all are probed again. They are also when the server's dry run ends.
 */
static void
look_for_new_databases(void)
{
	static Instant next_scan = 0;
	static bool server_was_dry = false;
	bool server_is_dry = shared->server_is_dry;
	bool probe_all;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	probe_all = shared->probe_all || (server_was_dry && !server_is_dry);
	server_was_dry = server_is_dry;
	shared->probe_all = false;
	LWLockRelease(shared->lock);

	if (probe_all)
		known_databases = list_truncate(known_databases, 0);
	if (probe_all || milliseconds_until(next_scan) == 0)
	{
		process_run_transaction(scan_databases, NULL);
		next_scan = milliseconds_from_now(SCAN_INTERVAL_MS);
	}
}

static void
look_at_dry_databases(void)
{
	static Instant next_look = 0;
	MemoryContext previous;

	if (milliseconds_until(next_look) > 0)
		return;
	next_look = milliseconds_from_now(DRY_PROBE_INTERVAL_MS);
	previous = MemoryContextSwitchTo(TopMemoryContext);
	LWLockAcquire(shared->lock, LW_SHARED);
	for_each_shared_pipeline (entry)
		if (OidIsValid(entry->database) && entry->is_dry)
			unprobed_databases = list_append_unique_oid(unprobed_databases, entry->database);
	LWLockRelease(shared->lock);
	MemoryContextSwitchTo(previous);
}

/*
 * Gives the next unprobed database an entry in shared memory, unless a probe is still running.
 * supervise() then starts its manager.
 */
static void
queue_next_probe(void)
{
	bool probing = false;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	for_each_shared_database (entry)
	{
		/* A probe that keeps failing must not hold up the probes of other databases. */
		const Launch *launch = &launches[entry - shared->databases];
		bool has_failed = launch->database == entry->database && launch->backoff.delay_ms > 0;

		probing |= OidIsValid(entry->database) && !entry->has_pipelines && !has_failed;
	}
	while (!probing && unprobed_databases != NIL)
	{
		SharedDatabase *entry = shared_add_database(linitial_oid(unprobed_databases));

		if (entry == NULL)
			break;
		/* A manager that is about to leave must look again. */
		entry->changes++;
		probing = !entry->has_pipelines;
		unprobed_databases = list_delete_first(unprobed_databases);
	}
	LWLockRelease(shared->lock);
}

/*
 * Clears the OID if the database has been dropped. The system cache would not do for this: it
 * fetches a long ACL from the TOAST table, which a process without a database cannot open.
 */
static void
check_database(void *argument)
{
	Oid *database = argument;
	Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
	ScanKeyData key;
	TableScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_database_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(*database));
	scan = table_beginscan_catalog(catalog, 1, &key);
	tuple = heap_getnext(scan, ForwardScanDirection);
	if (tuple == NULL || database_is_invalid_form((Form_pg_database) GETSTRUCT(tuple)))
		*database = InvalidOid;
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
}

static void
start_manager(Launch *launch)
{
	Oid existing = launch->database;
	SharedDatabase *entry;

	process_run_transaction(check_database, &existing);
	backoff_note_start(&launch->backoff);
	if (OidIsValid(existing))
		launch->handle = manager_launch(existing);

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (!OidIsValid(existing))
	{
		shared_forget_database(launch->database);
		SetLatch(MyLatch);
	}
	else if ((entry = shared_find_database(existing)) != NULL)
		entry->no_free_worker = launch->handle == NULL;
	LWLockRelease(shared->lock);

	if (OidIsValid(existing) && launch->handle == NULL &&
		backoff_note_no_free_worker(&launch->backoff))
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("no background worker is free to look after the pipelines of database %u",
					   existing),
				errhint(NO_FREE_WORKER_HINT));
}

/*
 * Starts the manager of one entry of shared->databases, if it needs one and the backoff allows.
 * Returns in how many milliseconds the entry needs another look.
 */
static long
supervise(int index)
{
	Launch *launch = &launches[index];
	bool was_alive = launch->handle != NULL;
	SharedDatabase entry;

	LWLockAcquire(shared->lock, LW_SHARED);
	entry = shared->databases[index];
	LWLockRelease(shared->lock);

	if (process_is_alive(&launch->handle))
		return SCAN_INTERVAL_MS;
	/* A manager that has given its entry up has not failed, even if another is wanted already. */
	if (launch->database != entry.database ||
		(!entry.has_pipelines && entry.manager_seen > launch->backoff.started_at))
		*launch = (Launch){.database = entry.database};
	else if (was_alive)
		backoff_note_end(&launch->backoff);

	/* A manager may be there that an earlier launcher started, or DDL may need the database alone.
	 */
	if (!OidIsValid(entry.database) || entry.manager_pid != 0 || entry.held_by != 0)
		return SCAN_INTERVAL_MS;
	if (backoff_remaining(&launch->backoff) == 0)
		start_manager(launch);
	return launch->handle ? SCAN_INTERVAL_MS : backoff_remaining(&launch->backoff);
}

void
outbox_cdc_launcher_main(Datum unused)
{
	MemoryContext pass_context =
		AllocSetContextCreate(TopMemoryContext, "outbox_cdc launcher", ALLOCSET_SMALL_SIZES);
	Instant next_watch = 0;

	process_set_up_signals();
	process_connect(InvalidOid);
	launches = MemoryContextAllocZero(TopMemoryContext, shared->database_count * sizeof(Launch));
	before_shmem_exit(set_presence, BoolGetDatum(false));
	set_presence(0, BoolGetDatum(true));
	pgstat_report_activity(STATE_IDLE, "guarding WAL retention");

	for (;;)
	{
		long timeout;

		MemoryContextSwitchTo(pass_context);
		MemoryContextReset(pass_context);
		if (milliseconds_until(next_watch) == 0)
		{
			wal_guard_watch();
			next_watch = milliseconds_from_now(WAL_GUARD_INTERVAL_MS);
		}
		timeout = milliseconds_until(next_watch);
		look_for_new_databases();
		look_at_dry_databases();
		queue_next_probe();
		for (int i = 0; i < shared->database_count; i++)
		{
			long due = supervise(i);

			timeout = Min(timeout, due);
		}

		note_pass();
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, timeout,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		process_serve_interrupts();
	}
}
