/*
 * dead_letter.h
 *		Takes the records that are to be dead letters out of the stream.
 */
#ifndef OUTBOX_CDC_WORKER_ERRORS_DEAD_LETTER_H
#define OUTBOX_CDC_WORKER_ERRORS_DEAD_LETTER_H

#include "catalog/capture.h"
#include "catalog/pipeline.h"
#include "common/record.h"

/*
 * Remembers what Kafka has refused, so that each such record does not cost a new publisher.
 */

extern void ruling_add(const Rejection *rejection, const char *message);

/* Why the record is not to be sent, or NULL. */
extern const char *ruling_against(const Record *record);

/* In a transaction, once the position is settled. */
extern void dead_letter_start(const Pipeline *pipeline, const Options *options);

/* If this is true, the record has a letter that will outlast a crash or a failover. May wait. */
extern bool dead_letter_takes(const Record *record);

/*
 * Sends the dead letters that cdc_resend() has queued.
 */

/* Such a record has no place in the stream. Its ordinal is this and its letter's id. */
#define RESENT_ORDINAL (UINT64CONST(1) << 63)

static inline bool
event_is_resent(EventPosition event)
{
	return event.commit_lsn == InvalidXLogRecPtr && (event.ordinal & RESENT_ORDINAL) != 0;
}

/* Before decoding begins. Returns once each letter is in Kafka and closed, or is held again. */
extern void resend_queued(const Pipeline *pipeline, const Capture *capture);

#endif
