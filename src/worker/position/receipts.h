/*
 * receipts.h
 *		Issues a receipt for the outbox rows that Kafka has acknowledged.
 */
#ifndef OUTBOX_CDC_WORKER_POSITION_RECEIPTS_H
#define OUTBOX_CDC_WORKER_POSITION_RECEIPTS_H

#include "access/xlogdefs.h"

/* Notes that an outbox row of this transaction has been enqueued. Calls come in commit order. */
extern void receipts_expect(Oid table, TransactionId xid, XLogRecPtr commit_end);

/*
 * Issues the receipts of the transactions that end at or before a position, all of which Kafka has.
 * A file that cannot be written is only logged.
 */
extern void receipts_issue(XLogRecPtr delivered);

#endif
