/*
 * topics.c
 *		Makes sure that a topic exists before its first record is produced.
 *
 * We look before we create, so that a pipeline whose topics exist needs no right to create any.
 */
#include <stdlib.h>

#include "publisher/producer.h"
#include "publisher/topics.h"

#define LOOK_AGAIN_MS 20
#define CREATE_TIMEOUT_MS 10000
#define BROKERS_CHOICE (-1)

static rd_kafka_topic_t **topics = NULL;
static uint32_t topic_count = 0;

rd_kafka_topic_t *
topic_by_handle(uint32_t handle)
{
	if (handle == 0 || handle > topic_count)
		fail(FAILURE_PROTOCOL, "topic %u has not been declared", handle);
	return topics[handle - 1];
}

static rd_kafka_resp_err_t
look_up(rd_kafka_topic_t *topic)
{
	const struct rd_kafka_metadata *metadata;
	rd_kafka_resp_err_t error =
		rd_kafka_metadata(producer, 0, topic, &metadata, REQUEST_TIMEOUT_MS);

	if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
		return error;
	error = metadata->topic_cnt == 1 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR__BAD_MSG;
	rd_kafka_metadata_destroy(metadata);
	return error;
}

/* Returns false if the request went unanswered. */
static bool
read_creation_result(rd_kafka_event_t *event, const char *name)
{
	const rd_kafka_topic_result_t **results;
	size_t count = 0;
	rd_kafka_resp_err_t error;
	const char *detail;

	if (rd_kafka_event_error(event) != RD_KAFKA_RESP_ERR_NO_ERROR)
		return false;
	results =
		rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event), &count);
	if (count != 1)
		return false;

	error = rd_kafka_topic_result_error(results[0]);
	if (error == RD_KAFKA_RESP_ERR_NO_ERROR || error == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
		return true;
	detail = rd_kafka_topic_result_error_string(results[0]);
	fail(FAILURE_KAFKA, "could not create topic \"%s\": %s", name,
		 detail ? detail : rd_kafka_err2str(error));
}

static bool
create(const char *name, const TopicFrame *shape)
{
	char problem[MESSAGE_SIZE / 2];
	rd_kafka_NewTopic_t *request = rd_kafka_NewTopic_new(
		name, shape->partitions ? shape->partitions : BROKERS_CHOICE,
		shape->replicas ? shape->replicas : BROKERS_CHOICE, problem, sizeof(problem));
	rd_kafka_AdminOptions_t *options =
		rd_kafka_AdminOptions_new(producer, RD_KAFKA_ADMIN_OP_CREATETOPICS);
	rd_kafka_queue_t *replies = rd_kafka_queue_new(producer);
	rd_kafka_event_t *event;
	bool created;

	if (request == NULL)
		fail(FAILURE_CONFIGURATION, "could not create topic \"%s\": %s", name, problem);
	(void) rd_kafka_AdminOptions_set_request_timeout(options, CREATE_TIMEOUT_MS, NULL, 0);
	rd_kafka_CreateTopics(producer, &request, 1, options, replies);
	while ((event = rd_kafka_queue_poll(replies, LOOK_AGAIN_MS)) == NULL)
		producer_serve(0, false);
	created = read_creation_result(event, name);

	rd_kafka_event_destroy(event);
	rd_kafka_queue_destroy(replies);
	rd_kafka_AdminOptions_destroy(options);
	rd_kafka_NewTopic_destroy(request);
	return created;
}

void
topic_declare(const Frame *frame)
{
	TopicFrame shape;
	const char *name = frame_unpack(frame, &shape, sizeof(shape));
	rd_kafka_topic_t *topic = rd_kafka_topic_new(producer, name, NULL);
	rd_kafka_resp_err_t error;
	bool created = false;

	if (topic == NULL)
		fail(FAILURE_KAFKA, "could not open topic \"%s\": %s", name,
			 rd_kafka_err2str(rd_kafka_last_error()));
	topics = must_allocate(realloc(topics, (topic_count + 1) * sizeof(rd_kafka_topic_t *)));
	topics[topic_count++] = topic;

	while ((error = look_up(topic)) != RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		if (error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
			error == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION)
			fail(FAILURE_KAFKA, "could not use topic \"%s\": %s", name, rd_kafka_err2str(error));
		if (error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART && !created)
			created = create(name, &shape);
		producer_serve(LOOK_AGAIN_MS, false);
	}
}
