/*
 * receipt.h
 *		The evidence on which clean-up deletes an outbox row, or leaves it.
 *
 * A receipt says that Kafka has acknowledged the rows that one transaction inserted into one table.
 * A row's xmin names that transaction, so the row itself needs no mark.
 *
 * Uncaptured rows are those whose xmin says nothing about delivery, so that no receipt counts for
 * them.
 */
#ifndef OUTBOX_CDC_CATALOG_RECEIPT_H
#define OUTBOX_CDC_CATALOG_RECEIPT_H

#include "nodes/bitmapset.h"

#include "catalog/pipeline.h"

/* The catalog keeps a bitmap for each block of this many transaction ids. */
#define RECEIPTS_PER_BLOCK 1024

/* A receipt as the worker writes it to its scratch file. */
typedef struct Receipt
{
	uint64 table; /* the partition, if the outbox has any */
	uint64 xid;	  /* with its epoch; it may be a subtransaction's */
} Receipt;

/* Adds receipts. Storing one twice does no harm. */
extern void receipts_store(const Pipeline *pipeline, const Receipt *receipts, int count);

/* Sets found[i] to whether the pipeline has a receipt for xids[i]. */
extern void receipts_find(const char *pipeline_id, Oid table, const uint64 *xids, int count,
						  bool *found);

/*
 * Forgets the receipts of these tables in the blocks before "end". Block end - n stays if n is in
 * "kept".
 */
extern void receipts_forget_unused(List *tables, uint64 end, const Bitmapset *kept);

/* Deletes the oldest receipts of the tables that clean-up does not sweep, to bound their size. */
extern void receipts_forget_unswept(void);

/*
 * Records that the rows now in an outbox's leaf table may have come without an insert that decoding
 * saw, as by ATTACH PARTITION or a rewrite. The caller holds a lock that keeps writers out.
 */
extern void uncaptured_rows_store(Oid table);

/* Rows of the leaf table from transactions before this xid may be such rows. 0 if none is. */
extern uint64 uncaptured_rows_end(Oid table);

/* Forgets the tables that have been dropped. */
extern void uncaptured_rows_forget_leftovers(void);

#endif
