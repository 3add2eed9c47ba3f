/*
 * reader.c
 *		The snapshot reader: a background worker that reads rows and stores cursors for a
 *		pipeline's worker, which can run no query while it decodes.
 *
 * The reader answers one request at a time, and exits when its worker closes the connection.
 * worker/backfill/README.md explains what the worker does with the replies.
 *
 * Each chunk is read in a short transaction of its own. The reader never waits with a transaction
 * open, or it would hold up vacuum, DDL and CREATE INDEX CONCURRENTLY for as long as Kafka is slow.
 * A full scan needs one snapshot for the whole table, so its transaction outlasts the first chunk.
 * The reader then copies the remaining rows to a file instead of waiting, and reads the later
 * chunks from that file.
 *
 * Rows are fetched from the table's storage and not by a query, so that no policy and no privilege
 * can leave one out.
 *
 * An error fails only the request that raised it. It is never logged as it is, since it may quote
 * a row.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/wal.h"
#include "encode/server_text.h"
#include "encode/size_limit.h"
#include "shmem/crash_counter.h"
#include "shmem/process.h"
#include "snapshot/chunk_writer.h"
#include "snapshot/full_scan.h"
#include "snapshot/keyset.h"
#include "snapshot/leaf_table.h"
#include "snapshot/reader.h"

/* This is short because the stream may be waiting for the reply. */
#define LOCK_TIMEOUT "10ms"

/* Giving up a full scan repeats its rows, so it outwaits brief DDL and vacuum's truncation. */
#define FULL_SCAN_LOCK_TIMEOUT "1s"

static const Pipeline *pipeline = NULL;
static ChunkSource source;
static List *jobs = NIL; /* in the order in which they run */

/* The request in hand, its job and that job's index in "jobs", and the reply to it. */
static ReaderRequest request;
static const SnapshotJob *job;
static int job_index = 0;
static ReaderReply reply;

/* The transaction in which rows are read. What this points to is in TopTransactionContext. */
static struct
{
	bool is_open;
	Relation leaf; /* NULL if the table has gone, and then so is the rest */
	Snapshot snapshot;
	TupleTableSlot *slot;
	KeysetScan *keyset; /* NULL if the table has no key, or a full scan reads it */
	bool has_row;		/* the slot has the row that is to be sent next */
} reading;

/* The full scan that is under way. It outlives requests and transactions. */
static struct
{
	int64 job; /* 0 if there is none, and then so is the rest */
	MemoryContext context;
	FullScan *scan;		/* NULL after a failure */
	ErrorData *failure; /* raised while copying between requests, and kept for the next one */
	Oid storage;		/* the table's relfilenode */
	ChunkSnapshot snapshot;
} full;

/* Leaves "pipeline" NULL if it has been dropped. */
static void
read_configuration(void *argument)
{
	const ReaderSetup *setup = argument;

	pipeline = pipeline_find(NameStr(setup->pipeline_name));
	if (pipeline == NULL || strcmp(pipeline->id, setup->pipeline_id) != 0)
	{
		pipeline = NULL;
		return;
	}
	crash_counter_start(pipeline->id, SCRATCH_READER, pipeline->revision);
	jobs = snapshot_job_list(pipeline);
	source = (ChunkSource){capture_for_pipeline(pipeline), get_database_name(MyDatabaseId),
						   pipeline->start_lsn};
	encode_pin_settings_for_process();
	size_limit_set_for_process(source.capture->options);
	leaf_table_use_capture(source.capture);
}

static void
reply_in_words(ReplyKind kind, const char *text)
{
	reply = (ReaderReply){kind, .text = bytes_of(text)};
}

static void
forget_full_scan(void)
{
	if (full.scan != NULL)
		full_scan_close(full.scan);
	if (full.context != NULL)
		MemoryContextDelete(full.context);
	memset(&full, 0, sizeof(full));
}

/*
 * Starts a transaction, locks the cursor's leaf table and takes a snapshot. The lock must come
 * first: a table that was rewritten between the two would read as empty.
 */
