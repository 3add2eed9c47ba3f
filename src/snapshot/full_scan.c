/*
 * full_scan.c
 *		Reads all of a table under one snapshot, for a table that cannot be read by keyset.
 *
 * A full scan has two phases. In its first transaction it returns rows from the table: enough for
 * one chunk, after which it copies all the others to a temporary file. In later transactions it
 * returns rows from that file. So the snapshot and the lock are held for as long as it takes to
 * read the table, and not for as long as it takes to send it.
 *
 * A row in the file keeps its header and its TID. It takes its TOASTed values with it, since vacuum
 * may remove them once the snapshot is gone.
 *
 * An outbox's events should be sent in the order of their commits, which rows do not record. An
 * ordered scan comes as near as it can: it goes by xmin, and then by TID.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"

#include "common/clock.h"
#include "common/temp_file.h"
#include "common/transaction.h"
#include "snapshot/full_scan.h"

/* An ordered scan lists every row before it returns the first, with no limit on its rate. */
#define ORDERED_SIZE_LIMIT ((int64) 64 * 1024 * 1024)
#define FIRST_LIST_SIZE 1024

/* Between slices of copying, the reader attends to its worker and to DDL that wants the table. */
#define COPY_SLICE_MS 20

#define BUFFER_SIZE (256 * 1024)

typedef struct ListedRow
{
	uint32 age; /* of its xmin */
	ItemPointerData place;
} ListedRow;

/* This precedes each row in the file. Both are padded to MAXALIGN. */
typedef struct RowPrefix
{
	uint32 length;
	Oid table;
	ItemPointerData place;
} RowPrefix;

#define PREFIX_SIZE ((int) MAXALIGN(sizeof(RowPrefix)))

struct FullScan
{
	/* These are valid only in the first transaction. */
	TableScanDesc table_scan; /* NULL afterwards */
	ListedRow *rows;		  /* NULL unless the scan is ordered */
	size_t row_count;
	size_t next_row;

	TempFile file;

	/* Offsets in the file of the chunk's first row, the row last returned, and the one after. */
	int64 chunk_offset;
	int64 row_offset;
	int64 next_offset;
};

bool
full_scan_can_be_ordered(Relation table)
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

/* Lists the TIDs of all visible rows, oldest transaction first. */
static void
list_rows(FullScan *scan, TupleTableSlot *slot)
{
	TransactionId next_xid = (TransactionId) xid_next();
	size_t room = FIRST_LIST_SIZE;

	scan->rows = palloc(room * sizeof(ListedRow));
	while (table_scan_getnextslot(scan->table_scan, ForwardScanDirection, slot))
	{
		bool is_null;
		TransactionId writer =
			DatumGetTransactionId(slot_getsysattr(slot, MinTransactionIdAttributeNumber, &is_null));

		if (scan->row_count == room)
		{
			room *= 2;
			scan->rows = repalloc(scan->rows, room * sizeof(ListedRow));
		}
		scan->rows[scan->row_count++] = (ListedRow){next_xid - writer, slot->tts_tid};
	}
	qsort(scan->rows, scan->row_count, sizeof(ListedRow), compare_rows);
}

/*
 * Begins a scan. CurrentMemoryContext must last as long as the transaction, and the given context
 * as long as the scan.
 */
FullScan *
full_scan_begin(Relation table, Snapshot snapshot, TupleTableSlot *slot, bool ordered,
				MemoryContext context)
{
	MemoryContext previous = MemoryContextSwitchTo(context);
	FullScan *scan = palloc0(sizeof(FullScan));

	temp_file_init(&scan->file, BUFFER_SIZE,
				   "a table that is read in one pass is copied to a file, which would take more "
				   "than half of the free disk space; give it a key, or make room");
	MemoryContextSwitchTo(previous);

	scan->table_scan = table_beginscan_strat(table, snapshot, 0, NULL, true, false);
	if (ordered)
		list_rows(scan, slot);
	return scan;
}

/* Call this before committing any transaction in which the scan has been used. */
void
full_scan_leave_table(FullScan *scan)
{
	if (scan->table_scan != NULL)
		table_endscan(scan->table_scan);
	scan->table_scan = NULL;
}

