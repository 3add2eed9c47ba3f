/*
 * outbox_field.h
 *		One column of an outbox, and the forms that its values take.
 */
#ifndef OUTBOX_CDC_OUTBOX_FIELD_H
#define OUTBOX_CDC_OUTBOX_FIELD_H

#include "fmgr.h"

#include "route/table.h"

/* Bits, so that a use can accept several. */
typedef enum FieldKind
{
	FIELD_TEXT = 1 << 0,
	FIELD_JSON = 1 << 1,
	FIELD_JSONB = 1 << 2,
	FIELD_BYTEA = 1 << 3,
	FIELD_LABEL = 1 << 4, /* uuid, enum, and string types other than text */
	FIELD_INTEGER = 1 << 5,
	FIELD_NUMBER = 1 << 6, /* any other */
	FIELD_TIMESTAMP = 1 << 7,
	FIELD_OTHER = 1 << 8,
} FieldKind;

typedef struct OutboxField
{
	int position; /* in a Row */
	FieldKind kind;
	Oid type; /* with domains resolved */
	ValueEncoder *encoder;
	FmgrInfo output;
} OutboxField;

/* NULL if there is no such column, or the WAL would not hold its values. */
extern OutboxField *outbox_field_find(TupleDesc columns, const char *name, const Options *options);

/* A NULL field counts as a null value in all of these. */
extern bool outbox_field_is_null(const OutboxField *field, const Row *row);

/* The value as it is stored, in UTF-8 unless it is bytea; other types as their text. */
extern Bytes outbox_field_plain(OutboxField *field, const Row *row);

extern void outbox_field_write_json(const OutboxField *field, const Row *row, StringInfo out);

/* For FIELD_INTEGER. */
extern int64 outbox_field_integer(const OutboxField *field, const Row *row);

/* Text in the database's encoding, in UTF-8. It may come back as it is. */
extern Bytes bytes_in_utf8(const char *text, int length);

#endif