static void
begin_reading(void)
{
	MemoryContext context = CurrentMemoryContext;
	int guc_level;

	Assert(!reading.is_open);
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	XactReadOnly = true;
	reading.is_open = true;

	guc_level = NewGUCNestLevel();
	if (full.scan != NULL)
		(void) set_config_option("lock_timeout", FULL_SCAN_LOCK_TIMEOUT, PGC_SUSET, PGC_S_SESSION,
								 GUC_ACTION_SAVE, true, 0, false);

	/* CREATE INDEX CONCURRENTLY would wait for this snapshot, and so for the lock's holder. */
	InvalidateCatalogSnapshot();
	reading.leaf = leaf_table_open(job, request.cursor.leaf);
	AtEOXact_GUC(false, guc_level);

	if (reading.leaf != NULL)
	{
		/* After a rewrite the copied rows may not fit the columns, or may no longer exist. */
		if (reading.leaf->rd_rel->relfilenode != full.storage)
			forget_full_scan();
		reading.snapshot = RegisterSnapshot(GetTransactionSnapshot());
		PushActiveSnapshot(reading.snapshot);
		reading.slot = table_slot_create(reading.leaf, NULL);
		if (full.scan == NULL)
			reading.keyset = keyset_open(reading.leaf, reading.snapshot, reading.slot);
	}
	MemoryContextSwitchTo(context);
}

/* Commits the transaction, if there is one. A full scan keeps its file. */
static void
end_reading(void)
{
	MemoryContext context = CurrentMemoryContext;

	if (!reading.is_open)
		return;
	if (reading.leaf != NULL)
	{
		if (reading.keyset != NULL)
			keyset_close(reading.keyset);
		if (full.scan != NULL)
			full_scan_leave_table(full.scan);
		ExecDropSingleTupleTableSlot(reading.slot);
		PopActiveSnapshot();
		UnregisterSnapshot(reading.snapshot);
		relation_close(reading.leaf, NoLock);
	}
	memset(&reading, 0, sizeof(reading));
	CommitTransactionCommand();
	MemoryContextSwitchTo(context);
}

static void
end_reading_and_full_scan(void)
{
	end_reading();
	forget_full_scan();
}

/* After an error. The abort releases whatever "reading" points to. */
static void
abort_reading(void)
{
	MemoryContext context = CurrentMemoryContext;

	memset(&reading, 0, sizeof(reading));
	AbortOutOfAnyTransaction();
	MemoryContextSwitchTo(context);
}

/* The end of the WAL is read after the snapshot was taken, so no commit that it sees is past it. */
static ChunkSnapshot
describe_snapshot(Snapshot snapshot)
{
	return (ChunkSnapshot){
		wal_inserted_end(),
		snapshot->xmax,
		{(const char *) snapshot->xip, (int) (snapshot->xcnt * sizeof(TransactionId))}};
}

/* Scans allocate as they go, and a full scan outlives the request's memory. */
static void
fetch_row(void)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);

	reading.has_row =
		full.scan ? full_scan_next(full.scan, reading.slot) : keyset_next(reading.keyset);
	MemoryContextSwitchTo(previous);
}

/*
 * Begins a keyset scan at the cursor, or else a full scan. An outbox that is small enough gets a
 * full scan even if it has a key, since that can return its oldest events first.
 */
static void
begin_scan(void)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
	const bytea *resume_key = request.cursor.resume_key;
	bool ordered = job->is_outbox && resume_key == NULL && full_scan_can_be_ordered(reading.leaf);

	if (reading.keyset != NULL && ordered)
	{
		keyset_close(reading.keyset);
		reading.keyset = NULL;
	}
	if (reading.keyset == NULL)
	{
		full.job = job->id;
		full.context =
			AllocSetContextCreate(TopMemoryContext, "outbox_cdc full scan", ALLOCSET_SMALL_SIZES);
		full.storage = reading.leaf->rd_rel->relfilenode;
		full.snapshot = chunk_snapshot_copy(describe_snapshot(reading.snapshot), full.context);
		full.scan =
			full_scan_begin(reading.leaf, reading.snapshot, reading.slot, ordered, full.context);
		reply.began_full_scan = true;
	}

	/* If the leaf is read from its start, the rows that were counted in it no longer count. */
	if (reading.keyset == NULL || !keyset_seek(reading.keyset, resume_key))
		request.cursor.within = reply.cursor.within = (RowCounts){0, 0};
	MemoryContextSwitchTo(previous);
	fetch_row();
}