/* Deletes the file, as the exit of the process would. It raises no error. */
void
full_scan_close(FullScan *scan)
{
	temp_file_clear(&scan->file);
}

static void
append_row(FullScan *scan, TupleTableSlot *slot)
{
	bool is_copy;
	HeapTuple stored = ExecFetchSlotHeapTuple(slot, false, &is_copy);
	HeapTuple row = HeapTupleHasExternal(stored)
						? toast_flatten_tuple(stored, slot->tts_tupleDescriptor)
						: stored;
	int size = PREFIX_SIZE + (int) MAXALIGN(row->t_len);
	char *start = memset(temp_file_append(&scan->file, size), 0, size);

	*(RowPrefix *) start = (RowPrefix){row->t_len, slot->tts_tableOid, slot->tts_tid};
	memcpy(start + PREFIX_SIZE, row->t_data, row->t_len);

	if (row != stored)
		heap_freetuple(row);
	if (is_copy)
		heap_freetuple(stored);
}

/*
 * Copies the row in the slot, and those that follow, for a short while. Returns true once the file
 * has them all; otherwise the slot has the next row to copy. Raises an error if the disk has too
 * little room.
 */
bool
full_scan_copy_slice(FullScan *scan, TupleTableSlot *slot)
{
	Instant deadline = milliseconds_from_now(COPY_SLICE_MS);
	bool has_row;

	Assert(scan->table_scan != NULL);
	do
	{
		CHECK_FOR_INTERRUPTS();
		append_row(scan, slot);
		has_row = full_scan_next(scan, slot);
	} while (has_row && instant_now() < deadline);
	if (!has_row)
		temp_file_end_writing(&scan->file);
	return !has_row;
}

/* Reads the row at an offset in the file, and moves the offset on. Returns false at the end. */
static bool
read_row(FullScan *scan, int64 *offset, TupleTableSlot *slot)
{
	RowPrefix prefix;
	HeapTupleData row;

	if (*offset == scan->file.size)
		return false;
	prefix = *(RowPrefix *) temp_file_read(&scan->file, *offset, PREFIX_SIZE);
	row = (HeapTupleData){
		prefix.length, prefix.place, prefix.table,
		(HeapTupleHeader) temp_file_read(&scan->file, *offset + PREFIX_SIZE, (int) prefix.length)};
	ExecForceStoreHeapTuple(&row, slot, false);
	slot->tts_tid = prefix.place;
	slot->tts_tableOid = prefix.table;
	*offset += PREFIX_SIZE + MAXALIGN(prefix.length);
	return true;
}

/* Puts the next row, from the table or from the file, in the slot. Returns false at the end. */
bool
full_scan_next(FullScan *scan, TupleTableSlot *slot)
{
	TableScanDesc source = scan->table_scan;

	if (source == NULL)
	{
		scan->row_offset = scan->next_offset;
		return read_row(scan, &scan->next_offset, slot);
	}
	if (scan->rows == NULL)
		return table_scan_getnextslot(source, ForwardScanDirection, slot);
	if (scan->next_row == scan->row_count)
		return false;
	if (!table_tuple_fetch_row_version(source->rs_rd, &scan->rows[scan->next_row++].place,
									   source->rs_snapshot, slot))
		elog(ERROR, "a row of \"%s\" has left its snapshot",
			 RelationGetRelationName(source->rs_rd));
	return true;
}

/* Steps back to the row that was last returned, which did not fit in the previous chunk. */
void
full_scan_begin_chunk(FullScan *scan)
{
	Assert(scan->table_scan == NULL);
	scan->chunk_offset = scan->next_offset = scan->row_offset;
}

/* Puts a row of the current chunk back in the slot. Returns false if the chunk has no such row. */
bool
full_scan_fetch_again(FullScan *scan, ItemPointer place, TupleTableSlot *slot)
{
	int64 offset = scan->chunk_offset;

	Assert(scan->table_scan == NULL);
	while (read_row(scan, &offset, slot))
		if (ItemPointerEquals(&slot->tts_tid, place))
			return true;
	return false;
}
