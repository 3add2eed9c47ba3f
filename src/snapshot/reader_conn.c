/*
 * reader_conn.c
 *		The connection between a worker and its snapshot reader, and the messages that it carries.
 *
 * The two share a dynamic segment with a ReaderSetup, a queue of requests and a queue of replies.
 * Both run the same library, so a message is a struct as it lies in memory, followed by what its
 * pointers lead to.
 *
 * The worker's end never waits, since the worker has a stream and a publisher to serve.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/proc.h"
#include "storage/shm_mq.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "compat.h"
#include "shmem/process.h"
#include "snapshot/reader_conn.h"

/* Two chunks fit in the queue of replies, so the reader seldom waits to hand one over. */
#define REQUEST_QUEUE_SIZE ((Size) 64 * 1024)
#define REPLY_QUEUE_SIZE ((Size) 1280 * 1024)
#define REQUEST_QUEUE(setup) ((shm_mq *) ((char *) (setup) + MAXALIGN(sizeof(ReaderSetup))))
#define REPLY_QUEUE(setup) ((shm_mq *) ((char *) REQUEST_QUEUE(setup) + REQUEST_QUEUE_SIZE))

/* This is enough to store a cursor, and short because shutdown and DROP DATABASE wait for it. */
#define EXIT_WAIT_MS 300
#define EXIT_POLL_MS 5

#define NULL_LENGTH (-1)

static dsm_segment *segment = NULL;
static shm_mq_handle *requests;
static shm_mq_handle *replies;

/* Only the worker uses these. */
static BackgroundWorkerHandle *reader = NULL;
static StringInfoData unsent; /* a request, until the queue has taken all of it */

/* Returns the same snapshot, with its array of xids copied into a context. */
ChunkSnapshot
chunk_snapshot_copy(ChunkSnapshot snapshot, MemoryContext context)
{
	char *copy = MemoryContextAlloc(context, snapshot.running.length);

	if (snapshot.running.length > 0)
		memcpy(copy, snapshot.running.data, snapshot.running.length);
	snapshot.running.data = copy;
	return snapshot;
}

static const char *
take(Bytes *rest, int size)
{
	const char *taken = rest->data;

	if (size < 0 || size > rest->length)
		elog(ERROR, "a snapshot message is cut short");
	rest->data += size;
	rest->length -= size;
	return taken;
}

static void
take_struct(Bytes *rest, void *data, int size)
{
	memcpy(data, take(rest, size), size);
}

/*
 * Appends a length and that many bytes, or a null. The catalog has resume keys that were made with
 * this function, so the length must remain an int32 in the machine's byte order.
 */
void
message_put_bytes(StringInfo out, Bytes bytes)
{
	int32 length = bytes.data ? bytes.length : NULL_LENGTH;

	appendBinaryStringInfo(out, (const char *) &length, sizeof(length));
	if (length > 0)
		appendBinaryStringInfo(out, bytes.data, length);
}

/* The result points into the message. */
Bytes
message_take_bytes(Bytes *rest)
{
	int32 length;

	take_struct(rest, &length, sizeof(length));
	return length == NULL_LENGTH ? BYTES_NULL : (Bytes){take(rest, length), length};
}

/* Appends a string with its NUL, or a null. */
static void
message_put_string(StringInfo out, const char *text)
{
	message_put_bytes(out, text ? (Bytes){text, (int) strlen(text) + 1} : BYTES_NULL);
}

/* Staged cursors are stored in this form, so a change to it must keep those readable. */
void
message_put_cursor(StringInfo out, const SnapshotCursor *cursor)
{
	const bytea *key = cursor->resume_key;
	int64 numbers[] = {cursor->id,			cursor->leaf,		 cursor->before.read,
					   cursor->before.sent, cursor->within.read, cursor->within.sent};

	appendBinaryStringInfo(out, (const char *) numbers, sizeof(numbers));
	message_put_bytes(out, key ? (Bytes){(const char *) key, (int) VARSIZE(key)} : BYTES_NULL);
}

/* The resume key is copied, since a varlena must be aligned. */
SnapshotCursor
message_take_cursor(Bytes *rest)
{
	int64 numbers[6];
	Bytes key;

	take_struct(rest, numbers, sizeof(numbers));
	key = message_take_bytes(rest);
	return (SnapshotCursor){
		.id = numbers[0],
		.leaf = (Oid) numbers[1],
		.before = {numbers[2], numbers[3]},
		.within = {numbers[4], numbers[5]},
		.resume_key = key.data ? memcpy(palloc(key.length), key.data, key.length) : NULL,
	};
}

void
message_put_topic(StringInfo out, const Topic *topic)
{
	appendBinaryStringInfo(out, (const char *) topic, sizeof(*topic));
	message_put_string(out, topic->name);
}

