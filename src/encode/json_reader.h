/*
 * json_reader.h
 *		Reads JSON text, which must be in UTF-8.
 *
 * Text counts as JSON only if it is valid UTF-8 and nests at most 1000 levels deep. No function
 * here raises an error about text that is not JSON.
 */
#ifndef OUTBOX_CDC_ENCODE_JSON_READER_H
#define OUTBOX_CDC_ENCODE_JSON_READER_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#include "common/record.h"
#include "options/options.h"

typedef enum JsonKind
{
	JSON_KIND_NULL,
	JSON_KIND_BOOLEAN,
	JSON_KIND_NUMBER,
	JSON_KIND_STRING,
	JSON_KIND_ARRAY,
	JSON_KIND_OBJECT,
} JsonKind;

/* A value in a tree that keeps the order of members, their duplicates and the digits of numbers. */
typedef struct JsonNode
{
	JsonKind kind;
	const char *name; /* if it is an object's member */
	Bytes text;		  /* a string's characters, or another scalar as it is written */
	List *children;
} JsonNode;

/* What it allocates is left in CurrentMemoryContext. */
extern bool json_is_valid(Bytes text);

/* Whether the text starts as an object or an array does. */
extern bool json_is_container(Bytes text);

/*
 * Appends a JSON object or array without its white space, and without the null members and the
 * empty arrays that the options drop. Returns false, having appended nothing, if the text is
 * anything else.
 */
extern bool json_expand(Bytes text, const OutboxOptions *options, StringInfo out);

/*
 * Returns NULL if the text is not JSON, or has an escape that a C string in UTF-8 cannot hold: half
 * a surrogate pair, or U+0000 in a name.
 */
extern JsonNode *json_tree_parse(Bytes text);

/* True only if json_tree_parse() would not raise the error of encode/size_limit.h. */
extern bool json_tree_fits_limit(Bytes text);

/*
 * Decodes the escape that follows a backslash, or a surrogate pair of two. Writes its character in
 * UTF-8 at *dest, advances that, and returns the end of the escape. Returns NULL if it is malformed
 * or is half a pair. No character is longer than its escape, so a string can be decoded in place.
 */
extern const char *json_decode_escape(const char *escape, const char *end, char **dest);

/*
 * Rewrites JSON that we wrote, from an offset to its end, as Connect's SimpleHeaderConverter would
 * give the value. A lone string loses its quotes and escapes, and a string inside a struct or an
 * array keeps only the escapes of quotes and backslashes.
 */
extern void json_to_header_text(StringInfo out, int start);

#endif
