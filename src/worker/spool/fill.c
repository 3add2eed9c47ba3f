/*
 * fill.c
 *		What a spooler does in place of sending records.
 *
 * It gathers records into a segment, and has the manager store that, as it can run no SQL itself.
 * The slot is confirmed only when the manager's commit is on the standbys too. So whatever stops a
 * spooler, the slot is not ahead of the spool, and the next one decodes again what this one had yet
 * to store.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/xact.h"
#include "access/xlog.h"
#include "pgstat.h"
#include "replication/logical.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/scratch_file.h"
#include "kafka_client/publisher_conn.h"
#include "plugin/truncate.h"
#include "shmem/crash_counter.h"
#include "shmem/disk.h"
#include "shmem/spool_limits.h"
#include "worker/core/commit_gate.h"
#include "worker/core/event_loop.h"
#include "worker/position/slot.h"
#include "worker/spool/fill.h"
#include "worker/spool/frame.h"
#include "worker/spool/key_updates.h"
#include "worker/spool/spool.h"

/* Before compression. Each segment costs a commit, and is in memory whole when it is read. */
#define SEGMENT_SIZE (2 * 1024 * 1024)
#define FEWEST_SEGMENTS 4

#define STORE_INTERVAL_MS 500

/* With no records to store, less WAL than this is not worth a commit, which writes some itself. */
#define LEAST_ADVANCE BLCKSZ

/* If the manager takes longer, as on a full disk, delivery must not wait for it. */
#define STORE_TIMEOUT_MS 15000

/* A full spool is not tried again until there is room for this part of it, as each try costs. */
#define RETRY_SHARE 8

/* After catching up, a spooler stays this long at most for the slot to let go of its WAL. */
#define LINGER_MS 1000

static struct
{
	FrameWriter writer;
	Segment segment; /* that the writer has, if it has any entries */
	int segment_size;
	EventPosition last_event;
	MemoryContext scratch;
	const char *path;

	XLogRecPtr commit_end; /* of the transaction that is being decoded */
	bool is_begun;		   /* the frame has that transaction's entry */

	XLogRecPtr target;	/* where the WAL ended when we started */
	Instant caught_up;	/* when the spool reached that, or 0 */
	Instant next_store; /* unless a segment fills up first */
	Instant storing_since;
	int64 retention_goal;

	/* Where the slot is to move next, once standbys have the WAL up to the second position. */
	XLogRecPtr next_confirmed;
	XLogRecPtr stored_by;
	int64 standby_allowance; /* a standby that lacks more WAL than this is not waited for */
} fill;

/* Leaves the WAL to the slot, until the spool has room for more than so many bytes. */
static void
give_up(int64 room_needed)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	MyPipeline->spool.room_needed = room_needed;
	LWLockRelease(shared->lock);
	worker_make_way();
	worker_exit(WORKER_EXIT_OUTDATED);
}

/* ---- Storing ---- */

static void
require_room(int64 bytes)
{
	if (bytes <= spool_room(&MyWorker.options->wal, MySpool->bytes))
		return;
	ereport(LOG,
			errmsg("the spool of pipeline \"%s\" is full at %s, so its slot retains WAL",
				   MyWorker.pipeline->name, pretty_size(MySpool->bytes)),
			errhint("%s", spool_full_hint(MyWorker.pipeline->name, &MyWorker.options->wal,
										  MySpool->bytes)),
			errhidecontext(true));
	give_up(Max(bytes, MySpool->bytes / RETRY_SHARE));
}

static void
remove_file(int code, Datum unused)
{
	(void) unlink(fill.path);
}

/*
 * A standby accepts a copy of the slot as soon as it has the WAL up to there, but the segments were
 * committed later. If it were promoted in between, events that survived would be in neither. So the
 * slot waits for asynchronous standbys too, unless they are so far behind that WAL would pile up.
 */
static void
let_slot_follow(void)
{
	while (MyReplicationSlot->data.confirmed_flush < MySpool->end_lsn)
	{
		if (fill.next_confirmed <= MyReplicationSlot->data.confirmed_flush)
		{
			fill.next_confirmed = MySpool->end_lsn;
			fill.stored_by = wal_flushed_end();
		}
		if (commit_gate_slowest_standby(fill.standby_allowance) < fill.stored_by)
			return;
		slot_confirm(fill.next_confirmed);
	}
}

