/*
 * poison_notes.h
 *		What a worker that met a poison event leaves for its successor.
 *
 * Only the pipeline's worker uses them, so they need no lock. If they are lost, they are learnt
 * again.
 */
#ifndef OUTBOX_CDC_POISON_NOTES_H
#define OUTBOX_CDC_POISON_NOTES_H

#include "access/xlogdefs.h"

typedef struct PoisonNotes
{
	int64 revision; /* for which they hold */

	/* Unless 0, librdkafka's batch.size: for the topics' sake, and while a culprit is sought. */
	int fitting_batch;
	int searching_batch;
	XLogRecPtr search_until;
} PoisonNotes;

#endif
