/*
 * option_table.c
 *		The one list of options. It drives checking, cdc_options() and docs/reference/options.md.
 *
 * The kafka.* entries are an allow-list. Other librdkafka properties load code, run commands,
 * hold secrets or weaken delivery, and librdkafka acts on some as soon as they are set.
 */
#include "postgres.h"

#include <limits.h>

#include "common/pattern.h"
#include "common/text.h"
#include "options/column_syntax.h"
#include "options/debezium_release.h"
#include "options/field_syntax.h"
#include "options/filter_syntax.h"
#include "options/mask_rule.h"
#include "options/option_table.h"
#include "protocol/frames.h"

#define LOWER_CASE_NAME "abcdefghijklmnopqrstuvwxyz0123456789_"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define TOPIC_NAME LOWER_CASE_NAME "ABCDEFGHIJKLMNOPQRSTUVWXYZ.-"
#define URL_CHARACTERS TOPIC_NAME "~%:/[]"
#define USE_THE_FILE "Use schema.registry.user and schema.registry.password.file."
#define MEGABYTE (1024 * 1024)

#define FIELD(member) .field = offsetof(Options, member)
#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define DEBEZIUM(value) .debezium_default = (value)

/*
 * The mark of an option that a pipeline's owner may set. Such an option must not choose brokers,
 * files, slots or limits of the server, bring other roles' data, or decide which topics are given.
 */
#define OWNER .setter = SET_BY_OWNER
#define OWNER_FOR_TABLE .setter = SET_BY_OWNER_FOR_TABLE

#define KAFKA_INTEGER(property, low, high, meaning)                                                \
	{                                                                                              \
		KAFKA_OPTION_PREFIX property, OPTION_INTEGER, SCOPE_PIPELINE, .min = (low), .max = (high), \
																	  .description = (meaning)     \
	}

#define KAFKA_PATH(property, meaning)                                                              \
	{                                                                                              \
		KAFKA_OPTION_PREFIX property, OPTION_TEXT, SCOPE_PIPELINE,                                 \
			.min = 1, .max = 1023, .check_text = check_path, .description = (meaning)              \
	}

#define KAFKA_TEXT(property, check, meaning)                                                       \
	{                                                                                              \
		KAFKA_OPTION_PREFIX property, OPTION_TEXT, SCOPE_PIPELINE,                                 \
			.min = 1, .max = 1024, .check_text = (check), .description = (meaning)                 \
	}

#define COLUMN(name, member, fallback, ...)                                                        \
	{                                                                                              \
		(name), OPTION_TEXT, SCOPE_TABLE, FIELD(outbox.member), (fallback),                        \
			.min = 1, .max = NAMEDATALEN - 1, .description = __VA_ARGS__                           \
	}
#define OPTIONAL_COLUMN(name, member, ...)                                                         \
	{                                                                                              \
		(name), OPTION_TEXT, SCOPE_TABLE, FIELD(outbox.member), DEBEZIUM("none"),                  \
			.min = 1, .max = NAMEDATALEN - 1, .description = __VA_ARGS__                           \
	}
#define PATTERN_LIST(name, scope, member, ...)                                                     \
	{                                                                                              \
		(name), OPTION_TEXT, (scope), FIELD(member),                                               \
			.min = 1, .max = 4096, .check_text = check_pattern_list, .description = __VA_ARGS__    \
	}

#define TEXT(name, scope, member, check, ...)                                                      \
	{                                                                                              \
		(name), OPTION_TEXT, (scope), FIELD(member),                                               \
			.min = 1, .max = 65536, .check_text = (check), .description = __VA_ARGS__              \
	}

static const char *const converters[] = {"string", "json", "binary", NULL};
static const char *const adjustments[] = {"none", "avro", "avro_unicode", NULL};

/* clang-format off */
static const char *const mechanisms[] = {
	"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM", "GSSAPI", NULL,
};
static const char *const converter_classes[] = {
	"org.apache.kafka.connect.storage.StringConverter", "string",
	"org.apache.kafka.connect.json.JsonConverter", "json",
	"org.apache.kafka.connect.converters.ByteArrayConverter", "binary",
	"io.debezium.converters.BinaryDataConverter", "binary",
	NULL,
};
static const char *const strategy_classes[] = {
	"io.confluent.kafka.serializers.subject.TopicNameStrategy", "topic",
	"io.confluent.kafka.serializers.subject.RecordNameStrategy", "record",
	"io.confluent.kafka.serializers.subject.TopicRecordNameStrategy", "topic_record",
	NULL,
};
/* clang-format on */

static bool
consists_of(const char *value, const char *alphabet)
{
	return value[strspn(value, alphabet)] == '\0';
}

static const char *
check_slot_name(const char *value)
{
	return consists_of(value, LOWER_CASE_NAME) ? NULL
											   : "Use lower-case letters, digits and underscores.";
}

bool
topic_name_is_legal(const char *name)
{
	return consists_of(name, TOPIC_NAME) && !consists_of(name, ".") &&
		   strlen(name) <= TOPIC_NAME_MAX;
}

static const char *
check_topic_name(const char *value)
{
	return topic_name_is_legal(value) ? NULL
									  : "Use ASCII letters, digits, dots, hyphens and underscores.";
}

static const char *
check_pattern(const char *value)
{
	return pattern_check(pattern_create(value));
}

static const char *
check_pattern_list(const char *value)
{
	return pattern_check(pattern_create_list(value, false));
}

static const char *
check_placements(const char *value)
{
	List *placements;

	return placements_parse(value, &placements);
}

static const char *
check_topic_delimiter(const char *value)
{
	return consists_of(value, TOPIC_NAME) ? NULL : check_topic_name(value);
}

static const char *
check_topic_template(const char *value)
{
	static const char *const placeholders[] = {"{prefix}", "{schema}", "{table}"};
	char *filled = pstrdup(value);

	for (size_t i = 0; i < lengthof(placeholders); i++)
		for (char *found = filled; (found = strstr(found, placeholders[i])) != NULL;)
			memset(found, 'x', strlen(placeholders[i]));
	return topic_name_is_legal(filled)
			   ? NULL
			   : "Use ASCII letters, digits, dots, hyphens and underscores, "
				 "and {prefix}, {schema} and {table}.";
}

static const char *
check_shared_topic(const char *value)
{
	return strstr(value, "{table}") ? "It is for several tables, so it cannot have {table}."
									: check_topic_template(value);
}

static const char *
check_added_fields(const char *value)
{
	List *fields;

	return added_fields_parse(value, &fields);
}

static const char *
check_placeholder(const char *value)
{
	const char *digits;

	if (!starts_with(value, HEX_PLACEHOLDER_PREFIX))
		return NULL;
	digits = value + strlen(HEX_PLACEHOLDER_PREFIX);
	if (digits[0] != '\0' && strlen(digits) % 2 == 0 &&
		consists_of(digits, "0123456789abcdefABCDEF"))
		return NULL;
	return "Follow " HEX_PLACEHOLDER_PREFIX " with pairs of hexadecimal digits.";
}

static const char *
check_time_mode(const char *value)
{
	if (pg_strcasecmp(value, "structured") == 0)
		return "Debezium's structured mode is not supported. Use lossless, which keeps every "
			   "value.";
	return NULL;
}

const char *
renamed_snapshot_mode(const char *value)
{
	if (pg_strcasecmp(value, "never") == 0 || pg_strcasecmp(value, "schema_only") == 0)
		return "no_data";
	return pg_strcasecmp(value, "exported") == 0 ? "initial" : NULL;
}

/* The usual hint would mislead here: by spelling, the value nearest to "never" is its opposite. */
static const char *
check_snapshot_mode(const char *value)
{
	const char *mode = renamed_snapshot_mode(value);

	return mode ? psprintf("That is an older name of Debezium's. Use \"%s\".", mode) : NULL;
}

static const char *
check_brokers(const char *value)
{
	if (consists_of(value, TOPIC_NAME ":,[]/ ") && !consists_of(value, ", "))
		return NULL;
	return "Give host:port pairs separated by commas.";
}

