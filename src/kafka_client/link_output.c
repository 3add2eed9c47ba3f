/*
 * link_output.c
 *		Opens the link, and frames what goes to the publisher.
 */
#include "postgres.h"

#include <sys/socket.h>
#include <unistd.h>

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "kafka_client/publisher_conn.h"
#include "kafka_client/publisher_process.h"

#define NO_FRAME (-1)

/* A buffer that one large record has grown past this is given back. */
#define OUTPUT_KEEP_LIMIT (4 * 1024 * 1024)

PublisherState publisher = {.socket = PGINVALID_SOCKET};

static StringInfoData output; /* its cursor is at the first unsent byte */
static int open_frame;		  /* where a frame of records that may still grow starts */
static bool holding;
static StringInfoData held_declarations; /* frames */
static StringInfoData held_records;
static MemoryContext link_context;
static uint64 records_put;
static uint64 offsets_put;
static bool records_await_barrier;
static XLogRecPtr last_barrier;

static void
allocate(StringInfo buffer)
{
	MemoryContext previous = MemoryContextSwitchTo(link_context);

	initStringInfo(buffer);
	MemoryContextSwitchTo(previous);
}

static void
empty(StringInfo buffer)
{
	resetStringInfo(buffer);
	if (buffer->maxlen > OUTPUT_KEEP_LIMIT)
	{
		pfree(buffer->data);
		allocate(buffer);
	}
}

static inline char *
copy_to(char *destination, const void *source, size_t size)
{
	if (size > 0)
		memcpy(destination, source, size);
	return destination + size;
}

/* Extends the buffer at once, so that an error cannot leave half a frame in it. */
static inline char *
claim(StringInfo buffer, size_t size)
{
	enlargeStringInfo(buffer, (int) size);
	buffer->len += (int) size;
	return buffer->data + buffer->len - size;
}

static inline char *
claim_for_records(size_t size)
{
	char *start;

	if (holding)
		return claim(&held_records, size);
	if (open_frame != NO_FRAME)
		return claim(&output, size);
	start = claim(&output, sizeof(FrameHeader) + size);
	open_frame = (int) (start - output.data);
	return start + sizeof(FrameHeader);
}

static void
close_records_frame(void)
{
	if (open_frame != NO_FRAME)
	{
		FrameHeader header = {FRAME_RECORDS, output.len - open_frame - sizeof(FrameHeader)};

		memcpy(output.data + open_frame, &header, sizeof(header));
		open_frame = NO_FRAME;
	}
}

void
link_put_frame(FrameType type, const void *fixed, size_t size, const char *tail, size_t tail_size)
{
	FrameHeader header = {type, size + tail_size};
	bool is_held = holding && (type == FRAME_TOPIC || type == FRAME_SCHEMA);
	char *next;

	close_records_frame();
	next = claim(is_held ? &held_declarations : &output, sizeof(header) + header.length);
	next = copy_to(next, &header, sizeof(header));
	next = copy_to(next, fixed, size);
	copy_to(next, tail, tail_size);
}

void
link_hold(void)
{
	holding = true;
}

void
link_release(void)
{
	holding = false;
	if (held_declarations.len > 0)
	{
		close_records_frame();
		copy_to(claim(&output, held_declarations.len), held_declarations.data,
				held_declarations.len);
		empty(&held_declarations);
	}
	if (held_records.len > 0)
	{
		copy_to(claim_for_records(held_records.len), held_records.data, held_records.len);
		empty(&held_records);
	}
}

int
link_held_bytes(void)
{
	return held_records.len;
}

bool
link_holds_declaration(void)
{
	return held_declarations.len > 0;
}

void
link_open(const char *pipeline_name, const Options *options, const KafkaClient *client,
		  const char *transactional_id)
{
	ConfigureFrame configuration = {PROTOCOL_VERSION, options->max_queue_bytes,
									options->max_producers, PostmasterPid, PgStartTime};
	StringInfoData properties;
	ListCell *cell;

	initStringInfo(&properties);
	foreach (cell, client->properties)
	{
		const Setting *property = lfirst(cell);

		appendBinaryStringInfo(&properties, property->name, (int) strlen(property->name) + 1);
		appendBinaryStringInfo(&properties, property->value, (int) strlen(property->value) + 1);
	}

	publisher =
		(PublisherState){.name = pipeline_name, .options = options, .socket = PGINVALID_SOCKET};
	link_context = CurrentMemoryContext;
	publisher.transactional = transactional_id != NULL;
	if (publisher.transactional)
		strlcpy(configuration.transactional_id, transactional_id, TRANSACTIONAL_ID_SIZE);
	allocate(&output);
	allocate(&held_declarations);
	allocate(&held_records);
	holding = false;
	open_frame = NO_FRAME;
	link_start_topics();
	records_put = offsets_put = 0;
	records_await_barrier = false;
	last_barrier = InvalidXLogRecPtr;

	link_put_frame(FRAME_CONFIGURE, &configuration, sizeof(configuration), properties.data,
				   properties.len);
	link_put_registry(&options->registry);
	publisher.socket = child_spawn(pipeline_name, &publisher.pid);
	publisher.last_heard = instant_now();
	link_send();
}

