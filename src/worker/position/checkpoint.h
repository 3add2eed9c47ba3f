/*
 * checkpoint.h
 *		Moves the offset, and then the slot, over what Kafka has acknowledged.
 *
 * All but checkpoint_start() need MyWorker.delivery to be set, whose "settled" callback says how
 * far a checkpoint may go. None of them waits.
 */
#ifndef OUTBOX_CDC_WORKER_POSITION_CHECKPOINT_H
#define OUTBOX_CDC_WORKER_POSITION_CHECKPOINT_H

#include "protocol/position.h"

/* Takes the result of reconcile(). */
extern void checkpoint_start(const StoredOffset *start);

/*
 * While there is a spool, its start stands in for the slot. This says where the catalog has that,
 * or with an invalid position that the spool is gone.
 */
extern void checkpoint_note_spool_start(XLogRecPtr lsn);

/* How many this worker has completed. */
extern uint64 checkpoint_count(void);

/* Goes on with a checkpoint, or begins one if it is due or someone is waiting for it. */
extern void checkpoint_consider(void);

/*
 * Under exactly_once, these begin a checkpoint if there are records for it to commit. The first
 * does so even while earlier checkpoints are under way, and the second only if none is.
 */
extern void checkpoint_commit(void);
extern void checkpoint_commit_if_idle(void);

/* The snapshot cursors that the next offset will carry, for the caller to fill in. */
extern OffsetCursors *checkpoint_cursors(void);

/*
 * Takes checkpoints with no pause between them. Call it after each wait until it returns true: the
 * offset and the slot on disk are then both at the settled position.
 */
extern bool checkpoint_settle(void);

/* For a worker that has closed its publisher: saves in the slot what Kafka has acknowledged. */
extern void checkpoint_finish(void);

#endif
