/*
 * outbox_shape.h
 *		Which of an outbox's columns plays which part.
 */
#ifndef OUTBOX_CDC_OUTBOX_SHAPE_H
#define OUTBOX_CDC_OUTBOX_SHAPE_H

#include "route/outbox_field.h"

/* Columns that are used if they exist, unless an option names another. */
#define USUAL_TYPE_COLUMN "type"
#define USUAL_HEADERS_COLUMN "headers"
#define USUAL_TRACING_COLUMN "tracingspancontext"
#define TRACEPARENT "traceparent"
#define NO_COLUMN "none"

typedef struct PlacedField
{
	OutboxField *field;
	Bytes name; /* a header's, or ,"name": in the envelope */
} PlacedField;

typedef struct OutboxShape
{
	OutboxField *id;
	OutboxField *route;
	OutboxField *key;
	OutboxField *payload;

	/* These may be NULL. */
	OutboxField *type;
	OutboxField *timestamp;
	OutboxField *headers;
	OutboxField *tracing;
	OutboxField *partition;

	List *in_headers; /* of PlacedField */
	List *in_envelope;
} OutboxShape;

/* Raises an error that names any column which is missing or has the wrong type. */
extern OutboxShape *outbox_shape_create(TupleDesc columns, const char *source,
										const Options *options);

#endif
