/*
 * scheduler.h
 *		Decides what a worker asks of its snapshot reader, and acts on the replies.
 */
#ifndef OUTBOX_CDC_WORKER_BACKFILL_SCHEDULER_H
#define OUTBOX_CDC_WORKER_BACKFILL_SCHEDULER_H

#include "worker/backfill/backfill.h"

/* In a transaction, before decoding begins. */
extern void scheduler_load(const Pipeline *pipeline);

/*
 * Moves snapshots on as far as they can go without waiting for the reader, and returns how many
 * milliseconds may pass until the next call. The chunks of the pass that the urgent job, which may
 * be NULL, has at the call are put wherever the stream is and with no limit on their rate.
 */
extern long scheduler_step(Backfill *urgent);

/* Counts the requests so far. */
extern uint64 scheduler_request_count(void);

/*
 * If one of the first so many requests is for rows of this job and still out, waits for them. A
 * reader that takes too long has its reply thrown away instead.
 */
extern void scheduler_await_rows(const Backfill *backfill, uint64 request_count);

/* For a worker on its way out. Stores cursors, and lets the reader go. */
extern void scheduler_finish(void);

#endif
