/*
 * marker.h
 *		Notes of our own, queued among the changes of a transaction that is being buffered.
 *
 * A marker is a logical message that is in no WAL. PostgreSQL spills it, replays it in its place
 * and discards it with an aborted subtransaction, as it does any change.
 */
#ifndef OUTBOX_CDC_MARKER_H
#define OUTBOX_CDC_MARKER_H

#include "replication/reorderbuffer.h"

/*
 * Stands for consecutive changes that were left out of the buffer. One that is all zeros only makes
 * PostgreSQL call the plugin at its place.
 */
typedef struct Marker
{
	uint64 changes;			   /* how many of them have an ordinal */
	XLogRecPtr first_withheld; /* of those that only our options leave out; or invalid */
	Oid table; /* a table that the transaction may have created has rows; or invalid */
	RepOriginId origin;
} Marker;

/* A transaction or subtransaction, or NULL. Asking about one leaves it in the buffer's cache. */
static inline ReorderBufferTXN *
buffered_transaction(ReorderBuffer *buffer, TransactionId xid)
{
	if (!TransactionIdIsValid(xid))
		return NULL;
	if (buffer->by_txn_last_xid != xid)
		(void) ReorderBufferXidHasCatalogChanges(buffer, xid);
	return buffer->by_txn_last_txn;
}

/* The top-level transaction that this one is, or is a part of. */
static inline ReorderBufferTXN *
top_of(ReorderBufferTXN *txn)
{
	return txn->toptxn ? txn->toptxn : txn;
}

/* The position must not precede that of the last change of this transaction or subtransaction. */
extern void marker_queue(ReorderBuffer *buffer, TransactionId xid, XLogRecPtr lsn,
						 const Marker *marker);

/* NULL for a message that is no marker. */
extern const Marker *marker_from_message(const char *prefix, const char *content);

/* The same for any change in the buffer. */
extern Marker *marker_from_change(const ReorderBufferChange *change);

#endif
