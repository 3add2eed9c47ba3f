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

static uint64 awaited_findings;

static bool
knows_health(void)
{
	return publisher.health != KAFKA_UNKNOWN;
}

static bool
has_finding(void)
{
	return publisher.findings == awaited_findings;
}

static bool
await_finding(void)
{
	awaited_findings = publisher.findings + 1;
	return inquiry_await(has_finding, ANSWER_TIMEOUT_MS);
}

/* Returns whether it is worth asking about another. */
static bool
check_topic(ResultRows *result, const Topic *topic, bool holds_offsets)
{
	const char *item = psprintf("%stopic %s", holds_offsets ? "offset " : "",
								holds_offsets ? topic->name : link_shadowed(topic->name));
	const char *hint = holds_offsets
						   ? "It must have cleanup.policy=compact, and the pipeline must "
							 "be allowed to describe, read and write it."
						   : "Check the topic's ACLs, topic.partitions and topic.replicas.";

	link_put_inspection(topic, holds_offsets);
	if (!await_finding())
	{
		check_add(result, item, false, inquiry_why_no_answer(), BROKERS_HINT);
		return false;
	}
	check_add(result, item, publisher.finding.usable, publisher.finding_detail,
			  publisher.finding.usable ? NULL : hint);
	return publisher.health == KAFKA_REACHABLE;
}

/* Returns whether the publisher is still there. */
static bool
check_transactions(ResultRows *result)
{
	link_put_frame(FRAME_INSPECT_TRANSACTIONS, NULL, 0, NULL, 0);
	if (await_finding())
	{
		check_add(result, "transactions", true, publisher.finding_detail, NULL);
		return true;
	}
	check_add(result, "transactions", false, inquiry_why_no_answer(),
			  "Check the brokers' transaction.* settings, and that the pipeline may write the "
			  "transactional ids that start with offset.topic.");
	return false;
}

/* It comes last, because the publisher may never get past it. */
static void
check_registry(ResultRows *result)
{
	const char *hint = "Check the registry, the network and the schema.registry.* options.";

	link_put_frame(FRAME_INSPECT_REGISTRY, NULL, 0, NULL, 0);
	if (!await_finding())
		check_add(result, "schema registry", false, inquiry_why_no_answer(), hint);
	else
		check_add(result, "schema registry", publisher.finding.usable, publisher.finding_detail,
				  publisher.finding.usable ? NULL : hint);
}

static void
ask_brokers(void *argument)
{
	const Questions *questions = argument;
	ResultRows *result = questions->result;
	const Options *options = questions->options;
	Topic offsets = offset_topic_of(options);
	ListCell *cell;

	if (!inquiry_await(knows_health, ANSWER_TIMEOUT_MS) || publisher.health != KAFKA_REACHABLE)
	{
		check_add(result, "brokers", false, inquiry_why_no_answer(), BROKERS_HINT);
		return;
	}
	check_add(result, "brokers", true, "they answer", NULL);
	if (offsets.name != NULL && !check_topic(result, &offsets, true))
		return;
	foreach (cell, questions->topics)
		if (!check_topic(result, lfirst(cell), false))
			return;
	if (publisher.transactional && !check_transactions(result))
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

	/* A transactional id of its own, so that it does not fence the pipeline's producer. */
	if (check_client(result, client))
		inquiry_run(pipeline->name, options, client,
					options_transactional_id(options, psprintf("%s.check", pipeline->id)),
					ask_brokers, &(Questions){result, options, topics});
}
