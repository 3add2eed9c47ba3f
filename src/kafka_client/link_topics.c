/*
 * link_topics.c
 *		Describes topics to the publisher, under the names and in the shapes that Kafka is to have.
 *
 * topic.shadow.prefix is added only here, so that no record can depend on it.
 */
#include "postgres.h"

#include "utils/hsearch.h"

#include "kafka_client/publisher_conn.h"
#include "options/topic_creation.h"

#define TOPIC_KEY_SIZE 256

typedef struct DeclaredTopic
{
	char name[TOPIC_KEY_SIZE];
	uint32 handle;
} DeclaredTopic;

static HTAB *topics;

void
link_start_topics(void)
{
	HASHCTL layout = {.keysize = TOPIC_KEY_SIZE,
					  .entrysize = sizeof(DeclaredTopic),
					  .hcxt = CurrentMemoryContext};

	topics = hash_create("outbox_cdc topics", 64, &layout, HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
}

const char *
link_shadowed(const char *name)
{
	const char *prefix = publisher.options->shadow_prefix;

	return prefix ? psprintf("%s%s", prefix, name) : name;
}

const char *
link_unshadowed(const char *name)
{
	const char *prefix = publisher.options->shadow_prefix;

	return prefix && strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : name;
}

static void
put_topic(FrameType type, const Topic *topic, TopicFrame *frame)
{
	const char *name = link_shadowed(topic->name);
	TopicShape shape = creation_shape(&publisher.options->creation, topic->name,
									  (TopicShape){topic->partitions, topic->replicas});
	char *next = frame->properties;
	ListCell *cell;

	frame->partitions = shape.partitions;
	frame->replicas = shape.replicas;

	/* creation_check_rules() has made sure that they fit. */
	foreach (cell, shape.properties)
	{
		const Setting *property = lfirst(cell);

		next = stpcpy(next, property->name) + 1;
		next = stpcpy(next, property->value) + 1;
	}
	link_put_frame(type, frame, sizeof(*frame), name, strlen(name));
}

uint32
link_declare_topic(const Topic *topic)
{
	const char *offset_topic = options_offset_topic(publisher.options);
	bool found;
	DeclaredTopic *declared;

	if (offset_topic != NULL && strcmp(topic->name, offset_topic) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errreason(REASON_INVALID_CONFIGURATION),
				errmsg("events would go to the offset topic, \"%s\"", offset_topic),
				errhint("Change topic.prefix or offset.topic with cdc_alter()."));

	declared = hash_search(topics, topic->name, HASH_ENTER, &found);
	if (!found)
	{
		TopicFrame shape = {topic->partitions, topic->replicas, false};

		declared->handle = (uint32) hash_get_num_entries(topics);
		put_topic(FRAME_TOPIC, topic, &shape);
	}
	return declared->handle;
}

Topic
offset_topic_of(const Options *options)
{
	return (Topic){options_offset_topic(options), .partitions = 1,
				   .replicas = options->topic_replicas};
}

void
link_put_inspection(const Topic *topic, bool holds_offsets)
{
	TopicFrame shape = {topic->partitions, topic->replicas, holds_offsets};

	if (holds_offsets)
		link_put_frame(FRAME_INSPECT_TOPIC, &shape, sizeof(shape), topic->name,
					   strlen(topic->name));
	else
		put_topic(FRAME_INSPECT_TOPIC, topic, &shape);
}

void
link_put_offset_request(const Topic *topic, const char *key)
{
	TopicFrame shape = {topic->partitions, topic->replicas, true};
	char *names = psprintf("%s %s", topic->name, key);
	size_t length = strlen(names);

	names[strlen(topic->name)] = '\0';
	link_put_frame(FRAME_READ_OFFSET, &shape, sizeof(shape), names, length);
}
