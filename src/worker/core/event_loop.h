/*
 * event_loop.h
 *		How a worker sends records and waits, and all that it must keep doing meanwhile.
 *
 * Unless it says otherwise, each function here may serve the publisher, which is to:
 *
 * - handle interrupts and read the publisher's replies;
 * - move checkpoints on, and so confirm the slot;
 * - raise an error, if the publisher has failed;
 * - exit, if the pipeline has changed.
 *
 * Only event_loop_wait() consumes a wake-up. The other functions that wait, here and in
 * commit_gate.h, set the latch again before they return. So a caller can test its condition, call
 * any of them, and then wait, without missing a wake-up that came in between.
 */
#ifndef OUTBOX_CDC_WORKER_CORE_EVENT_LOOP_H
#define OUTBOX_CDC_WORKER_CORE_EVENT_LOOP_H

#include "common/record.h"
#include "options/options.h"
#include "worker/core/state.h"

/* The longest that a worker sleeps. */
#define EVENT_LOOP_IDLE_MS 1000

/*
 * Starts a publisher with these options, and enters STAGE_RECONCILING. A spooler passes NULL if it
 * is to have none.
 */
extern void event_loop_start(const Options *options);

/* Has a function called whenever the publisher is served. It may exit, but must not wait. */
extern void event_loop_watch(void (*watch)(void));

/* Totals since the worker began. */
typedef struct EventLoopTotals
{
	int64 stalled_us; /* asleep while Kafka owed an answer, with no other reason to wait */
	int64 bytes_flushed;
} EventLoopTotals;

extern EventLoopTotals event_loop_totals(void);

/* Shows the pipeline as streaming, although what it sends for now is its spool. */
extern void event_loop_begin_draining(void);

/* Enters STAGE_STREAMING. The callback ends a fast replay's transaction, if one is open. */
extern void event_loop_begin_streaming(void (*end_fast_replay)(void));

/* Enqueues a record, and flushes once enough have gathered. */
extern void event_loop_enqueue(const Record *record);

/* Sends all that has been enqueued. This is where back-pressure makes a worker wait. */
extern void event_loop_flush(void);

/* For a worker that has more to enqueue: flushes, unless it has done so a moment ago. */
extern void event_loop_flush_if_due(void);

/* Flushes if the next transaction would otherwise be likely to straddle two frames. */
extern void event_loop_before_transaction(void);

/* Serves the publisher without waiting. Long work must call this at intervals. */
extern void event_loop_serve(void);

/* Waits for the latch, the publisher or the timeout, and then serves the publisher. */
extern void event_loop_wait(long timeout_ms);

/* Flushes, and waits until a condition holds that the publisher's replies bring about. */
extern void event_loop_wait_until(bool (*is_over)(void));

/* Flushes, and waits until Kafka has every record that has been enqueued. */
extern void event_loop_drain(void);

/*
 * Asks Kafka for a topic's partitions and whether it is compacted, and waits for as long as Kafka
 * is away. A topic that does not exist is created, as it would be for a record. This may be called
 * in the middle of a transaction. It takes two round trips, and remembers nothing.
 */
extern TopicDescription event_loop_describe_topic(const Topic *topic);

/* In STAGE_STARTING: sleeps whatever the latch says, and exits if the pipeline has changed. */
extern void event_loop_sleep(long timeout_ms);

/*
 * In STAGE_EXITING: sends and waits, unless the timeout is 0, and then reads replies. This neither
 * raises an error nor exits.
 */
extern void event_loop_wait_at_exit(long timeout_ms);

/* Shows in the status what the worker waits for, other than Kafka. REASON_NONE clears that. */
extern void event_loop_set_wait_reason(Reason reason, const char *message, const char *hint);

#endif
