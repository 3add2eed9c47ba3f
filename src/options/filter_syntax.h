/*
 * filter_syntax.h
 *		The text of row.filter, and of other conditions that users write.
 */
#ifndef OUTBOX_CDC_OPTIONS_FILTER_SYNTAX_H
#define OUTBOX_CDC_OPTIONS_FILTER_SYNTAX_H

#include "nodes/pg_list.h"

#define FILTER_MUST_BE_BUILT_IN                                                                    \
	"It may have only columns, constants, and PostgreSQL's own types, operators, collations and "  \
	"immutable functions."

/* Returns the text's raw tree, or NULL unless it is exactly one expression. Raises syntax errors.
 */
extern Node *lone_expression(const char *text);

/* The same, whatever the session's settings say about strings. */
extern Node *filter_parse(const char *text);

/*
 * An error context callback. It makes an error's position refer to the given text, where the client
 * would otherwise take it for a position in the calling statement.
 */
extern void point_into_text(void *text);

/* Returns what is wrong, as a sentence, or NULL. The other functions take text that has passed. */
extern const char *filter_check(const char *text);

/* The nodes of one kind in a raw tree. */
extern List *filter_nodes(Node *expression, NodeTag kind);

/* The names of the columns that it reads. */
extern List *filter_column_names(const char *text);

/* Returns the text with another name for a column, or NULL if it does not read that column. */
extern char *filter_rename_column(const char *text, const char *old_name, const char *new_name);

#endif
