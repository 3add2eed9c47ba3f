/*
 * poison_notes.h
 *		What a worker that met a poison event leaves for its successor.
 *
 * Only the pipeline's worker uses them, so they need no lock. If they are lost, they are learnt
 * again.
 */
#ifndef OUTBOX_CDC_SHMEM_POISON_NOTES_H
#define OUTBOX_CDC_SHMEM_POISON_NOTES_H

#include "access/xlogdefs.h"

#include "common/clock.h"
#include "protocol/rejection.h"

#define MOST_RULINGS 8
#define RULING_TEXT_SIZE 512

/* A rejection, by which that record and others like it become dead letters without being sent. */
typedef struct Ruling
{
	Rejection rejection;
	Instant expires_at; /* for the others; 0 once it has */
	char message[RULING_TEXT_SIZE];
} Ruling;

typedef struct PoisonNotes
{
	int64 revision; /* for which they hold */

	/* Unless 0, librdkafka's batch.size: for the topics' sake, and while a culprit is sought. */
	int fitting_batch;
	int searching_batch;
	XLogRecPtr search_until;

	/*
	 * It was refused. All before it is to be delivered first, and then it alone: under
	 * exactly_once, with its database transaction.
	 */
	EventPosition isolated_event;

	bool catches_unencodable; /* which costs a subtransaction for each event */
	uint64 rulings_made;	  /* the newest replaces the oldest */
	Ruling rulings[MOST_RULINGS];
} PoisonNotes;

#endif
