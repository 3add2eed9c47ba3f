/*
 * key_columns.h
 *		The rules of message.key.columns.
 */
#ifndef OUTBOX_CDC_OPTIONS_KEY_COLUMNS_H
#define OUTBOX_CDC_OPTIONS_KEY_COLUMNS_H

#include "nodes/pg_list.h"

#include "common/pattern.h"

/* Returns what is wrong, as a sentence, or NULL. */
extern const char *key_rules_check(const char *text);

/* The patterns that rules which have been checked give to schema.table, in key order. */
extern List *key_rules_columns(const char *text, const char *table_name);

#endif
