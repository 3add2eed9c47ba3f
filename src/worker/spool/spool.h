/*
 * spool.h
 *		This worker's view of its pipeline's spool. README.md explains the terms.
 */
#ifndef OUTBOX_CDC_WORKER_SPOOL_SPOOL_H
#define OUTBOX_CDC_WORKER_SPOOL_SPOOL_H

#include "catalog/spool_store.h"

/* A range of WAL whose events the spool should have, and does not. */
typedef struct SpoolGap
{
	XLogRecPtr from;
	XLogRecPtr to;
	int64 first_segment; /* those that are damaged or missing, up to but not including the next */
	int64 next_segment;
} SpoolGap;

/* The spool as the catalog has it, or NULL if there is none. */
extern Spool *MySpool;

/* Reads MySpool. Call it in a transaction. */
extern void spool_load(void);

/* Shows MySpool in shared memory. Call it whenever a change to that has been committed. */
extern void spool_report(void);

/* Returns NULL if the segment is missing or damaged. It runs a transaction of its own. */
extern Segment *spool_fetch(int64 number);

/* Releases what Kafka has, given the offset's position, in a transaction of its own. */
extern void spool_advance(XLogRecPtr delivered);

/* Reads the whole spool, and returns a SpoolGap for each run of damaged or missing segments. */
extern List *spool_find_damage(void);

/* Puts empty segments in their place. Call it in the transaction that records the gaps. */
extern void spool_patch(const List *damage);

#endif
