/*
 * chunk_writer.h
 *		Turns rows into the records of a chunk, by way of the same routing as the stream's.
 */
#ifndef OUTBOX_CDC_SNAPSHOT_CHUNK_WRITER_H
#define OUTBOX_CDC_SNAPSHOT_CHUNK_WRITER_H

#include "executor/tuptable.h"

#include "catalog/capture.h"
#include "compare/key_join.h"
#include "plugin/unencodable.h"
#include "snapshot/reader_conn.h"

/* Whether a row that has this record is to be sent. */
typedef bool (*RowFilterByRecord)(const Record *record);

/* What a reader knows of its pipeline, and of the job that it is working on. */
typedef struct ChunkSource
{
	const Pipeline *pipeline;
	const Capture *capture;
	const char *database_name;
	List *jobs; /* in the order in which they run */
	int job_index;
	RowFilterByRecord is_wanted; /* NULL to send all rows */
} ChunkSource;

static inline const SnapshotJob *
chunk_source_job(const ChunkSource *source)
{
	return list_nth(source->jobs, source->job_index);
}

/* The routing for the table's own topic, which is 0, or for topic.shared. */
static inline RoutedTable *
routed_table_for(const CachedRelation *routing, int topic)
{
	return topic == 0 ? routing->table : routing->table->shared;
}

typedef struct ChunkWriter ChunkWriter;

extern ChunkWriter *chunk_writer_create(const ChunkSource *source, const SnapshotJob *job,
										const ReaderRequest *request, Relation leaf, bool keyless);
extern void chunk_writer_add(ChunkWriter *writer, TupleTableSlot *slot);
extern void chunk_writer_add_lost_key(ChunkWriter *writer, const LostKey *lost,
									  RecordSchema *key_schema, Bytes key_json);
extern bool chunk_writer_is_full(ChunkWriter *writer);
extern bool chunk_writer_can_mark_last(const ChunkWriter *writer, bool of_all,
									   ItemPointerData *place);
extern void chunk_writer_mark_last(ChunkWriter *writer, TupleTableSlot *slot, bool of_all);
extern void chunk_writer_finish(ChunkWriter *writer, ReaderReply *reply);

/* For the handler of an error */
extern bool chunk_writer_was_interrupted(void);
extern bool chunk_writer_interrupted_event(Interruption *interruption);

#endif
