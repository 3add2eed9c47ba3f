/*
 * topics.c
 *		Makes sure that a topic exists before its first record is produced.
 *
 * We look before we create, so that a pipeline whose topics exist needs no right to create any.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "publisher/admin.h"
#include "publisher/clock.h"
#include "publisher/health.h"
#include "publisher/lanes.h"
#include "publisher/pacing.h"
#include "publisher/producer.h"
#include "publisher/topics.h"
#include "publisher/transaction.h"

#define ASK_AGAIN_MS 20
#define AWAIT_LEADERS_MS 3000

/* A topic that was created, or said to exist, may have been deleted before it was ever listed. */
#define CREATE_AGAIN_MS 3000

/* With "delete" beside it, an offset would still expire. */
#define OFFSET_POLICY "compact"

static DeclaredTopic **topics = NULL;
static uint32_t topic_count = 0;

const DeclaredTopic *
topic_of(const FramedRecord *record)
{
	uint32_t handle = record->prefix.topic;

	if (handle == 0 || handle > topic_count)
		fail(FAILURE_PROTOCOL, "topic %u has not been declared", handle);
	return topics[handle - 1];
}

const char *
topic_name_of(const FramedRecord *record)
{
	return rd_kafka_topic_name(topic_of(record)->topic);
}

static int32_t
choose_partition(const rd_kafka_topic_t *topic, const void *key, size_t key_length,
				 int32_t partitions, void *entry, void *frame)
{
	if (key == NULL)
		return rd_kafka_msg_partitioner_random(topic, key, key_length, partitions, entry, frame);
	return opening_partition(((DeclaredTopic *) entry)->openings, key, key_length, partitions);
}

static rd_kafka_topic_t *
open_topic(rd_kafka_t *client, const char *name, DeclaredTopic *entry)
{
	rd_kafka_topic_conf_t *conf = rd_kafka_default_topic_conf_dup(client);
	rd_kafka_topic_t *topic;

	rd_kafka_topic_conf_set_opaque(conf, entry);
	if (entry != NULL && !transactions_are_used())
		rd_kafka_topic_conf_set_partitioner_cb(conf, choose_partition);
	if ((topic = rd_kafka_topic_new(client, name, conf)) == NULL)
		fail(FAILURE_KAFKA, "could not open topic \"%s\": %s", name,
			 rd_kafka_err2str(rd_kafka_last_error()));

	/* librdkafka ignores the configuration of a topic that it has open. */
	if (rd_kafka_topic_opaque(topic) != entry)
		fail(FAILURE_PROTOCOL, "topic \"%s\" has been given two uses", name);
	return topic;
}

static void
require_compaction(const char *name)
{
	Outcome outcome;
	Answer answer;

	health_note_awaited_topic(name);
	while ((outcome = admin_read_cleanup_policy(name, &answer)) == OUTCOME_UNKNOWN)
		producer_serve(ASK_AGAIN_MS, false);
	health_note_awaited_topic(NULL);
	if (outcome != OUTCOME_YES)
		fail(FAILURE_KAFKA, "could not describe topic \"%s\": %s", name, answer.text);
	if (strcmp(answer.text, OFFSET_POLICY) != 0)
		fail(FAILURE_OFFSET_TOPIC,
			 "offset topic \"%s\" has cleanup.policy=%s, so offsets would expire", name,
			 answer.text);
}

/*
 * A new topic is listed a moment before its leaders have their logs. A first batch that they turned
 * down could be overtaken, which costs a new publisher and repeats.
 */
static void
await_leaders(rd_kafka_t *client, const char *name, int partitions)
{
	int64_t deadline = now_ms() + AWAIT_LEADERS_MS;

	while (!admin_leaders_answer(client, name, partitions) && now_ms() < deadline)
		producer_serve(ASK_AGAIN_MS, false);
}

