/*
 * json_expand.h
 *		table.expand.json.payload: a payload's text as JSON in its own right.
 */
#ifndef OUTBOX_CDC_ENCODE_JSON_EXPAND_H
#define OUTBOX_CDC_ENCODE_JSON_EXPAND_H

#include "lib/stringinfo.h"

#include "common/record.h"
#include "options/options.h"

/* Returns false, having appended nothing, unless the text is a JSON object or array. */
extern bool json_expand(Bytes text, const OutboxOptions *options, StringInfo out);

/* The same for any JSON value, and with nothing dropped. */
extern bool json_compact(Bytes text, StringInfo out);

/* Whether the text starts as an object or an array does. */
extern bool json_is_container(Bytes text);

#endif
