/*
 * admin.c
 *		Single attempts at the requests that manage topics.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "publisher/admin.h"
#include "publisher/producer.h"

#define REPLY_POLL_MS 20
#define ADMIN_TIMEOUT_MS 10000
#define LEADERS_TIMEOUT_MS 1000
#define LAST_QUESTION_MS 3000
#define BROKERS_CHOICE (-1)

/* Kafka compacts only closed segments, and its default size would take years to fill. */
#define OFFSET_SEGMENT_BYTES "16777216"

static Outcome
answer_with(Outcome outcome, const char *text, Answer *answer)
{
	(void) snprintf(answer->text, sizeof(answer->text), "%s", text);
	return outcome;
}

static bool
bars_topic(rd_kafka_resp_err_t error)
{
	return error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
		   error == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
}

static Outcome
judge_error(rd_kafka_resp_err_t error, const char *detail, Answer *answer)
{
	return answer_with(bars_topic(error) ? OUTCOME_BARRED : OUTCOME_UNKNOWN,
					   detail ? detail : rd_kafka_err2str(error), answer);
}

bool
admin_brokers_answer(rd_kafka_t *client, int timeout_ms)
{
	const struct rd_kafka_metadata *metadata;

	if (rd_kafka_metadata(client, 0, NULL, &metadata, timeout_ms) != RD_KAFKA_RESP_ERR_NO_ERROR)
		return false;
	rd_kafka_metadata_destroy(metadata);
	return true;
}

Outcome
admin_look_up(rd_kafka_t *client, rd_kafka_topic_t *topic, Answer *answer)
{
	const struct rd_kafka_metadata *metadata;
	rd_kafka_resp_err_t error = rd_kafka_metadata(client, 0, topic, &metadata, REQUEST_TIMEOUT_MS);
	int partitions = 0;

	if (error == RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		error = metadata->topic_cnt == 1 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR__BAD_MSG;
		partitions = metadata->topic_cnt == 1 ? metadata->topics[0].partition_cnt : 0;
		rd_kafka_metadata_destroy(metadata);
	}
	if (error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
		return OUTCOME_NO;
	if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
		return judge_error(error, NULL, answer);
	(void) snprintf(answer->text, sizeof(answer->text), "exists, with %d partition%s", partitions,
					partitions == 1 ? "" : "s");
	answer->partitions = partitions;
	return OUTCOME_YES;
}

bool
admin_leaders_answer(rd_kafka_t *client, const char *name, int partitions)
{
	rd_kafka_topic_partition_list_t *ends = rd_kafka_topic_partition_list_new(partitions);
	bool all_answer;

	for (int i = 0; i < partitions; i++)
		rd_kafka_topic_partition_list_add(ends, name, i)->offset = RD_KAFKA_OFFSET_END;
	all_answer =
		rd_kafka_offsets_for_times(client, ends, LEADERS_TIMEOUT_MS) == RD_KAFKA_RESP_ERR_NO_ERROR;
	for (int i = 0; i < ends->cnt; i++)
		all_answer = all_answer && ends->elems[i].err == RD_KAFKA_RESP_ERR_NO_ERROR;
	rd_kafka_topic_partition_list_destroy(ends);
	return all_answer;
}

static rd_kafka_AdminOptions_t *
make_options(rd_kafka_admin_op_t operation)
{
	rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(producer, operation);

	(void) rd_kafka_AdminOptions_set_request_timeout(options, ADMIN_TIMEOUT_MS, NULL, 0);
	return options;
}

/* Destroys the options and the queue. */
static rd_kafka_event_t *
await_reply(rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *replies)
{
	rd_kafka_event_t *event;

	while ((event = rd_kafka_queue_poll(replies, REPLY_POLL_MS)) == NULL)
		producer_serve(0, false);
	rd_kafka_queue_destroy(replies);
	rd_kafka_AdminOptions_destroy(options);
	return event;
}

static Outcome
judge_creation(rd_kafka_event_t *event, Answer *answer)
{
	const rd_kafka_topic_result_t **results = NULL;
	size_t count = 0;
	rd_kafka_resp_err_t error = rd_kafka_event_error(event);
	const char *detail;

	if (error == RD_KAFKA_RESP_ERR_NO_ERROR)
		results =
			rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event), &count);
	if (count != 1)
		return judge_error(error, NULL, answer);

	error = rd_kafka_topic_result_error(results[0]);
	if (error == RD_KAFKA_RESP_ERR_NO_ERROR || error == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
		return OUTCOME_YES;
	detail = rd_kafka_topic_result_error_string(results[0]);
	return answer_with(bars_topic(error) ? OUTCOME_BARRED : OUTCOME_REFUSED,
					   detail ? detail : rd_kafka_err2str(error), answer);
}

