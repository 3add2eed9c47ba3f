/*
 * reader.c
 *		The snapshot reader: a background worker that reads rows and stores cursors for a
 *		pipeline's worker, which can run no query while it decodes.
 *
 * The reader answers one request at a time, and exits when its worker closes the connection.
 * worker/backfill/README.md explains what the worker does with the replies.
 *
 * An error fails only the request that raised it. It is never logged as it is, since it may quote
 * a row.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/problem.h"
#include "catalog/snapshot_queue.h"
#include "common/row_key.h"
#include "encode/server_text.h"
#include "encode/size_limit.h"
#include "shmem/crash_counter.h"
#include "shmem/process.h"
#include "snapshot/chunk_reader.h"
#include "snapshot/comparison.h"
#include "snapshot/leaf_table.h"
#include "snapshot/reader.h"

/* This is short because the stream may be waiting for the reply. */
#define LOCK_TIMEOUT "10ms"

static const Pipeline *pipeline = NULL;
static ChunkSource source;
static MemoryContext jobs_context;

/* The request in hand, its job, and the reply to it. */
static ReaderRequest request;
static const SnapshotJob *job;
static ReaderReply reply;

static void
read_jobs(void)
{
	MemoryContext previous = MemoryContextSwitchTo(jobs_context);

	source.jobs = NIL;
	source.job_index = 0;
	MemoryContextReset(jobs_context);
	source.jobs = snapshot_job_list(pipeline);
	MemoryContextSwitchTo(previous);
}

/* Leaves "pipeline" NULL if it has been dropped. */
static void
read_configuration(void *argument)
{
	const ReaderSetup *setup = argument;
	Capture *capture;

	pipeline = pipeline_find(NameStr(setup->pipeline_name));
	if (pipeline == NULL || strcmp(pipeline->id, setup->pipeline_id) != 0)
	{
		pipeline = NULL;
		return;
	}
	crash_counter_start(pipeline->id, SCRATCH_READER, pipeline->revision);
	capture = capture_for_pipeline(pipeline);
	capture_add_filter_columns(capture);
	source = (ChunkSource){pipeline, capture, get_database_name(MyDatabaseId)};
	read_jobs();
	encode_pin_settings_for_process();
	size_limit_set_for_process(source.capture->options);
	leaf_table_use_capture(source.capture);
}

/* Answers REQUEST_JOBS. */
static void
list_jobs(void *unused)
{
	StringInfoData packed;
	ListCell *cell;

	snapshot_queue_take_up(pipeline);
	read_jobs();
	initStringInfo(&packed);
	foreach (cell, source.jobs)
		if (!snapshot_job_is_finished(lfirst(cell)))
			message_put_job(&packed, lfirst(cell));
	reply.text = (Bytes){packed.data, packed.len};
}

/* Answers REQUEST_NEXT_LEAF. */
static void
find_next_leaf(void *unused)
{
	Oid leaf;

	if (!leaf_table_job_is_captured(job, source.capture))
	{
		reply.kind = REPLY_UNCAPTURED;
		return;
	}

	if (!OidIsValid(request.cursor.leaf) && job->task == TASK_SEND &&
		reply_if_busy(&reply, problem_overlapping_writer(pipeline, job->table)))
		return;

	leaf = leaf_table_after(job, request.cursor.leaf);
	reply.cursor = (SnapshotCursor){.leaf = leaf, .before = snapshot_cursor_total(&request.cursor)};
	reply.at_end = !OidIsValid(leaf);
	if (reply.at_end || reply_if_busy(&reply, leaf_table_awaited_writer(job, leaf, source.capture)))
		return;
	reply.is_brief = !OidIsValid(leaf_table_after(job, leaf)) && leaf_table_is_small(leaf);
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
	if (request.state == JOB_DONE)
		verification_store(pipeline, job, &request.found);
}

