/*
 * message.c
 *		Packs and unpacks what a worker and its snapshot reader say to each other.
 *
 * Both run the same library, so structs go as they are, followed by what their pointers lead to.
 */
#include "postgres.h"

#include "compat.h"
#include "encode/json.h"
#include "snapshot/message.h"

#define NULL_LENGTH (-1)

typedef struct PackedRecord
{
	uint64 ordinal;
	int64 timestamp;
	int32 partition;
	int32 topic_number;
	int32 header_count;
	int32 op;
	uint32 key_schema; /* or NO_SCHEMA */
	uint32 value_schema;
} PackedRecord;

static inline void
put_fixed(StringInfo out, const void *data, int size)
{
	/* The limit on the size of one record is not for a chunk of them. */
	if (unlikely(out->maxlen - out->len <= size))
		enlargeStringInfo(out, size);
	json_write_raw(out, data, size);
}

static inline const char *
take(Bytes *rest, int size)
{
	const char *taken = rest->data;

	if (unlikely(size > rest->length))
		elog(ERROR, "a snapshot message is cut short");
	rest->data += size;
	rest->length -= size;
	return taken;
}

static inline void
take_fixed(Bytes *rest, void *data, int size)
{
	memcpy(data, take(rest, size), size);
}

void
message_put_counted(StringInfo out, Bytes bytes)
{
	int32 length = bytes.data ? bytes.length : NULL_LENGTH;

	put_fixed(out, &length, sizeof(length));
	if (length > 0)
		put_fixed(out, bytes.data, length);
}

Bytes
message_take_counted(Bytes *rest)
{
	int32 length;

	take_fixed(rest, &length, sizeof(length));
	return length == NULL_LENGTH ? BYTES_NULL : (Bytes){take(rest, length), length};
}

static void
put_mark(StringInfo out, const bytea *mark)
{
	message_put_counted(out, mark ? (Bytes){(const char *) mark, (int) VARSIZE(mark)} : BYTES_NULL);
}

static bytea *
take_mark(Bytes *rest)
{
	Bytes mark = message_take_counted(rest);

	return mark.data ? memcpy(palloc(mark.length), mark.data, mark.length) : NULL;
}

void
message_pack_request(StringInfo message, const ReaderRequest *request)
{
	put_fixed(message, request, sizeof(*request));
	put_mark(message, request->cursor.mark);
	message_put_counted(message, request->text);
}

ReaderRequest
message_unpack_request(Bytes message)
{
	ReaderRequest request;

	take_fixed(&message, &request, sizeof(request));
	request.cursor.mark = take_mark(&message);
	request.text = message_take_counted(&message);
	return request;
}

void
message_pack_reply(StringInfo message, const ReaderReply *reply)
{
	put_fixed(message, reply, sizeof(*reply));

	/* First, so that it is aligned. */
	message_put_counted(message, reply->running);
	put_mark(message, reply->cursor.mark);
	message_put_counted(message, reply->text);
	message_put_counted(message, reply->topics);
	message_put_counted(message, reply->schemas);
}

ReaderReply
message_unpack_reply(Bytes message)
{
	ReaderReply reply;

	take_fixed(&message, &reply, sizeof(reply));
	reply.running = message_take_counted(&message);
	reply.cursor.mark = take_mark(&message);
	reply.text = message_take_counted(&message);
	reply.topics = message_take_counted(&message);
	reply.schemas = message_take_counted(&message);
	reply.records = message;
	return reply;
}

void
message_put_topic(StringInfo out, const Topic *topic)
{
	put_fixed(out, topic, sizeof(*topic));
	message_put_counted(out, (Bytes){topic->name, (int) strlen(topic->name) + 1});
}

Topic
message_take_topic(Bytes *rest)
{
	Topic topic;

	take_fixed(rest, &topic, sizeof(topic));
	topic.name = message_take_counted(rest).data;
	topic.sink_handle = 0;
	return topic;
}

void
message_put_record(StringInfo out, const Record *record, int topic_number)
{
	PackedRecord packed = {
		record->event.ordinal, record->timestamp, record->partition, topic_number,
		record->header_count,  record->op,		  NO_SCHEMA,		 NO_SCHEMA};

	if (record->key_schema != NULL)
		packed.key_schema = record->key_schema->sink_handle;
	if (record->value_schema != NULL)
		packed.value_schema = record->value_schema->sink_handle;
	put_fixed(out, &packed, sizeof(packed));
	message_put_counted(out, record->key);
	message_put_counted(out, record->value);
	for (int i = 0; i < record->header_count; i++)
	{
		message_put_counted(out, record->headers[i].name);
		message_put_counted(out, record->headers[i].value);
	}
}

void
message_take_record(Bytes *rest, Topic *topics, RecordSchema *schemas, Record *record)
{
	PackedRecord packed;

	take_fixed(rest, &packed, sizeof(packed));
	record_start(record, &topics[packed.topic_number]);
	record->event = (EventPosition){InvalidXLogRecPtr, packed.ordinal};
	record->timestamp = packed.timestamp;
	record->partition = packed.partition;
	record->header_count = packed.header_count;
	record->op = (char) packed.op;
	if (packed.key_schema != NO_SCHEMA)
		record->key_schema = &schemas[packed.key_schema - 1];
	if (packed.value_schema != NO_SCHEMA)
		record->value_schema = &schemas[packed.value_schema - 1];
	record->key = message_take_counted(rest);
	record->value = message_take_counted(rest);
	for (int i = 0; i < record->header_count; i++)
	{
		record->headers[i].name = message_take_counted(rest);
		record->headers[i].value = message_take_counted(rest);
	}
}
