/*
 * reader_conn.c
 *		Starts a worker's snapshot reader, and passes messages to and from it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/proc.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "compat.h"
#include "encode/json_writer.h"
#include "shmem/process.h"
#include "snapshot/reader.h"
#include "snapshot/reader_conn.h"

/*
 * Packs and unpacks what a worker and its snapshot reader say to each other.
 *
 * Both run the same library, so structs go as they are, followed by what their pointers lead to.
 */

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

/* Enough to store a cursor. Shutdown and DROP DATABASE wait for this. */
#define EXIT_WAIT_MS 300
#define EXIT_POLL_MS 5

static dsm_segment *segment = NULL;
static BackgroundWorkerHandle *process = NULL;
static shm_mq_handle *requests;
static shm_mq_handle *replies;
static StringInfoData unsent; /* a request, until the queue has all of it */

bool
reader_link_is_open(void)
{
	return segment != NULL;
}

bool
reader_link_open(const Pipeline *pipeline)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
	BackgroundWorker reader = process_describe("reader", pipeline->name);
	ReaderSetup *setup;

	segment = dsm_create(READER_SEGMENT_SIZE, 0);
	dsm_pin_mapping(segment);
	setup = dsm_segment_address(segment);
	setup->database = MyDatabaseId;
	namestrcpy(&setup->pipeline_name, pipeline->name);
	strlcpy(setup->pipeline_id, pipeline->id, sizeof(setup->pipeline_id));
	strlcpy(setup->run_id, run_id(), sizeof(setup->run_id));
	shm_mq_set_sender(shm_mq_create(reader_request_queue(setup), REQUEST_QUEUE_SIZE), MyProc);
	shm_mq_set_receiver(shm_mq_create(reader_reply_queue(setup), REPLY_QUEUE_SIZE), MyProc);

	reader.bgw_main_arg = UInt32GetDatum(dsm_segment_handle(segment));
	if (process != NULL)
		pfree(process);
	process = process_launch(&reader);
	requests = shm_mq_attach(reader_request_queue(setup), segment, process);
	replies = shm_mq_attach(reader_reply_queue(setup), segment, process);
	if (unsent.data == NULL)
		initStringInfo(&unsent);
	resetStringInfo(&unsent);
	MemoryContextSwitchTo(previous);

	if (process == NULL)
		reader_link_close();
	return process != NULL;
}

void
reader_link_close(void)
{
	if (segment == NULL)
		return;
	shm_mq_detach(requests);
	shm_mq_detach(replies);
	dsm_detach(segment);
	segment = NULL;
}

/* A reader that outlived its worker could store a cursor behind the back of the next. */
void
reader_link_finish(void)
{
	Instant deadline = milliseconds_from_now(EXIT_WAIT_MS);

	reader_link_close();
	while (process_is_alive(&process) && milliseconds_until(deadline) > 0)
		(void) WaitLatch(NULL, WL_TIMEOUT | WL_POSTMASTER_DEATH, EXIT_POLL_MS, PG_WAIT_EXTENSION);
	if (process != NULL)
		TerminateBackgroundWorker(process);
}

static void
send_rest(void)
{
	if (unsent.len > 0 &&
		shm_mq_send(requests, unsent.len, unsent.data, true, true) != SHM_MQ_WOULD_BLOCK)
		resetStringInfo(&unsent);
}

void
reader_link_send(const ReaderRequest *request)
{
	/* Only a worker's last request can find another unsent, and that one may be left out. */
	if (unsent.len > 0)
		return;
	message_pack_request(&unsent, request);
	send_rest();
}

Bytes
reader_link_receive(void)
{
	Size size;
	void *message;
	shm_mq_result result;

	send_rest();
	result = shm_mq_receive(replies, &size, &message, true);
	if (result == SHM_MQ_DETACHED)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE), errmsg("lost the snapshot reader"),
				errhint("A new one goes on from the last rows that Kafka has. If this persists, "
						"see the server log."));
	return result == SHM_MQ_SUCCESS ? (Bytes){message, (int) size} : BYTES_NULL;
}
