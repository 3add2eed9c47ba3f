/*
 * sql_text.h
 *		The pieces of DDL that dialects share. All take and give UTF-8.
 */
#ifndef OUTBOX_CDC_SQL_TEXT_H
#define OUTBOX_CDC_SQL_TEXT_H

#include "describe/records.h"

/* Between two of the quote character, which is doubled inside. */
extern char *sql_quote(const char *text, char quote);

/* <schema>_<table>, not quoted. Unqualified, it goes wherever the target's session says. */
extern char *sql_table_name(const TableRecords *records);

/* One line, whatever the arguments hold. */
extern void sql_comment(StringInfo out, int depth, const char *format, ...)
	pg_attribute_printf(3, 4);

extern void sql_indent(StringInfo out, int depth);

/* Starts an item of a list on a line of its own, under its note if that is not NULL. */
extern void sql_begin_item(StringInfo out, int depth, bool is_first, const char *note);

/* The comments that open the DDL: what it is for, and what would make a copy wrong. */
extern void sql_write_preamble(const TableRecords *records, StringInfo out);

/* The statement that makes the table log whole old rows. */
extern char *sql_make_identity_full(const TableRecords *records);

extern void sql_refuse(const TableRecords *records, const char *system, const char *detail,
					   const char *hint) pg_attribute_cold;

/* Raises an error if the system could not pick the table's rows out of what the topic holds. */
extern void sql_require_readable(const TableRecords *records, const char *system);

#endif
