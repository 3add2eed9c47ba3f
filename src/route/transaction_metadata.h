/*
 * transaction_metadata.h
 *		Counts a transaction's events, and writes its BEGIN and END records.
 */
#ifndef OUTBOX_CDC_TRANSACTION_METADATA_H
#define OUTBOX_CDC_TRANSACTION_METADATA_H

#include "route/envelope.h"

typedef struct TransactionMetadata TransactionMetadata;

extern TransactionMetadata *transaction_metadata_create(const Options *options);

/* The records are valid until the next call. */
extern void transaction_metadata_begin(TransactionMetadata *metadata,
									   const SourceTransaction *transaction, Record *record);
extern void transaction_metadata_end(TransactionMetadata *metadata, Record *record);

/* Counts an event of a table, or with an invalid OID a message. Valid until the next call. */
extern const EventOrder *transaction_metadata_count(TransactionMetadata *metadata, Oid table);

#endif
