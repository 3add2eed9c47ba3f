/*
 * table_key.h
 *		Chooses a table's record key.
 */
#ifndef OUTBOX_CDC_TABLE_KEY_H
#define OUTBOX_CDC_TABLE_KEY_H

#include "utils/rel.h"

#include "route/table.h"

/* The key of the rows in "stored". They go out as those of "published", the same or an ancestor. */
extern RecordKey table_record_key(Relation stored, Relation published, const Options *options);

/*
 * Whether all of its records have keys. Those of a partitioned table may come from its partitions.
 * It waits for no lock.
 */
extern bool table_has_record_keys(Relation stored, Relation published, const Options *options);

/* The same, but also true of a partitioned table with no leaves, which has no row without a key. */
extern bool table_keys_all_rows(Relation stored, Relation published, const Options *options);

/* The same for a whole table, which is taken to have keys while it is locked. */
extern bool table_can_be_compared(Oid table, const Options *options);

/* The key that the table's constraints give it, whatever the options say. */
extern RecordKey table_natural_key(Relation stored, Relation published);

/* Whether version 0.1 of the extension gave these rows another key. */
extern bool table_key_differs_from_0_1(Relation stored, Relation published, const Options *options);

/* The indexes on which DDL can change the key without invalidating the table. */
extern List *table_key_candidates(Relation table);

/* Of a deferrable key under Debezium's choice of keys. */
#define DEFERRABLE_KEY_RISK                                                                        \
	"An update that gives one row the key of another can tombstone a row that exists."

/* Whether the WAL says which row an update or a delete affects. */
extern bool table_has_replica_identity(Relation table);

/* The names of the columns of its replica identity's index. NIL if that is FULL, or it has none. */
extern List *table_identity_columns(Relation table);

/* Whether the WAL has this column of an old row. */
extern bool table_identity_has(Relation table, const char *column);

/* The statement that makes the WAL hold the key of a table's old rows, and the same as a hint. */
extern char *table_identity_statement(Relation stored, RecordKey key);
extern char *table_identity_hint(Relation stored, RecordKey key);

#endif
