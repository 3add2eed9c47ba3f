/*
 * link.c
 *		Frames records for the publisher, and reads its replies.
 *
 * Sending and receiving raise no errors, because a worker that is exiting uses them too.
 */
#include "postgres.h"

#include <sys/socket.h>

#include "lib/stringinfo.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "stream/child.h"
#include "stream/link.h"
#include "stream/self.h"

#define NO_FRAME (-1)
#define TOPIC_KEY_SIZE 256
#define REPLY_BUFFER_SIZE 16384

/* A buffer that one large record has grown past this is given back. */
#define OUTPUT_KEEP_LIMIT (1024 * 1024)

typedef struct DeclaredTopic
{
	char name[TOPIC_KEY_SIZE];
	uint32 handle;
} DeclaredTopic;

PublisherState publisher = {.socket = PGINVALID_SOCKET};

static StringInfoData output;	  /* its cursor is at the first unsent byte */
static int open_frame = NO_FRAME; /* where a frame of records that may still grow starts */
static HTAB *topics;
static uint64 records_put = 0;
static uint64 records_delivered = 0;
static bool records_await_barrier = false;
static XLogRecPtr last_barrier = InvalidXLogRecPtr;

static void
allocate_output(void)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

	initStringInfo(&output);
	MemoryContextSwitchTo(previous);
}

static inline char *
copy_to(char *destination, const void *source, size_t size)
{
	if (size > 0)
		memcpy(destination, source, size);
	return destination + size;
}

