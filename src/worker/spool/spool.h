/*
 * spool.h
 *		This worker's view of its pipeline's spool. README.md explains the terms.
 */
#ifndef OUTBOX_CDC_WORKER_SPOOL_SPOOL_H
#define OUTBOX_CDC_WORKER_SPOOL_SPOOL_H

#include "catalog/spool_store.h"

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

/* Whether the pipeline should have a spool, and even its row is gone. */
extern bool spool_is_lost(void);

/* Gives a spooled record's event id the present epoch, in place. */
extern void spool_renumber(const Record *record);

/*
 * The next two return what the spool lacks after a position, for spool_accept_gaps(). The first
 * reads all segments. The second is for the WAL up to a slot that has been moved past its end.
 */
extern List *spool_find_damage(XLogRecPtr delivered);
extern List *spool_find_hole(XLogRecPtr delivered, XLogRecPtr slot);

/*
 * In the current transaction, enters the gaps in the history, makes the spool whole without their
 * events, and moves its start to the position.
 */
extern void spool_accept_gaps(const List *gaps, XLogRecPtr delivered);

#endif
