/*
 * charset.h
 *		Turning any bytes into valid UTF-8. Private to this directory.
 */
#ifndef OUTBOX_CDC_CHARSET_H
#define OUTBOX_CDC_CHARSET_H

#include "lib/stringinfo.h"

/* Receives the result in pieces of whole characters, each a kilobyte at most. */
typedef void Utf8Sink(StringInfo out, const char *utf8, int length);

typedef void CharsetReader(const char *text, int length, Utf8Sink *sink, StringInfo out);

/* For text in the database's encoding. Needs a transaction. */
extern CharsetReader charset_read_database_text;

/* For text that should be UTF-8 already. */
extern CharsetReader charset_read_utf8;

#endif