static void
set_properties(rd_kafka_NewTopic_t *request, const TopicFrame *shape)
{
	const char *last = shape->properties + TOPIC_PROPERTIES_SIZE - 1;
	const char *name = shape->properties;

	if (*last != '\0')
		fail(FAILURE_PROTOCOL, "a topic's properties have no end");
	while (name < last && *name != '\0' && name + strlen(name) < last)
	{
		const char *value = name + strlen(name) + 1;

		(void) rd_kafka_NewTopic_set_config(request, name, value);
		name = value + strlen(value) + 1;
	}
}

Outcome
admin_create(const char *name, const TopicFrame *shape, bool validate_only, Answer *answer)
{
	rd_kafka_NewTopic_t *request = rd_kafka_NewTopic_new(
		name, shape->partitions ? shape->partitions : BROKERS_CHOICE,
		shape->replicas ? shape->replicas : BROKERS_CHOICE, answer->text, sizeof(answer->text));
	rd_kafka_AdminOptions_t *options;
	rd_kafka_queue_t *replies;
	rd_kafka_event_t *event;
	Outcome outcome;

	if (request == NULL)
		return OUTCOME_REFUSED;
	set_properties(request, shape);
	if (shape->holds_offsets)
	{
		(void) rd_kafka_NewTopic_set_config(request, "cleanup.policy", "compact");
		(void) rd_kafka_NewTopic_set_config(request, "segment.bytes", OFFSET_SEGMENT_BYTES);
	}
	options = make_options(RD_KAFKA_ADMIN_OP_CREATETOPICS);
	(void) rd_kafka_AdminOptions_set_validate_only(options, validate_only, NULL, 0);
	replies = rd_kafka_queue_new(producer);
	rd_kafka_CreateTopics(producer, &request, 1, options, replies);
	event = await_reply(options, replies);
	outcome = judge_creation(event, answer);
	rd_kafka_event_destroy(event);
	rd_kafka_NewTopic_destroy(request);
	return outcome;
}

static Outcome
find_setting(rd_kafka_event_t *event, const char *setting, Answer *answer)
{
	const rd_kafka_ConfigResource_t **resources = NULL;
	const rd_kafka_ConfigEntry_t **entries;
	size_t count = 0;
	rd_kafka_resp_err_t error = rd_kafka_event_error(event);

	if (error == RD_KAFKA_RESP_ERR_NO_ERROR)
		resources = rd_kafka_DescribeConfigs_result_resources(
			rd_kafka_event_DescribeConfigs_result(event), &count);
	if (count != 1)
		return judge_error(error, NULL, answer);
	error = rd_kafka_ConfigResource_error(resources[0]);
	if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
		return judge_error(error, rd_kafka_ConfigResource_error_string(resources[0]), answer);

	entries = rd_kafka_ConfigResource_configs(resources[0], &count);
	for (size_t i = 0; i < count; i++)
		if (strcmp(rd_kafka_ConfigEntry_name(entries[i]), setting) == 0 &&
			rd_kafka_ConfigEntry_value(entries[i]) != NULL)
			return answer_with(OUTCOME_YES, rd_kafka_ConfigEntry_value(entries[i]), answer);
	return answer_with(OUTCOME_REFUSED, "the broker does not report the setting", answer);
}

/* Returns the queue on which the reply will come. */
static rd_kafka_queue_t *
ask_for_settings(const char *name, const rd_kafka_AdminOptions_t *options)
{
	rd_kafka_ConfigResource_t *resource =
		rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, name);
	rd_kafka_queue_t *replies = rd_kafka_queue_new(producer);

	rd_kafka_DescribeConfigs(producer, &resource, 1, options, replies);
	rd_kafka_ConfigResource_destroy(resource);
	return replies;
}

Outcome
admin_read_cleanup_policy(const char *name, Answer *answer)
{
	rd_kafka_AdminOptions_t *options = make_options(RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS);
	rd_kafka_event_t *event = await_reply(options, ask_for_settings(name, options));
	Outcome outcome = find_setting(event, "cleanup.policy", answer);

	rd_kafka_event_destroy(event);
	return outcome;
}

uint64_t
admin_read_size_limit(const char *name)
{
	rd_kafka_queue_t *replies = ask_for_settings(name, NULL);
	rd_kafka_event_t *event = rd_kafka_queue_poll(replies, LAST_QUESTION_MS);
	Answer answer;
	bool known = event != NULL && find_setting(event, "max.message.bytes", &answer) == OUTCOME_YES;

	rd_kafka_event_destroy(event);
	rd_kafka_queue_destroy(replies);
	return known ? strtoull(answer.text, NULL, 10) : 0;
}
