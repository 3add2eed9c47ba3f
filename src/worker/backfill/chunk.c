/*
 * chunk.c
 *		Holds records from the snapshot reader, and enqueues them for the publisher.
 *
 * Each record is enqueued once: either ahead of the rest, because a change to its key is about to
 * be, or with the rest. Before either, the caller must have passed the commit gate for the chunk's
 * high watermark, or the record could show a commit that a failover takes back.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "common/record_pack.h"
#include "common/transaction.h"
#include "plugin/router.h"
#include "worker/backfill/chunk.h"
#include "worker/backfill/touched_keys.h"
#include "worker/core/event_loop.h"
#include "worker/core/null_keys.h"

typedef struct KeyedRecord
{
	uint32 key_hash;
	int offset; /* among the chunk's records, or ALREADY_ENQUEUED */
} KeyedRecord;

#define ALREADY_ENQUEUED (-1)

/* Makes a chunk from a copy of the reader's reply. */
Chunk *
chunk_create(Bytes message, RecordFilter set_aside)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "outbox_cdc chunk", ALLOCSET_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	Chunk *chunk = palloc0(sizeof(Chunk));

	message.data = memcpy(palloc(message.length), message.data, message.length);
	chunk->context = context;
	chunk->reply = message_unpack_reply(message);
	chunk->set_aside = set_aside;
	chunk->topics = reply_topics(&chunk->reply);
	chunk->schemas = reply_schemas(&chunk->reply);

	MemoryContextSwitchTo(TopMemoryContext);
	if (chunk->reply.records.length > 0)
		chunk->counters = table_counters_get(MyPipeline, chunk->reply.published_as);
	MemoryContextSwitchTo(previous);
	return chunk;
}

void
chunk_free(Chunk *chunk)
{
	MemoryContextDelete(chunk->context);
}

/* Whether rows that were read under a snapshot show what a committed transaction did. */
bool
chunk_snapshot_sees(const ChunkSnapshot *snapshot, TransactionId xid)
{
	return !xid_was_running(xid, snapshot->xmax, (const TransactionId *) snapshot->running.data,
							snapshot->running.length / sizeof(TransactionId));
}

/* Unpacks the record at an offset, and returns the offset of the next. */
static inline int
record_at(const Chunk *chunk, int offset, Record *record)
{
	Bytes records = chunk->reply.records;
	Span rest = {records.data + offset, records.length - offset};

	record_unpack(&rest, chunk->topics, chunk->schemas, record);
	return (int) (rest.data - records.data);
}

static void
enqueue(const Chunk *chunk, Record *record)
{
	RecordSource source = {chunk->reply.published_as};

	if (chunk->reply.may_be_withheld && record->key.data == NULL && record->op != OP_UNENCODED &&
		null_keys_withhold(record->topic, source.table, chunk->reply.snapshot.high_watermark))
		return;
	record->source = &source;
	if (!(chunk->reply.needs_touched_keys && touched_keys_have(record->key)) &&
		!chunk->set_aside(record))
	{
		touched_keys_note(record);
		table_counters_count(chunk->counters, record->op,
							 record->key.length + record->value.length);
		event_loop_enqueue(record);
	}
	record->source = NULL;
}

static uint32
hash_key(Bytes key)
{
	return key.data ? hash_bytes((const unsigned char *) key.data, key.length) : 0;
}

static void
index_by_key(Chunk *chunk)
{
	size_t room = (size_t) chunk->reply.rows_sent * MOST_RECORDS_PER_ROW;
	Record record;

	chunk->by_key = MemoryContextAlloc(chunk->context, room * sizeof(KeyedRecord));
	for (int offset = 0, next; offset < chunk->reply.records.length; offset = next)
	{
		next = record_at(chunk, offset, &record);
		Assert((size_t) chunk->record_count < room);
		chunk->by_key[chunk->record_count++] = (KeyedRecord){hash_key(record.key), offset};
	}
}

/* Enqueues the records with a Kafka key ahead of the rest. Returns whether there were any. */
bool
chunk_enqueue_key(Chunk *chunk, Bytes key)
{
	uint32 hash = hash_key(key);
	bool found = false;

	if (chunk->by_key == NULL)
		index_by_key(chunk);
	for (KeyedRecord *entry = chunk->by_key; entry < chunk->by_key + chunk->record_count; entry++)
	{
		Record record;

		if (entry->key_hash != hash || entry->offset == ALREADY_ENQUEUED)
			continue;
		(void) record_at(chunk, entry->offset, &record);
		if (bytes_equal(record.key, key))
		{
			entry->offset = ALREADY_ENQUEUED;
			found = chunk->is_partly_enqueued = true;
			enqueue(chunk, &record);
		}
	}
	return found;
}

/* Enqueues, in their order, the records that have not gone ahead. */
void
chunk_enqueue_rest(Chunk *chunk)
{
	Record record;

	for (int i = 0, offset = 0; offset < chunk->reply.records.length; i++)
	{
		offset = record_at(chunk, offset, &record);
		if (chunk->by_key == NULL || chunk->by_key[i].offset != ALREADY_ENQUEUED)
			enqueue(chunk, &record);
	}
}
