/*
 * advice.h
 *		The hint for an event that has stopped a pipeline.
 */
#ifndef OUTBOX_CDC_WORKER_ERRORS_ADVICE_H
#define OUTBOX_CDC_WORKER_ERRORS_ADVICE_H

#include "protocol/rejection.h"

typedef struct Blockage
{
	EventPosition event;
	Oid table;					/* invalid for a logical message */
	const Rejection *rejection; /* NULL if the event could not be encoded */
	bool is_too_large;			/* to be encoded */

	/* Sentences, or empty. If they begin "Set OPTION to VALUE", that is taken as the repair. */
	const char *explanation;
} Blockage;

/* Call it in a transaction. The commands are complete, and the one that loses data comes last. */
extern const char *advice_for_blockage(const Blockage *blockage);

#endif
