/*
 * key_scan.h
 *		Reads a table in the order of a unique index, from a mark on.
 */
#ifndef OUTBOX_CDC_KEY_SCAN_H
#define OUTBOX_CDC_KEY_SCAN_H

#include "executor/tuptable.h"
#include "utils/rel.h"
#include "utils/snapshot.h"

#include "common/record.h"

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
