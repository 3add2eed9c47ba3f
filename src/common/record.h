/*
 * record.h
 *		A Kafka record, and the sink that takes them.
 */
#ifndef OUTBOX_CDC_COMMON_RECORD_H
#define OUTBOX_CDC_COMMON_RECORD_H

#include "access/xlogdefs.h"

#include "common/reason.h"
#include "common/record_limits.h"
#include "protocol/frames.h"

#define RECORD_MAX_HEADERS FRAME_MAX_RECORD_HEADERS
#define EVENT_ID_HEADER "cdc_event_id"

/*
 * Marks a dead letter that is sent again. Consumers need to know that such a record is out of
 * order, and that it is no duplicate although its id is older than ones they have seen.
 */
#define RESENT_HEADER "cdc_resent"

/* A string of bytes, with no terminator. It stands for a null if data is NULL. */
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

/* What a key or a value is written in. Only a sink that prints records needs to know. */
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

/* The records that only some topics are to get. The spool stores these letters. */
typedef enum ConditionKind
{
	CONDITION_KEYLESS_ROW = 'k', /* under drift.action=repair: see worker/core/null_keys.c */
	CONDITION_REPAIRABLE_TRUNCATE = 'r', /* under drift.action=repair: see plugin/truncate.c */
	CONDITION_TRUNCATE = 't',			 /* under any other */
} ConditionKind;

/* All that it takes, besides the topic, to decide on such a record. No catalog need be read. */
typedef struct RecordCondition
{
	ConditionKind kind;
	const char *table_name; /* as messages give it; empty for a row */
} RecordCondition;

/* The op of a record that stands for an event which could not be encoded: see plugin/unencodable.c.
 */
#define OP_UNENCODED '!'

/* A record, and all that it points to, is valid only during the call that hands it to the sink. */
typedef struct Record
{
	Topic *topic;
	RecordSource *source;			  /* NULL for a logical message */
	const RecordCondition *condition; /* or NULL; see RecordSink.withholds */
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

/*
 * Starts a record as a tombstone with no key. An initializer would be slower, because it would also
 * clear the whole array of headers.
 */
static inline void
record_start(Record *record, Topic *topic)
{
	record->topic = topic;
	record->source = NULL;
	record->condition = NULL;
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

/* The bytes of its key, value and headers, which is how the publisher counts a rejected record. */
static inline uint64
record_size(const Record *record)
{
	uint64 size = (uint64) record->key.length + record->value.length;

	for (int i = 0; i < record->header_count; i++)
		size += (uint64) record->headers[i].name.length + record->headers[i].value.length;
	return size;
}

/*
 * Where the router hands its records. The worker's sink sends them to the publisher, a snapshot
 * reader's puts them in a chunk, and that of the plugin on its own prints them.
 */
typedef struct RecordSink RecordSink;

struct RecordSink
{
	/*
	 * Called before a transaction's first record, and may wait. The xid is invalid for a logical
	 * message outside any transaction. Optional.
	 */
	void (*begin)(RecordSink *sink, TransactionId xid, XLogRecPtr commit_end);

	/* Takes one record, and may wait for room. The sink must copy what it keeps. */
	void (*enqueue)(RecordSink *sink, const Record *record);

	/* Called at intervals inside a transaction, even one that yields no records. */
	void (*progress)(RecordSink *sink);

	/* Reports a problem with a table. It may wait until the problem has been stored. */
	void (*warn)(RecordSink *sink, const Problem *problem);

	/* A logical message has posed as an outbox event, and is ignored. Optional. */
	void (*reject)(RecordSink *sink);

	/* A row that this (sub)transaction inserted into an outbox has been enqueued. Optional. */
	void (*outbox_row_enqueued)(Oid table, TransactionId xid, XLogRecPtr commit_end);

	/*
	 * Called with each event before it is encoded, and with all zeros afterwards, so that a crash
	 * can be traced to the event. Optional.
	 */
	void (*set_current_event)(EventPosition event);

	/*
	 * If set, an event that cannot be encoded is enqueued as plugin/unencodable.h describes,
	 * instead of raising an error.
	 */
	bool takes_unencoded;

	/*
	 * Says that the connector which the pipeline took over from has sent all events up to this one.
	 * It is needed only for a capture with a takeover.
	 */
	void (*pass_over)(RecordSink *sink, EventPosition event);

	/*
	 * Whether a record with a condition is to be left out, which makes its table stale. Whoever
	 * would enqueue one asks this first. It may wait. A spooler cannot ask Kafka, so it stores the
	 * condition with the record, and the drain asks again. Optional.
	 */
	bool (*withholds)(RecordSink *sink, const Topic *topic, Oid table,
					  const RecordCondition *condition);

	/* Where the latest job that can mend drift began. Optional. */
	XLogRecPtr (*last_job_began)(void);

	/* What topics have been found to take, which may be less than the options allow; or NULL. */
	const RecordLimits *limits;

	/*
	 * Called before the records of an update whose TOASTed values were to be fetched, with the
	 * number of those that the records cannot hold. Optional.
	 */
	void (*note_large_values)(int oversized);
};

#endif
