/*
 * rows.c
 *		Lists and deletes the rows of an outbox table.
 *
 * Listing reads the heap itself, a stretch at a time: that bounds each step, runs none of the
 * user's code, and shows which rows have been updated. Rows go by ctid and xmin, so the table needs
 * no key. The DELETE runs as the table's owner, because it fires that owner's triggers.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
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
#include "common/xid.h"
#include "outbox/cleanup/rows.h"
#include "outbox/cleanup/uncaptured_rows.h"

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
