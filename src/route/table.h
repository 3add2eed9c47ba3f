/*
 * table.h
 *		What is constant about a table's records, prepared once so that rows only copy it.
 */
#ifndef OUTBOX_CDC_TABLE_H
#define OUTBOX_CDC_TABLE_H

#include "utils/rel.h"

#include "format/format.h"
#include "route/column.h"
#include "route/column_filter.h"
#include "route/topic_name.h"

typedef struct RecordKey
{
	List *columns;	  /* names, in key order; NIL for a null key */
	bool in_identity; /* chosen so that every old row has them */
} RecordKey;

/*
 * As with Debezium, a first snapshot has stored generated columns whatever stream.generated.columns
 * says. The rows of one that was requested count as from the WAL.
 */
typedef enum RowOrigin
{
	ROWS_FROM_WAL,
	ROWS_FROM_SNAPSHOT,
} RowOrigin;

typedef struct Flattening Flattening;

typedef struct RoutedTable
{
	Topic topic;
	const char *schema_prefix; /* of the names of its schemas */
	RecordSource source;
	const Options *options;
	TypeWatch *watch;
	Bytes source_fields; /* ,"schema":"...","table":"..." */
	int column_count;
	RoutedColumn *columns;
	int key_count; /* 0 gives null keys */
	RoutedColumn *key_columns;
	RoutedColumn *header_key_columns;
	Bytes key_wrapper; /* {"schema":...,"payload": or null */
	Bytes value_wrapper;
	Bytes key_suffix; /* the member that names the table, with its comma; or null */
	bool skips_unchanged;
	bool warned_of_key;
	Flattening *flattening;		/* NULL for the envelope */
	struct RoutedTable *shared; /* routes the copies for topic.shared; or NULL */
	RecordFormat *format;
} RoutedTable;

/* As RoutedTable has them. */
extern Bytes table_source_fields(Oid relid, const Options *options);

/*
 * Rows come from "stored" and go out with the name and columns of "published", which is the same
 * table or an ancestor. The result lives as long as CurrentMemoryContext.
 */
extern RoutedTable *routed_table_create(Relation stored, Relation published, RecordKey key,
										RowOrigin origin, const ColumnFilter *filter,
										const Options *options);

/* <topic>.Value and <topic>.Key, made anew in CurrentMemoryContext. A null key has none. */
extern LogicalSchema *routed_table_row_schema(const RoutedTable *table);
extern LogicalSchema *routed_table_key_schema(const RoutedTable *table);

/* Of its records' values: the envelope, or the flattened row. */
extern LogicalSchema *routed_table_value_schema(const RoutedTable *table);

/*
 * False once DDL on a type has outdated the table or a schema made from it; it must then be created
 * again. DDL on the table itself is the caller's to notice.
 */
static inline bool
routed_table_is_current(const RoutedTable *table)
{
	return type_watch_is_current(table->watch);
}

/*
 * These append a JSON object. An unchanged TOASTed value is taken from old_row, if it is there.
 * "row" may itself be an old row: what it lacks is null there, and gets its filler.
 */
extern void routed_table_write_row(const RoutedTable *table, const Row *row, const Row *old_row,
								   StringInfo out);

/* With its schema, under key.schemas.enable. Returns false if it holds a placeholder. */
extern bool routed_table_write_key(const RoutedTable *table, const Row *row, const Row *old_row,
								   StringInfo out);

/* The key as the value of a header, which never has a schema. */
extern void routed_table_write_header_key(const RoutedTable *table, const Row *row,
										  const Row *old_row, StringInfo out);

#endif