/* The sender's handles mean nothing to the sink of the receiver, so they are cleared. */
Topic *
reply_topics(const ReaderReply *reply)
{
	Bytes rest = reply->topics;
	Topic *topics = palloc(rest.length); /* a topic takes more room in the message */

	for (Topic *topic = topics; rest.length > 0; topic++)
	{
		take_struct(&rest, topic, sizeof(*topic));
		topic->name = message_take_bytes(&rest).data;
		topic->sink_handle = 0;
	}
	return topics;
}

RecordSchema *
reply_schemas(const ReaderReply *reply)
{
	RecordSchema *schemas;
	int count = 0;
	Bytes rest;

	for (rest = reply->schemas; rest.length > 0; count++)
		(void) message_take_bytes(&rest);
	rest = reply->schemas;
	schemas = palloc0(count * sizeof(RecordSchema));
	for (int i = 0; i < count; i++)
		schemas[i].definition = message_take_bytes(&rest);
	return schemas;
}

/* A worker has no use for a job's texts, so they are left out. */
void
message_put_job(StringInfo out, const SnapshotJob *job)
{
	appendBinaryStringInfo(out, (const char *) job, sizeof(*job));
	message_put_cursor(out, &job->cursor);
}

SnapshotJob
message_take_job(Bytes *rest)
{
	SnapshotJob job;

	take_struct(rest, &job, sizeof(job));
	job.condition = job.error = NULL;
	job.cursor = message_take_cursor(rest);
	return job;
}

/* These pass on the texts of a Verification that has been copied as part of a struct. */
static void
put_verification_texts(StringInfo out, const Verification *found)
{
	message_put_string(out, found->unmended);
	message_put_string(out, found->hint);
}

static void
take_verification_texts(Bytes *rest, Verification *found)
{
	found->unmended = message_take_bytes(rest).data;
	found->hint = message_take_bytes(rest).data;
}

/* Starts a reader. Returns false if no background worker is free. */
bool
reader_conn_open(const Pipeline *pipeline)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
	BackgroundWorker description = process_describe("reader", pipeline->name);
	ReaderSetup *setup;

	Assert(segment == NULL);
	segment = dsm_create(MAXALIGN(sizeof(ReaderSetup)) + REQUEST_QUEUE_SIZE + REPLY_QUEUE_SIZE, 0);
	dsm_pin_mapping(segment);
	setup = dsm_segment_address(segment);
	setup->database = MyDatabaseId;
	namestrcpy(&setup->pipeline_name, pipeline->name);
	strlcpy(setup->pipeline_id, pipeline->id, sizeof(setup->pipeline_id));
	strlcpy(setup->run_id, run_id(), sizeof(setup->run_id));
	shm_mq_set_sender(shm_mq_create(REQUEST_QUEUE(setup), REQUEST_QUEUE_SIZE), MyProc);
	shm_mq_set_receiver(shm_mq_create(REPLY_QUEUE(setup), REPLY_QUEUE_SIZE), MyProc);

	description.bgw_main_arg = UInt32GetDatum(dsm_segment_handle(segment));
	if (reader != NULL)
		pfree(reader);
	reader = process_launch(&description);
	requests = shm_mq_attach(REQUEST_QUEUE(setup), segment, reader);
	replies = shm_mq_attach(REPLY_QUEUE(setup), segment, reader);
	if (unsent.data == NULL)
		initStringInfo(&unsent);
	resetStringInfo(&unsent);
	MemoryContextSwitchTo(previous);

	if (reader == NULL)
		reader_conn_close();
	return reader != NULL;
}

bool
reader_conn_is_open(void)
{
	return segment != NULL;
}

/* Lets the reader go. It deals with the requests that it has been sent, and then exits. */
void
reader_conn_close(void)
{
	if (segment == NULL)
		return;
	shm_mq_detach(requests);
	shm_mq_detach(replies);
	dsm_detach(segment);
	segment = NULL;
}

/*
 * For a worker that exits: gives the reader a moment, and then terminates it. A reader that
 * outlived its worker could store a cursor after the next worker has read the catalog.
 */
void
reader_conn_finish(void)
{
	Instant deadline = milliseconds_from_now(EXIT_WAIT_MS);

	reader_conn_close();
	while (process_is_alive(&reader) && milliseconds_until(deadline) > 0)
		(void) WaitLatch(NULL, WL_TIMEOUT | WL_POSTMASTER_DEATH, EXIT_POLL_MS, PG_WAIT_EXTENSION);
	if (reader != NULL)
		TerminateBackgroundWorker(reader);
}

static void
send_unsent(void)
{
	if (unsent.len > 0 &&
		shm_mq_send(requests, unsent.len, unsent.data, true, true) != SHM_MQ_WOULD_BLOCK)
		resetStringInfo(&unsent);
}