/*
 * At the end of a leaf table, writes the last row again with source.snapshot saying that it is the
 * last of its table or of all tables, if it is. The chunk writer is asked first, or each of many
 * empty tables would look at all the tables that follow it.
 */
static void
mark_last_row(ChunkWriter *writer)
{
	bool of_all = true;
	ItemPointerData place;

	if (job->is_outbox || snapshot_job_is_incremental(job) ||
		!chunk_writer_can_mark_last(writer, true, &place) ||
		leaf_table_is_followed_by_rows(job, request.cursor.leaf))
		return;
	for (int i = job_index + 1; of_all && i < list_length(jobs); i++)
	{
		const SnapshotJob *later = list_nth(jobs, i);

		if (later->state == JOB_PENDING && !snapshot_job_is_incremental(later))
			of_all = !leaf_table_is_followed_by_rows(later, InvalidOid);
	}
	if (chunk_writer_can_mark_last(writer, of_all, &place) &&
		(full.scan && !reply.began_full_scan
			 ? full_scan_fetch_again(full.scan, &place, reading.slot)
			 : table_tuple_fetch_row_version(reading.leaf, &place, reading.snapshot, reading.slot)))
		chunk_writer_mark_last(writer, reading.slot, of_all);
}

/* Fills a chunk from the scan. The row that did not fit gives the resume key. */
static void
read_rows(ChunkWriter *writer)
{
	SnapshotCursor *cursor = &reply.cursor;

	for (; reading.has_row && !chunk_writer_is_full(writer); fetch_row())
		chunk_writer_add(writer, reading.slot);

	cursor->resume_key =
		reading.has_row && reading.keyset ? keyset_resume_key(reading.keyset) : NULL;
	reply.is_full_scan = full.scan != NULL;
	reply.at_end = reply.is_full_scan ? !reading.has_row : cursor->resume_key == NULL;
	if (reply.at_end)
		mark_last_row(writer);

	chunk_writer_finish(writer, &reply);
	cursor->within.read += reply.rows_read;
	cursor->within.sent += reply.rows_sent;
}

/* Fills a chunk with the rows that have the request's keys. A key may have no row any longer. */
static void
read_keys(ChunkWriter *writer)
{
	for (Bytes keys = request.keys; keys.length > 0 && !chunk_writer_is_full(writer);
		 reply.keys_done++)
	{
		if (reading.keyset == NULL || !keyset_find(reading.keyset, message_take_bytes(&keys)))
		{
			reply.kind = REPLY_OTHER_KEY;
			break;
		}
		if (keyset_next(reading.keyset))
			chunk_writer_add(writer, reading.slot);
	}
	chunk_writer_finish(writer, &reply);
}

/* Reads a chunk of the open leaf table. Returns false if the pipeline does not capture it. */
static bool
read_chunk(void)
{
	ChunkWriter *writer;

	if (full.scan != NULL)
	{
		full_scan_begin_chunk(full.scan);
		fetch_row();
	}
	else if (request.kind == REQUEST_ROWS && !snapshot_resume_key_is_end(request.cursor.resume_key))
		begin_scan();

	/* Raise an error if the publication is missing. Routing would just capture nothing. */
	(void) publication_get(source.capture->publication_name);
	writer = chunk_writer_create(&source, job, &request, reading.leaf, reading.keyset == NULL);
	if (writer == NULL)
		return false;

	/* Both the transaction and the full scan may end before the reply is sent. */
	reply.snapshot = chunk_snapshot_copy(
		full.scan ? full.snapshot : describe_snapshot(reading.snapshot), CurrentMemoryContext);
	if (request.kind == REQUEST_ROWS)
		read_rows(writer);
	else
		read_keys(writer);
	return true;
}

