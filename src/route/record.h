/*
 * record.h
 *		A Kafka record, and the sink that takes them.
 */
#ifndef OUTBOX_CDC_RECORD_H
#define OUTBOX_CDC_RECORD_H

#include "access/xlogdefs.h"

#include "protocol/position.h"
#include "state/reason.h"

#define RECORD_MAX_HEADERS 2

/* UTF-8 without a terminator. Null if data is NULL. */
typedef struct Bytes
{
	const char *data;
	int length;
} Bytes;

#define BYTES_LITERAL(text) ((Bytes){(text), sizeof(text) - 1})
#define BYTES_NULL ((Bytes){NULL, 0})

typedef struct Topic
{
	const char *name;
	int partitions; /* for creating it; 0 leaves the choice to the broker */
	int replicas;
	uint32 sink_handle; /* the sink's to use; starts as 0 */
} Topic;

/* The table that a record is about. */
typedef struct RecordSource
{
	Oid table;
	void *sink_state; /* the sink's to use; starts as NULL */
} RecordSource;

typedef struct RecordHeader
{
	Bytes name;
	Bytes value;
} RecordHeader;

/* Valid only during the call to the sink. */
typedef struct Record
{
	Topic *topic;
	RecordSource *source;
	EventPosition event;
	char op; /* as in the envelope; 0 for a tombstone */
	Bytes key;
	Bytes value;
	int header_count;
	RecordHeader headers[RECORD_MAX_HEADERS];
} Record;

typedef struct RecordSink RecordSink;

struct RecordSink
{
	/* Precedes a transaction's first record, and may wait. Optional. */
	void (*begin)(RecordSink *sink, TransactionId xid, XLogRecPtr commit_end);

	void (*put)(RecordSink *sink, const Record *record);

	/* Called at intervals inside a transaction, even one that yields no records. */
	void (*pulse)(RecordSink *sink);

	/* Consumers will miss something that the WAL does not hold. The stream goes on. */
	void (*warn)(RecordSink *sink, Reason reason, const char *message, const char *hint);
};

#endif
