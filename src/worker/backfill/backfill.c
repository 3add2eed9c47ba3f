/*
 * backfill.c
 *		A snapshot job as its worker follows it: what has been read, put, acknowledged and stored.
 *
 * A stored cursor promises that Kafka has every row before it, but for those that moved there at a
 * position which the slot has yet to pass.
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/memutils.h"

#include "kafka_client/publisher_conn.h"
#include "worker/backfill/backfill.h"
#include "worker/core/commit_gate.h"
#include "worker/core/event_loop.h"
#include "worker/core/state.h"
#include "worker/position/delivery.h"

/* So much work is done again after a crash. */
#define SAVE_INTERVAL_MS 100

typedef struct PutChunk
{
	Backfill *backfill;
	uint64 attempt;
	uint64 records_put; /* by the link, with this chunk's last */
	size_t bytes;
	int moves;
	bool can_resume; /* from its cursor */
	SnapshotCursor cursor;
} PutChunk;

List *backfills = NIL;
List *backfills_under_way = NIL;

static List *put_chunks = NIL; /* oldest first */
static size_t unacknowledged_bytes = 0;
static bool cursors_have_changed = false;
static bool is_mid_chunk = false;
static bool has_lost_pass = false;

static List *
append_for_good(List *list, void *item)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

	list = lappend(list, item);
	MemoryContextSwitchTo(previous);
	return list;
}

static void
forget_mark(SnapshotCursor *cursor)
{
	if (cursor->mark != NULL)
		pfree(cursor->mark);
	cursor->mark = NULL;
}

static void
set_cursor(SnapshotCursor *cursor, const SnapshotCursor *value)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

	forget_mark(cursor);
	*cursor = *value;
	if (value->mark != NULL)
		cursor->mark = DatumGetByteaP(datumCopy(PointerGetDatum(value->mark), false, -1));
	MemoryContextSwitchTo(previous);
}

static void
set_put_cursor(Backfill *backfill, const SnapshotCursor *value)
{
	set_cursor(&backfill->put, value);
	cursors_have_changed = true;
}

void
backfill_add(SnapshotJob *job)
{
	Backfill *backfill = MemoryContextAllocZero(TopMemoryContext, sizeof(Backfill));

	backfill->job = job;
	set_cursor(&backfill->next, &job->cursor);
	backfills = append_for_good(backfills, backfill);
	if (OidIsValid(job->cursor.part))
		backfills_under_way = append_for_good(backfills_under_way, backfill);
}

/* Its memory stays, for those who are waiting on it. */
void
backfill_remove(Backfill *backfill)
{
	backfills = list_delete_ptr(backfills, backfill);
	backfills_under_way = list_delete_ptr(backfills_under_way, backfill);
	cursors_have_changed = true;
}

static void
note_under_way(Backfill *backfill)
{
	if (!list_member_ptr(backfills_under_way, backfill))
		backfills_under_way = append_for_good(backfills_under_way, backfill);
}

static void
save_at_once(Backfill *backfill)
{
	note_under_way(backfill);
	backfill->unsaved = true;
	backfill->save_at = 0;
}

void
backfill_enter_part(Backfill *backfill, const SnapshotCursor *cursor)
{
	note_under_way(backfill);
	set_cursor(&backfill->next, cursor);
	set_cursor(&backfill->job->cursor, cursor);
	backfill->part_is_read = backfill->part_has_pass = false;
	if (!OidIsValid(cursor->part))
		backfill->job->state = JOB_DONE;

	/* Nothing would be read twice for want of the first part's number. */
	if (cursor->before.read > 0 || !OidIsValid(cursor->part))
		save_at_once(backfill);
}

static void
forget_pass(Backfill *backfill)
{
	if (backfill->pass != NULL)
		chunk_free(backfill->pass);
	backfill->pass = NULL;
}

