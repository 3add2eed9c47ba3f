/*
 * catalog_peek.c
 *		Reads the catalog between WAL records, as a replay of the current record would see it.
 *
 * For a transaction with DDL of its own, this does what PostgreSQL does to stream a transaction in
 * progress. Vacuum may remove the catalog rows of that DDL as soon as it aborts, so every scan
 * checks for an abort. Those rows must not stay in the caches either, so the transaction's
 * invalidations are executed both before and after.
 */
#include "postgres.h"

#include "access/heapam_xlog.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "storage/standbydefs.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "common/transaction.h"
#include "compat.h"
#include "worker/decoding/catalog_peek.h"
#include "worker/decoding/fast_replay.h"

/* Beyond this many, it is cheaper to empty the caches than to execute each invalidation. */
#define MAX_INVALIDATIONS 8192

static TransactionId oldest_running = InvalidTransactionId;

/* The database's tablespace as of the current record, or invalid if that has yet to be read. */
static Oid known_tablespace = InvalidOid;

bool
catalog_peek_note_standby_record(XLogReaderState *reader)
{
	if ((XLogRecGetInfo(reader) & ~XLR_INFO_MASK) != XLOG_RUNNING_XACTS)
		return false;
	oldest_running = ((const xl_running_xacts *) XLogRecGetData(reader))->oldestRunningXid;
	return true;
}

/*
 * Whether vacuum has left the catalog rows that the snapshot sees. The slot's catalog_xmin can be
 * ahead of its restart_lsn: it protects only the transactions that will be replayed, and not the
 * earlier ones that are read again after a restart.
 */
static bool
is_protected(Snapshot snapshot)
{
	TransactionId protected_from = MyReplicationSlot->data.catalog_xmin;

	return TransactionIdFollowsOrEquals(oldest_running, protected_from) ||
		   TransactionIdFollowsOrEquals(snapshot->xmin, protected_from);
}

bool
catalog_peek_is_possible(LogicalDecodingContext *decoding, CatalogVersion *version)
{
	SnapBuild *builder = decoding->snapshot_builder;
	Snapshot snapshot;

	if (unlikely(SnapBuildCurrentState(builder) != SNAPBUILD_CONSISTENT))
		return false;
	snapshot = compat_latest_historic_snapshot(builder);
	*version = catalog_version_of(snapshot);
	return likely(!SnapBuildXactNeedsSkip(builder, decoding->reader->ReadRecPtr)) ||
		   is_protected(snapshot);
}

void
catalog_peek(LogicalDecodingContext *decoding, CatalogReader read, void *argument)
{
	MemoryContext previous = CurrentMemoryContext;

	fast_replay_end();
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	SetupHistoricSnapshot(compat_latest_historic_snapshot(decoding->snapshot_builder), NULL);
	PG_TRY();
	{
		historic_cache_follow(decoding->reader->ReadRecPtr);
		read(argument);
	}
	PG_FINALLY();
	{
		TeardownHistoricSnapshot(false);
	}
	PG_END_TRY();
	AbortCurrentTransaction();
	MemoryContextSwitchTo(previous);
}

typedef struct PendingPeek
{
	ReorderBufferTXN *txn;
	TransactionId writer;
	PendingDdl *ddl;
	CatalogReader read;
	void *argument;
	PeekResult result;
} PendingPeek;

/*
 * Enters the catalog rows of the transaction's finished commands. Visibility checks take a row that
 * is not entered as written later, and a deletion that is not entered as yet to come.
 */