/* Extends the output at once, so that an error cannot leave half a frame in it. */
static inline char *
claim_output(size_t size)
{
	enlargeStringInfo(&output, (int) size);
	output.len += (int) size;
	return output.data + output.len - size;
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

static void
put_frame(FrameType type, const void *fixed, size_t size, const char *tail, size_t tail_size)
{
	FrameHeader header = {type, size + tail_size};
	char *next;

	close_records_frame();
	next = claim_output(sizeof(header) + header.length);
	next = copy_to(next, &header, sizeof(header));
	next = copy_to(next, fixed, size);
	copy_to(next, tail, tail_size);
}

void
link_open(const Options *options)
{
	ConfigureFrame configuration = {PROTOCOL_VERSION, options->max_queue_bytes};
	HASHCTL layout = {.keysize = TOPIC_KEY_SIZE, .entrysize = sizeof(DeclaredTopic)};
	StringInfoData properties;
	ListCell *cell;

	initStringInfo(&properties);
	foreach (cell, options->kafka)
	{
		const Setting *property = lfirst(cell);

		appendBinaryStringInfo(&properties, property->name, (int) strlen(property->name) + 1);
		appendBinaryStringInfo(&properties, property->value, (int) strlen(property->value) + 1);
	}

	allocate_output();
	topics = hash_create("outbox_cdc topics", 64, &layout, HASH_ELEM | HASH_STRINGS);
	put_frame(FRAME_CONFIGURE, &configuration, sizeof(configuration), properties.data,
			  properties.len);
	publisher.socket = child_spawn();
	publisher.last_heard = GetCurrentTimestamp();
	link_send();
}

static uint32
declare_topic(const Topic *topic)
{
	bool found;
	DeclaredTopic *declared = hash_search(topics, topic->name, HASH_ENTER, &found);

	if (!found)
	{
		TopicFrame shape = {topic->partitions, topic->replicas};

		declared->handle = (uint32) hash_get_num_entries(topics);
		put_frame(FRAME_TOPIC, &shape, sizeof(shape), topic->name, strlen(topic->name));
	}
	return declared->handle;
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
	publisher.failure = (FailureFrame){FAILURE_TOO_LARGE, {record->commit_lsn, record->ordinal}};
	snprintf(publisher.failure_detail, LINK_TEXT_SIZE,
			 "a record of %zu bytes for topic \"%s\" exceeds the limit of %d", size,
			 record->topic->name, RECORD_MAX_SIZE);
}

bool
link_put_record(const Record *record)
{
	size_t size = framed_size(record);
	size_t frame_header_size;
	RecordPrefix prefix;
	char *next;

	if (unlikely(size > RECORD_MAX_SIZE))
	{
		refuse_huge_record(record, size);
		return false;
	}
	if (unlikely(record->topic->sink_handle == 0))
		record->topic->sink_handle = declare_topic(record->topic);

	frame_header_size = open_frame == NO_FRAME ? sizeof(FrameHeader) : 0;
	next = claim_output(frame_header_size + size);
	if (open_frame == NO_FRAME)
		open_frame = (int) (next - output.data);

	prefix = (RecordPrefix){{record->commit_lsn, record->ordinal},
							record->topic->sink_handle,
							framed_length(record->key),
							framed_length(record->value),
							record->header_count};
	next = copy_to(next + frame_header_size, &prefix, sizeof(prefix));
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

bool
link_is_drained(void)
{
	return records_delivered == records_put;
}

void
link_put_barrier(XLogRecPtr lsn)
{
	BarrierFrame barrier = {lsn};

	/* WAL that yields no records needs no round trip, and so no publisher or Kafka. */
	if (link_is_drained())
		publisher.delivered = Max(publisher.delivered, lsn);
	else if (records_await_barrier && lsn > last_barrier)
	{
		put_frame(FRAME_BARRIER, &barrier, sizeof(barrier), NULL, 0);
		last_barrier = lsn;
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

	resetStringInfo(&output);
	if (output.maxlen > OUTPUT_KEEP_LIMIT)
	{
		pfree(output.data);
		allocate_output();
	}
}

/* Brokers' words may be in any encoding, and ours go into the catalog. */
static void
copy_as_ascii(char *destination, const char *text, size_t length)
{
	length = Min(length, LINK_TEXT_SIZE - 1);
	for (size_t i = 0; i < length; i++)
		destination[i] = (char) (text[i] >= ' ' && text[i] <= '~' ? text[i] : '?');
	destination[length] = '\0';
}

/* The text may be NULL, for a frame that has no tail. */
static bool
unpack(const FrameHeader *header, const char *payload, void *fixed, size_t size, char *text)
{
	if (header->length < size)
		return false;
	copy_to(fixed, payload, size);
	if (text != NULL)
		copy_as_ascii(text, payload + size, header->length - size);
	return true;
}

static void
note_delivery(const DeliveredFrame *delivered)
{
	records_delivered += delivered->records;
	publisher.delivered = Max(publisher.delivered, delivered->barrier.lsn);
	pg_atomic_fetch_add_u64(&self->events_published, (int64) delivered->records);
	pg_atomic_fetch_add_u64(&self->bytes_published, (int64) delivered->bytes);
}

/* Returns false if the frame is malformed. */
static bool
act_on_reply(const FrameHeader *header, const char *payload)
{
	DeliveredFrame delivered;
	HealthFrame health;
	char line[LINK_TEXT_SIZE];

	switch (header->type)
	{
		case FRAME_DELIVERED:
			if (!unpack(header, payload, &delivered, sizeof(delivered), NULL))
				return false;
			note_delivery(&delivered);
			return true;
		case FRAME_HEALTH:
			if (!unpack(header, payload, &health, sizeof(health), publisher.health_detail))
				return false;
			publisher.health = health.reachable ? KAFKA_REACHABLE : KAFKA_UNREACHABLE;
			return true;
		case FRAME_FAILURE:
			return unpack(header, payload, &publisher.failure, sizeof(FailureFrame),
						  publisher.failure_detail);
		case FRAME_LOG:
			copy_as_ascii(line, payload, header->length);
			ereport(LOG, errmsg("pipeline \"%s\": librdkafka: %s", NameStr(self->name), line),
					errhidestmt(true), errhidecontext(true));
			return true;
		default:
			return false;
	}
}

/* Returns how much of the buffer was whole frames. */
static size_t
act_on_replies(const char *buffer, size_t filled)
{
	size_t used = 0;
	FrameHeader header;

	while (filled - used >= sizeof(header) && !publisher.gone)
	{
		memcpy(&header, buffer + used, sizeof(header));
		if (header.length > REPLY_BUFFER_SIZE - sizeof(header))
			publisher.gone = true;
		else if (header.length > filled - used - sizeof(header))
			break;
		else
		{
			publisher.gone = !act_on_reply(&header, buffer + used + sizeof(header));
			used += sizeof(header) + header.length;
		}
	}
	return used;
}

void
link_receive(void)
{
	static char buffer[REPLY_BUFFER_SIZE];
	static size_t filled = 0;

	while (!publisher.gone)
	{
		size_t room = sizeof(buffer) - filled;
		ssize_t received = recv(publisher.socket, buffer + filled, room, 0);
		size_t used;

		if (received <= 0)
		{
			publisher.gone = received == 0 || (errno != EAGAIN && errno != EINTR);
			return;
		}
		publisher.last_heard = GetCurrentTimestamp();
		filled += received;
		used = act_on_replies(buffer, filled);
		filled -= used;
		memmove(buffer, buffer + used, filled);
		if ((size_t) received < room)
			return;
	}
}
