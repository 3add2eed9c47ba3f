/*
 * poison.h
 *		Decides what follows from an event that Kafka rejects, or that cannot be encoded.
 */
#ifndef OUTBOX_CDC_WORKER_ERRORS_POISON_H
#define OUTBOX_CDC_WORKER_ERRORS_POISON_H

#include "catalog/progress.h"
#include "plugin/unencodable.h"
#include "snapshot/reader_conn.h"

typedef enum PoisonOutcome
{
	POISON_UNRELATED, /* the error is not about an event */
	POISON_RESTART,	  /* the next worker knows enough to get further */
	POISON_BLOCKED,	  /* the pipeline stops at the event */
	POISON_HEARTBEAT, /* a heartbeat was rejected; it cannot be skipped, so the worker retries */
} PoisonOutcome;

/* Takes up what earlier workers have found out. Returns the options for the publisher. */
extern const Options *poison_start(void);

/*
 * A record that has TOASTed values which we have fetched must never block the pipeline. The second
 * says that such a record may follow, so that a rejection for size lowers the limits of the first.
 */
extern const RecordLimits *poison_record_limits(void);
extern void poison_expect_large_values(void);

/* Exits, to go back to full batches, if a search has got this far without a rejection. */
extern void poison_before_transaction(XLogRecPtr commit_end);

/* The commit LSN of the event that is being isolated, or an invalid one. */
extern XLogRecPtr poison_isolated_commit(void);

/*
 * Under at_least_once, if this is the event that is being isolated, waits until Kafka has all
 * earlier ones and returns true. The caller must then wait for this one too.
 */
extern bool poison_before_event(EventPosition event);

/* Whether errors in encoding are to be caught, because an earlier worker has met one. */
extern bool poison_catches_unencodable(void);

/* Has the error that is raised next, which is about no one event, name a table in its failure. */
extern void poison_blame_table(Oid table);

/* Stops the pipeline at an event that could not be encoded. The hint may be NULL. */
extern void poison_raise_for_event(Interruption event, int sqlstate, const char *message,
								   const char *hint);

/* Raises the error that the snapshot reader has met in encoding a row, from its REPLY_BLOCKED. */
extern void poison_raise_for_row(const ReaderReply *reply);

/* For the error that is being handled. Unless that is unrelated, it fills in the failure. */
extern PoisonOutcome poison_diagnose(ErrorData *error, Failure *failure);

/*
 * Stops the pipeline, in a transaction. A blocked event's hint gets its commands here, and its
 * row's key is stored. The positions are as in progress_store_failure().
 */
extern void poison_store_failure(const Failure *failure, XLogRecPtr from, XLogRecPtr to);

/*
 * Whether this is a spooler, and the next one would meet the same error. If so, none is started
 * until the slot has passed this place. The error must not stop the pipeline or replace its
 * failure: what precedes it is yet to be delivered, and the worker that does so will meet it too.
 */
extern bool poison_halts_spooler(const ErrorData *error, PoisonOutcome outcome);

#endif
