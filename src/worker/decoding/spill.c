/*
 * spill.c
 *		Keeps the files in which decoding holds large transactions from filling the disk.
 *
 * PostgreSQL writes these spill files when its buffer reaches logical_decoding_work_mem. It sets
 * them no limit, and they can be ten times the size of the WAL. They are only a copy of the WAL, so
 * they are the first thing to give up: a worker that would go below a floor of free space exits and
 * removes them. The next worker waits until there is more room than the last one had.
 *
 * Once the application's writes are refused, decoding is the only way to free space, and there is
 * little room for it. So it may then use half of the reserve, and more memory.
 *
 * PostgreSQL also spills a transaction that an earlier worker has delivered and, before 18, one
 * that was rolled back, since it finds that out only at its end. On a nearly full disk either would
 * stop a pipeline for nothing, and a statement that the guard has cancelled leaves just such a
 * transaction. So their changes are dropped when the buffer is filling up.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/clog.h"
#include "access/heapam_xlog.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlogutils.h"
#include "common/string.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "replication/snapbuild.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/procarray.h"
#include "utils/guc.h"

#include "compat.h"
#include "plugin/marker.h"
#include "shmem/retention.h"
#include "worker/core/event_loop.h"
#include "worker/core/state.h"
#include "worker/decoding/spill.h"

/* Reading ahead is worth it for a transaction that fills this part of the buffer. */
#define LARGE_SHARE 8
#define REMEMBERED_LOOKAHEADS 32
#define RECORDS_BETWEEN_SERVING 4096

/* A recent answer for each of a few transactions, since their records are interleaved. */
#define REMEMBERED_XIDS 64
#define RECORDS_PER_REFRESH 4096

typedef struct KnownXid
{
	TransactionId xid;
	bool is_never_sent;
} KnownXid;

/*
 * A byte of WAL becomes at most this many in the buffer. COPY of narrow rows comes close to that.
 */
#define WORST_EXPANSION 32

/* So much may be written without a look at the disk. */
#define UNCHECKED_BYTES (1024 * 1024)

#define MEMORY_FACTOR_AT_EDGE 4

#define YIELD_INTERVAL_MS 20
#define LISTING_INTERVAL_MS 1000
#define ROOM_POLL_MS 200

/* Each try reads the whole transaction again, so it takes this much more room to justify one. */
#define WORTH_RETRYING 1.25

static bool has_files = false; /* may be true for a while after the last is gone */
static bool has_claim = false;
static int64 unchecked_bytes = 0;
static int work_mem_of_first_file;

/* Nonzero while logical_decoding_work_mem has been raised from this. */
static int configured_work_mem = 0;

/*
 * A transaction that a crash has cut short is never marked as aborted. It is recognized by being
 * older than all that are running. The oldest running xid is read afresh each time, since a stored
 * one could have wrapped around.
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
	static KnownXid known_xids[REMEMBERED_XIDS];
	static uint64 count = 0;
	KnownXid *known = &known_xids[xid % REMEMBERED_XIDS];

	if (count++ % RECORDS_PER_REFRESH == 0)
		memset(known_xids, 0, sizeof(known_xids));
	if (known->xid != xid)
		*known = (KnownXid){xid, has_aborted(xid)};
	return known->is_never_sent;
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

/* Returns an invalid xid unless the record is a commit, of a prepared transaction or any other. */
static TransactionId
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
		if (count % RECORDS_BETWEEN_SERVING == 0)
			event_loop_serve();
	}
	XLogReaderFree(ahead);
	return found;
}

/* A worker begins at restart_lsn, and so reads again what came before the slot's position. */
static bool
is_known_to_be_delivered(LogicalDecodingContext *decoding, TransactionId xid)
{
	static KnownXid known_xids[REMEMBERED_LOOKAHEADS];
	static int count = 0;
	const ReorderBufferTXN *top;
	KnownXid *known;

	if (!SnapBuildXactNeedsSkip(decoding->snapshot_builder, decoding->reader->EndRecPtr) ||
		!TransactionIdIsValid(xid) || !ReorderBufferXidHasBaseSnapshot(decoding->reorder, xid))
		return false;
	top = top_of(buffered_transaction(decoding->reorder, xid));
	for (known = known_xids; known < known_xids + REMEMBERED_LOOKAHEADS; known++)
		if (known->xid == top->xid)
			return known->is_never_sent;
	if (top->total_size < (Size) logical_decoding_work_mem * 1024 / LARGE_SHARE)
		return false;
	known = &known_xids[count++ % REMEMBERED_LOOKAHEADS];
	*known = (KnownXid){top->xid, commits_before_start(decoding, top->xid)};
	return known->is_never_sent;
}

