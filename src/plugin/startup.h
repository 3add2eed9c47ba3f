/*
 * startup.h
 *		The catalog reads that the plugin makes before decoding begins.
 */
#ifndef OUTBOX_CDC_STARTUP_H
#define OUTBOX_CDC_STARTUP_H

#include "replication/logical.h"

#include "catalog/capture.h"

/* Runs a function in a transaction that sees the present, keeping CurrentMemoryContext. */
extern void startup_with_present_catalog(void (*read)(LogicalDecodingContext *),
										 LogicalDecodingContext *decoding);

extern const Capture *startup_capture_from_options(const LogicalDecodingContext *decoding);

#endif
