/*
 * record_owner.h
 *		Tells a table's records from the others in its topic.
 */
#ifndef OUTBOX_CDC_MONITOR_RECORD_OWNER_H
#define OUTBOX_CDC_MONITOR_RECORD_OWNER_H

#include "monitor/record_text.h"
#include "monitor/viewed_table.h"

typedef struct RecordOwner RecordOwner;

/*
 * For the table's own topic. Raises an error, with the reason, if its records cannot be told apart.
 * The result lives as long as CurrentMemoryContext.
 */
extern RecordOwner *record_owner_create(const ViewedTable *table, const RoutedTable *routed,
										RecordPrinter *printer);

/* Needs an open topic reader, and allocates in CurrentMemoryContext. */
extern bool record_is_of_table(const RecordOwner *owner, Bytes key, Bytes value);

#endif
