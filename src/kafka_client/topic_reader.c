/*
 * topic_reader.c
 *		Reads topics back from Kafka, through a publisher of the calling process's own.
 *
 * The publisher's frames wait in a queue, and records are handed out from within the oldest. That
 * frame is freed only by the next call of topic_reader_next(). The publisher sends no more than
 * READ_AHEAD_BYTES beyond it, whether or not we read the socket.
 *
 * A failure is final: the caller closes the reader, and may open another.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/memutils.h"

#include "kafka_client/publisher_conn.h"
#include "kafka_client/topic_reader.h"
#include "protocol/stored_record.h"
#include "shmem/dry_run.h"

/* The publisher runs at a low priority, so it is given longer than a worker's. */
#define SILENCE_MS (12 * HEALTH_INTERVAL_MS)

/* This leaves time for a second address, if the first does not accept the connection. */
#define REGISTRY_TIMEOUT_MS 10000

/* An answer of the registry's. */
typedef struct KnownSchema
{
	int32 id;
	Bytes text; /* a schema if it was asked for by its id, and otherwise a definition */
} KnownSchema;

typedef struct TopicReader
{
	MemoryContext context; /* NULL if no reader is open */
	bool has_registry;
	int topic_count;
	char *flags; /* the TopicFlags of each topic */
	bool has_ends;
	bool is_at_ends;
	const char *failure; /* one of our own finding, or NULL */

	bool is_in_frame; /* the oldest frame has been begun */
	Span unread;	  /* the records that are left in it */

	List *schemas_by_id; /* of KnownSchema */
	List *ids_by_definition;
} TopicReader;

static TopicReader reader;

static void
close_at_exit(int code, Datum unused)
{
	topic_reader_close();
}

void
topic_reader_open(const char *pipeline_name, const Options *options, List *topics,
				  int64 last_offsets)
{
	static bool closes_at_exit = false;
	const KafkaConfig *config;
	MemoryContext previous;

	dry_run_prevent("read from Kafka");
	if (!closes_at_exit)
		before_shmem_exit(close_at_exit, (Datum) 0);
	closes_at_exit = true;

	topic_reader_close();
	reader.context =
		AllocSetContextCreate(TopMemoryContext, "outbox_cdc topic reader", ALLOCSET_DEFAULT_SIZES);
	previous = MemoryContextSwitchTo(reader.context);
	reader.has_registry = options->registry.urls != NULL;
	reader.topic_count = list_length(topics);
	reader.flags = palloc0(reader.topic_count);
	config = kafka_config_load(options);
	if (config->error != NULL)
		reader.failure = config->error->message;
	else
	{
		(void) publisher_open(pstrdup(pipeline_name), options, config, NULL);
		publisher_read_topics(topics, last_offsets);
		publisher_send();
	}
	MemoryContextSwitchTo(previous);
}

void
topic_reader_close(void)
{
	if (reader.context == NULL)
		return;
	publisher_close();
	MemoryContextDelete(reader.context);
	reader = (TopicReader){0};
}

static bool
has_failed(void)
{
	return reader.failure != NULL || publisher->failure.kind != 0 || publisher->gone;
}

static void
exchange_frames(void)
{
	publisher_send();
	publisher_receive();
	if (milliseconds_since(publisher->last_heard) >= SILENCE_MS)
		reader.failure = "the publisher has stopped responding";
}

/* Returns whether the latch is set, and leaves it so. */
static bool
wait_for_publisher(Instant deadline)
{
	int events = WL_LATCH_SET | WL_SOCKET_READABLE | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH |
				 (publisher_unsent_bytes() > 0 ? WL_SOCKET_WRITEABLE : 0);

	return (WaitLatchOrSocket(MyLatch, events, publisher_socket(), milliseconds_until(deadline),
							  PG_WAIT_EXTENSION) &
			WL_LATCH_SET) != 0;
}

