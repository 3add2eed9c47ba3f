/*
 * read_back.c
 *		Reads topics back to fixed ends, for a comparison with their tables or for cdc_tail().
 *
 * An end is a high watermark. A partition has reached it only when the consumer is given a record
 * at or after the last offset, or is told that the committed records stop no earlier than the end.
 * So an open Kafka transaction is waited for, and no timeout ever counts as an end.
 *
 * A topic can be deleted or cut while we read it. We therefore survey the topics again whenever
 * nothing comes, and once more before we say that the ends are reached. Having lost records in the
 * middle of a partition, we fail.
 *
 * Nothing here waits for long. The main loop calls read_back_continue() for one step at a time.
 */
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "protocol/stored_record.h"
#include "publisher/client.h"
#include "publisher/clock.h"
#include "publisher/delivery.h"
#include "publisher/fetcher.h"
#include "publisher/read_back.h"

#define FRAME_TARGET (READ_AHEAD_BYTES / 4)
#define SURVEY_AGAIN_MS 100
#define STALL_MS 1000

/* The pipeline's own publisher, and the application, come first. */
#define NICENESS 10

typedef struct ReadTopic
{
	const char *name;
	rd_kafka_topic_t *surveyed; /* the surveyor's handle */
	rd_kafka_topic_t *fetched;	/* the fetcher's */
	int partition_count;		/* as of the ends */
	int listed_count;			/* as of the last survey, in which its partitions begin at */
	int listed_at;
	struct ReadPartition *partitions;
} ReadTopic;

typedef struct ReadPartition
{
	ReadTopic *topic;
	int32_t id;
	int64_t start; /* an offset, or RD_KAFKA_OFFSET_BEGINNING */
	int64_t end;
} ReadPartition;

typedef enum ReadStep
{
	STEP_FIX_ENDS,
	STEP_READ,
	STEP_AWAIT_REQUEST,
} ReadStep;

static struct
{
	ReadStep step;
	bool is_extended;
	int64_t last_offsets; /* as in FRAME_READ_TOPICS */
	int topic_count;
	ReadTopic *topics;
	char *flags; /* the TopicFlags of each topic */

	/* The partitions that are being fetched, and the next to join them. */
	const ReadPartition *active[FETCHER_MAX_PARTITIONS];
	int active_count;
	int next_topic;
	int next_partition;
	int64_t stalled_at; /* when a silence is long enough for another survey */

	uint64_t outstanding_bytes; /* sent, and not yet taken */
	size_t frame_length;
	char frame[FRAME_TARGET];
} reading;

static _Noreturn void
fail_as_denied(const char *topic)
{
	fail(FAILURE_READ_DENIED,
		 "Kafka does not allow reading topic \"%s\": grant the pipeline's Kafka user the Read "
		 "operation on it",
		 topic);
}

/* Acts on FRAME_READ_TOPICS. */
void
read_back_start(const Frame *frame)
{
	Span rest = frame_unpack(frame, &reading.last_offsets, sizeof(reading.last_offsets));
	int buffer_size = READ_AHEAD_BYTES;

	AssertStage(STAGE_CONFIGURED);
	publisher.stage = STAGE_READING;

	/* On Linux this applies to the calling thread, and to those that the clients start after it. */
	(void) setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
	(void) setsockopt(PUBLISHER_SOCKET, SOL_SOCKET, SO_SNDBUF, &buffer_size, sizeof(buffer_size));
	fetcher_start();

	while (rest.length > 0)
	{
		const char *name = must_allocate(strdup(text_read(&rest)));
		ReadTopic topic = {.name = name,
						   .surveyed = rd_kafka_topic_new(client_surveyor(), name, NULL),
						   .fetched = fetcher_open_topic(name)};

		if (topic.surveyed == NULL || topic.fetched == NULL)
			fail(FAILURE_KAFKA, "could not open topic \"%s\"", name);
		reading.topics =
			must_allocate(realloc(reading.topics, (reading.topic_count + 1) * sizeof(ReadTopic)));
		reading.topics[reading.topic_count++] = topic;
	}
	reading.flags = must_allocate(calloc(reading.topic_count + 1, 1));
}

