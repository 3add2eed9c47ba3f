/*
 * properties.c
 *		The user's librdkafka properties, and those that the guarantees rest on.
 */
#include <string.h>

#include "publisher/channel.h"
#include "publisher/properties.h"

static rd_kafka_conf_t *users_properties;

/* Set after the user's properties, so that nothing can override them. */
static const char *const fixed_properties[][2] = {
	{"acks", "all"},
	{"enable.idempotence", "true"},
	/* Otherwise later records overtake a batch that has failed. */
	{"enable.gapless.guarantee", "true"},
	/* An outage of any length only delays records. */
	{"message.timeout.ms", "0"},
	/* The Java producer's hash, so that keys stay on the partitions where Debezium put them. */
	{"partitioner", "murmur2_random"},
	/* By default twice linger.ms, and with 0 records without a key would scatter one by one. */
	{"sticky.partitioning.linger.ms", "10"},
	/* We create topics ourselves, with the partitions that were asked for. */
	{"allow.auto.create.topics", "false"},
	/* Our own queue limit bounds memory, and librdkafka's must never be what refuses a record. */
	{"queue.buffering.max.messages", "2147483647"},
	{"queue.buffering.max.kbytes", "2147483647"},
	{"socket.nagle.disable", "true"},
	{"statistics.interval.ms", "5000"},
	/* Log lines come through the main queue, and so on the main thread. */
	{"log.queue", "true"},
	{"log.connection.close", "false"},
};

void
properties_set(rd_kafka_conf_t *conf, const char *name, const char *value)
{
	char problem[MESSAGE_SIZE];

	if (rd_kafka_conf_set(conf, name, value, problem, sizeof(problem)) != RD_KAFKA_CONF_OK)
		fail(FAILURE_CONFIGURATION, "librdkafka %s refuses option \"kafka.%s\": %s",
			 rd_kafka_version_str(), name, problem);
}

/* Certificates and keys may be half replaced, so trouble with those is worth another try. */
void
properties_fail(const char *problem)
{
	char protocol[32] = "";
	size_t size = sizeof(protocol);

	(void) rd_kafka_conf_get(users_properties, "security.protocol", protocol, &size);

	/* A complaint about properties starts with one of them in backquotes. */
	if (strstr(protocol, "ssl") != NULL && problem[0] != '`')
		fail(FAILURE_TLS_FILES, "could not set up TLS: %s", problem);
	fail(FAILURE_CONFIGURATION, "librdkafka refuses the kafka.* options: %s", problem);
}

rd_kafka_conf_t *
properties_of_user(void)
{
	return rd_kafka_conf_dup(users_properties);
}

rd_kafka_conf_t *
properties_for_producer(void)
{
	rd_kafka_conf_t *conf = properties_of_user();

	for (size_t i = 0; i < sizeof(fixed_properties) / sizeof(fixed_properties[0]); i++)
		properties_set(conf, fixed_properties[i][0], fixed_properties[i][1]);
	return conf;
}

void
properties_read(Span properties)
{
	const char *end = properties.data + properties.length;
	const char *name = properties.data;

	users_properties = rd_kafka_conf_new();
	while (name < end)
	{
		const char *value = name + strlen(name) + 1;

		if (value >= end)
			fail(FAILURE_PROTOCOL, "a property has no value");
		properties_set(users_properties, name, value);
		name = value + strlen(value) + 1;
	}
}
