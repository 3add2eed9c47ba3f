/*
 * json.h
 *		Appending JSON text to a StringInfo without a function call per piece.
 */
#ifndef OUTBOX_CDC_JSON_H
#define OUTBOX_CDC_JSON_H

#include "encode/encode.h"

/*
 * Makes room for length more bytes and a terminator, and returns where they go. They become part
 * of the string at json_advance().
 */
static inline char *
json_reserve(StringInfo out, int length)
{
	if (unlikely(out->maxlen - out->len <= length))
		enlargeStringInfo(out, length);
	return out->data + out->len;
}

static inline void
json_advance(StringInfo out, char *end)
{
	Assert(end >= out->data + out->len && end < out->data + out->maxlen);
	*end = '\0';
	out->len = end - out->data;
}

/* Appends what is JSON already. */
static inline void
json_write_raw(StringInfo out, const char *json, int length)
{
	char *dest = json_reserve(out, length);

	memcpy(dest, json, length);
	json_advance(out, dest + length);
}

#define json_write_literal(out, literal) json_write_raw(out, "" literal, sizeof(literal) - 1)

static inline void
json_write_char(StringInfo out, char c)
{
	json_write_raw(out, &c, 1);
}

/* Appends a quoted string of padded base64. */
extern void json_write_base64(StringInfo out, const void *bytes, int length);

#endif
