/*
 * full_scan.h
 *		Reads all of a table under one snapshot.
 */
#ifndef OUTBOX_CDC_SNAPSHOT_FULL_SCAN_H
#define OUTBOX_CDC_SNAPSHOT_FULL_SCAN_H

#include "executor/tuptable.h"
#include "utils/rel.h"
#include "utils/snapshot.h"

/*
 * Rows of a table in a temporary file, which outlives transactions.
 */

typedef struct RowFile RowFile;

extern RowFile *row_file_create(void);

/* Raises no error. The file is also deleted when the process exits. */
extern void row_file_delete(RowFile *file);

/* Both raise an error if the disk has too little room. Reading can begin after the second. */
extern void row_file_append(RowFile *file, TupleTableSlot *slot);
extern void row_file_end_writing(RowFile *file);

/* Gives the row at an offset, of which the first is 0, and moves on. False after the last row. */
extern bool row_file_read(RowFile *file, int64 *offset, TupleTableSlot *slot);

typedef struct Pass Pass;

/* Whether the table is small enough for its rows to be put in the order of their writing. */
extern bool pass_can_be_ordered(Relation table);

/* Rows are returned in the slot. */
extern Pass *pass_open(Relation table, Snapshot snapshot, TupleTableSlot *slot, bool ordered);
extern bool pass_next(Pass *pass);
extern void pass_close(Pass *pass);

#endif
