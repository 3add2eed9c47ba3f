/*
 * cleanup.h
 *		Deletes the outbox rows that Kafka has, for outbox.retention.
 */
#ifndef OUTBOX_CDC_OUTBOX_CLEANUP_CLEANUP_H
#define OUTBOX_CDC_OUTBOX_CLEANUP_CLEANUP_H

#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"
#include "storage/block.h"

#include "outbox/cleanup/conditions.h"

/*
 * Lists and deletes the rows of an outbox table. Call both in a transaction.
 */

typedef struct RowBatch RowBatch;

/* How far a sweep through a table and its partitions has got. All zeros is its start. */
typedef struct SweepPosition
{
	Oid table;
	Oid file; /* a rewrite moves the rows, and the table is then read again */
	BlockNumber block;
} SweepPosition;

/* The receipts that the rows of a whole sweep still need. */
typedef struct ReceiptsInUse
{
	MemoryContext context;
	uint64 end;		 /* every transaction of an earlier block had ended when the sweep began */
	Bitmapset *ages; /* of their blocks, counted back from "end" */
} ReceiptsInUse;

/*
 * Batches of the rows that meet the terms, in the next stretch of the table. Moves the position on,
 * or back to the start if that was the last stretch. It then forgets the receipts that no row
 * needs.
 */
extern List *outbox_rows_list(Oid root, const OutboxTerms *terms, SweepPosition *position,
							  ReceiptsInUse *in_use);

/* Returns how many rows it deleted: none, if the terms are no longer those of the listing. */
extern int outbox_rows_delete(Oid root, const OutboxTerms *listed_under, const RowBatch *batch);

/* Takes one short step. Returns the milliseconds until the next. */
extern long outbox_cleanup_step(List *pipelines);

#endif
