/*
 * scheduler.c
 *		Decides what a worker asks of its snapshot reader, and acts on the replies.
 *
 * Jobs run one at a time and in order, except that one which waits for a lock lets the next go
 * ahead, and that small tables do not wait for Kafka one by one. One request is out at a time. The
 * reader reads a chunk while the worker enqueues the one before, and it exists only while there is
 * work for it.
 *
 * Any other request would end a full scan, so while the reader has one it is asked for nothing
 * else. Otherwise saves and key updates come before new rows, since the slot may be waiting for
 * them.
 *
 * The reader has one comparison at a time, and keeps its result until the job has ended. So a job
 * that has begun one lets only plain snapshots go ahead.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "kafka_client/publisher_conn.h"
#include "shmem/disk.h"
#include "shmem/process.h"
#include "worker/backfill/job_list.h"
#include "worker/backfill/scheduler.h"
#include "worker/core/commit_gate.h"
#include "worker/core/event_loop.h"

/* Back-pressure; see unacknowledged_limit(). */
#define BYTES_BESIDE_STREAM ((uint64) 2 * 1024 * 1024)
#define BYTES_ALONE ((uint64) 8 * 1024 * 1024)
#define STREAM_IS_QUIET_AFTER_MS 60000

/* Under exactly_once nothing is acknowledged until it is committed, so the limit is higher. */
#define UNCOMMITTED_BYTES ((size_t) 32 * 1024 * 1024)

/* A change waits for a reply for twice as long as the last chunk took, within these bounds. */
#define SHORTEST_TIMEOUT_MS 100
#define LONGEST_TIMEOUT_MS 10000

/* This many jobs may wait for Kafka together. Each change of the stream has to look at them all. */
#define MOST_OVERLAPPING_JOBS 48

#define SHORTEST_RETRY_MS 10
#define LONGEST_RETRY_MS 1000
#define REPORT_BUSY_AFTER_MS 2000

/* The latest request. */
static struct
{
	bool is_out; /* its reply has yet to come */
	uint64 number;
	RequestKind kind;
	Backfill *backfill; /* NULL if the reply is to be discarded */
	uint64 attempt;
	bool continues_full_scan;
	Instant sent_at;
} pending;

static RowErrorHandling row_errors;
static MemoryContext scratch;
static Backfill *last_read = NULL; /* the backfill for which rows were last read */
static bool none_sent = true;	   /* no job but an outbox's has sent a row */
static long timeout_ms = SHORTEST_TIMEOUT_MS;
static Instant next_launch = 0;
static Instant next_read = 0; /* under snapshot.max.rows.per.second */
static Instant wake_at;		  /* when scheduler_step() is due again */

static Instant stream_is_quiet_at = 0;
static Backfill *last_compared = NULL;

/* The catalog has no job that we lack while SharedPipeline.jobs_queued equals jobs_known. */
static uint32 jobs_known;
static uint32 jobs_requested; /* its value when REQUEST_JOBS was last sent */
static Instant next_jobs_request = 0;

static void
load_backfills(void *committed)
{
	jobs_known = pg_atomic_read_u32(&MyPipeline->jobs_queued);
	if (!job_list_load(committed))
		jobs_known--;
}

static bool
has_new_jobs(void)
{
	return jobs_known != pg_atomic_read_u32(&MyPipeline->jobs_queued);
}

/* Loads the jobs, given the cursors of the offset that the worker starts from. */
void
scheduler_start(const OffsetCursors *committed, RowErrorHandling handling)
{
	ListCell *cell;

	row_errors = handling;
	scratch = AllocSetContextCreate(TopMemoryContext, "outbox_cdc scheduler", ALLOCSET_SMALL_SIZES);
	process_run_transaction(load_backfills, unconstify(OffsetCursors *, committed));

	/* Later offsets will not name these cursors, so a failover must keep what has been stored. */
	if (committed->count > 0)
		commit_gate_wait_for_bookkeeping();

	foreach (cell, backfills)
	{
		const SnapshotJob *job = ((Backfill *) lfirst(cell))->job;

		none_sent &= job->is_outbox || snapshot_cursor_total(&job->cursor).sent == 0;
	}
}

