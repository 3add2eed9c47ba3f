/*
 * scheduler.c
 *		Decides what a worker asks of its snapshot reader, and acts on the replies.
 *
 * Jobs run one at a time, in order; one that is held up by a lock lets the next go ahead. The
 * reader reads a chunk while the one before is being put, and exists only while there is work.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "shmem/disk.h"
#include "shmem/process.h"
#include "snapshot/reader_conn.h"
#include "worker/backfill/cursor_seal.h"
#include "worker/backfill/scheduler.h"
#include "worker/core/commit_gate.h"
#include "worker/core/event_loop.h"
#include "worker/core/state.h"
#include "worker/errors/poison.h"
#include "worker/position/delivery.h"

#define HELD_CHUNKS 2

/* Live changes queue behind this much. */
#define UNACKNOWLEDGED_BYTES ((size_t) 2 * 1024 * 1024)

/* Under exactly_once it is only acknowledged when it is committed, and a pass only at its end. */
#define UNCOMMITTED_BYTES ((size_t) 32 * 1024 * 1024)

#define SHORTEST_PATIENCE_MS 100
#define LONGEST_PATIENCE_MS 10000
#define SHORTEST_RETRY_MS 10
#define LONGEST_RETRY_MS 1000
#define REPORT_BUSY_AFTER_MS 2000

/* The request that is out. */
static struct
{
	bool is_out;
	uint64 number;
	RequestKind kind;
	Backfill *backfill; /* NULL if the reply is of no use */
	uint64 attempt;
	bool continues_pass;
	Instant sent_at;
} question;

static const Pipeline *running;
static MemoryContext scratch;
static Backfill *open_pass = NULL; /* any other request would end it */
static bool none_sent = true;
static Instant next_launch = 0;
static Instant next_read = 0;
static long patience_ms = SHORTEST_PATIENCE_MS;
static Instant wake_at;

static void
write_cursors(SealedCursors *cursors)
{
	if (backfill_take_news_of_cursors())
		cursors_seal(cursors);
}

void
scheduler_load(const Pipeline *pipeline)
{
	static const BackfillCallbacks callbacks = {backfill_slot_limit, backfill_boundary_state,
												write_cursors, backfill_allow_repeats};
	List *jobs = snapshot_job_list(pipeline);
	ListCell *cell;

	running = pipeline;
	delivery_register_backfills(&callbacks);
	scratch = AllocSetContextCreate(TopMemoryContext, "outbox_cdc schedule", ALLOCSET_SMALL_SIZES);
	foreach (cell, jobs)
	{
		SnapshotJob *job = lfirst(cell);

		/* One with no cursor is from a change that is about to end this worker. */
		if (snapshot_job_is_finished(job) || job->streamed_from == 0)
			continue;
		backfill_add(job);
		none_sent &= job->is_outbox || snapshot_cursor_total(&job->cursor).sent == 0;
	}
}

uint64
scheduler_request_count(void)
{
	return question.number;
}

static bool
has_come(Instant time)
{
	if (time <= instant_now())
		return true;
	wake_at = Min(wake_at, time);
	return false;
}

static ReaderRequest
request_for(RequestKind kind, const Backfill *backfill)
{
	const SnapshotJob *job = backfill->job;
	ReaderRequest request = {kind, job->id, backfill->next, .none_sent = none_sent,
							 .takes_unencoded = poison_catches_unencodable()};

	if (kind == REQUEST_KEYS)
		request.text = moves_next_keys(&backfill->moves, &request.key_count);
	else if (kind == REQUEST_ROWS)
		request.continue_pass = open_pass == backfill;
	else if (kind == REQUEST_SAVE)
	{
		request.cursor = job->cursor;
		request.state = job->state;
		request.text = bytes_of(job->error ? job->error : "");
	}
	return request;
}

static void
ask(RequestKind kind, Backfill *backfill)
{
	ReaderRequest request = backfill ? request_for(kind, backfill) : (ReaderRequest){kind};

	question.is_out = true;
	question.number++;
	question.kind = kind;
	question.backfill = backfill;
	question.attempt = backfill ? backfill->attempt : 0;
	question.continues_pass = request.continue_pass;
	question.sent_at = instant_now();
	if (kind == REQUEST_SAVE)
		backfill->unsaved = false;
	reader_link_send(&request);
}

