/*
 * reader.c
 *		The snapshot reader, from its start to its exit, which comes when its worker lets go.
 *
 * An error fails one request. It never reaches the log as it is, since it may quote a row.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/clock.h"
#include "common/wal.h"
#include "encode/server_text.h"
#include "encode/size_limit.h"
#include "shmem/crash_counter.h"
#include "shmem/process.h"
#include "snapshot/full_scan.h"
#include "snapshot/keyset.h"
#include "snapshot/leaf_table.h"
#include "snapshot/reader.h"

/*
 * A reader's transaction over one part of a job.
 *
 * The lock comes before the snapshot: a table that is rewritten in between would read as empty.
 * Rows are fetched from the table's storage, so no policy and no privilege can leave one out.
 *
 * No transaction stays open while the reader waits, or it would hold up vacuum, DDL and CREATE
 * INDEX CONCURRENTLY for as long as Kafka is slow. A table with no key can only be read under one
 * snapshot, so what follows the first chunk of such a pass is copied to a file at once. Its later
 * chunks come from there, each in a short transaction like any other.
 */

/* Between slices of copying, the reader attends to its worker and to those who want the table. */
#define COPY_SLICE_MS 20

/* Giving up repeats the rows of a pass, so it outwaits brief DDL and vacuum's truncation. */
#define PASS_LOCK_TIMEOUT "1s"

/* What the worker must know of the snapshot that rows were read under. */
typedef struct View
{
	XLogRecPtr horizon;
	TransactionId xmax;
	Bytes running;
} View;

typedef struct Reading
{
	Relation part; /* if NULL, so is the rest */
	Snapshot snapshot;
	View view;
	TupleTableSlot *slot;
	KeyScan *by_key; /* at most one of these two is set, and neither for rows of the copy */
	Pass *pass;
	bool has_row; /* the slot has the row that is next to be sent */
} Reading;

static Reading *reading = NULL; /* in TopTransactionContext, with all that it leads to */

/* The rest of a pass. It is being written for as long as the pass's transaction is open. */
static struct
{
	int64 job; /* if 0, so is the rest */
	Oid storage;
	RowFile *rows;
	ErrorData *failure; /* of the copying, kept for the next request */
	MemoryContext context;
	View view;
	int64 chunk_offset;
	int64 row_offset; /* of the row that is next to be sent */
	int64 next_offset;
} copy;

static void
drop_copy(void)
{
	if (copy.rows != NULL)
		row_file_delete(copy.rows);
	if (copy.context != NULL)
		MemoryContextDelete(copy.context);
	memset(&copy, 0, sizeof(copy));
}

bool
reading_is_copying(void)
{
	return reading != NULL;
}

/* LockHasWaiters() cannot be asked about a lock that was taken by the fast path. */
static bool
is_in_the_way(void)
{
	const LockData *locks;
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, RelationGetRelid(reading->part));
	if (LockWaiterCount(&tag) == 0)
		return false;

	locks = GetLockStatusData();
	for (int i = 0; i < locks->nelements; i++)
		if (locks->locks[i].waitLockMode == AccessExclusiveLock &&
			memcmp(&locks->locks[i].locktag, &tag, sizeof(tag)) == 0)
			return true;
	return false;
}

static void
end_transaction(void)
{
	MemoryContext context = CurrentMemoryContext;

	if (reading == NULL)
		return;
	if (reading->part != NULL)
	{
		if (reading->by_key != NULL)
			key_scan_close(reading->by_key);
		if (reading->pass != NULL)
			pass_close(reading->pass);
		ExecDropSingleTupleTableSlot(reading->slot);
		PopActiveSnapshot();
		UnregisterSnapshot(reading->snapshot);
		relation_close(reading->part, NoLock);
	}
	reading = NULL;
	CommitTransactionCommand();
	MemoryContextSwitchTo(context);
}

static void
abort_transaction(void)
{
	MemoryContext context = CurrentMemoryContext;

	reading = NULL;
	AbortOutOfAnyTransaction();
	MemoryContextSwitchTo(context);
}

void
reading_close(void)
{
	end_transaction();
	drop_copy();
}

void
reading_abort(void)
{
	abort_transaction();
	drop_copy();
}

