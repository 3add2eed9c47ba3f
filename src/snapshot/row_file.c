/*
 * row_file.c
 *		Rows of a table in a temporary file, which outlives transactions.
 *
 * A row keeps its header and its place in the table, and takes its TOASTed values with it, since
 * vacuum may remove them. BufFile is not used, because closing one can fail on a full disk.
 */
#include "postgres.h"

#include <sys/statvfs.h>

#include "access/heaptoast.h"
#include "executor/tuptable.h"
#include "lib/stringinfo.h"
#include "storage/fd.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "snapshot/row_file.h"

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