/* Whether a time has come. If it has not, the next step is made due no later than then. */
static bool
has_come(Instant time)
{
	if (time <= instant_now())
		return true;
	wake_at = Min(wake_at, time);
	return false;
}

/* The backfill whose full scan the reader has open, or NULL. */
static Backfill *
open_full_scan(void)
{
	return last_read != NULL && backfill_has_open_full_scan(last_read) ? last_read : NULL;
}

static ReaderRequest
request_for(RequestKind kind, const Backfill *backfill)
{
	const SnapshotJob *job = backfill->job;
	ReaderRequest request = {kind,
							 job->id,
							 backfill->next,
							 .none_sent = none_sent,
							 .takes_unencoded = row_errors.takes_unencoded,
							 .limits = *row_errors.limits};

	if (kind == REQUEST_KEYS)
		request.keys = backfill_keys_to_read(backfill, &request.key_count);
	else if (kind == REQUEST_ROWS || kind == REQUEST_COMPARE)
		request.continues_full_scan = backfill_has_open_full_scan(backfill);
	else if (kind == REQUEST_SAVE)
	{
		request.cursor = job->cursor;
		request.state = job->state;
		request.found = backfill->found;
		request.error = bytes_of(job->error ? job->error : "");
		request.staged = backfill_cursors_to_stage(backfill, &request.last_staged_id);
	}
	return request;
}

/* Sends a request. Only REQUEST_HELLO and REQUEST_JOBS have no backfill. */
static void
ask(RequestKind kind, Backfill *backfill)
{
	ReaderRequest request = backfill ? request_for(kind, backfill) : (ReaderRequest){kind};

	Assert(MyWorker.stage == STAGE_EXITING ||
		   (!pending.is_out && (open_full_scan() == NULL || request.continues_full_scan)));
	pending.is_out = true;
	pending.number++;
	pending.kind = kind;
	pending.backfill = backfill;
	pending.attempt = backfill ? backfill->attempt : 0;
	pending.continues_full_scan = request.continues_full_scan;
	pending.sent_at = instant_now();
	if (kind == REQUEST_SAVE)
		backfill->needs_save = false;
	if (kind == REQUEST_JOBS)
		jobs_requested = pg_atomic_read_u32(&MyPipeline->jobs_queued);
	reader_conn_send_request(&request);
}

/* After REPLY_BUSY: asks again later, and the longer the job has waited the later. */
static void
put_off(Backfill *backfill, const char *why)
{
	int64 waited;

	backfill_lose_full_scan(backfill);
	if (backfill->busy_since == 0)
		backfill->busy_since = instant_now();
	waited = milliseconds_since(backfill->busy_since);
	backfill->not_before =
		milliseconds_from_now(Min(Max(waited / 2, SHORTEST_RETRY_MS), LONGEST_RETRY_MS));
	backfill->needs_save |= pending.kind == REQUEST_SAVE;
	if (waited >= REPORT_BUSY_AFTER_MS)
		worker_report_snapshot_wait(REASON_SNAPSHOT_BLOCKED,
									psprintf("a snapshot is waiting: %s", why),
									"It goes on by itself once that is over.");
}

/* After REPLY_FAILED. If it is saving that has failed, the job's failure cannot be saved either. */
static void
fail(Backfill *backfill, const char *error)
{
	const char *name = MyWorker.pipeline->name;

	if (pending.kind == REQUEST_SAVE)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not store the progress of a snapshot: %s", error));
	ereport(WARNING, errmsg("a snapshot of pipeline \"%s\" has failed: %s", name, error),
			errhint("%s", snapshot_failure_hint(name)), errhidecontext(true));
	backfill_stop(backfill, JOB_FAILED, error);
}

