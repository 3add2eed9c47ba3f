/*
 * row_key.h
 *		The values of a row's key, in a form that can be stored and passed between processes.
 */
#ifndef OUTBOX_CDC_ROW_KEY_H
#define OUTBOX_CDC_ROW_KEY_H

#include "lib/stringinfo.h"
#include "utils/rel.h"

/* Appends one column, which is not null. A TOASTed value is fetched. */
extern void row_key_append(StringInfo key, Form_pg_attribute column, Datum value);

/*
 * Gives the values in the order of the index's columns, or NULL unless the key has just those
 * columns, with their present types.
 */
extern Datum *row_key_values(const char *key, int length, Relation table, Relation index);

#endif
