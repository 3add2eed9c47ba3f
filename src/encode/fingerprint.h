/*
 * fingerprint.h
 *		Tells whether two encoders write the same values alike.
 */
#ifndef OUTBOX_CDC_ENCODE_FINGERPRINT_H
#define OUTBOX_CDC_ENCODE_FINGERPRINT_H

#include "encode/writer.h"

/* It has the addresses of functions in it, so it means nothing to another process. */
typedef struct Fingerprint
{
	char *writers;
	char *labels; /* of all enums within the type, oldest first */
} Fingerprint;

/* Reads the catalog. The result, and some garbage, are allocated in CurrentMemoryContext. */
extern Fingerprint fingerprint_of(const ValueEncoder *encoder);

/* For the text forms of these types. */
extern Fingerprint fingerprint_of_text(List *types);

/* Whether every value that could exist under the first is written alike under the second. */
extern bool fingerprint_is_kept(Fingerprint before, Fingerprint after);

#endif