/* Stores the segment, if there is one, and lets the slot follow the spool. */
static void
store(void)
{
	MemoryContext previous = MemoryContextSwitchTo(fill.scratch);
	bool has_segment = fill.writer.entries.len > 0;
	Spool spool = *MySpool;

	spool.end_lsn = Max(spool.end_lsn, MyWorker.decoded.lsn);
	spool.last_event = fill.last_event;
	if (has_segment)
	{
		fill.segment.number = spool.next_segment++;
		fill.segment.revision = MyWorker.pipeline->revision;
		frame_seal(&fill.writer, MyWorker.pipeline, &fill.segment);
		fill.is_begun = false;
		require_room(fill.segment.frame.length);
		spool.bytes += fill.segment.frame.length;
	}
	spool_write_file(MyWorker.pipeline, &spool, has_segment ? &fill.segment : NULL);
	MemoryContextSwitchTo(previous);
	MemoryContextReset(fill.scratch);

	fill.storing_since = instant_now();
	commit_gate_store_spool();
	fill.storing_since = 0;
	remove_file(0, (Datum) 0);

	*MySpool = spool;
	spool_report();
	crash_counter_advance(spool.end_lsn);
	let_slot_follow();
	fill.next_store = milliseconds_from_now(STORE_INTERVAL_MS);
}

static void
watch_store(void)
{
	if (fill.storing_since != 0 && milliseconds_since(fill.storing_since) >= STORE_TIMEOUT_MS)
		worker_exit(WORKER_EXIT_RESTART);
}

/* ---- The sink ---- */

/* That of the WAL record which is being decoded. A message outside a transaction has none. */
static TimestampTz
commit_time(void)
{
	XLogReaderState *reader = MyWorker.decoding->reader;

	return XLogRecGetRmid(reader) == RM_XACT_ID
			   ? ((const xl_xact_commit *) XLogRecGetData(reader))->xact_time
			   : GetCurrentTimestamp();
}

/* Precedes each entry of the current transaction. */
static void
prepare_entry(void)
{
	if (unlikely(fill.writer.entries.len >= fill.segment_size))
		store();
	if (likely(fill.is_begun))
		return;
	if (fill.writer.entries.len == 0)
		fill.segment = (Segment){.first_lsn = fill.commit_end, .first_commit_time = commit_time()};
	fill.segment.last_lsn = fill.commit_end;
	frame_add_transaction(&fill.writer, fill.commit_end);
	fill.is_begun = true;
}

static void
begin_transaction(RecordSink *sink, TransactionId xid, XLogRecPtr commit_end)
{
	commit_gate_wait(xid, commit_end);
	MyWorker.mid_transaction = true;
	fill.commit_end = commit_end;
	fill.is_begun = false;
}

static void
add_record(RecordSink *sink, const Record *record)
{
	if (unlikely(!event_follows(record->event, MyWorker.resume_after)))
		return;
	Assert(event_follows(record->event, fill.last_event));
	prepare_entry();
	frame_add_record(&fill.writer, record);
	fill.last_event = record->event;
}

static void
add_receipt(Oid table, TransactionId xid, XLogRecPtr commit_end)
{
	Assert(commit_end == fill.commit_end);
	prepare_entry();
	frame_add_receipt(&fill.writer, table, xid);
}

/*
 * The drain decides on conditions. But transaction metadata is made now, and a consumer would wait
 * in vain for an event that it counts and the drain leaves out. Where a repair can take the place
 * of a truncate's record, it is therefore left out here.
 */
static bool
withholds(RecordSink *sink, const Topic *topic, Oid table, const RecordCondition *condition)
{
	return condition->kind == CONDITION_REPAIRABLE_TRUNCATE &&
		   MyWorker.options->transaction_metadata &&
		   truncate_withhold(sink, (TopicDescription){0, COMPACTION_UNKNOWN}, table, condition);
}

