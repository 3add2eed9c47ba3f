/*
 * envelope_schema.h
 *		The schemas of what surrounds a row or a logical message.
 */
#ifndef OUTBOX_CDC_ENVELOPE_SCHEMA_H
#define OUTBOX_CDC_ENVELOPE_SCHEMA_H

#include "route/table.h"

/* Each is made anew in CurrentMemoryContext. */
extern LogicalSchema *envelope_schema(const RoutedTable *table);
extern LogicalSchema *message_key_schema(void);
extern LogicalSchema *message_value_schema(const Options *options);

extern void schema_add_source_and_transaction(LogicalSchema *event);

#endif
