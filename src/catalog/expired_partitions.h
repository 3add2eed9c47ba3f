/*
 * expired_partitions.h
 *		The partitions and children that have left a captured table, and whose rows consumers keep.
 */
#ifndef OUTBOX_CDC_CATALOG_EXPIRED_PARTITIONS_H
#define OUTBOX_CDC_CATALOG_EXPIRED_PARTITIONS_H

#include "datatype/timestamp.h"

#include "catalog/capture.h"

typedef struct ExpiredPartition
{
	Oid table; /* the captured table that it was a part of */

	/*
	 * Invalid if it was not restored, and once it has been dropped, because a restore, or time, can
	 * give its OID to another table. A null name stands for all partitions that left under version
	 * 0.1, which kept no record of them.
	 */
	Oid partition;
	const char *name; /* as plain_table_name() gave it */

	/*
	 * An SQL condition that all of its rows met, and a JSON object with the type of each column
	 * that this names. Both are NULL if nothing is known of its rows.
	 */
	const char *condition;
	const char *columns;

	TimestampTz at;
	TimestampTz delivered_at; /* no record of its rows is newer; 0 while some may still be sent */
} ExpiredPartition;

/* The time is taken from the clock. */
extern void expired_partition_store(const Pipeline *pipeline, const ExpiredPartition *partition);

/*
 * For a table that may have lost partitions unseen. Under a primary key, their keys can be told
 * from others, as they fit none of the present partitions. With a default partition they cannot,
 * and keeping all its keys would leave deleted rows live, so nothing is stored.
 */
extern void expired_partitions_store_unknown(const Pipeline *pipeline, Oid table);

/* The ExpiredPartitions of the table and of those above it, oldest first. */
extern List *expired_partitions_list(const Pipeline *pipeline, Oid table);

/* The OIDs of those of the tables that have any. NIL stands for all tables. */
extern List *expired_partitions_tables(const Pipeline *pipeline, List *among);

/* Ends the keeping of all that have left a table. */
extern void expired_partitions_forget(const Pipeline *pipeline, Oid table);

/* Ends the keeping of a partition that has joined the same table again. False if there was none. */
extern bool expired_partition_forget_returned(const Pipeline *pipeline, Oid partition);

/* After a change of options: ends the keeping where they ask for that, and reports the drift. */
extern void expired_partitions_apply_option(const Pipeline *pipeline, const Capture *capture);

/* Clears delivered_at for a partition that may have had changes since its entry was stored. */
extern void expired_partition_await_delivery(Oid partition);

/* Sets delivered_at where a slot has passed the DDL. The manager calls this now and then. */
extern void expired_partitions_note_deliveries(void);

/* Deletes the entries of dropped tables, and the OIDs of detached partitions dropped since. */
extern void expired_partitions_forget_leftovers(void);

#endif