/* Keeps the measured rate and the limit on it, for a reply that has read some rows. */
static void
pace(Backfill *backfill, const ReaderReply *reply)
{
	int64 read_before = snapshot_cursor_total(&reply->cursor).read - reply->rows_read;

	/* The rate is measured from the first chunk, and anew if the leaf has been started again. */
	if (backfill->began == 0 || read_before != snapshot_cursor_total(&backfill->next).read)
	{
		backfill->began = pending.sent_at;
		backfill->read_when_began = read_before;
	}
	if (reply->rows_per_second > 0)
		next_read = pending.sent_at + reply->rows_read * USECS_PER_SEC / reply->rows_per_second;
}

static void
take_rows(Backfill *backfill, Chunk *chunk)
{
	pace(backfill, &chunk->reply);
	none_sent &= backfill->job->is_outbox || chunk->reply.rows_sent == 0;
	last_read = backfill;
	backfill_hold_rows(backfill, chunk);
}

static void
take_comparison(Backfill *backfill, Chunk *chunk)
{
	pace(backfill, &chunk->reply);
	last_read = last_compared = backfill;
	backfill_take_comparison(backfill, chunk);
}

/* The catalog may be locked, or its disk full. The jobs wait until that is over. */
static void
take_jobs(Bytes message)
{
	ReaderReply reply = message_unpack_reply(message);

	if (reply.kind != REPLY_DONE)
	{
		next_jobs_request = milliseconds_from_now(LONGEST_RETRY_MS);
		return;
	}
	jobs_known = jobs_requested;
	job_list_update(reply.text);
}

/* Whether a cdc_wait() could end now. It counts all jobs, so it is not woken for each of them. */
static bool
may_end_waits(void)
{
	const SnapshotJob *last = backfills ? ((Backfill *) llast(backfills))->job : NULL;

	return last == NULL || last->state != JOB_PENDING || last->cause == CAUSE_REPAIR;
}

static void
act_on_reply(Backfill *backfill, Bytes message)
{
	ReaderReply reply = message_unpack_reply(message);

	if (reply.kind != REPLY_BUSY && backfill->busy_since != 0)
	{
		backfill->busy_since = 0;
		worker_report_snapshot_wait(REASON_NONE, NULL, NULL);
	}
	if (reply.kind == REPLY_BUSY)
		put_off(backfill, pnstrdup(reply.text.data, reply.text.length));
	else if (reply.kind == REPLY_FAILED)
		fail(backfill, pnstrdup(reply.text.data, reply.text.length));
	else if (reply.kind == REPLY_BLOCKED)
		row_errors.raise_for(&reply);
	else if (reply.kind == REPLY_UNCAPTURED)
		backfill_stop(backfill, JOB_CANCELLED, NULL);
	else if (reply.kind == REPLY_OTHER_KEY)
		backfill_rescan(backfill);
	else if (pending.kind == REQUEST_NEXT_LEAF)
	{
		backfill->is_brief = reply.is_brief;
		backfill_enter_leaf(backfill, &reply.cursor);
	}
	else if (pending.kind == REQUEST_ROWS)
		take_rows(backfill, chunk_create(message, row_errors.set_aside));
	else if (pending.kind == REQUEST_COMPARE)
		take_comparison(backfill, chunk_create(message, row_errors.set_aside));
	else if (pending.kind == REQUEST_KEYS)
		backfill_hold_updated_rows(backfill, chunk_create(message, row_errors.set_aside));
	else
	{
		backfill_note_saved(backfill, reply.cursor.id);
		if (may_end_waits())
			ConditionVariableBroadcast(&shared->progress);
	}
}

/* Acts on the reply to the pending request, if it has come and is still wanted. */
static void
receive(void)
{
	Bytes message = reader_conn_is_open() ? reader_conn_receive_reply() : BYTES_NULL;

	if (message.data == NULL)
		return;
	pending.is_out = false;
	if (pending.kind == REQUEST_ROWS || pending.kind == REQUEST_KEYS)
		timeout_ms = Min(Max(2 * milliseconds_since(pending.sent_at), SHORTEST_TIMEOUT_MS),
						 LONGEST_TIMEOUT_MS);
	if (pending.kind == REQUEST_JOBS)
		take_jobs(message);
	else if (pending.backfill != NULL && pending.attempt == pending.backfill->attempt)
		act_on_reply(pending.backfill, message);
}