/* Credentials and a query are left out, because a URL is stored and shown. */
static bool
is_plain_url(const char *url)
{
	return (starts_with(url, "http://") || starts_with(url, "https://")) &&
		   strcspn(strstr(url, "//") + 2, ":/") > 0 && consists_of(url, URL_CHARACTERS);
}

static const char *
check_endpoint(const char *value)
{
	if (starts_with(value, "file:"))
		return "For a file, give its path in sasl.oauthbearer.token.file.";
	return is_plain_url(value) ? NULL
							   : "Give an http:// or https:// URL without credentials or a query.";
}

static const char *
check_aws_region(const char *value)
{
	return consists_of(value, "abcdefghijklmnopqrstuvwxyz0123456789-") ? NULL
																	   : "For example: eu-west-1.";
}

/* RFC 7628 allows only letters in a name, and keeps "auth" for the token. */
static const char *
check_sasl_extensions(const char *value)
{
	for (const char *next = value;; next++)
	{
		const char *name = next + strspn(next, " ");
		size_t length = strspn(name, LETTERS);

		if (length == 0 || name[length] != '=' || starts_with(name, "auth="))
			break;
		for (next = name; *next >= ' ' && *next <= '~' && *next != ',';)
			next += starts_with(next, "\\,") ? 2 : 1;
		if (*next == '\0')
			return NULL;
		if (*next != ',')
			break;
	}
	return "Give name=value pairs in ASCII, separated by commas. A name has only letters, and "
		   "is not auth. Write a comma in a value as \\,.";
}

static const char *
check_registry_urls(const char *value)
{
	List *urls = split_words(value, ',');
	ListCell *cell;

	if (strchr(value, '@') != NULL)
		return "A URL is stored and shown, so it cannot have credentials. " USE_THE_FILE;
	foreach (cell, urls)
		if (!is_plain_url(lfirst(cell)))
			return "Give http:// or https:// URLs without a query, separated by commas.";
	return NULL;
}

static const char *
check_registry_user(const char *value)
{
	return strchr(value, ':') ? "Give only the name, which has no colon. " USE_THE_FILE : NULL;
}

/* For a value that goes into an HTTP header. */
static const char *
check_registry_id(const char *value)
{
	return consists_of(value, TOPIC_NAME ",") ? NULL
											  : "Give an id such as lsrc-a1b2c or pool-a1b2.";
}

/* A path must be absolute, because the publisher does not run in the data directory. */
static const char *
check_path(const char *value)
{
	return is_absolute_path(value) ? NULL : "Give the absolute path of a file on the server.";
}

