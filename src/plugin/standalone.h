/*
 * standalone.h
 *		The plugin on its own, behind SQL's slot functions and pg_recvlogical.
 */
#ifndef OUTBOX_CDC_PLUGIN_STANDALONE_H
#define OUTBOX_CDC_PLUGIN_STANDALONE_H

#include "replication/logical.h"

#include "catalog/capture.h"
#include "common/record.h"

/* Works out from the plugin's options what to capture. Call it in a transaction. */
extern const Capture *standalone_read_capture(const LogicalDecodingContext *decoding);

/* Makes a sink that prints each record as one line of JSON. */
extern RecordSink *standalone_create_sink(LogicalDecodingContext *decoding);

#endif
