/*
 * expiry.h
 *		Tells which keys of a topic are those of partitions that were dropped or detached.
 */
#ifndef OUTBOX_CDC_COMPARE_EXPIRY_H
#define OUTBOX_CDC_COMPARE_EXPIRY_H

#include "catalog/pipeline.h"
#include "route/table.h"

typedef struct Expiry Expiry;

/*
 * Returns NULL if consumers keep the rows of no former partition of the table. Both functions need
 * a transaction, and the result is valid until that ends.
 */
extern Expiry *expiry_load(const Pipeline *pipeline, const RoutedTable *table);

/*
 * Whether the row of a key that the table lacks may have left with such a partition, given the key
 * from row_reader_key_as_json() and the timestamp of its last record. In doubt, it may.
 */
extern bool expiry_covers(Expiry *expiry, Bytes key_json, int64 timestamp_ms);

#endif