void
link_close(void)
{
	(void) child_kill();
	if (publisher.socket != PGINVALID_SOCKET)
	{
		closesocket(publisher.socket);
		ReleaseExternalFD();
	}
	publisher.socket = PGINVALID_SOCKET;
}

void
link_put_roll_call(bool is_adoption)
{
	RollCallFrame call = {is_adoption};

	link_put_frame(FRAME_ROLL_CALL, &call, sizeof(call), NULL, 0);
}

void
link_put_offset(const StoredOffset *offset)
{
	link_put_frame(FRAME_WRITE_OFFSET, offset, sizeof(*offset), NULL, 0);
	offsets_put++;
	publisher.must_store_again = false;
}

bool
link_offset_is_stored(void)
{
	return publisher.offsets_stored == offsets_put;
}

static inline uint32
schema_handle(RecordSchema *schema)
{
	if (schema == NULL)
		return NO_SCHEMA;
	if (unlikely(schema->sink_handle == 0))
		schema->sink_handle = link_declare_schema(schema->definition);
	return schema->sink_handle;
}

static inline int32
framed_length(Bytes bytes)
{
	return bytes.data ? bytes.length : FRAME_NULL;
}

static size_t
framed_size(const Record *record)
{
	size_t size = sizeof(RecordPrefix) + record->key.length + record->value.length;

	for (int i = 0; i < record->header_count; i++)
		size += sizeof(RecordHeaderPrefix) + record->headers[i].name.length +
				record->headers[i].value.length;
	return size;
}

static void
refuse_huge_record(const Record *record, size_t size)
{
	publisher.failure = (FailureFrame){FAILURE_REFUSED};
	publisher.refusal = (Refusal){REFUSAL_CLIENT_LIMIT, record_table(record), record->event,
								  .size = size, .limit = RECORD_MAX_SIZE};
	strlcpy(publisher.refusal.topic, link_shadowed(record->topic->name), REFUSED_TOPIC_SIZE);
	snprintf(publisher.failure_detail, LINK_TEXT_SIZE,
			 "a record of %zu bytes for topic \"%s\" exceeds the limit of %d", size,
			 publisher.refusal.topic, RECORD_MAX_SIZE);
}

bool
link_put_record(const Record *record)
{
	size_t size = framed_size(record);
	RecordPrefix prefix;
	char *next;

	if (unlikely(size > RECORD_MAX_SIZE))
	{
		refuse_huge_record(record, size);
		return false;
	}
	if (unlikely(record->topic->sink_handle == 0))
		record->topic->sink_handle = link_declare_topic(record->topic);
	prefix = (RecordPrefix){record->event,
							record->timestamp,
							record->partition,
							record->topic->sink_handle,
							framed_length(record->key),
							framed_length(record->value),
							.header_count = record->header_count,
							.table = record_table(record)};
	prefix.key_schema = schema_handle(record->key_schema);
	prefix.value_schema = schema_handle(record->value_schema);

	next = copy_to(claim_for_records(size), &prefix, sizeof(prefix));
	next = copy_to(next, record->key.data, record->key.length);
	next = copy_to(next, record->value.data, record->value.length);
	for (int i = 0; i < record->header_count; i++)
	{
		const RecordHeader *header = &record->headers[i];
		RecordHeaderPrefix lengths = {header->name.length, framed_length(header->value)};

		next = copy_to(next, &lengths, sizeof(lengths));
		next = copy_to(next, header->name.data, header->name.length);
		next = copy_to(next, header->value.data, header->value.length);
	}
	records_put++;
	records_await_barrier = true;
	return true;
}

uint64
link_records_put(void)
{
	return records_put;
}

bool
link_is_drained(void)
{
	return publisher.records_delivered == records_put;
}

void
link_put_barrier(const WalPosition *position)
{
	if (publisher.transactional)
		return;

	/* WAL that yields no records needs no round trip. */
	if (link_is_drained())
	{
		if (position->lsn > publisher.delivered.lsn)
			publisher.delivered = *position;
	}
	else if (records_await_barrier && position->lsn > last_barrier)
	{
		link_put_frame(FRAME_BARRIER, position, sizeof(*position), NULL, 0);
		last_barrier = position->lsn;
		records_await_barrier = false;
	}
}

int
link_unsent_bytes(void)
{
	return output.len - output.cursor;
}

void
link_send(void)
{
	close_records_frame();
	while (link_unsent_bytes() > 0)
	{
		ssize_t sent = send(publisher.socket, output.data + output.cursor, link_unsent_bytes(), 0);

		/* If the publisher has gone, link_receive() finds out, after its last words. */
		if (sent < 0 && errno != EINTR)
			return;
		output.cursor += (int) Max(sent, 0);
	}
	empty(&output);
}
