/*
 * durability.c
 *		Whether a pipeline's topics can lose records that Kafka has acknowledged.
 *
 * The slot moves on once Kafka has acknowledged a record, so no other copy is left. We ask for the
 * acknowledgement of all replicas in sync, but a topic's settings decide how few those may be.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "monitor/durability.h"

typedef struct Weakness
{
	bool (*applies)(const TopicDurability *facts);
	Safety safety;
	const char *detail;
	const char *hint;
} Weakness;

static bool
lacks_replicas_in_sync(const TopicDurability *facts)
{
	return facts->in_sync < facts->min_in_sync;
}

static bool
has_one_replica(const TopicDurability *facts)
{
	return facts->replicas == 1 && facts->brokers > 1;
}

static bool
accepts_one_copy(const TopicDurability *facts)
{
	return facts->replicas > 1 && facts->min_in_sync == 1;
}

static bool
elects_unclean(const TopicDurability *facts)
{
	return facts->elects_unclean != 0;
}

static bool
hides_settings(const TopicDurability *facts)
{
	return !facts->has_settings;
}

/*
 * With one broker there is nothing to set, just as a server without standbys has no failover to
 * prepare. Some services also show one broker, and keep their copies out of sight.
 */
static bool
has_one_broker(const TopicDurability *facts)
{
	return facts->replicas == 1 && facts->brokers == 1;
}

static const Weakness weaknesses[] = {
	{lacks_replicas_in_sync, UNSAFE, "fewer replicas in sync than min.insync.replicas",
	 "Bring the missing brokers back, or add replicas."},
	{has_one_replica, UNSAFE, "only one replica",
	 "Add replicas with kafka-reassign-partitions, and set topic.replicas to 3 for new topics."},
	{accepts_one_copy, UNSAFE,
	 "min.insync.replicas=1, so a record may be acknowledged by one broker",
	 "Set min.insync.replicas to 2, with 3 replicas."},
	{elects_unclean, UNSAFE,
	 "unclean.leader.election.enable=true, so a replica that lacks records may become the leader",
	 "Set unclean.leader.election.enable to false."},
	{hides_settings, UNCERTAIN, "settings that cannot be read",
	 "Grant DescribeConfigs on the topics."},
	{has_one_broker, SAFE, "one replica, on the only broker",
	 "Unless a service keeps copies of its own, events are lost with that broker's disk."},
};

/* Returns how many topics have the weakness, and the name of the first. */
static int
count_topics(List *topics, const Weakness *weakness, const char **first)
{
	int count = 0;
	ListCell *cell;

	foreach (cell, topics)
	{
		const ProbedTopic *topic = lfirst(cell);

		if (topic->facts.replicas > 0 && (weakness == NULL || weakness->applies(&topic->facts)) &&
			count++ == 0)
			*first = topic->name;
	}
	return count;
}

Readiness
durability_judge(List *topics)
{
	Safety safety = SAFE;
	const char *first = NULL;
	StringInfoData detail;
	StringInfoData hint;

	if (count_topics(topics, NULL, &first) == 0)
		return (Readiness){SAFE, "no topic exists yet", "Check again once events have been sent."};

	initStringInfo(&detail);
	initStringInfo(&hint);
	for (const Weakness *weakness = weaknesses; weakness < weaknesses + lengthof(weaknesses);
		 weakness++)
	{
		int count = count_topics(topics, weakness, &first);

		if (count == 0)
			continue;
		safety = Min(safety, weakness->safety);
		appendStringInfo(&detail, "%stopic \"%s\" %s %s", detail.len > 0 ? "; " : "", first,
						 count > 1 ? psprintf("and %d more have", count - 1) : "has",
						 weakness->detail);
		appendStringInfo(&hint, "%s%s", hint.len > 0 ? " " : "", weakness->hint);
	}
	if (detail.len == 0)
		return (Readiness){SAFE, "the topics that exist can lose a broker, and no record with it"};
	return (Readiness){safety, detail.data, hint.data};
}