static Relation
lock_part(const SnapshotJob *job, Oid part)
{
	int guc_level = NewGUCNestLevel();
	Relation table;

	if (copy.rows != NULL)
		(void) set_config_option("lock_timeout", PASS_LOCK_TIMEOUT, PGC_SUSET, PGC_S_SESSION,
								 GUC_ACTION_SAVE, true, 0, false);

	/* CREATE INDEX CONCURRENTLY would wait for it, and so for whoever has the lock. */
	InvalidateCatalogSnapshot();
	table = part_open(job, part);
	AtEOXact_GUC(false, guc_level);
	return table;
}

static void
open_part(const SnapshotJob *job, Oid part)
{
	MemoryContext context = CurrentMemoryContext;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	XactReadOnly = true;
	reading = palloc0(sizeof(Reading));
	reading->part = lock_part(job, part);
	if (reading->part != NULL)
	{
		/* After a rewrite the copied rows may not fit the columns, or no longer exist. */
		if (reading->part->rd_rel->relfilenode != copy.storage)
			drop_copy();
		reading->snapshot = RegisterSnapshot(GetTransactionSnapshot());
		reading->view = copy.rows
							? copy.view
							: (View){wal_inserted_end(),
									 reading->snapshot->xmax,
									 {(const char *) reading->snapshot->xip,
									  (int) (reading->snapshot->xcnt * sizeof(TransactionId))}};
		PushActiveSnapshot(reading->snapshot);
		reading->slot = table_slot_create(reading->part, NULL);
		if (copy.rows == NULL)
			reading->by_key = key_scan_open(reading->part, reading->snapshot, reading->slot);
	}
	MemoryContextSwitchTo(context);
}

/* A scan allocates as it goes, and a pass outlives the request. */
static void
fetch_row(void)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);

	if (reading->pass != NULL)
		reading->has_row = pass_next(reading->pass);
	else if (reading->by_key != NULL)
		reading->has_row = key_scan_next(reading->by_key);
	else
	{
		copy.row_offset = copy.next_offset;
		reading->has_row = row_file_read(copy.rows, &copy.next_offset, reading->slot);
	}
	MemoryContextSwitchTo(previous);
}

/* Returns false if the part is read from its start. */
static bool
begin_scan(const SnapshotJob *job, const bytea *mark)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
	bool ordered = job->is_outbox && mark == NULL && pass_can_be_ordered(reading->part);
	bool resumed = false;

	if (reading->by_key != NULL && ordered)
	{
		key_scan_close(reading->by_key);
		reading->by_key = NULL;
	}
	if (reading->by_key != NULL)
		resumed = key_scan_seek(reading->by_key, mark);
	else
		reading->pass = pass_open(reading->part, reading->snapshot, reading->slot, ordered);
	MemoryContextSwitchTo(previous);
	fetch_row();
	return resumed;
}

static void
begin_chunk_of_copy(void)
{
	copy.chunk_offset = copy.next_offset = copy.row_offset;
	fetch_row();
}

/* Puts a row of this chunk back into the slot. */
static bool
fetch_again(ItemPointerData place)
{
	int64 offset = copy.chunk_offset;

	if (copy.rows == NULL)
		return table_tuple_fetch_row_version(reading->part, &place, reading->snapshot,
											 reading->slot);
	while (row_file_read(copy.rows, &offset, reading->slot))
		if (ItemPointerEquals(&reading->slot->tts_tid, &place))
			return true;
	return false;
}

/* A table that has sent nothing asks nothing, or many empty ones would each look at all the rest.
 */
static void
mark_last_row(ChunkWriter *writer, const SnapshotJob *job, LaterJobs later_jobs)
{
	bool of_all = true;
	ItemPointerData place;

	if (job->is_outbox || job->cause == CAUSE_REQUEST ||
		!chunk_writer_can_mark_last(writer, true, &place) ||
		part_is_followed_by_rows(job, RelationGetRelid(reading->part)))
		return;
	for (int i = later_jobs.first; of_all && i < list_length(later_jobs.all); i++)
	{
		const SnapshotJob *later = list_nth(later_jobs.all, i);

		if (later->state == JOB_PENDING && later->cause != CAUSE_REQUEST)
			of_all = !part_is_followed_by_rows(later, InvalidOid);
	}
	if (chunk_writer_can_mark_last(writer, of_all, &place) && fetch_again(place))
		chunk_writer_mark_last(writer, reading->slot, of_all);
}

