/*
 * frame.h
 *		The stored form of a segment's records.
 */
#ifndef OUTBOX_CDC_WORKER_SPOOL_FRAME_H
#define OUTBOX_CDC_WORKER_SPOOL_FRAME_H

#include "lib/stringinfo.h"

#include "catalog/spool_store.h"

/* Which handles a frame has declared: those above "base", up to "last". */
typedef struct FrameHandles
{
	uint32 base;
	uint32 last;
} FrameHandles;

/* A frame that is being written. It uses the sink_handle of the topics and schemas that it gets. */
typedef struct FrameWriter
{
	StringInfoData entries;
	FrameHandles topics;
	FrameHandles schemas;
} FrameWriter;

/* Records and receipts belong to the transaction that was added last. */
extern void frame_add_transaction(FrameWriter *writer, XLogRecPtr commit_end);
extern void frame_add_record(FrameWriter *writer, const Record *record);
extern void frame_add_receipt(FrameWriter *writer, Oid table, TransactionId xid);

/* Compresses what has been added into the segment's frame, and begins the next frame. */
extern void frame_seal(FrameWriter *writer, const Pipeline *pipeline, Segment *segment);

/* Whether this is the segment as it was sealed, in a format that this release can read. */
extern bool frame_is_sound(const Pipeline *pipeline, const Segment *segment);

/*
 * Passes the contents of a sound frame to a sink's begin, enqueue and outbox_row_enqueued. It
 * allocates in CurrentMemoryContext, and frees nothing.
 */
extern void frame_replay(Bytes frame, RecordSink *sink);

#endif