/*
 * Copies some more of a full scan's rows to its file, and commits once all are there. If DDL is
 * waiting for the table, the scan gives way and the next request starts it again.
 */
static void
copy_slice(void)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
	bool is_complete;

	Assert(reading.has_row && full.scan != NULL);
	is_complete = full_scan_copy_slice(full.scan, reading.slot);
	MemoryContextSwitchTo(previous);
	if (is_complete)
		end_reading();
	else if (leaf_table_has_waiting_ddl(RelationGetRelid(reading.leaf)))
		end_reading_and_full_scan();
}

/* Answers REQUEST_ROWS or REQUEST_KEYS. */
static void
answer_with_chunk(void)
{
	if (!request.continues_full_scan || full.job != job->id)
		end_reading_and_full_scan();
	while (reading.is_open)
		copy_slice();
	if (full.failure != NULL)
		ReThrowError(full.failure);

	begin_reading();
	if (reading.leaf == NULL || !read_chunk())
	{
		reply.at_end = true;
		reply.cursor.resume_key = NULL;
		reply.keys_done = request.key_count;
	}

	/* The first chunk of a full scan leaves its transaction open, for the rest to be copied. */
	if (reply.at_end || !reply.is_full_scan)
		end_reading_and_full_scan();
	else if (!reply.began_full_scan)
		end_reading();

	/* The stream must reach the high watermark, and it reads only WAL that has been flushed. */
	XLogFlush(reply.snapshot.high_watermark);
}

/* Answers REQUEST_NEXT_LEAF. */
static void
find_next_leaf(void *unused)
{
	const TableSelection *selection = capture_require_selection(source.capture);
	const char *writer;
	Oid leaf;

	if (get_rel_name(job->table) == NULL ||
		!OidIsValid(
			publication_coverage(selection, job->table, table_ancestors(job->table)).topmost))
	{
		reply.kind = REPLY_UNCAPTURED;
		return;
	}

	leaf = leaf_table_after(job, request.cursor.leaf);
	reply.cursor = (SnapshotCursor){.leaf = leaf, .before = snapshot_cursor_total(&request.cursor)};
	reply.at_end = !OidIsValid(leaf);
	if (!reply.at_end &&
		(writer = leaf_table_uncaptured_writer(job, leaf, selection->publication)) != NULL)
		reply_in_words(REPLY_BUSY,
					   psprintf("%s, which wrote to %s before its capture began, has yet to commit",
								writer, qualified_table_name(leaf)));
}

/* Answers REQUEST_SAVE. */
static void
save(void *unused)
{
	/* A reader that gets further than the one that died before it is not in a crash loop. */
	crash_counter_set_position((uint64) job->id << 40 ^
							   snapshot_cursor_total(&request.cursor).read);

	snapshot_job_store_cursor(job->id, &request.cursor);
	if (request.staged.data != NULL)
		snapshot_job_stage_cursors(job->id, request.staged, request.last_staged_id);
	if (request.state == JOB_FAILED)
		snapshot_job_store_failure(pipeline, job->id,
								   pnstrdup(request.error.data, request.error.length));
	else if (request.state == JOB_DONE || request.state == JOB_CANCELLED)
		snapshot_job_store_end(job->id, request.state);
}

/* Jobs are mostly asked for in order, so the search begins where the last one ended. */
static const SnapshotJob *
find_job(int64 id)
{
	for (int tries = list_length(jobs); tries > 0; tries--)
	{
		const SnapshotJob *candidate = list_nth(jobs, job_index);

		if (candidate->id == id)
			return candidate;
		job_index = (job_index + 1) % list_length(jobs);
	}
	return NULL;
}

