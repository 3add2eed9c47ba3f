/*
 * decode.c
 *		The WAL loop, and the sink through which the plugin's records reach the publisher.
 *
 * One decoding context lasts as long as the worker, since a new one reads again from restart_lsn.
 * From its creation on this process must run no SQL.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlogutils.h"
#include "miscadmin.h"
#include "replication/decode.h"
#include "storage/ipc.h"

#include "compat.h"
#include "kafka_client/publisher_conn.h"
#include "plugin/plugin.h"
#include "shmem/crash_counter.h"
#include "shmem/table_counters.h"
#include "worker/backfill/merge.h"
#include "worker/backfill/scheduler.h"
#include "worker/core/commit_gate.h"
#include "worker/core/event_loop.h"
#include "worker/core/handoff.h"
#include "worker/core/my_pipeline.h"
#include "worker/core/publisher_status.h"
#include "worker/decode.h"
#include "worker/decoding/catalog_peek.h"
#include "worker/decoding/change_filter.h"
#include "worker/decoding/fast_replay.h"
#include "worker/decoding/spill.h"
#include "worker/errors/dead_letter.h"
#include "worker/errors/poison.h"
#include "worker/heartbeat.h"
#include "worker/position/kafka_txn.h"
#include "worker/position/receipts.h"
#include "worker/position/restart_lsn.h"

#define WAL_RECORDS_PER_PULSE 1024

/* Nothing announces the flush of an asynchronous commit. */
#define UNFLUSHED_COMMIT_POLL_MS 5

static LogicalDecodingContext *decoding = NULL;
static const WalLimits *wal_limits;
static EventPosition resume_after;
static bool ends_with_snapshots;

static void
sink_begin(RecordSink *sink, TransactionId xid, XLogRecPtr commit_end)
{
	poison_before_transaction(commit_end);
	pump_before_transaction();
	commit_gate_wait(xid, commit_end);
	merge_before_transaction(xid, commit_end);
	stream_position.mid_transaction = true;
}

static void
sink_pulse(RecordSink *sink)
{
	batch_between_changes();
	pump_flush_if_due();
	pump_serve();
}

static void
count_record(const Record *record)
{
	TableCounters *counters = record->source->sink_state;

	if (unlikely(counters == NULL))
		counters = record->source->sink_state = table_counters_get(self, record->source->table);
	table_counters_count(counters, record->op, record->key.length + record->value.length);
}

static void
sink_put(RecordSink *sink, const Record *record)
{
	bool is_isolated;

	if (unlikely(!event_follows(record->event, resume_after)) || dead_letter_takes(record))
		return;
	if (record->source != NULL)
		count_record(record);
	batch_before_event(record->event);
	merge_before_record(record);
	is_isolated = poison_before_event(record->event);
	pump_put(record);

	/* Topics have no order among themselves, unless Kafka has one record before the next goes. */
	if (unlikely(is_isolated || (record->op == OP_SCHEMA_CHANGE && !batch_is_used())))
		pump_drain();
}

static void
sink_pass_over(RecordSink *sink, EventPosition event)
{
	if (event_follows(event, resume_after))
		resume_after = event;
}

static void
sink_warn(RecordSink *sink, const Problem *problem)
{
	ereport(WARNING, errmsg("pipeline \"%s\": %s", NameStr(self->name), problem->message),
			errhint("%s", problem->hint), errhidecontext(true));
	if (problem->reason != REASON_NONE)
		handoff_problem(problem, decoding->reader->ReadRecPtr);
}

/* Any role can write these, so only the first is logged. */
static void
sink_reject(RecordSink *sink)
{
	static const Problem problem = {
		.message = "ignored a logical message that poses as an outbox event",
		.hint = "Only cdc_emit() can use the prefix outbox_cdc, and events must be transactional. "
				"rejected_messages in cdc_status() counts them.",
	};
	static bool logged = false;

	counter_add(&self->rejected_messages, 1);
	if (!logged)
		sink_warn(sink, &problem);
	logged = true;
}

static long
step_snapshots(void)
{
	long timeout = schedule_step(NULL);

	/* The next worker finds nothing to do, and marks the pipeline as finished. */
	if (ends_with_snapshots && backfills == NIL)
	{
		self_report_phase(PHASE_STARTING, REASON_NONE, NULL, NULL);
		proc_exit(0);
	}
	return timeout;
}