static void
enter_command_ids(PendingDdl *ddl, ReorderBufferTXN *txn, MemoryContext memory)
{
	if (ddl->command_ids == NULL)
	{
		HASHCTL layout = {
			.keysize = sizeof(CatalogRowPlace), .entrysize = sizeof(CommandIds), .hcxt = memory};

		ddl->command_ids = hash_create("outbox_cdc command ids", 256, &layout,
									   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
		ddl->last_entered = &txn->tuplecids.head;
	}
	while (dlist_has_next(&txn->tuplecids, ddl->last_entered))
	{
		ReorderBufferChange *change =
			dlist_container(ReorderBufferChange, node, ddl->last_entered->next);
		CatalogRowPlace place;
		CommandIds *ids;

		if (change->lsn > ddl->visible_before)
			break;
		memset(&place, 0, sizeof(place));
		place.file = *compat_tuplecid_file(change);
		place.tid = change->data.tuplecid.tid;
		ids = hash_search(ddl->command_ids, &place, HASH_ENTER, NULL);
		ids->cmin = change->data.tuplecid.cmin;
		ids->cmax = change->data.tuplecid.cmax;
		ids->combocid = change->data.tuplecid.combocid;
		ddl->last_entered = &change->node;
	}
}

static void
invalidate_for(const ReorderBufferTXN *txn)
{
	historic_cache_invalidate(txn->ninvalidations <= MAX_INVALIDATIONS ? txn->invalidations : NULL,
							  txn->ninvalidations);
}

/*
 * A transaction that began before restart_lsn shows only part of its DDL, so the read can raise any
 * error. Such errors are swallowed, as one that matters will come again in the replay.
 */
static void
read_with_pending_ddl(void *argument)
{
	PendingPeek *peek = argument;
	Snapshot snapshot = historic_snapshot_copy(GetCatalogSnapshot(InvalidOid));
	ErrorData *error;
	uint32 count;

	snapshot->subxip = transaction_xids(peek->txn, &count);
	snapshot->subxcnt = (int32) count;
	snapshot->curcid = InvalidCommandId - 1;
	SetupHistoricSnapshot(snapshot, peek->ddl->command_ids);
	invalidate_for(peek->txn);

	CheckXidAlive = TransactionIdDidCommit(peek->writer) ? InvalidTransactionId : peek->writer;
	error = subtransaction_catch(peek->read, peek->argument);
	CheckXidAlive = InvalidTransactionId;
	invalidate_for(peek->txn);

	if (error == NULL)
		peek->result = PEEK_DONE;
	else if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	else if (error->sqlerrcode == ERRCODE_TRANSACTION_ROLLBACK)
		peek->result = PEEK_ABORTED;
}

PeekResult
catalog_peek_pending(LogicalDecodingContext *decoding, ReorderBufferTXN *txn, PendingDdl *ddl,
					 MemoryContext memory, CatalogReader read, void *argument)
{
	PendingPeek peek = {txn, XLogRecGetXid(decoding->reader), ddl, read, argument, PEEK_FAILED};
	int64 entered;

	/* Not every release removes the command ids of an aborted subtransaction from the list. */
	if (ddl->is_partly_undone)
		return PEEK_FAILED;
	enter_command_ids(ddl, txn, memory);
	entered = hash_get_num_entries(ddl->command_ids);
	catalog_peek(decoding, read_with_pending_ddl, &peek);

	/*
	 * If a catalog has been rewritten, PostgreSQL adds entries for the rows' new places. We would
	 * not keep those up to date, so the table is built afresh next time.
	 */
	if (hash_get_num_entries(ddl->command_ids) != entered)
	{
		hash_destroy(ddl->command_ids);
		ddl->command_ids = NULL;
	}
	return peek.result;
}

static void
read_tablespace(void *unused)
{
	Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_database_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(MyDatabaseId));
	scan = systable_beginscan(catalog, DatabaseOidIndexId, true, NULL, 1, &key);
	tuple = systable_getnext(scan);
	if (HeapTupleIsValid(tuple))
		known_tablespace = ((Form_pg_database) GETSTRUCT(tuple))->dattablespace;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

static Oid
tablespace_at_record(LogicalDecodingContext *decoding)
{
	CatalogVersion version;

	if (!OidIsValid(known_tablespace) && catalog_peek_is_possible(decoding, &version))
		catalog_peek(decoding, read_tablespace, NULL);
	return known_tablespace;
}

/*
 * The catalog names no tablespace for a table that is in the database's own. PostgreSQL takes that
 * to mean the present one, and so would find no table for a file in the former one.
 */
void
catalog_peek_adapt_tablespace(LogicalDecodingContext *decoding)
{
	XLogReaderState *reader = decoding->reader;
	RmgrId manager = XLogRecGetRmid(reader);
	DataFile *file;

	/*
	 * Moving a database writes such a record, and nothing else changes in it until the move
	 * commits.
	 */
	if (unlikely(manager == RM_DBASE_ID))
		known_tablespace = InvalidOid;

	if (manager == RM_HEAP2_ID && (XLogRecGetInfo(reader) & XLOG_HEAP_OPMASK) == XLOG_HEAP2_NEW_CID)
		file = compat_new_cid_file((xl_heap_new_cid *) XLogRecGetData(reader));
	else if ((manager == RM_HEAP_ID || manager == RM_HEAP2_ID) && XLogRecHasBlockRef(reader, 0))
		file = compat_record_file(reader);
	else
		return;

	if (unlikely(file->tablespace != MyDatabaseTableSpace) && file->database == MyDatabaseId &&
		file->tablespace == tablespace_at_record(decoding))
		file->tablespace = MyDatabaseTableSpace;
}