/* What the queue cannot take at once is sent by later calls of reader_conn_receive_reply(). */
void
reader_conn_send_request(const ReaderRequest *request)
{
	/*
	 * Only an exiting worker asks again before it has had a reply. It asks for cursors to be saved,
	 * which nothing depends on, so that request can be dropped.
	 */
	if (unsent.len > 0)
		return;
	appendBinaryStringInfo(&unsent, (const char *) request, sizeof(*request));
	message_put_cursor(&unsent, &request->cursor);
	message_put_bytes(&unsent, request->keys);
	message_put_bytes(&unsent, request->error);
	message_put_bytes(&unsent, request->staged);
	put_verification_texts(&unsent, &request->found);
	send_unsent();
}

/*
 * Returns a reply for message_unpack_reply(), which is valid until the next call, or a null if no
 * whole reply has come. Raises an error if the reader has gone.
 */
Bytes
reader_conn_receive_reply(void)
{
	Size size;
	void *message;
	shm_mq_result result;

	send_unsent();
	result = shm_mq_receive(replies, &size, &message, true);
	if (result == SHM_MQ_DETACHED)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE), errmsg("lost the snapshot reader"),
				errhint("A new one goes on from the last rows that Kafka has. If this persists, "
						"see the server log."));
	return result == SHM_MQ_SUCCESS ? (Bytes){message, (int) size} : BYTES_NULL;
}

/* All of the result but the cursor's resume key points into the message. */
ReaderReply
message_unpack_reply(Bytes message)
{
	ReaderReply reply;

	take_struct(&message, &reply, sizeof(reply));
	reply.snapshot.running = message_take_bytes(&message);
	reply.cursor = message_take_cursor(&message);
	take_verification_texts(&message, &reply.found);
	reply.text = message_take_bytes(&message);
	reply.topics = message_take_bytes(&message);
	reply.schemas = message_take_bytes(&message);
	reply.records = message;
	return reply;
}

/* Connects a new reader to its worker. Returns NULL if the worker has gone already. */
ReaderSetup *
reader_conn_attach(Datum segment_handle)
{
	ReaderSetup *setup;

	if ((segment = dsm_attach(DatumGetUInt32(segment_handle))) == NULL)
		return NULL;
	setup = dsm_segment_address(segment);
	shm_mq_set_receiver(REQUEST_QUEUE(setup), MyProc);
	shm_mq_set_sender(REPLY_QUEUE(setup), MyProc);
	requests = shm_mq_attach(REQUEST_QUEUE(setup), segment, NULL);
	replies = shm_mq_attach(REPLY_QUEUE(setup), segment, NULL);
	return setup;
}

/*
 * Calls wait() until a request has come, which is valid until the next call. Returns false once the
 * worker has closed the connection and no request is left.
 */
bool
reader_conn_await_request(ReaderRequest *request, void (*wait)(void))
{
	Size size;
	void *data;
	shm_mq_result result;
	Bytes message;

	while ((result = shm_mq_receive(requests, &size, &data, true)) == SHM_MQ_WOULD_BLOCK)
		wait();
	if (result != SHM_MQ_SUCCESS)
		return false;

	message = (Bytes){data, (int) size};
	take_struct(&message, request, sizeof(*request));
	request->cursor = message_take_cursor(&message);
	request->keys = message_take_bytes(&message);
	request->error = message_take_bytes(&message);
	request->staged = message_take_bytes(&message);
	take_verification_texts(&message, &request->found);
	return true;
}

/*
 * Calls wait() for as long as the queue is full. It is no error if the worker has gone, since it
 * may have left a last request that is still worth carrying out.
 */
void
reader_conn_send_reply(const ReaderReply *reply, void (*wait)(void))
{
	StringInfoData head;
	shm_mq_iovec pieces[2];

	/* The xids come first, so that the worker finds them aligned. */
	initStringInfo(&head);
	appendBinaryStringInfo(&head, (const char *) reply, sizeof(*reply));
	message_put_bytes(&head, reply->snapshot.running);
	message_put_cursor(&head, &reply->cursor);
	put_verification_texts(&head, &reply->found);
	message_put_bytes(&head, reply->text);
	message_put_bytes(&head, reply->topics);
	message_put_bytes(&head, reply->schemas);

	/* wait() may end a full scan, but neither piece is in the memory of one. */
	pieces[0] = (shm_mq_iovec){head.data, head.len};
	pieces[1] = (shm_mq_iovec){reply->records.data, reply->records.length};
	while (shm_mq_sendv(replies, pieces, pieces[1].len > 0 ? 2 : 1, true, true) ==
		   SHM_MQ_WOULD_BLOCK)
		wait();
}
