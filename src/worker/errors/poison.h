/*
 * poison.h
 *		Decides what follows from an event that Kafka refuses, or that cannot be encoded.
 */
#ifndef OUTBOX_CDC_WORKER_ERRORS_POISON_H
#define OUTBOX_CDC_WORKER_ERRORS_POISON_H

#include "catalog/pipeline.h"
#include "snapshot/reader_conn.h"

/* Takes up the notes of earlier workers. Returns the options for the publisher. */
extern const Options *poison_start(const Pipeline *pipeline, const Options *options);

/* Exits if a search for a refused record has got this far without finding it. */
extern void poison_before_transaction(XLogRecPtr commit_end);

/* That of an event which Kafka has refused before, or an invalid one. */
extern XLogRecPtr poison_isolated_commit(void);

/*
 * Under at_least_once, if Kafka has refused the event before, waits until it has all earlier ones
 * and returns true. The caller must then await this one too.
 */
extern bool poison_before_event(EventPosition event);

/* Whether an earlier worker has met an event that it could not encode, and was to set aside. */
extern bool poison_catches_unencodable(void);

/* For REPLY_BLOCKED. */
extern void poison_raise_for_row(const ReaderReply *reply);

/*
 * Returns false if the error being handled is not about an event. Otherwise it fills in the failure
 * and the reason, which is REASON_NONE if the next worker knows enough to do better.
 */
extern bool poison_diagnose(ErrorData *error, Failure *failure, Reason *reason);

#endif