/* The stream is about to send a transaction. */
void
scheduler_note_transaction(void)
{
	if (backfills != NIL)
		stream_is_quiet_at = milliseconds_from_now(STREAM_IS_QUIET_AFTER_MS);
}

/*
 * No more is read while this much awaits Kafka. Live changes queue behind those rows, so the limit
 * is low while there are any, although the reader then often waits for the broker. Far brokers get
 * larger batches, and there is always room for two of those.
 */
static uint64
unacknowledged_limit(void)
{
	uint64 bytes = Min(BYTES_ALONE, (uint64) MyWorker.options->max_queue_bytes / 2);

	if (bytes < BYTES_BESIDE_STREAM || instant_now() < stream_is_quiet_at)
		bytes = BYTES_BESIDE_STREAM;
	return Max(bytes, 2 * publisher->batch_size);
}

/* Under exactly_once a full scan is committed only at its end, so it cannot wait for that. */
static bool
may_read(const Backfill *backfill)
{
	if (!backfill_may_hold_more(backfill))
		return false;
	if (!worker_is_exactly_once())
		return backfill_note_acknowledgements() < unacknowledged_limit();
	return backfill_owes_full_scan(backfill) ||
		   backfill_note_acknowledgements() < UNCOMMITTED_BYTES;
}

/* Whether Kafka has all of the stream that a comparison's next step must find there. */
static bool
stream_is_delivered(Backfill *backfill)
{
	if (backfill->awaited_lsn > MyWorker.decoded.lsn)
		return false;
	if (backfill->awaited_lsn != InvalidXLogRecPtr)
		backfill->awaited_records = publisher_records_enqueued();
	backfill->awaited_lsn = InvalidXLogRecPtr;
	return publisher->records_delivered >= backfill->awaited_records;
}

/* Asks for whatever takes a pending job further, if that can be done now. */
static void
ask_to_go_on(Backfill *backfill, bool is_urgent)
{
	/* Reading can log hint bits, so it is put off when the disk is full, if it can be. */
	bool is_put_off = disk_refuses_writes() && !backfill_has_open_full_scan(backfill);

	if (backfill_is_reading(backfill) || backfill->state == BACKFILL_COMPARING)
	{
		if (stream_is_delivered(backfill) && may_read(backfill) &&
			(is_urgent || (!is_put_off && has_come(next_read))))
			ask(backfill_is_reading(backfill) ? REQUEST_ROWS : REQUEST_COMPARE, backfill);
	}
	else if (backfill->held != NIL || backfill->unacknowledged > 0 || backfill->key_updates != NIL)
		return;
	else if (backfill->state != BACKFILL_COMPARED)
		ask(REQUEST_NEXT_LEAF, backfill);
	else
	{
		backfill_end_comparison(backfill);
		wake_at = 0;
	}
}

/* Asks for a save or for the rows of key updates, if any job is due one. Returns whether it has. */
static bool
ask_for_upkeep(void)
{
	ListCell *cell;

	foreach (cell, backfills_under_way)
	{
		Backfill *backfill = lfirst(cell);
		bool has_keys = backfill->key_updates_read < list_length(backfill->key_updates);

		if ((!backfill->needs_save && !has_keys) || !has_come(backfill->not_before))
			continue;
		if (backfill->needs_save && has_come(backfill->save_at))
			ask(REQUEST_SAVE, backfill);
		else if (has_keys && may_read(backfill))
			ask(REQUEST_KEYS, backfill);
		if (pending.is_out)
			return true;
	}
	return false;
}

static bool
may_have_turn(const Backfill *backfill)
{
	return backfill->job->state == JOB_PENDING && has_come(backfill->not_before) &&
		   (backfill->job->task == TASK_SEND || last_compared == NULL ||
			last_compared == backfill || last_compared->job->state != JOB_PENDING);
}

