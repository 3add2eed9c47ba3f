/*
 * database_ddl.c
 *		Keeps our processes out of the way of DDL on a whole database.
 *
 * Dropping, renaming, moving or copying a database needs it to have no other session, and DROP
 * DATABASE refuses an active slot before FORCE acts. So the database's workers and its manager are
 * terminated, and none is started again until the transaction ends.
 *
 * A move to another tablespace is refused if a pipeline's backlog could not be decoded afterwards.
 * A worker can decode changes in the database's former tablespace. But PostgreSQL makes the user
 * move tables out of the new tablespace first. Once that is the database's own, PostgreSQL has no
 * way to find a table that the catalog of the time places there by name.
 */
#include "postgres.h"

#include <signal.h>
#include <sys/stat.h>

#include "access/htup_details.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlogutils.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "commands/defrem.h"
#include "commands/tablespace.h"
#include "common/relpath.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/syscache.h"

#include "common/wal.h"
#include "compat.h"
#include "hooks/database_ddl.h"
#include "shmem/shared.h"
#include "shmem/slot_state.h"

/* After this the command goes on, and PostgreSQL reports who is still in the way. */
#define VACATE_WAIT_MS 5000
#define VACATE_POLL_MS 10

/* The last database that this transaction has held, and the one that it is dropping. */
static Oid held_database = InvalidOid;
static Oid dropped_database = InvalidOid;

/*
 * Whether the database has had tables in a tablespace other than its own. Its directory there stays
 * when the last table leaves.
 */
static bool
has_had_tables_in(Oid database, Oid tablespace)
{
	HeapTuple tuple = SearchSysCacheCopy1(DATABASEOID, ObjectIdGetDatum(database));
	struct stat status;

	return HeapTupleIsValid(tuple) &&
		   ((Form_pg_database) GETSTRUCT(tuple))->dattablespace != tablespace &&
		   stat(GetDatabasePath(database, tablespace), &status) == 0;
}

static bool
changes_rows_in(XLogReaderState *reader, Oid database, Oid tablespace)
{
	return (XLogRecGetRmid(reader) == RM_HEAP_ID || XLogRecGetRmid(reader) == RM_HEAP2_ID) &&
		   TransactionIdIsValid(XLogRecGetXid(reader)) && XLogRecHasBlockRef(reader, 0) &&
		   compat_record_file(reader)->database == database &&
		   compat_record_file(reader)->tablespace == tablespace;
}

/* Whether the record commits one of these transactions or subtransactions. */
static bool
commits_any_of(XLogReaderState *reader, HTAB *xids)
{
	uint8 action = XLogRecGetInfo(reader) & XLOG_XACT_OPMASK;
	xl_xact_parsed_commit commit;
	TransactionId xid;

	if (XLogRecGetRmid(reader) != RM_XACT_ID ||
		(action != XLOG_XACT_COMMIT && action != XLOG_XACT_COMMIT_PREPARED))
		return false;
	ParseCommitRecord(XLogRecGetInfo(reader), (xl_xact_commit *) XLogRecGetData(reader), &commit);
	for (int i = 0; i < commit.nsubxacts; i++)
		if (hash_search(xids, &commit.subxacts[i], HASH_FIND, NULL) != NULL)
			return true;
	xid = action == XLOG_XACT_COMMIT ? XLogRecGetXid(reader) : commit.twophase_xid;
	return hash_search(xids, &xid, HASH_FIND, NULL) != NULL;
}

/* Reads the slot's WAL for a transaction that changed rows in the tablespace and is undelivered. */
static bool
backlog_has_changes_in(const SlotState *slot, Oid tablespace)
{
	HASHCTL layout = {.keysize = sizeof(TransactionId),
					  .entrysize = sizeof(TransactionId),
					  .hcxt = CurrentMemoryContext};
	HTAB *writers =
		hash_create("outbox_cdc writers", 64, &layout, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	XLogReaderState *reader = XLogReaderAllocate(
		wal_segment_size, NULL,
		XL_ROUTINE(.page_read = read_local_xlog_page_no_wait, .segment_open = wal_segment_open,
				   .segment_close = wal_segment_close),
		palloc0(sizeof(ReadLocalXLogPageNoWaitPrivate)));
	volatile bool found = false;
	char *problem;

	if (reader == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));

	/* The reader's open file belongs to no resource owner, so an error would leak it. */
	PG_TRY();
	{
		XLogBeginRead(reader, slot->restart_lsn);
		while (!found && XLogReadRecord(reader, &problem) != NULL)
		{
			TransactionId xid = XLogRecGetXid(reader);

			CHECK_FOR_INTERRUPTS();
			if (changes_rows_in(reader, slot->database, tablespace))
				(void) hash_search(writers, &xid, HASH_ENTER, NULL);
			found = reader->ReadRecPtr >= slot->confirmed_flush && commits_any_of(reader, writers);
		}
	}
	PG_FINALLY();
	{
		XLogReaderFree(reader);
	}
	PG_END_TRY();
	hash_destroy(writers);
	return found;
}

