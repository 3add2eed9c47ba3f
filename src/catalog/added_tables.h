/*
 * added_tables.h
 *		The tables and partitions that a change of lists or of a publication brings into capture.
 */
#ifndef OUTBOX_CDC_CATALOG_ADDED_TABLES_H
#define OUTBOX_CDC_CATALOG_ADDED_TABLES_H

#include "catalog/capture.h"

typedef struct CapturedTables
{
	List *tables; /* as capture_tables() */
	List *parts;  /* the tables and partitions that hold their captured rows */
} CapturedTables;

/* For a transaction that creates a permanent table. It waits for those that hold creation. */
extern void newcomers_note_creation(void);

/*
 * Call before a change that chooses tables by name or by schema. It waits for the transactions that
 * have created tables, and keeps others from doing so until ours ends.
 */
extern void newcomers_hold_creation(void);

extern CapturedTables newcomers_before(const Capture *capture);

/* Queues the snapshots that snapshot.mode asks for, and returns the tables that got one. */
extern List *newcomers_backfill(const Pipeline *pipeline, const Capture *capture,
								CapturedTables before);

#endif
