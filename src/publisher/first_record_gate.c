/*
 * first_record_gate.c
 *		Keeps a partition's first record from being overtaken, under at_least_once.
 *
 * When a broker has rejected a batch, it also turns down the batches behind it, because they leave
 * a gap in the producer's sequence numbers. But it accepts any sequence number from a producer that
 * it has no record of in that partition. So a partition's second record must wait until Kafka has
 * the first. It is deferred here, and the rest of its topic is deferred behind it, while other
 * topics go on. A Kafka transaction needs no gate: whatever overtakes a record is aborted with it.
 *
 * We do not follow single records. A topic's records are sent in rounds instead: a round ends when
 * none of them is in flight. A partition whose first record went out in the current round is
 * closed, and one whose first record went out in an earlier round is open.
 *
 * That requires us to foresee each record's partition, and librdkafka may learn at any moment that
 * a topic has gained partitions. So the partitioner is ours, and it changes to the new count only
 * between two rounds. The partition of a record without a key cannot be foreseen, but such records
 * have no order to keep. delivery.c notices if one is overtaken, and they are sent again.
 */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "publisher/clock.h"
#include "publisher/first_record_gate.h"
#include "publisher/state.h"

/*
 * Brokers forget a producer that has been quiet in a partition, by default after a day. So every
 * so often we treat each partition's next record as its first again.
 */
#define TRUST_MS (10 * 60 * 1000)
#define RECORDS_PER_CLOCK_READING 4096

/* A record may name any partition. No topic has this many, so we keep nothing for those above. */
#define MOST_PARTITIONS 1000000

typedef uint64_t Round;

typedef struct DeferredRecord
{
	struct DeferredRecord *next;
	Frame *frame;
	Span framed;
} DeferredRecord;

struct FirstRecordGate
{
	uint64_t in_flight; /* records that have been admitted, and that Kafka does not have yet */
	Round this_round;

	/* For each partition, the round of its first record. One before oldest_trusted is ignored. */
	Round *first_sent;
	int first_sent_count;
	Round oldest_trusted;
	int64_t forget_at; /* when to move oldest_trusted */
	uint32_t records;  /* only to read the clock now and then in a long round */

	DeferredRecord *oldest_deferred;
	DeferredRecord *newest_deferred;
	struct FirstRecordGate *next_ready;

	/* The partitioner runs on a thread of librdkafka's if the topic is unknown for a moment. */
	atomic_int partitions;		  /* how many we spread keys over */
	atomic_int listed_partitions; /* how many librdkafka was last seen to know of */
};

/* The gates whose round has ended with records deferred. */
static FirstRecordGate *ready_gates = NULL;

/* The deferred records of all topics. */
static uint64_t deferred_count = 0;

/* Whether the record that was admitted last began a round. Other threads always see false. */
static _Thread_local bool began_round = false;

/* The partitioner. "listed" is how many partitions librdkafka knows the topic to have. */
static int32_t
choose_partition(const rd_kafka_topic_t *handle, const void *key, size_t key_length, int32_t listed,
				 void *topic, void *frame)
{
	FirstRecordGate *gate = ((Topic *) topic)->gate;
	int32_t partitions = gate->partitions;

	if (key == NULL)
		return rd_kafka_msg_partitioner_random(handle, key, key_length, listed, topic, frame);
	if (listed != partitions)
	{
		/*
		 * Once take_turn() sees the new count, it admits nothing more in this round. A record that
		 * began the round is therefore alone in it, and may go to its new partition at once.
		 */
		gate->listed_partitions = listed;
		if (began_round || listed < partitions || partitions == 0)
			partitions = listed;
	}
	return rd_kafka_msg_partitioner_murmur2(NULL, key, key_length, partitions, NULL, NULL);
}

/* Creates a gate, and installs our partitioner in the configuration of its topic. */
FirstRecordGate *
gate_create(rd_kafka_topic_conf_t *conf)
{
	rd_kafka_topic_conf_set_partitioner_cb(conf, choose_partition);
	return must_allocate(calloc(1, sizeof(FirstRecordGate)));
}

