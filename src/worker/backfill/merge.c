/*
 * merge.c
 *		Keeps the rows of a snapshot and the stream's changes to them in order. README.md has a
 *		worked example.
 *
 * A chunk shows some rows as one MVCC snapshot saw them. A change is visible to the chunk if that
 * snapshot sees the change's transaction. For the last record of each key to be the current one,
 * two rules must hold:
 *
 * 1. A row follows every change to it that is visible to its chunk. So a chunk is held until the
 *    stream has reached its high watermark.
 *
 * 2. A row precedes every change to it that is invisible to its chunk. So before such a change is
 *    enqueued, the chunk's row with the same key is enqueued, ahead of the rest of the chunk. That
 *    cannot break the first rule: changes to one row commit one after the other, so a later change
 *    to it is invisible too.
 *
 * For the second rule, the worker must hold every chunk to which a change is invisible by the time
 * it enqueues the change. The commit gate has waited until the transaction is visible to new
 * snapshots, so the only other such chunk is one that was requested before the gate was passed and
 * is still being read. The change waits for that one.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "utils/inval.h"

#include "catalog/publication.h"
#include "compat.h"
#include "snapshot/keyset.h"
#include "worker/backfill/merge.h"
#include "worker/backfill/scheduler.h"
#include "worker/backfill/touched_keys.h"
#include "worker/core/commit_gate.h"
#include "worker/core/event_loop.h"

#define OUTBOX_LEAD_MS 2000
#define REPORT_AFTER_MS 2000

/* A change waits this long for the last chunk of a full scan to be staged. */
#define STAGING_TIMEOUT_MS 2000

/* Searching the held chunks for this many changes takes about as long as staging them. */
#define SEARCHES_BEFORE_STAGING 256

/* The transaction that is being decoded. */
static TransactionId current_xid;
static XLogRecPtr current_commit_end;
static uint64 requests_before_gate;

/* The held chunks to which the current change is invisible. It is in the change's memory. */
static List *older_chunks = NIL;

/* How many changes have had to search chunks that were held only for want of staging. */
static int unstaged_searches = 0;

/* Whether an outbox is to be read in a way that can put its old events before the stream's. */
static bool
outbox_is_pending(void)
{
	ListCell *cell;

	foreach (cell, backfills)
	{
		const SnapshotJob *job = ((Backfill *) lfirst(cell))->job;
		const bytea *resume_key = job->cursor.resume_key;

		/* One that is partway through a keyset scan is large, and not sent in order anyway. */
		if (job->is_outbox && job->state == JOB_PENDING &&
			(resume_key == NULL || snapshot_resume_key_is_end(resume_key)))
			return true;
	}
	return false;
}

/* Decoding a commit executes its invalidations. One that stands for no DDL does no harm. */
static void
note_invalidation(Datum unused, Oid table)
{
	ListCell *cell;

	foreach (cell, backfills_under_way)
	{
		Backfill *backfill = lfirst(cell);

		if (!OidIsValid(table) || table == backfill->next.leaf)
			backfill->altered_at = MyWorker.decoded.lsn;
	}
}

/* Gives outboxes a moment to send their old events before new ones. */
static void
let_outboxes_lead(void)
{
	Instant deadline = milliseconds_from_now(OUTBOX_LEAD_MS);

	while (outbox_is_pending() && milliseconds_until(deadline) > 0)
	{
		long timeout;

		event_loop_flush();
		timeout = scheduler_step(NULL);
		if (outbox_is_pending())
			event_loop_wait(Min(timeout, milliseconds_until(deadline)));
	}
}

/* Before the first WAL record. */
void
merge_start(void)
{
	CacheRegisterRelcacheCallback(note_invalidation, (Datum) 0);
	let_outboxes_lead();
}

/* The transaction must have passed the commit gate. */
void
merge_before_transaction(TransactionId xid, XLogRecPtr commit_end)
{
	current_xid = xid;
	current_commit_end = commit_end;
	requests_before_gate = scheduler_request_count();
	scheduler_note_transaction();
}

static bool
full_scan_must_go_first(const Backfill *backfill)
{
	return backfill_owes_full_scan(backfill) &&
		   (backfill->job->is_outbox || !chunk_snapshot_sees(&backfill->full_scan, current_xid));
}

/*
 * Waits until all the rows of a full scan have been enqueued. In a table with no key there is no
 * telling which row an update or a delete changes, so all of them must precede it.
 *
 * The scan's last chunk may be impossible to stage for a long time: the catalog may be locked, or
 * the reader may have made way for another pipeline. That must not stop the stream, so the chunk
 * then goes unstaged. A crash before its cursor is saved repeats the scan's rows, and loses none.
 */
