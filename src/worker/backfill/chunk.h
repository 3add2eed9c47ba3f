/*
 * chunk.h
 *		Records from the snapshot reader, held until the stream is at the right place for them.
 */
#ifndef OUTBOX_CDC_WORKER_BACKFILL_CHUNK_H
#define OUTBOX_CDC_WORKER_BACKFILL_CHUNK_H

#include "shmem/shared.h"
#include "snapshot/reader_conn.h"

/* Takes a record out of the stream, as a dead letter, and returns true; or else returns false. */
typedef bool (*RecordFilter)(const Record *record);

typedef struct Chunk
{
	MemoryContext context; /* has this struct and all that it points to, except the counters */
	ReaderReply reply;
	Topic *topics; /* what the handles in the records stand for */
	RecordSchema *schemas;
	TableCounters *counters;
	RecordFilter set_aside;

	bool must_be_staged; /* a Kafka transaction with these records needs its cursor staged */
	bool is_staged;

	/* This index of the records is made only if some may have to go ahead of the rest. */
	struct KeyedRecord *by_key;
	int record_count;
	bool is_partly_enqueued;
} Chunk;

extern Chunk *chunk_create(Bytes message, RecordFilter set_aside);
extern void chunk_free(Chunk *chunk);
extern bool chunk_snapshot_sees(const ChunkSnapshot *snapshot, TransactionId xid);
extern bool chunk_enqueue_key(Chunk *chunk, Bytes key);
extern void chunk_enqueue_rest(Chunk *chunk);

static inline bool
chunk_awaits_staging(const Chunk *chunk)
{
	return chunk->must_be_staged && !chunk->is_staged;
}

#endif
