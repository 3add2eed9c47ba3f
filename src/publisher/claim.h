/*
 * claim.h
 *		Decides which of several writers of the offset has the pipeline, so that only one runs it.
 */
#ifndef PUBLISHER_CLAIM_H
#define PUBLISHER_CLAIM_H

#include <librdkafka/rdkafka.h>

#include "publisher/channel.h"

/* A single partition keeps a pipeline's offsets in order, however many the topic has. */
#define OFFSET_PARTITION 0

#define CLAIM_HEADER "cdc_claim"

/* Who wrote an offset. */
typedef struct Claim
{
	uint32_t epoch;
	uint64_t term;	 /* 0 if the record names no writer */
	uint64_t writer; /* a random number for each publisher */
	uint64_t host;	 /* equal where process ids mean the same */
	uint64_t server_pid;
} Claim;

/* A record of the offset topic that has our pipeline's key. */
typedef struct OffsetRecord
{
	OffsetSearch search; /* OFFSET_ABSENT for a tombstone */
	StoredOffset offset;
	Claim claim;
} OffsetRecord;

/* These are called in this order. The roll call is optional. */
extern void claim_start(const char *topic_name, const char *key);
extern void claim_follow_from(int64_t position, const Claim *found);
extern void claim_call_roll(const Frame *frame);
extern const char *claim_make(uint32_t epoch, uint64_t term);
extern void claim_confirm(void);

/* These are for the search for the offset, after claim_start(). */
extern bool claim_read_record(const rd_kafka_message_t *message, OffsetRecord *record);
extern bool claim_is_late(const Claim *claim, const Claim *earlier);

#endif
