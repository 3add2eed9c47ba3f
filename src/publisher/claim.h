/*
 * claim.h
 *		Who wrote an offset record, and which of two writers has the pipeline.
 */
#ifndef PUBLISHER_CLAIM_H
#define PUBLISHER_CLAIM_H

#include <librdkafka/rdkafka.h>

#include "protocol/frames.h"

#define CLAIM_HEADER "cdc_claim"
#define CLAIM_TEXT_SIZE 96

typedef struct Claim
{
	uint32_t epoch;
	uint64_t term;	 /* 0 if the record names no writer */
	uint64_t writer; /* random, for each publisher */
	uint64_t host;	 /* equal where process ids mean the same */
	uint64_t server_pid;
} Claim;

typedef struct OffsetRecord
{
	OffsetSearch search; /* OFFSET_ABSENT for a tombstone */
	StoredOffset offset;
	Claim claim;
} OffsetRecord;

/* Comes first. */
extern void claim_identify_server(uint32_t pid, uint64_t started);

/* This publisher's, still without an epoch and a term. */
extern Claim claim_of_this_publisher(void);

extern void claim_to_text(const Claim *claim, char text[CLAIM_TEXT_SIZE]);

extern bool message_has_key(const rd_kafka_message_t *message, const char *key);

/* Returns false, and leaves the record alone, if the message has another key. */
extern bool offset_record_read(const rd_kafka_message_t *message, const char *key,
							   OffsetRecord *record);

/* By epoch and then by term, as strcmp() does. */
extern int claim_compare(const Claim *a, const Claim *b);

/* Whether a record's writer had lost the pipeline to that of an earlier record. */
extern bool claim_is_late(const Claim *claim, const Claim *earlier);

/* False only if the claim is this server's, or its server is known to have stopped. */
extern bool claim_may_be_rivals(const Claim *claim);

#endif
