/*
 * backfill.c
 *		Follows each snapshot job: which of its rows have been read, enqueued, acknowledged and
 *		recorded in the catalog. README.md explains the terms and the reasons.
 *
 * A saved cursor promises that Kafka has every row before it, except for rows that a key update has
 * put there. The slot stays behind such an update until Kafka has the row, so a new worker decodes
 * the update again and knows that the row is owed.
 *
 * Under exactly_once, a chunk's cursor is staged in the catalog before the chunk is enqueued. The
 * offset that commits the chunk names that cursor by its id, and so holds no key.
 *
 * Backfills and all that they point to are in TopMemoryContext.
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "kafka_client/publisher_conn.h"
#include "worker/backfill/backfill.h"
#include "worker/backfill/touched_keys.h"
#include "worker/core/commit_gate.h"
#include "worker/core/state.h"
#include "worker/position/delivery.h"

/* Under at_least_once, a crash repeats the rows that Kafka has acknowledged in this long. */
#define SAVE_INTERVAL_MS 100

/* One chunk can wait for the stream while the next is read. */
#define HELD_CHUNKS 2

/*
 * Staging costs a commit, which can take as long as reading a chunk, so chunks share one. It is due
 * once this many await it, or this much, or for this long. Twice as much may be held, so that one
 * group can be enqueued while the next is read.
 */
#define STAGING_CHUNKS 32
#define STAGING_BYTES ((size_t) 8 * 1024 * 1024)
#define STAGING_DELAY_MS 50

/* With more key updates than this, it is the whole leaf that is read again. */
#define KEY_UPDATE_BYTES ((size_t) 16 * 1024 * 1024)
#define KEYS_PER_REQUEST 1024

/* What is remembered of a chunk between its enqueuing and its acknowledgement. */
typedef struct SentChunk
{
	Backfill *backfill;
	uint64 attempt;
	uint64 records_enqueued; /* by this worker, up to the chunk's last */
	size_t bytes;
	int key_updates; /* how many it answers; if any, its cursor means nothing */
	SnapshotCursor cursor;
} SentChunk;

List *backfills = NIL;
List *backfills_under_way = NIL;

static List *sent_chunks = NIL; /* of all backfills, oldest first */
static size_t unacknowledged_bytes = 0;
static int64 last_cursor_id;
static bool staged_ids_have_changed = false;
static bool is_mid_chunk = false;
static bool has_lost_full_scan = false; /* of which some rows had been enqueued */

#define TO(state) (1 << BACKFILL_##state)
#define AFTER_A_CHUNK (TO(KEYSET) | TO(FULL_SCAN) | TO(DRAINING) | TO(DRAINING_FULL_SCAN))

/*
 * The states that may follow each state. Any chunk can begin either kind of scan, since DDL may
 * have added or dropped the table's key. A backfill gets back to AT_START with its next leaf, a
 * rescan or a lost full scan. A failure takes it back to the cursor that Kafka will have.
 */
static const int successors[] PG_USED_FOR_ASSERTS_ONLY = {
	[BACKFILL_COMPARING] = TO(COMPARED) | TO(NEW) | TO(FINISHED),
	[BACKFILL_COMPARED] = TO(COMPARING) | TO(NEW) | TO(FINISHED),
	[BACKFILL_NEW] = TO(COMPARING) | TO(NEW) | TO(AT_START) | TO(KEYSET) | TO(FINISHED),
	[BACKFILL_AT_START] = AFTER_A_CHUNK | TO(AT_START) | TO(FINISHED),
	[BACKFILL_KEYSET] = AFTER_A_CHUNK | TO(AT_START) | TO(FINISHED),
	[BACKFILL_FULL_SCAN] = AFTER_A_CHUNK | TO(AT_START) | TO(FINISHED),
	[BACKFILL_DRAINING] = TO(AT_START) | TO(KEYSET) | TO(FINISHED),
	[BACKFILL_DRAINING_FULL_SCAN] = TO(AT_START) | TO(KEYSET) | TO(FINISHED),
	[BACKFILL_FINISHED] = 0,
};

