/*
 * poison_recovery.h
 *		What a worker that met a poison event leaves for the next one. See worker/errors/README.md.
 */
#ifndef OUTBOX_CDC_SHMEM_POISON_RECOVERY_H
#define OUTBOX_CDC_SHMEM_POISON_RECOVERY_H

#include "access/xlogdefs.h"

#include "common/clock.h"
#include "common/record_limits.h"
#include "protocol/rejection.h"

#define REJECTION_CACHE_SIZE 8
#define REJECTION_TEXT_SIZE 512

/* How far the search for a record that Kafka rejects has got. Each step takes a new worker. */
typedef enum PoisonState
{
	/* Nothing is sought. A rejection leads to either of the other states, or is dealt with here. */
	POISON_STATE_NONE,

	/*
	 * A broker has rejected a batch without saying for which record, so batches are made smaller.
	 * Each further rejection shrinks them again, or names the record and so leads to one of the
	 * other states. Passing search_until without a rejection leads back to POISON_STATE_NONE.
	 */
	POISON_STATE_SEARCHING,

	/*
	 * The event is known, and the pipeline is to stop at it, but Kafka may lack earlier events. So
	 * those are delivered first, and then the event alone; under exactly_once, with its database
	 * transaction. Its rejection then stops the pipeline, in POISON_STATE_NONE. The rejection of a
	 * batch leads back to searching.
	 */
	POISON_STATE_ISOLATING,
} PoisonState;

/* A rejection, by which that record and others like it become dead letters without being sent. */
typedef struct CachedRejection
{
	Rejection rejection;
	Instant expires_at; /* for the other records; 0 once it has expired */
	char message[REJECTION_TEXT_SIZE];
} CachedRejection;

/* Only the pipeline's worker uses this, so it needs no lock. If it is lost, it is learnt again. */
typedef struct PoisonRecovery
{
	int64 revision; /* of the pipeline; another one starts from all zeros */

	PoisonState state;
	int search_batch_size;		  /* librdkafka's batch.size since the search began, or 0 */
	XLogRecPtr search_until;	  /* the end of the WAL when a batch was last rejected */
	EventPosition isolated_event; /* in POISON_STATE_ISOLATING; otherwise all zeros */

	/* These hold in every state. */
	int topic_batch_size;	  /* a batch.size that the topics' and brokers' limits allow, or 0 */
	bool codec_is_refused;	  /* the default one */
	RecordLimits limits;	  /* for records that can shrink by leaving TOASTed values out */
	bool catches_unencodable; /* which costs a subtransaction for each event */
	uint64 rejections_added;  /* the newest replaces the oldest */
	CachedRejection rejections[REJECTION_CACHE_SIZE];
} PoisonRecovery;

#endif
