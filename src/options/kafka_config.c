/*
 * kafka_config.c
 *		Merges the kafka.* options with kafka.config.file, and checks them as a whole.
 *
 * Only the option table's kafka.* entries, and the secrets listed here, may reach librdkafka. The
 * other rules in this file just explain why a property that people bring along is not accepted.
 *
 * Secrets go from the file to the publisher's socket, and nowhere else. Members of pg_monitor can
 * read the messages made here, and a path may name any file on the server. So nothing from a file
 * is ever quoted, except the name of a property that we know.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/hashfn.h"
#include "storage/fd.h"

#include "common/reason.h"
#include "common/text.h"
#include "options/kafka_config.h"
#include "options/properties.h"

#define LARGEST_PROPERTIES_FILE 65536
#define JKS_MAGIC "\xFE\xED\xFE\xED"
#define JCEKS_MAGIC "\xCE\xCE\xCE\xCE"
#define MAGIC_SIZE 4

#define PERMISSIONS_HINT "Let only the server's user read and write it: chmod 600."

typedef struct FileStart
{
	mode_t mode;
	char *text; /* with a NUL after it */
	size_t length;
} FileStart;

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
#define LOGIN_OPTIONS \
	"Remove it, and use the kafka.sasl.* options that SELECT * FROM cdc_options() lists."
#define NO_KINIT FIXED("Tickets come from sasl.kerberos.keytab, and no shell command is run")
#define TRUST_STORE \
	"Its equivalent is ssl.ca.location, a PEM file. \"keytool -list -rfc -keystore STORE\" " \
	"prints a store's certificates in that form."
#define KEY_FILES "Its equivalents are the PEM files ssl.certificate.location and ssl.key.location."

/* The first rule that matches applies. */
static const Rule rules[] = {
	SECRET("sasl.oauthbearer.client.secret"),
	SECRET("sasl.password"),
	SECRET("ssl.key.password"),
	SECRET("ssl.keystore.password"),

	JAVA("sasl.jaas.config",
		 "Its equivalents are sasl.username and sasl.password, sasl.oauthbearer.client.id and "
		 "sasl.oauthbearer.client.secret, or sasl.kerberos.keytab and sasl.kerberos.principal, in "
		 KAFKA_FILE_OPTION ". MSK IAM needs none of them."),
	JAVA("sasl.oauthbearer.client.credentials.client.secret",
		 "Its equivalent is sasl.oauthbearer.client.secret, in " KAFKA_FILE_OPTION "."),
	RENAMED("sasl.oauthbearer.client.credentials.client.id", "kafka.sasl.oauthbearer.client.id"),
	JAVA("sasl.client.callback.handler.class", LOGIN_OPTIONS),
	JAVA("sasl.login.*", LOGIN_OPTIONS),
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

	REFUSED(KAFKA_OPTION_PREFIX "*", "Write a property of Kafka's client without that prefix."),
	REFUSED("plugin.library.paths", LOADS_CODE),
	REFUSED("ssl.engine.*", LOADS_CODE),
	REFUSED("ssl.providers", LOADS_CODE),
	REFUSED("sasl.kerberos.*", NO_KINIT),
	REFUSED("sasl.oauthbearer.*", LOGIN_OPTIONS),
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
	static const char *const objections[] = {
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
								   rule->name, objections[rule->use], rule->advice};
	return (KafkaProperty){KAFKA_PROPERTY_REFUSED, NULL, NULL, objections[KAFKA_PROPERTY_REFUSED],
						   "Only the properties that SELECT * FROM cdc_options() lists under "
						   "\"kafka.\" are accepted, and passwords in " KAFKA_FILE_OPTION "."};
}

static KafkaConfigIssue *
issue_create(const char *message, const char *hint)
{
	KafkaConfigIssue *issue = palloc(sizeof(KafkaConfigIssue));

	*issue = (KafkaConfigIssue){message, hint};
	return issue;
}

/* Records an error. Only the first is kept. */
static void
refuse(KafkaConfig *config, const char *message, const char *hint)
{
	if (config->error == NULL)
		config->error = issue_create(message, hint);
}

static void
warn(KafkaConfig *config, const char *message, const char *hint)
{
	config->warnings = lappend(config->warnings, issue_create(message, hint));
}

static uint64
stamp_of(const char *path)
{
	struct stat status;

	if (stat(path, &status) == 0)
	{
		uint64 facts[] = {status.st_ino, status.st_size, status.st_mtim.tv_sec,
						  status.st_mtim.tv_nsec};

		return hash_bytes_extended((const unsigned char *) facts, sizeof(facts), 0);
	}
	return 0;
}