static void
set_state(Backfill *backfill, BackfillState state)
{
	Assert(successors[backfill->state] & (1 << state));
	backfill->state = state;
}

static List *
append_for_good(List *list, void *item)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

	list = lappend(list, item);
	MemoryContextSwitchTo(previous);
	return list;
}

static void
forget_resume_key(SnapshotCursor *cursor)
{
	if (cursor->resume_key != NULL)
		pfree(cursor->resume_key);
	cursor->resume_key = NULL;
}

/* Each cursor that is kept here has its own copy of its resume key. */
static void
set_cursor(SnapshotCursor *cursor, const SnapshotCursor *value)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

	forget_resume_key(cursor);
	*cursor = *value;
	if (value->resume_key != NULL)
		cursor->resume_key =
			DatumGetByteaP(datumCopy(PointerGetDatum(value->resume_key), false, -1));
	MemoryContextSwitchTo(previous);
}

/* Makes reading go on from a cursor, unless the job has ended. */
static void
move_to(Backfill *backfill, const SnapshotCursor *cursor)
{
	set_cursor(&backfill->next, cursor);
	if (snapshot_job_is_finished(backfill->job))
		set_state(backfill, BACKFILL_FINISHED);
	else if (!OidIsValid(cursor->leaf))
		set_state(backfill, BACKFILL_NEW);
	else
		set_state(backfill, cursor->resume_key ? BACKFILL_KEYSET : BACKFILL_AT_START);
}

static void
set_staged_id(Backfill *backfill, int64 id)
{
	backfill->staged_id = id;
	staged_ids_have_changed = true;
}

static void
note_under_way(Backfill *backfill)
{
	if (!list_member_ptr(backfills_under_way, backfill))
		backfills_under_way = append_for_good(backfills_under_way, backfill);
}

/* Has the scheduler save the job after this delay at the latest. */
static void
save_within(Backfill *backfill, int delay_ms)
{
	Instant due = milliseconds_from_now(delay_ms);

	backfill->save_at = backfill->needs_save ? Min(backfill->save_at, due) : due;
	backfill->needs_save = true;
}

/* Removes some key updates from the front of the list. */
static void
forget_key_updates(Backfill *backfill, int count)
{
	for (int i = 0; i < count; i++)
	{
		backfill->key_update_bytes -= GetMemoryChunkSpace(list_nth(backfill->key_updates, i));
		pfree(list_nth(backfill->key_updates, i));
	}
	backfill->key_updates = list_delete_first_n(backfill->key_updates, count);
	backfill->key_updates_read = Max(backfill->key_updates_read - count, 0);
}

/* The position that the slot must not pass on this backfill's account, or NULL. */
static const WalPosition *
slot_limit_of(const Backfill *backfill)
{
	if (backfill->rescan_since.lsn != InvalidXLogRecPtr)
		return &backfill->rescan_since;
	return backfill->key_updates ? &((KeyUpdate *) linitial(backfill->key_updates))->since : NULL;
}

/* Discards the held chunks, and disowns any request or chunk that is on its way. */
static void
give_up_attempt(Backfill *backfill)
{
	ListCell *cell;

	foreach (cell, backfill->held)
		chunk_free(lfirst(cell));
	list_free(backfill->held);
	backfill->held = NIL;
	has_lost_full_scan |= backfill->full_scan_is_partly_enqueued;
	backfill->full_scan_is_partly_enqueued = false;
	backfill->attempt++;
}