static void
read_rows(ChunkWriter *writer, const SnapshotJob *job, LaterJobs later_jobs, ReaderReply *reply)
{
	SnapshotCursor *cursor = &reply->cursor;

	for (; reading->has_row && !chunk_writer_is_full(writer); fetch_row())
		chunk_writer_add(writer, reading->slot);

	cursor->mark = reading->has_row && reading->by_key ? key_scan_mark(reading->by_key) : NULL;
	reply->is_pass = reading->pass != NULL || copy.rows != NULL;
	reply->at_end = reply->is_pass ? !reading->has_row : cursor->mark == NULL;
	if (reply->at_end)
		mark_last_row(writer, job, later_jobs);

	chunk_writer_finish(writer, reply);
	cursor->within.read += reply->rows_read;
	cursor->within.sent += reply->rows_sent;
}

static void
read_keys(ChunkWriter *writer, Bytes keys, ReaderReply *reply)
{
	for (; keys.length > 0 && !chunk_writer_is_full(writer); reply->keys_done++)
	{
		if (reading->by_key == NULL || !key_scan_find(reading->by_key, message_take_counted(&keys)))
		{
			reply->kind = REPLY_OTHER_KEY;
			break;
		}
		if (key_scan_next(reading->by_key))
			chunk_writer_add(writer, reading->slot);
	}
	chunk_writer_finish(writer, reply);
}

static Bytes
copy_of_bytes(Bytes bytes, MemoryContext context)
{
	char *data = MemoryContextAlloc(context, bytes.length);

	if (bytes.length > 0)
		memcpy(data, bytes.data, bytes.length);
	return (Bytes){data, bytes.length};
}

/* Returns false if the part has nothing more for the pipeline. */
static bool
read_part(const ChunkSource *source, const SnapshotJob *job, LaterJobs later_jobs,
		  ReaderRequest request, ReaderReply *reply)
{
	ChunkWriter *writer;

	if (copy.rows != NULL)
		begin_chunk_of_copy();
	else if (request.kind == REQUEST_ROWS && !snapshot_mark_is_end(request.cursor.mark))
	{
		if (!begin_scan(job, request.cursor.mark))
			request.cursor.within = reply->cursor.within = (RowCounts){0, 0};
		reply->began_pass = reading->pass != NULL;
	}

	/* To routing, a missing publication would only mean that nothing is captured. */
	(void) publication_get(source->capture->publication_name);
	writer = chunk_writer_create(source, job, &request, reading->part, reading->by_key == NULL);
	if (writer == NULL)
		return false;

	reply->horizon = reading->view.horizon;
	reply->xmax = reading->view.xmax;
	reply->running = copy_of_bytes(reading->view.running, CurrentMemoryContext);
	if (request.kind == REQUEST_ROWS)
		read_rows(writer, job, later_jobs, reply);
	else
		read_keys(writer, request.text, reply);
	return true;
}

static void
begin_copy(const SnapshotJob *job)
{
	copy.job = job->id;
	copy.storage = reading->part->rd_rel->relfilenode;
	copy.context = AllocSetContextCreate(TopMemoryContext, "outbox_cdc pass", ALLOCSET_SMALL_SIZES);
	copy.view = reading->view;
	copy.view.running = copy_of_bytes(reading->view.running, copy.context);
	copy.rows = row_file_create();
}

/* The pass gives way to DDL, and then starts again. */
static void
copy_slice(void)
{
	Instant deadline = milliseconds_from_now(COPY_SLICE_MS);

	for (; reading->has_row && instant_now() < deadline; fetch_row())
	{
		CHECK_FOR_INTERRUPTS();
		row_file_append(copy.rows, reading->slot);
	}
	if (!reading->has_row)
	{
		row_file_end_writing(copy.rows);
		end_transaction();
	}
	else if (is_in_the_way())
		reading_close();
}

void
reading_copy_some(void)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		copy_slice();
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(copy.context);
		copy.failure = CopyErrorData();
		MemoryContextSwitchTo(context);
		FlushErrorState();
		abort_transaction();
		row_file_delete(copy.rows);
		copy.rows = NULL;
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
}

void
reading_answer(const ChunkSource *source, const SnapshotJob *job, LaterJobs later_jobs,
			   const ReaderRequest *request, ReaderReply *reply)
{
	if (!request->continue_pass || copy.job != job->id)
		reading_close();
	while (reading_is_copying())
		copy_slice();
	if (copy.failure != NULL)
		ReThrowError(copy.failure);

	open_part(job, request->cursor.part);
	if (reading->part == NULL || !read_part(source, job, later_jobs, *request, reply))
	{
		reply->at_end = true;
		reply->cursor.mark = NULL;
		reply->keys_done = request->key_count;
	}
	if (reply->at_end || !reply->is_pass)
		reading_close();
	else if (reply->began_pass)
		begin_copy(job);
	else
		end_transaction();

	/* The stream must get to the horizon, and it reads only flushed WAL. */
	XLogFlush(reply->horizon);
}

