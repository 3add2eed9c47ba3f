/*
 * column.h
 *		One column as records have it: its name, schema and encoder, and what stands for a null.
 */
#ifndef OUTBOX_CDC_COLUMN_H
#define OUTBOX_CDC_COLUMN_H

#include "access/tupdesc.h"

#include "common/record.h"
#include "encode/encode.h"
#include "options/options.h"
#include "route/column_mask.h"

/* A row as the table that holds it lays it out. */
typedef struct Row
{
	Datum *values;
	bool *nulls;
} Row;

/* Where columns come from. */
typedef struct ColumnSource
{
	TupleDesc descriptor;
	const char *name; /* for messages, such as: table public.t */
	const Options *options;
	TypeWatch *watch; /* learns of the types that the columns depend on */

	/*
	 * Debezium's snapshots take a generation expression for a default. Reading one needs this
	 * deparsing context, which locks the table and so is NIL in decoding.
	 */
	List *column_names;

	Oid table;				/* invalid if no column is to name its PostgreSQL type */
	bool lacks_constraints; /* NOT NULL and defaults are not to show */
} ColumnSource;

typedef struct RoutedColumn
{
	Bytes label;  /* ,"name": */
	int position; /* in a Row */
	bool is_varlena;
	ValueEncoder *encoder;
	const ColumnMask *mask;	   /* or NULL */
	Bytes null_text;		   /* null, or the default or filler that replaces it */
	Bytes filler;			   /* null, or the filler: what a mask leaves of that */
	const char *name;		   /* adjusted, and in UTF-8 */
	const char *default_value; /* for the schema, or NULL */
	List *source_type;		   /* more parameters for the schema */
} RoutedColumn;

extern Row row_create(int columns);
extern bool column_is_in_wal(Form_pg_attribute column);

/* Whether a value is an unchanged TOASTed one. Vacuum may have removed it, so it is never read. */
extern bool row_lacks_value(const Row *row, TupleDesc columns, int position);

/* -1 if the list of strings does not have it. */
extern int index_of_name(List *names, const char *name);

/* ,"name": */
extern Bytes member_label(const char *utf8_name);

/* Frees the buffer, which starts at a kilobyte: too much to keep for every column. */
extern Bytes bytes_from_buffer(StringInfo buffer);

/*
 * For the attribute at an index of the descriptor, which is also its position until the caller
 * says otherwise. Old rows may lack a column that is not "always_known", even if it is NOT NULL.
 */
extern RoutedColumn routed_column_create(const ColumnSource *source, int index, bool always_known,
										 EncodeTarget target);

extern void routed_column_set_mask(RoutedColumn *column, const ColumnMask *mask);
extern LogicalSchema *routed_column_describe(const RoutedColumn *column, TypeWatch *watch);

/* Whether JSON text is to have JsonConverter's escapes beyond those that JSON needs. */
static inline bool
escapes_astral(const Options *options)
{
	return options->values.datatype_mode == DATATYPES_DEBEZIUM;
}

static inline EncodeTarget
json_target(bool with_schema)
{
	return with_schema ? TARGET_JSON_WITH_SCHEMA : TARGET_JSON;
}

#endif