static void
finish_full_scan(Backfill *backfill)
{
	Instant report_at = milliseconds_from_now(REPORT_AFTER_MS);
	Instant staging_deadline = 0;

	while (full_scan_must_go_first(backfill))
	{
		long timeout;

		if (milliseconds_until(report_at) == 0 && !backfill->job->is_outbox)
			event_loop_set_wait_reason(
				REASON_WAITING_FOR_SNAPSHOT,
				"a change to a table with no key is held back until its snapshot ends",
				"cdc_snapshot_status() says how long that will take. A primary key "
				"lets a table be read in chunks.");
		event_loop_flush();
		timeout = scheduler_step(backfill);
		if (full_scan_must_go_first(backfill) && backfill->held != NIL &&
			chunk_awaits_staging(linitial(backfill->held)))
		{
			if (staging_deadline == 0)
				staging_deadline = milliseconds_from_now(STAGING_TIMEOUT_MS);
			else if (milliseconds_until(staging_deadline) == 0)
				backfill_enqueue_chunk(backfill);
		}
		if (full_scan_must_go_first(backfill))
			event_loop_wait(timeout);
	}
	event_loop_set_wait_reason(REASON_NONE, NULL, NULL);
}

static Backfill *
outbox_in_full_scan(void)
{
	ListCell *cell;

	foreach (cell, backfills_under_way)
	{
		Backfill *backfill = lfirst(cell);

		if (backfill->job->is_outbox && backfill_owes_full_scan(backfill))
			return backfill;
	}
	return NULL;
}

void
merge_before_drain(void)
{
	Backfill *outbox;

	let_outboxes_lead();
	while ((outbox = outbox_in_full_scan()) != NULL)
		finish_full_scan(outbox);
}

/* Whether the stream has enqueued every change that is visible to a chunk. */
static bool
precedes_current_commit(const Chunk *chunk)
{
	return chunk->reply.snapshot.high_watermark < current_commit_end;
}

/* Enqueues the chunks that can go whole before the current transaction's next change. */
static void
enqueue_earlier_chunks(Backfill *backfill, bool even_if_unstaged)
{
	while (backfill->held != NIL && precedes_current_commit(linitial(backfill->held)) &&
		   (even_if_unstaged || !chunk_awaits_staging(linitial(backfill->held))))
		backfill_enqueue_chunk(backfill);
}

static bool
holds_chunk_from_before_ddl(const Backfill *backfill)
{
	return backfill->held != NIL &&
		   ((Chunk *) linitial(backfill->held))->reply.snapshot.high_watermark <=
			   backfill->altered_at;
}

/*
 * DDL can change how a row's key is written, and then a change would not find its row in an older
 * chunk. So such chunks precede the change whole, even if they cannot be staged now.
 */
static void
enqueue_chunks_from_before_ddl(Backfill *backfill)
{
	if (holds_chunk_from_before_ddl(backfill))
		scheduler_await_staging(backfill);
	while (holds_chunk_from_before_ddl(backfill))
		backfill_enqueue_chunk(backfill);
}

/*
 * A truncate has no key, so the rows that it removes must be enqueued before it or not at all.
 *
 * If it concerns the backfill's leaf, it has had to wait for the reader's lock, so every chunk
 * either precedes its commit or was read afterwards. Earlier chunks go now, staged or not: the
 * truncate has made their cursors useless, as a resume key holds only for the table's old storage.
 * The rest of a full scan is discarded.
 */
static void
prepare_for_truncate(Backfill *backfill, Oid table)
{
	Oid leaf = backfill->next.leaf;

	/* The stream may name a partitioned table in place of its partitions. */
	if ((backfill->held == NIL && !backfill_owes_full_scan(backfill)) ||
		(leaf != table && !list_member_oid(table_ancestors(leaf), table)))
		return;
	enqueue_earlier_chunks(backfill, true);
	if (full_scan_must_go_first(backfill))
		backfill_lose_full_scan(backfill);
}

/*
 * Whether a change may give a row another key, and its event lacks some of the row's TOASTed
 * values. The WAL has an old row if the replica identity has changed. It also has one if the
 * identity has a TOASTed value, and then the row may be read again for nothing. If the identity is
 * FULL it always has one, which supplies the missing values.
 */
bool
merge_is_incomplete_key_update(Relation table, const Change *change)
{
	TupleDesc columns = RelationGetDescr(table);

	if (change->operation != OPERATION_UPDATE || change->old_row == NULL ||
		table->rd_rel->relreplident == REPLICA_IDENTITY_FULL)
		return false;
	for (int i = 0; i < columns->natts; i++)
		if (row_lacks_value(change->new_row, columns, i))
			return true;
	return false;
}

/*
 * Returns a row's replica identity as a key for the reader. A column of it that is TOASTed and
 * unchanged is missing from a new row, but the old row has the whole identity inline.
 */
