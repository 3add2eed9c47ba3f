/*
 * merge.c
 *		Keeps the rows of a snapshot and the stream's changes to them in order.
 *
 * A chunk shows the table as some snapshot saw it. Each of its rows must follow the changes that
 * the snapshot sees, and precede those that it does not.
 *
 * The first holds because a chunk waits until the stream has passed its horizon. For the second, a
 * change that the chunk does not see has the row with its key put first. That cannot break the
 * first rule: a later change to the same row would not be seen either.
 *
 * So a change must know every chunk that does not see it. The commit gate has made it visible to
 * all that are asked for from then on, which leaves the one that is being read: it waits for that.
 */
#include "postgres.h"

#include "catalog/publication.h"
#include "worker/backfill/merge.h"
#include "worker/backfill/scheduler.h"
#include "worker/core/commit_gate.h"
#include "worker/core/event_loop.h"

#define OUTBOX_LEAD_MS 2000
#define REPORT_AFTER_MS 2000

static TransactionId current_xid;
static XLogRecPtr current_commit_end;
static uint64 requests_before_gate;
static List *unaware_chunks = NIL; /* of the current change; in its memory context */

static bool
outbox_is_pending(void)
{
	ListCell *cell;

	foreach (cell, backfills)
	{
		const SnapshotJob *job = ((Backfill *) lfirst(cell))->job;

		if (job->is_outbox && job->state == JOB_PENDING &&
			(job->cursor.mark == NULL || snapshot_mark_is_end(job->cursor.mark)))
			return true;
	}
	return false;
}

void
merge_let_outboxes_lead(void)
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

void
merge_before_transaction(TransactionId xid, XLogRecPtr commit_end)
{
	current_xid = xid;
	current_commit_end = commit_end;
	requests_before_gate = scheduler_request_count();
}

static bool
pass_must_go_first(const Backfill *backfill)
{
	return backfill->pass != NULL && !chunk_sees(&backfill->pass->reply, current_xid);
}

/* With no key there is no telling which row changes, so all of them go first. */
static void
finish_pass(Backfill *backfill)
{
	Instant report_at = milliseconds_from_now(REPORT_AFTER_MS);

	while (pass_must_go_first(backfill))
	{
		long timeout;

		if (milliseconds_until(report_at) == 0)
			event_loop_set_wait_reason(REASON_WAITING_FOR_SNAPSHOT,
							"a change to a table with no key is held back until its snapshot ends",
							"cdc_snapshot_status() says how long that will take. A primary key "
							"lets a table be read in chunks.");
		event_loop_flush();
		timeout = scheduler_step(backfill);
		if (pass_must_go_first(backfill))
			event_loop_wait(timeout);
	}
	event_loop_set_wait_reason(REASON_NONE, NULL, NULL);
}

static void
put_chunks_before_commit(Backfill *backfill)
{
	while (backfill->held != NIL &&
		   ((Chunk *) linitial(backfill->held))->reply.horizon < current_commit_end)
		backfill_put_chunk(backfill);
}

static void
note_move(Backfill *backfill, Relation table, const Change *change)
{
	bool all_put = backfill->part_is_read && backfill->held == NIL;

	/*
	 * A scan that has yet to begin finds the row. After one, only a row that is owed can be lost.
	 */
	if (backfill->part_has_pass || (backfill->next.mark == NULL && !backfill->part_is_read) ||
		(all_put && !moves_may_include(&backfill->moves, table, change)))
		return;
	if (!moves_add(&backfill->moves, table, change, MyWorker.decoded) ||
		backfill->job->state == JOB_FAILED)
		backfill_rescan(backfill);
}

static void
wait_for_earlier_rows(Backfill *backfill, Relation table, const Change *change)
{
	scheduler_await_rows(backfill, requests_before_gate);
	put_chunks_before_commit(backfill);
	if ((change->operation & OPERATIONS_NEEDING_IDENTITY) && pass_must_go_first(backfill))
		finish_pass(backfill);

	/* Rows of the pass may still be on their way, and must not follow the truncate. */
	if (change->operation == OPERATION_TRUNCATE && pass_must_go_first(backfill) &&
		(backfill->next.part == RelationGetRelid(table) ||
		 list_member_oid(table_ancestors(backfill->next.part), RelationGetRelid(table))))
		backfill_lose_pass(backfill);
	if (change_is_incomplete_move(table, change))
		note_move(backfill, table, change);
}

static void
list_unaware_chunks(const Backfill *backfill)
{
	ListCell *cell;

	foreach (cell, backfill->held)
	{
		Chunk *chunk = lfirst(cell);

		if (chunk->reply.is_pass || chunk_sees(&chunk->reply, current_xid))
			continue;
		commit_gate_wait(InvalidTransactionId, chunk->reply.horizon);
		unaware_chunks = lappend(unaware_chunks, chunk);
	}
}

/*
 * A truncate may name the root of a part. It has waited for the reader's lock, if it concerns it.
 */
void
merge_before_change(Relation table, const Change *change)
{
	List *concerned = NIL;
	ListCell *cell;

	unaware_chunks = NIL;
	if (change == NULL)
		return;
	foreach (cell, backfills_under_way)
	{
		Backfill *backfill = lfirst(cell);

		if (!backfill->job->is_outbox && (backfill->next.part == RelationGetRelid(table) ||
										  change->operation == OPERATION_TRUNCATE))
			concerned = lappend(concerned, backfill);
	}

	/* Waiting lets all jobs move on, so it comes before any chunk is listed. */
	foreach (cell, concerned)
		wait_for_earlier_rows(lfirst(cell), table, change);
	foreach (cell, concerned)
		if (change->operation != OPERATION_TRUNCATE)
			list_unaware_chunks(lfirst(cell));
}

void
merge_before_record(const Record *record)
{
	ListCell *cell;

	foreach (cell, unaware_chunks)
		chunk_put_key(lfirst(cell), record->key);
}
