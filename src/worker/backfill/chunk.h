/*
 * chunk.h
 *		Records from the snapshot reader, held until the stream is at the right place for them.
 */
#ifndef OUTBOX_CDC_WORKER_BACKFILL_CHUNK_H
#define OUTBOX_CDC_WORKER_BACKFILL_CHUNK_H

#include "shmem/shared.h"
#include "snapshot/reader_conn.h"

typedef struct Chunk
{
	MemoryContext context;
	ReaderReply reply;
	Topic *topics;
	RecordSchema *schemas;
	TableCounters *counters;

	/* Made only if some records must go ahead of the rest. */
	struct KeyedRecord *by_key;
	int record_count;
	bool is_partly_put;
} Chunk;

/* Copies the reply. */
extern Chunk *chunk_create(Bytes message);
extern void chunk_free(Chunk *chunk);

/* Whether the chunk's rows show what a transaction did. */
extern bool chunk_sees(const ReaderReply *reply, TransactionId xid);

/* Each record is put once. The caller has passed the commit gate for the chunk's horizon. */
extern void chunk_put_key(Chunk *chunk, Bytes key);
extern void chunk_put_rest(Chunk *chunk);

#endif
