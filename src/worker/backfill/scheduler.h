/*
 * scheduler.h
 *		Decides what a worker asks of its snapshot reader, and acts on the replies.
 */
#ifndef OUTBOX_CDC_WORKER_BACKFILL_SCHEDULER_H
#define OUTBOX_CDC_WORKER_BACKFILL_SCHEDULER_H

#include "worker/backfill/backfill.h"

/* How the worker deals with rows that cannot be encoded, or that Kafka will not take. */
typedef struct RowErrorHandling
{
	RecordFilter set_aside;						 /* sees each record before it is enqueued */
	void (*raise_for)(const ReaderReply *reply); /* raises the error of a REPLY_BLOCKED */
	bool takes_unencoded;						 /* as in a RecordSink */
	const RecordLimits *limits;					 /* likewise */
} RowErrorHandling;

extern void scheduler_start(const OffsetCursors *committed, RowErrorHandling handling);
extern long scheduler_step(Backfill *urgent);
extern void scheduler_note_transaction(void);
extern void scheduler_finish(void);

/* For a change that must wait for the reader */
extern uint64 scheduler_request_count(void);
extern void scheduler_await_rows(const Backfill *backfill, uint64 request_count);
extern void scheduler_await_staging(Backfill *backfill);

#endif
