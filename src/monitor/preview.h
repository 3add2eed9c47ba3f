/*
 * preview.h
 *		Shows what a table's rows would become, for cdc_preview().
 */
#ifndef OUTBOX_CDC_MONITOR_PREVIEW_H
#define OUTBOX_CDC_MONITOR_PREVIEW_H

#include "monitor/record_text.h"

/* Passes on the records of up to this many rows. It writes nothing, and does not talk to Kafka. */
extern void preview_table(const Pipeline *pipeline, Oid table, int rows,
						  RecordTextCallback *callback, void *argument);

#endif
