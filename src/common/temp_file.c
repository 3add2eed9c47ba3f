/*
 * temp_file.c
 *		A temporary file that outlives transactions. It is written from start to end, and then read.
 *
 * Together, a process's files must leave at least as much space free as they take, so the database
 * never runs short on their account. One that fits in its buffer never reaches the disk. BufFile is
 * not used, because closing one can fail on a full disk.
 */
#include "postgres.h"

#include <sys/statvfs.h>

#include "utils/wait_event.h"

#include "common/temp_file.h"

#define NO_FILE (-1)

static int64 total_on_disk = 0;

void
temp_file_init(TempFile *file, int block_size, const char *no_room)
{
	*file = (TempFile){.no_room = no_room,
					   .context = CurrentMemoryContext,
					   .file = NO_FILE,
					   .block_size = block_size};
}

static void
free_buffer(TempFile *file)
{
	if (file->buffer != NULL)
		pfree(file->buffer);
	file->buffer = NULL;
	file->buffer_size = file->buffered = 0;
}

/* Empties the buffer, and makes it large enough for a block and for this length. */
static void
reset_buffer(TempFile *file, int64 offset, int length)
{
	int size = Max(length, file->block_size);

	if (file->buffer_size != size)
	{
		free_buffer(file);
		file->buffer = MemoryContextAlloc(file->context, size);
		file->buffer_size = size;
	}
	file->buffered = 0;
	file->buffer_offset = offset;
}

static void
require_room(const TempFile *file)
{
	struct statvfs disk;

	if (statvfs(FilePathName(file->file), &disk) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not find the free space for \"%s\": %m", FilePathName(file->file)));
	if ((int64) disk.f_bavail * (int64) disk.f_frsize - file->buffered <
		total_on_disk + file->buffered)
		ereport(ERROR, errcode(ERRCODE_DISK_FULL), errmsg("%s", file->no_room));
}

static void
write_buffer(TempFile *file)
{
	if (file->buffered == 0)
		return;
	if (file->file == NO_FILE)
		file->file = OpenTemporaryFile(true);
	require_room(file);
	errno = 0;
	if (FileWrite(file->file, file->buffer, file->buffered, file->on_disk,
				  WAIT_EVENT_BUFFILE_WRITE) != file->buffered)
	{
		errno = errno ? errno : ENOSPC;
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write to file \"%s\": %m", FilePathName(file->file)));
	}
	file->on_disk += file->buffered;
	total_on_disk += file->buffered;
}

char *
temp_file_append(TempFile *file, int length)
{
	if (unlikely(length > file->buffer_size - file->buffered))
	{
		write_buffer(file);
		reset_buffer(file, file->size, length);
	}
	file->size += length;
	file->buffered += length;
	return file->buffer + file->buffered - length;
}

void
temp_file_end_writing(TempFile *file)
{
	if (file->file == NO_FILE)
		return;
	write_buffer(file);
	free_buffer(file);
}

char *
temp_file_read(TempFile *file, int64 offset, int length)
{
	Assert(offset + length <= file->size);
	if (unlikely(offset < file->buffer_offset ||
				 offset + length > file->buffer_offset + file->buffered))
	{
		int wanted;

		reset_buffer(file, offset, length);
		wanted = (int) Min(file->buffer_size, file->size - offset);
		errno = EIO;
		if (FileRead(file->file, file->buffer, wanted, offset, WAIT_EVENT_BUFFILE_READ) != wanted)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not read file \"%s\": %m", FilePathName(file->file)));
		file->buffered = wanted;
	}
	return file->buffer + (offset - file->buffer_offset);
}

void
temp_file_clear(TempFile *file)
{
	if (file->file != NO_FILE)
		FileClose(file->file);
	total_on_disk -= file->on_disk;
	free_buffer(file);
	file->file = NO_FILE;
	file->size = file->on_disk = file->buffer_offset = 0;
}
