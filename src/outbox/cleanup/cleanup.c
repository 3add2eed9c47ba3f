/*
 * cleanup.c
 *		Deletes the outbox rows that Kafka has, for outbox.retention.
 *
 * The manager sweeps through each outbox table in rounds. A round reads a range of blocks and lists
 * the rows that every pipeline has a receipt for, or has sent in a snapshot. A snapshot also counts
 * for a transaction that began before it, although that transaction's later rows come by the
 * stream. So the round then notes the end of the WAL, and waits until every pipeline has delivered
 * up to there before it deletes the rows that it listed.
 *
 * Listing reads the heap directly. That bounds the work of each step, runs none of the user's code,
 * and shows which rows have been updated. Rows are identified by ctid and xmin, so the table needs
 * no key. The DELETE runs as the table's owner, because it fires that owner's triggers.
 */
#include "postgres.h"

#include <limits.h>

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/publication.h"
#include "catalog/query.h"
#include "catalog/receipt.h"
#include "catalog/table_options.h"
#include "common/transaction.h"
#include "common/wal.h"
#include "outbox/cleanup/cleanup.h"
#include "outbox/cleanup/conditions.h"
#include "shmem/shared.h"

#define ROWS_PER_BATCH 1000
#define BLOCKS_PER_ROUND 4096

#define NOTHING_DUE LONG_MAX
#define DELIVERY_POLL_MS 250
#define STALLED_POLL_MS 1000
#define SHORTEST_REST_MS 1000
#define LONGEST_REST_MS 60000
#define REST_AFTER_ERROR_MS 30000

/* Workers are not supervised during a step, so it begins nothing new after this long. */
#define STEP_MS 100

/* A sweep reads the whole table, so the pause after it is this many times as long as it took. */
#define REST_PER_LISTING_TIME 50

/* How far a sweep through a table and its partitions has got. All zeros is its start. */
typedef struct SweepPosition
{
	Oid table;
	Oid file; /* a rewrite moves the rows, and the table is then read again */
	BlockNumber block;
} SweepPosition;

/* The blocks of receipts that the rows of a whole sweep still need. The others can be forgotten. */
typedef struct ReceiptsInUse
{
	MemoryContext context;
	uint64 end;		 /* every transaction of an earlier block had ended when the sweep began */
	Bitmapset *ages; /* of their blocks, counted back from "end" */
} ReceiptsInUse;

/* The rows of one table or partition that one DELETE is to remove. */
typedef struct RowBatch
{
	Oid table;
	int count;
	ItemPointerData places[ROWS_PER_BATCH];
	uint64 writers[ROWS_PER_BATCH];
} RowBatch;

/* The conditions, as they apply to one table that holds rows. */
typedef struct RowTest
{
	const CleanupConditions *conditions;
	uint64 captured_from;
	uint64 next_xid;
	TupleDesc columns;
	AttrNumber *age_columns; /* one for each age limit */
	Timestamp *cutoffs;		 /* likewise, in the column's type */
} RowTest;

/* The state of one outbox table's clean-up. */
typedef struct Round
{
	Oid table;
	MemoryContext context;
	Instant not_before;

	/* These fields last for a whole sweep through the table. */
	SweepPosition position;
	ReceiptsInUse receipts;
	XLogRecPtr began_at;
	int64 listing_ms;
	bool has_deleted;

	/* These last for one round. */
	CleanupConditions conditions;
	List *batches;
	XLogRecPtr listed_at;
} Round;

/* Both in TopMemoryContext. */
static List *rounds = NIL;
static char *known_revisions = NULL;

static TransactionRunner run_transaction;

/* Whether a table of an outbox's tree is there by inheritance. */
static bool
is_child(Oid table, Oid root)
{
	return table != root && !get_rel_relispartition(table);
}

