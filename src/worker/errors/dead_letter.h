/*
 * dead_letter.h
 *		Takes dead letters out of the stream, and sends those that cdc_resend() has queued.
 */
#ifndef OUTBOX_CDC_WORKER_ERRORS_DEAD_LETTER_H
#define OUTBOX_CDC_WORKER_ERRORS_DEAD_LETTER_H

#include "common/record.h"
#include "protocol/rejection.h"

/* A resent record has no place in the stream. Its ordinal is this bit and its dead letter's id. */
#define RESENT_ORDINAL (UINT64CONST(1) << 63)

static inline bool
event_is_resent(EventPosition event)
{
	return event.commit_lsn == InvalidXLogRecPtr && (event.ordinal & RESENT_ORDINAL) != 0;
}

/* In STAGE_PREPARING, and in a transaction: reads which events have dead letters already. */
extern void dead_letter_start(void);

/* In STAGE_RESENDING. Returns once each queued dead letter is in Kafka, or is held again. */
extern void dead_letter_resend_queued(void);

/*
 * Returns whether the record is not to be sent. It then has a dead letter that will outlast a crash
 * or a failover, for which this may have waited.
 */
extern bool dead_letter_takes(const Record *record);

/* Has later workers make dead letters of the rejected record, and of others with its fault. */
extern void dead_letter_remember_rejection(const Rejection *rejection, const char *message);

#endif
