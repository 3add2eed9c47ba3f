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

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/transam.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "outbox/cleanup/cleanup.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/progress.h"
#include "catalog/publication.h"
#include "catalog/query.h"
#include "catalog/receipt.h"
#include "common/wal.h"
#include "common/xid.h"
#include "control/maintenance.h"
#include "outbox/cleanup/cleanup.h"
#include "outbox/cleanup/uncaptured_rows.h"
#include "shmem/process.h"
#include "shmem/shared.h"

/*
 * Lists and deletes the rows of an outbox table.
 *
 * Listing reads the heap itself, a stretch at a time: that bounds each step, runs none of the
 * user's code, and shows which rows have been updated. Rows go by ctid and xmin, so the table needs
 * no key. The DELETE runs as the table's owner, because it fires that owner's triggers.
 */

#define ROWS_PER_BATCH 1000
#define BLOCKS_PER_STRETCH 4096

struct RowBatch
{
	Oid table;
	int count;
	ItemPointerData places[ROWS_PER_BATCH];
	uint64 writers[ROWS_PER_BATCH];
};

/* The terms, as they apply to one table that holds rows. */
typedef struct Test
{
	const OutboxTerms *terms;
	uint64 captured_from;
	uint64 next_xid;
	TupleDesc columns;
	AttrNumber *age_columns; /* one for each age limit */
	Timestamp *cutoffs;		 /* likewise, in the column's type */
} Test;

static Test
prepare_test(Relation table, const OutboxTerms *terms)
{
	int limits = list_length(terms->age_limits);
	Test test = {terms,
				 uncaptured_rows_end(RelationGetRelid(table)),
				 U64FromFullTransactionId(ReadNextFullTransactionId()),
				 RelationGetDescr(table),
				 palloc(limits * sizeof(AttrNumber)),
				 palloc(limits * sizeof(Timestamp))};

	test.captured_from = Max(test.captured_from, terms->captured_from);
	for (int i = 0; i < limits; i++)
	{
		const AgeLimit *limit = list_nth(terms->age_limits, i);
		Datum cutoff = TimestampTzGetDatum(GetCurrentTimestamp() - limit->retention);

		test.age_columns[i] = get_attnum(RelationGetRelid(table), limit->column);
		if (test.age_columns[i] <= 0)
			elog(ERROR, "a partition lacks column \"%s\"", limit->column);

		/* The application's now() was stored in local time. */
		if (getBaseType(TupleDescAttr(test.columns, test.age_columns[i] - 1)->atttypid) ==
			TIMESTAMPOID)
			cutoff = DirectFunctionCall1(timestamptz_timestamp, cutoff);
		test.cutoffs[i] = DatumGetTimestamp(cutoff);
	}
	return test;
}

static bool
is_due(const Test *test, HeapTuple row, uint64 writer)
{
	/* No update is published, and it hides when the row was inserted. */
	if ((row->t_data->t_infomask & HEAP_UPDATED) || writer < test->captured_from ||
		list_member_oid(test->terms->skipped_xids, (TransactionId) writer))
		return false;

	for (int i = 0; i < list_length(test->terms->age_limits); i++)
	{
		bool is_null;
		Datum time = heap_getattr(row, test->age_columns[i], test->columns, &is_null);

		if (is_null || DatumGetTimestamp(time) >= test->cutoffs[i])
			return false;
	}
	return true;
}

static List *
add_row(List *batches, Oid table, ItemPointerData place, uint64 writer)
{
	RowBatch *batch = batches ? llast(batches) : NULL;

	if (batch == NULL || batch->table != table || batch->count == ROWS_PER_BATCH)
	{
		batch = palloc0(sizeof(RowBatch));
		batch->table = table;
		batches = lappend(batches, batch);
	}
	batch->places[batch->count] = place;
	batch->writers[batch->count++] = writer;
	return batches;
}

static void
keep_delivered(RowBatch *batch, const Deliverer *deliverer)
{
	bool has_receipt[ROWS_PER_BATCH];
	int kept = 0;

	receipts_find(deliverer->pipeline_id, batch->table, batch->writers, batch->count, has_receipt);
	for (int i = 0; i < batch->count; i++)
	{
		if (!has_receipt[i] && batch->writers[i] >= deliverer->snapshot_end)
			continue;
		batch->places[kept] = batch->places[i];
		batch->writers[kept++] = batch->writers[i];
	}
	batch->count = kept;
}

/* Leaves only the rows for which every pipeline has evidence. */
static List *
delivered_rows(List *batches, const OutboxTerms *terms)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc receipts", ALLOCSET_DEFAULT_SIZES);
	List *delivered = NIL;
	ListCell *batch_cell;
	ListCell *cell;

	foreach (batch_cell, batches)
	{
		RowBatch *batch = lfirst(batch_cell);
		MemoryContext previous = MemoryContextSwitchTo(scratch);

		foreach (cell, terms->deliverers)
			keep_delivered(batch, lfirst(cell));
		MemoryContextSwitchTo(previous);
		MemoryContextReset(scratch);
		for (int i = 0; i < batch->count; i++)
			delivered = add_row(delivered, batch->table, batch->places[i], batch->writers[i]);
	}
	MemoryContextDelete(scratch);
	list_free_deep(batches);
	return delivered;
}

