/*
 * producer.c
 *		The settings of Kafka Connect's producer, and of the topics that it creates.
 */
#include "postgres.h"

#include "import/stages.h"
#include "options/kafka_property.h"
#include "options/topic_creation.h"

#define OVERRIDE_PREFIX "producer.override."
#define WORKER_PREFIX "producer."

#define SHAPE_RECORDS                                                                              \
	"partitioner.class partitioner.ignore.keys interceptor.classes key.serializer "                \
	"value.serializer"
#define IDLE_CHOICES                                                                               \
	"false org.apache.kafka.clients.producer.internals.DefaultPartitioner "                        \
	"org.apache.kafka.common.serialization.ByteArraySerializer"
#define SETTLED_HERE                                                                               \
	"acks enable.idempotence retries delivery.timeout.ms max.block.ms transactional.id "           \
	"partitioner.* receive.buffer.bytes client.dns.lookup"
#define REACH_BROKERS "bootstrap.servers security.protocol sasl.*"

/* A value that is out of our range costs some speed at most, unless it leads to the brokers. */
static void
apply_property(Import *import, Entry *entry, const char *name, const char *option)
{
	if (!entry_apply(entry, &import->settings, option, entry->value) &&
		!name_is_among(name, REACH_BROKERS))
		entry->fate = FATE_UNSUPPORTED;
}

static void
read_property(Import *import, Entry *entry, const char *name)
{
	KafkaProperty property = kafka_property_classify(name);

	if (entry->fate != FATE_OPEN ||
		(entry->value[0] == '\0' && strcmp(name, "ssl.endpoint.identification.algorithm") != 0))
		return;
	if (name_is_among(name, SHAPE_RECORDS) && !name_is_among(entry->value, IDLE_CHOICES))
		entry_judge(entry, FATE_REFUSED,
					"Records are written and partitioned as by the Java producer's defaults.");
	else if (name_is_among(name, SHAPE_RECORDS " " SETTLED_HERE))
		entry_judge(entry, FATE_NOT_NEEDED,
					"The producer is idempotent, has acks=all, hashes keys as Java's does and "
					"never gives up.");
	else if (strcmp(name, "ssl.keystore.location") == 0)
		entry_judge(entry, FATE_UNSUPPORTED,
					"That file is on the Connect worker. Copy it to this server as PKCS#12, and "
					"give kafka.ssl.keystore.location in options.");
	else if (property.option != NULL)
		apply_property(import, entry, name, property.option->name);
	else
		entry_judge(entry, FATE_UNSUPPORTED, psprintf("It is not stored. %s", property.advice));
}

static void
read_properties(Import *import, Holder holder, const char *prefix)
{
	List *entries = import_find_all(import, holder, prefix);
	ListCell *cell;

	foreach (cell, entries)
		read_property(import, lfirst(cell), ((Entry *) lfirst(cell))->name + strlen(prefix));
}

void
import_producer(Import *import)
{
	Entry *brokers = import_find(import, HELD_BY_WORKER, "bootstrap.servers");
	Entry *exactly_once = import_find(import, HELD_BY_WORKER, "exactly.once.source.support");

	if (brokers != NULL)
		read_property(import, brokers, brokers->name);
	read_properties(import, HELD_BY_WORKER, WORKER_PREFIX);
	read_properties(import, HELD_BY_CONNECTOR, OVERRIDE_PREFIX);
	if (entry_is(exactly_once, "enabled"))
		(void) entry_apply(exactly_once, &import->settings, "delivery", "exactly_once");
}

static void
read_creation_rule(Import *import, Entry *entry, const char *property)
{
	const char *problem = creation_check_value(property, entry->value);
	const char *option = entry->name;

	if (strcmp(option, CREATION_PREFIX CREATION_DEFAULT_GROUP ".partitions") == 0)
		option = "topic.partitions";
	else if (strcmp(option, CREATION_PREFIX CREATION_DEFAULT_GROUP ".replication.factor") == 0)
		option = "topic.replicas";

	if (problem != NULL)
		entry_judge(entry, FATE_REFUSED, problem);
	else if (option != entry->name && entry_is(entry, "-1"))
		entry_judge(entry, FATE_APPLIED, "New topics get the broker's default.");
	else
		(void) entry_apply(entry, &import->settings, option, entry->value);
}

void
import_topic_creation(Import *import)
{
	List *entries = import_find_all(import, HELD_BY_CONNECTOR, CREATION_PREFIX);
	Entry *groups = import_find(import, HELD_BY_CONNECTOR, CREATION_GROUPS_OPTION);
	ListCell *cell;

	if (groups != NULL && !entry_apply(groups, &import->settings, groups->name, groups->value))
		groups = NULL;
	foreach (cell, entries)
	{
		Entry *entry = lfirst(cell);
		const char *property = creation_rule_property(entry->name, groups ? groups->value : NULL);

		if (entry->fate != FATE_OPEN || entry->value[0] == '\0')
			continue;
		if (property != NULL)
			read_creation_rule(import, entry, property);
		else
			entry_judge(entry, FATE_NOT_NEEDED,
						"It is for no group in " CREATION_GROUPS_OPTION
						". Missing topics are always created.");
	}
}