/* Whether a small table has been enqueued whole, so that the next job's rows would follow it. */
static bool
only_awaits_kafka(const Backfill *backfill)
{
	return backfill->is_brief && backfill->job->task == TASK_SEND &&
		   (backfill->state == BACKFILL_DRAINING ||
			backfill->state == BACKFILL_DRAINING_FULL_SCAN) &&
		   backfill->held == NIL && backfill->key_updates == NIL && backfill->unacknowledged > 0;
}

/*
 * Whether a job may go on before Kafka has the earlier ones. A large table may not, since its full
 * scan would keep them from being saved. A comparison must find their rows in the topic.
 */
static bool
may_overlap(const Backfill *backfill)
{
	return backfill->job->task == TASK_SEND &&
		   (backfill->state == BACKFILL_NEW || backfill->is_brief);
}

/* The backfill whose turn it is, or NULL. */
static Backfill *
next_in_turn(void)
{
	int awaiting = 0;
	ListCell *cell;

	foreach (cell, backfills)
	{
		Backfill *backfill = lfirst(cell);

		if (!may_have_turn(backfill))
			continue;
		if (!only_awaits_kafka(backfill))
			return awaiting == 0 || may_overlap(backfill) ? backfill : NULL;
		if (++awaiting == MOST_OVERLAPPING_JOBS)
			break;
	}
	return NULL;
}

static void
ask_next(Backfill *urgent)
{
	Backfill *chosen = open_full_scan();

	if (chosen == NULL && ask_for_upkeep())
		return;
	if (chosen == NULL && has_new_jobs() && has_come(next_jobs_request))
	{
		ask(REQUEST_JOBS, NULL);
		return;
	}
	if (chosen == NULL && urgent != NULL && urgent->job->state == JOB_PENDING)
		chosen = urgent;
	if (chosen == NULL)
		chosen = next_in_turn();
	if (chosen != NULL && has_come(chosen->not_before))
		ask_to_go_on(chosen, chosen == urgent);
}

/* A paused job needs the reader too, for the rows of its key updates. */
static bool
has_work(void)
{
	ListCell *cell;

	foreach (cell, backfills)
	{
		const Backfill *backfill = lfirst(cell);

		if (backfill->job->state == JOB_PENDING || backfill->needs_save ||
			backfill->key_updates != NIL)
			return true;
	}
	return has_new_jobs();
}

static void
launch_reader(void)
{
	if (!shared_worker_is_wanted() && reader_conn_open(MyWorker.pipeline))
	{
		worker_report_snapshot_wait(REASON_NONE, NULL, NULL);
		ask(REQUEST_HELLO, NULL);
		return;
	}
	worker_report_snapshot_wait(REASON_NO_FREE_WORKER,
								"no background worker is free to read a snapshot",
								NO_FREE_WORKER_HINT);
	next_launch = milliseconds_from_now(LONGEST_RETRY_MS);
}

/* Starts the reader, gives it a request or lets it go, unless it has a request already. */
static void
keep_reader_busy(Backfill *urgent)
{
	if (pending.is_out)
		return;

	/*
	 * If another pipeline finds no background worker for its stream, the reader makes way. That
	 * pipeline's slot would otherwise retain WAL for as long as this snapshot takes.
	 */
	if (reader_conn_is_open() && shared_worker_is_wanted())
	{
		if (last_read != NULL)
			backfill_lose_full_scan(last_read);
		reader_conn_close();
	}

	if (!has_work())
		reader_conn_close();
	else if (reader_conn_is_open())
		ask_next(urgent);
	else if (has_come(next_launch))
		launch_reader();
}

/*
 * Enqueues one chunk whose high watermark the stream has reached, and returns whether there was
 * one. An outbox's rows never change, so its chunks need not wait for the stream.
 */
