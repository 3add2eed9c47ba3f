/*
 * encode.h
 *		What routing needs from the encoders: a prepared writer per column, and JSON text.
 *
 * Everything written is UTF-8, whatever the database's encoding.
 */
#ifndef OUTBOX_CDC_ENCODE_H
#define OUTBOX_CDC_ENCODE_H

#include "lib/stringinfo.h"

/* The options that choose a column's logical schema. */
typedef struct EncodeOptions
{
	int money_fraction_digits;
	const char *unavailable_placeholder; /* in the database's encoding */
} EncodeOptions;

typedef struct ValueEncoder ValueEncoder;

/*
 * Prepares a column's encoder in CurrentMemoryContext, with its own copy of the options. It
 * follows later changes to enums and composite types by itself, so it must be used inside a
 * transaction, and it is freed by resetting or deleting that context.
 */
extern ValueEncoder *encoder_create(Oid type, int32 typmod, bool nullable,
									const EncodeOptions *options);

/*
 * Appends a value that is neither null nor an on-disk TOAST pointer. What it allocates is left
 * in CurrentMemoryContext, which the caller resets after each row.
 */
extern void encoder_write_json(ValueEncoder *encoder, Datum value, StringInfo out);

/* Appends the stand-in for a TOASTed value that the WAL does not hold. Never null. */
extern void encoder_write_unavailable_json(ValueEncoder *encoder, StringInfo out);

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
