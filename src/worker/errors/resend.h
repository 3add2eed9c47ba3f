/*
 * resend.h
 *		Sends the dead letters that cdc_resend() has queued.
 */
#ifndef OUTBOX_CDC_WORKER_ERRORS_RESEND_H
#define OUTBOX_CDC_WORKER_ERRORS_RESEND_H

#include "catalog/capture.h"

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
