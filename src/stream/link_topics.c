/*
 * link_topics.c
 *		Describes a topic to the publisher, under the name and in the shape that Kafka is to have.
 *
 * topic.shadow.prefix is added only here, so that no record can depend on it.
 */
#include "postgres.h"

#include "config/topic_creation.h"
#include "stream/link.h"

const char *
link_shadowed(const char *name)
{
	const char *prefix = publisher.options->shadow_prefix;

	return prefix ? psprintf("%s%s", prefix, name) : name;
}

void
link_put_topic(FrameType type, const Topic *topic, TopicFrame *frame)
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