static RowTest
prepare_test(Oid root, Relation table, const CleanupConditions *conditions)
{
	int limits = list_length(conditions->age_limits);
	RowTest test = {conditions,
					uncaptured_rows_end(RelationGetRelid(table)),
					U64FromFullTransactionId(ReadNextFullTransactionId()),
					RelationGetDescr(table),
					palloc(limits * sizeof(AttrNumber)),
					palloc(limits * sizeof(Timestamp))};

	test.captured_from = Max(test.captured_from, is_child(RelationGetRelid(table), root)
													 ? conditions->children_captured_from
													 : conditions->captured_from);
	for (int i = 0; i < limits; i++)
	{
		const AgeLimit *limit = list_nth(conditions->age_limits, i);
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
is_due(const RowTest *test, HeapTuple row, uint64 writer)
{
	/*
	 * An updated row is kept: updates are not published, and its xmin no longer tells when it was
	 * inserted.
	 */
	if ((row->t_data->t_infomask & HEAP_UPDATED) || writer < test->captured_from ||
		list_member_oid(test->conditions->skipped_xids, (TransactionId) writer))
		return false;

	for (int i = 0; i < list_length(test->conditions->age_limits); i++)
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
keep_delivered(RowBatch *batch, Oid root, const PipelineEvidence *evidence)
{
	uint64 snapshot_end = is_child(batch->table, root) ? 0 : evidence->snapshot_end;
	bool has_receipt[ROWS_PER_BATCH];
	int kept = 0;

	receipts_find(evidence->pipeline_id, batch->table, batch->writers, batch->count, has_receipt);
	for (int i = 0; i < batch->count; i++)
	{
		if (!has_receipt[i] && batch->writers[i] >= snapshot_end)
			continue;
		batch->places[kept] = batch->places[i];
		batch->writers[kept++] = batch->writers[i];
	}
	batch->count = kept;
}

/* Leaves only the rows for which every pipeline has evidence. */
static List *
delivered_rows(List *batches, Oid root, const CleanupConditions *conditions)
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

		foreach (cell, conditions->evidence)
			keep_delivered(batch, root, lfirst(cell));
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

	/* If nothing is running, xmin is the next xid itself, hence the 1. */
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
list_blocks(List *batches, Oid root, Relation table, const CleanupConditions *conditions,
			BlockNumber first, BlockNumber count, ReceiptsInUse *in_use)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	RowTest test = prepare_test(root, table, conditions);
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

/* A child that is, or inherits from, another outbox may have to wait for other pipelines. */
static bool
is_in_other_outbox(Oid table, Oid root, List *outboxes)
{
	List *line = is_child(table, root) ? lcons_oid(table, table_ancestors(table)) : NIL;
	List *above = line ? lcons_oid(root, table_ancestors(root)) : NIL;
	ListCell *cell;

	foreach (cell, line)
		if (list_member_oid(outboxes, lfirst_oid(cell)) &&
			!list_member_oid(above, lfirst_oid(cell)))
			return true;
	return false;
}

/*
 * Returns batches of the rows that meet the conditions, in the next range of blocks, and advances
 * the position. At the end of the table it resets the position, and forgets the receipts that no
 * row needs.
 */
static List *
list_due_rows(Oid root, const CleanupConditions *conditions, SweepPosition *position,
			  ReceiptsInUse *in_use)
{
	List *members = table_with_descendants(root, AccessShareLock);
	BlockNumber budget = BLOCKS_PER_ROUND;
	List *batches = NIL;
	ListCell *cell;

	if (!OidIsValid(position->table))
		begin_sweep(in_use);
	if (list_length(members) > 1)
	{
		List *outboxes = table_options_outboxes();

		foreach (cell, members)
			if (is_in_other_outbox(lfirst_oid(cell), root, outboxes))
				members = foreach_delete_current(members, cell);
	}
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
			batches = list_blocks(batches, root, table, conditions, first, end - first, in_use);
			budget -= end - first;
		}
		table_close(table, NoLock);
		if (budget == 0)
		{
			*position = (SweepPosition){member, file, end};
			return delivered_rows(batches, root, conditions);
		}
	}
	*position = (SweepPosition){InvalidOid};
	receipts_forget_unused(members, in_use->end, in_use->ages);
	return delivered_rows(batches, root, conditions);
}

static bool
still_belongs_to(Oid table, Oid root)
{
	return table == root || list_member_oid(table_ancestors(table), root);
}

/*
 * Returns how many rows it deleted, which is none if the conditions have changed since the listing.
 */
static int
delete_rows(Oid root, const CleanupConditions *listed_under, const RowBatch *batch)
{
	StringInfoData places;
	StringInfoData writers;
	CleanupConditions conditions;

	/* Waiting for this lock while holding the weaker one below could deadlock with DDL. */
	if (batch->table == root)
		LockRelationOid(root, RowExclusiveLock);

	/* A gap since the listing has moved captured_from. */
	if (!cleanup_conditions_read(root, &conditions) ||
		conditions.captured_from != listed_under->captured_from ||
		conditions.children_captured_from != listed_under->children_captured_from ||
		list_length(conditions.evidence) != list_length(listed_under->evidence))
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

	/*
	 * A deferred trigger would fire at the commit, outside the owner's restricted operation, so
	 * PostgreSQL would refuse to queue it.
	 */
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

	table_options_start_capture();
	tables = table_options_swept_outboxes();
	foreach (cell, tables)
	{
		MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
		Round *round = palloc0(sizeof(Round));

		round->table = lfirst_oid(cell);
		round->context =
			AllocSetContextCreate(TopMemoryContext, "outbox_cdc clean-up", ALLOCSET_SMALL_SIZES);
		round->receipts.context =
			AllocSetContextCreate(TopMemoryContext, "outbox_cdc sweep", ALLOCSET_SMALL_SIZES);
		rounds = lappend(rounds, round);
		MemoryContextSwitchTo(previous);
	}
}

/* DDL that replaces an outbox raises only this, and not the revision. */
static uint32
generation_of(const Pipeline *pipeline)
{
	SharedPipeline *entry;
	uint32 generation;

	LWLockAcquire(shared->lock, LW_SHARED);
	entry = shared_find_pipeline(MyDatabaseId, pipeline->id);
	generation = entry ? pg_atomic_read_u32(&entry->generation) : 0;
	LWLockRelease(shared->lock);
	return generation;
}

/* Any change to a pipeline ends all rounds. Returns false if that has to be tried again. */
static bool
follow_changes(List *pipelines)
{
	StringInfoData revisions;
	ListCell *cell;

	initStringInfo(&revisions);
	foreach (cell, pipelines)
		appendStringInfo(&revisions, "%s " INT64_FORMAT " %u ", ((Pipeline *) lfirst(cell))->id,
						 ((Pipeline *) lfirst(cell))->revision, generation_of(lfirst(cell)));
	if (known_revisions != NULL && strcmp(known_revisions, revisions.data) == 0)
		return true;
	if (!run_transaction(find_tables, NULL))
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

	if (cleanup_conditions_read(round->table, &round->conditions))
		round->batches =
			list_due_rows(round->table, &round->conditions, &round->position, &round->receipts);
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

/*
 * The next round follows at once if the sweep is unfinished, or if rows may be arriving faster than
 * they are deleted.
 */
static void
finish_round(Round *round)
{
	int64 rest_ms =
		Min(Max(round->conditions.retention / 1000 / 10, SHORTEST_REST_MS), LONGEST_REST_MS);

	if (OidIsValid(round->position.table) ||
		(round->has_deleted && round->conditions.retention == 0))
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
		if (round->conditions.retention == 0 && round->began_at == wal_inserted_end())
		{
			end_round(round, SHORTEST_REST_MS);
			return;
		}
		round->began_at = wal_inserted_end();
		round->listing_ms = 0;
		round->has_deleted = false;
	}

	previous = MemoryContextSwitchTo(round->context);
	listed = run_transaction(list_rows, round);
	MemoryContextSwitchTo(previous);
	round->listing_ms += milliseconds_since(began);
	if (!listed)
		rest_after_error(round);
	else if (round->batches == NIL)
		finish_round(round);
}

/*
 * Returns 0 once every pipeline has delivered the WAL up to the listing, or else how long to wait.
 * The slot's position is no evidence of that, since anyone may have advanced it.
 */
static int
wait_for_delivery(const Round *round)
{
	int wait_ms = 0;
	ListCell *cell;

	LWLockAcquire(shared->lock, LW_SHARED);
	foreach (cell, round->conditions.evidence)
	{
		const PipelineEvidence *evidence = lfirst(cell);
		const SharedPipeline *entry = shared_find_pipeline(MyDatabaseId, evidence->pipeline_id);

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
		delete_rows(round->table, &round->conditions, linitial(round->batches)) > 0;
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
	else if (!run_transaction(delete_batch, round))
		rest_after_error(round);
	else if (round->batches == NIL)
		finish_round(round);
}

long
outbox_cleanup_step(List *pipelines, TransactionRunner runner, long suspended_ms)
{
	static int turn = 0;
	Instant deadline = milliseconds_from_now(STEP_MS);
	long due = NOTHING_DUE;

	run_transaction = runner;
	if (!follow_changes(pipelines))
		return STALLED_POLL_MS;
	if (suspended_ms > 0)
		return suspended_ms;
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
