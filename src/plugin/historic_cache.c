/*
 * historic_cache.c
 *		Supplies the invalidations that PostgreSQL leaves out when it replays a transaction.
 *
 * A transaction is replayed under the snapshot of its first change, and then under a new one for
 * each commit of DDL that it overlapped. PostgreSQL falls short of that in two ways.
 *
 * It does not rewind the caches, which are as of the last commit, to the first snapshot. We do, by
 * executing the overlapped commits' invalidations beforehand as well.
 *
 * It may not know a commit's invalidations. It collects them from the records before the commit,
 * and those may precede restart_lsn. Such a commit is one of those that are skipped before the
 * slot's position, so we call that part of the WAL doubtful. There the caches are trusted only for
 * the very snapshot that they were filled under. Old minor releases do not pass invalidations on to
 * overlapping transactions, so for them all WAL is doubtful.
 */
#include "postgres.h"

#include "access/xact.h"
#include "replication/snapbuild.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "plugin/historic_cache.h"
#include "plugin/marker.h"

static SnapBuild *builder;
static CatalogVersion cached_version;
static bool cached_in_doubt;

/* Whether a transaction that is still to be replayed may begin in doubtful WAL. */
static bool doubt_remains;

static bool
is_doubtful(XLogRecPtr lsn)
{
	return !COMPAT_DISTRIBUTES_INVALIDATIONS || SnapBuildXactNeedsSkip(builder, lsn);
}

/*
 * The query that calls a slot function may have tables and indexes open that are newer than the
 * snapshot. PostgreSQL would try to read those again, and fail. So the invalidations are executed
 * in an aborted subtransaction, where it only marks them.
 */
void
historic_cache_invalidate(SharedInvalidationMessage *messages, uint32 count)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;

	BeginInternalSubTransaction(NULL);
	AbortCurrentTransaction();
	if (messages == NULL)
		InvalidateSystemCaches();
	else
		for (uint32 i = 0; i < count; i++)
			LocalExecuteInvalidationMessage(&messages[i]);
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
}

void
historic_cache_follow(XLogRecPtr lsn)
{
	CatalogVersion version;
	bool in_doubt;

	if (likely(!doubt_remains && !cached_in_doubt))
		return;
	version = catalog_version_of(GetCatalogSnapshot(InvalidOid));
	in_doubt = is_doubtful(lsn);
	if ((in_doubt || cached_in_doubt) && !catalog_versions_equal(version, cached_version))
		historic_cache_invalidate(NULL, 0);
	cached_version = version;
	cached_in_doubt = in_doubt;
}

void
historic_cache_rewind(const ReorderBufferTXN *txn)
{
	SharedInvalidationMessage *messages;
	uint32 count;

	historic_cache_follow(txn->base_snapshot_lsn);
	if (unlikely(compat_overlapped_invalidations(txn, &messages, &count)))
		historic_cache_invalidate(messages, count);
}

/* Whether a change of snapshot may be among the last things that were queued. */
static bool
may_end_with_snapshot(ReorderBufferTXN *txn, XLogRecPtr *last_lsn)
{
	const ReorderBufferChange *last;

	if (dlist_is_empty(&txn->changes))
	{
		/* Until the commit, this is the position of the last change that was spilled. */
		*last_lsn = txn->final_lsn;
		return txn->nentries > 0;
	}
	last = dlist_tail_element(ReorderBufferChange, node, &txn->changes);
	*last_lsn = last->lsn;
	return last->action == REORDER_BUFFER_CHANGE_INTERNAL_SNAPSHOT ||
		   last->action == REORDER_BUFFER_CHANGE_INTERNAL_COMMAND_ID ||
		   last->action == REORDER_BUFFER_CHANGE_INVALIDATION;
}

static bool
doubt_is_over(const LogicalDecodingContext *decoding)
{
	dlist_head *by_age = &decoding->reorder->txns_by_base_snapshot_lsn;

	return !is_doubtful(
		dlist_is_empty(by_age)
			? decoding->reader->ReadRecPtr
			: dlist_head_element(ReorderBufferTXN, base_snapshot_node, by_age)->base_snapshot_lsn);
}

/*
 * PostgreSQL opens a change's table, and puts its TOASTed values together, before it calls the
 * plugin. So a marker has the plugin called right after each change of snapshot. The filter by
 * origin is the one callback that runs before a change is queued. It filters nothing here.
 */
static bool
before_queuing(LogicalDecodingContext *decoding, RepOriginId origin)
{
	ReorderBufferTXN *txn;
	XLogRecPtr lsn;

	doubt_remains = !doubt_is_over(decoding);
	if (!doubt_remains)
		decoding->callbacks.filter_by_origin_cb = NULL;
	else if (XLogRecGetRmid(decoding->reader) != RM_XACT_ID &&
			 (txn = buffered_transaction(decoding->reorder, XLogRecGetXid(decoding->reader))))
	{
		txn = top_of(txn);
		if (txn->base_snapshot != NULL && is_doubtful(txn->base_snapshot_lsn) &&
			may_end_with_snapshot(txn, &lsn))
			marker_queue(decoding->reorder, txn->xid, lsn, &(Marker){0});
	}
	return false;
}

void
historic_cache_start(LogicalDecodingContext *decoding)
{
	builder = decoding->snapshot_builder;
	cached_version = (CatalogVersion){InvalidTransactionId};
	cached_in_doubt = false;
	doubt_remains = true;
	decoding->callbacks.filter_by_origin_cb = before_queuing;
}

Snapshot
historic_snapshot_copy(Snapshot original)
{
	Snapshot copy = palloc(sizeof(SnapshotData));

	*copy = *original;
	copy->xip = palloc(original->xcnt * sizeof(TransactionId));
	memcpy(copy->xip, original->xip, original->xcnt * sizeof(TransactionId));

	/* A scan frees a snapshot that it finds unused. */
	copy->copied = true;
	copy->active_count = 1;
	copy->regd_count = 0;
	return copy;
}

/*
 * txn->nsubtxns includes subtransactions that have aborted, and the list does not, so they are
 * counted again.
 */
TransactionId *
transaction_xids(ReorderBufferTXN *txn, uint32 *count)
{
	TransactionId *xids = palloc((txn->nsubtxns + 1) * sizeof(TransactionId));
	dlist_iter iterator;

	xids[0] = txn->xid;
	*count = 1;
	dlist_foreach (iterator, &txn->subtxns)
		xids[(*count)++] = dlist_container(ReorderBufferTXN, node, iterator.cur)->xid;
	qsort(xids, *count, sizeof(TransactionId), xidComparator);
	return xids;
}