static void
answer(void)
{
	reply = (ReaderReply){REPLY_DONE, request.cursor};
	if (request.kind == REQUEST_HELLO)
		return;

	/* A job is missing only after a change to the pipeline, for which the worker will exit. */
	if ((job = find_job(request.job)) == NULL)
		reply_in_words(REPLY_BUSY, "the pipeline has been changed");
	else if (request.kind == REQUEST_ROWS || request.kind == REQUEST_KEYS)
		answer_with_chunk();
	else
	{
		end_reading_and_full_scan();
		process_run_transaction(request.kind == REQUEST_SAVE ? save : find_next_leaf, NULL);
	}
}

/* Recovers from the error being handled, and turns it into a reply that quotes no row. */
static void
reply_with_error(MemoryContext context)
{
	bool may_quote_row = chunk_writer_was_interrupted() && reason_of_error() == REASON_NONE;
	Interruption row;
	ErrorData *error;
	bool row_is_at_fault;

	HOLD_INTERRUPTS();
	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	row_is_at_fault = chunk_writer_interrupted_event(&row) && unencodable_takes_blame(error);
	FlushErrorState();
	abort_reading();
	forget_full_scan();
	(void) errreason(REASON_NONE);
	RESUME_INTERRUPTS();

	if (row_is_at_fault)
	{
		StringInfoData text;

		initStringInfo(&text);
		appendBinaryStringInfo(&text, error->message, (int) strlen(error->message) + 1);
		appendBinaryStringInfo(&text, error->hint, (int) strlen(error->hint) + 1);
		reply = (ReaderReply){REPLY_BLOCKED, .published_as = row.table, .blocked = row.event,
							  .text = {text.data, text.len}};
	}
	else if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
		reply_in_words(REPLY_BUSY, "another transaction holds a lock that it needs");
	else if (error->sqlerrcode == ERRCODE_QUERY_CANCELED ||
			 ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_TRANSACTION_ROLLBACK)
		reply_in_words(REPLY_BUSY, "its reader was interrupted");
	else if (may_quote_row)
		reply_in_words(REPLY_FAILED, psprintf("a row could not be %s (SQLSTATE %s)",
											  job->condition ? "tested or read" : "read",
											  unpack_sql_state(error->sqlerrcode)));
	else
		reply_in_words(REPLY_FAILED, error->message);
}

/* Between requests there is nobody to report an error to, so it is kept for the next request. */
static void
copy_slice_or_keep_error(void)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		copy_slice();
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(full.context);
		full.failure = CopyErrorData();
		MemoryContextSwitchTo(context);
		FlushErrorState();
		abort_reading();
		full_scan_close(full.scan);
		full.scan = NULL;
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
}

/* While a full scan has its transaction open, the reader copies rows instead of waiting. */
static void
wait_for_worker(void)
{
	if (reading.is_open)
		copy_slice_or_keep_error();
	else
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, 0, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
	}

	/* No request is running, so a cancellation has nothing to cancel. */
	QueryCancelPending = false;
	process_serve_interrupts();
}

void
outbox_cdc_reader_main(Datum segment_handle)
{
	MemoryContext request_context =
		AllocSetContextCreate(TopMemoryContext, "outbox_cdc reader", ALLOCSET_DEFAULT_SIZES);
	ReaderSetup *setup;

	process_set_up_signals();
	MemoryContextSwitchTo(TopMemoryContext);
	if ((setup = reader_conn_attach(segment_handle)) == NULL)
		return;
	run_id_adopt(setup->run_id);
	process_connect(setup->database);
	MemoryContextSwitchTo(TopMemoryContext);
	process_run_transaction(read_configuration, setup);
	SetConfigOption("lock_timeout", LOCK_TIMEOUT, PGC_SUSET, PGC_S_OVERRIDE);
	pgstat_report_activity(STATE_RUNNING, "reading a snapshot");

	MemoryContextSwitchTo(request_context);
	while (pipeline != NULL && reader_conn_await_request(&request, wait_for_worker))
	{
		PG_TRY();
		{
			answer();
		}
		PG_CATCH();
		{
			reply_with_error(request_context);
		}
		PG_END_TRY();
		reader_conn_send_reply(&reply, wait_for_worker);
		MemoryContextReset(request_context);
	}
	end_reading_and_full_scan();
}
