/*
 * historic_cache.h
 *		Keeps the process's catalog caches true to the historic snapshot in force.
 *
 * That covers PostgreSQL's caches, and all of ours that listen to its invalidations.
 */
#ifndef OUTBOX_CDC_HISTORIC_CACHE_H
#define OUTBOX_CDC_HISTORIC_CACHE_H

#include "replication/logical.h"

/*
 * Tells the states of the catalog apart. Each commit of DDL adds to a historic snapshot's list of
 * transactions, and the list shrinks only when xmin advances.
 */
typedef struct CatalogVersion
{
	TransactionId xmin;
	uint32 commits;
} CatalogVersion;

static inline CatalogVersion
catalog_version_of(Snapshot snapshot)
{
	return (CatalogVersion){snapshot->xmin, snapshot->xcnt};
}

static inline bool
catalog_versions_equal(CatalogVersion a, CatalogVersion b)
{
	return a.xmin == b.xmin && a.commits == b.commits;
}

/* For a new decoding context, while the caches are empty. */
extern void historic_cache_start(LogicalDecodingContext *decoding);

/*
 * Call before reading the catalog under a snapshot that may be another than the last, with the WAL
 * position that it belongs to. No table may be open.
 */
extern void historic_cache_follow(XLogRecPtr lsn);

/* Call before a transaction's first change, under its first snapshot. */
extern void historic_cache_rewind(const ReorderBufferTXN *txn);

/* Call in a transaction. Without messages, it invalidates everything. */
extern void historic_cache_invalidate(SharedInvalidationMessage *messages, uint32 count);

/* A copy of a historic snapshot in CurrentMemoryContext, which the caller may alter. */
extern Snapshot historic_snapshot_copy(Snapshot original);

/* Those of the transaction and its subtransactions, sorted as in a snapshot. */
extern TransactionId *transaction_xids(ReorderBufferTXN *txn, uint32 *count);

#endif