/* The stream may be waiting for the reply. */
#define LOCK_TIMEOUT "10ms"

static const Pipeline *pipeline = NULL;
static List *jobs = NIL;
static ChunkSource source;

typedef struct Exchange
{
	const SnapshotJob *job;
	ReaderRequest request;
	ReaderReply reply;
} Exchange;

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
}

static void
reply_in_words(ReaderReply *reply, ReplyKind kind, const char *text)
{
	*reply = (ReaderReply){kind, .text = bytes_of(text)};
}

static void
find_next_part(void *argument)
{
	Exchange *exchange = argument;
	const SnapshotJob *job = exchange->job;
	const TableSelection *selection = capture_require_selection(source.capture);
	SnapshotCursor *cursor = &exchange->reply.cursor;
	const char *writer;

	if (get_rel_name(job->table) == NULL ||
		!OidIsValid(
			publication_coverage(selection, job->table, table_ancestors(job->table)).topmost))
	{
		exchange->reply.kind = REPLY_UNCAPTURED;
		return;
	}

	*cursor = (SnapshotCursor){part_after(job, cursor->part), NULL, snapshot_cursor_total(cursor)};
	exchange->reply.at_end = !OidIsValid(cursor->part);
	if (!exchange->reply.at_end &&
		(writer = part_uncaptured_writer(job, cursor->part, selection->publication)) != NULL)
		reply_in_words(&exchange->reply, REPLY_BUSY,
					   psprintf("%s, which wrote to %s before its capture began, has yet to commit",
								writer, qualified_table_name(cursor->part)));
}

static void
save(void *argument)
{
	const ReaderRequest *request = &((Exchange *) argument)->request;

	crash_counter_set_position((uint64) request->job << 40 ^
						 snapshot_cursor_total(&request->cursor).read);
	snapshot_job_store_cursor(request->job, &request->cursor);
	if (request->state == JOB_FAILED)
		snapshot_job_store_failure(pipeline, request->job,
								   pnstrdup(request->text.data, request->text.length));
	else if (request->state == JOB_DONE || request->state == JOB_CANCELLED)
		snapshot_job_store_end(request->job, request->state);
}

/* Returns its index, or -1. Jobs are mostly asked for in order, so the search goes on from the
 * last. */
static int
find_job(int64 id)
{
	static int index = 0;

	for (int tries = list_length(jobs); tries > 0; tries--)
	{
		if (((SnapshotJob *) list_nth(jobs, index))->id == id)
			return index;
		index = (index + 1) % list_length(jobs);
	}
	return -1;
}

static void
answer(Exchange *exchange)
{
	const ReaderRequest *request = &exchange->request;
	int index;

	exchange->reply = (ReaderReply){REPLY_DONE, request->cursor};
	if (request->kind == REQUEST_HELLO)
		return;
	if ((index = find_job(request->job)) >= 0)
		exchange->job = list_nth(jobs, index);

	/* The worker is on its way out, for the change that removed the job. */
	if (exchange->job == NULL)
		reply_in_words(&exchange->reply, REPLY_BUSY, "the pipeline has been changed");
	else if (request->kind == REQUEST_ROWS || request->kind == REQUEST_KEYS)
		reading_answer(&source, exchange->job, (LaterJobs){jobs, index + 1}, request,
					   &exchange->reply);
	else
	{
		reading_close();
		process_run_transaction(request->kind == REQUEST_SAVE ? save : find_next_part, exchange);
	}
}

static void
reply_with_row(ReaderReply *reply, const Interruption *row, const ErrorData *error)
{
	StringInfoData text;

	initStringInfo(&text);
	appendBinaryStringInfo(&text, error->message, (int) strlen(error->message) + 1);
	appendBinaryStringInfo(&text, error->hint, (int) strlen(error->hint) + 1);
	*reply = (ReaderReply){REPLY_BLOCKED, .published_as = row->table, .blocked = row->event,
						   .text = {text.data, text.len}};
}

