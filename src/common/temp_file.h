/*
 * temp_file.h
 *		A temporary file that outlives transactions. It is written from start to end, and then read.
 */
#ifndef OUTBOX_CDC_COMMON_TEMP_FILE_H
#define OUTBOX_CDC_COMMON_TEMP_FILE_H

#include "storage/fd.h"

typedef struct TempFile
{
	int64 size; /* of all that has been appended; the rest is private */

	const char *no_room; /* the message for a disk with too little room */
	MemoryContext context;
	File file;		/* not opened until the buffer has filled */
	int64 on_disk;	/* how much of it has been written */
	int block_size; /* how much is read or written at a time */
	char *buffer;	/* what has yet to be written; later, the part that was last read */
	int buffer_size;
	int buffered;
	int64 buffer_offset;
} TempFile;

/* Its buffer will be in CurrentMemoryContext. The message must be a constant. */
extern void temp_file_init(TempFile *file, int block_size, const char *no_room);

/*
 * Appends room for some bytes, which the caller fills in at once. The room is aligned as its offset
 * is, if all lengths are multiples of that alignment.
 */
extern char *temp_file_append(TempFile *file, int length);

/* Call this between the last append and the first read. */
extern void temp_file_end_writing(TempFile *file);

/* Returns some bytes of the file, which are valid until the next call. */
extern char *temp_file_read(TempFile *file, int64 offset, int length);

/* Deletes the file, as the exit of the process would, and leaves it empty. It raises no error. */
extern void temp_file_clear(TempFile *file);

#endif
