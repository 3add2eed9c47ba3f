/*
 * json_scanner.h
 *		Finds the members of a JSON object quickly, without building anything.
 *
 * Any bytes are safe: the scanner stays within the text, does not recurse and raises no error. It
 * checks only what it needs to find where a value ends. json_is_valid() checks the rest.
 */
#ifndef OUTBOX_CDC_ENCODE_JSON_SCANNER_H
#define OUTBOX_CDC_ENCODE_JSON_SCANNER_H

#include "lib/stringinfo.h"

#include "common/record.h"

typedef struct JsonScanner
{
	const char *next;
	const char *end;
	bool failed;	   /* once set, every object seems to have ended */
	bool at_start;	   /* of an object */
	bool is_irregular; /* the last name or value may differ from its plain spelling */
} JsonScanner;

static inline JsonScanner
json_scanner_for(Bytes text)
{
	return (JsonScanner){text.data, text.data + text.length};
}

/* Enters the next value if it is an object, and otherwise stays before it. */
extern bool json_scan_object(JsonScanner *scanner);

/*
 * Reads the next member's name, with its quotes, and stops at the first byte of its value. The
 * caller must scan or enter that. At the end of the object it leaves the object, and returns false.
 */
extern bool json_scan_name(JsonScanner *scanner, Bytes *name);

/* Passes over a value and returns its text, which is empty only after a failure. */
extern Bytes json_scan_value(JsonScanner *scanner);

/*
 * Returns a scanned name or value in its plain spelling, which has no white space and no needless
 * escape. The result is in the buffer, whose earlier contents are lost.
 */
extern Bytes json_plain_spelling(Bytes text, StringInfo buffer);

/* Appends a string's bytes in the plain spelling, without quotes and without a limit on size. */
extern void json_append_plain(StringInfo out, Bytes characters);

#endif
