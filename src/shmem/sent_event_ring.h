/*
 * sent_event_ring.h
 *		The layout of a pipeline's last outbox events in shared memory. See sent_events.h.
 */
#ifndef OUTBOX_CDC_SHMEM_SENT_EVENT_RING_H
#define OUTBOX_CDC_SHMEM_SENT_EVENT_RING_H

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"
#include "port/atomics.h"

#include "protocol/rejection.h"

#define SENT_EVENT_COUNT 1024
#define SENT_TOPIC_COUNT 32

typedef struct SentEvent
{
	uint64 digest;
	TimestampTz sent_at;
	XLogRecPtr commit_lsn; /* invalid for the row of a snapshot */
	uint64 topic_hash;
	Oid table;
} SentEvent;

/* Only the pipeline's worker writes this, with no lock. A topic's name counts if it has its hash.
 */
typedef struct SentEvents
{
	pg_atomic_uint64 count; /* ever; each event replaces the oldest, and so does each topic */
	SentEvent events[SENT_EVENT_COUNT];
	uint64 topic_count;
	uint64 topic_hashes[SENT_TOPIC_COUNT];
	char topics[SENT_TOPIC_COUNT][REJECTION_TOPIC_SIZE];
} SentEvents;

#endif
