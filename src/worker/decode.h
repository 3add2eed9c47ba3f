/*
 * decode.h
 *		Reads the WAL and feeds the publisher.
 */
#ifndef OUTBOX_CDC_WORKER_DECODE_H
#define OUTBOX_CDC_WORKER_DECODE_H

#include "catalog/capture.h"
#include "plugin/unencodable.h"
#include "protocol/position.h"

/*
 * Needs the slot acquired and the pump started. Leaves out the events up to one that Kafka is known
 * to have. Ends only by an error or an exit.
 */
extern void decode_for_ever(const Capture *capture, EventPosition delivered);

/* As plugin_interrupted_event(). */
extern bool decode_interrupted_event(Interruption *interruption);

#endif
