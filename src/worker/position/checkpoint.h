/*
 * checkpoint.h
 *		Moves the offset, and then the slot, over what Kafka has acknowledged.
 */
#ifndef OUTBOX_CDC_WORKER_POSITION_CHECKPOINT_H
#define OUTBOX_CDC_WORKER_POSITION_CHECKPOINT_H

#include "protocol/position.h"

/* The slot is acquired, and saved at the offset's position. Until this, the others do nothing. */
extern void checkpoint_start(const StoredOffset *start, bool store_in_kafka);

/* Goes on with a checkpoint, or begins one if it is due or someone is waiting for it. */
extern void checkpoint_consider(void);

/*
 * Under exactly_once a checkpoint commits every record that the link has released, so it is taken
 * only at a boundary. This is one, until the next or until it is left. Its cursors are to be
 * written to checkpoint_cursors().
 */
extern void checkpoint_note_boundary(const WalPosition *position, EventPosition last_event);
extern SealedCursors *checkpoint_cursors(void);

/* These begin a checkpoint if records await one. Only the last lets another finish first. */
extern void checkpoint_commit(void);
extern void checkpoint_leave_boundary(void);
extern void checkpoint_before_sleep(void);

/* For an exiting worker, to call until it returns true: offset and slot then agree exactly. */
extern bool checkpoint_settle(void);

/* Keeps what can be kept without the publisher. */
extern void checkpoint_finish(void);

#endif
