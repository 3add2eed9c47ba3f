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

#define COLUMN(name, member, fallback, meaning)                                                    \
	{                                                                                              \
		(name), OPTION_TEXT, SCOPE_TABLE, FIELD(outbox.member), (fallback),                        \
			.min = 1, .max = NAMEDATALEN - 1, .description = (meaning)                             \
	}
#define OPTIONAL_COLUMN(name, member, meaning)                                                     \
	{                                                                                              \
		(name), OPTION_TEXT, SCOPE_TABLE, FIELD(outbox.member), DEBEZIUM("none"),                  \
			.min = 1, .max = NAMEDATALEN - 1, .description = (meaning)                             \
	}
#define PATTERN_LIST(name, scope, member, meaning)                                                 \
	{                                                                                              \
		(name), OPTION_TEXT, (scope), FIELD(member),                                               \
			.min = 1, .max = 4096, .check_text = check_pattern_list, .description = (meaning)      \
	}

#define TEXT(name, scope, member, check, meaning)                                                  \
	{                                                                                              \
		(name), OPTION_TEXT, (scope), FIELD(member),                                               \
			.min = 1, .max = 65536, .check_text = (check), .description = (meaning)                \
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
	 .description = "The set of defaults that the other options take."},
	{DEBEZIUM_VERSION_OPTION, OPTION_TEXT, SCOPE_PIPELINE, FIELD(debezium_version), .min = 1, .max = 64,
	 .check_text = release_check,
	 .description = "The release of Debezium whose records to write, and source.version. Unset: the latest."},
	{"delivery", OPTION_ENUM, SCOPE_PIPELINE, FIELD(delivery), "at_least_once",
	 CHOICES("at_least_once", "exactly_once"),
	 .description = "Whether events and the offset are written in Kafka transactions."},
	{"drift.action", OPTION_ENUM, SCOPE_TABLE, FIELD(drift_action), "auto", DEBEZIUM("report"),
	 CHOICES("auto", "repair", "report", "stop"),
	 .description = "What follows when a table goes stale. auto is repair, or report under no_data."},
	{"errors.policy", OPTION_ENUM, SCOPE_PIPELINE, FIELD(errors_policy), "stop",
	 CHOICES("stop", "dead_letter"),
	 .description = "What follows an event that Kafka refuses, or that cannot be encoded."},
	{"event.id.header", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(event_id_header), "true",
	 DEBEZIUM("false"),
	 .description = "Whether records carry the header cdc_event_id."},
	{"extended.headers.enabled", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(context_headers), "false",
	 DEBEZIUM("true"),
	 .description = "Whether row events carry the __debezium.context headers."},
	{"format", OPTION_ENUM, SCOPE_TABLE, FIELD(format), "json",
	 CHOICES("json", "avro", "cloudevents", "string"),
	 .description = "The encoding of values, and of keys unless key.format gives another."},
	{"heartbeat.interval.ms", OPTION_INTEGER, SCOPE_PIPELINE, FIELD(heartbeat_interval_ms), "0",
	 .min = 0, .max = INT_MAX,
	 .description = "How often a heartbeat record is sent; 0 sends none. The slot needs none."},
	{"incremental.snapshot.chunk.size", OPTION_INTEGER, SCOPE_TABLE, FIELD(snapshot_chunk_rows),
	 "8192", .min = 1, .max = 65536,
	 .description = "The most rows that a snapshot reads at a time."},
	{"key.format", OPTION_ENUM, SCOPE_TABLE, FIELD(key_format), "auto",
	 CHOICES("auto", "json", "avro", "string", "integer", "long"),
	 .description = "The encoding of keys, other than an outbox's. auto follows format."},
	{"key.schemas.enable", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(key_schemas), "false",
	 DEBEZIUM("true"),
	 .description = "Whether JSON keys are wrapped with their Kafka Connect schema."},
	{"max.producers", OPTION_INTEGER, SCOPE_PIPELINE, FIELD(max_producers), "8",
	 .min = 1, .max = MAX_PRODUCERS,
	 .description = "How many Kafka producers may share out the topics. exactly_once has one."},
	{"max.queue.size.in.bytes", OPTION_INTEGER, SCOPE_PIPELINE, FIELD(max_queue_bytes), "16777216",
	 .min = 65536, .max = 1024 * MEGABYTE,
	 .description = "How much may await Kafka's acknowledgement before decoding waits."},
	PATTERN_LIST("message.prefix.exclude.list", SCOPE_PIPELINE, excluded_message_prefixes,
				 "Regular expressions for prefixes to leave out of the include list."),
	{"message.prefix.include.list", OPTION_TEXT, SCOPE_PIPELINE, FIELD(included_message_prefixes),
	 DEBEZIUM(".*"), .min = 1, .max = 4096, .check_text = check_pattern_list,
	 .description = "Regular expressions for the prefixes of logical messages to publish as they are."},
	{STRATEGY_OPTION, OPTION_ENUM, SCOPE_PIPELINE, FIELD(mismatch_strategy), "fail",
	 CHOICES("fail", "trust_offset", "trust_slot", "trust_greater_lsn"),
	 .description = "What to do at start if the offset and the slot disagree."},
	{"offset.storage", OPTION_ENUM, SCOPE_PIPELINE, FIELD(offset_storage), "kafka",
	 CHOICES("kafka", "none"),
	 .description = "Where the offset is kept. With none, the slot is the only position."},
	{"offset.topic", OPTION_TEXT, SCOPE_PIPELINE, FIELD(offset_topic),
	 DEFAULT_OFFSET_TOPIC_PREFIX "<name>", .min = 1, .max = TOPIC_NAME_MAX,
	 .check_text = check_topic_name,
	 .description = "The compacted topic that holds the offset. Pipelines may share one."},
	{"provide.transaction.metadata", OPTION_BOOLEAN, SCOPE_PIPELINE, FIELD(transaction_metadata),
	 "false",
	 .description = "Whether transactions get BEGIN and END records, and events their place in one."},
	{"publication.name", OPTION_TEXT, SCOPE_CREATION, FIELD(publication_name), "cdc_<name>",
	 .min = 1, .max = NAMEDATALEN - 1,
	 .description = "The publication that lists the tables. One that exists is used as it is."},
	{"publish.via.partition.root", OPTION_BOOLEAN, SCOPE_PIPELINE,
	 FIELD(publish_via_partition_root), "true", DEBEZIUM("false"),
	 .description = "Whether a partition's changes go out under the name of its published root."},
	{"skipped.operations", OPTION_SET, SCOPE_TABLE, FIELD(skipped_operations), "none",
	 DEBEZIUM("t"), CHOICES("c", "u", "d", "t"),
	 .description = "Operations to leave out: inserts (c), updates, deletes, truncates."},
	{"slot.failover", OPTION_BOOLEAN, SCOPE_PIPELINE, FIELD(slot_failover), "false",
	 .description = "Have standbys keep a copy of the slot, on PostgreSQL 17 and later."},
	{"slot.name", OPTION_TEXT, SCOPE_CREATION, FIELD(slot_name), "cdc_<name>",
	 .min = 1, .max = NAMEDATALEN - 1, .check_text = check_slot_name,
	 .description = "The replication slot that the pipeline creates."},
	{SEEK_OPTION, OPTION_BOOLEAN, SCOPE_PIPELINE, FIELD(seek_to_known_offset), "false",
	 .description = "Deprecated. True makes trust_offset the default mismatch strategy."},
	{"snapshot.max.rows.per.second", OPTION_INTEGER, SCOPE_TABLE, FIELD(snapshot_rows_per_second),
	 "0", .min = 0, .max = INT_MAX,
	 .description = "How fast a snapshot may read. 0 is no limit."},
	{SNAPSHOT_MODE_OPTION, OPTION_ENUM, SCOPE_TABLE, FIELD(snapshot_mode), "initial",
	 CHOICES("initial", "no_data", "initial_only", "always", "when_needed"),
	 .check_text = check_snapshot_mode,
	 .description = "When existing rows are sent. One table can only choose initial or no_data."},
	{"spool.after.size", OPTION_SIZE, SCOPE_PIPELINE, FIELD(wal.spool_after_size), "auto",
	 .description = "Retained WAL past which a pipeline that cannot deliver spools. With 0 or none, it never does."},
	{"spool.max.size", OPTION_SIZE, SCOPE_PIPELINE, FIELD(wal.spool_max_size), "auto",
	 .description = "How large the spool may grow. With 0 or none, there is no spool."},
	{"tombstones.on.delete", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(tombstones_on_delete), "true",
	 .description = "Whether a record with a null value follows each delete."},
	{PARTITION_DROP_OPTION, OPTION_BOOLEAN, SCOPE_TABLE, FIELD(tombstones_on_partition_drop), "false",
	 .description = "Whether the keys of a dropped or detached partition are deleted from the topic."},
	{CREATION_GROUPS_OPTION, OPTION_TEXT, SCOPE_PIPELINE, FIELD(creation.groups), .min = 1, .max = 4096,
	 .description = "Names for groups of new topics, in the order in which they are tried."},
	{CREATION_OPTION, OPTION_TEXT, SCOPE_PIPELINE, FIELD(creation.rules), .min = 1, .max = 4096,
	 .description = "A group's include, exclude, partitions, replication.factor or any topic property."},
	{"topic.delimiter", OPTION_TEXT, SCOPE_PIPELINE, FIELD(topic_delimiter), ".",
	 .min = 1, .max = 16, .check_text = check_topic_delimiter,
	 .description = "What separates the parts of topic names."},
	{"topic.heartbeat.name", OPTION_TEXT, SCOPE_PIPELINE, FIELD(heartbeat_topic),
	 .min = 1, .max = TOPIC_NAME_MAX, .check_text = check_topic_name,
	 .description = "The topic of heartbeats. Unset: topic.heartbeat.prefix, then topic.prefix."},
	{"topic.heartbeat.prefix", OPTION_TEXT, SCOPE_PIPELINE, FIELD(heartbeat_prefix),
	 "__debezium-heartbeat", .min = 1, .max = 200, .check_text = check_topic_name,
	 .description = "The first part of the name of the heartbeat topic."},
	{"topic.message.name", OPTION_TEXT, SCOPE_PIPELINE, FIELD(message_topic),
	 .min = 1, .max = TOPIC_NAME_MAX, .check_text = check_topic_name,
	 .description = "The topic of logical messages. Unset: topic.prefix, then message."},
	{"topic.partitions", OPTION_INTEGER, SCOPE_TABLE, FIELD(topic_partitions),
	 .min = 1, .max = 100000,
	 .description = "Partitions of a topic that the pipeline creates. Unset: the broker's default."},
	{"topic.prefix", OPTION_TEXT, SCOPE_PIPELINE, FIELD(topic_prefix), "<name>",
	 .min = 1, .max = 200, .check_text = check_topic_name,
	 .description = "The first part of topic names, and source.name in events."},
	{"topic.replicas", OPTION_INTEGER, SCOPE_TABLE, FIELD(topic_replicas), .min = 1, .max = 1000,
	 .description = "Replicas of a topic that the pipeline creates. Unset: the broker's default."},
	{"topic.shadow.prefix", OPTION_TEXT, SCOPE_PIPELINE, FIELD(shadow_prefix),
	 .min = 1, .max = 64, .check_text = check_topic_delimiter,
	 .description = "Goes before every topic and subject, and changes no record. For a trial run."},
	{"topic.transaction", OPTION_TEXT, SCOPE_PIPELINE, FIELD(transaction_topic), "transaction",
	 .min = 1, .max = 200, .check_text = check_topic_name,
	 .description = "What follows topic.prefix in the name of the transaction topic."},
	{"topic.transaction.name", OPTION_TEXT, SCOPE_PIPELINE, FIELD(whole_transaction_topic),
	 .min = 1, .max = TOPIC_NAME_MAX, .check_text = check_topic_name,
	 .description = "The whole name of that topic, in place of both."},
	{"value.schemas.enable", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(value_schemas), "false",
	 DEBEZIUM("true"),
	 .description = "Whether JSON values are wrapped with their Kafka Connect schema."},
	{"wal.limit.action", OPTION_ENUM, SCOPE_PIPELINE, FIELD(wal.action), "warn",
	 CHOICES("warn", "release_slot", "read_only"),
	 .description = "What happens past wal.limit.size."},
	{"wal.limit.size", OPTION_SIZE, SCOPE_PIPELINE, FIELD(wal.limit_size), "none",
	 .description = "Retained WAL past which health is critical and wal.limit.action is taken."},
	{"wal.warn.size", OPTION_SIZE, SCOPE_PIPELINE, FIELD(wal.warn_size), DEFAULT_WARN_SIZE_TEXT,
	 .description = "Retained WAL past which health is warning and the server log says so."},

	TEXT("topic", SCOPE_TABLE, topics.template, check_topic_template,
		 "A template over {prefix}, {schema} and {table}. Unset: all three, with topic.delimiter."),
	TEXT("topic.shared", SCOPE_TABLE, topics.shared, check_shared_topic,
		 "A topic of one partition that gets a copy of every event, never flattened."),
	TEXT("topic.regex", SCOPE_TABLE, topics.regex, check_pattern,
		 "Tables whose topics match share the one that topic.replacement gives."),
	TEXT("topic.replacement", SCOPE_TABLE, topics.replacement, NULL,
		 "That topic, with $1 or ${name} for the expression's groups."),
	TEXT("topic.rename.regex", SCOPE_TABLE, topics.rename_regex, check_pattern,
		 "A table's topic that matches is renamed, and its records stay as they are."),
	TEXT("topic.rename.replacement", SCOPE_TABLE, topics.rename_replacement, NULL,
		 "The new name, with $1 or ${name} for the expression's groups."),
	{"key.enforce.uniqueness", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(topics.key_names_table), "true",
	 .description = "Whether keys in a shared topic have a field that names the table."},
	{"key.field.name", OPTION_TEXT, SCOPE_TABLE, FIELD(topics.key_field),
	 "__dbz__physicalTableIdentifier", .min = 1, .max = 200,
	 .description = "The name of that field."},
	TEXT("key.field.regex", SCOPE_TABLE, topics.key_field_regex, check_pattern,
		 "If the table's usual topic matches, the field has key.field.replacement instead."),
	TEXT("key.field.replacement", SCOPE_TABLE, topics.key_field_replacement, NULL,
		 "That value, with $1 or ${name} for the expression's groups."),
	{"include.schema.changes", OPTION_BOOLEAN, SCOPE_PIPELINE, FIELD(schema_changes), "false",
	 .description = "Whether a record announces each change to a table's columns."},
	TEXT("topic.schema.changes", SCOPE_PIPELINE, schema_change_topic, check_topic_name,
		 "The topic of those records. Unset: topic.prefix, then schema-changes."),

	TEXT("schema.include.list", SCOPE_PIPELINE, filters.included_schemas, check_pattern_list,
		 "Names or regular expressions for the schemas to capture."),
	TEXT("schema.exclude.list", SCOPE_PIPELINE, filters.excluded_schemas, check_pattern_list,
		 "The same for those to leave out."),
	TEXT("table.include.list", SCOPE_PIPELINE, filters.included_tables, check_pattern_list,
		 "Names or regular expressions for the tables to capture, as schema.table."),
	TEXT("table.exclude.list", SCOPE_PIPELINE, filters.excluded_tables, check_pattern_list,
		 "The same for those to leave out."),
	{"table.include.children", OPTION_BOOLEAN, SCOPE_PIPELINE, FIELD(filters.include_children),
	 "true", DEBEZIUM("false"),
	 .description = "Whether tables that inherit from a captured table are captured with it."},
	{"table.ignore.builtin", OPTION_BOOLEAN, SCOPE_PIPELINE, FIELD(filters.ignore_builtin), "false",
	 DEBEZIUM("true"), .description = "Whether to leave out PostGIS's table spatial_ref_sys."},
	TEXT("column.include.list", SCOPE_TABLE, filters.included_columns, check_pattern_list,
		 "Names or regular expressions for the columns to send, as schema.table.column or column."),
	TEXT("column.exclude.list", SCOPE_TABLE, filters.excluded_columns, check_pattern_list,
		 "The same for those to leave out."),
	TEXT(MASK_OPTION, SCOPE_TABLE, filters.masks, check_pattern_list,
		 "The same for those to replace with n asterisks."),
	TEXT(HASH_V2_OPTION, SCOPE_TABLE, filters.masks, check_pattern_list,
		 "The same for those to replace with a salted hash."),
	TEXT(HASH_OPTION, SCOPE_TABLE, filters.masks, check_pattern_list,
		 "The same with Debezium's older hash, of the string as Java serializes it."),
	TEXT(TRUNCATE_OPTION, SCOPE_TABLE, filters.masks, check_pattern_list,
		 "The same for those to cut after n characters."),
	TEXT(REPLACE_OPTION, SCOPE_TABLE, filters.masks, check_pattern_list,
		 "The columns in which that value replaces all but nulls."),
	TEXT(BLANK_OPTION, SCOPE_TABLE, filters.masks, check_pattern_list,
		 "The columns in which an empty string, a zero or false replaces all but nulls."),
	{"column.filters.spare.keys", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(filters.spare_keys), "false",
	 DEBEZIUM("true"),
	 .description = "Whether keys have their columns in the clear, even excluded or masked ones."},
	{"skip.messages.without.change", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(filters.skip_unchanged),
	 "false",
	 .description = "Whether to leave out updates that change no captured column. Needs REPLICA IDENTITY FULL."},
	{"origin", OPTION_ENUM, SCOPE_PIPELINE, FIELD(filters.origin), "any", CHOICES("any", "none"),
	 .description = "With none, transactions that have a replication origin are left out."},
	TEXT("origin.exclude.list", SCOPE_PIPELINE, filters.excluded_origins, check_pattern_list,
		 "Names or regular expressions for the replication origins to leave out."),

	{"flatten", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(flatten.enabled), "false",
	 .description = "Whether a value is the row alone in place of the envelope."},
	TEXT("add.fields", SCOPE_TABLE, flatten.fields, check_added_fields,
		 "Flatten: members of the envelope to add to the row, each as member or member:name."),
	{"add.fields.prefix", OPTION_TEXT, SCOPE_TABLE, FIELD(flatten.field_prefix), "__", .max = 200,
	 .description = "Flatten: what their names begin with."},
	TEXT("add.headers", SCOPE_TABLE, flatten.headers, check_added_fields,
		 "Flatten: members of the envelope to add as headers."),
	{"add.headers.prefix", OPTION_TEXT, SCOPE_TABLE, FIELD(flatten.header_prefix), "__", .max = 200,
	 .description = "Flatten: what their names begin with."},
	{"delete.tombstone.handling.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(flatten.deletes), "tombstone",
	 CHOICES("tombstone", "drop", "rewrite", "rewrite-with-tombstone", "delete-to-tombstone",
			 "null-with-tombstone"),
	 .description = "Flatten: what a delete becomes. With rewrite, it is the old row with __deleted."},

	TEXT("column.renames", SCOPE_TABLE, column_renames, fields_check_renames,
		 "Other names for columns, in rows and keys, as old:new,..."),
	{"key.plain", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(plain_keys), "false",
	 .description = "Whether a key of one column is that column's value, with no object around it."},
	TEXT("key.from.columns", SCOPE_TABLE, key_from_columns, fields_check_names,
		 "The columns that make up the key in place of the table's own, as with ValueToKey."),
	TEXT("key.only.columns", SCOPE_TABLE, key_only_columns, fields_check_names,
		 "The only ones of its columns that the key keeps."),
	TEXT("key.fields.rename", SCOPE_TABLE, key_fields.renames, fields_check_renames,
		 "Other names for the key's fields, as old:new,..."),
	TEXT("key.fields.cast", SCOPE_TABLE, key_fields.casts, fields_check_casts,
		 "Other types for the key's fields, as name:type,..."),
	TEXT("key.schema.name", SCOPE_TABLE, key_fields.schema_name, NULL,
		 "Another name for the key's schema."),
	TEXT("value.fields.include", SCOPE_TABLE, value_fields.included, fields_check_names,
		 "The only fields that the envelope, or the flattened row, keeps."),
	TEXT("value.fields.exclude", SCOPE_TABLE, value_fields.excluded, fields_check_names,
		 "The fields that it loses. To hide a column, use column.exclude.list."),
	TEXT("value.fields.rename", SCOPE_TABLE, value_fields.renames, fields_check_renames,
		 "Other names for its fields, as old:new,..."),
	TEXT("value.fields.cast", SCOPE_TABLE, value_fields.casts, fields_check_casts,
		 "Other types for its fields, as name:type,..."),
	TEXT("value.fields.insert", SCOPE_TABLE, value_fields.inserted, fields_check_constants,
		 "Constants to add to it, as name:text,..."),
	TEXT("value.fields.unnest", SCOPE_TABLE, value_fields.delimiter, NULL,
		 "A delimiter. The envelope then has fields such as after.id in place of its objects."),
	TEXT("value.schema.name", SCOPE_TABLE, value_fields.schema_name, NULL,
		 "Another name for the value's schema."),
	TEXT("headers.insert", SCOPE_TABLE, inserted_headers, fields_check_headers,
		 "Headers to add, as name:text or name:{value.column},..."),
	TEXT("headers.drop", SCOPE_TABLE, dropped_headers, fields_check_names,
		 "The names of headers to leave out."),

	{"before.fillers", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(before_fillers), "false",
	 DEBEZIUM("true"),
	 .description = "Whether a NOT NULL column that an old row lacks has a filler in place of null."},
	{"binary.handling.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(values.binary_mode), "bytes",
	 CHOICES("bytes", "base64", "base64-url-safe", "hex"),
	 .description = "The form of bytea values and of the content of logical messages."},
	{"datatype.handling.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(values.datatype_mode), "lossless",
	 DEBEZIUM("debezium"), CHOICES("lossless", "debezium"),
	 .description = "The form of floats, bits, arrays and other types that have no mode of their own."},
	{"decimal.format", OPTION_ENUM, SCOPE_TABLE, FIELD(values.decimal_format), "base64",
	 CHOICES("base64", "numeric"),
	 .description = "How JSON holds a precise decimal of fixed scale."},
	{"decimal.handling.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(values.decimal_mode), "lossless",
	 DEBEZIUM("precise"), CHOICES("lossless", "precise", "double", "string"),
	 .description = "The form of numeric and money values."},
	{"field.name.adjustment.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(field_name_adjustment), "none",
	 .choices = adjustments,
	 .description = "How column names are changed to suit Avro."},
	{"hstore.handling.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(values.hstore_mode), "lossless",
	 DEBEZIUM("json"), CHOICES("lossless", "json", "map"),
	 .description = "The form of hstore values."},
	{"include.unknown.datatypes", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(values.include_unknown_types),
	 "true", DEBEZIUM("false"),
	 .description = "Whether events have the columns whose types Debezium does not know."},
	{"interval.handling.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(values.interval_mode), "lossless",
	 DEBEZIUM("numeric"), CHOICES("lossless", "numeric", "string"),
	 .description = "The form of interval values."},
	{"message.key.columns", OPTION_TEXT, SCOPE_TABLE, FIELD(key_columns), .min = 1, .max = 65536,
	 .check_text = key_rules_check,
	 .description = "Keys of your choice, as schema.table:column,column;... in regular expressions."},
	{"message.key.follows.identity", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(key_follows_identity),
	 "true", DEBEZIUM("false"),
	 .description = "Whether the key must be unique and within the replica identity. Off: Debezium's choice."},
	{"money.fraction.digits", OPTION_INTEGER, SCOPE_TABLE, FIELD(values.money_fraction_digits), "2",
	 .min = 0, .max = 10,
	 .description = "Digits after the decimal point in money values."},
	{"replace.null.with.default", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(replace_null_with_default),
	 "false", DEBEZIUM("true"),
	 .description = "Whether NULL in a column that has a default is written as that default."},
	{"schema.column.defaults", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(schema_defaults), "false",
	 DEBEZIUM("true"),
	 .description = "Whether schemas give the defaults of columns."},
	TEXT("column.propagate.source.type", SCOPE_TABLE, propagated_columns, check_pattern_list,
		 "Names or regular expressions for the columns whose schemas give their PostgreSQL type."),
	TEXT("datatype.propagate.source.type", SCOPE_TABLE, propagated_types, check_pattern_list,
		 "The same by type, as schema.table.type or type."),
	{"schema.name.adjustment.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(schema_name_adjustment), "none",
	 .choices = adjustments,
	 .description = "How the names of schemas are changed to suit Avro."},
	{"stream.generated.columns", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(stream_generated_columns),
	 "true", DEBEZIUM("false"),
	 .description = "Whether changes have stored generated columns. A first snapshot in JSON always does."},
	{"time.precision.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(values.time_mode), "lossless",
	 DEBEZIUM("adaptive"), .check_text = check_time_mode,
	 CHOICES("lossless", "adaptive", "adaptive_time_microseconds", "microseconds", "nanoseconds",
			 "connect", "isostring"),
	 .description = "The form of dates, times and timestamps."},
	{"unavailable.value.fetch", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(fetch_toast), "true",
	 DEBEZIUM("false"),
	 .description = "Whether an unchanged TOASTed value, which the WAL does not hold, is read from the table."},
	{"unavailable.value.placeholder", OPTION_TEXT, SCOPE_TABLE,
	 FIELD(values.unavailable_placeholder), "__debezium_unavailable_value", .min = 1, .max = 1024,
	 .check_text = check_placeholder,
	 .description = "Stands in for an unchanged TOASTed value that is not read, or is too large."},

	{"cloudevents.mode", OPTION_ENUM, SCOPE_TABLE, FIELD(cloudevents_mode), "structured",
	 CHOICES("structured", "binary", "debezium"),
	 .description = "Whether a CloudEvent's attributes surround its data, are in headers, or are as Debezium's."},
	{"cloudevents.extensions", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(cloudevents_extensions), "true",
	 .description = "Whether a row's CloudEvent has the iodebezium attributes."},
	{"auto.register.schemas", OPTION_BOOLEAN, SCOPE_PIPELINE, FIELD(registry.auto_register), "true",
	 .description = "Whether new Avro schemas are registered. If not, events wait until the registry has theirs."},
	{"bearer.auth.identity.pool.id", OPTION_TEXT, SCOPE_PIPELINE, FIELD(registry.identity_pool),
	 .min = 1, .max = 255, .check_text = check_registry_id,
	 .description = "The identity pool that Confluent Cloud's registry checks a bearer token against."},
	{"bearer.auth.logical.cluster", OPTION_TEXT, SCOPE_PIPELINE, FIELD(registry.logical_cluster),
	 .min = 1, .max = 255, .check_text = check_registry_id,
	 .description = "The id of Confluent Cloud's registry, which it needs beside a bearer token."},
	{"bearer.auth.token.file", OPTION_TEXT, SCOPE_PIPELINE, FIELD(registry.token_file),
	 .min = 1, .max = 1023, .check_text = check_path,
	 .description = "A file on the server whose first line is a bearer token for the registry."},
	{"schema.registry.password.file", OPTION_TEXT, SCOPE_PIPELINE, FIELD(registry.password_file),
	 .min = 1, .max = 1023, .check_text = check_path,
	 .description = "A file on the server whose first line is the password of schema.registry.user."},
	{"schema.registry.ssl.ca.location", OPTION_TEXT, SCOPE_PIPELINE, FIELD(registry.ca_file),
	 .min = 1, .max = 1023, .check_text = check_path,
	 .description = "A PEM file of the authorities to trust for the registry. Unset: the system's."},
	{"schema.registry.ssl.keystore.location", OPTION_TEXT, SCOPE_PIPELINE, FIELD(registry.keystore),
	 .min = 1, .max = 1023, .check_text = check_path,
	 .description = "A file on the server with a client certificate for the registry, and its key."},
	{"schema.registry.ssl.keystore.password.file", OPTION_TEXT, SCOPE_PIPELINE,
	 FIELD(registry.keystore_password_file), .min = 1, .max = 1023, .check_text = check_path,
	 .description = "A file on the server whose first line is the password of that keystore, or of its key."},
	{"schema.registry.ssl.keystore.type", OPTION_ENUM, SCOPE_PIPELINE, FIELD(registry.keystore_type),
	 "pem", CHOICES("pem", "pkcs12"),
	 .description = "The format of that keystore."},
	{"schema.registry.url", OPTION_TEXT, SCOPE_PIPELINE, FIELD(registry.urls),
	 .min = 1, .max = 4096, .check_text = check_registry_urls,
	 .description = "The schema registry that Avro needs; several URLs are separated by commas."},
	{"schema.registry.user", OPTION_TEXT, SCOPE_PIPELINE, FIELD(registry.user),
	 .min = 1, .max = 1024, .check_text = check_registry_user,
	 .description = "The user name for the registry's basic authentication."},
	{"key.subject.name.strategy", OPTION_ENUM, SCOPE_TABLE, FIELD(registry.key_subject_strategy), "auto",
	 CHOICES("auto", "topic", "record", "topic_record"), .synonyms = strategy_classes,
	 .description = "What names the subjects of keys. auto follows subject.name.strategy."},
	{"subject.name.strategy", OPTION_ENUM, SCOPE_TABLE, FIELD(registry.subject_strategy), "auto",
	 CHOICES("auto", "topic", "record", "topic_record"), .synonyms = strategy_classes,
	 .description = "What names a registry's subjects. auto is topic, or topic_record in topic.shared or a constant topic."},

	{"key.converter", OPTION_ENUM, SCOPE_TABLE, FIELD(outbox.key_converter), "string",
	 DEBEZIUM("json"), .choices = converters, .synonyms = converter_classes,
	 .description = "Outbox: the key as stored (string, binary) or as JSON. Connect's class names do too."},
	{"value.converter", OPTION_ENUM, SCOPE_TABLE, FIELD(outbox.value_converter), "string",
	 DEBEZIUM("json"), .choices = converters, .synonyms = converter_classes,
	 .description = "Outbox: the same for the payload."},
	PATTERN_LIST("outbox.allowed.topics", SCOPE_TABLE, outbox.allowed_topics,
				 "Outbox: regular expressions for the topics that events may go to."),
	{"outbox.emit", OPTION_BOOLEAN, SCOPE_PIPELINE, FIELD(outbox.emit), "false",
	 .description = "Outbox: whether cdc_emit() addresses its events to this pipeline."},
	PATTERN_LIST("outbox.message.prefixes", SCOPE_PIPELINE, outbox.message_prefixes,
				 "Outbox: regular expressions for the prefixes of logical messages that are events."),
	{"outbox.retention", OPTION_INTERVAL, SCOPE_TABLE, FIELD(outbox.retention), "none",
	 .description = "Outbox: the age past which delivered rows are deleted."},
	COLUMN("outbox.retention.field", age_column, NULL,
		   "Outbox: the column of a row's age. Unset: the event's timestamp, or else created_at."),
	{"outbox.type.header", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(outbox.type_header), "true",
	 DEBEZIUM("false"),
	 .description = "Outbox: whether the event's type goes out in the header type."},
	COLUMN("route.by.field", route_column, "aggregatetype",
		   "Outbox: the column that decides the topic."),
	TEXT("route.rename.regex", SCOPE_TABLE, outbox.rename_regex, check_pattern,
		 "Outbox: a topic that matches is renamed after routing."),
	TEXT("route.rename.replacement", SCOPE_TABLE, outbox.rename_replacement, NULL,
		 "Outbox: the new name, with $1 or ${name} for the expression's groups."),
	{"route.tombstone.on.empty.payload", OPTION_BOOLEAN, SCOPE_TABLE,
	 FIELD(outbox.tombstone_on_empty), "false",
	 .description = "Outbox: whether a null or blank payload gives a null value."},
	{"route.topic.regex", OPTION_TEXT, SCOPE_TABLE, FIELD(outbox.topic_regex),
	 "(?<routedByValue>.*)", .min = 1, .max = 1024, .check_text = check_pattern,
	 .description = "Outbox: a regular expression for the whole route."},
	{"route.topic.replacement", OPTION_TEXT, SCOPE_TABLE, FIELD(outbox.topic_replacement),
	 "outbox.event.${routedByValue}", .min = 1, .max = 1024,
	 .description = "Outbox: the topic, with groups of that expression as $1 or ${name}."},
	{"table.expand.json.payload", OPTION_BOOLEAN, SCOPE_TABLE, FIELD(outbox.expand_json), "false",
	 .description = "Outbox: whether a payload that is a JSON object or array is written as one."},
	{"table.field.additional.missing", OPTION_ENUM, SCOPE_TABLE, FIELD(outbox.missing_placement),
	 "error", CHOICES("error", "ignore"),
	 .description = "Outbox: what happens if a column to be placed does not exist."},
	OPTIONAL_COLUMN("table.field.event.headers", headers_column,
		"Outbox: a jsonb column of further headers, or none. Unset: headers, if there is one."),
	COLUMN("table.field.event.id", id_column, "id", "Outbox: the column of the header id."),
	COLUMN("table.field.event.key", key_column, "aggregateid", "Outbox: the column of the key."),
	COLUMN("table.field.event.payload", payload_column, "payload",
		   "Outbox: the column of the value."),
	COLUMN("table.field.event.schema.version", schema_version_column, NULL,
		   "Outbox: the column of the version in the schema of an envelope."),
	COLUMN("table.field.event.timestamp", timestamp_column, NULL,
		   "Outbox: the column of the record's timestamp. Unset: the time of sending."),
	COLUMN("table.field.event.type", type_column, NULL,
		   "Outbox: the column of the header type. Unset: type, if there is one."),
	{"table.fields.additional.error.on.missing", OPTION_BOOLEAN, SCOPE_TABLE,
	 FIELD(outbox.error_on_missing), "true",
	 .description = "Outbox: false is the older way to write table.field.additional.missing=ignore."},
	{"table.fields.additional.placement", OPTION_TEXT, SCOPE_TABLE, FIELD(outbox.placement),
	 .min = 1, .max = 4096, .check_text = check_placements,
	 .description = "Outbox: further columns, each as column:place or column:place:alias."},
	{"table.json.payload.empty.array.behavior", OPTION_ENUM, SCOPE_TABLE,
	 FIELD(outbox.empty_array_behavior), "optional_string", DEBEZIUM("ignore"),
	 CHOICES("ignore", "optional_string"),
	 .description = "Outbox: ignore drops the members of an expanded payload that are empty arrays."},
	{"table.json.payload.null.behavior", OPTION_ENUM, SCOPE_TABLE, FIELD(outbox.null_behavior),
	 "optional_bytes", DEBEZIUM("ignore"), CHOICES("ignore", "optional_bytes"),
	 .description = "Outbox: ignore drops the members of an expanded payload that are null."},
	{"table.op.invalid.behavior", OPTION_ENUM, SCOPE_TABLE, FIELD(outbox.update_behavior), "warn",
	 CHOICES("warn", "error", "fatal"),
	 .description = "Outbox: an UPDATE is logged, is also shown in the status, or stops the pipeline."},
	{"tracing.operation.name", OPTION_TEXT, SCOPE_TABLE, FIELD(outbox.tracing_operation),
	 .min = 1, .max = 1024,
	 .description = "Outbox: without effect, as trace context is passed on and no span is made."},
	OPTIONAL_COLUMN("tracing.span.context.field", tracing_column,
		"Outbox: the trace context's column, or none. Unset: tracingspancontext or traceparent."),
	{"tracing.with.context.field.only", OPTION_BOOLEAN, SCOPE_TABLE,
	 FIELD(outbox.tracing_with_context_only), "true",
	 .description = "Outbox: without effect, for the same reason."},

	{"kafka.bootstrap.servers", OPTION_TEXT, SCOPE_PIPELINE, .min = 1, .max = 4096,
	 .check_text = check_brokers,
	 .description = "The brokers, as host:port pairs separated by commas. Required, here or in the file."},
	{KAFKA_FILE_OPTION, OPTION_TEXT, SCOPE_PIPELINE, FIELD(kafka_file),
	 .min = 1, .max = 1023, .check_text = check_path,
	 .description = "A file on the server with passwords, and any of these properties without the prefix."},
	KAFKA_INTEGER("batch.num.messages", 1, 1000000, "The most records in one batch."),
	KAFKA_INTEGER("batch.size", 1, INT_MAX, "The most bytes in one batch."),
	{"kafka.broker.address.family", OPTION_ENUM, SCOPE_PIPELINE, CHOICES("any", "v4", "v6"),
	 .description = "The address families used to reach brokers."},
	{"kafka.client.id", OPTION_TEXT, SCOPE_PIPELINE, .default_value = "outbox_cdc.<name>",
	 .min = 1, .max = 200, .check_text = check_topic_name,
	 .description = "The name under which brokers know this client."},
	KAFKA_INTEGER("compression.level", -1, 12, "The codec's level; -1 is its default."),
	{"kafka.compression.type", OPTION_ENUM, SCOPE_PIPELINE, .default_value = "lz4",
	 CHOICES("none", "gzip", "snappy", "lz4", "zstd"),
	 .description = "The compression codec."},
	KAFKA_INTEGER("connections.max.idle.ms", 0, INT_MAX,
				  "Closes a connection that is idle for this long; 0 never does."),
	{"kafka.debug", OPTION_SET, SCOPE_PIPELINE,
	 CHOICES("generic", "broker", "topic", "metadata", "feature", "queue", "msg", "protocol",
			 "security", "eos", "admin", "all"),
	 .description = "The parts of librdkafka that write debug lines to the server log."},
	{"kafka.enable.ssl.certificate.verification", OPTION_BOOLEAN, SCOPE_PIPELINE,
	 .description = "With false, any server can pose as a broker."},
	KAFKA_PATH("https.ca.location",
			   "A PEM file of the authorities to trust for the token endpoint or STS. Unset: the system's."),
	{"kafka.linger.ms", OPTION_INTEGER, SCOPE_PIPELINE, .default_value = "0",
	 .min = 0, .max = 1000,
	 .description = "How long a batch waits for more records."},
	KAFKA_INTEGER("max.in.flight.requests.per.connection", 1, 5,
				  "The most unanswered requests to one broker."),
	{"kafka.message.max.bytes", OPTION_INTEGER, SCOPE_PIPELINE,
	 .default_value = CppAsString2(DEFAULT_MESSAGE_MAX_BYTES), .min = 1000, .max = 1000000000,
	 .description = "The largest record that is sent. The topic has a limit of its own."},
	KAFKA_INTEGER("metadata.max.age.ms", 1, 86400000, "How long cluster metadata is trusted."),
	{"kafka.reconnect.backoff.max.ms", OPTION_INTEGER, SCOPE_PIPELINE, .default_value = "2000",
	 .min = 0, .max = 3600000,
	 .description = "The longest wait before reconnecting to a broker."},
	KAFKA_INTEGER("reconnect.backoff.ms", 0, 3600000,
				  "The first wait before reconnecting to a broker."),
	KAFKA_INTEGER("request.timeout.ms", 1, 900000, "How long a broker may wait for its replicas."),
	KAFKA_INTEGER("retry.backoff.ms", 1, 300000, "The wait before a request is sent again."),
	KAFKA_PATH("sasl.aws.credentials.file",
			   "AWS_MSK_IAM: a credentials file. Unset: the server's environment decides."),
	KAFKA_TEXT("sasl.aws.profile", NULL,
			   "AWS_MSK_IAM: the profile in the credentials file. Unset: AWS_PROFILE, or default."),
	KAFKA_TEXT("sasl.aws.region", check_aws_region,
			   "AWS_MSK_IAM: the cluster's region. Unset: AWS_REGION."),
	KAFKA_TEXT("sasl.aws.role.arn", NULL,
			   "AWS_MSK_IAM: the role that a web identity assumes. Unset: AWS_ROLE_ARN."),
	KAFKA_TEXT("sasl.aws.sts.endpoint.url", check_endpoint,
			   "AWS_MSK_IAM: where a web identity is exchanged. Unset: AWS_ENDPOINT_URL_STS."),
	KAFKA_PATH("sasl.aws.web.identity.token.file",
			   "AWS_MSK_IAM: a file with a web identity token. Unset: AWS_WEB_IDENTITY_TOKEN_FILE."),
	KAFKA_PATH("sasl.kerberos.keytab", "GSSAPI: the keytab from which tickets are obtained."),
	KAFKA_TEXT("sasl.kerberos.principal", NULL,
			   "GSSAPI: the principal to log in as. Unset: the keytab's first."),
	KAFKA_TEXT("sasl.kerberos.service.name", NULL,
			   "GSSAPI: the first part of the brokers' principals. Unset: kafka."),
	{"kafka.sasl.mechanism", OPTION_ENUM, SCOPE_PIPELINE, .choices = mechanisms,
	 .description = "How the pipeline logs in."},
	{"kafka.sasl.mechanisms", OPTION_ENUM, SCOPE_PIPELINE, .choices = mechanisms,
	 .description = "Another name for kafka.sasl.mechanism."},
	KAFKA_TEXT("sasl.oauthbearer.client.id", NULL,
			   "OAUTHBEARER: the client whose sasl.oauthbearer.client.secret is in kafka.config.file."),
	KAFKA_TEXT("sasl.oauthbearer.extensions", check_sasl_extensions,
			   "OAUTHBEARER: name=value pairs for the brokers, separated by commas."),
	{"kafka.sasl.oauthbearer.method", OPTION_ENUM, SCOPE_PIPELINE, CHOICES("default", "oidc"),
	 .description = "OAUTHBEARER: without effect, since a token endpoint implies oidc."},
	KAFKA_TEXT("sasl.oauthbearer.scope", NULL,
			   "OAUTHBEARER: the scope that the token endpoint is asked for."),
	KAFKA_TEXT("sasl.oauthbearer.token.endpoint.url", check_endpoint,
			   "OAUTHBEARER: where the client's id and secret are exchanged for tokens."),
	KAFKA_PATH("sasl.oauthbearer.token.file",
			   "OAUTHBEARER: a file with a JWT, which something else renews."),
	{"kafka.sasl.username", OPTION_TEXT, SCOPE_PIPELINE, .min = 1, .max = 1024,
	 .description = "The user whose sasl.password is in kafka.config.file."},
	{"kafka.security.protocol", OPTION_ENUM, SCOPE_PIPELINE,
	 CHOICES("plaintext", "ssl", "sasl_plaintext", "sasl_ssl"),
	 .description = "Whether brokers are reached with TLS (ssl), a login (sasl) or both."},
	KAFKA_INTEGER("socket.connection.setup.timeout.ms", 1000, INT_MAX,
				  "How long connecting to a broker may take."),
	{"kafka.socket.keepalive.enable", OPTION_BOOLEAN, SCOPE_PIPELINE, .default_value = "true",
	 .description = "Whether connections use TCP keep-alives."},
	KAFKA_INTEGER("socket.send.buffer.bytes", 0, 100000000,
				  "The socket's send buffer; 0 is the system's default."),
	KAFKA_INTEGER("socket.timeout.ms", 10, 300000, "How long a request may go unanswered."),
	KAFKA_PATH("ssl.ca.location",
			   "A PEM file or a directory of the authorities to trust. Unset: the system's."),
	KAFKA_PATH("ssl.certificate.location", "The client's certificate, as a PEM file."),
	{"kafka.ssl.cipher.suites", OPTION_TEXT, SCOPE_PIPELINE, .min = 1, .max = 4096,
	 .description = "The ciphers for TLS 1.2, as OpenSSL lists them."},
	KAFKA_PATH("ssl.crl.location", "A PEM file of revoked broker certificates."),
	{"kafka.ssl.endpoint.identification.algorithm", OPTION_ENUM, SCOPE_PIPELINE,
	 CHOICES("https", "none"), .synonyms = (const char *const[]){"", "none", NULL},
	 .description = "With none, a broker's certificate need not have its host name."},
	KAFKA_PATH("ssl.key.location", "The client's private key, as a PEM file."),
	KAFKA_PATH("ssl.keystore.location", "The client's certificate and key, as a PKCS#12 file."),
	KAFKA_INTEGER("topic.metadata.refresh.interval.ms", 1, 3600000,
				  "How often new partitions and leaders are looked for."),
	KAFKA_INTEGER("transaction.timeout.ms", 2000, INT_MAX,
				  "How long a Kafka transaction may last under exactly_once."),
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
