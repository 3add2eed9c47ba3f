/*
 * reencode.h
 *		Encodes, in the drain, an event that its spooler could not.
 */
#ifndef OUTBOX_CDC_WORKER_SPOOL_REENCODE_H
#define OUTBOX_CDC_WORKER_SPOOL_REENCODE_H

#include "common/record.h"

/*
 * Passes the records that an unencoded record yields under the present options to "send". If it
 * still cannot be encoded, it becomes a dead letter or stops the pipeline, as errors.policy says.
 */
extern void reencode(const Record *unencoded, void (*send)(RecordSink *, const Record *));

#endif
