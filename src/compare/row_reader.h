/*
 * row_reader.h
 *		Reads what a record says of a table's row, whatever its format and whoever wrote it.
 */
#ifndef OUTBOX_CDC_COMPARE_ROW_READER_H
#define OUTBOX_CDC_COMPARE_ROW_READER_H

#include "route/table.h"

typedef enum RowKind
{
	ROW_PRESENT,   /* the key has a row, or a value that cannot be read as one */
	ROW_DELETED,   /* a tombstone, a "d" event, or a flattened row that is marked as deleted */
	ROW_TRUNCATED, /* a "t" event of this table */
	ROW_UNRELATED, /* it has no key, or is of another table in a topic that they share */
} RowKind;

typedef struct RowSummary
{
	RowKind kind;

	/*
	 * The rest is set for ROW_PRESENT. Two records have the same digest if the table's present
	 * columns have the same values in both. A column that a record lacks counts as null.
	 */
	uint64 digest;
	bool is_foreign; /* another pipeline or producer may have written it, so it must stay */
} RowSummary;

typedef struct RowReader RowReader;

/*
 * For the records that "table" makes for its own topic; table->shared needs a reader of its own.
 * Call it in a transaction. The reader copies what it needs into CurrentMemoryContext, and is used
 * outside transactions. It serves all partitions and children that are published as one table.
 */
extern RowReader *row_reader_create(const RoutedTable *table, const Capture *capture,
									const char *database_name);

/* Where keys have a schema in a registry, each leaf may have its own. This makes that current. */
extern void row_reader_add_leaf(RowReader *reader, const RoutedTable *leaf);

/* Whether two readers would give the same digests, and expect the same topic. */
extern bool row_reader_equal(const RowReader *a, const RowReader *b);

/* Reads a record from Kafka. No bytes can make it raise an error, but an absent registry can. */
extern RowSummary row_reader_read(RowReader *reader, Bytes key, Bytes value);

/* The digest of a record that the router has just made, which has schemas in place of their ids. */
extern uint64 row_reader_digest(RowReader *reader, const Record *record);

/*
 * Returns a key from Kafka as a JSON object of its members, without a wrapper, as format=json would
 * write them; or null if it cannot be read as one. It is valid until the next call.
 */
extern Bytes row_reader_key_as_json(RowReader *reader, Bytes key);

/* Whether the table could write this key today: the same members, spelling, wrapper and schema. */
extern bool row_reader_key_is_current(RowReader *reader, Bytes key);

/* Returns the definition of the current RecordSchema whose id a key has, or null. */
extern Bytes row_reader_key_definition(RowReader *reader, Bytes key);

#endif