uint64
kafka_config_files_stamp(List *files)
{
	uint64 stamp = 0;
	ListCell *cell;

	foreach (cell, files)
		stamp = hash_combine64(stamp, stamp_of(lfirst(cell)));
	return stamp;
}

/* Returns false, with errno set, on failure. Only a regular file has any text. */
static bool
read_open_file(int file, size_t limit, FileStart *start)
{
	struct stat status;
	ssize_t count = 1;

	if (fstat(file, &status) != 0)
		return false;
	start->mode = status.st_mode;
	while (S_ISREG(start->mode) && start->length < limit && count > 0)
	{
		count = read(file, start->text + start->length, limit - start->length);
		start->length += Max(count, 0);
	}
	return count >= 0;
}

/*
 * Reads up to "limit" bytes from the start of the file that an option names. Returns what is wrong
 * with the file, or NULL.
 */
static KafkaConfigIssue *
try_read_start(const char *option, const char *path, size_t limit, FileStart *start)
{
	bool may_be_directory = strcmp(option, "ssl.ca.location") == 0;
	const char *problem = NULL;
	int file;

	*start = (FileStart){.text = palloc0(limit + 1)};

	/* Opening a FIFO would wait for a writer. */
	file = OpenTransientFile(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (file < 0 || !read_open_file(file, limit, start))
		problem = psprintf("%m");
	else if (!S_ISREG(start->mode) && !(S_ISDIR(start->mode) && may_be_directory))
		problem = "it is not a regular file";
	if (file >= 0)
		CloseTransientFile(file);

	if (problem != NULL)
		return issue_create(psprintf("could not read %s \"%s\": %s", option, path, problem),
							"It must be a file on the server that the server's user can read.");
	if (start->mode & S_IWOTH)
		return issue_create(psprintf("every user can write %s \"%s\"", option, path),
							PERMISSIONS_HINT);
	return NULL;
}

/*
 * The same for a file that must be usable now, and is then watched for changes. Returns whether the
 * configuration is still free of errors. The stamp is taken before the read, so that a change in
 * between is noticed later.
 */
static bool
read_start(KafkaConfig *config, const char *option, const char *path, size_t limit,
		   FileStart *start)
{
	KafkaConfigIssue *issue;

	config->files = lappend(config->files, pstrdup(path));
	config->files_stamp = hash_combine64(config->files_stamp, stamp_of(path));
	if ((issue = try_read_start(option, path, limit, start)) != NULL)
		refuse(config, issue->message, issue->hint);
	return config->error == NULL;
}

/* A secret that all can read gets only a warning, because container platforms mount them so. */
static void
warn_if_exposed(KafkaConfig *config, const char *option, const char *path, const FileStart *start)
{
	if (start->mode & S_IROTH)
		warn(config, psprintf("every user can read %s \"%s\"", option, path), PERMISSIONS_HINT);
}

/* Checks a certificate or key file that librdkafka will read, to give a better message. */
static void
inspect_tls_file(KafkaConfig *config, const Setting *location)
{
	bool holds_key = starts_with(location->name, "ssl.key");
	FileStart start;

	if (!read_start(config, location->name, location->value, MAGIC_SIZE, &start))
		return;
	if (strcmp(start.text, JKS_MAGIC) == 0 || strcmp(start.text, JCEKS_MAGIC) == 0)
		refuse(config,
			   psprintf("%s \"%s\" is a JKS store, which only Java reads", location->name,
						location->value),
			   kafka_property_classify(holds_key ? "ssl.keystore.type" : "ssl.truststore.type")
				   .advice);
	else if (holds_key)
		warn_if_exposed(config, location->name, location->value, &start);
}

/*
 * Checks a token, a keytab or AWS's keys. The publisher reads such a file again and again, so it is
 * not watched, and need not exist yet.
 */
static void
inspect_login_file(KafkaConfig *config, const Setting *location)
{
	FileStart start;
	KafkaConfigIssue *issue = try_read_start(location->name, location->value, 0, &start);

	if (issue == NULL)
		warn_if_exposed(config, location->name, location->value, &start);
	else if (start.mode & S_IWOTH)
		refuse(config, issue->message, issue->hint);
	else
		warn(config, issue->message, issue->hint);
}

/*
 * Rewrites the value as librdkafka spells it. Returns the rule that it breaks, or NULL. The error
 * can be caught without a subtransaction, because parsing holds no resource but memory.
 */
static const char *
make_canonical(const OptionDefinition *option, Setting *setting)
{
	MemoryContext context = CurrentMemoryContext;
	const char *volatile rule = NULL;

	PG_TRY();
	{
		setting->value = option_canonical_text(option, setting->value);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		if (geterrcode() != ERRCODE_INVALID_PARAMETER_VALUE)
			PG_RE_THROW();
		rule = CopyErrorData()->hint;
		FlushErrorState();
	}
	PG_END_TRY();
	return rule;
}

/* Returns what is wrong with the line. Its message is NULL if nothing is. */
static KafkaConfigIssue
check_line(Setting *setting, KafkaProperty property)
{
	const char *name = setting->name;
	const char *rule;

	if (setting->value == NULL)
		return (KafkaConfigIssue){"it is not name=value",
								  "Write one property on each line. A comment starts with #."};
	if (property.use == KAFKA_PROPERTY_JAVA_ONLY || property.use == KAFKA_PROPERTY_REFUSED)
		return (KafkaConfigIssue){property.known_as
									  ? psprintf("\"%s\" %s", property.known_as, property.objection)
									  : psprintf("its property %s", property.objection),
								  property.advice};

	/* This must be an option, because sessions act on it too and do not read the file. */
	if (strcmp(name, "message.max.bytes") == 0)
		return (KafkaConfigIssue){psprintf("\"%s\" cannot be set in the file", name),
								  psprintf("Set the option kafka.%s.", name)};

	if (property.use == KAFKA_PROPERTY_SECRET)
		rule = setting->value[0] == '\0' ? "It is empty." : NULL;
	else
		rule = make_canonical(property.option, setting);
	return (KafkaConfigIssue){rule ? psprintf("invalid value for \"%s\"", name) : NULL, rule};
}

/* Returns the Settings in the file, up to the first line that is wrong. */
static List *
read_properties_file(KafkaConfig *config, const char *path)
{
	const char *file = psprintf(KAFKA_FILE_OPTION " \"%s\"", path);
	PropertiesReader reader = {0};
	List *settings = NIL;
	bool holds_secret = false;
	FileStart start;

	if (!read_start(config, KAFKA_FILE_OPTION, path, LARGEST_PROPERTIES_FILE + 1, &start))
		return NIL;
	if (start.length > LARGEST_PROPERTIES_FILE)
		refuse(config, psprintf("%s is larger than %d bytes", file, LARGEST_PROPERTIES_FILE),
			   "It should hold a few lines of name=value.");
	else if (strlen(start.text) < start.length)
		refuse(config, psprintf("%s has zero bytes in it", file),
			   "Save it as text in UTF-8, not in UTF-16.");

	for (reader.rest = start.text; config->error == NULL && properties_next(&reader);)
	{
		Setting *setting = setting_create(reader.name, reader.value);
		KafkaProperty property = kafka_property_classify(reader.name);
		KafkaConfigIssue issue = check_line(setting, property);

		if (issue.message != NULL)
			refuse(config, psprintf("line %d of %s: %s", reader.line, file, issue.message),
				   issue.hint);
		else
			settings = lappend(settings, setting);
		holds_secret |= property.use == KAFKA_PROPERTY_SECRET;
	}
	if (holds_secret)
		warn_if_exposed(config, KAFKA_FILE_OPTION, path, &start);
	return settings;
}

/* Adds the settings to the properties. Each replaces any earlier one of the same name. */
static void
set_all(KafkaConfig *config, List *settings)
{
	ListCell *cell;

	foreach (cell, settings)
	{
		const Setting *setting = lfirst(cell);
		const char *name =
			strcmp(setting->name, "sasl.mechanisms") == 0 ? "sasl.mechanism" : setting->name;

		config->properties =
			list_delete_ptr(config->properties, settings_find(config->properties, name));
		config->properties = lappend(config->properties, setting_create(name, setting->value));
	}
}

static void
require_property(KafkaConfig *config, const char *needer, const char *name, const char *hint)
{
	if (!settings_give(config->properties, name))
		refuse(config, psprintf("%s needs %s", needer, name), hint);
}

static void
refuse_both(KafkaConfig *config, const char *one, const char *other)
{
	if (settings_give(config->properties, one) && settings_give(config->properties, other))
		refuse(config, psprintf("%s and %s cannot both be set", one, other),
			   "They are two ways to log in. Remove one.");
}

static void
check_oauth(KafkaConfig *config, const char *needer)
{
	static const char *const for_endpoint[] = {"sasl.oauthbearer.token.endpoint.url",
											   "sasl.oauthbearer.client.id",
											   "sasl.oauthbearer.client.secret"};
	const char *file = "sasl.oauthbearer.token.file";

	refuse_both(config, file, for_endpoint[0]);
	for (size_t i = 0; i < lengthof(for_endpoint) && !settings_give(config->properties, file); i++)
		require_property(config, needer, for_endpoint[i],
						 "Set sasl.oauthbearer.token.endpoint.url, sasl.oauthbearer.client.id and "
						 "sasl.oauthbearer.client.secret in a file on the server, and name that "
						 "in " KAFKA_FILE_OPTION ". Or set only sasl.oauthbearer.token.file.");
}

static void
check_aws(KafkaConfig *config)
{
	static const char *const for_file[] = {"sasl.aws.credentials.file", "sasl.aws.profile"};

	for (size_t i = 0; i < lengthof(for_file); i++)
	{
		refuse_both(config, for_file[i], "sasl.aws.role.arn");
		refuse_both(config, for_file[i], "sasl.aws.web.identity.token.file");
	}
}

/* Without a mechanism librdkafka would choose Kerberos, and run kinit in a shell. */
static void
check_login(KafkaConfig *config, const char *protocol)
{
	static const char *const for_password[] = {"sasl.mechanism", "sasl.username", "sasl.password"};
	const Setting *chosen = settings_find(config->properties, "sasl.mechanism");
	const char *mechanism = chosen ? chosen->value : "";
	const char *needer = psprintf("sasl.mechanism \"%s\"", mechanism);

	if (strcmp(mechanism, "OAUTHBEARER") == 0)
		check_oauth(config, needer);
	else if (strcmp(mechanism, "AWS_MSK_IAM") == 0)
		check_aws(config);
	else if (strcmp(mechanism, "GSSAPI") == 0)
		require_property(config, needer, "sasl.kerberos.keytab",
						 "Give the path of a keytab on the server. No ticket cache is used.");
	else
		for (size_t i = 0; i < lengthof(for_password); i++)
			require_property(config, psprintf("security.protocol \"%s\"", protocol),
							 for_password[i],
							 "Set sasl.mechanism, sasl.username and sasl.password in a file on "
							 "the server, and name that in " KAFKA_FILE_OPTION ". The mechanisms "
							 "OAUTHBEARER, AWS_MSK_IAM and GSSAPI take other settings.");
}

static bool
names_login_file(const char *name)
{
	return starts_with(name, "sasl.") && (strstr(name, ".file") || strstr(name, ".keytab"));
}

static void
check_security(KafkaConfig *config)
{
	const Setting *chosen = settings_find(config->properties, "security.protocol");
	const char *protocol = chosen ? chosen->value : "plaintext";
	bool uses_sasl = starts_with(protocol, "sasl");
	bool uses_tls = strstr(protocol, "ssl") != NULL;
	const char *unused = NULL;
	ListCell *cell;

	if (uses_sasl)
		check_login(config, protocol);
	foreach (cell, config->properties)
	{
		const Setting *property = lfirst(cell);
		bool is_for_tls = starts_with(property->name, "ssl.");

		if (is_for_tls ? !uses_tls : starts_with(property->name, "sasl.") && !uses_sasl)
			unused = property->name;
		else if (is_for_tls && strstr(property->name, ".location") != NULL)
			inspect_tls_file(config, property);
		else if (names_login_file(property->name))
			inspect_login_file(config, property);
	}
	if (unused != NULL)
		warn(config, psprintf("%s has no effect with security.protocol \"%s\"", unused, protocol),
			 starts_with(unused, "ssl.") ? "Set security.protocol to ssl or sasl_ssl."
										 : "Set security.protocol to sasl_ssl or sasl_plaintext.");
}

KafkaConfig *
kafka_config_load(const Options *options)
{
	KafkaConfig *config = palloc0(sizeof(KafkaConfig));

	set_all(config, options->kafka_defaults);
	if (options->kafka_file != NULL)
		set_all(config, read_properties_file(config, options->kafka_file));
	set_all(config, options->kafka);

	if (!settings_give(config->properties, "bootstrap.servers"))
		refuse(config, "option \"kafka.bootstrap.servers\" is required",
			   "For example: {\"kafka.bootstrap.servers\": \"127.0.0.1:9092\"}.");
	if (config->error == NULL)
		check_security(config);
	return config;
}

KafkaConfig *
kafka_config_require(const Options *options)
{
	KafkaConfig *config = kafka_config_load(options);
	ListCell *cell;

	if (config->error != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errreason(REASON_KAFKA_FILE_INVALID), errmsg_internal("%s", config->error->message),
				errhint("%s", config->error->hint), errhidestmt(true));
	foreach (cell, config->warnings)
	{
		const KafkaConfigIssue *warning = lfirst(cell);

		ereport(WARNING, errmsg_internal("%s", warning->message), errhint("%s", warning->hint),
				errhidestmt(true));
	}
	return config;
}