/* Acts on the frames that have come, up to the first that has records. */
static void
begin_next_frame(void)
{
	const KeptFrame *frame;

	while (!reader.is_in_frame && !has_failed() && (frame = publisher->oldest_kept) != NULL)
	{
		if (frame->header.type == FRAME_STORED_RECORDS && frame->header.length > 0)
		{
			reader.unread = (Span){frame->payload, frame->header.length};
			reader.is_in_frame = true;
		}
		else if ((frame->header.type != FRAME_ENDS_FIXED &&
				  frame->header.type != FRAME_ENDS_REACHED) ||
				 frame->header.length != (uint32) reader.topic_count)
			reader.failure = "the publisher has sent a malformed frame";
		else
		{
			memcpy(reader.flags, frame->payload, reader.topic_count);
			reader.has_ends = true;
			reader.is_at_ends = frame->header.type == FRAME_ENDS_REACHED;
			publisher_finish_oldest_kept();
		}
	}
}

/* Moves on from a frame that is used up. Returns TOPIC_READ_RECORD if there is another. */
static TopicRead
await_records(long timeout_ms)
{
	Instant deadline = milliseconds_from_now(timeout_ms);
	bool is_woken = false;

	if (reader.is_in_frame)
		publisher_finish_oldest_kept();
	reader.is_in_frame = false;

	while (!has_failed())
	{
		exchange_frames();
		begin_next_frame();
		if (reader.is_in_frame)
			return TOPIC_READ_RECORD;
		if (has_failed())
			break;
		if (reader.is_at_ends)
			return TOPIC_READ_END;
		if (is_woken || milliseconds_until(deadline) == 0)
			return TOPIC_READ_WAITING;
		is_woken = wait_for_publisher(deadline);
		if (is_woken)
			ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	return reader.failure == NULL && publisher->failure.kind == FAILURE_READ_DENIED
			   ? TOPIC_READ_DENIED
			   : TOPIC_READ_FAILED;
}

TopicRead
topic_reader_next(StoredRecord *record, long timeout_ms)
{
	StoredPrefix prefix;
	Span key;
	Span value;
	Span headers;

	Assert(reader.context != NULL);
	if (reader.unread.length == 0)
	{
		TopicRead outcome = await_records(timeout_ms);

		if (outcome != TOPIC_READ_RECORD)
			return outcome;
	}
	if (!stored_record_read(&reader.unread, reader.topic_count, &prefix, &key, &value, &headers))
	{
		reader.failure = "the publisher has sent a malformed record";
		reader.unread.length = 0;
		return TOPIC_READ_FAILED;
	}
	*record = (StoredRecord){(int) prefix.topic,
							 prefix.partition,
							 prefix.offset,
							 prefix.timestamp,
							 {key.data, (int) key.length},
							 {value.data, (int) value.length},
							 {headers.data, (int) headers.length}};
	return TOPIC_READ_RECORD;
}

List *
stored_record_headers(const StoredRecord *record)
{
	Span rest = {record->headers.data, record->headers.length};
	List *headers = NIL;
	Span name;
	Span value;

	while (rest.length > 0 && span_take_header(&rest, &name, &value))
	{
		RecordHeader *header = palloc(sizeof(RecordHeader));

		*header = (RecordHeader){{name.data, (int) name.length}, {value.data, (int) value.length}};
		headers = lappend(headers, header);
	}
	return headers;
}

bool
topic_reader_has_ends(void)
{
	return reader.has_ends;
}

void
topic_reader_extend(void)
{
	Assert(reader.is_at_ends);
	reader.has_ends = reader.is_at_ends = false;
	publisher_read_on();
	publisher_send();
}

bool
topic_reader_lacks_old_records(int topic)
{
	Assert(topic >= 0 && topic < reader.topic_count);
	return (reader.flags[topic] & TOPIC_LACKS_OLD_RECORDS) != 0;
}

bool
topic_reader_has_several_partitions(int topic)
{
	Assert(topic >= 0 && topic < reader.topic_count);
	return (reader.flags[topic] & TOPIC_HAS_SEVERAL_PARTITIONS) != 0;
}

bool
topic_reader_has_skipped_records(int topic)
{
	Assert(topic >= 0 && topic < reader.topic_count);
	return (reader.flags[topic] & TOPIC_HAS_SKIPPED_RECORDS) != 0;
}

const char *
topic_reader_trouble(void)
{
	if (reader.failure != NULL)
		return reader.failure;
	if (publisher->failure.kind != 0)
		return publisher->failure_detail;
	if (publisher->gone)
		return "the publisher has exited";
	if (publisher->health == KAFKA_UNREACHABLE)
		return publisher->health_detail;
	return publisher->read_wait[0] != '\0' ? publisher->read_wait : "Kafka has not answered yet";
}

/* ---- The schema registry ---- */

/* Returns whether the registry has what was asked for. The answer is then in "publisher". */
static bool
ask_registry(FrameType request, Bytes question)
{
	Instant deadline = milliseconds_from_now(REGISTRY_TIMEOUT_MS);
	bool was_woken = false;

	if (!has_failed())
		publisher_request(request, question);
	while (!has_failed())
	{
		exchange_frames();
		if (publisher_has_answered() || has_failed())
			break;

		/* A late answer would be taken for that to the next question, so this is final. */
		if (milliseconds_until(deadline) == 0)
			reader.failure = "it does not answer";
		else if (wait_for_publisher(deadline))
		{
			ResetLatch(MyLatch);
			was_woken = true;
		}
		CHECK_FOR_INTERRUPTS();
	}
	if (was_woken)
		SetLatch(MyLatch);

	if (has_failed() || publisher->schema_answer.search == SCHEMA_UNANSWERED)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE), errreason(REASON_REGISTRY_UNAVAILABLE),
				errmsg("could not look a schema up in the schema registry: %s",
					   has_failed() ? topic_reader_trouble() : publisher->schema_detail));
	return publisher->schema_answer.search == SCHEMA_FOUND;
}

