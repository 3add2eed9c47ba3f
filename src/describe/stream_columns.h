/*
 * stream_columns.h
 *		Column lists for the stream processors, which all declare nested types alike.
 */
#ifndef OUTBOX_CDC_STREAM_COLUMNS_H
#define OUTBOX_CDC_STREAM_COLUMNS_H

#include "describe/form.h"

typedef struct StreamDialect
{
	const char *system;
	char quote;							  /* of identifiers */
	const char *types[SCHEMA_STRUCT + 1]; /* for what means no more than its schema's type */

	/* The type that reads the form as what it means, or NULL if there is none. */
	const char *(*decoding_type)(ValueForm form, const TableRecords *records);
} StreamDialect;

typedef struct StreamDdl
{
	const StreamDialect *dialect;
	const TableRecords *records;
	StringInfo out;
} StreamDdl;

extern char *stream_identifier(const StreamDdl *ddl, const char *name);
extern void stream_write_type(const StreamDdl *ddl, const LogicalSchema *schema, int depth);

/* A line for each of the struct's fields, as the first items of a list. */
extern void stream_write_fields(const StreamDdl *ddl, const LogicalSchema *parent, int depth);

/* The schema as a reader sees it that does not know Connect's wrapper. */
extern const LogicalSchema *stream_unwrapped(const LogicalSchema *schema, bool is_wrapped);

/* A name like the one given that no field of the struct has, in any letter case. */
extern const char *stream_spare_name(const LogicalSchema *parent, const char *name);

/* The decoding_type of Flink, and of what is built on it. */
extern const char *stream_flink_type(ValueForm form, const TableRecords *records);

/* DECIMAL(p, s), or NULL if the decimal may not fit one. */
extern const char *stream_decimal_type(ValueForm form);

#endif
