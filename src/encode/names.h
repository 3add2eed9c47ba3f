/*
 * names.h
 *		Names as Kafka and Avro need them. All take and return UTF-8.
 */
#ifndef OUTBOX_CDC_NAMES_H
#define OUTBOX_CDC_NAMES_H

#include "options/options.h"

extern char *name_for_topic(const char *name);
extern char *name_for_schema(const char *name, NameAdjustment adjustment);
extern char *name_for_field(const char *name, NameAdjustment adjustment);

/* Raises an error if adjusting has made two of the names equal. The owner is for the message. */
extern void names_require_distinct(List *field_names, const char *owner);

#endif