static Bytes
identity_of(Relation table, const Row *row, const Row *old_row)
{
	TupleDesc columns = RelationGetDescr(table);
	const Bitmapset *identity = RelationGetIdentityKeyBitmap(table);
	StringInfoData key;

	initStringInfo(&key);
	for (int member = -1; (member = bms_next_member(identity, member)) >= 0;)
	{
		int position = member + FirstLowInvalidHeapAttributeNumber - 1;
		const Row *source = row_lacks_value(row, columns, position) ? old_row : row;

		if (!source->nulls[position] && !row_lacks_value(source, columns, position))
			keyset_append_column(&key, TupleDescAttr(columns, position), source->values[position]);
	}
	return (Bytes){key.data, key.len};
}

/*
 * An update can move a row from where a keyset scan has yet to get to where it has already been.
 * The scan then never sends the row, and if the update's event has placeholders for TOASTed values,
 * consumers never get those. So the row is read again under its new key, unless that is needless:
 *
 * - A scan that has yet to begin will find the row wherever it is.
 * - A full scan sends the row as it was, and does so before the update.
 * - Once all of the leaf has been enqueued, consumers have had the row under its old key. The
 *   exception is a row that an earlier update has moved there, and that is itself still owed.
 */
static void
note_key_update(Backfill *backfill, Relation table, const Change *change)
{
	if (backfill->state != BACKFILL_KEYSET && backfill->state != BACKFILL_DRAINING)
		return;
	if (backfill->state == BACKFILL_DRAINING && backfill->held == NIL &&
		!backfill_may_have_key_update(backfill,
									  identity_of(table, change->old_row, change->old_row)))
		return;
	backfill_add_key_update(backfill, identity_of(table, change->new_row, change->old_row));
}

/* Does all that a change needs of a backfill, except what depends on the keys of its records. */
static void
prepare_for_change(Backfill *backfill, Relation table, const Change *change)
{
	scheduler_await_rows(backfill, requests_before_gate);
	enqueue_chunks_from_before_ddl(backfill);
	enqueue_earlier_chunks(backfill, false);
	if (change->operation == OPERATION_TRUNCATE)
		prepare_for_truncate(backfill, RelationGetRelid(table));
	else if ((change->operation & OPERATIONS_NEEDING_IDENTITY) && full_scan_must_go_first(backfill))
		finish_full_scan(backfill);
	if (merge_is_incomplete_key_update(table, change))
		note_key_update(backfill, table, change);
}

/*
 * Chunks that await staging stay held while changes pass them, which is correct but has two costs.
 * Each change must search them. And a row that goes ahead of its chunk would be repeated after a
 * crash, if a long database transaction were split before the chunk could follow. So once either
 * has arisen, the stream stops to have the chunks staged and enqueued.
 */
static void
clear_unstaged_chunks(void)
{
	List *under_way = list_copy(backfills_under_way);
	ListCell *cell;

	unstaged_searches = 0;
	foreach (cell, under_way)
	{
		scheduler_await_staging(lfirst(cell));
		enqueue_earlier_chunks(lfirst(cell), false);
	}
}

/* Adds a backfill's chunks to older_chunks. Those of a full scan have been dealt with already. */
static void
list_older_chunks(const Backfill *backfill)
{
	ListCell *cell;

	foreach (cell, backfill->held)
	{
		Chunk *chunk = lfirst(cell);

		if (chunk->reply.is_full_scan || chunk_snapshot_sees(&chunk->reply.snapshot, current_xid))
			continue;
		commit_gate_wait(InvalidTransactionId, chunk->reply.snapshot.high_watermark);
		older_chunks = lappend(older_chunks, chunk);
	}
	if (older_chunks != NIL && precedes_current_commit(linitial(older_chunks)))
		unstaged_searches++;
}

/* "change" is NULL once the records of a change are through, and its memory is about to go. */
void
merge_before_change(Relation table, const Change *change)
{
	List *concerned = NIL;
	ListCell *cell;

	older_chunks = NIL;
	if (change == NULL || backfills_under_way == NIL)
		return;
	if (unstaged_searches >= SEARCHES_BEFORE_STAGING)
		clear_unstaged_chunks();

	/* An outbox's rows never change. */
	foreach (cell, backfills_under_way)
	{
		Backfill *backfill = lfirst(cell);

		if (!backfill->job->is_outbox && (backfill->next.leaf == RelationGetRelid(table) ||
										  change->operation == OPERATION_TRUNCATE))
			concerned = lappend(concerned, backfill);
	}

	/* Any backfill can gain or lose chunks during a wait, so all waits come before the listing. */
	foreach (cell, concerned)
		prepare_for_change(lfirst(cell), table, change);
	foreach (cell, concerned)
		if (change->operation != OPERATION_TRUNCATE)
			list_older_chunks(lfirst(cell));
}

/* Applies the second rule to one record of the current change. */
void
merge_before_record(const Record *record)
{
	ListCell *cell;

	foreach (cell, older_chunks)
		if (chunk_enqueue_key(lfirst(cell), record->key) && precedes_current_commit(lfirst(cell)))
			unstaged_searches = SEARCHES_BEFORE_STAGING;
	touched_keys_note(record);
}