static void
begin_sweep(ReceiptsInUse *in_use)
{
	TransactionId oldest_running = GetLatestSnapshot()->xmin;

	/* The oldest may be the next. */
	in_use->end = xid_before(oldest_running, xid_next() + 1) / RECEIPTS_PER_BLOCK;
	in_use->ages = NULL;
	MemoryContextReset(in_use->context);
}

static void
note_use(ReceiptsInUse *in_use, uint64 writer)
{
	MemoryContext previous;

	if (writer == 0 || writer / RECEIPTS_PER_BLOCK >= in_use->end)
		return;
	previous = MemoryContextSwitchTo(in_use->context);
	in_use->ages = bms_add_member(in_use->ages, (int) (in_use->end - writer / RECEIPTS_PER_BLOCK));
	MemoryContextSwitchTo(previous);
}

static List *
list_blocks(List *batches, Relation table, const OutboxTerms *terms, BlockNumber first,
			BlockNumber count, ReceiptsInUse *in_use)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	Test test = prepare_test(table, terms);
	TableScanDesc scan = table_beginscan_strat(table, snapshot, 0, NULL, true, false);
	HeapTuple row;

	heap_setscanlimits(scan, first, count);
	while ((row = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		uint64 writer = xid_before(HeapTupleHeaderGetRawXmin(row->t_data), test.next_xid);

		note_use(in_use, writer);
		if (is_due(&test, row, writer))
			batches = add_row(batches, RelationGetRelid(table), row->t_self, writer);
	}
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	return batches;
}

/* The rows of an unlogged or foreign partition never reach the WAL. */
static BlockNumber
captured_blocks(Relation table)
{
	if (table->rd_rel->relkind != RELKIND_RELATION || !RelationIsPermanent(table) ||
		table->rd_tableam != GetHeapamTableAmRoutine())
		return 0;
	return RelationGetNumberOfBlocks(table);
}

List *
outbox_rows_list(Oid root, const OutboxTerms *terms, SweepPosition *position, ReceiptsInUse *in_use)
{
	List *members = get_rel_relkind(root) == RELKIND_PARTITIONED_TABLE
						? find_all_inheritors(root, AccessShareLock, NULL)
						: list_make1_oid(root);
	BlockNumber budget = BLOCKS_PER_STRETCH;
	List *batches = NIL;
	ListCell *cell;

	if (!OidIsValid(position->table))
		begin_sweep(in_use);
	list_sort(members, list_oid_cmp);
	foreach (cell, members)
	{
		Oid member = lfirst_oid(cell);
		BlockNumber first;
		BlockNumber end;
		Oid file;
		Relation table;

		if (member < position->table)
			continue;
		table = table_open(member, NoLock);
		file = table->rd_rel->relfilenode;
		first = member == position->table && file == position->file ? position->block : 0;
		end = Min(captured_blocks(table), first + budget);
		if (end > first)
		{
			batches = list_blocks(batches, table, terms, first, end - first, in_use);
			budget -= end - first;
		}
		table_close(table, NoLock);
		if (budget == 0)
		{
			*position = (SweepPosition){member, file, end};
			return delivered_rows(batches, terms);
		}
	}
	*position = (SweepPosition){InvalidOid};
	receipts_forget_unused(members, in_use->end, in_use->ages);
	return delivered_rows(batches, terms);
}

static bool
still_belongs_to(Oid table, Oid root)
{
	return table == root || list_member_oid(table_ancestors(table), root);
}

int
outbox_rows_delete(Oid root, const OutboxTerms *listed_under, const RowBatch *batch)
{
	StringInfoData places;
	StringInfoData writers;
	OutboxTerms terms;

	/* A gap since the listing has moved captured_from. */
	if (!outbox_terms_read(root, &terms) || terms.captured_from != listed_under->captured_from ||
		list_length(terms.deliverers) != list_length(listed_under->deliverers))
		return 0;
	LockRelationOid(batch->table, RowExclusiveLock);
	if (!still_belongs_to(batch->table, root))
		return 0;

	initStringInfo(&places);
	initStringInfo(&writers);
	for (int i = 0; i < batch->count; i++)
	{
		appendStringInfo(&places, "%c\"(%u,%u)\"", i == 0 ? '{' : ',',
						 ItemPointerGetBlockNumber(&batch->places[i]),
						 ItemPointerGetOffsetNumber(&batch->places[i]));
		appendStringInfo(&writers, "%c%u", i == 0 ? '{' : ',', (TransactionId) batch->writers[i]);
	}
	appendStringInfoChar(&places, '}');
	appendStringInfoChar(&writers, '}');

	/* The commit is not the owner's, so PostgreSQL would refuse to put a trigger off until then. */
	catalog_run("SET CONSTRAINTS ALL IMMEDIATE");
	return list_length(catalog_run_as_owner(
		batch->table,
		psprintf(
			"DELETE FROM ONLY %s t USING unnest($1::tid[], $2::xid[]) listed (place, writer)"
			" WHERE t.ctid = ANY ($1::tid[]) AND t.ctid = listed.place AND t.xmin = listed.writer"
			" RETURNING 1",
			qualified_table_name(batch->table)),
		places.data, writers.data));
}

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
