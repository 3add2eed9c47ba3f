/*
 * full_scan.h
 *		Reads all of a table under one snapshot, for a table that cannot be read by keyset.
 */
#ifndef OUTBOX_CDC_SNAPSHOT_FULL_SCAN_H
#define OUTBOX_CDC_SNAPSHOT_FULL_SCAN_H

#include "executor/tuptable.h"
#include "utils/rel.h"
#include "utils/snapshot.h"

typedef struct FullScan FullScan;

extern bool full_scan_can_be_ordered(Relation table);
extern FullScan *full_scan_begin(Relation table, Snapshot snapshot, TupleTableSlot *slot,
								 bool ordered, MemoryContext context);
extern bool full_scan_next(FullScan *scan, TupleTableSlot *slot);
extern void full_scan_close(FullScan *scan);

/* In the scan's first transaction */
extern bool full_scan_copy_slice(FullScan *scan, TupleTableSlot *slot);
extern void full_scan_leave_table(FullScan *scan);

/* In later ones */
extern void full_scan_begin_chunk(FullScan *scan);
extern bool full_scan_fetch_again(FullScan *scan, ItemPointer place, TupleTableSlot *slot);

#endif