static void
give_up_attempt(Backfill *backfill)
{
	ListCell *cell;

	foreach (cell, backfill->held)
		chunk_free(lfirst(cell));
	list_free(backfill->held);
	backfill->held = NIL;
	forget_pass(backfill);
	has_lost_pass |= backfill->pass_is_partly_put;
	backfill->pass_is_partly_put = false;
	backfill->attempt++;
}

void
backfill_hold_rows(Backfill *backfill, Chunk *chunk, Bytes message)
{
	const ReaderReply *reply = &chunk->reply;

	if (reply->began_pass || (backfill->pass != NULL && !reply->is_pass))
		give_up_attempt(backfill);
	if (reply->began_pass)
	{
		moves_forget(&backfill->moves, list_length(backfill->moves.list));
		message.length -= reply->records.length;
		backfill->pass = chunk_create(message);
	}
	set_cursor(&backfill->next, &reply->cursor);
	backfill->part_is_read = reply->at_end;
	backfill->part_has_pass = reply->is_pass;
	backfill->held = append_for_good(backfill->held, chunk);
}

void
backfill_lose_pass(Backfill *backfill)
{
	if (backfill->pass != NULL && !backfill->part_is_read)
		give_up_attempt(backfill);
}

void
backfill_hold_moved(Backfill *backfill, Chunk *chunk)
{
	backfill->moves.asked += chunk->reply.keys_done;
	backfill->held = append_for_good(backfill->held, chunk);
}

void
backfill_put_chunk(Backfill *backfill)
{
	Chunk *chunk = linitial(backfill->held);
	const ReaderReply *reply = &chunk->reply;
	SnapshotCursor after = reply->cursor;
	PutChunk *put;

	commit_gate_wait(InvalidTransactionId, reply->horizon);
	is_mid_chunk = true;
	chunk_put_rest(chunk);
	is_mid_chunk = false;
	if (reply->is_pass)
		backfill->pass_is_partly_put =
			!reply->at_end && (reply->began_pass || backfill->pass_is_partly_put);
	if (reply->at_end)
		after.mark = snapshot_end_mark();

	put = MemoryContextAlloc(TopMemoryContext, sizeof(PutChunk));
	*put = (PutChunk){backfill,			  backfill->attempt,
					  publisher_records_enqueued(), reply->records.length,
					  reply->keys_done,	  reply->keys_done == 0 && after.mark != NULL};
	set_cursor(&put->cursor, &after);
	if (put->can_resume)
		set_put_cursor(backfill, &after);
	put_chunks = append_for_good(put_chunks, put);
	unacknowledged_bytes += put->bytes;
	backfill->unacknowledged++;

	backfill->held = list_delete_first(backfill->held);
	if (backfill->held == NIL && backfill->part_is_read)
		forget_pass(backfill);
	chunk_free(chunk);
	delivery_between_changes();
}

static void
report_progress(const Backfill *backfill, const SnapshotCursor *cursor)
{
	RowCounts counts = snapshot_cursor_total(cursor);
	double seconds = (double) (instant_now() - backfill->began) / USECS_PER_SEC;
	int64 rows = Max(counts.read - backfill->read_when_began, 0);

	worker_report_snapshot((SnapshotProgress){backfill->job->id, counts.read, counts.sent,
											seconds > 0 ? (double) rows / seconds : 0});
}

static void
acknowledge(const PutChunk *put)
{
	Backfill *backfill = put->backfill;

	backfill->unacknowledged--;
	unacknowledged_bytes -= put->bytes;
	if (put->attempt != backfill->attempt)
		return;
	moves_forget(&backfill->moves, put->moves);
	if (put->moves == 0)
		report_progress(backfill, &put->cursor);
	if (!put->can_resume)
		return;
	set_cursor(&backfill->job->cursor, &put->cursor);
	if (!backfill->unsaved)
		backfill->save_at = milliseconds_from_now(SAVE_INTERVAL_MS);
	backfill->unsaved = true;
}

