/*
 * dropped_columns.h
 *		The names of the columns that captured tables have dropped.
 */
#ifndef OUTBOX_CDC_CATALOG_DROPPED_COLUMNS_H
#define OUTBOX_CDC_CATALOG_DROPPED_COLUMNS_H

#include "access/xlogdefs.h"
#include "nodes/pg_list.h"

typedef struct DroppedColumn
{
	const char *name;
	XLogRecPtr lsn; /* every change that has the column has committed before this */
} DroppedColumn;

extern List *dropped_columns_of(Oid table);

extern void dropped_column_store(Oid table, const char *name);

/* Returns whether the table has dropped a column of this name, and forgets that. */
extern bool dropped_column_take(Oid table, const char *name);

/* Deletes the entries of tables that have been dropped. */
extern void dropped_columns_forget_leftovers(void);

#endif