/* What is done between WAL records while the next is awaited. Returns when more is due. */
static long
do_idle_work(void)
{
	long until_heartbeat;
	long until_step;

	fast_replay_end();
	until_heartbeat = heartbeat_consider();
	pump_flush();
	spill_yield_if_needed(decoding->reorder);
	horizon_advance(decoding->reorder, wal_limits);
	until_step = step_snapshots();
	return Min(until_step, until_heartbeat);
}

/* Left to itself, read_local_xlog_page() polls for WAL and serves nothing meanwhile. */
static int
read_page(XLogReaderState *reader, XLogRecPtr page, int length, XLogRecPtr record, char *buffer)
{
	XLogRecPtr needed = page + length;

	while (GetFlushRecPtr(NULL) < needed)
	{
		/* This may consume a wake-up, so the WAL is looked at again before waiting. */
		long timeout = do_idle_work();
		XLogRecPtr flushed = GetFlushRecPtr(NULL);

		if (pg_atomic_read_u64(&self->latest_commit) > flushed)
			timeout = Min(timeout, UNFLUSHED_COMMIT_POLL_MS);
		if (flushed < needed)
			pump_wait(timeout);
	}
	return read_local_xlog_page(reader, page, length, record, buffer);
}

static void
process_record(void)
{
	catalog_peek_adapt_tablespace(decoding);

	/* A marker can cause a spill too, so room is claimed first. */
	if (!spill_admit_record(decoding) || change_filter_takes_record())
		return;
	fast_replay_consider_record(decoding);

	/* PostgreSQL gives the transaction of a replay the start time of the statement. */
	if (XLogRecGetRmid(decoding->reader) == RM_XACT_ID && !IsTransactionState())
		SetCurrentStatementStartTimestamp();
	LogicalDecodingProcessRecord(decoding, decoding->reader);
}

void
decode_for_ever(const Capture *capture, EventPosition delivered)
{
	static RecordSink sink = {sink_begin, sink_put, sink_pulse, sink_warn, sink_reject};

	wal_limits = &capture->options->wal;
	resume_after = delivered;
	ends_with_snapshots =
		capture->options->snapshot_mode == SNAPSHOT_MODE_INITIAL_ONLY && backfills != NIL;
	sink.pass_over = sink_pass_over;
	sink.outbox_row_put = receipts_expect;
	sink.takes_unencoded = poison_catches_unencodable();
	sink.attend = deaths_precede() ? deaths_note_event : NULL;
	plugin_host(capture, &sink, merge_before_change);
	decoding =
		CreateDecodingContext(InvalidXLogRecPtr, NIL, false,
							  XL_ROUTINE(.page_read = read_page, .segment_open = wal_segment_open,
										 .segment_close = wal_segment_close),
							  NULL, NULL, NULL);
	compat_keep_decoding_slab(decoding->reorder);
	change_filter_start(decoding, capture);
	XLogBeginRead(decoding->reader, MyReplicationSlot->data.restart_lsn);
	heartbeat_start(capture->options);
	news_begin_streaming();
	merge_let_outboxes_lead();

	for (uint64 count = 1;; count++)
	{
		XLogReaderState *reader = decoding->reader;
		char *problem = NULL;
		const XLogRecord *record = XLogReadRecord(reader, &problem);

		if (record == NULL)
			ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
					errmsg("could not read WAL after %X/%X: %s", LSN_FORMAT_ARGS(reader->EndRecPtr),
						   problem ? problem : "no record"));
		commit_gate_wait_for_standbys(reader->EndRecPtr, do_idle_work);
		process_record();
		if (record->xl_rmid == RM_XACT_ID && !stream_position.mid_transaction)
			commit_gate_wait_for_configuration();
		stream_position =
			(StreamPosition){{reader->EndRecPtr, reader->ReadRecPtr, record->xl_crc}, false};
		batch_mark();

		CHECK_FOR_INTERRUPTS();
		if (count % WAL_RECORDS_PER_PULSE == 0)
		{
			fast_replay_end();
			(void) heartbeat_consider();
			spill_yield_if_needed(decoding->reorder);
			(void) step_snapshots();
			sink_pulse(&sink);
		}
	}
}

bool
decode_interrupted_event(Interruption *interruption)
{
	return decoding != NULL && plugin_interrupted_event(decoding, interruption);
}
