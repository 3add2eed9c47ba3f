/*
 * dropped_columns.h
 *		The names of the columns that captured tables have dropped.
 */
#ifndef OUTBOX_CDC_CATALOG_DROPPED_COLUMNS_H
#define OUTBOX_CDC_CATALOG_DROPPED_COLUMNS_H

extern void dropped_column_store(Oid table, const char *name);

/* Returns whether the table has dropped a column of this name, and forgets that. */
extern bool dropped_column_take(Oid table, const char *name);

/* Deletes the entries of tables that have been dropped. */
extern void dropped_columns_forget_leftovers(void);

#endif
