/*
 * ddl_hooks.c
 *		Keeps our processes out of the way of DDL, and DDL from orphaning a slot.
 *
 * Dropping, renaming, moving or copying a database needs it to have no other session, and DROP
 * DATABASE refuses an active slot before FORCE acts. So that database's workers and manager are
 * stopped, and held off until the transaction ends.
 */
#include "postgres.h"

#include <signal.h>

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "catalog/query.h"
#include "compat.h"
#include "hooks/database_move.h"
#include "hooks/ddl_hooks.h"
#include "hooks/hiding_ddl.h"
#include "hooks/published_tables.h"
#include "options/salt_log.h"
#include "outbox/cleanup/uncaptured_rows.h"
#include "shmem/process.h"
#include "shmem/shared.h"

/* Past this the command goes on, and PostgreSQL reports who is still in the way. */
#define VACATE_WAIT_MS 5000
#define VACATE_POLL_MS 10

static object_access_hook_type next_access_hook = NULL;
static ProcessUtility_hook_type next_utility_hook = NULL;

/* The last database that this transaction has held, and the one that it is dropping. */
static Oid held_database = InvalidOid;
static Oid dropped_database = InvalidOid;

/* Returns whether there were any. */
static bool
terminate_processes(Oid database)
{
	SharedDatabase *database_entry;
	bool any = false;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((database_entry = shared_find_database(database)) != NULL)
	{
		database_entry->held_by = MyProcPid;
		if (database_entry->manager_pid != 0)
			any |= kill(database_entry->manager_pid, SIGTERM) == 0;
	}
	for_each_shared_pipeline (entry)
		if (entry->database == database && entry->status.worker_pid != 0)
			any |= kill(entry->status.worker_pid, SIGTERM) == 0;
	LWLockRelease(shared->lock);
	return any;
}

static void
vacate(Oid database)
{
	Instant deadline = milliseconds_from_now(VACATE_WAIT_MS);

	if (database == MyDatabaseId)
		return;
	held_database = database;
	while (terminate_processes(database) && milliseconds_until(deadline) > 0)
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, VACATE_POLL_MS,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

static void
on_transaction(XactEvent event, void *unused)
{
	if (!OidIsValid(held_database) ||
		(event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE))
		return;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (event == XACT_EVENT_COMMIT && OidIsValid(dropped_database))
		shared_forget_database(dropped_database);
	for_each_shared_database (entry)
		if (entry->held_by == MyProcPid)
			entry->held_by = 0;
	shared_wake_launcher();
	LWLockRelease(shared->lock);
	held_database = dropped_database = InvalidOid;
}

static bool
is_pipeline_table(Oid relid)
{
	const char *name = get_rel_name(relid);

	return name != NULL && strcmp(name, "pipeline") == 0 &&
		   get_rel_relkind(relid) == RELKIND_RELATION &&
		   strcmp(get_namespace_name(get_rel_namespace(relid)), CATALOG_SCHEMA) == 0 &&
		   catalog_is_installed();
}

/* By now its indexes and the other tables may be gone, so SQL will not do. */
static void
refuse_unless_empty(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TableScanDesc scan = table_beginscan(table, snapshot, 0, NULL);

	if (heap_getnext(scan, ForwardScanDirection) != NULL)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop extension \"%s\" while it has pipelines", EXTENSION_NAME),
				errdetail("Their replication slots would retain WAL for ever."),
				errhint("Commit SELECT cdc_drop(name) FROM cdc_status() first."));
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(table, AccessShareLock);
}

/* PostgreSQL has checked the user's rights by the time it calls this. */
static void
on_object_access(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *argument)
{
	if (next_access_hook)
		next_access_hook(access, class_id, object_id, sub_id, argument);
	if (access != OAT_DROP || sub_id != 0)
		return;

	if (class_id == DatabaseRelationId && object_id != MyDatabaseId)
	{
		dropped_database = object_id;
		vacate(object_id);
	}
	else if (class_id == RelationRelationId && is_pipeline_table(object_id))
		refuse_unless_empty(object_id);
}

static const DefElem *
find_option(List *options, const char *name)
{
	ListCell *cell;

	foreach (cell, options)
		if (strcmp(((DefElem *) lfirst(cell))->defname, name) == 0)
			return lfirst(cell);
	return NULL;
}

static const char *
database_needed_alone(Node *statement)
{
	const DefElem *template;

	if (IsA(statement, RenameStmt) && ((RenameStmt *) statement)->renameType == OBJECT_DATABASE)
		return ((RenameStmt *) statement)->subname;
	if (IsA(statement, AlterDatabaseStmt) &&
		find_option(((AlterDatabaseStmt *) statement)->options, "tablespace"))
		return ((AlterDatabaseStmt *) statement)->dbname;
	if (IsA(statement, CreatedbStmt) &&
		(template = find_option(((CreatedbStmt *) statement)->options, "template")) &&
		template->arg)
		return defGetString((DefElem *) template);
	return NULL;
}

static void
on_utility(PlannedStmt *planned, const char *query, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
		   DestReceiver *destination, QueryCompletion *completion)
{
	const char *name = database_needed_alone(planned->utilityStmt);
	Oid database = name ? get_database_oid(name, true) : InvalidOid;
	OutboxesBefore outboxes = uncaptured_rows_before(planned->utilityStmt);
	const PublishedTables *published = published_tables_before(planned->utilityStmt);
	const HidingDdl *hiding = hiding_ddl_before(planned->utilityStmt);

	if (OidIsValid(database) && compat_user_owns_database(database))
	{
		vacate(database);
		database_move_check(planned->utilityStmt, database);
	}
	(next_utility_hook ? next_utility_hook : standard_ProcessUtility)(
		planned, query, read_only_tree, context, parameters, environment, destination, completion);
	hiding_ddl_after(hiding);
	uncaptured_rows_after(planned->utilityStmt, &outboxes);
	published_tables_after(published);
}

void
ddl_hooks_install(void)
{
	next_access_hook = object_access_hook;
	object_access_hook = on_object_access;
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
	RegisterXactCallback(on_transaction, NULL);
	salt_log_install();
}
