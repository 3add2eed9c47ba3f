/*
 * column_syntax.h
 *		The options whose values list columns or fields in a syntax of their own.
 *
 * These are add.fields and add.headers, table.fields.additional.placement and message.key.columns.
 * The option table calls the parsers to check a value, and the routers call them again to use it.
 */
#ifndef OUTBOX_CDC_OPTIONS_COLUMN_SYNTAX_H
#define OUTBOX_CDC_OPTIONS_COLUMN_SYNTAX_H

#include "nodes/pg_list.h"

#include "common/pattern.h"

/* A member of the envelope that add.fields or add.headers names. */
typedef struct AddedField
{
	const char *parent; /* "source", "transaction" or NULL */
	const char *member;
	const char *name; /* without the prefix */
} AddedField;

/* Reads "field[:name],...". Returns what is wrong, or NULL. A NULL text gives no fields. */
extern const char *added_fields_parse(const char *text, List **fields);

typedef enum Place
{
	PLACE_HEADER,
	PLACE_ENVELOPE,
	PLACE_PARTITION,
} Place;

/* One entry of table.fields.additional.placement. */
typedef struct Placement
{
	const char *column;
	Place place;
	const char *alias;
} Placement;

/* Gives a list of Placement, or returns what is wrong, as a sentence. The text may be NULL. */
extern const char *placements_parse(const char *text, List **placements);

/* Checks a value of message.key.columns. Returns what is wrong, as a sentence, or NULL. */
extern const char *key_rules_check(const char *text);

/* The Patterns for the key columns of schema.table, in key order. The text has been checked. */
extern List *key_rules_columns(const char *text, const char *table_name);

#endif