size_t
backfill_note_acknowledgements(void)
{
	while (put_chunks != NIL)
	{
		PutChunk *put = linitial(put_chunks);

		if (put->records_put > publisher->records_delivered)
			break;
		put_chunks = list_delete_first(put_chunks);
		acknowledge(put);
		forget_mark(&put->cursor);
		pfree(put);
	}
	return unacknowledged_bytes;
}

void
backfill_note_saved(Backfill *backfill)
{
	backfill->rescan_since = (WalPosition){InvalidXLogRecPtr};
	if (backfill->unacknowledged == 0 && !backfill->unsaved)
		set_put_cursor(backfill, &(SnapshotCursor){InvalidOid});
}

bool
backfill_take_news_of_cursors(void)
{
	bool changed = cursors_have_changed;

	cursors_have_changed = false;
	return changed;
}

SnapshotBoundary
backfill_boundary_state(void)
{
	ListCell *cell;
	ListCell *held;

	if (is_mid_chunk)
		return SNAPSHOTS_MID_CHUNK;
	if (has_lost_pass)
		return SNAPSHOTS_SCAN_LOST;
	foreach (cell, backfills_under_way)
	{
		const Backfill *backfill = lfirst(cell);

		if (backfill->pass_is_partly_put)
			return SNAPSHOTS_PARTLY_ENQUEUED;
		foreach (held, backfill->held)
			if (((Chunk *) lfirst(held))->is_partly_put)
				return SNAPSHOTS_PARTLY_ENQUEUED;
	}
	return SNAPSHOTS_WHOLE;
}

void
backfill_allow_repeats(void)
{
	ListCell *cell;
	ListCell *held;

	has_lost_pass = false;
	foreach (cell, backfills_under_way)
	{
		Backfill *backfill = lfirst(cell);

		backfill->pass_is_partly_put = false;
		foreach (held, backfill->held)
			((Chunk *) lfirst(held))->is_partly_put = false;
	}
}

void
backfill_rescan(Backfill *backfill)
{
	const WalPosition *since = moves_since(&backfill->moves);

	if (backfill->rescan_since.lsn == InvalidXLogRecPtr)
		backfill->rescan_since = since ? *since : MyWorker.decoded;
	give_up_attempt(backfill);
	moves_forget(&backfill->moves, list_length(backfill->moves.list));
	forget_mark(&backfill->job->cursor);
	backfill->job->cursor.within = (RowCounts){0, 0};
	set_put_cursor(backfill, &backfill->job->cursor);
	set_cursor(&backfill->next, &backfill->job->cursor);
	backfill->part_is_read = false;
	save_at_once(backfill);
}

void
backfill_stop(Backfill *backfill, JobState state, const char *error)
{
	Oid part = backfill->job->cursor.part;
	bool has_put_rows = OidIsValid(part) && backfill->put.part == part;
	ListCell *cell;

	if (backfill->moves.list != NIL)
		backfill_rescan(backfill);

	/* Rows that are on their way still move the cursor. */
	foreach (cell, put_chunks)
	{
		PutChunk *put = lfirst(cell);

		if (put->backfill == backfill && put->attempt == backfill->attempt)
			put->attempt++;
	}
	give_up_attempt(backfill);

	/* A resume starts after those rows, so a move must be judged from there. */
	set_cursor(&backfill->next, has_put_rows ? &backfill->put : &backfill->job->cursor);
	backfill->part_is_read = false;
	backfill->job->state = state;
	backfill->job->error = error ? MemoryContextStrdup(TopMemoryContext, error) : NULL;
	save_at_once(backfill);
}

const WalPosition *
backfill_slot_limit(void)
{
	const WalPosition *limit = NULL;
	ListCell *cell;

	foreach (cell, backfills_under_way)
	{
		const Backfill *backfill = lfirst(cell);
		const WalPosition *since = backfill->rescan_since.lsn != InvalidXLogRecPtr
									   ? &backfill->rescan_since
									   : moves_since(&backfill->moves);

		if (since != NULL && (limit == NULL || since->lsn < limit->lsn))
			limit = since;
	}
	return limit;
}
