/*
 * topic_watch.c
 *		Marks the topics of tables, and tells the worker when one of them has been deleted.
 *
 * A topic gets its mark from the delivery report of our first record, so the worker hears of the
 * mark before it hears that the record is delivered. The first survey marks the topics that had
 * records before. We report a loss once, and leave the mark as it is until the worker replaces it.
 *
 * Surveys run on a thread of their own, on a copy of the topics that is taken before the first
 * question. So no answer is ever held against a mark that is younger than it.
 */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "publisher/client.h"
#include "publisher/clock.h"
#include "publisher/topic_survey.h"
#include "publisher/topic_watch.h"

#define SURVEY_INTERVAL_MS 3000

/* Surveys of very many topics are spaced out, so that they take a small share of the time. */
#define REST_FACTOR 20
#define LONGEST_INTERVAL_MS 60000

typedef struct WatchedTopic
{
	SurveyedTopic surveyed;
	bool has_news; /* for the worker: a mark, or the loss */
} WatchedTopic;

/* Only the main thread adds topics, so it may read their number without the lock. */
static struct
{
	pthread_mutex_t lock;
	pthread_cond_t check_is_wanted;
	WatchedTopic *topics;
	size_t count;
	uint64_t wanted_check; /* the number of the latest FRAME_CHECK_TOPICS */
	uint64_t finished_check;
	uint64_t reported_check;
	atomic_bool has_news; /* read without the lock */
} watch = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* ---- The surveys' thread. These functions are called with the lock. ---- */

/* Takes over what a survey has made of a topic, unless its mark has been replaced meanwhile. */
static void
take_result(WatchedTopic *topic, const SurveyedTopic *before, const SurveyedTopic *after)
{
	if (memcmp(&topic->surveyed.mark, &before->mark, sizeof(TopicMark)) != 0)
		return;
	topic->surveyed = *after;
	if (after->is_lost != before->is_lost ||
		memcmp(&after->mark, &before->mark, sizeof(TopicMark)) != 0)
	{
		topic->has_news = true;
		watch.has_news = true;
	}
}

static bool
survey_once(bool seeks_marks)
{
	size_t count = watch.count;
	SurveyedTopic *before = calloc(2 * count, sizeof(SurveyedTopic));
	SurveyedTopic *after;
	bool is_answered;

	if (before == NULL)
		return false;
	after = before + count;
	for (size_t i = 0; i < count; i++)
		before[i] = after[i] = watch.topics[i].surveyed;

	pthread_mutex_unlock(&watch.lock);
	is_answered = topic_survey(client_surveyor(), after, count, seeks_marks);
	pthread_mutex_lock(&watch.lock);

	for (size_t i = 0; i < count; i++)
		take_result(&watch.topics[i], &before[i], &after[i]);
	free(before);
	return is_answered;
}

static void
sleep_until_due(int64_t interval_ms)
{
	int64_t due = now_ms() + interval_ms;
	struct timespec deadline = {due / 1000, due % 1000 * 1000000};

	while (watch.wanted_check == watch.finished_check &&
		   pthread_cond_timedwait(&watch.check_is_wanted, &watch.lock, &deadline) == 0)
		;
}

static void *
survey_for_ever(void *unused)
{
	int64_t interval_ms = SURVEY_INTERVAL_MS;
	bool seeks_marks = true;

	pthread_mutex_lock(&watch.lock);
	for (;;)
	{
		uint64_t check;
		int64_t began;
		int64_t rest_ms = 0;

		sleep_until_due(interval_ms);
		check = watch.wanted_check;
		began = now_ms();
		if (survey_once(seeks_marks))
		{
			/* The first survey also has to connect, so its time says nothing of the others'. */
			rest_ms = seeks_marks ? 0 : (now_ms() - began) * REST_FACTOR;
			seeks_marks = false;
		}
		interval_ms = rest_ms < SURVEY_INTERVAL_MS	  ? SURVEY_INTERVAL_MS
					  : rest_ms > LONGEST_INTERVAL_MS ? LONGEST_INTERVAL_MS
													  : rest_ms;
		if (check != watch.finished_check)
			watch.has_news = true;
		watch.finished_check = check;
		if (watch.has_news)
			channel_wake();
	}
	return NULL;
}

