/*
 * opening.c
 *		Keeps a partition's first record from being overtaken.
 *
 * A broker turns down whatever follows a batch that it has refused, by the gap in the producer's
 * sequence. But it takes any sequence number from a producer that it has no record of in that
 * partition. So a partition's second record waits until Kafka has the first, and the rest of its
 * topic waits behind it. Other topics go on. Records without a key have no order to keep, and their
 * partition cannot be foreseen: delivery.c notices an overtaking, and they are sent again.
 *
 * librdkafka may learn at any moment that a topic has gained partitions. So that a key's partition
 * is always the one foreseen, the partitioner is ours, and changes over only between two rounds.
 */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <librdkafka/rdkafka.h>

#include "publisher/clock.h"
#include "publisher/opening.h"

/* Brokers forget a producer that has been quiet in a partition, by default after a day. */
#define TRUST_MS (10 * 60 * 1000)
#define RECORDS_PER_CLOCK_READING 4096

/* A record may name any partition. No topic has this many. */
#define MOST_PARTITIONS 1000000

/* A topic's round ends whenever none of its records is in flight. */
typedef uint64_t Round;

typedef struct DeferredRecord
{
	struct DeferredRecord *next;
	Frame *frame;
	Span framed;
} DeferredRecord;

struct TopicOpenings
{
	uint64_t in_flight;
	Round this_round;
	Round oldest_trusted;
	int64_t forget_at;
	uint32_t records;

	DeferredRecord *oldest_deferred;
	DeferredRecord *newest_deferred;
	struct TopicOpenings *next_ready;

	/* The partitioner runs on a thread of librdkafka's if the topic is unknown for a moment. */
	atomic_int partitions;		  /* that keys are spread over */
	atomic_int listed_partitions; /* that librdkafka was last seen to know of */

	Round *first_sent; /* for each partition */
	int first_sent_count;
};

/* Those whose round has ended with records deferred. */
static TopicOpenings *ready_topics = NULL;

static uint64_t deferred_count = 0;

/* Whether the record that was admitted last began a round. Other threads see false. */
static _Thread_local bool began_round = false;

TopicOpenings *
opening_create(int partitions)
{
	TopicOpenings *topic = must_allocate(calloc(1, sizeof(TopicOpenings)));

	topic->partitions = topic->listed_partitions = partitions;
	return topic;
}

int32_t
opening_partition(TopicOpenings *topic, const void *key, size_t key_length, int32_t listed)
{
	int32_t partitions = topic->partitions;

	if (listed != partitions)
	{
		/* Nothing more is admitted in this round, so its first record may go anywhere. */
		topic->listed_partitions = listed;
		if (began_round || listed < partitions || partitions == 0)
			partitions = listed;
	}
	return rd_kafka_msg_partitioner_murmur2(NULL, key, key_length, partitions, NULL, NULL);
}

static Round *
first_sent_to(TopicOpenings *topic, int partition)
{
	int count = topic->first_sent_count;

	if (partition >= count)
	{
		topic->first_sent_count = partition + 1;
		topic->first_sent =
			must_allocate(realloc(topic->first_sent, (partition + 1) * sizeof(Round)));
		memset(topic->first_sent + count, 0, (partition + 1 - count) * sizeof(Round));
	}
	return &topic->first_sent[partition];
}

/* Negative for a record that goes to any partition, and so has no order to keep. */
static int
partition_of(const FramedRecord *record, int partitions)
{
	if (record->prefix.partition != PARTITION_BY_KEY)
		return record->prefix.partition;
	if (partitions <= 1)
		return 0;
	if (record->key.data == NULL)
		return -1;
	return rd_kafka_msg_partitioner_murmur2(NULL, record->key.data, record->key.length, partitions,
											NULL, NULL);
}

static void
forget_if_due(TopicOpenings *topic)
{
	int64_t now = now_ms();

	if (now < topic->forget_at)
		return;
	topic->forget_at = now + TRUST_MS;
	topic->oldest_trusted = topic->this_round;
}

/* For the oldest of the topic's records that have not been produced. */
static bool
take_turn(TopicOpenings *topic, const FramedRecord *record)
{
	int partition;

	if (topic->listed_partitions != topic->partitions)
	{
		if (topic->in_flight > 0)
			return false;

		/* The record that revealed the change may not have gone where it was foreseen to. */
		topic->partitions = topic->listed_partitions;
		topic->forget_at = 0;
	}
	began_round = topic->in_flight == 0;
	if (began_round)
		topic->this_round++;
	if (began_round || ++topic->records % RECORDS_PER_CLOCK_READING == 0)
		forget_if_due(topic);

	partition = partition_of(record, topic->partitions);
	if (partition >= 0 && partition < MOST_PARTITIONS)
	{
		Round *first_sent = first_sent_to(topic, partition);

		if (*first_sent == topic->this_round)
			return false;
		if (*first_sent < topic->oldest_trusted)
			*first_sent = topic->this_round;
	}
	topic->in_flight++;
	return true;
}

bool
opening_admit(TopicOpenings *topic, const FramedRecord *record)
{
	return topic->oldest_deferred == NULL && take_turn(topic, record);
}

void
opening_defer(TopicOpenings *topic, Frame *frame, const FramedRecord *record)
{
	DeferredRecord *deferred = must_allocate(malloc(sizeof(DeferredRecord)));

	*deferred = (DeferredRecord){.frame = frame, .framed = record->framed};
	*(topic->oldest_deferred ? &topic->newest_deferred->next : &topic->oldest_deferred) = deferred;
	topic->newest_deferred = deferred;
	deferred_count++;
}

void
opening_note_delivery(TopicOpenings *topic)
{
	if (--topic->in_flight == 0 && topic->oldest_deferred != NULL)
	{
		topic->next_ready = ready_topics;
		ready_topics = topic;
	}
}

static Frame *
release_from(TopicOpenings *topic, FramedRecord *record)
{
	DeferredRecord *deferred = topic->oldest_deferred;
	Frame *frame;
	Span rest;

	if (deferred == NULL)
		return NULL;
	rest = deferred->framed;
	if (!record_read(&rest, record) || !take_turn(topic, record))
		return NULL;
	frame = deferred->frame;
	topic->oldest_deferred = deferred->next;
	deferred_count--;
	free(deferred);
	return frame;
}

Frame *
opening_release(FramedRecord *record)
{
	Frame *frame = NULL;

	while (ready_topics != NULL && (frame = release_from(ready_topics, record)) == NULL)
		ready_topics = ready_topics->next_ready;
	return frame;
}

bool
opening_is_awaited(void)
{
	return deferred_count > 0;
}
