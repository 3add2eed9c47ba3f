/*
 * standalone.h
 *		The sink behind SQL's slot functions and pg_recvlogical: one JSON line per record.
 */
#ifndef OUTBOX_CDC_PLUGIN_STANDALONE_H
#define OUTBOX_CDC_PLUGIN_STANDALONE_H

#include "replication/logical.h"

#include "catalog/capture.h"
#include "common/record.h"

/*
 * The catalog reads that the plugin makes before decoding begins.
 */

/* Runs a function in a transaction that sees the present, keeping CurrentMemoryContext. */
extern void startup_with_present_catalog(void (*read)(LogicalDecodingContext *),
										 LogicalDecodingContext *decoding);

extern const Capture *startup_capture_from_options(const LogicalDecodingContext *decoding);

extern RecordSink *line_sink_create(LogicalDecodingContext *decoding);

#endif
