/*
 * decode.h
 *		The WAL loop, which reads the WAL and feeds the publisher.
 */
#ifndef OUTBOX_CDC_WORKER_DECODE_H
#define OUTBOX_CDC_WORKER_DECODE_H

#include "common/record.h"

/* The sink for the records of the WAL, and of the spool. It needs the capture. */
extern RecordSink *decode_sink(void);

/* Enters STAGE_STREAMING, and decodes from the slot. It ends only by an error or an exit. */
extern void decode_for_ever(RecordSink *sink);

#endif