/* Whether the held chunks, or only those that await staging, reach a multiple of a group. */
static bool
holds_groups(const Backfill *backfill, int groups, bool only_unstaged)
{
	size_t bytes = 0;
	int count = 0;
	ListCell *cell;

	foreach (cell, backfill->held)
	{
		const Chunk *chunk = lfirst(cell);

		if (only_unstaged && !chunk_awaits_staging(chunk))
			continue;
		bytes += chunk->reply.records.length;
		count++;
	}
	return count >= groups * STAGING_CHUNKS || bytes >= groups * STAGING_BYTES;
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

/* ---- Transitions ---- */

/* Moves on to the start of a leaf table. A cursor with no leaf ends the job. */
void
backfill_enter_leaf(Backfill *backfill, const SnapshotCursor *cursor)
{
	SnapshotJob *job = backfill->job;

	Assert(!backfill_is_reading(backfill) && backfill->held == NIL);
	Assert(backfill->unacknowledged == 0 && backfill->key_updates == NIL);
	note_under_way(backfill);
	set_cursor(&job->cursor, cursor);
	job->cursor.id = ++last_cursor_id;
	if (!OidIsValid(cursor->leaf))
		job->state = JOB_DONE;
	move_to(backfill, &job->cursor);

	/* If no row has been read yet, a restart that does not know of this leaf repeats nothing. */
	if (cursor->before.read > 0 || job->state == JOB_DONE)
		save_within(backfill, 0);
}

/* Takes over the chunk that answers a REQUEST_ROWS. */
void
backfill_hold_rows(Backfill *backfill, Chunk *chunk)
{
	ReaderReply *reply = &chunk->reply;

	Assert(backfill_is_reading(backfill));

	/* If a full scan has begun, or has been broken off, the leaf has been started again. */
	if (reply->began_full_scan || (backfill->state == BACKFILL_FULL_SCAN && !reply->is_full_scan))
		give_up_attempt(backfill);
	if (reply->began_full_scan)
	{
		forget_key_updates(backfill, list_length(backfill->key_updates));
		if (backfill->full_scan.running.data != NULL)
			pfree(unconstify(char *, backfill->full_scan.running.data));
		backfill->full_scan = chunk_snapshot_copy(reply->snapshot, TopMemoryContext);
	}

	if (reply->is_full_scan)
		set_state(backfill, reply->at_end ? BACKFILL_DRAINING_FULL_SCAN : BACKFILL_FULL_SCAN);
	else
		set_state(backfill, reply->at_end ? BACKFILL_DRAINING : BACKFILL_KEYSET);
	reply->cursor.id = ++last_cursor_id;
	if (reply->at_end)
		reply->cursor.resume_key = snapshot_end_resume_key();
	set_cursor(&backfill->next, &reply->cursor);
	backfill->held = append_for_good(backfill->held, chunk);

	/*
	 * A full scan can be resumed only after its last chunk, whose cursor stands for all of them.
	 * Any other chunk that has no records needs no staging, as the cursor before it is as good.
	 */
	chunk->must_be_staged =
		worker_is_exactly_once() && reply->cursor.resume_key != NULL &&
		(reply->records.length > 0 || (reply->is_full_scan && !reply->began_full_scan));
	if (chunk->must_be_staged)
		save_within(backfill, STAGING_DELAY_MS);
	if (reply->at_end ? backfill_awaits_staging(backfill) : holds_groups(backfill, 1, true))
		save_within(backfill, 0);
}

/* The reader no longer has the rest of a full scan. No change waits for its rows any longer. */
void
backfill_lose_full_scan(Backfill *backfill)
{
	backfill->compares_full_scan = false;
	if (backfill->state != BACKFILL_FULL_SCAN)
		return;
	give_up_attempt(backfill);
	set_state(backfill, BACKFILL_AT_START);
}

/* Has the leaf read again from its start, which also finds the rows that key updates have moved. */
void
backfill_rescan(Backfill *backfill)
{
	SnapshotCursor *cursor = &backfill->job->cursor;
	const WalPosition *limit = slot_limit_of(backfill);

	backfill->rescan_since = limit ? *limit : MyWorker.decoded;
	give_up_attempt(backfill);
	forget_key_updates(backfill, list_length(backfill->key_updates));
	forget_resume_key(cursor);
	cursor->within = (RowCounts){0, 0};
	cursor->id = ++last_cursor_id;
	set_staged_id(backfill, 0);
	move_to(backfill, cursor);
	save_within(backfill, 0);
}

/* Ends the job as JOB_CANCELLED, or stops it as JOB_FAILED with an error. */
void
backfill_stop(Backfill *backfill, JobState state, const char *error)
{
	const SnapshotCursor *resume_at = &backfill->job->cursor;
	ListCell *cell;

	/* Nothing will read these keys, and they must not hold the slot back until someone resumes. */
	if (backfill->key_updates != NIL)
		backfill_rescan(backfill);

	/*
	 * Chunks that are on their way to Kafka still move the cursor, so they are carried over into
	 * the next attempt. A resumed job starts after them, and key updates are judged from there.
	 */
	foreach (cell, sent_chunks)
	{
		SentChunk *sent = lfirst(cell);

		if (sent->backfill != backfill || sent->attempt != backfill->attempt)
			continue;
		sent->attempt++;
		if (sent->key_updates == 0 && sent->cursor.resume_key != NULL)
			resume_at = &sent->cursor;
	}
	give_up_attempt(backfill);
	if (backfill_is_comparing(backfill) && list_member_ptr(backfills_under_way, backfill))
		touched_keys_end(backfill->job->table);

	backfill->job->state = state;
	backfill->job->error = error ? MemoryContextStrdup(TopMemoryContext, error) : NULL;
	move_to(backfill, resume_at);
	note_under_way(backfill);
	save_within(backfill, 0);
}

/* ---- Comparisons ---- */

/* Takes over the reply to a REQUEST_COMPARE. */
void
backfill_take_comparison(Backfill *backfill, Chunk *chunk)
{
	const ReaderReply *reply = &chunk->reply;

	Assert(backfill->state == BACKFILL_COMPARING);
	note_under_way(backfill);
	set_cursor(&backfill->next, &reply->cursor);
	report_progress(backfill, &reply->cursor);
	backfill->awaited_lsn = reply->snapshot.high_watermark;
	backfill->compares_full_scan = reply->is_full_scan;

	/* If the comparison has begun again, nothing guards the deletions of the former one. */
	if (reply->needs_touched_keys)
		touched_keys_begin(backfill->job->table);
	else
	{
		give_up_attempt(backfill);
		touched_keys_end(backfill->job->table);
	}

	if (reply->at_end)
	{
		Verification *found = &backfill->found;

		*found = reply->found;
		if (found->unmended != NULL)
		{
			found->unmended = MemoryContextStrdup(TopMemoryContext, found->unmended);
			found->hint = MemoryContextStrdup(TopMemoryContext, found->hint);
		}
		backfill->has_rows_to_send = reply->has_rows_to_send;
		set_state(backfill, BACKFILL_COMPARED);
	}
	if (reply->records.length > 0)
		backfill->held = append_for_good(backfill->held, chunk);
	else
		chunk_free(chunk);
}

/* Once Kafka has the deletions: goes on to send rows, ends the job, or has it compared again. */
void
backfill_end_comparison(Backfill *backfill)
{
	Assert(backfill->state == BACKFILL_COMPARED);
	if (touched_keys_may_have_erred())
		set_state(backfill, BACKFILL_COMPARING);
	else if (backfill->has_rows_to_send)
		move_to(backfill, &backfill->job->cursor);
	else
		backfill_enter_leaf(backfill, &(SnapshotCursor){.before = backfill->next.before});
	touched_keys_end(backfill->job->table);
}

/* ---- A chunk is held, staged, enqueued and acknowledged ---- */

/* Whether the backfill has room for another chunk. */
bool
backfill_may_hold_more(const Backfill *backfill)
{
	int others = 0;
	ListCell *cell;

	if (!worker_is_exactly_once())
		return list_length(backfill->held) < HELD_CHUNKS;
	if (backfill->held != NIL || backfill->staged_id != 0)
		return list_length(backfill->held) < HELD_CHUNKS || !holds_groups(backfill, 2, false);

	/* It will need a place in the offset. They run out only if other jobs cannot be saved. */
	foreach (cell, backfills_under_way)
		others += ((Backfill *) lfirst(cell))->held || ((Backfill *) lfirst(cell))->staged_id;
	return others < MAX_OFFSET_CURSORS;
}

bool
backfill_awaits_staging(const Backfill *backfill)
{
	ListCell *cell;

	foreach (cell, backfill->held)
		if (chunk_awaits_staging(lfirst(cell)))
			return true;
	return false;
}

/* Packs the cursors of the chunks that await staging, if any, and gives the last one's id. */
Bytes
backfill_cursors_to_stage(const Backfill *backfill, int64 *last_id)
{
	StringInfoData packed;
	ListCell *cell;

	initStringInfo(&packed);
	foreach (cell, backfill->held)
	{
		const Chunk *chunk = lfirst(cell);

		if (!chunk_awaits_staging(chunk))
			continue;
		message_put_cursor(&packed, &chunk->reply.cursor);
		*last_id = chunk->reply.cursor.id;
	}
	return packed.len > 0 ? (Bytes){packed.data, packed.len} : BYTES_NULL;
}

/*
 * The reader has saved the cursor with this id, and has staged those of all the held chunks: no
 * chunk can have arrived while it did so. A backfill that has finished is taken off the lists. Its
 * memory stays, because a change that is waiting may still point to it.
 */
void
backfill_note_saved(Backfill *backfill, int64 cursor_id)
{
	ListCell *cell;

	/* From here on, offsets rely on that commit, so a failover must not be able to lose it. */
	if (backfill->rescan_since.lsn != InvalidXLogRecPtr || worker_is_exactly_once())
		commit_gate_wait_for_bookkeeping();

	backfill->rescan_since = (WalPosition){InvalidXLogRecPtr};
	foreach (cell, backfill->held)
		((Chunk *) lfirst(cell))->is_staged = true;
	if (backfill->staged_id <= cursor_id || backfill->state == BACKFILL_FINISHED)
		set_staged_id(backfill, 0);
	if (backfill->state == BACKFILL_FINISHED)
	{
		backfills = list_delete_ptr(backfills, backfill);
		backfills_under_way = list_delete_ptr(backfills_under_way, backfill);
	}
}

/* Enqueues the oldest held chunk, once standbys have all that it shows. */
void
backfill_enqueue_chunk(Backfill *backfill)
{
	Chunk *chunk = linitial(backfill->held);
	const ReaderReply *reply = &chunk->reply;
	SentChunk *sent;

	Assert((MyWorker.stage == STAGE_STREAMING || backfill->job->is_outbox) && !is_mid_chunk);
	commit_gate_wait(InvalidTransactionId, reply->snapshot.high_watermark);
	is_mid_chunk = true;
	chunk_enqueue_rest(chunk);
	is_mid_chunk = false;
	if (reply->is_full_scan)
		backfill->full_scan_is_partly_enqueued =
			!reply->at_end && (reply->began_full_scan || backfill->full_scan_is_partly_enqueued);
	if (chunk->must_be_staged && chunk->is_staged)
		set_staged_id(backfill, reply->cursor.id);

	sent = MemoryContextAlloc(TopMemoryContext, sizeof(SentChunk));
	*sent = (SentChunk){backfill, backfill->attempt, publisher_records_enqueued(),
						reply->records.length, reply->keys_done};
	set_cursor(&sent->cursor, &reply->cursor);
	sent_chunks = append_for_good(sent_chunks, sent);
	unacknowledged_bytes += sent->bytes;
	backfill->unacknowledged++;

	backfill->held = list_delete_first(backfill->held);
	chunk_free(chunk);
	delivery_between_changes();
}

static void
acknowledge(const SentChunk *sent)
{
	Backfill *backfill = sent->backfill;

	backfill->unacknowledged--;
	unacknowledged_bytes -= sent->bytes;
	if (sent->attempt != backfill->attempt)
		return;
	if (sent->key_updates > 0)
	{
		forget_key_updates(backfill, sent->key_updates);
		return;
	}

	/* A chunk from the middle of a full scan has no resume key, and moves no cursor. */
	report_progress(backfill, &sent->cursor);
	if (sent->cursor.resume_key == NULL)
		return;
	set_cursor(&backfill->job->cursor, &sent->cursor);
	save_within(backfill, SAVE_INTERVAL_MS);
}

/* Moves cursors past the chunks that Kafka has acknowledged. Returns the bytes of the others. */
size_t
backfill_note_acknowledgements(void)
{
	while (sent_chunks != NIL)
	{
		SentChunk *sent = linitial(sent_chunks);

		if (sent->records_enqueued > publisher->records_delivered)
			break;
		sent_chunks = list_delete_first(sent_chunks);
		acknowledge(sent);
		forget_resume_key(&sent->cursor);
		pfree(sent);
	}
	return unacknowledged_bytes;
}

/* ---- Key updates ---- */

/* Notes that the change being decoded has moved a row to this key, where it must be read. */
void
backfill_add_key_update(Backfill *backfill, Bytes key)
{
	KeyUpdate *update = MemoryContextAlloc(TopMemoryContext, sizeof(KeyUpdate) + key.length);

	Assert(backfill->state == BACKFILL_KEYSET || backfill->state == BACKFILL_DRAINING);
	update->since = MyWorker.decoded;
	update->length = key.length;
	memcpy(update->key, key.data, key.length);
	backfill->key_updates = append_for_good(backfill->key_updates, update);
	backfill->key_update_bytes += GetMemoryChunkSpace(update);

	/* The reader may be unable to read a failed job's table, and the slot must not wait for it. */
	if (backfill->key_update_bytes > KEY_UPDATE_BYTES || backfill->job->state == JOB_FAILED)
		backfill_rescan(backfill);
}

/* Whether the row with this key may still be owed. A long list is not searched. */
bool
backfill_may_have_key_update(const Backfill *backfill, Bytes key)
{
	ListCell *cell;

	if (list_length(backfill->key_updates) > KEYS_PER_REQUEST)
		return true;
	foreach (cell, backfill->key_updates)
	{
		const KeyUpdate *update = lfirst(cell);

		if (bytes_equal((Bytes){update->key, update->length}, key))
			return true;
	}
	return false;
}

/* Packs the keys for the next REQUEST_KEYS, and gives their number. */
Bytes
backfill_keys_to_read(const Backfill *backfill, int *count)
{
	StringInfoData keys;

	*count = Min(list_length(backfill->key_updates) - backfill->key_updates_read, KEYS_PER_REQUEST);
	initStringInfo(&keys);
	for (int i = 0; i < *count; i++)
	{
		const KeyUpdate *update = list_nth(backfill->key_updates, backfill->key_updates_read + i);

		message_put_bytes(&keys, (Bytes){update->key, update->length});
	}
	return (Bytes){keys.data, keys.len};
}

/* Takes over the chunk that answers a REQUEST_KEYS. */
void
backfill_hold_updated_rows(Backfill *backfill, Chunk *chunk)
{
	Assert(chunk->reply.keys_done > 0);
	backfill->key_updates_read += chunk->reply.keys_done;
	backfill->held = append_for_good(backfill->held, chunk);
}

/* ---- What checkpoints ask of backfills ---- */

/*
 * The position that neither the offset nor the slot may pass, or NULL if there is none. Key updates
 * are kept only in memory, so a new worker must be able to decode them again.
 */
static const WalPosition *
slot_limit(void)
{
	const WalPosition *limit = NULL;
	ListCell *cell;

	foreach (cell, backfills_under_way)
	{
		const WalPosition *own = slot_limit_of(lfirst(cell));

		if (own != NULL && (limit == NULL || own->lsn < limit->lsn))
			limit = own;
	}
	return limit;
}

/* Says whether a Kafka transaction could end here with no row to be repeated after a crash. */
static SnapshotBoundary
boundary_state(void)
{
	ListCell *cell;
	ListCell *held;

	if (is_mid_chunk)
		return SNAPSHOTS_MID_CHUNK;
	if (has_lost_full_scan)
		return SNAPSHOTS_SCAN_LOST;
	foreach (cell, backfills_under_way)
	{
		const Backfill *backfill = lfirst(cell);

		if (backfill->full_scan_is_partly_enqueued)
			return SNAPSHOTS_PARTLY_ENQUEUED;
		foreach (held, backfill->held)
			if (((Chunk *) lfirst(held))->is_partly_enqueued)
				return SNAPSHOTS_PARTLY_ENQUEUED;
	}
	return SNAPSHOTS_WHOLE;
}

/* A Kafka transaction must end regardless. What is partly enqueued no longer stands in its way. */
static void
allow_repeats(void)
{
	ListCell *cell;
	ListCell *held;

	has_lost_full_scan = false;
	foreach (cell, backfills_under_way)
	{
		Backfill *backfill = lfirst(cell);

		backfill->full_scan_is_partly_enqueued = false;
		foreach (held, backfill->held)
			((Chunk *) lfirst(held))->is_partly_enqueued = false;
	}
}

/*
 * Makes an offset name the staged cursors that follow the rows enqueued so far. This is called at
 * every boundary, always with the same offset, so it does nothing unless they have changed.
 */
static void
write_cursors(OffsetCursors *cursors)
{
	ListCell *cell;

	if (likely(!staged_ids_have_changed))
		return;
	staged_ids_have_changed = false;
	cursors->count = 0;
	foreach (cell, backfills_under_way)
	{
		const Backfill *backfill = lfirst(cell);

		if (backfill->staged_id == 0)
			continue;
		Assert(cursors->count < MAX_OFFSET_CURSORS);
		cursors->ids[cursors->count++] = backfill->staged_id;
	}
}

/* ---- Starting ---- */

/* Call this before adding any backfill, with the greatest id that a stored cursor has. */
void
backfill_start(int64 last_stored_id)
{
	static const BackfillCallbacks callbacks = {slot_limit, boundary_state, write_cursors,
												allow_repeats};

	delivery_register_backfills(&callbacks);

	/*
	 * An id must never stand for two cursors, even on a standby that lacks the rows which used it.
	 * So ids start from the clock, in microseconds, which runs faster than they are handed out.
	 */
	last_cursor_id = Max(last_stored_id, GetCurrentTimestamp());
}

/*
 * What a comparison has found goes with its reader. So a job that compares begins again in each
 * worker, and then finds that the topic has whatever it had sent.
 */
void
backfill_add(SnapshotJob *job)
{
	Backfill *backfill = MemoryContextAllocZero(TopMemoryContext, sizeof(Backfill));

	backfill->job = job;
	backfill->state = BACKFILL_NEW;
	backfills = append_for_good(backfills, backfill);
	if (job->task != TASK_SEND)
	{
		job->cursor = (SnapshotCursor){.id = job->cursor.id};
		set_state(backfill, BACKFILL_COMPARING);
		return;
	}
	move_to(backfill, &job->cursor);
	if (backfill->state != BACKFILL_NEW)
		backfills_under_way = append_for_good(backfills_under_way, backfill);
}
