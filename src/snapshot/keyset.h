/*
 * keyset.h
 *		Reads a table in the order of a unique index, from a mark on.
 */
#ifndef OUTBOX_CDC_SNAPSHOT_KEYSET_H
#define OUTBOX_CDC_SNAPSHOT_KEYSET_H

#include "executor/tuptable.h"
#include "lib/stringinfo.h"
#include "utils/rel.h"
#include "utils/snapshot.h"

#include "common/record.h"

/*
 * The values of a row's key, in a form that can be stored and passed between processes.
 */

/* Appends one column, which is not null. A TOASTed value is fetched. */
extern void row_key_append(StringInfo key, Form_pg_attribute column, Datum value);

/*
 * Gives the values in the order of the index's columns, or NULL unless the key has just those
 * columns, with their present types.
 */
extern Datum *row_key_values(const char *key, int length, Relation table, Relation index);

typedef struct KeyScan KeyScan;

/* NULL if no index gives each row a place of its own. Rows are returned in the slot. */
extern KeyScan *key_scan_open(Relation table, Snapshot snapshot, TupleTableSlot *slot);
extern void key_scan_close(KeyScan *scan);

/*
 * Goes to a mark. Returns false, having gone to the start, if that is NULL or means nothing now,
 * as after a rewrite.
 */
extern bool key_scan_seek(KeyScan *scan, const bytea *mark);
extern bool key_scan_next(KeyScan *scan);

/* A mark for the row in the slot; NULL if that is past the key which was last at the start. */
extern bytea *key_scan_mark(const KeyScan *scan);

/* Makes the scan return just the row with a key. False if the key is not one of this index. */
extern bool key_scan_find(KeyScan *scan, Bytes key);

#endif
