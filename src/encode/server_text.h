/*
 * server_text.h
 *		Makes the server's text the same whatever the database's encoding and settings.
 */
#ifndef OUTBOX_CDC_ENCODE_SERVER_TEXT_H
#define OUTBOX_CDC_ENCODE_SERVER_TEXT_H

#include "lib/stringinfo.h"

/* Receives valid UTF-8 in pieces of whole characters, each a kilobyte at most. */
typedef void Utf8Sink(StringInfo out, const char *utf8, int length);

/* Turns any bytes into valid UTF-8, and passes that to the sink. */
typedef void CharsetReader(const char *text, int length, Utf8Sink *sink, StringInfo out);

/* For text in the database's encoding. It needs a transaction. */
extern CharsetReader charset_read_database_text;

/* For text that should be UTF-8 already. */
extern CharsetReader charset_read_utf8;

/* Raises an error if text in this database's encoding cannot be converted to UTF-8. */
extern void encode_require_convertible_encoding(void);

/* Returns a NUL-terminated UTF-8 copy of text in the database's encoding. */
extern char *encode_to_utf8(const char *text);

/*
 * These fix the settings that types' output functions read: for the life of this process, or until
 * the GUC nest level that is returned ends.
 */
extern void encode_pin_settings_for_process(void);
extern int encode_pin_settings_locally(void);

/* As the last, and also the settings that affect how SQL text is printed and read. */
extern int encode_pin_settings_for_sql(void);

/* Returns the decimal places of money under the lc_monetary that the process had before that. */
extern int encode_money_scale(void);

#endif
