/*
 * cleanup.c
 *		Paces the clean-up of each outbox table.
 *
 * A round lists the rows that every pipeline has a receipt for or has sent in a snapshot. A
 * snapshot also counts for a transaction that began before it, although the stream has that one's
 * later rows. So the round then notes the end of the WAL, and waits until every pipeline has
 * delivered up to there before it deletes those very rows.
 */
#include "postgres.h"

#include <limits.h>

#include "access/transam.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "catalog/progress.h"
#include "catalog/query.h"
#include "catalog/receipt.h"
#include "common/wal.h"
#include "control/maintenance.h"
#include "outbox/cleanup/cleanup.h"
#include "outbox/cleanup/rows.h"
#include "shmem/process.h"
#include "shmem/shared.h"

#define NOTHING_DUE LONG_MAX
#define DELIVERY_POLL_MS 250
#define STALLED_POLL_MS 1000
#define SHORTEST_REST_MS 1000
#define LONGEST_REST_MS 60000
#define REST_AFTER_ERROR_MS 30000

/* Workers are not supervised during a step, so it begins nothing new after this long. */
#define STEP_MS 100

/* A sweep reads the whole table, so the time that it took is rested this many times over. */
#define REST_PER_LISTING_TIME 50

typedef struct Round
{
	Oid table;
	MemoryContext context;
	Instant not_before;

	/* Of the sweep through the table. */
	SweepPosition position;
	ReceiptsInUse receipts;
	XLogRecPtr began_at;
	int64 listing_ms;
	bool has_deleted;

	/* Of its latest stretch. */
	OutboxTerms terms;
	List *batches;
	XLogRecPtr listed_at;
} Round;

/* Both in TopMemoryContext. */
static List *rounds = NIL;
static char *known_revisions = NULL;

static void
end_round(Round *round, int64 rest_ms)
{
	MemoryContextReset(round->context);
	round->batches = NIL;
	round->not_before = milliseconds_from_now(rest_ms);
}

static void
find_tables(void *unused)
{
	List *tables;
	ListCell *cell;

	foreach (cell, rounds)
	{
		MemoryContextDelete(((Round *) lfirst(cell))->context);
		MemoryContextDelete(((Round *) lfirst(cell))->receipts.context);
	}
	list_free_deep(rounds);
	rounds = NIL;

	progress_note_start_of_capture();
	tables = catalog_run(SELECT_SWEPT_OUTBOXES);
	foreach (cell, tables)
	{
		MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
		Round *round = palloc0(sizeof(Round));

		round->table = atooid(((char **) lfirst(cell))[0]);
		round->context =
			AllocSetContextCreate(TopMemoryContext, "outbox_cdc clean-up", ALLOCSET_SMALL_SIZES);
		round->receipts.context =
			AllocSetContextCreate(TopMemoryContext, "outbox_cdc sweep", ALLOCSET_SMALL_SIZES);
		rounds = lappend(rounds, round);
		MemoryContextSwitchTo(previous);
	}
}

/* Any change to a pipeline ends all rounds. Returns false if that has to be tried again. */
static bool
follow_changes(List *pipelines)
{
	StringInfoData revisions;
	ListCell *cell;

	initStringInfo(&revisions);
	foreach (cell, pipelines)
		appendStringInfo(&revisions, "%s " INT64_FORMAT " ", ((Pipeline *) lfirst(cell))->id,
						 ((Pipeline *) lfirst(cell))->revision);
	if (known_revisions != NULL && strcmp(known_revisions, revisions.data) == 0)
		return true;
	if (!chore_attempt(find_tables, NULL))
		return false;
	if (known_revisions != NULL)
		pfree(known_revisions);
	known_revisions = MemoryContextStrdup(TopMemoryContext, revisions.data);
	return true;
}

