/*
 * rejection.h
 *		What is known of a record that Kafka will not take.
 */
#ifndef OUTBOX_CDC_REJECTION_H
#define OUTBOX_CDC_REJECTION_H

#include "protocol/position.h"

#define REJECTION_TOPIC_SIZE 256
#define REJECTION_KEY_SIZE 1024
#define REJECTION_ID_SIZE 128

/* The header in which an outbox's event has the id of its row. */
#define OUTBOX_ID_HEADER "id"

typedef enum RejectionCause
{
	REJECTION_CLIENT_LIMIT = 1, /* the record exceeds kafka.message.max.bytes */
	REJECTION_TOPIC_LIMIT,		/* its batch exceeds the topic's max.message.bytes */
	REJECTION_TOPIC,			/* the topic is forbidden, or its name is not valid */
	REJECTION_PARTITION,		/* the record names a partition that the topic lacks */
	REJECTION_NULL_KEY,			/* it is invalid and has no key, as in a compacted topic */
	REJECTION_OTHER,
} RejectionCause;

/* The payload of FRAME_REJECTION. */
typedef struct Rejection
{
	uint32_t cause; /* 0 if the failure is not the record's fault */
	uint32_t table; /* or 0 */
	EventPosition event;
	int64_t partition;
	uint64_t size;	/* of the key, the value and the headers */
	uint64_t limit; /* if the size is the cause and the limit is known, otherwise 0 */

	/* The topic's max.message.bytes, whichever limit is the cause. It is 0 if unknown. */
	uint64_t topic_limit;

	/* If the record was sent to a broker, earlier ones of other partitions may be undelivered. */
	uint64_t was_sent;

	/*
	 * A broker rejects a whole batch and does not say for which record. Unless this is 0, the
	 * record may be innocent, and the worker should try again with this much as its batch.size.
	 */
	uint64_t smaller_batch;

	/* If the registry has rejected a schema, this is its handle, and all else is 0. */
	uint64_t schema;
	char topic[REJECTION_TOPIC_SIZE];

	/* What names the record's row, which no log may show. A length is 0 if they do not fit. */
	uint32_t key_length;
	uint32_t id_length;
	char key[REJECTION_KEY_SIZE];
	char id[REJECTION_ID_SIZE]; /* the value of OUTBOX_ID_HEADER */
} Rejection;

#endif
