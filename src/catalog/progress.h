/*
 * progress.h
 *		What is known of a pipeline's position in the stream, and an operator's requests about it.
 */
#ifndef OUTBOX_CDC_CATALOG_PROGRESS_H
#define OUTBOX_CDC_CATALOG_PROGRESS_H

#include "catalog/pipeline.h"
#include "common/record.h"
#include "protocol/position.h"
#include "shmem/slot_state.h"

/* Stores resolution and set_offset, for a user's transaction that has begun a new revision. */
extern void progress_store_request(const Pipeline *pipeline);

/* Sets slot_replaced_for, in the catalog and in the struct. REASON_NONE clears it. */
extern void progress_store_replacement(Pipeline *pipeline, Reason loss);

/*
 * Reads slot_replaced_for afresh. A worker stores it before it makes the new slot. So a session
 * that has seen a usable slot must call this afterwards, and not rely on a row that it read before.
 */
extern Reason progress_read_replacement(const Pipeline *pipeline);

/* Sets has_spool in the catalog. The offset_limit ends with the spool. */
extern void progress_store_has_spool(const Pipeline *pipeline, bool has_spool);

/* Sets dry_run_in and offset_limit in the catalog. */
extern void progress_store_dry_run(const Pipeline *pipeline, Oid database, XLogRecPtr offset_limit);

/* For a user's transaction that has begun a new revision: sets is_moving, and expects no offset. */
extern void progress_store_move(const Pipeline *pipeline);

/* Sets names_checked in the catalog. */
extern void progress_store_names_checked(const Pipeline *pipeline);

/*
 * The next three are for background workers. Each stores nothing and returns false if an operator
 * has made a request since the pipeline was read, because that request must not be overwritten.
 */

/* Stores the resolution, the positions, the epoch, the offset topic, dry_run_in and is_moving. */
extern bool progress_store(const Pipeline *pipeline);

/*
 * Stores known_lsn when the slot is lost. That uses up any resolution but resnapshot, which also
 * asks for the tables that snapshot.mode = when_needed would skip.
 */
extern bool progress_store_loss(const Pipeline *pipeline);

/* Whether another transaction has deleted the pipeline. It need not have committed. */
extern bool progress_is_being_deleted(const Pipeline *pipeline);

/* Stops the pipeline, uses up the resolution, and enters the failure in the history. */
extern bool progress_store_failure(const Pipeline *pipeline, const Failure *failure,
								   XLogRecPtr from, XLogRecPtr to);

/* The key of the row that has stopped the pipeline, as in common/row_key.h. It may be null. */
extern void progress_store_failure_key(const Pipeline *pipeline, Bytes key);
extern Bytes progress_read_failure_key(const Pipeline *pipeline);

/* Clears former_failure in the catalog. A worker calls it when it is about to stream. */
extern void progress_end_former_failure(const Pipeline *pipeline);

/* Has workers leave out an event of the present epoch. row_xid is as in Failure. */
extern void skipped_event_add(const Pipeline *pipeline, EventPosition event, const char *row_xid);

/* The EventPositions of the skipped events that a worker may still meet. */
extern List *skipped_event_list(const Pipeline *pipeline);

/*
 * The xids that wrote the outbox rows of skipped events, which clean-up must leave. They come as a
 * list of OIDs, because PostgreSQL 15 has no lists of xids.
 */
extern List *skipped_event_row_xids(const Pipeline *pipeline);

/* Forgets the skipped rows of snapshots, for the pipelines whose snapshots have all finished. */
extern void skipped_event_forget_leftovers(void);

/* Where a pipeline takes over from a Debezium connector. */
typedef struct Takeover
{
	const char *old_slot;	/* NULL once it has been dropped */
	XLogRecPtr resume_lsn;	/* the connector has sent every transaction that ends by here */
	XLogRecPtr last_commit; /* the end of the last that it saw, or invalid */

	/*
	 * The connector has also sent part of transaction xid: its changes before change_lsn, and the
	 * first changes_at_lsn of those at that position.
	 */
	TransactionId xid;
	XLogRecPtr change_lsn;
	int64 changes_at_lsn;
} Takeover;

extern void takeover_store(const Pipeline *pipeline, const Takeover *takeover);

/* NULL for a pipeline that took over from nobody. */
extern Takeover *takeover_find(const Pipeline *pipeline);

/* Raises an error unless a pipeline can go on from the connector's slot, once that is unused. */
extern SlotState takeover_require_usable_slot(const char *name);

/* "retry" says how to try again, and ends the hint. */
extern void takeover_require_unused(const SlotState *slot, const char *retry);

/*
 * Clears old_slot where that slot has been dropped, so that a later slot of the same name is not
 * taken for the connector's.
 */
extern void takeover_forget_dropped_slots(void);

#endif
