/*
 * shape.h
 *		Which of an outbox's columns plays which part.
 */
#ifndef OUTBOX_CDC_OUTBOX_SHAPE_H
#define OUTBOX_CDC_OUTBOX_SHAPE_H

#include "outbox/field.h"

/* Columns that are used if they exist, unless an option names another. */
#define USUAL_TYPE_COLUMN "type"
#define USUAL_HEADERS_COLUMN "headers"
#define USUAL_TRACING_COLUMN "tracingspancontext"
#define TRACEPARENT "traceparent"
#define NO_COLUMN "none"

#define ENVELOPE_PAYLOAD "payload"

typedef struct PlacedField
{
	OutboxField *field;
	Bytes name; /* in UTF-8, with a terminator */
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
	OutboxField *schema_version;
	const char *schema_prefix; /* what precedes the route in the name of an envelope's schema */

	List *in_headers; /* of PlacedField */
	List *in_envelope;
} OutboxShape;

/* Raises an error that names any column which is missing or has the wrong type. */
extern OutboxShape *outbox_shape_create(const OutboxSource *source, const char *schema_prefix);

#endif
