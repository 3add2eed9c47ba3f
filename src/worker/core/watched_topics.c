/*
 * watched_topics.c
 *		Has the publisher watch the topics of tables, and acts on what it reports.
 *
 * A worker that streams can run no SQL. It appends new marks to a scratch file, before it takes the
 * checkpoint that passes their records, and the manager moves them into the catalog. When a topic
 * is lost, the worker only retires. The stored mark still contradicts Kafka then, so the next
 * worker finds the same loss as it starts: see deleted_topics.c.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/hsearch.h"

#include "common/scratch_file.h"
#include "kafka_client/publisher_conn.h"
#include "route/side_topic.h"
#include "worker/core/state.h"
#include "worker/core/watched_topics.h"

typedef struct WatchedTopic
{
	char name[MARKED_NAME_SIZE];
	bool is_lost;
	bool is_unused;
} WatchedTopic;

static struct
{
	HTAB *topics; /* of WatchedTopic; NULL until there is one */
	char path[MAXPGPATH];
	const WatchedTopic *latest_loss; /* that has not been taken, or NULL */
	bool retires_on_loss;
	Instant requested_check; /* a check is numbered by the time at which it was wanted */
} watch;

void
watched_topics_add(const TopicMark *mark)
{
	WatchedTopic *topic;

	if (watch.topics == NULL)
	{
		HASHCTL layout = {.keysize = MARKED_NAME_SIZE, .entrysize = sizeof(WatchedTopic)};

		strlcpy(watch.path, scratch_path(MyPipeline->id, SCRATCH_MARKS), sizeof(watch.path));
		watch.topics =
			hash_create("outbox_cdc watched topics", 64, &layout, HASH_ELEM | HASH_STRINGS);
	}
	topic = hash_search(watch.topics, mark->topic, HASH_ENTER, NULL);
	topic->is_lost = false;
	topic->is_unused = false;
	publisher_watch_topic(mark);
}

static WatchedTopic *
find_watched(const char *name)
{
	return watch.topics ? hash_search(watch.topics, name, HASH_FIND, NULL) : NULL;
}

void
watched_topics_add_unused(const char *name)
{
	TopicMark none = {0};

	strlcpy(none.topic, name, sizeof(none.topic));
	watched_topics_add(&none);
	find_watched(none.topic)->is_unused = true;
}

void
watched_topics_note(const Record *record)
{
	const char *prefix = MyWorker.options->shadow_prefix;
	TopicMark none = {0};

	if (record->source == NULL || record->op == OP_SCHEMA_CHANGE ||
		capture_is_outbox(MyWorker.capture, record->source->table))
		return;
	snprintf(none.topic, sizeof(none.topic), "%s%s", prefix ? prefix : "", record->topic->name);
	if (find_watched(none.topic) == NULL)
		watched_topics_add(&none);
}

static void
request_check(Instant wanted_at)
{
	watch.requested_check = wanted_at;
	if (watch.topics == NULL)
		return;
	publisher_check_topics(wanted_at);
	publisher_send();
}

void
watched_topics_check(void)
{
	request_check(instant_now());
}

bool
watched_topics_are_checked(void)
{
	return publisher_has_checked_topics();
}

List *
watched_topics_take_lost(void)
{
	const WatchedTopic *topic;
	HASH_SEQ_STATUS scan;
	List *names = NIL;

	watch.retires_on_loss = true;
	if (watch.latest_loss == NULL)
		return NIL;
	watch.latest_loss = NULL;
	hash_seq_init(&scan, watch.topics);
	while ((topic = hash_seq_search(&scan)) != NULL)
		if (topic->is_lost)
			names = lappend(names, pstrdup(topic->name));
	return names;
}

void
watched_topics_read_replies(void)
{
	for (; publisher->oldest_kept != NULL; publisher_finish_oldest_kept())
	{
		const KeptFrame *frame = publisher->oldest_kept;
		WatchedTopic *topic;
		TopicMark mark;

		if (frame->header.length != sizeof(mark))
			continue;
		memcpy(&mark, frame->payload, sizeof(mark));
		mark.topic[MARKED_NAME_SIZE - 1] = '\0';
		if ((topic = find_watched(mark.topic)) == NULL)
			continue;
		if (frame->header.type == FRAME_TOPIC_MARKED &&
			(!topic->is_unused || watch.retires_on_loss))
			scratch_append(watch.path, &mark, sizeof(mark),
						   "A topic has no mark until the pipeline restarts.");
		else if (frame->header.type == FRAME_TOPIC_MARKED || frame->header.type == FRAME_TOPIC_LOST)
		{
			topic->is_lost = true;
			watch.latest_loss = topic;
		}
	}
}

void
watched_topics_serve(void)
{
	Instant wanted = (Instant) pg_atomic_read_u64(&MyPipeline->topic_check_wanted);

	watched_topics_read_replies();
	if (!watch.retires_on_loss)
		return;
	if (watch.latest_loss != NULL)
	{
		if (worker_is_outdated())
			return;
		ereport(LOG,
				errmsg("pipeline \"%s\" starts again: topic \"%s\" seems to have been deleted",
					   MyWorker.pipeline->name, watch.latest_loss->name),
				errhidecontext(true));
		worker_retire();
		return;
	}

	if (!watched_topics_are_checked())
		return;
	if ((Instant) pg_atomic_read_u64(&MyPipeline->topics_checked) < watch.requested_check)
	{
		pg_atomic_write_u64(&MyPipeline->topics_checked, watch.requested_check);
		ConditionVariableBroadcast(&shared->progress);
	}
	if (wanted > watch.requested_check)
	{
		request_check(wanted);

		/* With no topic to check there is no answer, which would bring us back here. */
		if (watched_topics_are_checked())
			SetLatch(MyLatch);
	}
}
