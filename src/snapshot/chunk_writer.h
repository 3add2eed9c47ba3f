/*
 * chunk_writer.h
 *		Turns rows into the records of a reader's reply, by way of the stream's own routing.
 */
#ifndef OUTBOX_CDC_CHUNK_WRITER_H
#define OUTBOX_CDC_CHUNK_WRITER_H

#include "executor/tuptable.h"

#include "catalog/capture.h"
#include "plugin/unencodable.h"
#include "snapshot/reader_conn.h"

/* What stays the same for all the chunks that a reader writes. */
typedef struct ChunkSource
{
	const Capture *capture;
	const char *database_name;
	XLogRecPtr start_lsn;
} ChunkSource;

typedef struct ChunkWriter ChunkWriter;

/*
 * NULL if the part is not captured. Until the writer is finished, the process has only the rights
 * of the part's owner. The records stay valid until the next writer is created.
 */
extern ChunkWriter *chunk_writer_create(const ChunkSource *source, const SnapshotJob *job,
										const ReaderRequest *request, Relation part, bool keyless);
extern void chunk_writer_add(ChunkWriter *writer, TupleTableSlot *slot);
extern bool chunk_writer_is_full(ChunkWriter *writer);

/*
 * That a row ends the table, and perhaps the whole snapshot, shows only after it has been written.
 * The first of these gives its place, and the second takes the row and writes it again.
 */
extern bool chunk_writer_can_mark_last(const ChunkWriter *writer, bool of_all,
									   ItemPointerData *place);
extern void chunk_writer_mark_last(ChunkWriter *writer, TupleTableSlot *slot, bool of_all);

extern void chunk_writer_finish(ChunkWriter *writer, ReaderReply *reply);

/* After an error: whether its message may quote a row. */
extern bool chunk_writer_was_interrupted(void);

/* Likewise, before the writer is freed: whether the row was being encoded. */
extern bool chunk_writer_interrupted_event(Interruption *interruption);

#endif
