/*
 * moot.h
 *		Recognises changes that will never be sent, so that they need not be spilled.
 */
#ifndef OUTBOX_CDC_WORKER_DECODING_MOOT_H
#define OUTBOX_CDC_WORKER_DECODING_MOOT_H

#include "replication/logical.h"

/* Whether the record that has just been read is known to be one. Too slow for every record. */
extern bool moot_change(LogicalDecodingContext *decoding);

/* Invalid unless the record is a commit, of a prepared transaction or any other. */
extern TransactionId xid_committed_by(XLogReaderState *record);

#endif
