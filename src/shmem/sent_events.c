/*
 * sent_events.c
 *		A ring of each pipeline's last outbox events in shared memory.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "port/pg_crc32c.h"
#include "utils/timestamp.h"

#include "shmem/sent_events.h"
#include "shmem/shared.h"

static uint64
add_to_digest(uint64 digest, Bytes bytes)
{
	return hash_bytes_extended((const unsigned char *) (bytes.data ? bytes.data : ""), bytes.length,
							   digest);
}

static uint64
hash_topic(const char *name)
{
	return add_to_digest(0, bytes_of(name));
}

/* The value is most of a record, and processors compute its CRC several times as fast as a hash. */
static uint64
digest_of(uint64 topic_hash, Bytes key, Bytes value, const RecordHeader *headers, int header_count)
{
	pg_crc32c crc;
	uint64 digest;

	INIT_CRC32C(crc);
	if (value.length > 0)
		COMP_CRC32C(crc, value.data, value.length);
	digest = add_to_digest(topic_hash ^ crc, key);
	for (int i = 0; i < header_count; i++)
		digest = add_to_digest(digest, headers[i].value);
	return digest;
}

uint64
sent_event_digest(const char *topic, Bytes key, Bytes value, const RecordHeader *headers,
				  int header_count)
{
	return digest_of(hash_topic(topic), key, value, headers, header_count);
}

static void
note_topic(SentEvents *sent, const char *name, uint64 hash)
{
	int place;

	for (place = 0; place < SENT_TOPIC_COUNT; place++)
		if (sent->topic_hashes[place] == hash)
			return;
	place = (int) (sent->topic_count++ % SENT_TOPIC_COUNT);
	strlcpy(sent->topics[place], name, sizeof(sent->topics[place]));
	sent->topic_hashes[place] = hash;
}

void
sent_events_add(SentEvents *sent, const Record *record)
{
	uint64 topic_hash = hash_topic(record->topic->name);
	uint64 count = pg_atomic_read_u64(&sent->count);

	note_topic(sent, record->topic->name, topic_hash);
	sent->events[count % SENT_EVENT_COUNT] = (SentEvent){
		digest_of(topic_hash, record->key, record->value, record->headers, record->header_count),
		GetCurrentTimestamp(), record->event.commit_lsn, topic_hash, record_table(record)};
	pg_write_barrier();
	pg_atomic_write_u64(&sent->count, count + 1);
	pg_write_barrier();
}

/* Returns NULL if another topic has taken its place, or was taking it during the copy. */
static char *
topic_of(SentEvents *copy, const SentEvent *event)
{
	for (int place = 0; place < SENT_TOPIC_COUNT; place++)
		if (copy->topic_hashes[place] == event->topic_hash &&
			hash_topic(copy->topics[place]) == event->topic_hash)
			return copy->topics[place];
	return NULL;
}

/* The worker goes on meanwhile, so the events that it may have replaced are left out. */
List *
sent_events_of(const char *pipeline_id, Oid table, List **topics)
{
	SentEvents *copy = palloc(sizeof(SentEvents));
	SharedPipeline *entry;
	uint64 before = 0;
	uint64 after = 0;
	List *events = NIL;

	LWLockAcquire(shared->lock, LW_SHARED);
	if ((entry = shared_find_pipeline(MyDatabaseId, pipeline_id)) != NULL)
	{
		before = pg_atomic_read_u64(&entry->sent.count);
		pg_read_barrier();
		memcpy(copy, &entry->sent, sizeof(SentEvents));
		pg_read_barrier();
		after = pg_atomic_read_u64(&entry->sent.count);
	}
	LWLockRelease(shared->lock);

	*topics = NIL;
	for (uint64 i = after < SENT_EVENT_COUNT ? 0 : after - SENT_EVENT_COUNT + 1; i < before; i++)
	{
		SentEvent *event = &copy->events[i % SENT_EVENT_COUNT];
		char *topic = event->table == table ? topic_of(copy, event) : NULL;

		if (topic == NULL)
			continue;
		events = lappend(events, event);
		*topics = list_append_unique_ptr(*topics, topic);
	}
	return events;
}
