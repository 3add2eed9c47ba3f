/*
 * row_file.h
 *		Rows of a table in a temporary file, which outlives transactions.
 */
#ifndef OUTBOX_CDC_ROW_FILE_H
#define OUTBOX_CDC_ROW_FILE_H

#include "executor/tuptable.h"

typedef struct RowFile RowFile;

extern RowFile *row_file_create(void);

/* Raises no error. The file is also deleted when the process exits. */
extern void row_file_delete(RowFile *file);

/* Both raise an error if the disk has too little room. Reading can begin after the second. */
extern void row_file_append(RowFile *file, TupleTableSlot *slot);
extern void row_file_end_writing(RowFile *file);

/* Gives the row at an offset, of which the first is 0, and moves on. False after the last row. */
extern bool row_file_read(RowFile *file, int64 *offset, TupleTableSlot *slot);

#endif