/* Returns false, with the broker's words, if the topic is forbidden or its name cannot be had. */
static bool
bring_into_being(rd_kafka_t *client, rd_kafka_topic_t *topic, const TopicFrame *shape,
				 Answer *answer)
{
	const char *name = rd_kafka_topic_name(topic);
	Outcome creation = OUTCOME_UNKNOWN;
	int64_t create_again_at = 0;
	Outcome existence;

	health_note_awaited_topic(name);
	while ((existence = admin_look_up(client, topic, answer)) != OUTCOME_YES)
	{
		if (existence == OUTCOME_NO && (creation != OUTCOME_YES || now_ms() >= create_again_at))
		{
			creation = admin_create(name, shape, false, answer);
			create_again_at = now_ms() + CREATE_AGAIN_MS;
		}
		if (existence == OUTCOME_BARRED || creation == OUTCOME_BARRED)
			break;
		if (creation == OUTCOME_REFUSED)
			fail(FAILURE_KAFKA, "could not create topic \"%s\": %s", name, answer->text);
		producer_serve(ASK_AGAIN_MS, false);
	}
	health_note_awaited_topic(NULL);
	if (existence == OUTCOME_YES && creation == OUTCOME_YES)
		await_leaders(client, name, answer->partitions);
	return existence == OUTCOME_YES;
}

rd_kafka_topic_t *
topic_provide(const char *name, const TopicFrame *shape)
{
	rd_kafka_topic_t *topic = open_topic(producer, name, NULL);
	Answer answer;

	if (!bring_into_being(producer, topic, shape, &answer))
		fail(FAILURE_KAFKA, "could not use topic \"%s\": %s", name, answer.text);
	if (shape->holds_offsets)
		require_compaction(name);
	return topic;
}

void
topic_declare(const Frame *frame)
{
	TopicFrame shape;
	const char *name = frame_unpack(frame, &shape, sizeof(shape));
	DeclaredTopic *entry = must_allocate(calloc(1, sizeof(DeclaredTopic)));
	Lane *lane = lanes_choose();
	Answer answer;

	entry->producer = lane->producer;
	entry->topic = open_topic(lane->producer, name, entry);
	if (bring_into_being(lane->producer, entry->topic, &shape, &answer))
		entry->partitions = answer.partitions;
	else
		entry->objection = must_allocate(strdup(answer.text));
	entry->openings = opening_create(entry->partitions);
	lane->partitions += entry->partitions;

	topics = must_allocate(realloc(topics, (topic_count + 1) * sizeof(DeclaredTopic *)));
	topics[topic_count++] = entry;
}

void
topic_refresh(const DeclaredTopic *entry)
{
	Answer answer;

	pacing_release();
	(void) admin_look_up(entry->producer, entry->topic, &answer);
}

static void
send_finding(bool usable, const char *lead, const char *text)
{
	ProbeResultFrame finding = {usable};
	char message[MESSAGE_SIZE];

	(void) snprintf(message, sizeof(message), "%s%s", lead, text);
	channel_send(FRAME_PROBE_RESULT, &finding, sizeof(finding), message);
}

void
topic_inspect(const Frame *frame)
{
	TopicFrame shape;
	const char *name = frame_unpack(frame, &shape, sizeof(shape));
	rd_kafka_topic_t *topic = open_topic(producer, name, NULL);
	Answer answer;
	Outcome existence = admin_look_up(producer, topic, &answer);

	if (existence == OUTCOME_NO && admin_create(name, &shape, true, &answer) == OUTCOME_YES)
		send_finding(true, "does not exist yet, and can be created", "");
	else if (existence == OUTCOME_NO)
		send_finding(false, "does not exist, and cannot be created: ", answer.text);
	else if (existence != OUTCOME_YES || !shape.holds_offsets)
		send_finding(existence == OUTCOME_YES, "", answer.text);
	else if (admin_read_cleanup_policy(name, &answer) == OUTCOME_YES)
		send_finding(strcmp(answer.text, OFFSET_POLICY) == 0,
					 "exists, with cleanup.policy=", answer.text);
	else
		send_finding(false, "cannot be described: ", answer.text);
	rd_kafka_topic_destroy(topic);
}
