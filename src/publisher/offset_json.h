/*
 * offset_json.h
 *		The offset as Kafka stores it.
 */
#ifndef PUBLISHER_OFFSET_JSON_H
#define PUBLISHER_OFFSET_JSON_H

#include <stddef.h>

#include "protocol/position.h"

/* The caller frees the text. NULL if out of memory. */
extern char *offset_to_json(const StoredOffset *offset);

/* Returns false unless the text is a whole offset in a format that this release knows. */
extern bool offset_from_json(const char *text, size_t length, StoredOffset *offset);

#endif
