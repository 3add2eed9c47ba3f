/*
 * delivery_mode.h
 *		The steps at which at_least_once and exactly_once differ.
 *
 * The event loop and the WAL loop call these, and position/delivery.c implements them.
 */
#ifndef OUTBOX_CDC_WORKER_CORE_DELIVERY_MODE_H
#define OUTBOX_CDC_WORKER_CORE_DELIVERY_MODE_H

#include "common/clock.h"
#include "protocol/position.h"

/* What the offset would say if a checkpoint began now. */
typedef struct SettledPosition
{
	WalPosition position;
	EventPosition last_event;

	/* How many records, since the worker began, would be committed by then. 0 if none need be. */
	uint64 records;
} SettledPosition;

/* Any callback may be NULL. Before STAGE_RESENDING all are, so that no position can move. */
typedef struct DeliveryMode
{
	/* Precedes each record from the WAL. */
	void (*before_event)(EventPosition event);

	/* Follows each record that the event loop enqueues, wherever it came from. */
	void (*after_record)(EventPosition event);

	/* Called at intervals, at points where no change has only some of its records enqueued. */
	void (*between_changes)(void);

	/* Follows each WAL record, once MyWorker.decoded has passed it. */
	void (*after_wal_record)(void);

	/* Precedes the sending of what has been enqueued. */
	void (*before_flush)(void);

	/* Precedes a wait for anything other than room in the publisher's socket. */
	void (*before_sleep)(void);

	/* Called for as long as records are waiting for Kafka or the schema registry. */
	void (*during_outage)(void);

	/* Moves checkpoints on. Follows each flush, and each reading of the publisher's replies. */
	void (*checkpoint)(void);

	/* Returns NULL if no checkpoint may begin now. The result lasts until the next call. */
	const SettledPosition *(*settled)(void);

	/* Lets Kafka acknowledge what it can by the deadline, for a worker that is exiting. */
	void (*finish)(Instant deadline);
} DeliveryMode;

/* Calls a callback of this worker's mode, if the mode has it. */
#define delivery_mode_call(callback, ...)                                                          \
	do                                                                                             \
	{                                                                                              \
		if (MyWorker.delivery->callback != NULL)                                                   \
			MyWorker.delivery->callback(__VA_ARGS__);                                              \
	} while (0)

#endif