static void
put_off(Backfill *backfill, const char *why)
{
	int64 waited;

	backfill_lose_pass(backfill);
	if (backfill->busy_since == 0)
		backfill->busy_since = instant_now();
	waited = milliseconds_since(backfill->busy_since);
	backfill->not_before =
		milliseconds_from_now(Min(Max(waited / 2, SHORTEST_RETRY_MS), LONGEST_RETRY_MS));
	backfill->unsaved |= question.kind == REQUEST_SAVE;
	if (waited >= REPORT_BUSY_AFTER_MS)
		worker_report_snapshot_wait(REASON_SNAPSHOT_BLOCKED,
									  psprintf("a snapshot is waiting: %s", why),
									  "It goes on by itself once that transaction has ended.");
}

static void
fail(Backfill *backfill, const char *error)
{
	if (question.kind == REQUEST_SAVE)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not store the progress of a snapshot: %s", error));
	ereport(WARNING, errmsg("a snapshot of pipeline \"%s\" has failed: %s", running->name, error),
			errhint("%s", snapshot_failure_hint(running->name)), errhidecontext(true));
	backfill_stop(backfill, JOB_FAILED, error);
}

static void
take_rows(Backfill *backfill, Bytes message)
{
	Chunk *chunk = chunk_create(message);
	const ReaderReply *reply = &chunk->reply;

	if (question.kind == REQUEST_KEYS)
	{
		backfill_hold_moved(backfill, chunk);
		return;
	}
	if (backfill->began == 0 || snapshot_cursor_total(&reply->cursor).read - reply->rows_read !=
									snapshot_cursor_total(&backfill->next).read)
	{
		backfill->began = question.sent_at;
		backfill->read_when_began = snapshot_cursor_total(&reply->cursor).read - reply->rows_read;
	}
	if (reply->rows_per_second > 0)
		next_read = question.sent_at + reply->rows_read * USECS_PER_SEC / reply->rows_per_second;
	none_sent &= backfill->job->is_outbox || reply->rows_sent == 0;
	open_pass = reply->is_pass && !reply->at_end ? backfill : NULL;
	backfill_hold_rows(backfill, chunk, message);
}

static void
note_saved(Backfill *backfill)
{
	/* From here on the offset may count on the stored cursor. */
	if (backfill->rescan_since.lsn != InvalidXLogRecPtr || worker_is_exactly_once())
		commit_gate_wait_for_bookkeeping();
	backfill_note_saved(backfill);
	if (snapshot_job_is_finished(backfill->job))
		backfill_remove(backfill);
	ConditionVariableBroadcast(&shared->progress);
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
		poison_raise_for_row(&reply);
	else if (reply.kind == REPLY_UNCAPTURED)
		backfill_stop(backfill, JOB_CANCELLED, NULL);
	else if (reply.kind == REPLY_OTHER_KEY)
		backfill_rescan(backfill);
	else if (question.kind == REQUEST_NEXT_PART)
		backfill_enter_part(backfill, &reply.cursor);
	else if (question.kind == REQUEST_SAVE)
		note_saved(backfill);
	else
		take_rows(backfill, message);
}

static void
receive(void)
{
	Bytes message = reader_link_is_open() ? reader_link_receive() : BYTES_NULL;
	Backfill *backfill = question.backfill;

	if (message.data == NULL)
		return;
	question.is_out = false;
	open_pass = NULL;
	if (question.kind == REQUEST_ROWS || question.kind == REQUEST_KEYS)
		patience_ms = Min(Max(2 * milliseconds_since(question.sent_at), SHORTEST_PATIENCE_MS),
						  LONGEST_PATIENCE_MS);
	if (backfill != NULL && question.attempt == backfill->attempt)
		act_on_reply(backfill, message);
}

static bool
may_read(const Backfill *backfill)
{
	if (list_length(backfill->held) >= HELD_CHUNKS)
		return false;
	if (!worker_is_exactly_once())
		return backfill_note_acknowledgements() < UNACKNOWLEDGED_BYTES;
	return backfill->pass != NULL || backfill_note_acknowledgements() < UNCOMMITTED_BYTES;
}

static void
ask_to_go_on(Backfill *backfill, bool is_urgent)
{
	if (OidIsValid(backfill->next.part) && !backfill->part_is_read)
	{
		/* Reading can log hint bits, so at the edge of the disk it is put off if it can be. */
		bool is_put_off = disk_refuses_writes() && backfill->pass == NULL;

		if (may_read(backfill) && (is_urgent || (!is_put_off && has_come(next_read))))
			ask(REQUEST_ROWS, backfill);
	}
	else if (backfill->held == NIL && backfill->unacknowledged == 0 && backfill->moves.list == NIL)
		ask(REQUEST_NEXT_PART, backfill);
}

