/*
 * pass.c
 *		Reads all of a table under one snapshot: as it lies, or oldest transaction first.
 *
 * A row does not say when it was committed. Its xid and then its place are the nearest to that.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "storage/bufmgr.h"

#include "common/xid.h"
#include "snapshot/pass.h"

/* The rows are listed before the first is sent, with no limit on the rate. */
#define ORDERED_SIZE_LIMIT ((int64) 64 * 1024 * 1024)
#define FIRST_LIST_SIZE 1024

typedef struct ListedRow
{
	uint32 age;
	ItemPointerData place;
} ListedRow;

struct Pass
{
	Relation table;
	Snapshot snapshot;
	TupleTableSlot *slot;
	TableScanDesc scan;
	ListedRow *rows; /* NULL unless ordered */
	size_t row_count;
	size_t next_row;
};

bool
pass_can_be_ordered(Relation table)
{
	return RelationGetNumberOfBlocks(table) <= ORDERED_SIZE_LIMIT / BLCKSZ;
}

static int
compare_rows(const void *a, const void *b)
{
	ListedRow first = *(const ListedRow *) a;
	ListedRow second = *(const ListedRow *) b;

	if (first.age != second.age)
		return first.age > second.age ? -1 : 1;
	return ItemPointerCompare(&first.place, &second.place);
}

static void
list_rows(Pass *pass)
{
	TransactionId next_xid = (TransactionId) xid_next();
	size_t room = FIRST_LIST_SIZE;

	pass->rows = palloc(room * sizeof(ListedRow));
	while (table_scan_getnextslot(pass->scan, ForwardScanDirection, pass->slot))
	{
		bool is_null;
		TransactionId writer = DatumGetTransactionId(
			slot_getsysattr(pass->slot, MinTransactionIdAttributeNumber, &is_null));

		if (pass->row_count == room)
		{
			room *= 2;
			pass->rows = repalloc(pass->rows, room * sizeof(ListedRow));
		}
		pass->rows[pass->row_count++] = (ListedRow){next_xid - writer, pass->slot->tts_tid};
	}
	qsort(pass->rows, pass->row_count, sizeof(ListedRow), compare_rows);
}

Pass *
pass_open(Relation table, Snapshot snapshot, TupleTableSlot *slot, bool ordered)
{
	Pass *pass = palloc(sizeof(Pass));

	*pass =
		(Pass){table, snapshot, slot, table_beginscan_strat(table, snapshot, 0, NULL, true, false)};
	if (ordered)
		list_rows(pass);
	return pass;
}

bool
pass_next(Pass *pass)
{
	if (pass->rows == NULL)
		return table_scan_getnextslot(pass->scan, ForwardScanDirection, pass->slot);
	if (pass->next_row == pass->row_count)
		return false;
	if (!table_tuple_fetch_row_version(pass->table, &pass->rows[pass->next_row++].place,
									   pass->snapshot, pass->slot))
		elog(ERROR, "a row of \"%s\" has left its snapshot", RelationGetRelationName(pass->table));
	return true;
}

void
pass_close(Pass *pass)
{
	table_endscan(pass->scan);
}