static bool
enqueue_due_chunk(const Backfill *urgent)
{
	ListCell *cell;

	foreach (cell, backfills_under_way)
	{
		Backfill *backfill = lfirst(cell);
		const Chunk *chunk = backfill->held ? linitial(backfill->held) : NULL;

		if (chunk != NULL && !chunk_awaits_staging(chunk) &&
			(backfill == urgent || backfill->job->is_outbox ||
			 chunk->reply.snapshot.high_watermark <= MyWorker.decoded.lsn))
		{
			backfill_enqueue_chunk(backfill);
			return true;
		}
	}
	return false;
}

/*
 * Moves the backfills on as far as they can go without waiting for the reader, and returns in how
 * many milliseconds it should be called again.
 *
 * "urgent" is NULL, or a backfill for whose full scan a change is waiting. That scan's chunks are
 * enqueued wherever the stream is, and with no limit on their rate.
 */
long
scheduler_step(Backfill *urgent)
{
	uint64 attempt = urgent ? urgent->attempt : 0;
	MemoryContext previous;

	Assert(MyWorker.stage == STAGE_RESENDING || MyWorker.stage == STAGE_STREAMING);
	if (backfills == NIL && !reader_conn_is_open() && !has_new_jobs())
		return EVENT_LOOP_IDLE_MS;

	previous = MemoryContextSwitchTo(scratch);
	wake_at = milliseconds_from_now(EVENT_LOOP_IDLE_MS);
	receive();

	/* A full scan that has begun again may show the waiting change, and must then follow it. */
	if (urgent != NULL && urgent->attempt != attempt)
		urgent = NULL;
	(void) backfill_note_acknowledgements();
	keep_reader_busy(urgent);

	/* Another chunk may be due, or there may now be room to read one. */
	if (enqueue_due_chunk(urgent))
		wake_at = 0;
	MemoryContextSwitchTo(previous);
	MemoryContextReset(scratch);
	return milliseconds_until(wake_at);
}

/* How many requests have been sent so far. */
uint64
scheduler_request_count(void)
{
	return pending.number;
}

/* Waits for a wake-up, or returns false if the pending request has timed out. */
static bool
wait_for_reader(void)
{
	long remaining_ms = milliseconds_until(pending.sent_at + timeout_ms * 1000);

	if (remaining_ms > 0)
		event_loop_wait(Min(remaining_ms, EVENT_LOOP_IDLE_MS));
	return remaining_ms > 0;
}

/*
 * If the reader is reading a chunk for this backfill, and was asked by one of the first so many
 * requests, waits for that chunk. If it takes too long, it will be discarded and read again, which
 * serves the caller as well. The later chunks of a full scan are not waited for, because their
 * snapshot is known already.
 */
void
scheduler_await_rows(const Backfill *backfill, uint64 request_count)
{
	if (!pending.is_out || pending.backfill != backfill || pending.number > request_count ||
		(pending.kind != REQUEST_ROWS && pending.kind != REQUEST_KEYS) ||
		pending.continues_full_scan)
		return;

	for (event_loop_flush(), receive(); pending.is_out; receive())
		if (!wait_for_reader())
		{
			pending.backfill = NULL;
			return;
		}
}

/*
 * Has the cursors of the held chunks staged now, and waits for that. It gives up if the reader is
 * slow or cannot do it, since the stream must not depend on the reader.
 */
void
scheduler_await_staging(Backfill *backfill)
{
	while (backfill_awaits_staging(backfill))
	{
		if (!pending.is_out)
		{
			if (!reader_conn_is_open() || open_full_scan() != NULL ||
				!has_come(backfill->not_before))
				return;
			ask(REQUEST_SAVE, backfill);
		}
		receive();
		if (pending.is_out && !wait_for_reader())
			return;
	}
}

/* For a worker that is exiting: has the reader save what it can, and lets it go. */
void
scheduler_finish(void)
{
	ListCell *cell;

	(void) backfill_note_acknowledgements();
	foreach (cell, backfills)
		if (reader_conn_is_open() && ((Backfill *) lfirst(cell))->needs_save)
			ask(REQUEST_SAVE, lfirst(cell));
	reader_conn_finish();
}
