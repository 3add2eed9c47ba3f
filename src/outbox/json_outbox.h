/*
 * json_outbox.h
 *		Debezium's outbox without a table: a logical message that holds a JSON object.
 */
#ifndef OUTBOX_CDC_OUTBOX_JSON_OUTBOX_H
#define OUTBOX_CDC_OUTBOX_JSON_OUTBOX_H

#include "outbox/outbox.h"

typedef struct JsonOutbox
{
	Outbox *outbox;
	TupleDesc columns; /* one for each member that the options mention */
	bool keeps_json;   /* as Debezium does; otherwise a member is its text, as ->> gives it */
	bool has_usual_tracing;
	Row row;
} JsonOutbox;

extern JsonOutbox *json_outbox_create(const Options *options);

/* Fills the row from a message. A member that is absent is null. */
extern void json_outbox_read(JsonOutbox *outbox, Bytes content);

#endif
