/*
 * names.h
 *		Names as Kafka and Avro need them. All functions take and return UTF-8.
 */
#ifndef OUTBOX_CDC_ENCODE_NAMES_H
#define OUTBOX_CDC_ENCODE_NAMES_H

#include "options/options.h"

/* These return a copy in which the characters that are not allowed have been replaced. */
extern char *name_for_topic(const char *name);
extern char *name_for_schema(const char *name, NameAdjustment adjustment);
extern char *name_for_field(const char *name, NameAdjustment adjustment);

/* Returns a name that the list has twice, or NULL. It sorts the list. */
extern const char *names_find_duplicate(List *names);

/* Raises an error if adjusting has made two of the names equal. The owner is for the message. */
extern void names_require_distinct(List *field_names, const char *owner);

#endif
