/*
 * connect_json.h
 *		Schemas as Kafka Connect's JsonConverter writes them.
 */
#ifndef OUTBOX_CDC_FORMAT_CONNECT_JSON_H
#define OUTBOX_CDC_FORMAT_CONNECT_JSON_H

#include "common/record.h"
#include "encode/schema.h"

extern void connect_write_schema(const LogicalSchema *schema, StringInfo out);

/* Appends {"schema":...,"payload": and leaves the payload and the closing brace to the caller. */
extern void connect_begin_wrapper(const LogicalSchema *schema, StringInfo out);

/* Returns the same text, for wrapper_open(). */
extern Bytes connect_wrapper(const LogicalSchema *schema);

#endif
