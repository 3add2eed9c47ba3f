/*
 * line_sink.h
 *		The sink behind SQL's slot functions and pg_recvlogical: one JSON line per record.
 */
#ifndef OUTBOX_CDC_LINE_SINK_H
#define OUTBOX_CDC_LINE_SINK_H

#include "replication/logical.h"

#include "common/record.h"

extern RecordSink *line_sink_create(LogicalDecodingContext *decoding);

#endif