static const KnownSchema *
remember(List **answers, int32 id, Bytes text)
{
	MemoryContext previous = MemoryContextSwitchTo(reader.context);
	KnownSchema *known = palloc(sizeof(KnownSchema));

	*known = (KnownSchema){id, text};
	if (text.data != NULL)
		known->text.data = memcpy(palloc0(text.length + 1), text.data, text.length);
	*answers = lappend(*answers, known);
	MemoryContextSwitchTo(previous);
	return known;
}

const char *
topic_reader_schema_of(int32 id)
{
	Bytes schema = BYTES_NULL;
	ListCell *cell;

	foreach (cell, reader.schemas_by_id)
	{
		const KnownSchema *known = lfirst(cell);

		if (known->id == id)
			return known->text.data;
	}
	if (reader.has_registry && id >= 0 &&
		ask_registry(FRAME_FIND_SCHEMA, (Bytes){(const char *) &id, sizeof(id)}))
		schema = bytes_of(publisher->schema_frame->payload + sizeof(SchemaFoundFrame));
	return remember(&reader.schemas_by_id, id, schema)->text.data;
}

int32
topic_reader_id_of(Bytes definition)
{
	StringInfoData question;
	int32 id = -1;
	ListCell *cell;

	foreach (cell, reader.ids_by_definition)
	{
		const KnownSchema *known = lfirst(cell);

		if (bytes_equal(known->text, definition))
			return known->id;
	}

	/* A definition starts with its subject, so this puts the prefix before that. */
	initStringInfo(&question);
	if (!has_failed())
		appendStringInfoString(&question, publisher_add_shadow_prefix(""));
	appendBinaryStringInfo(&question, definition.data, definition.length);
	if (reader.has_registry &&
		ask_registry(FRAME_FIND_SCHEMA_ID, (Bytes){question.data, question.len}))
		id = publisher->schema_answer.id;
	pfree(question.data);
	return remember(&reader.ids_by_definition, id, definition)->id;
}
