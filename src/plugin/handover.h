/*
 * handover.h
 *		Leaves out what a Debezium connector had sent of the transaction in which it stopped.
 */
#ifndef OUTBOX_CDC_HANDOVER_H
#define OUTBOX_CDC_HANDOVER_H

#include "replication/reorderbuffer.h"

#include "catalog/takeover.h"
#include "common/record.h"

typedef struct Handover
{
	const Takeover *takeover;
	int64 changes_at_lsn; /* so far */
} Handover;

/* Call it before the records of each change, whether or not the change has any. */
extern void handover_note_change(Handover *handover, RecordSink *sink, const ReorderBufferTXN *txn,
								 XLogRecPtr lsn, uint64 number);

#endif
