/*
 * key_columns.h
 *		The rules of message.key.columns.
 */
#ifndef OUTBOX_CDC_KEY_COLUMNS_H
#define OUTBOX_CDC_KEY_COLUMNS_H

#include "nodes/pg_list.h"

#include "config/pattern.h"

typedef struct KeyRule
{
	Pattern *table; /* over schema.table */
	List *columns;	/* of Pattern, in key order */
} KeyRule;

/* Gives a list of KeyRule. Returns what is wrong, as a sentence, or NULL. */
extern const char *key_rules_parse(const char *text, List **rules);

#endif
