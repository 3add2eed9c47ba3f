/*
 * added_tables.h
 *		Backfills the tables and partitions that a change of options or of a publication brings into
 *		capture.
 */
#ifndef OUTBOX_CDC_CATALOG_ADDED_TABLES_H
#define OUTBOX_CDC_CATALOG_ADDED_TABLES_H

#include "catalog/capture.h"
#include "catalog/vacated_names.h"

typedef struct CapturedTables
{
	List *tables; /* as capture_tables() */
	List *leaves; /* the leaf tables that hold their captured rows, sorted */
} CapturedTables;

/*
 * A transaction that creates a permanent table for a role, or gives one to it, calls this. It waits
 * for any transaction that has called one of the next functions.
 */
extern void added_tables_lock_for_create(Oid owner);

/*
 * Call before a change that chooses tables by name or by schema. It waits for the transactions that
 * have created tables, and keeps others from doing so until ours ends. The second is only about the
 * tables of one role, unless that is InvalidOid.
 */
extern void added_tables_block_creates(void);
extern void added_tables_block_creates_for(Oid owner);

/* What the pipeline captures before the change. */
extern CapturedTables added_tables_before(const Capture *capture);

/*
 * Call this after the change. It queues the snapshots that snapshot.mode asks for, and returns the
 * OIDs of the tables that got one.
 */
extern List *added_tables_backfill(const Pipeline *pipeline, const Capture *capture,
								   CapturedTables before);

/*
 * For a table that has come to be captured under a vacated name. It closes the name, and makes the
 * table stale, since the topic has the rows of its predecessor.
 */
extern void added_tables_note_successor(const Pipeline *pipeline, const VacatedName *name);

/* Makes a table stale that has been added, and whose topic has records from an earlier capture. */
extern void added_tables_note_return(const Pipeline *pipeline, Oid table);

#endif
