/*
 * check_kafka.c
 *		cdc_check()'s rows about brokers, topics and the schema registry.
 *
 * The backend asks through a publisher of its own, so the answers do not depend on the pipeline
 * running. That publisher is sent nothing that creates or writes a topic, and has a transactional
 * id of its own, so that it does not fence the pipeline's.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/latch.h"

#include "api/check.h"
#include "state/process.h"
#include "stream/link.h"

#define ANSWER_TIMEOUT_MS 10000

#define BROKERS_HINT "Check the brokers, the network and the kafka.* options."

/* Returns false if the publisher gives up, or says nothing in time. */
static bool
await_answer(uint64 findings)
{
	Instant deadline = milliseconds_from_now(ANSWER_TIMEOUT_MS);

	for (;;)
	{
		link_send();
		link_receive();
		if (publisher.findings == findings && publisher.health != KAFKA_UNKNOWN)
			return true;
		if (publisher.gone || publisher.failure.kind != 0 || milliseconds_until(deadline) == 0)
			return false;
		(void) WaitLatchOrSocket(
			MyLatch, WL_LATCH_SET | WL_SOCKET_READABLE | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
			publisher.socket, milliseconds_until(deadline), PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

static const char *
why_no_answer(void)
{
	if (publisher.failure.kind != 0)
		return publisher.failure_detail;
	return publisher.health == KAFKA_UNREACHABLE ? publisher.health_detail : "no answer";
}

/* Returns whether it is worth asking about another. */
static bool
check_topic(ResultRows *result, const Topic *topic, bool holds_offsets)
{
	const char *item = psprintf("%stopic %s", holds_offsets ? "offset " : "", topic->name);
	const char *hint = holds_offsets
						   ? "It must have cleanup.policy=compact, and the pipeline must "
							 "be allowed to describe, read and write it."
						   : "Check the topic's ACLs, topic.partitions and topic.replicas.";

	link_put_inspection(topic, holds_offsets);
	if (!await_answer(publisher.findings + 1))
	{
		check_add(result, item, false, why_no_answer(), BROKERS_HINT);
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
	if (await_answer(publisher.findings + 1))
	{
		check_add(result, "transactions", true, publisher.finding_detail, NULL);
		return true;
	}
	check_add(result, "transactions", false, why_no_answer(),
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
	if (!await_answer(publisher.findings + 1))
		check_add(result, "schema registry", false, why_no_answer(), hint);
	else
		check_add(result, "schema registry", publisher.finding.usable, publisher.finding_detail,
				  publisher.finding.usable ? NULL : hint);
}

static void
ask_brokers(ResultRows *result, const Options *options, List *topics)
{
	Topic offsets = offset_topic_of(options);
	ListCell *cell;

	if (!await_answer(0) || publisher.health != KAFKA_REACHABLE)
	{
		check_add(result, "brokers", false, why_no_answer(), BROKERS_HINT);
		return;
	}
	check_add(result, "brokers", true, "they answer", NULL);
	if (offsets.name != NULL && !check_topic(result, &offsets, true))
		return;
	foreach (cell, topics)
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

static void
close_link(int code, Datum unused)
{
	link_close();
}

void
check_kafka(ResultRows *result, const Pipeline *pipeline, const Options *options, List *topics)
{
	const KafkaClient *client = kafka_client_load(options);

	if (!check_client(result, client))
		return;
	PG_ENSURE_ERROR_CLEANUP(close_link, (Datum) 0);
	{
		link_open(pipeline->name, options, client,
				  options_transactional_id(options, psprintf("%s.check", pipeline->id)));
		ask_brokers(result, options, topics);
	}
	PG_END_ENSURE_ERROR_CLEANUP(close_link, (Datum) 0);
	link_close();
}
