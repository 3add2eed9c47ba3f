/*
 * database_move.c
 *		Looks in a database's backlog for changes in the tablespace that it is about to move to.
 *
 * A worker can decode changes in the database's former tablespace: see worker/decoding/moved_database.c. But
 * PostgreSQL makes the user move tables out of the new one first, and once that is the database's
 * own, it has no way to find a table that the catalog of the time places there by name.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "access/htup_details.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlogutils.h"
#include "commands/defrem.h"
#include "commands/tablespace.h"
#include "common/relpath.h"
#include "utils/syscache.h"

#include "common/wal.h"
#include "compat.h"
#include "hooks/database_move.h"
#include "shmem/slot_state.h"

/* Invalid unless the statement moves a database to a tablespace that exists. */
static Oid
target_of(Node *statement)
{
	ListCell *cell;

	if (IsA(statement, AlterDatabaseStmt))
		foreach (cell, ((AlterDatabaseStmt *) statement)->options)
		{
			DefElem *option = lfirst(cell);

			if (strcmp(option->defname, "tablespace") == 0 && option->arg != NULL)
				return get_tablespace_oid(defGetString(option), true);
		}
	return InvalidOid;
}

/* A database's directory in a tablespace stays when its last table leaves. */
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

	/* The reader's open file belongs to no resource owner. */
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

void
database_move_check(Node *statement, Oid database)
{
	Oid tablespace = target_of(statement);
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
