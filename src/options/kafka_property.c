/*
 * kafka_property.c
 *		Classifies the properties of Kafka clients.
 *
 * What may reach librdkafka is the option table's kafka.* entries and the secrets here. The other
 * rules only say why a property that people bring along is not among those.
 */
#include "postgres.h"

#include "options/kafka_property.h"

typedef struct Rule
{
	const char *name; /* a final "*" stands for any ending */
	KafkaPropertyUse use;
	const char *advice;
	const char *equivalent;
} Rule;

/* clang-format off */
#define SECRET(name) \
	{(name), KAFKA_PROPERTY_SECRET, \
	 "Options are stored and shown. Put it in a file on the server, and name that in " \
	 KAFKA_FILE_OPTION "."}
#define JAVA(name, advice) {(name), KAFKA_PROPERTY_JAVA_ONLY, (advice)}
#define RENAMED(name, option) \
	{(name), KAFKA_PROPERTY_JAVA_ONLY, "Its equivalent is the option " option ".", (option)}
#define REFUSED(name, advice) {(name), KAFKA_PROPERTY_REFUSED, (advice)}

#define NOT_NEEDED "It is not needed: remove it."
#define LOADS_CODE "It would load code into the publisher: remove it."
#define FIXED(fact) fact ": remove it."
#define NEVER_GIVES_UP FIXED("Records are retried for as long as it takes")
#define IDEMPOTENT FIXED("The producer is always idempotent")
#define ACKS_ALL FIXED("The producer always has acks=all")
#define JAVAS_HASH FIXED("Keys are always hashed as the Java producer does")
#define MECHANISMS "The SASL mechanisms are PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512."
#define TRUST_STORE \
	"Its equivalent is ssl.ca.location, a PEM file. \"keytool -list -rfc -keystore STORE\" " \
	"prints a store's certificates in that form."
#define KEY_FILES "Its equivalents are the PEM files ssl.certificate.location and ssl.key.location."

/* The first that matches applies. */
static const Rule rules[] = {
	SECRET("sasl.password"),
	SECRET("ssl.key.password"),
	SECRET("ssl.keystore.password"),

	JAVA("sasl.jaas.config",
		 "Its equivalents are sasl.username and sasl.password, in " KAFKA_FILE_OPTION "."),
	JAVA("sasl.client.callback.handler.class", MECHANISMS),
	JAVA("sasl.login.*", MECHANISMS),
	JAVA("ssl.truststore.certificates", TRUST_STORE),
	JAVA("ssl.truststore.location", TRUST_STORE),
	JAVA("ssl.truststore.password", TRUST_STORE),
	JAVA("ssl.truststore.type", TRUST_STORE),
	JAVA("ssl.keystore.type",
		 "ssl.keystore.location always takes PKCS#12, to which \"keytool -importkeystore "
		 "-deststoretype PKCS12\" converts JKS. For PEM, use ssl.certificate.location and "
		 "ssl.key.location."),
	JAVA("ssl.keystore.key", KEY_FILES),
	JAVA("ssl.keystore.certificate.chain", KEY_FILES),
	JAVA("ssl.enabled.protocols", NOT_NEEDED),
	JAVA("ssl.keymanager.algorithm", NOT_NEEDED),
	JAVA("ssl.protocol", NOT_NEEDED),
	JAVA("ssl.provider", NOT_NEEDED),
	JAVA("ssl.trustmanager.algorithm", NOT_NEEDED),
	RENAMED("buffer.memory", "max.queue.size.in.bytes"),
	RENAMED("compression.gzip.level", "kafka.compression.level"),
	RENAMED("compression.lz4.level", "kafka.compression.level"),
	RENAMED("compression.zstd.level", "kafka.compression.level"),
	RENAMED("max.request.size", "kafka.message.max.bytes"),
	RENAMED("send.buffer.bytes", "kafka.socket.send.buffer.bytes"),
	JAVA("interceptor.classes", "Java classes cannot be loaded: remove it."),
	JAVA("key.serializer", "The option format chooses the encoding."),
	JAVA("value.serializer", "The option format chooses the encoding."),
	JAVA("max.block.ms", NEVER_GIVES_UP),
	JAVA("partitioner.*", JAVAS_HASH),
	JAVA("receive.buffer.bytes", NOT_NEEDED),
	JAVA("basic.auth.*",
		 "Its equivalents are the options schema.registry.user and schema.registry.password.file."),
	JAVA("schema.registry.url", "Its equivalent is the option of the same name."),

	REFUSED("plugin.library.paths", LOADS_CODE),
	REFUSED("ssl.engine.*", LOADS_CODE),
	REFUSED("ssl.providers", LOADS_CODE),
	REFUSED("sasl.kerberos.*", "Kerberos would run a shell command. " MECHANISMS),
	REFUSED("sasl.oauthbearer.*", MECHANISMS),
	REFUSED("ssl.ca.pem", "Name a PEM file in ssl.ca.location."),
	REFUSED("ssl.certificate.pem", "Name a PEM file in ssl.certificate.location."),
	REFUSED("ssl.key.pem", "Name a PEM file in ssl.key.location."),
	REFUSED("acks", ACKS_ALL),
	REFUSED("request.required.acks", ACKS_ALL),
	REFUSED("enable.idempotence", IDEMPOTENT),
	REFUSED("enable.gapless.guarantee", IDEMPOTENT),
	REFUSED("delivery.timeout.ms", NEVER_GIVES_UP),
	REFUSED("message.timeout.ms", NEVER_GIVES_UP),
	REFUSED("message.send.max.retries", NEVER_GIVES_UP),
	REFUSED("retries", NEVER_GIVES_UP),
	REFUSED("partitioner", JAVAS_HASH),
	REFUSED("transactional.id", "The option delivery decides on transactions: remove it."),
	REFUSED("client.dns.lookup", NOT_NEEDED),
	REFUSED("auto.offset.reset", NOT_NEEDED),
	REFUSED("group.id", NOT_NEEDED),
	REFUSED("session.timeout.ms", NOT_NEEDED),
};
/* clang-format on */

static bool
rule_matches(const Rule *rule, const char *name)
{
	size_t stem = strcspn(rule->name, "*");

	return strncmp(name, rule->name, stem) == 0 && (rule->name[stem] == '*' || name[stem] == '\0');
}

KafkaProperty
kafka_property_classify(const char *name)
{
	static const char *const verdicts[] = {
		[KAFKA_PROPERTY_SECRET] = "is a secret, and is not accepted here",
		[KAFKA_PROPERTY_JAVA_ONLY] = "is a setting of the Java client",
		[KAFKA_PROPERTY_REFUSED] = "is not accepted",
	};
	const OptionDefinition *option = option_find(psprintf(KAFKA_OPTION_PREFIX "%s", name));

	if (option != NULL && strcmp(option->name, KAFKA_FILE_OPTION) != 0)
		return (KafkaProperty){KAFKA_PROPERTY_ALLOWED, .option = option};
	for (const Rule *rule = rules; rule < rules + lengthof(rules); rule++)
		if (rule_matches(rule, name))
			return (KafkaProperty){rule->use,
								   rule->equivalent ? option_find(rule->equivalent) : NULL,
								   rule->name, verdicts[rule->use], rule->advice};
	return (KafkaProperty){KAFKA_PROPERTY_REFUSED, NULL, NULL, verdicts[KAFKA_PROPERTY_REFUSED],
						   "Only the properties that SELECT * FROM cdc_options() lists under "
						   "\"kafka.\" are accepted, and passwords in " KAFKA_FILE_OPTION "."};
}
