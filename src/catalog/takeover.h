/*
 * takeover.h
 *		Where a pipeline takes over from a Debezium connector.
 */
#ifndef OUTBOX_CDC_CATALOG_TAKEOVER_H
#define OUTBOX_CDC_CATALOG_TAKEOVER_H

#include "catalog/pipeline.h"
#include "shmem/slot_state.h"

typedef struct Takeover
{
	const char *old_slot;	/* NULL once it has been dropped */
	XLogRecPtr resume_lsn;	/* the connector has sent every transaction that ends by here */
	XLogRecPtr last_commit; /* the end of the last that it saw, or invalid */

	/* It has also sent this one's changes before change_lsn, and so many of those at it. */
	TransactionId xid;
	XLogRecPtr change_lsn;
	int64 changes_at_lsn;
} Takeover;

extern void takeover_store(const Pipeline *pipeline, const Takeover *takeover);

/* NULL for a pipeline that took over from nobody. */
extern Takeover *takeover_find(const Pipeline *pipeline);

/* Raises an error unless a pipeline can go on from that slot now. The hint ends with "retry". */
extern SlotState takeover_require_old_slot(const char *name, const char *retry);

/* So that a later slot of the same name is not taken for the way back. */
extern void takeover_forget_dropped_slots(void);

#endif