/* Whether the record's transaction is known to yield nothing. This is too slow for every record. */
static bool
is_never_sent(LogicalDecodingContext *decoding)
{
	TransactionId xid = XLogRecGetXid(decoding->reader);

	return is_only_buffered(decoding->reader) &&
		   (is_known_to_have_aborted(xid) || is_known_to_be_delivered(decoding, xid));
}

static int
raised(int work_mem_kb)
{
	return (int) Min((int64) work_mem_kb * MEMORY_FACTOR_AT_EDGE, MAX_KILOBYTES);
}

/*
 * Raises logical_decoding_work_mem while writes are refused, and lowers it afterwards as soon as
 * that would spill nothing. Returns the limit in bytes. The variable is set directly, so that a
 * reload of the setting still takes effect.
 */
static int64
adjust_memory_limit(int64 size)
{
	if (configured_work_mem != 0 && logical_decoding_work_mem != raised(configured_work_mem))
		configured_work_mem = 0;
	if (configured_work_mem == 0 && disk_refuses_writes())
	{
		configured_work_mem = logical_decoding_work_mem;
		logical_decoding_work_mem = raised(configured_work_mem);
	}
	else if (size < (int64) configured_work_mem * 1024 && !disk_refuses_writes())
	{
		logical_decoding_work_mem = configured_work_mem;
		configured_work_mem = 0;
	}
	return (int64) logical_decoding_work_mem * 1024;
}

static int64
bytes_above_floor(void)
{
	Volume volume = disk_measure().spill;

	if (!volume.is_known)
		return PG_INT64_MAX / 2;
	return volume.free - (disk_refuses_writes() ? volume.reserve / 2 : volume.reserve);
}

static int64
own_file_bytes(void)
{
	return slot_state_spill_bytes(&(SlotState){.name = MyPipeline->slot_name});
}

/* Whether the record is a message that is never buffered. Such a one can be of any size. */
static bool
is_passing_message(XLogReaderState *record)
{
	const xl_logical_message *message = (xl_logical_message *) XLogRecGetData(record);

	return XLogRecGetRmid(record) == RM_LOGICALMSG_ID &&
		   (!message->transactional || message->dbId != MyDatabaseId);
}

/* Of the transactions that have spilled or are about to, the one that began first. */
static TransactionId
find_culprit(ReorderBuffer *buffer)
{
	dlist_iter iterator;

	dlist_foreach (iterator, &buffer->toplevel_by_lsn)
	{
		const ReorderBufferTXN *txn = dlist_container(ReorderBufferTXN, node, iterator.cur);

		if (rbtxn_is_serialized(txn) || txn->total_size > buffer->size / 2)
			return txn->xid;
	}
	return InvalidTransactionId;
}

static void
give_up(ReorderBuffer *buffer, int64 wanted, int64 available)
{
	int64 written = own_file_bytes();
	TransactionId xid = find_culprit(buffer);
	SpillShortage shortage = {
		.bytes = Max(written + wanted, (int64) (WORTH_RETRYING * (double) (written + available))),
		.work_mem = written > 0 ? work_mem_of_first_file : logical_decoding_work_mem,
		.xid = xid,
	};

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	MyPipeline->guard.shortage = shortage;
	LWLockRelease(shared->lock);
	ereport(ERROR, errcode(ERRCODE_DISK_FULL), errreason(REASON_NO_ROOM_TO_SPILL),
			errmsg("decoding %s takes at least %s of spill files, and the disk can spare %s",
				   TransactionIdIsValid(xid) ? psprintf("transaction %u", xid)
											 : "the open transactions",
				   pretty_size(written + wanted), pretty_size(Max(written + available, 0))),
			errhint("%s", retention_spill_hint(NameStr(MyPipeline->name),
											   NameStr(MyPipeline->slot_name))));
}

/*
 * Announces how much this worker is about to write, and returns what the others have announced.
 * Workers read the same WAL, so they all tend to spill at the same moment.
 */
static int64
set_claim(int64 bytes)
{
	int64 others = 0;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	MyPipeline->guard.spill_claim = 0;
	for_each_shared_pipeline (entry)
		if (entry->status.worker_pid != 0)
			others += entry->guard.spill_claim;
	MyPipeline->guard.spill_claim = bytes;
	LWLockRelease(shared->lock);
	has_claim = bytes > 0;
	return others;
}

static void
claim_room(ReorderBuffer *buffer, int64 bytes)
{
	int64 others = set_claim(bytes);
	int64 available = bytes_above_floor() - others;

	if (available < bytes)
		give_up(buffer, bytes, available);
	if (!has_files)
		work_mem_of_first_file = logical_decoding_work_mem;
	has_files = true;
	unchecked_bytes = 0;
}

/*
 * The disk guard counts spill files as room that can be had back. So when space is short it is told
 * of them at once, or it would refuse writes without need.
 */
static void
end_claim(void)
{
	(void) set_claim(0);
	if (bytes_above_floor() < disk_measure().spill.reserve)
		disk_survey();
}