/* clang-format off */
const OptionDefinition option_definitions[] = {
	{DEFAULTS_OPTION, OPTION_ENUM, SCOPE_PIPELINE, .default_value = "lossless", DEBEZIUM("debezium"),
	 CHOICES("lossless", "debezium"),
	 .description = "Which defaults the other options take. lossless keeps every value as it is, "
					"and debezium writes the records that Debezium 3.7 writes.", OWNER},
	{DEBEZIUM_VERSION_OPTION, OPTION_TEXT, SCOPE_PIPELINE, FIELD(debezium_version), .min = 1, .max = 64,
	 .check_text = release_check,
	 .description = "The Debezium release whose records to imitate, which also goes in "
					"source.version. If unset, it is the latest.", OWNER},
	{"delivery", OPTION_ENUM, SCOPE_PIPELINE, FIELD(delivery), "at_least_once",
	 CHOICES("at_least_once", "exactly_once"),
	 .description = "With at_least_once, a crash can repeat events. exactly_once prevents that by "
					"writing events and the offset in Kafka transactions.", OWNER},
	{"drift.action", OPTION_ENUM, SCOPE_TABLE, FIELD(drift_action), "auto", DEBEZIUM("report"),
	 CHOICES("auto", "repair", "report", "stop"),
	 .description = "What to do when a topic no longer matches its table. auto means repair, or "
					"report if snapshot.mode is no_data.", OWNER},
	{"errors.policy", OPTION_ENUM, SCOPE_PIPELINE, FIELD(errors_policy), "stop",
	 CHOICES("stop", "dead_letter"),
	 .description = "What to do with an event that Kafka refuses or that cannot be encoded: stop "
					"the pipeline, or keep the event as a dead letter and go on.", OWNER},
	{"event.id.header", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(event_id_header), "true",
	 DEBEZIUM("false"),
	 .description = "Whether records have the header cdc_event_id, by which consumers can drop "
					"repeats.", OWNER},
	{"extended.headers.enabled", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(context_headers), "false",
	 DEBEZIUM("true"),
	 .description = "Whether row events have Debezium's four __debezium.context headers.", OWNER},
	{"format", OPTION_ENUM, SCOPE_TABLE, FIELD(format), "json",
	 CHOICES("json", "avro", "cloudevents", "string"),
	 .description = "How values are encoded. Keys are encoded likewise, unless key.format is set.", OWNER},
	{"heartbeat.interval.ms", OPTION_INTEGER, SCOPE_PIPELINE, FIELD(heartbeat_interval_ms), "0",
	 .min = 0, .max = INT_MAX,
	 .description = "How often a heartbeat record is sent, for consumers that want one. 0 sends "
					"none. The slot advances without heartbeats.", OWNER},
	{"incremental.snapshot.chunk.size", OPTION_INTEGER, SCOPE_TABLE, FIELD(snapshot_chunk_rows),
	 "8192", .min = 1, .max = 65536,
	 .description = "The most rows that a snapshot reads in one transaction.", OWNER},
	{"key.format", OPTION_ENUM, SCOPE_TABLE, FIELD(key_format), "auto",
	 CHOICES("auto", "json", "avro", "string", "integer", "long"),
	 .description = "How the keys of rows are encoded. auto follows format. Outbox events use "
					"key.converter instead.", OWNER},
	{"key.schemas.enable", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(key_schemas), "false",
	 DEBEZIUM("true"),
	 .description = "Whether each JSON key is wrapped in an object with its Kafka Connect schema.", OWNER},
	{"max.producers", OPTION_INTEGER, SCOPE_PIPELINE, FIELD(max_producers), "8",
	 .min = 1, .max = MAX_PRODUCERS,
	 .description = "The most Kafka producers among which the pipeline divides its topics. With "
					"exactly_once there is always one."},
	{"max.queue.size.in.bytes", OPTION_INTEGER, SCOPE_PIPELINE, FIELD(max_queue_bytes), "16777216",
	 .min = 65536, .max = 1024 * MEGABYTE,
	 .description = "How many bytes may await Kafka's acknowledgement before the pipeline pauses "
					"its reading of the WAL."},
	PATTERN_LIST("message.prefix.exclude.list", SCOPE_PIPELINE, excluded_message_prefixes,
				 "Regular expressions for the prefixes of logical messages that are not "
				 "published, even if message.prefix.include.list matches."),
	{MESSAGE_PREFIXES_OPTION, OPTION_TEXT, SCOPE_PIPELINE, FIELD(included_message_prefixes),
	 DEBEZIUM(".*"), .min = 1, .max = 4096, .check_text = check_pattern_list,
	 .description = "Regular expressions for the prefixes of the logical messages "
					"(pg_logical_emit_message) that are published as they are."},
	{STRATEGY_OPTION, OPTION_ENUM, SCOPE_PIPELINE, FIELD(mismatch_strategy), "fail",
	 CHOICES("fail", "trust_offset", "trust_slot", "trust_greater_lsn"),
	 .description = "What a starting pipeline does if the offset in Kafka and the slot disagree. "
					"fail stops it, and the others say which one to believe."},
	{"offset.storage", OPTION_ENUM, SCOPE_PIPELINE, FIELD(offset_storage), "kafka",
	 CHOICES("kafka", "none"),
	 .description = "Where the pipeline records how far it has delivered. With none, the slot is "
					"the only record of that."},
	{"offset.topic", OPTION_TEXT, SCOPE_PIPELINE, FIELD(offset_topic),
	 DEFAULT_OFFSET_TOPIC_PREFIX "<name>", .min = 1, .max = TOPIC_NAME_MAX,
	 .check_text = check_topic_name,
	 .description = "The compacted topic in which the pipeline records how far it has delivered. "
					"Several pipelines may share one."},
	PATTERN_LIST(GIVEN_TOPICS_OPTION, SCOPE_PIPELINE, given.others,
	 "Regular expressions for the topics that a pipeline with an owner may use, beside those that "
	 "start with its topic.prefix."),
	{"provide.transaction.metadata", OPTION_BOOLEAN, SCOPE_PIPELINE, FIELD(transaction_metadata),
	 "false",
	 .description = "Whether each transaction gets a BEGIN and an END record, and each event says "
					"where in its transaction it is.", OWNER},
	{"publication.name", OPTION_TEXT, SCOPE_CREATION, FIELD(publication_name), "cdc_<name>",
	 .min = 1, .max = NAMEDATALEN - 1,
	 .description = "The publication that lists the captured tables. If it exists already, it is "
					"used as it is. Otherwise the pipeline creates it."},
	{"publish.via.partition.root", OPTION_BOOLEAN, SCOPE_PIPELINE,
	 FIELD(publish_via_partition_root), "true", DEBEZIUM("false"),
	 .description = "Whether a partition's changes are sent under the name of its partitioned "
					"table. If false, each partition has its own topic.", OWNER},
	{"skipped.operations", OPTION_SET, SCOPE_TABLE, FIELD(skipped_operations), "none",
	 DEBEZIUM("t"), CHOICES("c", "u", "d", "t"),
	 .description = "The operations that are not sent: c for inserts, u for updates, d for "
					"deletes and t for truncates.", OWNER},
	{"slot.failover", OPTION_BOOLEAN, SCOPE_PIPELINE, FIELD(slot_failover), "false",
	 .description = "Whether standbys keep a copy of the slot, so that it survives a failover. It "
					"needs PostgreSQL 17 or later."},
	{"slot.name", OPTION_TEXT, SCOPE_CREATION, FIELD(slot_name), "cdc_<name>",
	 .min = 1, .max = NAMEDATALEN - 1, .check_text = check_slot_name,
	 .description = "The replication slot that the pipeline creates. If a pipeline of another database has that name, this database's OID is added."},
	{SEEK_OPTION, OPTION_BOOLEAN, SCOPE_PIPELINE, FIELD(seek_to_known_offset), "false",
	 .description = "This option is deprecated. With true, offset.mismatch.strategy defaults to "
					"trust_offset."},
	{"snapshot.max.rows.per.second", OPTION_INTEGER, SCOPE_TABLE, FIELD(snapshot_rows_per_second),
	 "0", .min = 0, .max = INT_MAX,
	 .description = "The most rows that a snapshot, a repair or a comparison reads in a second. 0 "
					"means no limit.", OWNER},
	{SNAPSHOT_MODE_OPTION, OPTION_ENUM, SCOPE_TABLE, FIELD(snapshot_mode), "initial",
	 CHOICES("initial", "no_data", "initial_only", "always", "when_needed"),
	 .check_text = check_snapshot_mode,
	 .description = "When to send the rows that a table already has. initial sends them once, and "
					"no_data only on request. A single table can choose only these two.", OWNER},
	{"spool.after.size", OPTION_SIZE, SCOPE_PIPELINE, FIELD(wal.spool_after_size), "auto",
	 .description = "How much WAL the slot may retain before a pipeline that cannot deliver moves "
					"its events to the spool. With 0 or none, it never does."},
	{"spool.max.size", OPTION_SIZE, SCOPE_PIPELINE, FIELD(wal.spool_max_size), "auto",
	 .description = "How large the spool of undelivered events may grow. With 0 or none, there is "
					"no spool."},
	{"tombstones.on.delete", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(tombstones_on_delete), "true",
	 .description = "Whether each delete is followed by a tombstone, a record with a null value "
					"that lets Kafka's compaction remove the key.", OWNER},
	{PARTITION_DROP_OPTION, OPTION_BOOLEAN, SCOPE_TABLE, FIELD(tombstones_on_partition_drop), "false",
	 .description = "Whether dropping or detaching a partition deletes its rows' keys from the "
					"topic.", OWNER},
	{CREATION_GROUPS_OPTION, OPTION_TEXT, SCOPE_PIPELINE, FIELD(creation.groups), .min = 1, .max = 4096,
	 .description = "The names of groups of new topics that have their own settings. A topic "
					"joins the first group that it matches."},
	{CREATION_OPTION, OPTION_TEXT, SCOPE_PIPELINE, FIELD(creation.rules), .min = 1, .max = 4096,
	 .description = "A setting for a group of new topics: include, exclude, partitions, "
					"replication.factor or any Kafka topic property."},
	{"topic.delimiter", OPTION_TEXT, SCOPE_PIPELINE, FIELD(topic_delimiter), ".",
	 .min = 1, .max = 16, .check_text = check_topic_delimiter,
	 .description = "The text between the parts of a topic's name."},
	{"topic.heartbeat.name", OPTION_TEXT, SCOPE_PIPELINE, FIELD(heartbeat_topic),
	 .min = 1, .max = TOPIC_NAME_MAX, .check_text = check_topic_name,
	 .description = "The whole name of the heartbeat topic. It overrides topic.heartbeat.prefix."},
	{"topic.heartbeat.prefix", OPTION_TEXT, SCOPE_PIPELINE, FIELD(heartbeat_prefix),
	 "__debezium-heartbeat", .min = 1, .max = 200, .check_text = check_topic_name,
	 .description = "The first part of the heartbeat topic's name. topic.prefix follows it."},
	{"topic.message.name", OPTION_TEXT, SCOPE_PIPELINE, FIELD(message_topic),
	 .min = 1, .max = TOPIC_NAME_MAX, .check_text = check_topic_name,
	 .description = "The topic for logical messages. If unset, it is topic.prefix followed by "
					"message."},
	{"topic.partitions", OPTION_INTEGER, SCOPE_TABLE, FIELD(topic_partitions),
	 .min = 1, .max = 100000,
	 .description = "How many partitions a topic gets when the pipeline creates it. If unset, the "
					"broker decides.", OWNER},
	{"topic.prefix", OPTION_TEXT, SCOPE_PIPELINE, FIELD(topic_prefix), "<name>",
	 .min = 1, .max = 200, .check_text = check_topic_name,
	 .description = "The first part of each topic's name, as in shop.public.orders. Events also "
					"have it in source.name."},
	{"topic.replicas", OPTION_INTEGER, SCOPE_TABLE, FIELD(topic_replicas), .min = 1, .max = 1000,
	 .description = "How many replicas a topic gets when the pipeline creates it. If unset, the "
					"broker decides.", OWNER},
	{"topic.shadow.prefix", OPTION_TEXT, SCOPE_PIPELINE, FIELD(shadow_prefix),
	 .min = 1, .max = 64, .check_text = check_topic_delimiter,
	 .description = "Text that goes before every topic and registry subject, for a trial run "
					"beside another producer. Records do not change."},
	{"topic.transaction", OPTION_TEXT, SCOPE_PIPELINE, FIELD(transaction_topic), "transaction",
	 .min = 1, .max = 200, .check_text = check_topic_name,
	 .description = "The last part of the name of the topic for BEGIN and END records. It follows "
					"topic.prefix.", OWNER},
	{"topic.transaction.name", OPTION_TEXT, SCOPE_PIPELINE, FIELD(whole_transaction_topic),
	 .min = 1, .max = TOPIC_NAME_MAX, .check_text = check_topic_name,
	 .description = "The whole name of the topic for BEGIN and END records. It overrides "
					"topic.transaction."},
	{"value.schemas.enable", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(value_schemas), "false",
	 DEBEZIUM("true"),
	 .description = "Whether each JSON value is wrapped in an object with its Kafka Connect "
					"schema.", OWNER},
	{"wal.limit.action", OPTION_ENUM, SCOPE_PIPELINE, FIELD(wal.action), "warn",
	 CHOICES("warn", "release_slot", "read_only"),
	 .description = "What happens past wal.limit.size. warn only reports it, release_slot drops "
					"the slot and loses undelivered changes, and read_only refuses writes."},
	{"wal.limit.size", OPTION_SIZE, SCOPE_PIPELINE, FIELD(wal.limit_size), "none",
	 .description = "How much WAL the slot may retain before health becomes critical and "
					"wal.limit.action is taken."},
	{"wal.warn.size", OPTION_SIZE, SCOPE_PIPELINE, FIELD(wal.warn_size), DEFAULT_WARN_SIZE_TEXT,
	 .description = "How much WAL the slot may retain before health becomes warning and the "
					"server log says so."},

	TEXT("topic", SCOPE_TABLE, topics.template, check_topic_template,
		 "A table's topic, as a template that may use {prefix}, {schema} and {table}. If unset, "
		 "topic.delimiter joins all three.", OWNER),
	TEXT("topic.shared", SCOPE_TABLE, topics.shared, check_shared_topic,
		 "A further topic, with one partition, that gets a copy of every event. The copies are "
		 "never flattened.", OWNER),
	TEXT("topic.regex", SCOPE_TABLE, topics.regex, check_pattern,
		 "A regular expression for the topics of tables that are to be merged into the topic that "
		 "topic.replacement names.", OWNER),
	TEXT("topic.replacement", SCOPE_TABLE, topics.replacement, NULL,
		 "The topic for the tables that match topic.regex. $1 or ${name} stands for a group of "
		 "that expression.", OWNER),
	TEXT("topic.rename.regex", SCOPE_TABLE, topics.rename_regex, check_pattern,
		 "A regular expression for the topics of tables that are to be renamed to "
		 "topic.rename.replacement. Their records do not change.", OWNER),
	TEXT("topic.rename.replacement", SCOPE_TABLE, topics.rename_replacement, NULL,
		 "The new name of a topic that matches topic.rename.regex. $1 or ${name} stands for a "
		 "group of that expression.", OWNER),
	{"key.enforce.uniqueness", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(topics.key_names_table), "true",
	 .description = "Whether keys in a shared topic get a field that names their table, so that "
					"two tables never have the same key.", OWNER},
	{"key.field.name", OPTION_TEXT, SCOPE_TABLE, FIELD(topics.key_field),
	 "__dbz__physicalTableIdentifier", .min = 1, .max = 200,
	 .description = "The name of the key's field that says which table a record is from.", OWNER},
	TEXT("key.field.regex", SCOPE_TABLE, topics.key_field_regex, check_pattern,
		 "A regular expression for a table's usual topic. If it matches, keys in a shared topic "
		 "name the table by key.field.replacement.", OWNER),
	TEXT("key.field.replacement", SCOPE_TABLE, topics.key_field_replacement, NULL,
		 "What keys in a shared topic call a table that matches key.field.regex. $1 or ${name} "
		 "stands for a group of that expression.", OWNER),
	{"include.schema.changes", OPTION_BOOLEAN, SCOPE_PIPELINE, FIELD(schema_changes), "false",
	 .description = "Whether a record announces each change to a captured table's columns.", OWNER},
	TEXT("topic.schema.changes", SCOPE_PIPELINE, schema_change_topic, check_topic_name,
		 "The topic for the records of include.schema.changes. If unset, it is topic.prefix "
		 "followed by schema-changes."),

	TEXT("schema.include.list", SCOPE_PIPELINE, filters.included_schemas, check_pattern_list,
		 "The schemas whose tables are captured, as names or regular expressions.", OWNER),
	TEXT("schema.exclude.list", SCOPE_PIPELINE, filters.excluded_schemas, check_pattern_list,
		 "The schemas whose tables are not captured, as names or regular expressions.", OWNER),
	TEXT("table.include.list", SCOPE_PIPELINE, filters.included_tables, check_pattern_list,
		 "The tables to capture, as schema.table names or regular expressions. Matching tables "
		 "that are created later are captured too.", OWNER),
	TEXT("table.exclude.list", SCOPE_PIPELINE, filters.excluded_tables, check_pattern_list,
		 "The tables that are not captured, as schema.table names or regular expressions.", OWNER),
	{"table.include.children", OPTION_BOOLEAN, SCOPE_PIPELINE, FIELD(filters.include_children),
	 "true", DEBEZIUM("false"),
	 .description = "Whether the tables that inherit from a captured table are captured with it.", OWNER},
	{"table.ignore.builtin", OPTION_BOOLEAN, SCOPE_PIPELINE, FIELD(filters.ignore_builtin), "false",
	 DEBEZIUM("true"), .description = "Whether PostGIS's table spatial_ref_sys is left out.", OWNER},
	TEXT("column.include.list", SCOPE_TABLE, filters.included_columns, check_pattern_list,
		 "The only columns that are sent, as column or schema.table.column names, or regular "
		 "expressions.", OWNER),
	TEXT("column.exclude.list", SCOPE_TABLE, filters.excluded_columns, check_pattern_list,
		 "The columns that are never sent, as column or schema.table.column names, or regular "
		 "expressions.", OWNER),
	TEXT(MASK_OPTION, SCOPE_TABLE, filters.masks, check_pattern_list,
		 "The text columns whose values, nulls included, are replaced by n asterisks.", OWNER),
	TEXT(HASH_V2_OPTION, SCOPE_TABLE, filters.masks, check_pattern_list,
		 "The text columns whose values are replaced by a salted hash, such as SHA-256.", OWNER),
	TEXT(HASH_OPTION, SCOPE_TABLE, filters.masks, check_pattern_list,
		 "The text columns whose values are replaced by Debezium's older salted hash, which "
		 "hashes the string as Java serializes it.", OWNER),
	TEXT(TRUNCATE_OPTION, SCOPE_TABLE, filters.masks, check_pattern_list,
		 "The text columns that are cut to n characters, and the bytea columns that are cut to n "
		 "bytes.", OWNER),
	TEXT(REPLACE_OPTION, SCOPE_TABLE, filters.masks, check_pattern_list,
		 "The columns whose values are replaced by the value in the option's name. Nulls stay "
		 "null.", OWNER),
	TEXT(BLANK_OPTION, SCOPE_TABLE, filters.masks, check_pattern_list,
		 "The columns whose values are replaced by an empty string, zero or false. Nulls stay "
		 "null.", OWNER),
	{"column.filters.spare.keys", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(filters.spare_keys), "false",
	 DEBEZIUM("true"),
	 .description = "Whether a key column is sent unchanged in the key even if it is excluded or "
					"masked.", OWNER},
	TEXT(ROW_FILTER_OPTION, SCOPE_TABLE, filters.rows, filter_check,
		 "A condition, as after WHERE in a publication. Only the rows that meet it are sent.", OWNER),
	{"skip.messages.without.change", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(filters.skip_unchanged),
	 "false",
	 .description = "Whether to skip an update that changes no captured column. It needs REPLICA "
					"IDENTITY FULL.", OWNER},
	{"origin", OPTION_ENUM, SCOPE_PIPELINE, FIELD(filters.origin), "any", CHOICES("any", "none"),
	 .description = "With none, the pipeline skips transactions that have a replication origin, "
					"such as those that a subscription applied.", OWNER},
	TEXT("origin.exclude.list", SCOPE_PIPELINE, filters.excluded_origins, check_pattern_list,
		 "The replication origins whose transactions are skipped, as names or regular "
		 "expressions.", OWNER),

	{"flatten", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(flatten.enabled), "false",
	 .description = "Whether a record's value is just the row, without the envelope of before, "
					"after and source.", OWNER},
	TEXT("add.fields", SCOPE_TABLE, flatten.fields, check_added_fields,
		 "The envelope's fields to add to a flattened row, such as op or source.ts_ms. Write "
		 "field:name to rename one.", OWNER),
	{"add.fields.prefix", OPTION_TEXT, SCOPE_TABLE, FIELD(flatten.field_prefix), "__", .max = 200,
	 .description = "The text that goes before the name of each field from add.fields.", OWNER},
	TEXT("add.headers", SCOPE_TABLE, flatten.headers, check_added_fields,
		 "The envelope's fields to add to a flattened row's record as headers, such as op or "
		 "source.ts_ms.", OWNER),
	{"add.headers.prefix", OPTION_TEXT, SCOPE_TABLE, FIELD(flatten.header_prefix), "__", .max = 200,
	 .description = "The text that goes before the name of each header from add.headers.", OWNER},
	{"delete.tombstone.handling.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(flatten.deletes), "tombstone",
	 CHOICES("tombstone", "drop", "rewrite", "rewrite-with-tombstone", "delete-to-tombstone",
			 "null-with-tombstone"),
	 .description = "What a delete becomes when rows are flattened. tombstone sends a null value, "
					"rewrite sends the old row with __deleted, and drop sends nothing.", OWNER},

	TEXT("column.renames", SCOPE_TABLE, column_renames, fields_check_renames,
		 "New names for columns, in rows and in keys, as old:new pairs.", OWNER),
	{"key.plain", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(plain_keys), "false",
	 .description = "Whether a key of one column is just that column's value, with no object "
					"around it.", OWNER},
	TEXT("key.from.columns", SCOPE_TABLE, key_from_columns, fields_check_names,
		 "The columns that make up the key, in this order, in place of the table's own key. It "
		 "works like Kafka Connect's ValueToKey.", OWNER),
	TEXT("key.only.columns", SCOPE_TABLE, key_only_columns, fields_check_names,
		 "The columns that the key keeps. Its other columns are left out.", OWNER),
	TEXT("key.fields.rename", SCOPE_TABLE, key_fields.renames, fields_check_renames,
		 "New names for the key's fields, as old:new pairs. Rows keep the old names.", OWNER),
	TEXT("key.fields.cast", SCOPE_TABLE, key_fields.casts, fields_check_casts,
		 "New types for the key's fields, as name:type pairs.", OWNER),
	TEXT("key.schema.name", SCOPE_TABLE, key_fields.schema_name, NULL,
		 "A name for the key's schema, in place of the one made from the table's name.", OWNER),
	TEXT("value.fields.include", SCOPE_TABLE, value_fields.included, fields_check_names,
		 "The only fields that a record's value keeps.", OWNER),
	TEXT("value.fields.exclude", SCOPE_TABLE, value_fields.excluded, fields_check_names,
		 "The fields that are left out of a record's value. To hide a column, use "
		 "column.exclude.list instead.", OWNER),
	TEXT("value.fields.rename", SCOPE_TABLE, value_fields.renames, fields_check_renames,
		 "New names for the fields of a record's value, as old:new pairs.", OWNER),
	TEXT("value.fields.cast", SCOPE_TABLE, value_fields.casts, fields_check_casts,
		 "New types for the fields of a record's value, as name:type pairs.", OWNER),
	TEXT("value.fields.insert", SCOPE_TABLE, value_fields.inserted, fields_check_constants,
		 "Constant fields to add to a record's value, as name:text pairs.", OWNER),
	TEXT("value.fields.unnest", SCOPE_TABLE, value_fields.delimiter, NULL,
		 "A delimiter that replaces the envelope's nested objects by top-level fields. With a "
		 "dot, they have names such as after.id.", OWNER),
	TEXT("value.schema.name", SCOPE_TABLE, value_fields.schema_name, NULL,
		 "A name for the value's schema, in place of the one made from the table's name.", OWNER),
	TEXT("headers.insert", SCOPE_TABLE, inserted_headers, fields_check_headers,
		 "Headers to add to each record, as name:text for a constant or name:{value.column} for a "
		 "column's value.", OWNER),
	TEXT("headers.drop", SCOPE_TABLE, dropped_headers, fields_check_names,
		 "The names of headers that are left out of each record.", OWNER),

	{"before.fillers", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(before_fillers), "false",
	 DEBEZIUM("true"),
	 .description = "Whether a NOT NULL column whose old value is unknown gets a made-up value in "
					"before, such as 0, in place of null.", OWNER},
	{"binary.handling.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(values.binary_mode), "bytes",
	 CHOICES("bytes", "base64", "base64-url-safe", "hex"),
	 .description = "How bytea values and the content of logical messages are written. In JSON, "
					"bytes are base64.", OWNER},
	{"datatype.handling.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(values.datatype_mode), "lossless",
	 DEBEZIUM("debezium"), CHOICES("lossless", "debezium"),
	 .description = "Whether floats, bits, arrays and the other types without a mode of their own "
					"are written losslessly or as Debezium writes them.", OWNER},
	{"decimal.format", OPTION_ENUM, SCOPE_TABLE, FIELD(values.decimal_format), "base64",
	 CHOICES("base64", "numeric"),
	 .description = "Whether JSON has a decimal of fixed scale as base64 bytes or as a number, "
					"when decimal.handling.mode is precise.", OWNER},
	{"decimal.handling.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(values.decimal_mode), "lossless",
	 DEBEZIUM("precise"), CHOICES("lossless", "precise", "double", "string"),
	 .description = "How numeric and money values are written. lossless gives an exact string, "
					"precise gives Kafka Connect's Decimal, and double may round.", OWNER},
	{"field.name.adjustment.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(field_name_adjustment), "none",
	 .choices = adjustments,
	 .description = "How a character that Avro forbids in a column's name is replaced: by an "
					"underscore (avro) or by its code (avro_unicode).", OWNER},
	{"hstore.handling.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(values.hstore_mode), "lossless",
	 DEBEZIUM("json"), CHOICES("lossless", "json", "map"),
	 .description = "How hstore values are written: in PostgreSQL's text form (lossless), as a "
					"string of JSON, or as a map.", OWNER},
	{"include.unknown.datatypes", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(values.include_unknown_types),
	 "true", DEBEZIUM("false"),
	 .description = "Whether events include the columns whose types Debezium does not know.", OWNER},
	{"interval.handling.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(values.interval_mode), "lossless",
	 DEBEZIUM("numeric"), CHOICES("lossless", "numeric", "string"),
	 .description = "How intervals are written. lossless and string give ISO 8601 durations, and "
					"numeric gives microseconds.", OWNER},
	{"message.key.columns", OPTION_TEXT, SCOPE_TABLE, FIELD(key_columns), .min = 1, .max = 65536,
	 .check_text = key_rules_check,
	 .description = "Other key columns for the tables that you name, as "
					"schema.table:column,column;... Each name may be a regular expression.", OWNER},
	{"message.key.follows.identity", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(key_follows_identity),
	 "true", DEBEZIUM("false"),
	 .description = "Whether the pipeline picks a key that is unique and within the replica "
					"identity. If false, it picks the key that Debezium would.", OWNER},
	{"money.fraction.digits", OPTION_INTEGER, SCOPE_TABLE, FIELD(values.money_fraction_digits), "2",
	 .min = 0, .max = 10,
	 .description = "How many digits of a money value come after the decimal point.", OWNER},
	{"replace.null.with.default", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(replace_null_with_default),
	 "false", DEBEZIUM("true"),
	 .description = "Whether a NULL in a column that has a default is sent as that default.", OWNER},
	{"schema.column.defaults", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(schema_defaults), "false",
	 DEBEZIUM("true"),
	 .description = "Whether a field's schema includes the default of its column.", OWNER},
	TEXT("column.propagate.source.type", SCOPE_TABLE, propagated_columns, check_pattern_list,
		 "The columns whose schemas include their PostgreSQL type, as names or regular "
		 "expressions.", OWNER),
	TEXT("datatype.propagate.source.type", SCOPE_TABLE, propagated_types, check_pattern_list,
		 "The types whose columns' schemas include their PostgreSQL type, as type or "
		 "schema.table.type names, or regular expressions.", OWNER),
	{"schema.name.adjustment.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(schema_name_adjustment), "none",
	 .choices = adjustments,
	 .description = "How a character that Avro forbids in the name of a record's schema is "
					"replaced: by an underscore (avro) or by its code (avro_unicode).", OWNER},
	{"stream.generated.columns", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(stream_generated_columns),
	 "true", DEBEZIUM("false"),
	 .description = "Whether change events include stored generated columns. A first snapshot in "
					"JSON always includes them.", OWNER},
	{"time.precision.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(values.time_mode), "lossless",
	 DEBEZIUM("adaptive"), .check_text = check_time_mode,
	 CHOICES("lossless", "adaptive", "adaptive_time_microseconds", "microseconds", "nanoseconds",
			 "connect", "isostring"),
	 .description = "How dates, times and timestamps are written. lossless and isostring give ISO "
					"8601 strings, and the others give numbers. timestamptz and timetz "
					"are strings in every mode.", OWNER},
	{"unavailable.value.fetch", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(fetch_toast), "true",
	 DEBEZIUM("false"),
	 .description = "Whether to read a large (TOASTed) value from the table when an update leaves "
					"it unchanged, since the WAL does not have it.", OWNER},
	{"unavailable.value.placeholder", OPTION_TEXT, SCOPE_TABLE,
	 FIELD(values.unavailable_placeholder), "__debezium_unavailable_value", .min = 1, .max = 1024,
	 .check_text = check_placeholder,
	 .description = "The text that is sent in place of an unchanged large (TOASTed) value that "
					"was not read, or that is too large for Kafka.", OWNER},

	{"cloudevents.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(cloudevents_mode), "structured",
	 CHOICES("structured", "binary", "debezium"),
	 .description = "Where a CloudEvent's attributes go: in the value around the data "
					"(structured), in headers (binary), or where Debezium puts them.", OWNER},
	{"cloudevents.extensions", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(cloudevents_extensions), "true",
	 .description = "Whether a row's CloudEvent has the iodebezium attributes, which name its "
					"operation, database and table.", OWNER},
	{"auto.register.schemas", OPTION_BOOLEAN, SCOPE_PIPELINE, FIELD(registry.auto_register), "true",
	 .description = "Whether the pipeline registers new Avro schemas. If false, events wait until "
					"someone else has registered their schema."},
	{"bearer.auth.identity.pool.id", OPTION_TEXT, SCOPE_PIPELINE, FIELD(registry.identity_pool),
	 .min = 1, .max = 255, .check_text = check_registry_id,
	 .description = "The identity pool against which Confluent Cloud's schema registry checks a "
					"bearer token."},
	{"bearer.auth.logical.cluster", OPTION_TEXT, SCOPE_PIPELINE, FIELD(registry.logical_cluster),
	 .min = 1, .max = 255, .check_text = check_registry_id,
	 .description = "The id of the schema registry in Confluent Cloud, which needs it along with "
					"a bearer token."},
	{"bearer.auth.token.file", OPTION_TEXT, SCOPE_PIPELINE, FIELD(registry.token_file),
	 .min = 1, .max = 1023, .check_text = check_path,
	 .description = "A file on the server whose first line is a bearer token for the schema "
					"registry."},
	{"schema.registry.password.file", OPTION_TEXT, SCOPE_PIPELINE, FIELD(registry.password_file),
	 .min = 1, .max = 1023, .check_text = check_path,
	 .description = "A file on the server whose first line is the password of schema.registry.user."},
	{"schema.registry.ssl.ca.location", OPTION_TEXT, SCOPE_PIPELINE, FIELD(registry.ca_file),
	 .min = 1, .max = 1023, .check_text = check_path,
	 .description = "A PEM file of the certificate authorities to trust for the schema registry. "
					"If unset, the system's are trusted."},
	{"schema.registry.ssl.keystore.location", OPTION_TEXT, SCOPE_PIPELINE, FIELD(registry.keystore),
	 .min = 1, .max = 1023, .check_text = check_path,
	 .description = "A file on the server with a client certificate for the schema registry, and "
					"its private key."},
	{"schema.registry.ssl.keystore.password.file", OPTION_TEXT, SCOPE_PIPELINE,
	 FIELD(registry.keystore_password_file), .min = 1, .max = 1023, .check_text = check_path,
	 .description = "A file on the server whose first line is the password of the schema "
					"registry's keystore, or of the key in it."},
	{"schema.registry.ssl.keystore.type", OPTION_ENUM, SCOPE_PIPELINE, FIELD(registry.keystore_type),
	 "pem", CHOICES("pem", "pkcs12"),
	 .description = "The format of the file in schema.registry.ssl.keystore.location."},
	{"schema.registry.url", OPTION_TEXT, SCOPE_PIPELINE, FIELD(registry.urls),
	 .min = 1, .max = 4096, .check_text = check_registry_urls,
	 .description = "The URL of the schema registry that Avro needs. Separate several URLs by "
					"commas."},
	{"schema.registry.user", OPTION_TEXT, SCOPE_PIPELINE, FIELD(registry.user),
	 .min = 1, .max = 1024, .check_text = check_registry_user,
	 .description = "The user name for basic authentication at the schema registry."},
	{"key.subject.name.strategy", OPTION_ENUM, SCOPE_TABLE, FIELD(registry.key_subject_strategy), "auto",
	 CHOICES("auto", "topic", "record", "topic_record"), .synonyms = strategy_classes,
	 .description = "How the registry's subjects for keys are named. auto follows "
					"subject.name.strategy.", OWNER},
	{"subject.name.strategy", OPTION_ENUM, SCOPE_TABLE, FIELD(registry.subject_strategy), "auto",
	 CHOICES("auto", "topic", "record", "topic_record"), .synonyms = strategy_classes,
	 .description = "How the registry's subjects are named. auto means topic, but topic_record "
					"for topic.shared and for a topic option without {table}.", OWNER},

	{"key.converter", OPTION_ENUM, SCOPE_TABLE, FIELD(outbox.key_converter), "string",
	 DEBEZIUM("json"), .choices = converters, .synonyms = converter_classes,
	 .description = "How an outbox event's key is written: as it is stored (string or binary), or "
					"as JSON. Kafka Connect's class names are accepted too.", OWNER},
	{"value.converter", OPTION_ENUM, SCOPE_TABLE, FIELD(outbox.value_converter), "string",
	 DEBEZIUM("json"), .choices = converters, .synonyms = converter_classes,
	 .description = "How an outbox event's payload is written: as it is stored (string or "
					"binary), or as JSON. Kafka Connect's class names are accepted too.", OWNER},
	PATTERN_LIST("outbox.allowed.topics", SCOPE_TABLE, outbox.allowed_topics,
				 "Regular expressions for the only topics that outbox events may go to.", OWNER_FOR_TABLE),
	{"outbox.emit", OPTION_BOOLEAN, SCOPE_PIPELINE, FIELD(outbox.emit), "false",
	 .description = "Whether this pipeline publishes the outbox events of cdc_emit()."},
	PATTERN_LIST("outbox.message.prefixes", SCOPE_PIPELINE, outbox.message_prefixes,
				 "Regular expressions for the prefixes of logical messages that are read as "
				 "outbox events."),
	{"outbox.retention", OPTION_INTERVAL, SCOPE_TABLE, FIELD(outbox.retention), "none",
	 .description = "How long the delivered rows of an outbox table are kept. 0 deletes them at "
					"once, and none never does.", OWNER},
	COLUMN("outbox.retention.field", age_column, NULL,
		   "The outbox column that gives a row's age for outbox.retention. If unset, it is "
		   "table.field.event.timestamp, or else created_at.", OWNER),
	{"outbox.type.header", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(outbox.type_header), "true",
	 DEBEZIUM("false"),
	 .description = "Whether an outbox event's type is sent in a header named type.", OWNER},
	COLUMN("route.by.field", route_column, "aggregatetype",
		   "The outbox column that decides an event's topic.", OWNER),
	TEXT("route.rename.regex", SCOPE_TABLE, outbox.rename_regex, check_pattern,
		 "A regular expression for the topics of outbox events that are to be renamed to "
		 "route.rename.replacement, after routing.", OWNER_FOR_TABLE),
	TEXT("route.rename.replacement", SCOPE_TABLE, outbox.rename_replacement, NULL,
		 "The new name of an outbox topic that matches route.rename.regex. $1 or ${name} stands "
		 "for a group of that expression.", OWNER_FOR_TABLE),
	{"route.tombstone.on.empty.payload", OPTION_BOOLEAN, SCOPE_TABLE,
	 FIELD(outbox.tombstone_on_empty), "false",
	 .description = "Whether an outbox event with a null or blank payload is sent as a tombstone, "
					"a record with a null value.", OWNER},
	{"route.topic.regex", OPTION_TEXT, SCOPE_TABLE, FIELD(outbox.topic_regex),
	 "(?<routedByValue>.*)", .min = 1, .max = 1024, .check_text = check_pattern,
	 .description = "A regular expression that must match an outbox event's whole route, which is "
					"the value of the column in route.by.field.", OWNER},
	{"route.topic.replacement", OPTION_TEXT, SCOPE_TABLE, FIELD(outbox.topic_replacement),
	 "outbox.event.${routedByValue}", .min = 1, .max = 1024,
	 .description = "The topic of an outbox event. $1 or ${name} stands for a group of "
					"route.topic.regex.", OWNER_FOR_TABLE},
	{"table.expand.json.payload", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(outbox.expand_json), "false",
	 .description = "Whether an outbox payload that holds a JSON object or array is written as "
					"JSON rather than as a quoted string.", OWNER},
	{"table.field.additional.missing", OPTION_ENUM, SCOPE_TABLE, FIELD(outbox.missing_placement),
	 "error", CHOICES("error", "ignore"),
	 .description = "What happens if table.fields.additional.placement names a column that the "
					"outbox does not have.", OWNER},
	OPTIONAL_COLUMN("table.field.event.headers", headers_column,
		"The outbox's jsonb column of further headers, or none. If unset, a column named headers "
		"is used if there is one.", OWNER),
	COLUMN("table.field.event.id", id_column, "id",
		   "The outbox column that becomes the header named id.", OWNER),
	COLUMN("table.field.event.key", key_column, "aggregateid",
		   "The outbox column that becomes the record's key.", OWNER),
	COLUMN("table.field.event.payload", payload_column, "payload",
		   "The outbox column that becomes the record's value.", OWNER),
	COLUMN("table.field.event.schema.version", schema_version_column, NULL,
		   "The outbox column that gives the version of the value's schema, when columns are "
		   "placed in an envelope.", OWNER),
	COLUMN("table.field.event.timestamp", timestamp_column, NULL,
		   "The outbox column that becomes the record's timestamp. If unset, records have the "
		   "time of sending.", OWNER),
	COLUMN("table.field.event.type", type_column, NULL,
		   "The outbox column that becomes the header named type. If unset, a column named type "
		   "is used if there is one.", OWNER),
	{"table.fields.additional.error.on.missing", OPTION_BOOLEAN, SCOPE_TABLE,
	 FIELD(outbox.error_on_missing), "true",
	 .description = "Setting this to false is the older way to set table.field.additional.missing "
					"to ignore.", OWNER},
	{"table.fields.additional.placement", OPTION_TEXT, SCOPE_TABLE, FIELD(outbox.placement),
	 .min = 1, .max = 4096, .check_text = check_placements,
	 .description = "Further outbox columns to send, each as column:place or column:place:alias. "
					"The place is header, envelope or partition.", OWNER},
	{"table.json.payload.empty.array.behavior", OPTION_ENUM, SCOPE_TABLE,
	 FIELD(outbox.empty_array_behavior), "optional_string", DEBEZIUM("ignore"),
	 CHOICES("ignore", "optional_string"),
	 .description = "Whether an expanded outbox payload keeps the fields that are empty arrays "
					"(optional_string) or drops them (ignore).", OWNER},
	{"table.json.payload.null.behavior", OPTION_ENUM, SCOPE_TABLE, FIELD(outbox.null_behavior),
	 "optional_bytes", DEBEZIUM("ignore"), CHOICES("ignore", "optional_bytes"),
	 .description = "Whether an expanded outbox payload keeps its null fields (optional_bytes) or "
					"drops them (ignore).", OWNER},
	{"table.op.invalid.behavior", OPTION_ENUM, SCOPE_TABLE, FIELD(outbox.update_behavior), "warn",
	 CHOICES("warn", "error", "fatal"),
	 .description = "What an UPDATE of an outbox row causes. warn logs it, error also shows it in "
					"the status, and fatal stops the pipeline.", OWNER},
	{"tracing.operation.name", OPTION_TEXT, SCOPE_TABLE, FIELD(outbox.tracing_operation),
	 .min = 1, .max = 1024,
	 .description = "This option of Debezium's outbox is accepted and has no effect, because the "
					"pipeline passes trace context on and creates no span.", OWNER},
	OPTIONAL_COLUMN("tracing.span.context.field", tracing_column,
		"The outbox column with the trace context, or none. If unset, a column named "
		"tracingspancontext or traceparent is used.", OWNER),
	{"tracing.with.context.field.only", OPTION_BOOLEAN, SCOPE_TABLE,
	 FIELD(outbox.tracing_with_context_only), "true",
	 .description = "This option of Debezium's outbox is accepted and has no effect, because the "
					"pipeline creates no span.", OWNER},

	{"kafka.bootstrap.servers", OPTION_TEXT, SCOPE_PIPELINE, .min = 1, .max = 4096,
	 .check_text = check_brokers,
	 .description = "The Kafka brokers, as host:port pairs separated by commas. It is required, "
					"here or in kafka.config.file."},
	{KAFKA_FILE_OPTION, OPTION_TEXT, SCOPE_PIPELINE, FIELD(kafka_file),
	 .min = 1, .max = 1023, .check_text = check_path,
	 .description = "The path of a file on the database server that holds Kafka passwords. It may "
					"also hold any kafka.* option, without that prefix."},
	KAFKA_INTEGER("batch.num.messages", 1, 1000000, "The most records in one batch."),
	KAFKA_INTEGER("batch.size", 1, INT_MAX, "The most bytes in one batch of records."),
	{"kafka.broker.address.family", OPTION_ENUM, SCOPE_PIPELINE, CHOICES("any", "v4", "v6"),
	 .description = "Whether the brokers are reached over IPv4, IPv6 or either."},
	{"kafka.client.id", OPTION_TEXT, SCOPE_PIPELINE, .default_value = "outbox_cdc.<name>",
	 .min = 1, .max = 200, .check_text = check_topic_name,
	 .description = "The name by which the brokers know the pipeline, in their logs and quotas."},
	KAFKA_INTEGER("compression.level", -1, 12,
				  "The compression level. -1 means the codec's default."),
	{"kafka.compression.type", OPTION_ENUM, SCOPE_PIPELINE, .default_value = "lz4",
	 CHOICES("none", "gzip", "snappy", "lz4", "zstd"),
	 .description = "The codec that compresses batches of records."},
	KAFKA_INTEGER("connections.max.idle.ms", 0, INT_MAX,
				  "How long a connection to a broker may be idle before it is closed. With 0, it "
				  "is never closed."),
	{"kafka.debug", OPTION_SET, SCOPE_PIPELINE,
	 CHOICES("generic", "broker", "topic", "metadata", "feature", "queue", "msg", "protocol",
			 "security", "eos", "admin", "all"),
	 .description = "The parts of the Kafka client that write debug lines to the server log."},
	{"kafka.enable.ssl.certificate.verification", OPTION_BOOLEAN, SCOPE_PIPELINE,
	 .description = "Whether the brokers' certificates are verified. With false, any server can "
					"pose as a broker."},
	KAFKA_PATH("https.ca.location",
			   "A PEM file of the certificate authorities to trust for the OAuth token endpoint "
			   "or AWS STS. If unset, the system's are trusted."),
	{"kafka.linger.ms", OPTION_INTEGER, SCOPE_PIPELINE, .default_value = "0",
	 .min = 0, .max = 1000,
	 .description = "How long a batch waits for more records."},
	KAFKA_INTEGER("max.in.flight.requests.per.connection", 1, 5,
				  "The most requests that may await an answer from one broker."),
	{"kafka.message.max.bytes", OPTION_INTEGER, SCOPE_PIPELINE,
	 .default_value = CppAsString2(DEFAULT_MESSAGE_MAX_BYTES), .min = 1000, .max = 1000000000,
	 .description = "The largest record that the pipeline sends, in bytes. The topic's "
					"max.message.bytes limits records too."},
	KAFKA_INTEGER("metadata.max.age.ms", 1, 86400000,
				  "How long the Kafka client trusts what it knows about the cluster."),
	{"kafka.reconnect.backoff.max.ms", OPTION_INTEGER, SCOPE_PIPELINE, .default_value = "2000",
	 .min = 0, .max = 3600000,
	 .description = "The longest wait between attempts to reconnect to a broker."},
	KAFKA_INTEGER("reconnect.backoff.ms", 0, 3600000,
				  "How long to wait before the first attempt to reconnect to a broker."),
	KAFKA_INTEGER("request.timeout.ms", 1, 900000,
				  "How long a broker may wait for its replicas to acknowledge a batch."),
	KAFKA_INTEGER("retry.backoff.ms", 1, 300000,
				  "How long to wait before a failed request is sent again."),
	KAFKA_PATH("sasl.aws.credentials.file",
			   "The AWS credentials file for an AWS_MSK_IAM login. If unset, the server's "
			   "environment decides where credentials come from."),
	KAFKA_TEXT("sasl.aws.profile", NULL,
			   "The profile in the AWS credentials file, for an AWS_MSK_IAM login. If unset, it "
			   "is AWS_PROFILE, or else default."),
	KAFKA_TEXT("sasl.aws.region", check_aws_region,
			   "The cluster's region, for an AWS_MSK_IAM login. If unset, AWS_REGION is used."),
	KAFKA_TEXT("sasl.aws.role.arn", NULL,
			   "The role that an AWS_MSK_IAM login assumes with a web identity token. If unset, "
			   "AWS_ROLE_ARN is used."),
	KAFKA_TEXT("sasl.aws.sts.endpoint.url", check_endpoint,
			   "The URL at which an AWS_MSK_IAM login exchanges a web identity token. If unset, "
			   "AWS_ENDPOINT_URL_STS is used."),
	KAFKA_PATH("sasl.aws.web.identity.token.file",
			   "A file with a web identity token for an AWS_MSK_IAM login. If unset, "
			   "AWS_WEB_IDENTITY_TOKEN_FILE is used."),
	KAFKA_PATH("sasl.kerberos.keytab",
			   "The keytab from which a GSSAPI (Kerberos) login gets its tickets."),
	KAFKA_TEXT("sasl.kerberos.principal", NULL,
			   "The principal of a GSSAPI (Kerberos) login. If unset, it is the first one in the "
			   "keytab."),
	KAFKA_TEXT("sasl.kerberos.service.name", NULL,
			   "The first part of the brokers' Kerberos principals, for a GSSAPI login. If unset, "
			   "it is kafka."),
	{"kafka.sasl.mechanism", OPTION_ENUM, SCOPE_PIPELINE, .choices = mechanisms,
	 .description = "How the pipeline logs in to the brokers."},
	{"kafka.sasl.mechanisms", OPTION_ENUM, SCOPE_PIPELINE, .choices = mechanisms,
	 .description = "Another name for kafka.sasl.mechanism."},
	KAFKA_TEXT("sasl.oauthbearer.client.id", NULL,
			   "The client id for an OAUTHBEARER login. Its secret goes in kafka.config.file, as "
			   "sasl.oauthbearer.client.secret."),
	KAFKA_TEXT("sasl.oauthbearer.extensions", check_sasl_extensions,
			   "The name=value pairs that an OAUTHBEARER login sends to the brokers, separated by "
			   "commas."),
	{"kafka.sasl.oauthbearer.method", OPTION_ENUM, SCOPE_PIPELINE, CHOICES("default", "oidc"),
	 .description = "This option is accepted and has no effect, because an OAUTHBEARER login with "
					"a token endpoint always uses oidc."},
	KAFKA_TEXT("sasl.oauthbearer.scope", NULL,
			   "The scope that an OAUTHBEARER login asks the token endpoint for."),
	KAFKA_TEXT("sasl.oauthbearer.token.endpoint.url", check_endpoint,
			   "The URL at which an OAUTHBEARER login exchanges the client's id and secret for "
			   "tokens."),
	KAFKA_PATH("sasl.oauthbearer.token.file",
			   "A file with the JWT for an OAUTHBEARER login. Something else must renew the file."),
	{"kafka.sasl.username", OPTION_TEXT, SCOPE_PIPELINE, .min = 1, .max = 1024,
	 .description = "The user name for a PLAIN or SCRAM login. Its password goes in "
					"kafka.config.file, as sasl.password."},
	{"kafka.security.protocol", OPTION_ENUM, SCOPE_PIPELINE,
	 CHOICES("plaintext", "ssl", "sasl_plaintext", "sasl_ssl"),
	 .description = "Whether connections to the brokers use TLS (ssl), a login (sasl_plaintext), "
					"both (sasl_ssl) or neither."},
	KAFKA_INTEGER("socket.connection.setup.timeout.ms", 1000, INT_MAX,
				  "How long connecting to a broker may take."),
	{"kafka.socket.keepalive.enable", OPTION_BOOLEAN, SCOPE_PIPELINE, .default_value = "true",
	 .description = "Whether connections to the brokers use TCP keep-alives."},
	KAFKA_INTEGER("socket.send.buffer.bytes", 0, 100000000,
				  "The size of each socket's send buffer. 0 means the system's default."),
	KAFKA_INTEGER("socket.timeout.ms", 10, 300000,
				  "How long a request to a broker may go unanswered."),
	KAFKA_PATH("ssl.ca.location",
			   "A PEM file or a directory of the certificate authorities to trust for the "
			   "brokers. If unset, the system's are trusted."),
	KAFKA_PATH("ssl.certificate.location",
			   "A PEM file with the client certificate that the pipeline shows to the brokers."),
	{"kafka.ssl.cipher.suites", OPTION_TEXT, SCOPE_PIPELINE, .min = 1, .max = 4096,
	 .description = "The ciphers that are allowed with TLS 1.2, in OpenSSL's notation."},
	KAFKA_PATH("ssl.crl.location", "A PEM file that lists revoked broker certificates."),
	{"kafka.ssl.endpoint.identification.algorithm", OPTION_ENUM, SCOPE_PIPELINE,
	 CHOICES("https", "none"), .synonyms = (const char *const[]){"", "none", NULL},
	 .description = "Whether a broker's certificate must have the broker's host name (https) or "
					"need not (none)."},
	KAFKA_PATH("ssl.key.location", "A PEM file with the private key of the client certificate."),
	KAFKA_PATH("ssl.keystore.location",
			   "A PKCS#12 file with the client certificate and its private key."),
	KAFKA_INTEGER("topic.metadata.refresh.interval.ms", 1, 3600000,
				  "How often the Kafka client looks for new partitions and leaders."),
	KAFKA_INTEGER("transaction.timeout.ms", 2000, INT_MAX,
				  "How long a Kafka transaction may last, when delivery is exactly_once."),
	{NULL},
};
/* clang-format on */

const OptionDefinition *
option_find(const char *name)
{
	for (const OptionDefinition *option = option_definitions; option->name; option++)
		if (strcmp(option->name, name) == 0)
			return option;
	return NULL;
}

const char *
option_default(const OptionDefinition *option, DefaultSet defaults)
{
	if (defaults == DEFAULTS_DEBEZIUM && option->debezium_default != NULL)
		return option->debezium_default;
	return option->default_value;
}
