/*
 * unencodable.h
 *		Changes and rows that raise an error when they are encoded.
 */
#ifndef OUTBOX_CDC_UNENCODABLE_H
#define OUTBOX_CDC_UNENCODABLE_H

#include "route/router.h"

/* What was being encoded when an error came. */
typedef struct Interruption
{
	EventPosition event;
	Oid table;			   /* invalid for a message */
	TransactionId row_xid; /* that wrote it, if it is the streamed row of an outbox table */
} Interruption;

/* Whether the error being handled says nothing about the work that was being done. */
extern bool error_is_circumstantial(const ErrorData *error);

/*
 * For an error that interrupted an event. Returns whether the event is at fault, and then leaves
 * the error with a message and a hint that quote no value.
 */
extern bool unencodable_takes_blame(ErrorData *error);

#endif