/* Acts on FRAME_READ_ON. */
void
read_back_extend(void)
{
	Assert(reading.step == STEP_AWAIT_REQUEST);
	reading.is_extended = true;
	reading.step = STEP_FIX_ENDS;
}

/* Acts on FRAME_RECORDS_TAKEN. */
void
read_back_note_taken(const Frame *frame)
{
	uint64_t length;

	(void) frame_unpack(frame, &length, sizeof(length));
	Assert(length <= reading.outstanding_bytes);
	reading.outstanding_bytes -= length;
}

/* ---- Surveys ---- */

static _Noreturn void
fail_as_deleted(const ReadTopic *topic)
{
	fail(FAILURE_KAFKA, "topic \"%s\" was deleted, or lost records, while it was being read",
		 topic->name);
}

/* Adds the partitions that the topics have now to a list. Returns false if Kafka has not said. */
static bool
list_partitions(rd_kafka_topic_partition_list_t *list)
{
	for (ReadTopic *topic = reading.topics; topic < reading.topics + reading.topic_count; topic++)
	{
		TopicAnswer answer;
		TopicOutcome outcome = client_look_up_topic(client_surveyor(), topic->surveyed, &answer);

		if (outcome == TOPIC_FORBIDDEN && answer.error != RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION)
			fail_as_denied(topic->name);
		if (outcome == TOPIC_RETRY)
		{
			channel_send_text(FRAME_READ_WAIT, NULL, 0,
							  "Kafka is not answering about topic \"%s\": %s", topic->name,
							  answer.text);
			return false;
		}
		topic->listed_at = list->cnt;
		topic->listed_count = outcome == TOPIC_OK ? answer.partitions : 0;
		if (topic->listed_count < topic->partition_count)
			fail_as_deleted(topic);
		for (int i = 0; i < topic->listed_count; i++)
			(void) rd_kafka_topic_partition_list_add(list, topic->name, i);
		delivery_wait(0, false);
	}
	return true;
}

static bool
list_offsets(rd_kafka_topic_partition_list_t *list, int64_t which)
{
	if (client_list_offsets(client_surveyor(), list, which, REQUEST_TIMEOUT_MS))
		return true;
	channel_send_text(FRAME_READ_WAIT, NULL, 0, "the leader of a partition is not answering");
	return false;
}

/* Takes a topic's new ends. Each partition is to be read from its previous one. */
static void
move_ends(ReadTopic *topic, const rd_kafka_topic_partition_t *beginnings,
		  const rd_kafka_topic_partition_t *ends)
{
	topic->partitions = must_allocate(
		realloc(topic->partitions, (topic->listed_count + 1) * sizeof(ReadPartition)));
	for (int i = 0; i < topic->listed_count; i++)
	{
		int64_t start = i < topic->partition_count ? topic->partitions[i].end : 0;

		/* Retention may move a beginning before the partition's turn comes. */
		if (!reading.is_extended && ends[i].offset > 0)
			start = RD_KAFKA_OFFSET_BEGINNING;
		if (start == RD_KAFKA_OFFSET_BEGINNING && reading.last_offsets != READ_WHOLE_TOPICS &&
			ends[i].offset - reading.last_offsets > beginnings[i].offset)
		{
			start = ends[i].offset - reading.last_offsets;
			reading.flags[topic - reading.topics] |= TOPIC_HAS_SKIPPED_RECORDS;
		}
		topic->partitions[i] = (ReadPartition){topic, i, start, ends[i].offset};
	}
	topic->partition_count = topic->listed_count;
}

/*
 * Finds where the partitions begin and end, and fails if one ends earlier than it did. Returns
 * false if Kafka has not answered for all of them.
 */
