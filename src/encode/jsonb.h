/*
 * jsonb.h
 *		The text of a jsonb value.
 */
#ifndef OUTBOX_CDC_ENCODE_JSONB_H
#define OUTBOX_CDC_ENCODE_JSONB_H

#include "encode/writer.h"

/* The text as a JSON string. */
extern const TypeMapping jsonb_mapping;

/* Appends the text itself. Unlike all else in this folder, it stays in the database's encoding. */
extern void encode_jsonb_text(Datum value, StringInfo out);

#endif
