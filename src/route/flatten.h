/*
 * flatten.h
 *		The row alone in place of the envelope, as Debezium's ExtractNewRecordState gives it.
 */
#ifndef OUTBOX_CDC_FLATTEN_H
#define OUTBOX_CDC_FLATTEN_H

#include "route/envelope.h"

extern Flattening *flatten_prepare(const RoutedTable *table);
extern LogicalSchema *flatten_schema(const RoutedTable *table);

typedef enum FlatRecord
{
	FLAT_NOTHING,
	FLAT_TOMBSTONE,
	FLAT_ROW,
} FlatRecord;

/* What becomes of an event. A NULL content stands for the tombstone of a delete. */
extern FlatRecord flatten_record_for(const RoutedTable *table, const EnvelopeContent *content);
extern void flatten_write(Envelope *envelope, const RoutedTable *table,
						  const EnvelopeContent *content, StringInfo out);

/* A tombstone is given the content of its delete. */
extern void flatten_add_headers(Envelope *envelope, const RoutedTable *table,
								const EnvelopeContent *content, bool is_tombstone, Record *record);

#endif
