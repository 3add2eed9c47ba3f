/*
 * key_holders.h
 *		Follows which rows hold a deferrable key while a transaction is replayed.
 */
#ifndef OUTBOX_CDC_PLUGIN_KEY_HOLDERS_H
#define OUTBOX_CDC_PLUGIN_KEY_HOLDERS_H

#include "access/htup.h"
#include "utils/relcache.h"

#include "route/column.h"

/* Whose version of a row a change replaces. */
typedef enum RowAge
{
	ROW_IS_OLDER,	 /* it is from before the transaction */
	ROW_IS_OWN,		 /* the transaction has written it */
	ROW_AGE_UNKNOWN, /* the WAL does not say */
} RowAge;

/* What tells a change's rows from others that have the same key. */
typedef struct RowMarks
{
	RowAge old_age;
	uint64 old_digest;
	uint64 new_digest;
} RowMarks;

typedef struct KeyHolders KeyHolders;

/* Lives as long as CurrentMemoryContext. */
extern KeyHolders *key_holders_create(void);

/* The table must have REPLICA IDENTITY FULL. The old tuple and either row may be NULL. */
extern RowMarks key_holders_mark(Relation table, HeapTuple old_tuple, const Row *old_row,
								 const Row *new_row);

/*
 * Notes a change of the published table. A key is null if the change lacks that row. Returns
 * whether the old key is free now, so that it may be deleted. "may_be_silent" says that a change
 * which keeps its key may get no record.
 */
extern bool key_holders_note(KeyHolders *holders, Oid table, const RowMarks *marks, Bytes old_key,
							 Bytes new_key, bool may_be_silent);

extern void key_holders_note_truncate(KeyHolders *holders, Oid table);

/*
 * Forgets the transaction. Returns the tables of which its records may have left a key with the
 * wrong row, or with none.
 */
extern List *key_holders_end(KeyHolders *holders);

#endif
