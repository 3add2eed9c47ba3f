/*
 * encode.h
 *		What routing needs from the encoders: a prepared writer per column, and JSON text.
 *
 * Everything written is UTF-8, whatever the database's encoding.
 */
#ifndef OUTBOX_CDC_ENCODE_H
#define OUTBOX_CDC_ENCODE_H

#include "lib/stringinfo.h"
#include "nodes/nodes.h"

#include "encode/schema.h"
#include "encode/type_watch.h"
#include "options/option_table.h"

/* Where values go, which limits the forms that they can take. */
typedef enum EncodeTarget
{
	TARGET_JSON,
	TARGET_JSON_WITH_SCHEMA, /* every value must fit the schema */
	TARGET_HEADER,			 /* decimals and Connect's own time types are spelt out, unquoted */
} EncodeTarget;

typedef struct EncodeOptions
{
	ValueOptions values;
	int field_name_adjustment;
	EncodeTarget target;
	const char *column; /* for messages, such as: column "a" of table public.t */
} EncodeOptions;

typedef struct ValueEncoder ValueEncoder;

/* Whether events have a column of this type at all. An encoder can be made for any type. */
extern bool encode_includes_type(Oid type, const ValueOptions *options);

/*
 * Prepares a column's encoder in CurrentMemoryContext, with its own copy of the options. It
 * follows later changes to enums and composite types by itself, so it must be used inside a
 * transaction, and it is freed by resetting or deleting that context.
 */
extern ValueEncoder *encoder_create(Oid type, int32 typmod, bool nullable,
									const EncodeOptions *options);

/* The schema as of now, without a default. The watch, which may be NULL, says when it is stale. */
extern LogicalSchema *encoder_describe(ValueEncoder *encoder, TypeWatch *watch);

/*
 * Appends a value that is neither null nor an on-disk TOAST pointer. What it allocates is left
 * in CurrentMemoryContext, which the caller resets after each row.
 */
extern void encoder_write_json(ValueEncoder *encoder, Datum value, StringInfo out);

/* Appends the stand-in for a TOASTed value that the WAL does not hold. Never null. */
extern void encoder_write_unavailable_json(ValueEncoder *encoder, StringInfo out);

/* Appends the type's zero, which fills in for a NOT NULL column that an old row lacks. */
extern void encoder_write_filler_json(ValueEncoder *encoder, TypeWatch *watch, StringInfo out);

/*
 * Appends what Debezium takes for the default of a column with this expression, or returns false
 * if that is nothing. The expression is never evaluated. One that refers to columns needs their
 * names, from deparse_context_for().
 */
extern bool encoder_write_default_json(ValueEncoder *encoder, Node *expression, List *names,
									   TypeWatch *watch, StringInfo out);

/* Bytes under binary.handling.mode: a quoted string, and the type that its schema has. */
extern void json_write_binary(StringInfo out, const void *bytes, int length, BinaryMode mode);
extern SchemaType binary_schema_type(BinaryMode mode);

/* Appends the text of a jsonb value. Unlike all else here, it stays in the database's encoding. */
extern void encode_jsonb_text(Datum value, StringInfo out);

/* Raises an error if text in this database's encoding cannot be converted to UTF-8. */
extern void encode_require_convertible_encoding(void);

/* A NUL-terminated UTF-8 copy of text in the database's encoding. */
extern char *encode_to_utf8(const char *text);

/*
 * Append quoted JSON strings, from text in the database's encoding and from UTF-8. Any bytes are
 * accepted; see charset.c. Only the first needs a transaction.
 */
extern void json_write_text(StringInfo out, const char *text, int length);
extern void json_write_utf8(StringInfo out, const char *text, int length);

/*
 * Fix the settings that types' output functions read: for the life of this process, or until
 * the GUC nest level that is returned ends.
 */
extern void encode_pin_settings_for_process(void);
extern int encode_pin_settings_locally(void);

#endif