/* PostgreSQL spills the largest transaction, and further ones only if that is not enough. */
static int64
largest_transaction_bytes(ReorderBuffer *buffer)
{
	Size largest = 0;
	dlist_iter iterator;

	dlist_foreach (iterator, &buffer->toplevel_by_lsn)
		largest = Max(largest, dlist_container(ReorderBufferTXN, node, iterator.cur)->total_size);
	return (int64) largest;
}

/* When a transaction that has spilled commits, PostgreSQL first writes out the rest of it. */
static int64
bytes_written_at_commit(ReorderBuffer *buffer, XLogReaderState *record)
{
	TransactionId xid = xid_committed_by(record);
	const ReorderBufferTXN *txn = buffered_transaction(buffer, xid);

	if (txn == NULL || txn->base_snapshot == NULL ||
		(!rbtxn_is_serialized(txn) && txn->nsubtxns == 0))
		return 0;
	return (int64) txn->total_size;
}

bool
spill_admit_record(LogicalDecodingContext *decoding)
{
	ReorderBuffer *buffer = decoding->reorder;
	XLogReaderState *record = decoding->reader;
	int64 length = XLogRecGetTotalLen(record);
	int64 growth = length + WORST_EXPANSION * Min(length, BLCKSZ);
	int64 size = (int64) buffer->size;
	int64 limit = (int64) logical_decoding_work_mem * 1024;

	if (likely(size + growth < limit / 2 && !has_files && configured_work_mem == 0) ||
		is_passing_message(record))
		return true;

	if (is_never_sent(decoding))
		return false;

	limit = adjust_memory_limit(size + growth);
	if (size + growth >= limit - limit / 64)
	{
		if (!has_claim || (unchecked_bytes += growth) > UNCHECKED_BYTES)
			claim_room(buffer, Max(largest_transaction_bytes(buffer), size - limit) + length);
		return true;
	}
	if (has_claim)
		end_claim();
	if (has_files && (size = bytes_written_at_commit(buffer, record)) > UNCHECKED_BYTES)
		claim_room(buffer, size);
	return true;
}

/* A replay is not interrupted for this, because finishing it frees the WAL as well. */
void
spill_yield_if_needed(ReorderBuffer *buffer)
{
	static Instant next_check = 0;
	static Instant next_listing = 0;
	int64 available;
	int64 written;

	if (likely(!has_files) || milliseconds_until(next_check) > 0)
		return;
	next_check = milliseconds_from_now(YIELD_INTERVAL_MS);
	if (has_claim)
		end_claim();
	available = bytes_above_floor();
	if (available >= 0 && milliseconds_until(next_listing) > 0)
		return;
	next_listing = milliseconds_from_now(LISTING_INTERVAL_MS);
	written = own_file_bytes();
	has_files = written > 0;
	if (available < 0 && written > UNCHECKED_BYTES)
		give_up(buffer, 0, available);
}

void
spill_remove(void)
{
	char directory[MAXPGPATH];
	const struct dirent *file;
	DIR *files;

	(void) set_claim(0);
	if (MyReplicationSlot == NULL)
		return;
	snprintf(directory, sizeof(directory), "pg_replslot/%s", NameStr(MyReplicationSlot->data.name));
	files = AllocateDir(directory);
	while ((file = ReadDirExtended(files, directory, LOG)) != NULL)
	{
		char path[MAXPGPATH];

		snprintf(path, sizeof(path), "%s/%s", directory, file->d_name);
		if (pg_str_endswith(path, ".spill") && unlink(path) != 0)
			ereport(LOG, errcode_for_file_access(), errmsg("could not remove \"%s\": %m", path));
	}
	FreeDir(files);
}

static bool
is_worth_retrying(const SpillShortage *shortage, const char *slot_name)
{
	SlotState slot;
	XLogRecPtr unused;

	if (!slot_state_read_ours(slot_name, &slot) || slot.invalidated ||
		adjust_memory_limit(0) > (int64) shortage->work_mem * 1024 ||
		bytes_above_floor() >= shortage->bytes)
		return true;
	return TransactionIdIsValid(shortage->xid) &&
		   (TransactionIdPrecedes(shortage->xid, slot.catalog_xmin) ||
			TransactionIdGetStatus(shortage->xid, &unused) == TRANSACTION_STATUS_ABORTED);
}

/* The status goes on showing the last worker's error meanwhile. */
void
spill_wait_for_room(void)
{
	SpillShortage shortage = MyPipeline->guard.shortage;

	if (shortage.work_mem == 0)
		return;
	pgstat_report_activity(STATE_IDLE, "waiting for disk space");
	while (!MyWorker.follows_change && !is_worth_retrying(&shortage, MyWorker.pipeline->slot_name))
		event_loop_sleep(ROOM_POLL_MS);
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	MyPipeline->guard.shortage = (SpillShortage){0};
	LWLockRelease(shared->lock);
}
