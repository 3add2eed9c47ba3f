/*
 * drain.c
 *		Sends the spool's records, before a worker goes on with the WAL.
 *
 * This takes the place of the WAL loop. The records pass through the same sink, and
 * MyWorker.decoded moves in the same way, so checkpoints, Kafka transactions, dead letters and
 * receipts work as they do for the WAL. Only the last step of a checkpoint differs: it is the
 * spool's start that follows the offset, while the slot waits at the spool's end.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "shmem/process.h"
#include "worker/core/delivery_mode.h"
#include "worker/core/event_loop.h"
#include "worker/position/checkpoint.h"
#include "worker/position/delivery.h"
#include "worker/spool/drain.h"
#include "worker/spool/frame.h"
#include "worker/spool/outdated.h"
#include "worker/spool/reencode.h"
#include "worker/spool/spool.h"

static RecordSink *destination;
static XLogRecPtr current_commit = InvalidXLogRecPtr; /* the end of the one being sent, if any */
static EventPosition last_sent;
static bool has_left_out_row; /* the last record was not sent, so a receipt after it is void */

/* Says that all transactions which end at or before the position have been enqueued. */
static void
pass(XLogRecPtr lsn)
{
	MyWorker.decoded = (WalPosition){lsn};
	MyWorker.mid_transaction = false;
	delivery_mode_call(after_wal_record);
	current_commit = InvalidXLogRecPtr;
}

/*
 * The first segment may have transactions from before the spool's start. The last may have a part
 * of one that ends after the spool does. The slot still has that one, and it is decoded whole.
 */
static void
begin_transaction(RecordSink *sink, TransactionId xid, XLogRecPtr commit_end)
{
	if (commit_end == current_commit)
		return;
	has_left_out_row = false;
	if (!XLogRecPtrIsInvalid(current_commit))
		pass(current_commit);
	if (commit_end <= MySpool->start_lsn || commit_end > MySpool->end_lsn)
		return;
	destination->begin(destination, xid, commit_end);
	current_commit = commit_end;
}

static void
send_encoded(RecordSink *sink, const Record *record)
{
	last_sent = record->event;
	spool_renumber(record);
	if (likely(record->condition == NULL) ||
		!destination->withholds(destination, record->topic, record_table(record),
								record->condition))
		destination->enqueue(destination, record);
}

/* The spooler may have made some of the change's records before it failed. */
static void
send_reencoded(RecordSink *sink, const Record *record)
{
	if (event_follows(record->event, last_sent))
		send_encoded(sink, record);
}

static void
send_record(RecordSink *sink, const Record *record)
{
	if (XLogRecPtrIsInvalid(current_commit))
		return;
	has_left_out_row = capture_skips_event(MyWorker.capture, record->event);
	if (unlikely(has_left_out_row || !event_follows(record->event, MyWorker.resume_after)))
		return;
	has_left_out_row = outdated_omits(record);
	if (unlikely(has_left_out_row))
		return;
	if (likely(record->op != OP_UNENCODED))
		send_encoded(sink, record);
	else
		reencode(record, send_reencoded);
}

static void
expect_receipt(Oid table, TransactionId xid, XLogRecPtr commit_end)
{
	if (!XLogRecPtrIsInvalid(current_commit) && !has_left_out_row)
		destination->outbox_row_enqueued(table, xid, commit_end);
}

static void
release_delivered(void)
{
	XLogRecPtr delivered = MyPipeline->status.known_lsn;

	if (delivered <= MySpool->start_lsn)
		return;
	spool_advance(delivered);
	checkpoint_note_spool_start(MySpool->start_lsn);
}

/* The offset does not pass the transaction that was sent last, since the segment may have more. */
static void
stop_at_damage(int64 number)
{
	const char *name = MyWorker.pipeline->name;

	delivery_complete();
	release_delivered();
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errreason(REASON_SPOOL_DAMAGED),
			errmsg("segment " INT64_FORMAT " of the spool is missing, damaged or from a later "
				   "release, and its events are not in Kafka",
				   number),
			errhint("To go on with the rest of the spool and record the gap: SELECT "
					"cdc_resolve('%s', 'accept_gap'). To send every row again too: SELECT "
					"cdc_resolve('%s', 'resnapshot').",
					name, name));
}

static void
delete_spool(void *unused)
{
	spool_delete(MyWorker.pipeline);
}

void
drain_spool(RecordSink *sink)
{
	RecordSink filter = {begin_transaction, send_record, .outbox_row_enqueued = expect_receipt};
	MemoryContext scratch =
		AllocSetContextCreate(TopMemoryContext, "outbox_cdc segment", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);

	Assert(MyWorker.stage == STAGE_RESENDING);
	destination = sink;
	event_loop_begin_draining();
	for (int64 number = MySpool->first_segment; number < MySpool->next_segment; number++)
	{
		const Segment *segment = spool_fetch(number);

		if (segment == NULL)
			stop_at_damage(number);
		outdated_begin_segment(segment);
		frame_replay(segment->frame, &filter);
		event_loop_serve();
		release_delivered();
		MemoryContextReset(scratch);
	}

	pass(MySpool->end_lsn);
	delivery_complete();

	process_run_transaction(delete_spool, NULL);
	MySpool = NULL;
	spool_report();
	checkpoint_note_spool_start(InvalidXLogRecPtr);
	ereport(LOG, errmsg("pipeline \"%s\" has sent all of its spool", MyWorker.pipeline->name));
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(scratch);
}
