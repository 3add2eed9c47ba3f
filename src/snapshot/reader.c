/*
 * reader.c
 *		The snapshot reader, from its start to its exit, which comes when its worker lets go.
 *
 * An error fails one request. It never reaches the log as it is, since it may quote a row.
 */
#include "postgres.h"

#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "encode/encode.h"
#include "encode/size_limit.h"
#include "shmem/crash_counter.h"
#include "shmem/process.h"
#include "snapshot/part.h"
#include "snapshot/reader.h"
#include "snapshot/reading.h"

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
	deaths_watch(pipeline->id, SCRATCH_READER, pipeline->revision);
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

	deaths_note_position((uint64) request->job << 40 ^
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
