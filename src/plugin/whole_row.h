/*
 * whole_row.h
 *		Gives a row those of its TOASTed values that its records need and have room for.
 */
#ifndef OUTBOX_CDC_PLUGIN_WHOLE_ROW_H
#define OUTBOX_CDC_PLUGIN_WHOLE_ROW_H

#include "plugin/relation_cache.h"
#include "plugin/toast_fetch.h"

typedef struct WholeRows WholeRows;

/* For decoding. The result lives as long as CurrentMemoryContext, and keeps all three pointers. */
extern WholeRows *whole_rows_create(Router *router, RecordSink *sink, const ReplayPoint *point);

/*
 * Completes the new row of an update of a table, in place. Call it between changes, once the
 * router has begun the transaction, with the number that the change is to have. It may wait.
 */
extern void whole_row_complete_update(WholeRows *rows, Relation relation, CachedRelation *entry,
									  const Change *change, uint64 number);

/*
 * Returns a copy of an update's new row with the values that the row filter reads, or NULL if one
 * cannot be read. Call it at the same point.
 */
extern const Row *whole_row_for_filter(WholeRows *rows, Relation relation,
									   const CachedRelation *entry, const Change *change);

/*
 * Completes a row that a snapshot has read and still protects, so that it gets the
 * placeholders that an update of it would. The row has its TOAST pointers, and is not an outbox's.
 */
extern void whole_row_complete_read(Router *router, const RecordLimits *limits, Relation relation,
									CachedRelation *entry, const Row *row);

#endif