/* Refuses a move to the tablespace if a slot's backlog has changes to tables that were in it. */
static void
check_move(Oid database, Oid tablespace)
{
	List *slots = slot_state_list();
	ListCell *cell;

	if (!OidIsValid(tablespace) || RecoveryInProgress() || !has_had_tables_in(database, tablespace))
		return;
	XLogFlush(wal_inserted_end());
	foreach (cell, slots)
	{
		const SlotState *slot = lfirst(cell);

		if (slot_state_belongs_to(slot, database) && !slot->invalidated && !slot->being_created &&
			!XLogRecPtrIsInvalid(slot->restart_lsn) && backlog_has_changes_in(slot, tablespace))
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("replication slot \"%s\" has yet to deliver changes to tables that were "
						   "in tablespace \"%s\"",
						   NameStr(slot->name), get_tablespace_name(tablespace)),
					errdetail("They could not be decoded after the move."),
					errhint("Let its pipeline catch up, with cdc_wait() in that database, and try "
							"again."));
	}
}

/*
 * Keeps new processes of ours out of the database, and signals those that are there. Returns
 * whether there were any.
 */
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

/* Terminates our processes in another database than this session's, and waits for them to go. */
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

void
database_ddl_before_drop(Oid database)
{
	if (database == MyDatabaseId)
		return;
	dropped_database = database;
	vacate(database);
}

static DefElem *
find_option(List *options, const char *name)
{
	ListCell *cell;

	foreach (cell, options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return lfirst(cell);
	return NULL;
}

/* A role that may create databases may copy one that is marked as a template, whoever owns it. */
static bool
may_copy_as_template(Oid database)
{
	HeapTuple source = SearchSysCacheCopy1(DATABASEOID, ObjectIdGetDatum(database));
	HeapTuple role = SearchSysCacheCopy1(AUTHOID, ObjectIdGetDatum(GetUserId()));

	return HeapTupleIsValid(source) && ((Form_pg_database) GETSTRUCT(source))->datistemplate &&
		   HeapTupleIsValid(role) && ((Form_pg_authid) GETSTRUCT(role))->rolcreatedb;
}

void
database_ddl_before_utility(const Node *statement)
{
	const char *name = NULL;
	DefElem *tablespace = NULL;
	DefElem *template;
	Oid database;

	if (IsA(statement, RenameStmt) && ((RenameStmt *) statement)->renameType == OBJECT_DATABASE)
		name = ((RenameStmt *) statement)->subname;
	else if (IsA(statement, AlterDatabaseStmt) &&
			 (tablespace = find_option(((AlterDatabaseStmt *) statement)->options, "tablespace")))
		name = ((AlterDatabaseStmt *) statement)->dbname;
	else if (IsA(statement, CreatedbStmt) &&
			 (template = find_option(((CreatedbStmt *) statement)->options, "template")) &&
			 template->arg)
		name = defGetString(template);

	/* PostgreSQL has yet to check the user's rights, and a stranger must not stop pipelines. */
	database = name ? get_database_oid(name, true) : InvalidOid;
	if (!OidIsValid(database) ||
		!(compat_user_owns_database(database) ||
		  (IsA(statement, CreatedbStmt) && may_copy_as_template(database))))
		return;
	vacate(database);
	if (tablespace != NULL && tablespace->arg != NULL)
		check_move(database, get_tablespace_oid(defGetString(tablespace), true));
}

void
database_ddl_at_transaction_event(XactEvent event)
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
