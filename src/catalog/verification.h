/*
 * verification.h
 *		What the latest comparison of each table with its topic has found.
 */
#ifndef OUTBOX_CDC_CATALOG_VERIFICATION_H
#define OUTBOX_CDC_CATALOG_VERIFICATION_H

#include "catalog/snapshot_job.h"

/* What a job has found, before it mended anything, and what it had to leave. */
typedef struct Verification
{
	bool is_compared; /* false if it only sent rows, or could not read the topic */
	int64 missing;	  /* rows whose key is not live in the topic */
	int64 different;  /* rows whose key's last record has other values */
	int64 extra;	  /* live keys of ours that have no row */

	/* Live keys with no row that are not counted as extra, and are never deleted. */
	int64 kept;	   /* of former partitions, or because the options send no deletes */
	int64 foreign; /* that another pipeline or producer may have written */

	bool lacks_old_records; /* retention has deleted some, so "missing" means little */

	/* Why the table stays stale although the job has ended, and what to do; or NULL. */
	const char *unmended;
	const char *hint;
} Verification;

/*
 * Called for every job that ends as JOB_DONE, in the transaction that stores that, once Kafka has
 * all that the job has sent.
 */
extern void verification_store(const Pipeline *pipeline, const SnapshotJob *job,
							   const Verification *found);

typedef struct StoredVerification
{
	Oid table;
	TimestampTz at;
	Verification found; /* without "unmended", which is stored as a problem */
} StoredVerification;

/* The pipeline's StoredVerifications, in OID order. */
extern List *verification_list(const Pipeline *pipeline);

/* Deletes those of tables that have been dropped. */
extern void verification_forget_leftovers(void);

#endif
