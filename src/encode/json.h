/*
 * json.h
 *		Appending JSON text to a StringInfo without a function call per piece.
 */
#ifndef OUTBOX_CDC_JSON_H
#define OUTBOX_CDC_JSON_H

#include "mb/pg_wchar.h"

#include "encode/encode.h"

/* UTF-16, and so JSON's escapes, need two code units from here on. */
#define FIRST_ASTRAL 0x10000
#define HIGH_SURROGATE(code) (0xD800 + (((code) -FIRST_ASTRAL) >> 10))
#define LOW_SURROGATE(code) (0xDC00 + ((code) &0x3FF))

/* Raises an error if that would pass the limit in encode/size_limit.h. */
extern void json_enlarge(StringInfo out, int length);

/*
 * Makes room for length more bytes and a terminator, and returns where they go. They become part
 * of the string at json_advance().
 */
static inline char *
json_reserve(StringInfo out, int length)
{
	if (unlikely(out->maxlen - out->len <= length))
		json_enlarge(out, length);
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

static inline bool
json_byte_needs_escape(unsigned char c)
{
	return c < 0x20 || c == '"' || c == '\\';
}

/* For a byte that needs an escape: what follows the backslash, or 0 if it has no short form. */
static inline char
json_escape_letter(unsigned char c)
{
	static const char short_escapes[] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
										 ['\r'] = 'r', ['"'] = '"',	 ['\\'] = '\\'};

	return short_escapes[c];
}

/* How many leading bytes are ASCII that needs no escape, and so the same in every encoding. */
extern int json_plain_length(const char *text, int length);

/* Appends what json_write_text() would put between the quotes. */
extern void json_write_text_unquoted(StringInfo out, const char *text, int length);

/* Appends the label as it is, and then UTF-8 text as a quoted string. Nothing for NULL text. */
extern void json_write_labeled(StringInfo out, const char *label, const char *text);

/* Appends a quoted string of padded base64. */
extern void json_write_base64(StringInfo out, const void *bytes, int length);

extern void json_write_integer(StringInfo out, int64 number);

/* As Java writes them. Those that are not finite are quoted, unless they are for a header. */
extern void json_write_java_double(StringInfo out, double number, EncodeTarget target);
extern void json_write_java_float(StringInfo out, float number, EncodeTarget target);

/*
 * Given what follows a backslash that we wrote, finds the character and returns the end of the
 * escape, or of a surrogate pair. NULL if it is malformed.
 */
extern const char *json_read_escape(const char *escape, const char *end, pg_wchar *code);

/* These rewrite the JSON text that starts at an offset and runs to the end. */

/* Characters beyond U+FFFF become pairs of escapes, as JsonConverter writes them. */
extern void json_escape_astral(StringInfo out, int start);

/*
 * Gives what Connect's SimpleHeaderConverter writes: a lone string loses its quotes and escapes,
 * and one inside a struct or an array keeps only the escapes of quotes and backslashes.
 */
extern void json_to_header_text(StringInfo out, int start);

#endif