static bool
survey(bool moves_ends)
{
	rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(0);
	bool is_answered = list_partitions(list) && list_offsets(list, RD_KAFKA_OFFSET_BEGINNING);
	rd_kafka_topic_partition_list_t *beginnings = rd_kafka_topic_partition_list_copy(list);

	for (int t = 0; t < reading.topic_count && is_answered; t++)
		for (int i = 0; i < reading.topics[t].listed_count; i++)
			if (list->elems[reading.topics[t].listed_at + i].offset > 0)
				reading.flags[t] |= TOPIC_LACKS_OLD_RECORDS;

	is_answered = is_answered && list_offsets(list, RD_KAFKA_OFFSET_END);
	for (int t = 0; t < reading.topic_count && is_answered; t++)
	{
		ReadTopic *topic = &reading.topics[t];

		for (int i = 0; i < topic->partition_count; i++)
			if (list->elems[topic->listed_at + i].offset < topic->partitions[i].end)
				fail_as_deleted(topic);
		if (topic->listed_count > 1)
			reading.flags[t] |= TOPIC_HAS_SEVERAL_PARTITIONS;
		if (moves_ends && topic->listed_count > 0)
			move_ends(topic, &beginnings->elems[topic->listed_at], &list->elems[topic->listed_at]);
	}
	rd_kafka_topic_partition_list_destroy(beginnings);
	rd_kafka_topic_partition_list_destroy(list);
	reading.stalled_at = now_ms() + STALL_MS;
	return is_answered;
}

/* ---- Records ---- */

/* A record, as stored_record.h lays it out. */
typedef struct RecordParts
{
	Span prefix;
	Span key;
	Span value;
	Span headers;
} RecordParts;

static inline size_t
length_of(RecordParts record)
{
	return record.prefix.length + record.key.length + record.value.length + record.headers.length;
}

/* Sends the records that have gathered, and after them one more, unless that is all zeros. */
static void
send_records(RecordParts last)
{
	const Span parts[] = {
		{reading.frame, reading.frame_length}, last.prefix, last.key, last.value, last.headers};
	size_t length = reading.frame_length + length_of(last);

	if (length > 0)
		channel_send_parts(FRAME_STORED_RECORDS, parts, MAX_FRAME_PARTS);
	reading.outstanding_bytes += length;
	reading.frame_length = 0;
}

static inline void
gather(Span part)
{
	if (part.data != NULL)
		memcpy(reading.frame + reading.frame_length, part.data, part.length);
	reading.frame_length += part.length;
}

