/*
 * side_topic.h
 *		The topics that are a pipeline's rather than a table's: those of logical messages, schema
 *		changes, transactions and heartbeats.
 *
 * A record that is made here is valid until the next one for the same topic.
 */
#ifndef OUTBOX_CDC_ROUTE_SIDE_TOPIC_H
#define OUTBOX_CDC_ROUTE_SIDE_TOPIC_H

#include "route/envelope.h"

#define OP_SCHEMA_CHANGE 's'

typedef struct SideTopic SideTopic;
typedef struct TransactionMetadata TransactionMetadata;

/* What pg_logical_emit_message() wrote. */
typedef struct Message
{
	const char *prefix;
	Bytes content;
	XLogRecPtr lsn;
	uint64 number; /* among the transaction's changes */
} Message;

typedef struct SchemaChange
{
	Oid table;
	XLogRecPtr lsn;
	const char *old_columns; /* these two are from schema_change_describe() */
	const char *new_columns;
	const char *removed_partition; /* the name of a partition or child that has left; or NULL */
} SchemaChange;

extern SideTopic *message_topic(const Options *options);

/* The order is NULL without transaction metadata. */
extern void message_write(SideTopic *side, Envelope *envelope, const Message *message,
						  const EventOrder *order, Record *record);

extern SideTopic *heartbeat_topic(const Options *options);
extern void heartbeat_write(SideTopic *side, Record *record);

extern SideTopic *schema_change_topic(const Options *options);
extern void schema_change_write(SideTopic *side, Envelope *envelope, const SchemaChange *change,
								Record *record);

/* Returns a JSON array of the columns that events have. The key is a list of names. */
extern char *schema_change_describe(TupleDesc columns, List *key, const ColumnFilter *filter);

extern TransactionMetadata *transaction_metadata_create(const Options *options);

/* These make a transaction's BEGIN and END records. */
extern void transaction_metadata_begin(TransactionMetadata *metadata,
									   const SourceTransaction *transaction, Record *record);
extern void transaction_metadata_end(TransactionMetadata *metadata, Record *record);

/* Counts an event of a table, or with InvalidOid a message. The result lasts until the next. */
extern const EventOrder *transaction_metadata_count(TransactionMetadata *metadata, Oid table);

#endif
