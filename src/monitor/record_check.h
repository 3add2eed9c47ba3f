/*
 * record_check.h
 *		Decides whether a record from Kafka is a table's, and whether it may be shown.
 */
#ifndef OUTBOX_CDC_MONITOR_RECORD_CHECK_H
#define OUTBOX_CDC_MONITOR_RECORD_CHECK_H

#include "monitor/record_text.h"
#include "monitor/viewed_table.h"

typedef struct RecordCheck RecordCheck;

/*
 * For the table's own topic. Raises an error, with the reason, if its records cannot be judged.
 * Call it under encode_pin_settings_locally(). The result lives as long as CurrentMemoryContext.
 */
extern RecordCheck *record_check_create(const ViewedTable *table);

extern const Topic *record_check_topic(const RecordCheck *check);
extern RecordPrinter *record_check_printer(const RecordCheck *check);

/*
 * The first is false for a record in a shared topic unless it names the table. The second says
 * whether it may be shown. Both need an open topic reader, and allocate in CurrentMemoryContext.
 */
extern bool record_is_of_table(const RecordCheck *check, Bytes key, Bytes value);
extern bool record_may_be_shown(const RecordCheck *check, Bytes key, Bytes value, int64 timestamp);

#endif