/* Jobs are mostly asked for near the last one, so the search goes outwards from there. */
static const SnapshotJob *
find_job(int64 id)
{
	int count = list_length(source.jobs);

	for (int step = 1; step <= count; step++)
	{
		if (chunk_source_job(&source)->id == id)
			return chunk_source_job(&source);
		source.job_index = (source.job_index + (step % 2 ? step : count - step)) % count;
	}
	return NULL;
}

static void
answer_in_transaction(void (*work)(void *))
{
	chunk_reader_end();
	process_run_transaction(work, NULL);
}

static void
answer(void)
{
	reply = (ReaderReply){REPLY_DONE, request.cursor};
	if (request.kind == REQUEST_HELLO)
		return;
	if (request.kind == REQUEST_JOBS)
		answer_in_transaction(list_jobs);

	/* A job is missing only after a change to the pipeline, for which the worker will exit. */
	else if ((job = find_job(request.job)) == NULL)
		reply = reply_in_words(REPLY_BUSY, "the pipeline has been changed");
	else if (request.kind == REQUEST_COMPARE)
		comparison_step(&source, &request, &reply);
	else if (request.kind == REQUEST_ROWS || request.kind == REQUEST_KEYS)
	{
		source.is_wanted = request.kind == REQUEST_ROWS ? comparison_row_filter(job->id) : NULL;
		(void) chunk_reader_read(&source, &request, &reply);
	}
	else
	{
		if (request.kind == REQUEST_SAVE && request.state != JOB_PENDING)
			comparison_forget(job->id);
		answer_in_transaction(request.kind == REQUEST_SAVE ? save : find_next_leaf);
	}

	/* The stream must reach the high watermark, and it reads only WAL that has been flushed. */
	XLogFlush(reply.snapshot.high_watermark);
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
	chunk_reader_abort();

	/* The choice of rows may ask the registry, through a topic reader whose failure is final. */
	if (request.kind == REQUEST_COMPARE
			? error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE
			: ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_CONNECTION_EXCEPTION)
		comparison_forget(request.job);
	(void) errreason(REASON_NONE);
	RESUME_INTERRUPTS();

	/* Nobody is waiting for a repair's rows, so one fails its job instead of stopping the stream.
	 */
	if (row_is_at_fault && !snapshot_job_is_for_drift(job))
	{
		StringInfoData text;

		initStringInfo(&text);
		appendBinaryStringInfo(&text, error->message, (int) strlen(error->message) + 1);
		appendBinaryStringInfo(&text, error->hint, (int) strlen(error->hint) + 1);
		reply = (ReaderReply){REPLY_BLOCKED, .published_as = row.table, .blocked = row.event,
							  .text = {text.data, text.len}, .records = row_key_noted()};
	}
	else if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
		reply = reply_in_words(REPLY_BUSY, "another transaction holds a lock that it needs");
	else if (error->sqlerrcode == ERRCODE_QUERY_CANCELED ||
			 ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_TRANSACTION_ROLLBACK)
		reply = reply_in_words(REPLY_BUSY, "its reader was interrupted");
	else if (ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_CONNECTION_EXCEPTION &&
			 !may_quote_row)
		reply = reply_in_words(REPLY_BUSY, error->message);
	else if (may_quote_row && !row_is_at_fault)
		reply = reply_in_words(REPLY_FAILED, psprintf("a row could not be %s (SQLSTATE %s)",
													  job->condition ? "tested or read" : "read",
													  unpack_sql_state(error->sqlerrcode)));
	else
		reply = reply_in_words(REPLY_FAILED, error->message);
}

/* While a full scan has its transaction open, the reader copies rows instead of waiting. */
static void
wait_for_worker(void)
{
	if (!chunk_reader_copy_ahead())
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

	jobs_context = AllocSetContextCreate(TopMemoryContext, "outbox_cdc jobs", ALLOCSET_SMALL_SIZES);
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
	chunk_reader_end();
	comparison_forget(ANY_JOB);
}
