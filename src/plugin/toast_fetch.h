/*
 * toast_fetch.h
 *		Reads a TOASTed value that the WAL lacks from its table, while decoding.
 */
#ifndef OUTBOX_CDC_PLUGIN_TOAST_FETCH_H
#define OUTBOX_CDC_PLUGIN_TOAST_FETCH_H

#include "replication/reorderbuffer.h"

typedef enum FetchResult
{
	FETCH_DONE,
	FETCH_REMOVED,	 /* a later change has replaced the value or deleted its row */
	FETCH_REWRITTEN, /* the value may live on elsewhere, with no change in the WAL to say so */
	FETCH_LOCKED,	 /* trying again may help */
	FETCH_FAILED,	 /* reading raised an error, which has been logged */
} FetchResult;

/* How far decoding has got, which tells the chunks that a change can have meant from later ones. */
typedef struct ReplayPoint
{
	ReorderBuffer *buffer;
	const ReorderBufferTXN *txn; /* that is being replayed */
	TransactionId newest_xid;	 /* of that transaction and all earlier ones */
} ReplayPoint;

/* Call this at the start of every transaction, whether or not it is published. */
extern void replay_point_advance(ReplayPoint *point, ReorderBuffer *buffer, ReorderBufferTXN *txn);

/*
 * Follows an on-disk TOAST pointer from a row of the current transaction. After FETCH_DONE, *value
 * is the uncompressed value, in CurrentMemoryContext. This never waits for a lock on the table.
 */
extern FetchResult toast_fetch(const ReplayPoint *point, Datum pointer, Datum *value);

#endif
