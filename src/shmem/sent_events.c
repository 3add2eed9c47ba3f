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

/* The value is most of a record, and processors compute its CRC several times as fast as a hash. */
uint64
sent_event_digest(const char *topic, Bytes key, Bytes value, const RecordHeader *headers,
				  int header_count)
{
	pg_crc32c crc;
	uint64 digest;

	INIT_CRC32C(crc);
	if (value.length > 0)
		COMP_CRC32C(crc, value.data, value.length);
	digest = add_to_digest(add_to_digest(crc, bytes_of(topic)), key);
	for (int i = 0; i < header_count; i++)
		digest = add_to_digest(digest, headers[i].value);
	return digest;
}

static int
place_of_topic(SentEvents *sent, const char *name)
{
	int place;

	for (place = 0; place < (int) Min(sent->topic_count, SENT_TOPIC_COUNT); place++)
		if (strcmp(sent->topics[place], name) == 0)
			return place;
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	place = (int) (sent->topic_count++ % SENT_TOPIC_COUNT);
	strlcpy(sent->topics[place], name, sizeof(sent->topics[place]));
	LWLockRelease(shared->lock);
	return place;
}

void
sent_events_add(SentEvents *sent, const Record *record)
{
	const char *topic = record->topic->name;
	uint64 count = pg_atomic_read_u64(&sent->count);

	sent->events[count % SENT_EVENT_COUNT] = (SentEvent){
		sent_event_digest(topic, record->key, record->value, record->headers, record->header_count),
		GetCurrentTimestamp(), record->event.commit_lsn, record_table(record),
		place_of_topic(sent, topic)};
	(void) pg_atomic_fetch_add_u64(&sent->count, 1);
}

/* The worker goes on meanwhile, so the events that it may have replaced are left out. */
List *
sent_events_of(const char *pipeline_id, Oid table, List **topics)
{
	SentEvents *copy = palloc(sizeof(SentEvents));
	bool is_listed[SENT_TOPIC_COUNT] = {false};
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

		if (event->table != table)
			continue;
		events = lappend(events, event);
		if (!is_listed[event->topic])
			*topics = lappend(*topics, copy->topics[event->topic]);
		is_listed[event->topic] = true;
	}
	return events;
}
