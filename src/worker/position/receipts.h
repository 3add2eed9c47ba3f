/*
 * receipts.h
 *		Issues a receipt for the outbox rows that Kafka has acknowledged.
 */
#ifndef OUTBOX_CDC_WORKER_POSITION_RECEIPTS_H
#define OUTBOX_CDC_WORKER_POSITION_RECEIPTS_H

#include "access/xlogdefs.h"

/* A row that the transaction inserted has been put. Calls come in commit order. */
extern void receipts_expect(Oid table, TransactionId xid, XLogRecPtr commit_end);

/* Kafka has every transaction that ends at or before the position. Raises no error for a file. */
extern void receipts_issue(XLogRecPtr delivered);

#endif
