/*
 * outbox_rows.c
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
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "config/catalog.h"
#include "config/publication.h"
#include "control/outbox_rows.h"
#include "control/uncaptured_rows.h"
#include "state/xid.h"

#define ROWS_PER_BATCH 1000
#define BLOCKS_PER_STRETCH 4096

struct RowBatch
{
	Oid table;
	int count;
	ItemPointerData places[ROWS_PER_BATCH];
	TransactionId writers[ROWS_PER_BATCH];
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
is_due(const Test *test, HeapTuple row)
{
	TransactionId writer = HeapTupleHeaderGetRawXmin(row->t_data);

	/* No update is published, and it hides when the row was inserted. */
	if ((row->t_data->t_infomask & HEAP_UPDATED) ||
		xid_before(writer, test->next_xid) < test->captured_from ||
		list_member_oid(test->terms->skipped_xids, writer))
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
add_row(List *batches, Oid table, HeapTuple row)
{
	RowBatch *batch = batches ? llast(batches) : NULL;

	if (batch == NULL || batch->table != table || batch->count == ROWS_PER_BATCH)
	{
		batch = palloc0(sizeof(RowBatch));
		batch->table = table;
		batches = lappend(batches, batch);
	}
	batch->places[batch->count] = row->t_self;
	batch->writers[batch->count++] = HeapTupleHeaderGetRawXmin(row->t_data);
	return batches;
}

static List *
list_blocks(List *batches, Relation table, const OutboxTerms *terms, BlockNumber first,
			BlockNumber count)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	Test test = prepare_test(table, terms);
	TableScanDesc scan = table_beginscan_strat(table, snapshot, 0, NULL, true, false);
	HeapTuple row;

	heap_setscanlimits(scan, first, count);
	while ((row = heap_getnext(scan, ForwardScanDirection)) != NULL)
		if (is_due(&test, row))
			batches = add_row(batches, RelationGetRelid(table), row);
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
outbox_rows_list(Oid root, const OutboxTerms *terms, SweepPosition *position)
{
	List *members = get_rel_relkind(root) == RELKIND_PARTITIONED_TABLE
						? find_all_inheritors(root, AccessShareLock, NULL)
						: list_make1_oid(root);
	BlockNumber budget = BLOCKS_PER_STRETCH;
	List *batches = NIL;
	ListCell *cell;

	list_sort(members, list_oid_cmp);
	foreach (cell, members)
	{
		Oid member = lfirst_oid(cell);
		BlockNumber first = member == position->table ? position->block : 0;
		BlockNumber end;
		Relation table;

		if (member < position->table)
			continue;
		table = table_open(member, NoLock);
		end = Min(captured_blocks(table), first + budget);
		if (end > first)
		{
			batches = list_blocks(batches, table, terms, first, end - first);
			budget -= end - first;
		}
		table_close(table, NoLock);
		if (budget == 0)
		{
			*position = (SweepPosition){member, end};
			return batches;
		}
	}
	*position = (SweepPosition){InvalidOid, 0};
	return batches;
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
		list_length(terms.pipeline_ids) != list_length(listed_under->pipeline_ids))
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
		appendStringInfo(&writers, "%c%u", i == 0 ? '{' : ',', batch->writers[i]);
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