/* ---- The main thread ---- */

static void
start_surveys(void)
{
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&watch.check_is_wanted, &attributes);
	(void) client_surveyor();
	(void) must_start_thread(survey_for_ever);
}

static WatchedTopic *
find_watched(const char *name)
{
	for (size_t i = 0; i < watch.count; i++)
		if (strcmp(watch.topics[i].surveyed.mark.topic, name) == 0)
			return &watch.topics[i];
	return NULL;
}

/* Acts on FRAME_WATCH_TOPIC. */
void
topic_watch_add(const Frame *frame)
{
	WatchedTopic added = {0};
	TopicMark *mark = &added.surveyed.mark;
	WatchedTopic *topic;

	(void) frame_unpack(frame, mark, sizeof(*mark));
	mark->topic[MARKED_NAME_SIZE - 1] = '\0';

	pthread_mutex_lock(&watch.lock);
	if (watch.count == 0)
		start_surveys();
	if ((topic = find_watched(mark->topic)) == NULL)
	{
		watch.topics = must_allocate(realloc(watch.topics, (watch.count + 1) * sizeof(added)));
		topic = &watch.topics[watch.count++];
	}
	*topic = added;
	pthread_mutex_unlock(&watch.lock);

	for (uint32_t i = 0; i < publisher.topic_count; i++)
		if (strcmp(rd_kafka_topic_name(publisher.topics[i]->handle), mark->topic) == 0)
			publisher.topics[i]->has_had_record = false;
}

/* Acts on FRAME_CHECK_TOPICS. */
void
topic_watch_check(const Frame *frame)
{
	uint64_t check;

	Assert(watch.count > 0);
	(void) frame_unpack(frame, &check, sizeof(check));
	pthread_mutex_lock(&watch.lock);
	watch.wanted_check = check;
	pthread_cond_signal(&watch.check_is_wanted);
	pthread_mutex_unlock(&watch.lock);
}

/* Marks a topic by the report of a record that Kafka has taken, if it is watched and has no mark.
 */
void
topic_watch_note_first_record(Topic *topic, const rd_kafka_message_t *report)
{
	int64_t cluster = topic_survey_cluster(topic->producer);
	int64_t stamped = rd_kafka_message_timestamp(report, NULL);
	int64_t now = unix_time_ms();
	WatchedTopic *watched;

	topic->has_had_record = true;
	pthread_mutex_lock(&watch.lock);
	watched = find_watched(rd_kafka_topic_name(topic->handle));
	if (watched != NULL && watched->surveyed.mark.end == 0)
	{
		TopicMark *mark = &watched->surveyed.mark;

		mark->cluster = cluster;
		mark->partition = report->partition;
		mark->end = report->offset + 1;

		/* Some brokers look a time up only to the batch, so it must follow all records in that. */
		if (report->offset == 0)
			mark->time = (stamped > now ? stamped : now) + 1;
		watched->has_news = true;
		watch.has_news = true;
	}
	pthread_mutex_unlock(&watch.lock);
}

/* Sends the marks and losses that are new, and after them the end of a check. */
void
topic_watch_report(void)
{
	if (!watch.has_news)
		return;
	pthread_mutex_lock(&watch.lock);
	watch.has_news = false;
	for (WatchedTopic *topic = watch.topics; topic < watch.topics + watch.count; topic++)
	{
		if (topic->has_news)
			channel_send(topic->surveyed.is_lost ? FRAME_TOPIC_LOST : FRAME_TOPIC_MARKED,
						 &topic->surveyed.mark, sizeof(TopicMark));
		topic->has_news = false;
	}
	if (watch.reported_check != watch.finished_check)
		channel_send(FRAME_TOPICS_CHECKED, &watch.finished_check, sizeof(uint64_t));
	watch.reported_check = watch.finished_check;
	pthread_mutex_unlock(&watch.lock);
}
