/*
 * full_scan.c
 *		Reads all of a table under one snapshot: as it lies, or oldest transaction first.
 *
 * A row does not say when it was committed. Its xid and then its place are the nearest to that.
 */
#include "postgres.h"

#include <sys/statvfs.h>

#include "access/heaptoast.h"
#include "access/tableam.h"
#include "executor/tuptable.h"
#include "lib/stringinfo.h"
#include "storage/bufmgr.h"
#include "storage/fd.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "common/transaction.h"
#include "snapshot/full_scan.h"

/*
 * Rows of a table in a temporary file, which outlives transactions.
 *
 * A row keeps its header and its place in the table, and takes its TOASTed values with it, since
 * vacuum may remove them. BufFile is not used, because closing one can fail on a full disk.
 */

#define BUFFER_SIZE (256 * 1024)

/* Precedes each row. */
typedef struct RowPrefix
{
	uint32 length;
	Oid table;
	ItemPointerData place;
} RowPrefix;

#define PREFIX_SIZE ((int) MAXALIGN(sizeof(RowPrefix)))

struct RowFile
{
	MemoryContext context;
	File file;
	int64 size;
	StringInfoData buffer; /* what has yet to be written; later, a stretch that has been read */
	int64 buffer_offset;
};

RowFile *
row_file_create(void)
{
	File opened = OpenTemporaryFile(true);
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "outbox_cdc row file", ALLOCSET_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	RowFile *file = palloc(sizeof(RowFile));

	*file = (RowFile){context, opened};
	initStringInfo(&file->buffer);
	MemoryContextSwitchTo(previous);
	return file;
}

void
row_file_delete(RowFile *file)
{
	FileClose(file->file);
	MemoryContextDelete(file->context);
}

/* The file always leaves at least as much free as it takes, so the database never runs short. */
static void
require_room(const RowFile *file)
{
	int64 wanted = file->size + file->buffer.len;
	struct statvfs disk;

	if (statvfs(FilePathName(file->file), &disk) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not find the free space for \"%s\": %m", FilePathName(file->file)));
	if ((int64) disk.f_bavail * (int64) disk.f_frsize - file->buffer.len < wanted)
		ereport(
			ERROR, errcode(ERRCODE_DISK_FULL),
			errmsg("a table that is read in one pass is copied to a file, which would take more "
				   "than half of the free disk space; give it a key, or make room"));
}

static void
write_buffer(RowFile *file)
{
	int written;

	require_room(file);
	errno = 0;
	written = (int) FileWrite(file->file, file->buffer.data, file->buffer.len, file->size,
							  WAIT_EVENT_BUFFILE_WRITE);
	if (written != file->buffer.len)
	{
		errno = errno ? errno : ENOSPC;
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write to file \"%s\": %m", FilePathName(file->file)));
	}
	file->size += written;
	resetStringInfo(&file->buffer);
}

void
row_file_append(RowFile *file, TupleTableSlot *slot)
{
	bool is_copy;
	HeapTuple stored = ExecFetchSlotHeapTuple(slot, false, &is_copy);
	HeapTuple row = HeapTupleHasExternal(stored)
						? toast_flatten_tuple(stored, slot->tts_tupleDescriptor)
						: stored;
	int size = PREFIX_SIZE + (int) MAXALIGN(row->t_len);
	char *start;

	enlargeStringInfo(&file->buffer, size);
	start = memset(file->buffer.data + file->buffer.len, 0, size);
	*(RowPrefix *) start = (RowPrefix){row->t_len, slot->tts_tableOid, slot->tts_tid};
	memcpy(start + PREFIX_SIZE, row->t_data, row->t_len);
	file->buffer.len += size;

	if (row != stored)
		heap_freetuple(row);
	if (is_copy)
		heap_freetuple(stored);
	if (file->buffer.len >= BUFFER_SIZE)
		write_buffer(file);
}

void
row_file_end_writing(RowFile *file)
{
	if (file->buffer.len > 0)
		write_buffer(file);
}

/* Valid until the next call. */
static char *
bytes_at(RowFile *file, int64 offset, int length)
{
	if (offset < file->buffer_offset || offset + length > file->buffer_offset + file->buffer.len)
	{
		int wanted = (int) Min(Max(length, BUFFER_SIZE), file->size - offset);

		resetStringInfo(&file->buffer);
		enlargeStringInfo(&file->buffer, wanted);
		errno = EIO;
		if (wanted < length || FileRead(file->file, file->buffer.data, wanted, offset,
										WAIT_EVENT_BUFFILE_READ) != wanted)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not read file \"%s\": %m", FilePathName(file->file)));
		file->buffer_offset = offset;
		file->buffer.len = wanted;
	}
	return file->buffer.data + (offset - file->buffer_offset);
}

bool
row_file_read(RowFile *file, int64 *offset, TupleTableSlot *slot)
{
	RowPrefix prefix;
	HeapTupleData row;

	if (*offset == file->size)
		return false;
	prefix = *(RowPrefix *) bytes_at(file, *offset, PREFIX_SIZE);
	row = (HeapTupleData){
		prefix.length, prefix.place, prefix.table,
		(HeapTupleHeader) bytes_at(file, *offset + PREFIX_SIZE, (int) prefix.length)};
	ExecForceStoreHeapTuple(&row, slot, false);
	slot->tts_tid = prefix.place;
	slot->tts_tableOid = prefix.table;
	*offset += PREFIX_SIZE + MAXALIGN(prefix.length);
	return true;
}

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
