/*
 * added_field.h
 *		The members of an envelope that add.fields and add.headers can name.
 */
#ifndef OUTBOX_CDC_OPTIONS_ADDED_FIELD_H
#define OUTBOX_CDC_OPTIONS_ADDED_FIELD_H

#include "nodes/pg_list.h"

typedef struct AddedField
{
	const char *parent; /* "source", "transaction" or NULL */
	const char *member;
	const char *name; /* without the prefix */
} AddedField;

/* Reads "field[:name],...". Returns what is wrong, or NULL. A NULL text gives no fields. */
extern const char *added_fields_parse(const char *text, List **fields);

#endif
