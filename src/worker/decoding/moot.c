/*
 * moot.c
 *		Recognises changes that will never be sent, so that they need not be spilled.
 *
 * PostgreSQL buffers a transaction until it reads its end, and only then finds that it was rolled
 * back, or was delivered by an earlier worker. On a nearly full disk either would stop a pipeline
 * for nothing, and the first is what a statement that the guard has cancelled leaves behind.
 */
#include "postgres.h"

#include "access/clog.h"
#include "access/heapam_xlog.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlogutils.h"
#include "replication/snapbuild.h"
#include "storage/procarray.h"

#include "compat.h"
#include "worker/core/event_loop.h"
#include "worker/decoding/moot.h"

/* Reading ahead is worth it for a transaction that fills this part of the buffer. */
#define LARGE_SHARE 8
#define REMEMBERED_LOOKAHEADS 32
#define RECORDS_PER_PULSE 4096

/* A recent answer for each of a few transactions, since their records are interleaved. */
#define REMEMBERED_FATES 64
#define RECORDS_PER_REFRESH 4096

typedef struct Fate
{
	TransactionId xid;
	bool is_moot;
} Fate;

/*
 * One that a crash has cut short is never marked as aborted. It is older than all that run. The
 * oldest of those is not kept between calls, as xids may have wrapped around by the next.
 */
static bool
has_aborted(TransactionId xid)
{
	XLogRecPtr unused;
	XidStatus status;

	/* The commit log is kept only from the slot's catalog_xmin on. */
	if (!TransactionIdIsNormal(xid) ||
		TransactionIdPrecedes(xid, MyReplicationSlot->data.catalog_xmin))
		return false;
	status = TransactionIdGetStatus(xid, &unused);
	if (status != TRANSACTION_STATUS_IN_PROGRESS)
		return status == TRANSACTION_STATUS_ABORTED;

	/* It may have committed since the first look. */
	return TransactionIdPrecedes(xid, GetOldestActiveTransactionId()) &&
		   TransactionIdGetStatus(xid, &unused) == TRANSACTION_STATUS_IN_PROGRESS;
}

static bool
is_known_to_have_aborted(TransactionId xid)
{
	static Fate fates[REMEMBERED_FATES];
	static uint64 count = 0;
	Fate *fate = &fates[xid % REMEMBERED_FATES];

	if (count++ % RECORDS_PER_REFRESH == 0)
		memset(fates, 0, sizeof(fates));
	if (fate->xid != xid)
		*fate = (Fate){xid, has_aborted(xid)};
	return fate->is_moot;
}

/* Whether all that decoding does with the record is to keep it until its transaction ends. */
static bool
is_only_buffered(XLogReaderState *record)
{
	uint8 operation = XLogRecGetInfo(record) & XLOG_HEAP_OPMASK;

	/* A subtransaction's first record also says whose it is. */
	if (TransactionIdIsValid(XLogRecGetTopXid(record)))
		return false;
	switch (XLogRecGetRmid(record))
	{
		case RM_HEAP_ID:
			return operation == XLOG_HEAP_INSERT || operation == XLOG_HEAP_UPDATE ||
				   operation == XLOG_HEAP_HOT_UPDATE || operation == XLOG_HEAP_DELETE ||
				   operation == XLOG_HEAP_CONFIRM;
		case RM_HEAP2_ID:
			return operation == XLOG_HEAP2_MULTI_INSERT;
		case RM_LOGICALMSG_ID:
			return ((xl_logical_message *) XLogRecGetData(record))->transactional;
		default:
			return false;
	}
}

TransactionId
xid_committed_by(XLogReaderState *record)
{
	uint8 operation = XLogRecGetInfo(record) & XLOG_XACT_OPMASK;
	xl_xact_parsed_commit commit;

	if (XLogRecGetRmid(record) != RM_XACT_ID)
		return InvalidTransactionId;
	if (operation != XLOG_XACT_COMMIT_PREPARED)
		return operation == XLOG_XACT_COMMIT ? XLogRecGetXid(record) : InvalidTransactionId;
	ParseCommitRecord(XLogRecGetInfo(record), (xl_xact_commit *) XLogRecGetData(record), &commit);
	return commit.twophase_xid;
}

/* Reads ahead, as far as the position from which commits are sent. */
static bool
commits_before_start(LogicalDecodingContext *decoding, TransactionId xid)
{
	XLogReaderState *ahead = XLogReaderAllocate(wal_segment_size, NULL,
												XL_ROUTINE(.page_read = read_local_xlog_page,
														   .segment_open = wal_segment_open,
														   .segment_close = wal_segment_close),
												NULL);
	XLogRecPtr flushed = GetFlushRecPtr(NULL);
	bool found = false;
	char *problem;

	if (ahead == NULL)
		return false;
	XLogBeginRead(ahead, decoding->reader->ReadRecPtr);
	for (uint64 count = 1; !found && ahead->EndRecPtr < flushed; count++)
	{
		if (XLogReadRecord(ahead, &problem) == NULL ||
			!SnapBuildXactNeedsSkip(decoding->snapshot_builder, ahead->ReadRecPtr))
			break;
		found = xid_committed_by(ahead) == xid;
		if (count % RECORDS_PER_PULSE == 0)
			pump_serve();
	}
	XLogReaderFree(ahead);
	return found;
}

/* A worker begins at restart_lsn, and so reads again what came before the slot's position. */
static bool
is_known_to_be_delivered(LogicalDecodingContext *decoding, TransactionId xid)
{
	static Fate fates[REMEMBERED_LOOKAHEADS];
	static int count = 0;
	const ReorderBufferTXN *top;
	Fate *fate;

	/* Asking about a transaction leaves its top level in the buffer's cache of one. */
	if (!SnapBuildXactNeedsSkip(decoding->snapshot_builder, decoding->reader->EndRecPtr) ||
		!TransactionIdIsValid(xid) || !ReorderBufferXidHasBaseSnapshot(decoding->reorder, xid))
		return false;
	top = decoding->reorder->by_txn_last_txn;
	for (fate = fates; fate < fates + REMEMBERED_LOOKAHEADS; fate++)
		if (fate->xid == top->xid)
			return fate->is_moot;
	if (top->total_size < (Size) logical_decoding_work_mem * 1024 / LARGE_SHARE)
		return false;
	fate = &fates[count++ % REMEMBERED_LOOKAHEADS];
	*fate = (Fate){top->xid, commits_before_start(decoding, top->xid)};
	return fate->is_moot;
}

bool
moot_change(LogicalDecodingContext *decoding)
{
	TransactionId xid = XLogRecGetXid(decoding->reader);

	return is_only_buffered(decoding->reader) &&
		   (is_known_to_have_aborted(xid) || is_known_to_be_delivered(decoding, xid));
}
