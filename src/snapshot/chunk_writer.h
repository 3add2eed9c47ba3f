/*
 * chunk_writer.h
 *		Turns rows into the records of a chunk, by way of the same routing as the stream's.
 */
#ifndef OUTBOX_CDC_SNAPSHOT_CHUNK_WRITER_H
#define OUTBOX_CDC_SNAPSHOT_CHUNK_WRITER_H

#include "executor/tuptable.h"

#include "catalog/capture.h"
#include "plugin/unencodable.h"
#include "snapshot/reader_conn.h"

/* What stays the same for all the chunks that a reader writes. */
typedef struct ChunkSource
{
	const Capture *capture;
	const char *database_name;
	XLogRecPtr start_lsn; /* the pipeline's */
} ChunkSource;

typedef struct ChunkWriter ChunkWriter;

extern ChunkWriter *chunk_writer_create(const ChunkSource *source, const SnapshotJob *job,
										const ReaderRequest *request, Relation leaf, bool keyless);
extern void chunk_writer_add(ChunkWriter *writer, TupleTableSlot *slot);
extern bool chunk_writer_is_full(ChunkWriter *writer);
extern bool chunk_writer_can_mark_last(const ChunkWriter *writer, bool of_all,
									   ItemPointerData *place);
extern void chunk_writer_mark_last(ChunkWriter *writer, TupleTableSlot *slot, bool of_all);
extern void chunk_writer_finish(ChunkWriter *writer, ReaderReply *reply);

/* For the handler of an error */
extern bool chunk_writer_was_interrupted(void);
extern bool chunk_writer_interrupted_event(Interruption *interruption);

#endif
