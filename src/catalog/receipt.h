/*
 * receipt.h
 *		The evidence on which clean-up deletes an outbox row.
 *
 * A receipt says that Kafka has acknowledged the rows that one transaction inserted into one table.
 * A row's xmin names that transaction, so the row itself needs no mark.
 */
#ifndef OUTBOX_CDC_CATALOG_RECEIPT_H
#define OUTBOX_CDC_CATALOG_RECEIPT_H

#include "nodes/bitmapset.h"

#include "catalog/pipeline.h"

/* The catalog keeps a bitmap for each block of this many transaction ids. */
#define RECEIPTS_PER_BLOCK 1024

/* The outboxes that clean-up sweeps, as rows "o" of table_options. */
#define SELECT_SWEPT_OUTBOXES                                                                      \
	"SELECT DISTINCT o.tbl::oid FROM outbox_cdc.table_options o"                                   \
	"  JOIN outbox_cdc.pipeline p ON p.id = o.pipeline"                                            \
	" WHERE is_outbox AND removed_at IS NULL AND goal <> 'dropped'"                                \
	"   AND (p.options || o.options) ? 'outbox.retention'"

/* As the worker leaves them in its scratch file. */
typedef struct Receipt
{
	uint64 table; /* the partition, if the outbox has any */
	uint64 xid;	  /* with its epoch; it may be a subtransaction's */
} Receipt;

extern void receipts_store(const Pipeline *pipeline, const Receipt *receipts, int count);

/* Sets found[i] to whether the pipeline has a receipt for xids[i]. */
extern void receipts_find(const char *pipeline_id, Oid table, const uint64 *xids, int count,
						  bool *found);

/*
 * Forgets the receipts of these tables in the blocks before "end". Block end - n stays if n is in
 * "kept".
 */
extern void receipts_forget_unused(List *tables, uint64 end, const Bitmapset *kept);

/* Bounds the receipts of the tables that clean-up does not sweep. */
extern void receipts_forget_unswept(void);

#endif
