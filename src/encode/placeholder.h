/*
 * placeholder.h
 *		What is written for a column where the row has no value.
 */
#ifndef OUTBOX_CDC_ENCODE_PLACEHOLDER_H
#define OUTBOX_CDC_ENCODE_PLACEHOLDER_H

#include "nodes/nodes.h"

#include "encode/encoder.h"

/* Appends the placeholder for an unchanged TOASTed value, which the WAL lacks. It is never null. */
extern void placeholder_write_unavailable(ValueEncoder *encoder, StringInfo out);

/* Appends the filler: the type's zero, which stands for a NOT NULL column that an old row lacks. */
extern void placeholder_write_filler(ValueEncoder *encoder, TypeWatch *watch, StringInfo out);

/*
 * Appends what Debezium takes for the default of a column with this expression, or returns false if
 * that is nothing. The expression is never evaluated. One that refers to columns needs their names,
 * from deparse_context_for().
 */
extern bool placeholder_write_default(ValueEncoder *encoder, Node *expression, List *names,
									  TypeWatch *watch, StringInfo out);

#endif
