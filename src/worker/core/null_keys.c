/*
 * null_keys.c
 *		Keeps the rows of a table that has no key out of a compacted topic.
 *
 * Such a topic rejects a null key, which would stop the whole pipeline. Yet a table often lacks its
 * key only for a while: a restore loads the rows first. So they are left out, and the table is
 * stale until it has a key and a repair has sent them.
 *
 * The drift asks for a comparison, because a job that only sends rows would leave them out too, and
 * must not end it. A worker asks Kafka about each topic once, and reads no catalog here.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "plugin/recurring_drift.h"
#include "worker/core/event_loop.h"
#include "worker/core/null_keys.h"

/* Kafka allows 249 bytes. */
#define TOPIC_NAME_SIZE 256

typedef struct KnownTopic
{
	char name[TOPIC_NAME_SIZE];
	bool is_compacted;
} KnownTopic;

static RecurringDrift *drift;
static HTAB *topics;

void
null_keys_start(RecordSink *sink)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
	HASHCTL layout = {.keysize = TOPIC_NAME_SIZE, .entrysize = sizeof(KnownTopic)};

	drift = recurring_drift_create(sink);
	topics =
		hash_create("outbox_cdc topics of keyless tables", 16, &layout, HASH_ELEM | HASH_STRINGS);
	MemoryContextSwitchTo(previous);
}

static bool
is_compacted(const Topic *topic)
{
	KnownTopic *known = hash_search(topics, topic->name, HASH_FIND, NULL);

	if (known == NULL)
	{
		TopicDescription description = event_loop_describe_topic(topic);

		known = hash_search(topics, topic->name, HASH_ENTER, NULL);
		known->is_compacted = description.compaction == COMPACTION_ON;
	}
	return known->is_compacted;
}

bool
null_keys_withhold(const Topic *topic, Oid table, XLogRecPtr lsn)
{
	char message[2 * TOPIC_NAME_SIZE];

	if (!is_compacted(topic))
		return false;
	if (!recurring_drift_is_news(drift, table, 0, lsn))
		return true;
	snprintf(message, sizeof(message),
			 "rows that have no key were left out of topic \"%s\", because it is compacted",
			 topic->name);
	recurring_drift_report(drift, 0,
						   (Problem){REASON_UNPUBLISHED_CHANGE, table, message,
									 "Add a primary key, or set message.key.columns.",
									 MEND_COMPARISON});
	return true;
}
