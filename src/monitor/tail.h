/*
 * tail.h
 *		Shows a table's last records in Kafka, for cdc_tail().
 */
#ifndef OUTBOX_CDC_MONITOR_TAIL_H
#define OUTBOX_CDC_MONITOR_TAIL_H

#include "monitor/record_text.h"

/* Passes on up to this many records, oldest first. It warns of those that it must leave out. */
extern void tail_table(const Pipeline *pipeline, Oid table, int records,
					   RecordTextCallback *callback, void *argument);

#endif
