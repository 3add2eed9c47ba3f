/*
 * checkpoint.h
 *		Moves the offset, and then the slot, over what Kafka has acknowledged.
 */
#ifndef OUTBOX_CDC_CHECKPOINT_H
#define OUTBOX_CDC_CHECKPOINT_H

#include "protocol/position.h"

/* The slot is acquired, and saved at the offset's position. Until this, the others do nothing. */
extern void checkpoint_start(const StoredOffset *start, bool store_in_kafka);

/* Goes on with a checkpoint, or begins one if it is due or someone is waiting for it. */
extern void checkpoint_consider(void);

/* For an exiting worker, to call until it returns true: offset and slot then agree exactly. */
extern bool checkpoint_settle(void);

/* Keeps what can be kept without the publisher. */
extern void checkpoint_finish(void);

#endif
