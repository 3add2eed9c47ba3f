/*
 * decode.h
 *		The WAL loop, which reads the WAL and feeds the publisher.
 */
#ifndef OUTBOX_CDC_WORKER_DECODE_H
#define OUTBOX_CDC_WORKER_DECODE_H

#include "protocol/position.h"

/*
 * Enters STAGE_STREAMING, and decodes from the slot. It leaves out the events up to one that Kafka
 * is known to have, and ends only by an error or an exit.
 */
extern void decode_for_ever(EventPosition delivered);

#endif
