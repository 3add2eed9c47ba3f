/*
 * checkpoint.h
 *		Moves the slot over what Kafka has acknowledged, and no further.
 */
#ifndef OUTBOX_CDC_CHECKPOINT_H
#define OUTBOX_CDC_CHECKPOINT_H

/* Takes a checkpoint if one is due, or if someone is waiting for it. */
extern void checkpoint_consider(void);

/* Takes a last one, and leaves the slot's position on disk. */
extern void checkpoint_finish(void);

#endif
