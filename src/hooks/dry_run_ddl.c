/*
 * dry_run_ddl.c
 *		Follows the statements that set outbox_cdc.dry_run for a database or a role.
 *
 * A running worker never learns of ALTER DATABASE ... SET, so the commit retires that database's
 * workers, and calls its manager. If the commit is missed, as that of a prepared transaction is,
 * the manager stops them a moment later, and the launcher finds a dry run's end within a minute.
 */
#include "postgres.h"

#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "utils/memutils.h"

#include "hooks/dry_run_ddl.h"
#include "shmem/dry_run.h"
#include "shmem/shared.h"

static List *altered_databases = NIL; /* in TopTransactionContext */

static bool
names_dry_run(const VariableSetStmt *set)
{
	return set->name != NULL && pg_strcasecmp(set->name, DRY_RUN_SETTING) == 0;
}

static void
refuse_for_role(const VariableSetStmt *set)
{
	if (names_dry_run(set) && (set->kind == VAR_SET_VALUE || set->kind == VAR_SET_CURRENT))
		ereport(ERROR, errcode(ERRCODE_CANT_CHANGE_RUNTIME_PARAM),
				errmsg(DRY_RUN_SETTING " cannot be set for a role"), errhint(DRY_RUN_SCOPE_HINT));
}

static void
note_database(const AlterDatabaseSetStmt *alter)
{
	MemoryContext previous;
	Oid database;

	if (!names_dry_run(alter->setstmt) && alter->setstmt->kind != VAR_RESET_ALL)
		return;
	database = get_database_oid(alter->dbname, false);
	previous = MemoryContextSwitchTo(TopTransactionContext);
	altered_databases = lappend_oid(altered_databases, database);
	MemoryContextSwitchTo(previous);
}

void
dry_run_ddl_after(const Node *statement)
{
	if (IsA(statement, AlterRoleSetStmt))
		refuse_for_role(((const AlterRoleSetStmt *) statement)->setstmt);
	else if (IsA(statement, AlterDatabaseSetStmt))
		note_database((const AlterDatabaseSetStmt *) statement);
}

static void
retire_workers(void)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	for_each_shared_pipeline (entry)
	{
		if (!list_member_oid(altered_databases, entry->database))
			continue;
		entry->status.phase = PHASE_STARTING;
		entry->status.starting_since = instant_now();
		live_status_note_change(&entry->status);
		pg_atomic_fetch_add_u32(&entry->generation, 1);
		if (entry->worker_latch != NULL)
			SetLatch(entry->worker_latch);
		shared_notify_manager(entry->database);
	}
	LWLockRelease(shared->lock);
}

void
dry_run_ddl_at_transaction_event(XactEvent event)
{
	if (event == XACT_EVENT_COMMIT && altered_databases != NIL)
		retire_workers();
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		altered_databases = NIL;
}