/* Says how many partitions the topic has, before its first record. */
void
gate_set_partitions(FirstRecordGate *gate, int partitions)
{
	Assert(gate->this_round == 0);
	gate->partitions = gate->listed_partitions = partitions;
}

/* Returns the partition's entry in first_sent, which grows as needed. */
static Round *
first_sent_to(FirstRecordGate *gate, int partition)
{
	int count = gate->first_sent_count;

	if (partition >= count)
	{
		gate->first_sent_count = partition + 1;
		gate->first_sent =
			must_allocate(realloc(gate->first_sent, (partition + 1) * sizeof(Round)));
		memset(gate->first_sent + count, 0, (partition + 1 - count) * sizeof(Round));
	}
	return &gate->first_sent[partition];
}

/* Foresees a record's partition. The result is negative if the record may go to any. */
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
forget_if_due(FirstRecordGate *gate)
{
	int64_t now = now_ms();

	if (now < gate->forget_at)
		return;
	gate->forget_at = now + TRUST_MS;
	gate->oldest_trusted = gate->this_round;
}

/*
 * Returns whether the record may be produced now, and if so counts it as in flight. It must be the
 * oldest of its topic's records that have not been produced.
 */
static bool
take_turn(FirstRecordGate *gate, const FramedRecord *record)
{
	int partition;

	if (gate->listed_partitions != gate->partitions)
	{
		if (gate->in_flight > 0)
			return false;

		/*
		 * The record that revealed the change may not have gone to the partition that we foresaw,
		 * so first_sent is no longer to be trusted.
		 */
		gate->partitions = gate->listed_partitions;
		gate->forget_at = 0;
	}
	began_round = gate->in_flight == 0;
	if (began_round)
		gate->this_round++;
	if (began_round || ++gate->records % RECORDS_PER_CLOCK_READING == 0)
		forget_if_due(gate);

	partition = partition_of(record, gate->partitions);
	if (partition >= 0 && partition < MOST_PARTITIONS)
	{
		Round *first_sent = first_sent_to(gate, partition);

		if (*first_sent == gate->this_round)
			return false;
		if (*first_sent < gate->oldest_trusted)
			*first_sent = gate->this_round;
	}
	gate->in_flight++;
	return true;
}

/* Returns whether a new record may be produced now. If so it must be, as it counts as in flight. */
bool
gate_admit(FirstRecordGate *gate, const FramedRecord *record)
{
	return gate->oldest_deferred == NULL && take_turn(gate, record);
}

/* Keeps the place of a record that was not admitted. Its frame must stay until it is released. */
void
gate_defer(FirstRecordGate *gate, Frame *frame, const FramedRecord *record)
{
	DeferredRecord *deferred = must_allocate(malloc(sizeof(DeferredRecord)));

	*deferred = (DeferredRecord){.frame = frame, .framed = record->framed};
	*(gate->oldest_deferred ? &gate->newest_deferred->next : &gate->oldest_deferred) = deferred;
	gate->newest_deferred = deferred;
	deferred_count++;
}

/*
 * Notes that Kafka has one of the topic's records. A record that has failed is never noted, so that
 * its round never ends and no deferred record can follow it.
 */
void
gate_note_delivery(FirstRecordGate *gate)
{
	if (--gate->in_flight == 0 && gate->oldest_deferred != NULL)
	{
		gate->next_ready = ready_gates;
		ready_gates = gate;
	}
}

/*
 * Admits a deferred record, of any topic, whose turn has come. Returns its frame, or NULL if there
 * is no such record. The caller must produce it.
 */
Frame *
gate_release(FramedRecord *record)
{
	for (; ready_gates != NULL; ready_gates = ready_gates->next_ready)
	{
		DeferredRecord *deferred = ready_gates->oldest_deferred;
		Frame *frame;
		Span rest;

		if (deferred == NULL)
			continue;
		rest = deferred->framed;
		if (!record_read(&rest, record) || !take_turn(ready_gates, record))
			continue;
		frame = deferred->frame;
		ready_gates->oldest_deferred = deferred->next;
		deferred_count--;
		free(deferred);
		return frame;
	}
	return NULL;
}

/* Returns whether any topic has a deferred record. */
bool
gate_has_deferred(void)
{
	return deferred_count > 0;
}
