/*
 * fast_replay.c
 *		Replays a run of plain transactions inside one transaction of our own.
 *
 * PostgreSQL starts and aborts a transaction around each replay, so that the plugin can read the
 * catalog. For a commit of one row, that costs more than decoding and encoding the row.
 *
 * A plain transaction is a few inserts, updates and deletes of ordinary tables, or markers in their
 * place, all in memory and all under one catalog snapshot. For such a transaction
 * ReorderBufferProcessTXN() does no more than open each table and call the plugin, and it leaves no
 * cache to be invalidated. Every test here names what it allows, so whatever is unknown to it, also
 * in a later release, is left for PostgreSQL to replay.
 *
 * With outbox_cdc.fast_replay off, PostgreSQL replays everything. The records must be the same.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog_internal.h"
#include "catalog/catalog.h"
#include "replication/origin.h"
#include "replication/snapbuild.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/guc.h"
#include "compat.h"
#include "plugin/historic_cache.h"
#include "plugin/marker.h"
#include "worker/decoding/fast_replay.h"

/* Beyond this, a transaction of its own adds little to the cost. */
#define MAX_CHANGES 16

static bool is_running = false;

static void
begin_run(void)
{
	MemoryContext previous = CurrentMemoryContext;

	SetCurrentStatementStartTimestamp();

	/* What is allocated between commits, such as the WAL reader's buffers, outlives the run. */
	StartTransactionCommand();
	MemoryContextSwitchTo(previous);
	is_running = true;
}

void
fast_replay_end(void)
{
	MemoryContext previous = CurrentMemoryContext;

	if (!is_running)
		return;
	is_running = false;
	if (TransactionIdIsValid(GetCurrentTransactionIdIfAny()))
		elog(ERROR, "a transaction id was assigned during decoding");
	AbortCurrentTransaction();
	MemoryContextSwitchTo(previous);
}

/*
 * Whether the record is a commit that is not to be skipped, and that has no subtransaction,
 * invalidation, dropped file or origin.
 */
static bool
is_plain_commit(const LogicalDecodingContext *decoding, xl_xact_parsed_commit *commit)
{
	XLogReaderState *reader = decoding->reader;

	if (XLogRecGetRmid(reader) != RM_XACT_ID ||
		(XLogRecGetInfo(reader) & XLOG_XACT_OPMASK) != XLOG_XACT_COMMIT)
		return false;
	ParseCommitRecord(XLogRecGetInfo(reader), (xl_xact_commit *) XLogRecGetData(reader), commit);
	return commit->xinfo == XACT_XINFO_HAS_DBINFO && commit->dbId == MyDatabaseId &&
		   XLogRecGetOrigin(reader) == InvalidRepOriginId &&
		   SnapBuildCurrentState(decoding->snapshot_builder) == SNAPBUILD_CONSISTENT &&
		   !SnapBuildXactNeedsSkip(decoding->snapshot_builder, reader->ReadRecPtr);
}

static bool
is_marker(const ReorderBufferChange *change)
{
	return change->action == REORDER_BUFFER_CHANGE_MESSAGE && marker_from_change(change) != NULL;
}

/* NULL if there is none, or it is not plain. */
static ReorderBufferTXN *
find_plain_transaction(ReorderBuffer *buffer, TransactionId xid)
{
	ReorderBufferTXN *txn = buffered_transaction(buffer, xid);
	dlist_iter iterator;

	if (txn == NULL || txn->base_snapshot == NULL)
		return NULL;
	if ((txn->txn_flags & ~COMPAT_PLAIN_TXN_FLAGS) != 0 || txn->nsubtxns != 0 ||
		txn->ninvalidations != 0 || txn->nentries != txn->nentries_mem ||
		txn->nentries > MAX_CHANGES)
		return NULL;

	dlist_foreach (iterator, &txn->changes)
	{
		const ReorderBufferChange *change =
			dlist_container(ReorderBufferChange, node, iterator.cur);

		if (change->action != REORDER_BUFFER_CHANGE_INSERT &&
			change->action != REORDER_BUFFER_CHANGE_UPDATE &&
			change->action != REORDER_BUFFER_CHANGE_DELETE && !is_marker(change))
			return NULL;
	}
	return txn;
}

