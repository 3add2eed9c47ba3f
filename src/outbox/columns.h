/*
 * columns.h
 *		The columns of an outbox: the role of each, and the forms that their values take.
 */
#ifndef OUTBOX_CDC_OUTBOX_COLUMNS_H
#define OUTBOX_CDC_OUTBOX_COLUMNS_H

#include "fmgr.h"
#include "utils/jsonb.h"

#include "route/column.h"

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

typedef struct OutboxSource
{
	ColumnSource columns;
	bool has_json_members; /* text columns hold JSON values, whose own types count */
} OutboxSource;

typedef struct OutboxField
{
	int position; /* in a Row */
	FieldKind kind;
	Oid type; /* with domains resolved */
	bool is_json_member;
	const Options *options;
	RoutedColumn as_json;
	RoutedColumn as_text;
	FmgrInfo output;

	/* These are set only if the field is written with a schema. */
	LogicalSchema *schema;
	Bytes wrapper; /* {"schema":...,"payload": */
} OutboxField;

/* This function and the next treat a NULL field as a null value. */
extern bool outbox_field_is_null(const OutboxField *field, const Row *row);

/* The value as it is stored, in UTF-8 unless it is binary; other types as their text. */
extern Bytes outbox_field_plain(OutboxField *field, const Row *row);

extern bool outbox_field_is_binary(const OutboxField *field);
extern Bytes outbox_field_header(OutboxField *field, const Row *row);

/* Returns the schema of what it wrote, if the field has one. */
extern LogicalSchema *outbox_field_write_json(const OutboxField *field, const Row *row,
											  StringInfo out);

/* For FIELD_INTEGER. */
extern int64 outbox_field_integer(const OutboxField *field, const Row *row);

/* A member of a jsonb object as the operator ->> gives it. NULL for a JSON null or no member. */
extern const char *json_member_text(JsonbValue *member);

/* Converts text from the database's encoding. The result may be the argument itself. */
extern Bytes bytes_in_utf8(const char *text, int length);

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

typedef struct OutboxLayout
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
} OutboxLayout;

/* Raises an error that names any column which is missing or has the wrong type. */
extern OutboxLayout *outbox_layout_create(const OutboxSource *source, const char *schema_prefix);

#endif
