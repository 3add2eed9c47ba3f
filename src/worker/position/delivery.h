/*
 * delivery.h
 *		The two delivery modes, and the part that backfills take in them.
 */
#ifndef OUTBOX_CDC_WORKER_POSITION_DELIVERY_H
#define OUTBOX_CDC_WORKER_POSITION_DELIVERY_H

#include "access/xlogdefs.h"

#include "protocol/position.h"

/* Whether the snapshots' cursors say exactly which of their rows have been enqueued. */
typedef enum SnapshotBoundary
{
	SNAPSHOTS_WHOLE,		   /* they do, so a Kafka transaction may end here */
	SNAPSHOTS_MID_CHUNK,	   /* they will, once the chunk that is being enqueued has been */
	SNAPSHOTS_PARTLY_ENQUEUED, /* once a full scan ends, or a chunk follows rows that went ahead */
	SNAPSHOTS_SCAN_LOST,	   /* never: a full scan that is partly enqueued has to begin again */
} SnapshotBoundary;

/* What checkpoints need to know of backfills. None of these may wait or enqueue a record. */
typedef struct BackfillCallbacks
{
	/* A position that neither the offset nor the slot may pass, or NULL if there is none. */
	const WalPosition *(*slot_limit)(void);

	/* The rest are called only under exactly_once, the next two after each WAL record. */
	SnapshotBoundary (*boundary_state)(void);

	/* At a boundary: updates the cursors that the offset carries, if they have changed. */
	void (*write_cursors)(OffsetCursors *cursors);

	/* A commit can wait no longer, so rows that are partly enqueued may repeat after a fault. */
	void (*allow_repeats)(void);
} BackfillCallbacks;

/* Must precede delivery_start(). */
extern void delivery_register_backfills(const BackfillCallbacks *callbacks);

/*
 * Starts checkpoints from the result of reconcile(), and enters STAGE_RESENDING. Under exactly_once
 * the database transaction with the commit LSN, if that is valid, gets a Kafka transaction of its
 * own.
 */
extern void delivery_start(const StoredOffset *start, XLogRecPtr isolated_commit);

/* Lets a Kafka transaction that is running out of time end here. No change is partly enqueued. */
extern void delivery_between_changes(void);

/*
 * Waits until Kafka has what has been enqueued, and an offset for it. Under exactly_once that
 * leaves out a transaction which has not ended. If Kafka rejects a record meanwhile, this raises
 * that error.
 */
extern void delivery_complete(void);

/* In STAGE_EXITING: gives Kafka a moment to acknowledge, and closes the publisher, if any. */
extern void delivery_finish(void);

#endif