static void
reply_with_error(Exchange *exchange)
{
	bool may_quote_row = chunk_writer_was_interrupted() && reason_of_error() == REASON_NONE;
	Interruption row;
	ErrorData *error;
	bool row_is_at_fault;

	HOLD_INTERRUPTS();
	error = CopyErrorData();
	row_is_at_fault = chunk_writer_interrupted_event(&row) && unencodable_takes_blame(error);
	FlushErrorState();
	reading_abort();
	(void) errreason(REASON_NONE);
	RESUME_INTERRUPTS();

	if (row_is_at_fault)
		reply_with_row(&exchange->reply, &row, error);
	else if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
		reply_in_words(&exchange->reply, REPLY_BUSY,
					   "another transaction holds a lock that it needs");
	else if (error->sqlerrcode == ERRCODE_QUERY_CANCELED ||
			 ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_TRANSACTION_ROLLBACK)
		reply_in_words(&exchange->reply, REPLY_BUSY, "its reader was interrupted");
	else if (may_quote_row)
		reply_in_words(&exchange->reply, REPLY_FAILED,
					   psprintf("a row could not be %s (SQLSTATE %s)",
								exchange->job->condition ? "tested or read" : "read",
								unpack_sql_state(error->sqlerrcode)));
	else
		reply_in_words(&exchange->reply, REPLY_FAILED, error->message);
}

static void
answer_or_fail(Exchange *exchange)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		answer(exchange);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		reply_with_error(exchange);
	}
	PG_END_TRY();
}

static void
wait_for_worker(void)
{
	if (reading_is_copying())
		reading_copy_some();
	else
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, 0, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
	}

	/* There is no request to cancel. */
	QueryCancelPending = false;
	process_serve_interrupts();
}

/* A worker that has gone may have left a last request, so a failure here ends nothing. */
static void
send_reply(shm_mq_handle *queue, const ReaderReply *reply)
{
	int piece_count = reply->records.length > 0 ? 2 : 1;
	StringInfoData head;
	shm_mq_iovec pieces[2];

	/* Neither piece is in the memory of the pass, which may end before they are through. */
	initStringInfo(&head);
	message_pack_reply(&head, reply);
	pieces[0] = (shm_mq_iovec){head.data, head.len};
	pieces[1] = (shm_mq_iovec){reply->records.data, reply->records.length};
	while (shm_mq_sendv(queue, pieces, piece_count, true, true) == SHM_MQ_WOULD_BLOCK)
		wait_for_worker();
}

/* Null once the worker has let go. */
static Bytes
await_request(shm_mq_handle *queue)
{
	for (;;)
	{
		Size size;
		void *message;
		shm_mq_result result = shm_mq_receive(queue, &size, &message, true);

		if (result != SHM_MQ_WOULD_BLOCK)
			return result == SHM_MQ_SUCCESS ? (Bytes){message, (int) size} : BYTES_NULL;
		wait_for_worker();
	}
}

void
outbox_cdc_reader_main(Datum segment_handle)
{
	MemoryContext request_context =
		AllocSetContextCreate(TopMemoryContext, "outbox_cdc reader", ALLOCSET_DEFAULT_SIZES);
	dsm_segment *segment;
	ReaderSetup *setup;
	shm_mq_handle *requests;
	shm_mq_handle *replies;
	Bytes message;

	process_set_up_signals();
	MemoryContextSwitchTo(TopMemoryContext);
	if ((segment = dsm_attach(DatumGetUInt32(segment_handle))) == NULL)
		return;
	setup = dsm_segment_address(segment);
	shm_mq_set_receiver(reader_request_queue(setup), MyProc);
	shm_mq_set_sender(reader_reply_queue(setup), MyProc);
	requests = shm_mq_attach(reader_request_queue(setup), segment, NULL);
	replies = shm_mq_attach(reader_reply_queue(setup), segment, NULL);

	run_id_adopt(setup->run_id);
	process_connect(setup->database);
	MemoryContextSwitchTo(TopMemoryContext);
	process_run_transaction(read_configuration, setup);
	SetConfigOption("lock_timeout", LOCK_TIMEOUT, PGC_SUSET, PGC_S_OVERRIDE);
	pgstat_report_activity(STATE_RUNNING, "reading a snapshot");

	MemoryContextSwitchTo(request_context);
	while (pipeline != NULL && (message = await_request(requests)).data != NULL)
	{
		Exchange *exchange = palloc0(sizeof(Exchange));

		exchange->request = message_unpack_request(message);
		answer_or_fail(exchange);
		send_reply(replies, &exchange->reply);
		MemoryContextReset(request_context);
	}
	reading_close();
}
