/*
 * table.h
 *		What is constant about a table's records, prepared once so that rows only copy it.
 */
#ifndef OUTBOX_CDC_TABLE_H
#define OUTBOX_CDC_TABLE_H

#include "utils/rel.h"

#include "config/options.h"
#include "encode/encode.h"
#include "route/record.h"

/* A row as the table that holds it lays it out. */
typedef struct Row
{
	Datum *values;
	bool *nulls;
} Row;

typedef struct RoutedColumn
{
	Bytes label;  /* ,"name": */
	int position; /* in a Row */
	bool is_varlena;
	ValueEncoder *encoder;
} RoutedColumn;

typedef struct RoutedTable
{
	Topic topic;
	RecordSource source;
	const Options *options;
	Bytes source_fields; /* ,"schema":"...","table":"..." */
	int column_count;
	RoutedColumn *columns;
	int key_count; /* 0 gives null keys */
	RoutedColumn *key_columns;
} RoutedTable;

extern Row row_create(int columns);
extern bool column_is_in_wal(Form_pg_attribute column);
extern Bytes member_label(const char *name); /* ,"name": */
extern EncodeOptions table_encode_options(const Options *options);
extern Topic table_topic(Oid table, const Options *options);

/*
 * Rows come from "stored" and go out with the name and columns of "published", which is the same
 * table or an ancestor. The key is a list of column names.
 */
extern RoutedTable *routed_table_create(Relation stored, Relation published, List *key,
										const Options *options);

/* Append a JSON object. An unchanged TOASTed value is taken from old_row, if it is there. */
extern void routed_table_write_row(const RoutedTable *table, const Row *row, const Row *old_row,
								   StringInfo out);
extern void routed_table_write_key(const RoutedTable *table, const Row *row, const Row *old_row,
								   StringInfo out);

#endif