/* What the slot may be waiting for comes first. Returns whether it has asked. */
static bool
ask_for_upkeep(void)
{
	ListCell *cell;

	foreach (cell, backfills_under_way)
	{
		Backfill *backfill = lfirst(cell);
		bool has_moves = backfill->moves.asked < list_length(backfill->moves.list);

		if ((!backfill->unsaved && !has_moves) || !has_come(backfill->not_before))
			continue;
		if (backfill->unsaved && has_come(backfill->save_at))
			ask(REQUEST_SAVE, backfill);
		else if (has_moves && may_read(backfill))
			ask(REQUEST_KEYS, backfill);
		if (question.is_out)
			return true;
	}
	return false;
}

static void
ask_next(Backfill *urgent)
{
	Backfill *chosen = open_pass;
	ListCell *cell;

	if (chosen == NULL && ask_for_upkeep())
		return;
	if (chosen == NULL && urgent != NULL && urgent->job->state == JOB_PENDING)
		chosen = urgent;
	foreach (cell, backfills)
	{
		Backfill *backfill = lfirst(cell);

		if (chosen != NULL)
			break;
		if (backfill->job->state == JOB_PENDING && has_come(backfill->not_before))
			chosen = backfill;
	}
	if (chosen != NULL && has_come(chosen->not_before))
		ask_to_go_on(chosen, chosen == urgent);
}

static bool
has_work(void)
{
	ListCell *cell;

	foreach (cell, backfills)
	{
		const Backfill *backfill = lfirst(cell);

		if (backfill->job->state == JOB_PENDING || backfill->unsaved || backfill->moves.list != NIL)
			return true;
	}
	return false;
}

static void
launch_reader(void)
{
	if (!shared_worker_is_wanted() && reader_link_open(running))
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

/* Another pipeline's slot would retain WAL for as long as this snapshot takes. */
static void
give_reader_up(void)
{
	if (open_pass != NULL)
		backfill_lose_pass(open_pass);
	open_pass = NULL;
	reader_link_close();
}

static void
keep_reader_busy(Backfill *urgent)
{
	if (question.is_out)
		return;
	if (reader_link_is_open() && shared_worker_is_wanted())
		give_reader_up();
	if (!has_work())
		reader_link_close();
	else if (reader_link_is_open())
		ask_next(urgent);
	else if (has_come(next_launch))
		launch_reader();
}

/* An outbox's rows never change, so they need not wait for the stream. */
static bool
put_due_chunk(const Backfill *urgent)
{
	ListCell *cell;

	foreach (cell, backfills_under_way)
	{
		Backfill *backfill = lfirst(cell);
		const Chunk *chunk = backfill->held ? linitial(backfill->held) : NULL;

		if (chunk != NULL && (backfill == urgent || backfill->job->is_outbox ||
							  chunk->reply.horizon <= MyWorker.decoded.lsn))
		{
			backfill_put_chunk(backfill);
			return true;
		}
	}
	return false;
}

long
scheduler_step(Backfill *urgent)
{
	uint64 attempt = urgent ? urgent->attempt : 0;
	MemoryContext previous;

	if (backfills == NIL && !reader_link_is_open())
		return EVENT_LOOP_IDLE_MS;

	previous = MemoryContextSwitchTo(scratch);
	wake_at = milliseconds_from_now(EVENT_LOOP_IDLE_MS);
	receive();

	/* A pass that has begun again may show the change that is waiting, and later ones. */
	if (urgent != NULL && urgent->attempt != attempt)
		urgent = NULL;
	(void) backfill_note_acknowledgements();
	keep_reader_busy(urgent);

	/* Putting may have consumed the reader's wake-up. */
	if (put_due_chunk(urgent))
		wake_at = 0;
	MemoryContextSwitchTo(previous);
	MemoryContextReset(scratch);
	return milliseconds_until(wake_at);
}

void
scheduler_await_rows(const Backfill *backfill, uint64 request_count)
{
	Instant deadline = question.sent_at + patience_ms * 1000;

	if (!question.is_out || question.backfill != backfill || question.number > request_count ||
		(question.kind != REQUEST_ROWS && question.kind != REQUEST_KEYS) || question.continues_pass)
		return;

	for (event_loop_flush(), receive(); question.is_out; receive())
	{
		if (milliseconds_until(deadline) == 0)
		{
			question.backfill = NULL;
			return;
		}
		event_loop_wait(Min(milliseconds_until(deadline), EVENT_LOOP_IDLE_MS));
	}
}

void
scheduler_finish(void)
{
	ListCell *cell;

	(void) backfill_note_acknowledgements();
	foreach (cell, backfills)
		if (reader_link_is_open() && ((Backfill *) lfirst(cell))->unsaved)
			ask(REQUEST_SAVE, lfirst(cell));
	reader_link_finish();
}