/* A TOAST table is not ordinary: its rows have to be put together first. */
static bool
is_ordinary(Relation table)
{
	return table->rd_rel->relkind == RELKIND_RELATION && RelationIsLogicallyLogged(table) &&
		   !OidIsValid(table->rd_rel->relrewrite);
}

/* Calls the plugin. "table" is NULL for a marker. */
static void
apply(ReorderBuffer *buffer, ReorderBufferTXN *txn, Relation table, ReorderBufferChange *change)
{
	if (table != NULL)
		buffer->apply_change(buffer, txn, table, change);
	else
		buffer->message(buffer, txn, change->lsn, true, change->data.msg.prefix,
						change->data.msg.message_size, change->data.msg.message);
}

/* Returns false, with nothing sent, unless all of the tables are ordinary. */
static bool
replay(ReorderBuffer *buffer, ReorderBufferTXN *txn)
{
	MemoryContext previous = MemoryContextSwitchTo(CurTransactionContext);
	ReorderBufferChange *changes[MAX_CHANGES];
	Relation tables[MAX_CHANGES];
	bool is_plain = true;
	int count = 0;
	dlist_iter iterator;

	dlist_foreach (iterator, &txn->changes)
	{
		ReorderBufferChange *change = dlist_container(ReorderBufferChange, node, iterator.cur);
		Oid relid =
			is_marker(change) ? InvalidOid : compat_relid_of_file(compat_change_file(change));
		Relation table = OidIsValid(relid) ? RelationIdGetRelation(relid) : NULL;

		is_plain = is_plain && (table != NULL ? is_ordinary(table) : is_marker(change));
		changes[count] = change;
		tables[count++] = table;
	}
	if (is_plain)
	{
		buffer->begin(buffer, txn);
		for (int i = 0; i < count; i++)
			apply(buffer, txn, tables[i], changes[i]);
		buffer->commit(buffer, txn, txn->final_lsn);
	}
	for (int i = 0; i < count; i++)
		if (tables[i] != NULL)
			RelationClose(tables[i]);
	MemoryContextSwitchTo(previous);
	return is_plain;
}

static bool
replay_if_plain(LogicalDecodingContext *decoding)
{
	XLogReaderState *reader = decoding->reader;
	xl_xact_parsed_commit commit;
	ReorderBufferTXN *txn;
	volatile bool replayed = false;

	if (!fast_replay_enabled || !is_plain_commit(decoding, &commit) ||
		(txn = find_plain_transaction(decoding->reorder, XLogRecGetXid(reader))) == NULL)
		return false;
	if (!is_running)
		begin_run();
	txn->final_lsn = reader->ReadRecPtr;
	txn->end_lsn = reader->EndRecPtr;
	txn->xact_time.commit_time = commit.xact_time;

	SetupHistoricSnapshot(txn->base_snapshot, NULL);
	PG_TRY();
	{
		historic_cache_follow(txn->base_snapshot_lsn);
		replayed = replay(decoding->reorder, txn);
	}
	PG_FINALLY();
	{
		TeardownHistoricSnapshot(false);
	}
	PG_END_TRY();
	if (!replayed)
		return false;

	decoding->reorder->totalTxns++;
	decoding->reorder->totalBytes += (int64) txn->total_size;
	ReorderBufferForget(decoding->reorder, txn->xid, txn->final_lsn);
	return true;
}

/*
 * Decoding a record of these resource managers at most queues a change, which is safe during a run.
 */
static bool
may_be_within_run(RmgrId manager)
{
	return manager == RM_HEAP_ID || manager == RM_HEAP2_ID || GetRmgr(manager).rm_decode == NULL;
}

void
fast_replay_consider_record(LogicalDecodingContext *decoding)
{
	if (!may_be_within_run(XLogRecGetRmid(decoding->reader)) && !replay_if_plain(decoding))
		fast_replay_end();
}
