/*
 * rejection.h
 *		What is known of a record that Kafka will not take.
 */
#ifndef OUTBOX_CDC_REJECTION_H
#define OUTBOX_CDC_REJECTION_H

#include "protocol/position.h"

#define REJECTION_TOPIC_SIZE 256

typedef enum RejectionCause
{
	REJECTION_CLIENT_LIMIT = 1,
	REJECTION_TOPIC_LIMIT,
	REJECTION_TOPIC, /* is forbidden, or has a name that Kafka cannot give */
	REJECTION_PARTITION,
	REJECTION_NULL_KEY,
	REJECTION_OTHER,
} RejectionCause;

typedef struct Rejection
{
	uint32_t cause;
	uint32_t table; /* or 0 */
	EventPosition event;
	int64_t partition;
	uint64_t size;	/* of the key, the value and the headers */
	uint64_t limit; /* if the size is the cause and the limit is known, otherwise 0 */

	/* Then earlier records of other partitions may not have been delivered. */
	uint64_t was_sent;

	/*
	 * A broker refuses a whole batch and does not say for which record. Unless this is 0 the record
	 * may be innocent, and a batch.size of this much will show more.
	 */
	uint64_t smaller_batch;
	char topic[REJECTION_TOPIC_SIZE];
} Rejection;

#endif
