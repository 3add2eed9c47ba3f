/*
 * chunk.c
 *		Holds records from the snapshot reader, and puts them to the publisher.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "common/transaction.h"
#include "kafka_client/publisher_conn.h"
#include "plugin/router.h"
#include "worker/backfill/chunk.h"
#include "worker/core/event_loop.h"
#include "worker/core/state.h"
#include "worker/errors/dead_letter.h"

typedef struct KeyedRecord
{
	uint32 key_hash;
	int offset; /* of the record, or ALREADY_PUT */
} KeyedRecord;

#define ALREADY_PUT (-1)

static Topic *
unpack_topics(Bytes packed)
{
	Topic *topics = palloc(packed.length);

	for (int i = 0; packed.length > 0; i++)
		topics[i] = message_take_topic(&packed);
	return topics;
}

static RecordSchema *
unpack_schemas(Bytes packed)
{
	RecordSchema *schemas;
	int count = 0;

	for (Bytes rest = packed; rest.length > 0; count++)
		(void) message_take_counted(&rest);
	schemas = palloc0(count * sizeof(RecordSchema));
	for (int i = 0; i < count; i++)
		schemas[i].definition = message_take_counted(&packed);
	return schemas;
}

Chunk *
chunk_create(Bytes message)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "outbox_cdc chunk", ALLOCSET_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	Chunk *chunk = palloc0(sizeof(Chunk));

	message.data = memcpy(palloc(message.length), message.data, message.length);
	chunk->context = context;
	chunk->reply = message_unpack_reply(message);
	chunk->topics = unpack_topics(chunk->reply.topics);
	chunk->schemas = unpack_schemas(chunk->reply.schemas);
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

bool
chunk_sees(const ReaderReply *reply, TransactionId xid)
{
	return !xid_was_running(xid, reply->xmax, (const TransactionId *) reply->running.data,
							reply->running.length / sizeof(TransactionId));
}

static void
put(const Chunk *chunk, Record *record)
{
	RecordSource source = {chunk->reply.published_as};

	record->source = &source;
	if (!dead_letter_takes(record))
	{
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
list_by_key(Chunk *chunk)
{
	Bytes rest = chunk->reply.records;
	Record record;

	chunk->by_key =
		MemoryContextAlloc(chunk->context, (size_t) chunk->reply.rows_sent * MOST_RECORDS_PER_ROW *
											   sizeof(KeyedRecord));
	while (rest.length > 0)
	{
		int offset = chunk->reply.records.length - rest.length;

		message_take_record(&rest, chunk->topics, chunk->schemas, &record);
		Assert(chunk->record_count < chunk->reply.rows_sent * MOST_RECORDS_PER_ROW);
		chunk->by_key[chunk->record_count++] = (KeyedRecord){hash_key(record.key), offset};
	}
}

void
chunk_put_key(Chunk *chunk, Bytes key)
{
	uint32 hash = hash_key(key);

	if (chunk->by_key == NULL)
		list_by_key(chunk);
	for (KeyedRecord *entry = chunk->by_key; entry < chunk->by_key + chunk->record_count; entry++)
	{
		Bytes rest = chunk->reply.records;
		Record record;

		if (entry->key_hash != hash || entry->offset == ALREADY_PUT)
			continue;
		rest = (Bytes){rest.data + entry->offset, rest.length - entry->offset};
		message_take_record(&rest, chunk->topics, chunk->schemas, &record);
		if (bytes_equal(record.key, key))
		{
			entry->offset = ALREADY_PUT;
			chunk->is_partly_put = true;
			put(chunk, &record);
		}
	}
}

void
chunk_put_rest(Chunk *chunk)
{
	Bytes rest = chunk->reply.records;
	Record record;

	for (int i = 0; rest.length > 0; i++)
	{
		message_take_record(&rest, chunk->topics, chunk->schemas, &record);
		if (chunk->by_key == NULL || chunk->by_key[i].offset != ALREADY_PUT)
			put(chunk, &record);
	}
}
