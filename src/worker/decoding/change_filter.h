/*
 * change_filter.h
 *		Drops the changes of uncaptured tables before PostgreSQL buffers them.
 */
#ifndef OUTBOX_CDC_WORKER_DECODING_CHANGE_FILTER_H
#define OUTBOX_CDC_WORKER_DECODING_CHANGE_FILTER_H

#include "replication/logical.h"

#include "catalog/capture.h"

extern void change_filter_start(LogicalDecodingContext *context, const Capture *captured);

/* Call for each record that has been read. If it returns true, PostgreSQL must not process it. */
extern bool change_filter_takes_record(void);

#endif