static void
list_rows(void *argument)
{
	Round *round = argument;

	if (outbox_terms_read(round->table, &round->terms))
		round->batches =
			outbox_rows_list(round->table, &round->terms, &round->position, &round->receipts);
	else
		round->position = (SweepPosition){InvalidOid};
	round->listed_at = wal_inserted_end();
}

static void
rest_after_error(Round *round)
{
	round->began_at = InvalidXLogRecPtr;
	end_round(round, REST_AFTER_ERROR_MS);
}

/* Goes straight on within a sweep, and to the next if rows may be coming faster than we delete. */
static void
finish_stretch(Round *round)
{
	int64 rest_ms = Min(Max(round->terms.retention / 1000 / 10, SHORTEST_REST_MS), LONGEST_REST_MS);

	if (OidIsValid(round->position.table) || (round->has_deleted && round->terms.retention == 0))
		end_round(round, 0);
	else
		end_round(round, Max(rest_ms, round->listing_ms * REST_PER_LISTING_TIME));
}

static void
begin_round(Round *round)
{
	Instant began = instant_now();
	MemoryContext previous;
	bool listed;

	if (!OidIsValid(round->position.table))
	{
		/* With no retention to run out, only a write can make a row due. */
		if (round->terms.retention == 0 && round->began_at == wal_inserted_end())
		{
			end_round(round, SHORTEST_REST_MS);
			return;
		}
		round->began_at = wal_inserted_end();
		round->listing_ms = 0;
		round->has_deleted = false;
	}

	previous = MemoryContextSwitchTo(round->context);
	listed = chore_attempt(list_rows, round);
	MemoryContextSwitchTo(previous);
	round->listing_ms += milliseconds_since(began);
	if (!listed)
		rest_after_error(round);
	else if (round->batches == NIL)
		finish_stretch(round);
}

/* Returns how long to wait, or 0. The slot is not asked, since anyone may have moved it. */
static int
wait_for_delivery(const Round *round)
{
	int wait_ms = 0;
	ListCell *cell;

	LWLockAcquire(shared->lock, LW_SHARED);
	foreach (cell, round->terms.deliverers)
	{
		const Deliverer *deliverer = lfirst(cell);
		const SharedPipeline *entry = shared_find_pipeline(MyDatabaseId, deliverer->pipeline_id);

		if (entry == NULL || entry->status.phase != PHASE_STREAMING)
			wait_ms = STALLED_POLL_MS;
		else if (entry->status.known_lsn < round->listed_at)
			wait_ms = Max(wait_ms, DELIVERY_POLL_MS);
	}
	LWLockRelease(shared->lock);
	return wait_ms;
}

static void
delete_batch(void *argument)
{
	Round *round = argument;

	round->has_deleted |=
		outbox_rows_delete(round->table, &round->terms, linitial(round->batches)) > 0;
	round->batches = list_delete_first(round->batches);
}

static void
advance(Round *round)
{
	int wait_ms;

	if (round->batches == NIL)
		begin_round(round);
	else if ((wait_ms = wait_for_delivery(round)) > 0)
		round->not_before = milliseconds_from_now(wait_ms);
	else if (!chore_attempt(delete_batch, round))
		rest_after_error(round);
	else if (round->batches == NIL)
		finish_stretch(round);
}

long
outbox_cleanup_step(List *pipelines)
{
	static int turn = 0;
	Instant deadline = milliseconds_from_now(STEP_MS);
	long due = NOTHING_DUE;

	if (!follow_changes(pipelines))
		return STALLED_POLL_MS;
	if (chore_penalty_remaining() > 0)
		return chore_penalty_remaining();
	for (int i = 0; i < list_length(rounds); i++)
	{
		Round *round;

		turn %= list_length(rounds);
		round = list_nth(rounds, turn++);
		if (milliseconds_until(round->not_before) == 0)
		{
			advance(round);
			if (milliseconds_until(deadline) == 0)
				return 0;
		}
		due = Min(due, milliseconds_until(round->not_before));
	}
	return due;
}
