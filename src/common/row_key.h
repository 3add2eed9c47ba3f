/*
 * row_key.h
 *		What names the row that this process is encoding, kept so that it outlasts an error.
 *
 * It is the key of the row's record, or the id of an outbox's row. No log or error may show it.
 */
#ifndef OUTBOX_CDC_COMMON_ROW_KEY_H
#define OUTBOX_CDC_COMMON_ROW_KEY_H

#include "common/record.h"

/* Copies the key. A null one, or one that is too long to be of use, counts as unknown. */
extern void row_key_note(Bytes key);

/* Null if it is unknown. It is valid until the next key is noted. */
extern Bytes row_key_noted(void);

#endif