/* The result is valid until the next call. */
static Span
pack_headers(const rd_kafka_message_t *message)
{
	static char *packed = NULL;
	rd_kafka_headers_t *headers;
	size_t length = 0;
	const char *name;
	const void *value;
	size_t size;

	if (rd_kafka_message_headers(message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR)
		return (Span){0};
	for (size_t i = 0;
		 rd_kafka_header_get_all(headers, i, &name, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR;
		 i++)
	{
		RecordHeaderPrefix prefix = {(int32_t) strlen(name), value ? (int32_t) size : FRAME_NULL};
		char *next;

		packed =
			must_allocate(realloc(packed, length + sizeof(prefix) + prefix.name_length + size));
		next = mempcpy(mempcpy(packed + length, &prefix, sizeof(prefix)), name, prefix.name_length);
		if (value != NULL)
			next = mempcpy(next, value, size);
		length = next - packed;
	}
	return (Span){packed, length};
}

/* Returns whether the record has filled a frame, which has then been sent. */
static bool
pass_on(const ReadPartition *partition, const rd_kafka_message_t *message)
{
	Span headers = reading.last_offsets != READ_WHOLE_TOPICS ? pack_headers(message) : (Span){0};
	StoredPrefix fields = {message->offset,
						   rd_kafka_message_timestamp(message, NULL),
						   (uint32_t) (partition->topic - reading.topics),
						   partition->id,
						   message->key ? (int32_t) message->key_len : FRAME_NULL,
						   message->payload ? (int32_t) message->len : FRAME_NULL,
						   (int32_t) headers.length,
						   0};
	RecordParts record = {{(const char *) &fields, sizeof(fields)},
						  {message->key, message->key_len},
						  {message->payload, message->len},
						  headers};

	if (reading.frame_length + length_of(record) > FRAME_TARGET)
	{
		send_records(record);
		return true;
	}
	gather(record.prefix);
	gather(record.key);
	gather(record.value);
	gather(record.headers);
	return false;
}

/* Starts on further partitions, as far as the fetcher has room. */
static void
activate_partitions(void)
{
	while (reading.next_topic < reading.topic_count && fetcher_has_room())
	{
		const ReadTopic *topic = &reading.topics[reading.next_topic];
		const ReadPartition *partition;

		if (reading.next_partition == topic->partition_count)
		{
			reading.next_topic++;
			reading.next_partition = 0;
			continue;
		}
		partition = &topic->partitions[reading.next_partition++];
		if (partition->start == partition->end)
			continue;
		fetcher_add(topic->fetched, partition->id, partition->start);
		reading.active[reading.active_count++] = partition;
	}
}

/* Acts on a message that is no record. Returns the offset that its partition has been read to. */
static int64_t
read_event(const ReadPartition *partition, const rd_kafka_message_t *message)
{
	const char *name = partition->topic->name;

	if (message->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
		fail_as_denied(name);
	if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET)
		fail_as_deleted(partition->topic);
	if (message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)
		fail(FAILURE_KAFKA, "could not read topic \"%s\": %s", name,
			 rd_kafka_err2str(message->err));
	if (message->offset < partition->end)
		channel_send_text(FRAME_READ_WAIT, NULL, 0,
						  "a Kafka transaction is open in partition %d of topic \"%s\"",
						  partition->id, name);
	return message->offset;
}

/* Acts on one message. Returns whether a frame has been sent. */
static bool
take_message(const rd_kafka_message_t *message)
{
	const ReadPartition *partition;
	bool has_sent = false;
	int64_t reached = message->offset + 1;
	int place = 0;

	while (place < reading.active_count && (reading.active[place]->id != message->partition ||
											reading.active[place]->topic->fetched != message->rkt))
		place++;
	if (place == reading.active_count)
		return false;
	partition = reading.active[place];

	if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		send_records((RecordParts){0});
		reached = read_event(partition, message);
	}
	else if (message->offset < partition->end)
		has_sent = pass_on(partition, message);

	if (reached >= partition->end)
	{
		fetcher_remove(partition->topic->fetched, partition->id);
		reading.active[place] = reading.active[--reading.active_count];
		activate_partitions();
	}
	return has_sent;
}

/* Sends up to a frame of records. Returns false if the fetcher has no more for now. */
static bool
read_records(void)
{
	rd_kafka_message_t *message;
	bool has_sent = false;
	bool has_any = false;

	while (!has_sent && (message = fetcher_next()) != NULL)
	{
		has_sent = take_message(message);
		has_any = true;
		rd_kafka_message_destroy(message);
	}
	send_records((RecordParts){0});
	if (has_any)
		reading.stalled_at = now_ms() + STALL_MS;
	return has_sent;
}

/* Takes the next step. Returns for how many milliseconds to sleep, unless something happens. */
int
read_back_continue(void)
{
	if (reading.step == STEP_FIX_ENDS)
	{
		if (!survey(true))
			return SURVEY_AGAIN_MS;
		channel_send(FRAME_ENDS_FIXED, reading.flags, reading.topic_count);
		reading.step = STEP_READ;
		reading.next_topic = reading.next_partition = 0;
		activate_partitions();
	}
	if (reading.step != STEP_READ || reading.outstanding_bytes >= READ_AHEAD_BYTES)
		return STALL_MS;
	if (read_records())
		return 0;

	if (reading.active_count > 0)
	{
		if (now_ms() >= reading.stalled_at)
			(void) survey(false);
		return STALL_MS;
	}
	if (!survey(false))
		return SURVEY_AGAIN_MS;
	channel_send(FRAME_ENDS_REACHED, reading.flags, reading.topic_count);
	reading.step = STEP_AWAIT_REQUEST;
	return STALL_MS;
}
