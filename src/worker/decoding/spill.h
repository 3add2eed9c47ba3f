/*
 * spill.h
 *		Keeps the files in which decoding holds large transactions from filling the disk.
 */
#ifndef OUTBOX_CDC_WORKER_DECODING_SPILL_H
#define OUTBOX_CDC_WORKER_DECODING_SPILL_H

#include "replication/logical.h"

/* If the last worker ran out of room, returns only once another try could end differently. */
extern void spill_wait_for_room(void);

/*
 * To be asked before the record that has just been read is decoded. Returns false if decoding it
 * would only waste room. Raises an error if there is no room for what it may make PostgreSQL write.
 */
extern bool spill_admit_record(LogicalDecodingContext *decoding);

/* Raises that error if others need the room by now. To be called often, between WAL records. */
extern void spill_yield_if_needed(ReorderBuffer *buffer);

/* Removes the files of the slot that this process holds. Nothing may be decoded afterwards. */
extern void spill_remove(void);

#endif
