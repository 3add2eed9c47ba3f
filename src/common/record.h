/*
 * record.h
 *		A Kafka record, and the sink that takes them.
 */
#ifndef OUTBOX_CDC_COMMON_RECORD_H
#define OUTBOX_CDC_COMMON_RECORD_H

#include "access/xlogdefs.h"

#include "common/note.h"
#include "protocol/frames.h"

#define RECORD_MAX_HEADERS FRAME_MAX_RECORD_HEADERS
#define EVENT_ID_HEADER "cdc_event_id"

/* Tells consumers that the record is out of order, and is no repeat although its id is old. */
#define RESENT_HEADER "cdc_resent"

/* Without a terminator. Null if data is NULL. */
typedef struct Bytes
{
	const char *data;
	int length;
} Bytes;

#define BYTES_LITERAL(text) ((Bytes){(text), sizeof(text) - 1})
#define BYTES_NULL ((Bytes){NULL, 0})

static inline Bytes
bytes_of(const char *text)
{
	return (Bytes){text, (int) strlen(text)};
}

static inline bool
bytes_equal(Bytes a, Bytes b)
{
	return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

/* Kafka does not care, but a sink that prints must know. */
typedef enum BytesForm
{
	FORM_JSON,
	FORM_TEXT,
	FORM_BINARY,
} BytesForm;

typedef struct Topic
{
	const char *name;
	int partitions; /* for creating it; 0 leaves the choice to the broker */
	int replicas;
	uint32 sink_handle; /* the sink's to use; starts as 0 */
} Topic;

/* What a key or a value in Avro was written with. */
typedef struct RecordSchema
{
	Bytes definition;	/* the registry's subject, a NUL, and the schema */
	uint32 sink_handle; /* the sink's to use; starts as 0 */
} RecordSchema;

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

/* The op of a record that stands for an event which could not be encoded: see plugin/unencodable.c.
 */
#define OP_UNENCODED '!'

/* Valid only during the call to the sink. */
typedef struct Record
{
	Topic *topic;
	RecordSource *source; /* NULL for a logical message */
	EventPosition event;
	char op; /* as in the envelope; 0 for a tombstone */
	Bytes key;
	Bytes value;
	BytesForm key_form;
	BytesForm value_form;
	RecordSchema *key_schema; /* if not NULL, the bytes have room for its id */
	RecordSchema *value_schema;
	int32 partition;
	int64 timestamp; /* in milliseconds since 1970 */
	int header_count;
	RecordHeader headers[RECORD_MAX_HEADERS];
} Record;

/* A tombstone with no key. An initializer would clear all the headers too. */
static inline void
record_start(Record *record, Topic *topic)
{
	record->topic = topic;
	record->source = NULL;
	record->op = '\0';
	record->key = record->value = BYTES_NULL;
	record->key_form = record->value_form = FORM_JSON;
	record->key_schema = record->value_schema = NULL;
	record->partition = PARTITION_BY_KEY;
	record->timestamp = TIMESTAMP_OF_SENDING;
	record->header_count = 0;
}

static inline Oid
record_table(const Record *record)
{
	return record->source ? record->source->table : InvalidOid;
}

/* As a Refusal counts it. */
static inline uint64
record_size(const Record *record)
{
	uint64 size = (uint64) record->key.length + record->value.length;

	for (int i = 0; i < record->header_count; i++)
		size += (uint64) record->headers[i].name.length + record->headers[i].value.length;
	return size;
}

typedef struct RecordSink RecordSink;

struct RecordSink
{
	/* Precedes a transaction's first record, and may wait. A lone message has no xid. Optional. */
	void (*begin)(RecordSink *sink, TransactionId xid, XLogRecPtr commit_end);

	void (*put)(RecordSink *sink, const Record *record);

	/* Called at intervals inside a transaction, even one that yields no records. */
	void (*pulse)(RecordSink *sink);

	/* May wait until the problem has been stored. */
	void (*warn)(RecordSink *sink, const Problem *problem);

	/* A logical message has posed as an outbox event, and is ignored. Optional. */
	void (*reject)(RecordSink *sink);

	/* A row that this (sub)transaction inserted into an outbox has been put. Optional. */
	void (*outbox_row_put)(Oid table, TransactionId xid, XLogRecPtr commit_end);

	/* Names each event before it is encoded, and none, all zeros, after it. Optional. */
	void (*attend)(EventPosition event);

	/* What cannot be encoded is put as in plugin/unencodable.h, instead of raising an error. */
	bool takes_unencoded;

	/* Kafka has the events up to this one already. Needed only for a capture with a takeover. */
	void (*pass_over)(RecordSink *sink, EventPosition event);
};

#endif
