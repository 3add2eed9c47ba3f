/*
 * progress.h
 *		Writes what is known of a pipeline's position, and an operator's requests about it.
 */
#ifndef OUTBOX_CDC_CATALOG_PROGRESS_H
#define OUTBOX_CDC_CATALOG_PROGRESS_H

#include "catalog/pipeline.h"
#include "common/reason.h"

/* For a user's transaction, which has begun a new revision. Stores resolution and set_offset. */
extern void progress_store_request(const Pipeline *pipeline);

/*
 * Says that the outbox rows written up to now may never be delivered, so that none is cleaned up.
 * An invalid table stands for all of the pipeline's.
 */
extern void progress_note_break_in_capture(const Pipeline *pipeline, Oid table);

/* For the outboxes that have been added since the last call, by any pipeline. */
extern void progress_note_start_of_capture(void);

/*
 * How the slot was lost, if the present one replaces it and the gap has yet to be accepted.
 * Otherwise REASON_NONE.
 */
extern void progress_store_replacement(const Pipeline *pipeline, Reason loss);
extern Reason progress_read_replacement(const Pipeline *pipeline);

/*
 * For background workers. All return false, having stored nothing, if an operator has made a
 * request since the pipeline was read. A failure uses up the resolution, and enters the history.
 * The loss of the slot uses up any but resnapshot, which still asks for tables that when_needed
 * skips.
 */
extern bool progress_store(const Pipeline *pipeline);
extern bool progress_store_loss(const Pipeline *pipeline);
extern bool progress_store_failure(const Pipeline *pipeline, const Failure *failure,
								   XLogRecPtr from, XLogRecPtr to);

/* For a worker that has settled its position, and is about to stream. */
extern void progress_end_former_failure(const Pipeline *pipeline);

#endif
