/*
 * opening.h
 *		Keeps a partition's first record from being overtaken.
 */
#ifndef PUBLISHER_OPENING_H
#define PUBLISHER_OPENING_H

#include "protocol/record_layout.h"
#include "publisher/channel.h"

typedef struct TopicOpenings TopicOpenings;

extern TopicOpenings *opening_create(int partitions);

/* The partitioner for admitted records with a key. Takes how many partitions librdkafka knows. */
extern int32_t opening_partition(TopicOpenings *topic, const void *key, size_t key_length,
								 int32_t listed);

/* Whether the record may be produced now. If so it must be, for it counts as in flight. */
extern bool opening_admit(TopicOpenings *topic, const FramedRecord *record);

/* Keeps the place of a record that was not admitted. Its frame must stay until it is released. */
extern void opening_defer(TopicOpenings *topic, Frame *frame, const FramedRecord *record);

/* Only for a record that Kafka has: nothing may follow one that has failed. */
extern void opening_note_delivery(TopicOpenings *topic);

/* Admits the next deferred record whose turn has come, and returns its frame. NULL if none has. */
extern Frame *opening_release(FramedRecord *record);

/* Whether any record waits for its turn. */
extern bool opening_is_awaited(void);

#endif
