/*
 * event_loop.h
 *		Everything that a worker must keep doing, wherever in the stream it is.
 */
#ifndef OUTBOX_CDC_WORKER_CORE_EVENT_LOOP_H
#define OUTBOX_CDC_WORKER_CORE_EVENT_LOOP_H

#include "catalog/pipeline.h"
#include "common/record.h"
#include "protocol/position.h"

#define PUMP_IDLE_MS 1000

typedef struct StreamPosition
{
	WalPosition decoded;  /* the end of the last WAL record that has been dealt with in full */
	bool mid_transaction; /* some of the records of the next commit may have been put */
} StreamPosition;

extern StreamPosition stream_position;

/* Starts the publisher. */
extern void pump_start(const Pipeline *pipeline, const Options *options);

/* While letters are sent but not closed, an outdated worker gets a moment to close them. */
extern void pump_set_mid_resend(bool is_mid_resend);

/*
 * These serve interrupts, replies and checkpoints. They raise an error if the publisher has failed,
 * and exit if the pipeline has changed. All but pump_serve() may reset the latch.
 */
extern void pump_serve(void);
extern void pump_wait(long timeout_ms);

/* Sends all that has been put, waiting for as long as the publisher has no room. */
extern void pump_flush(void);

/* For a worker that has more to put: flushes unless it has just done so. */
extern void pump_flush_if_due(void);

/* Returns once Kafka has every record that was put. */
extern void pump_drain(void);

/* Flushes if the transaction would otherwise be likely to straddle two frames. */
extern void pump_before_transaction(void);

/* Puts a record, and flushes once enough have gathered. */
extern void pump_put(const Record *record);

/* Gives Kafka a moment to acknowledge what it has been sent, then stops the publisher. */
extern void pump_finish(void);

#endif
