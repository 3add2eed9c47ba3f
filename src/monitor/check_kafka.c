/*
 * check_kafka.c
 *		cdc_check()'s rows about brokers, topics and the schema registry.
 */
#include "postgres.h"

#include "kafka_client/kafka_probe.h"
#include "monitor/check.h"

#define ANSWER_TIMEOUT_MS 10000

/* A user with no ACLs is refused as a producer, which fails whichever question is then open. */
#define BROKERS_HINT "Check the brokers, the network, the kafka.* options and the user's ACLs."

typedef struct Questions
{
	ResultRows *result;
	const Options *options;
	List *topics;
} Questions;

/* Returns whether it is worth asking about another. */
static bool
check_topic(ResultRows *result, const Topic *topic, bool holds_offsets)
{
	const char *item = psprintf("%stopic %s", holds_offsets ? "offset " : "",
								holds_offsets ? topic->name : publisher_add_shadow_prefix(topic->name));
	const char *hint = holds_offsets
						   ? "It must have cleanup.policy=compact, and the pipeline must "
							 "be allowed to describe, read and write it."
						   : "Check the topic's ACLs, topic.partitions and topic.replicas.";

	publisher_request_topic_check(topic, holds_offsets);
	if (!kafka_probe_await(ANSWER_TIMEOUT_MS))
	{
		check_add(result, item, false, kafka_probe_failure(), BROKERS_HINT);
		return false;
	}
	check_add(result, item, publisher->finding.usable, publisher->finding_detail,
			  publisher->finding.usable ? NULL : hint);
	return publisher->health == KAFKA_REACHABLE;
}

/* Returns whether the publisher is still there. */
static bool
check_transactions(ResultRows *result)
{
	publisher_request(FRAME_INSPECT_TRANSACTIONS, BYTES_NULL);
	if (kafka_probe_await(ANSWER_TIMEOUT_MS))
	{
		check_add(result, "transactions", true, publisher->finding_detail, NULL);
		return true;
	}
	check_add(result, "transactions", false, kafka_probe_failure(),
			  "Check the brokers' transaction.* settings, and that the pipeline may write the "
			  "transactional ids that start with offset.topic.");
	return false;
}

/* It comes last, because the publisher may never get past it. */
static void
check_registry(ResultRows *result)
{
	const char *hint = "Check the registry, the network and the schema.registry.* options.";

	publisher_request(FRAME_INSPECT_REGISTRY, BYTES_NULL);
	if (!kafka_probe_await(ANSWER_TIMEOUT_MS))
		check_add(result, "schema registry", false, kafka_probe_failure(), hint);
	else
		check_add(result, "schema registry", publisher->finding.usable, publisher->finding_detail,
				  publisher->finding.usable ? NULL : hint);
}

static void
ask_brokers(void *argument)
{
	const Questions *questions = argument;
	ResultRows *result = questions->result;
	const Options *options = questions->options;
	Topic offsets = publisher_offset_topic();
	ListCell *cell;

	if (!kafka_probe_await(ANSWER_TIMEOUT_MS) || publisher->health != KAFKA_REACHABLE)
	{
		check_add(result, "brokers", false, kafka_probe_failure(), BROKERS_HINT);
		return;
	}
	check_add(result, "brokers", true, "they answer", NULL);
	if (offsets.name != NULL && !check_topic(result, &offsets, true))
		return;
	foreach (cell, questions->topics)
		if (!check_topic(result, lfirst(cell), false))
			return;
	if (options->delivery == DELIVERY_EXACTLY_ONCE && !check_transactions(result))
		return;
	if (options->registry.urls != NULL)
		check_registry(result);
}

/* Returns whether a publisher can be started. */
static bool
check_client(ResultRows *result, const KafkaClient *client)
{
	const KafkaFlaw *flaw = client->obstacle;

	if (flaw == NULL && client->warnings != NIL)
		flaw = linitial(client->warnings);
	if (flaw != NULL)
		check_add(result, "credentials", false, flaw->message, flaw->hint);
	else if (client->files != NIL)
		check_add(result, "credentials", true, "their files can be read", NULL);
	return client->obstacle == NULL;
}

void
check_kafka(ResultRows *result, const Pipeline *pipeline, const Options *options, List *topics)
{
	const KafkaClient *client = kafka_client_load(options);

	if (check_client(result, client))
		kafka_probe_run(pipeline->name, pipeline->id, options, client, ask_brokers,
						&(Questions){result, options, topics});
}
