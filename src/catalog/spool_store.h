/*
 * spool_store.h
 *		The tables that hold pipelines' spools. src/worker/spool/README.md explains the terms.
 */
#ifndef OUTBOX_CDC_CATALOG_SPOOL_STORE_H
#define OUTBOX_CDC_CATALOG_SPOOL_STORE_H

#include "datatype/timestamp.h"

#include "catalog/pipeline.h"
#include "common/record.h"

typedef struct Spool
{
	/* It has every transaction that ends after start_lsn, and at or before end_lsn. */
	XLogRecPtr start_lsn;
	XLogRecPtr end_lsn;
	EventPosition last_event; /* that it has; this may be partway through a later transaction */

	/* Its segments are numbered from first_segment up to, but not including, next_segment. */
	int64 first_segment;
	int64 next_segment;
	int64 bytes; /* of their frames */

	uint32 epoch; /* in which it began */
} Spool;

typedef struct Segment
{
	int64 number;

	/* The ends of the first and the last commit of which it has records. */
	XLogRecPtr first_lsn;
	XLogRecPtr last_lsn;
	TimestampTz first_commit_time;

	Bytes frame;	/* see worker/spool/frame.c */
	int64 revision; /* of the pipeline, whose options the records were encoded under */
} Segment;

/* Returns NULL if the pipeline has no spool. */
extern Spool *spool_find(const Pipeline *pipeline);

/*
 * A slot follows the spool, so its position tells only what has been decoded. These give a position
 * up to which Kafka has everything. The function's caller must have read the slot first. The SQL is
 * for a query in which p is the pipeline and s its slot. Only the manager may use it, as no other
 * process can be sure that a spool does not begin during its statement.
 */
extern XLogRecPtr spool_delivered_lsn(const Pipeline *pipeline, XLogRecPtr slot_position);
#define SQL_DELIVERED_LSN                                                                          \
	"least(s.confirmed_flush_lsn, (SELECT start_lsn FROM outbox_cdc.spool WHERE pipeline = p.id))"

/* When the spool's first transaction committed, or 0 if it has no segment. */
extern TimestampTz spool_oldest_commit_time(const Pipeline *pipeline, const Spool *spool);

/* Creates or overwrites a spool's row. Only the pipeline's worker may decide what it says. */
extern void spool_store(const Pipeline *pipeline, const Spool *spool);

/*
 * Adds a segment, or replaces the one with its number. No logical decoding sees its contents. The
 * caller then stores the spool.
 */
extern void spool_store_segment(const Pipeline *pipeline, const Segment *segment);

/* The same, once an operator has given the old one up. It zeroes the corrupt pages that it meets.
 */
extern void spool_replace_damaged_segment(const Pipeline *pipeline, const Segment *segment);

/* Segments whose only damage is in an index can be read again after this. */
extern void spool_rebuild_indexes(void);

/*
 * A worker that decodes leaves its spool's new state in a scratch file, with the segment that it
 * adds or NULL. The manager stores that, and may do so twice.
 */
extern void spool_write_file(const Pipeline *pipeline, const Spool *spool, const Segment *segment);
extern void spool_store_file(const Pipeline *pipeline);

/* Returns NULL if the segment's row is missing, or PostgreSQL finds it corrupt. */
extern Segment *spool_read_segment(const Pipeline *pipeline, int64 number);

/* Moves the spool's start to a position, and lets go of the segments that end by then. */
extern void spool_release(const Pipeline *pipeline, Spool *spool, XLogRecPtr lsn);

/* Sets the spool's size from its segments, after some have been replaced. */
extern void spool_count_bytes(const Pipeline *pipeline, Spool *spool);

/* Ends a spool. The rows of its segments stay, for spool_return_space(). */
extern void spool_delete(const Pipeline *pipeline);

/* What the segments of this database take on disk, with those that are no longer needed. */
extern int64 spool_table_size(void);

/*
 * Gives that space back to the file system, if no pipeline has any segments left, or if it may
 * write WAL and they have few. Otherwise, if it may, it deletes some of those whose spool has
 * ended. Returns false if a lock is in the way.
 */
extern bool spool_return_space(bool may_write_wal);

#endif
