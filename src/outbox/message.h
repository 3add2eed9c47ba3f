/*
 * message.h
 *		Outbox events that are logical messages: Debezium's JSON objects, and those of cdc_emit().
 */
#ifndef OUTBOX_CDC_OUTBOX_MESSAGE_H
#define OUTBOX_CDC_OUTBOX_MESSAGE_H

#include "access/transam.h"
#include "utils/uuid.h"

#include "catalog/emit.h"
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

#define EMIT_PREFIX "outbox_cdc"

/* An event is a row of these. The payload is jsonb's text, as type json. */
enum
{
	EMITTED_ID,
	EMITTED_AGGREGATE_TYPE,
	EMITTED_AGGREGATE_ID,
	EMITTED_TYPE,
	EMITTED_PAYLOAD,
	EMITTED_HEADERS,
	EMITTED_COLUMNS,
};

typedef struct EmittedEvent
{
	uint32 sequence; /* grows within a transaction */

	/*
	 * The pipelines that had outbox.emit on when the event was written. They publish it even if the
	 * option has been turned off since.
	 */
	int pipeline_count;
	const pg_uuid_t *pipelines;

	Datum values[EMITTED_COLUMNS];
	bool nulls[EMITTED_COLUMNS];
} EmittedEvent;

/* Makes the router for these events. It ignores options that name a column which they lack. */
extern Outbox *emitted_outbox_create(const Options *options);

/* Returns the content of the logical message. */
extern Bytes emitted_write(const EmittedEvent *event, FullTransactionId xid, const EmitKey *key);

/* Returns false unless cdc_emit() wrote this message, in this transaction. */
extern bool emitted_read(Bytes message, TransactionId xid, const EmitKey *key, EmittedEvent *event);

#endif
