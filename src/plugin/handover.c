/*
 * handover.c
 *		Turns a connector's position within a transaction into one of ours.
 *
 * The changes that it has sent are still routed, so that transaction metadata counts them.
 */
#include "postgres.h"

#include "common/event_id.h"
#include "plugin/handover.h"

void
handover_note_change(Handover *handover, RecordSink *sink, const ReorderBufferTXN *txn,
					 XLogRecPtr lsn, uint64 number)
{
	const Takeover *takeover = handover->takeover;
	int64 later_changes;

	if (txn->xid != takeover->xid || lsn > takeover->change_lsn)
		return;

	/* The rows of a COPY share a position. */
	handover->changes_at_lsn += lsn == takeover->change_lsn;
	later_changes = takeover->changes_at_lsn - handover->changes_at_lsn;

	/* All records of one change have the same offset, so the last may lack its tombstone. */
	if (lsn < takeover->change_lsn || later_changes > 0)
		sink->pass_over(sink, (EventPosition){txn->final_lsn, event_ordinal(number + 1, 0) - 1});
	else if (later_changes == 0)
		sink->pass_over(sink, (EventPosition){txn->final_lsn, event_ordinal(number, PART_CHANGE)});
	else if (number == 1)
		sink->pass_over(sink, (EventPosition){txn->final_lsn, 0});
}