void
fill_take_over(RecordSink *sink)
{
	sink->begin = begin_transaction;
	sink->enqueue = add_record;
	sink->outbox_row_enqueued = add_receipt;
	sink->withholds = withholds;
	key_updates_start(sink);
}

/* ---- Between WAL records ---- */

static bool
retains_little(void)
{
	return MySpool->end_lsn <= MyReplicationSlot->data.restart_lsn + fill.retention_goal;
}

static bool
is_worth_storing(void)
{
	XLogRecPtr decoded = MyWorker.decoded.lsn;
	XLogRecPtr frees_wal_at = MyReplicationSlot->candidate_restart_valid;

	return fill.writer.entries.len > 0 || decoded >= MySpool->end_lsn + LEAST_ADVANCE ||
		   (MySpool->end_lsn < fill.target && fill.target <= decoded) ||
		   (!XLogRecPtrIsInvalid(frees_wal_at) && frees_wal_at <= decoded && !retains_little());
}

/* A spooler without a publisher cannot tell, so delivery is tried whenever it has caught up. */
static bool
delivery_may_work(void)
{
	return MyWorker.pipeline->failure == NULL &&
		   (publisher_socket() == PGINVALID_SOCKET || publisher->health == KAFKA_REACHABLE);
}

long
fill_step(void)
{
	if (milliseconds_until(fill.next_store) == 0 && is_worth_storing())
		store();
	let_slot_follow();
	slot_advance_restart_lsn(fill.retention_goal, STORE_INTERVAL_MS);

	if (fill.caught_up == 0 && MySpool->end_lsn >= fill.target)
		fill.caught_up = instant_now();
	if (fill.caught_up != 0 && delivery_may_work() &&
		(retains_little() || milliseconds_since(fill.caught_up) >= LINGER_MS))
		worker_exit(WORKER_EXIT_RESTART_AT_ONCE);
	return milliseconds_until(fill.next_store) > 0 ? milliseconds_until(fill.next_store)
												   : STORE_INTERVAL_MS;
}

/* ---- Starting ---- */

/* It is stored with its first segment or its first advance. */
static Spool *
new_spool(XLogRecPtr slot)
{
	Spool *spool = palloc(sizeof(Spool));

	*spool = (Spool){slot, slot, .epoch = MyWorker.pipeline->epoch};
	return spool;
}

void
fill_start(void)
{
	const WalLimits *limits = &MyWorker.options->wal;

	/*
	 * A spool has no holes, and hides none. If it or the slot has been lost, or the slot has been
	 * moved past its end, that is for a worker which has reached Kafka to report, and for the
	 * operator to accept.
	 */
	if (slot_try_acquire() != REASON_NONE || spool_is_lost() ||
		(MySpool != NULL && MyReplicationSlot->data.confirmed_flush > MySpool->end_lsn))
		give_up(PG_INT64_MAX);
	if (MySpool == NULL)
	{
		MySpool = new_spool(slot_save());
		ereport(LOG, errmsg("pipeline \"%s\" cannot deliver, and begins to spool its events",
							MyWorker.pipeline->name));
	}
	require_room(1);

	/* The last spooler may have been stopped before its segment was on the standbys. */
	commit_gate_wait_for_bookkeeping();
	slot_confirm(MySpool->end_lsn);
	MyWorker.resume_after = fill.last_event = MySpool->last_event;

	initStringInfo(&fill.writer.entries);
	fill.segment_size = SEGMENT_SIZE;
	if (limits->spool_max_size != AUTO_SIZE)
		fill.segment_size = (int) Min(SEGMENT_SIZE, limits->spool_max_size / FEWEST_SEGMENTS);
	fill.scratch =
		AllocSetContextCreate(TopMemoryContext, "outbox_cdc segment", ALLOCSET_DEFAULT_SIZES);
	fill.path = scratch_path(MyWorker.pipeline->id, SCRATCH_SEGMENT);
	fill.target = wal_flushed_end();
	fill.retention_goal = Min(slot_bytes_worth_freeing(), spool_after_size(limits) / 2);
	fill.standby_allowance = spool_after_size(limits) / 2;
	on_shmem_exit(remove_file, (Datum) 0);
	event_loop_watch(watch_store);
	pgstat_report_activity(STATE_RUNNING, "spooling");
}
