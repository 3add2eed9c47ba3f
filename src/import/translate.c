/*
 * translate.c
 *		Decides what becomes of each of a connector's settings, in the stages of import_translate().
 */
#include "postgres.h"

#include "utils/formatting.h"

#include "catalog/publication.h"
#include "common/pattern.h"
#include "common/text.h"
#include "import/forms.h"
#include "import/stages.h"
#include "options/kafka_config.h"
#include "options/name_list.h"
#include "options/topic_creation.h"
#include "shmem/slot_state.h"

/*
 * The settings that stand alone. docs/reference/debezium-options.md lists what becomes of each.
 */

typedef struct Rule
{
	const char *names; /* as for name_is_among() */
	Outcome outcome;
	bool is_former_name;  /* of the option, which wins over it */
	bool outlived_prefix; /* it was still read by releases that have topic.prefix */
	bool names_class;
	bool lists_classes; /* by names, each of which has a type */
	const char *detail;
	const char *option;		   /* ours, if it has another name */
	const char *const *values; /* pairs of theirs and ours, where they differ */
	const char *idle;		   /* the values with which it does nothing */
} Rule;

#define VALUES(...) .values = ((const char *const[]){__VA_ARGS__, NULL})
#define FORMERLY(names, name)                                                                      \
	{                                                                                              \
		(names), OUTCOME_APPLIED, .option = (name), .is_former_name = true                         \
	}
#define PROCESSORS "post.processors"
#define RESELECT_CLASS "io.debezium.processors.reselect.ReselectColumnsPostProcessor"
#define JAVA_CODE "Java code cannot run here."

/* The first that matches counts. */
/* clang-format off */
static const Rule rules[] = {
	{"topic.prefix topic.delimiter topic.transaction topic.heartbeat.prefix topic.heartbeat.name "
	 "schema.include.list schema.exclude.list table.include.list table.exclude.list "
	 "column.include.list column.exclude.list column.mask.with.* column.mask.hash.* "
	 "column.truncate.to.* message.key.columns message.prefix.include.list "
	 "message.prefix.exclude.list tombstones.on.delete skipped.operations "
	 "skip.messages.without.change provide.transaction.metadata extended.headers.enabled "
	 "heartbeat.interval.ms publish.via.partition.root decimal.handling.mode time.precision.mode "
	 "binary.handling.mode interval.handling.mode hstore.handling.mode include.unknown.datatypes "
	 "money.fraction.digits unavailable.value.placeholder schema.name.adjustment.mode "
	 "field.name.adjustment.mode incremental.snapshot.chunk.size slot.failover "
	 "table.ignore.builtin column.propagate.source.type datatype.propagate.source.type",
	 OUTCOME_APPLIED},
	{STRATEGY_OPTION, OUTCOME_APPLIED, VALUES("no_validation", "trust_greater_lsn")},
	{"errors.tolerance", OUTCOME_APPLIED, .option = "errors.policy", VALUES("all", "dead_letter"),
	 .idle = "none"},
	{"event.processing.failure.handling.mode", OUTCOME_APPLIED, .option = "errors.policy",
	 VALUES("warn", "dead_letter", "skip", "dead_letter", "ignore", "dead_letter"), .idle = "fail"},
	{"exactly.once.support", OUTCOME_APPLIED, .option = "delivery",
	 VALUES("required", "exactly_once"), .idle = "requested"},
	{"slot.stream.params", OUTCOME_APPLIED, .option = "origin", VALUES("origin=none", "none"),
	 .idle = "origin=any"},

	FORMERLY("database.server.name", "topic.prefix"),
	FORMERLY("schema.whitelist", "schema.include.list"),
	FORMERLY("schema.blacklist", "schema.exclude.list"),
	FORMERLY("table.whitelist", "table.include.list"),
	FORMERLY("table.blacklist", "table.exclude.list"),
	FORMERLY("column.whitelist", "column.include.list"),
	FORMERLY("column.blacklist", "column.exclude.list"),
	FORMERLY("toasted.value.placeholder", "unavailable.value.placeholder"),
	FORMERLY("heartbeat.topics.prefix", "topic.heartbeat.prefix"),
	{"sanitize.field.names", OUTCOME_APPLIED, .option = "field.name.adjustment.mode",
	 VALUES("true", "avro"), .idle = "false", .is_former_name = true, .outlived_prefix = true},
	{"truncate.handling.mode", OUTCOME_APPLIED, .option = "skipped.operations",
	 VALUES("include", "none"), .idle = "skip", .is_former_name = true, .outlived_prefix = true},

	{"converters " PROCESSORS, OUTCOME_REFUSED, .lists_classes = true, .detail = JAVA_CODE},
	{"topic.naming.strategy", OUTCOME_REFUSED, .names_class = true,
	 .detail = "Topics are named as by SchemaTopicNamingStrategy, or by a template in the option topic.",
	 .idle = "io.debezium.schema.schematopicnamingstrategy"},
	{"sourceinfo.struct.maker", OUTCOME_REFUSED, .names_class = true,
	 .detail = JAVA_CODE,
	 .idle = "io.debezium.connector.postgresql.postgressourceinfostructmaker"},
	{"transaction.metadata.factory", OUTCOME_REFUSED, .names_class = true,
	 .detail = JAVA_CODE,
	 .idle = "io.debezium.pipeline.txmetadata.defaulttransactionmetadatafactory"},
	{"xmin.fetch.interval.ms", OUTCOME_REFUSED, .detail = "source.xmin is always null.", .idle = "0"},
	{"source.struct.version", OUTCOME_REFUSED, .idle = "v2",
	 .detail = "The source block of releases before 0.10 is not written."},
	{"transaction.topic", OUTCOME_REFUSED,
	 .detail = "It is Debezium 1's. Give what follows the topic prefix as topic.transaction."},

	{"notification.*", OUTCOME_LEFT_OUT,
	 .detail = "No notifications are sent. cdc_snapshot_status() shows the progress of snapshots."},
	{"signal.*", OUTCOME_LEFT_OUT, .detail = "Signals are not read. cdc_snapshot() starts a snapshot."},
	{"openlineage.*", OUTCOME_LEFT_OUT, .detail = "No lineage events are sent."},
	{"guardrail.*", OUTCOME_LEFT_OUT, .detail = "There is no guardrail on the number of tables."},
	{"event.converting.failure.handling.mode", OUTCOME_LEFT_OUT,
	 .detail = "A value that cannot be converted is null, with a warning.", .idle = "warn"},

	{"database.history* schema.history.* include.schema.changes include.schema.comments "
	 "database.server.id database.include.list database.exclude.list database.whitelist", OUTCOME_IGNORED,
	 .detail = "Debezium ignores it for PostgreSQL."},
	{"database.* driver.* plugin.name connection.*", OUTCOME_NOT_NEEDED,
	 .detail = "The pipeline runs inside the server, and connects to no database."},
	{"slot.drop.on.stop slot.drop_on_stop slot.max.retries slot.retry.delay.ms lsn.flush.* "
	 "flush.lsn.source status.update.interval.ms " SEEK_OPTION " internal.*",
	 OUTCOME_NOT_NEEDED, .detail = "The pipeline manages its own slot."},
	{"errors.* retriable.restart.connector.wait.ms", OUTCOME_NOT_NEEDED,
	 .detail = "The pipeline retries until it succeeds, and cdc_status() shows its errors."},
	{"custom.metric.tags custom.sanitize.pattern statistics.metrics.enabled", OUTCOME_NOT_NEEDED,
	 .detail = "cdc_metrics() takes the place of JMX."},
	{"task.class tasks.max* queue.provider.type max.batch.size max.queue.size max.queue.size.in.bytes poll.* topic.cache.size "
	 "schema.refresh.mode streaming.delay.ms query.fetch.size executor.* transaction.boundary* "
	 "memory.management.* config.action.reload connector.plugin.version offset.flush.* offset.storage*",
	 OUTCOME_NOT_NEEDED, .detail = "It tunes Kafka Connect or Debezium's own workings."},
	{NULL},
};
/* clang-format on */

/* Debezium takes r among the operations to skip, and sends the rows of snapshots all the same. */
static const char *
without_reads(const char *operations)
{
	List *words = split_words(operations, ',');
	const char *kept = NULL;
	ListCell *cell;

	foreach (cell, words)
		if (strcmp(lfirst(cell), "r") != 0)
			kept = kept ? psprintf("%s,%s", kept, (char *) lfirst(cell)) : lfirst(cell);
	return kept ? kept : "none";
}

static void
apply(Import *import, const Rule *rule, Entry *entry)
{
	const char *option = rule->option ? rule->option : entry->name;
	const char *ours = NULL;

	if (rule->is_former_name && import_find(import, HELD_BY_CONNECTOR, option) != NULL)
	{
		entry_decide(entry, OUTCOME_NOT_NEEDED, psprintf("%s has taken its place.", option));
		return;
	}
	if (rule->is_former_name && import_find(import, HELD_BY_CONNECTOR, "topic.prefix") != NULL &&
		import_find(import, HELD_BY_CONNECTOR, "database.server.name") == NULL)
	{
		entry_decide(entry, OUTCOME_IGNORED,
					 psprintf("Debezium 3.7 ignores it. Its name is now %s.", option));
		if (rule->outlived_prefix)
			ereport(WARNING, errmsg("%s is ignored, as it is by Debezium 3.7", entry->name),
					errhint("Early 2.x releases may obey it. If yours does, give %s in options.",
							option));
		return;
	}
	if (strcmp(entry->name, "skipped.operations") == 0)
		entry->value = without_reads(entry->value);
	for (int i = 0; rule->values != NULL && rule->values[i] != NULL; i += 2)
		if (entry_is(entry, rule->values[i]))
			ours = rule->values[i + 1];
	if (!entry_apply(entry, &import->settings, option, ours ? ours : entry->value))
		return;
	if (ours != NULL)
		entry->detail = psprintf("As %s=%s.", option, ours);
	if (rule->is_former_name && !rule->outlived_prefix)
		entry->detail = psprintf("%s Debezium 2.0 and later ignore this name.", entry->detail);
}

/* The settings of a listed class begin with its alias, and later releases put the list's name
 * first. */
static const char *
prefix_of_listed(const Import *import, const Entry *list, const char *alias)
{
	const char *prefix = psprintf("%s.%s.", list->name, alias);

	return import_find(import, HELD_BY_CONNECTOR, psprintf("%stype", prefix))
			   ? prefix
			   : psprintf("%s.", alias);
}

static const Entry *
class_of_listed(const Import *import, const Entry *list, const char *alias)
{
	return import_find(import, HELD_BY_CONNECTOR,
					   psprintf("%stype", prefix_of_listed(import, list, alias)));
}

/* Does nothing unless it is the only post processor. */
static void
import_reselection(Import *import)
{
	Entry *list = import_find(import, HELD_BY_CONNECTOR, PROCESSORS);
	const char *prefix;
	List *entries;
	ListCell *cell;

	if (list == NULL || !entry_is(class_of_listed(import, list, list->value), RESELECT_CLASS))
		return;
	prefix = prefix_of_listed(import, list, list->value);
	entries = import_find_all(import, HELD_BY_CONNECTOR, prefix);
	(void) entry_apply(list, &import->settings, "unavailable.value.fetch",
					   entry_is(import_find(import, HELD_BY_CONNECTOR,
											psprintf("%sreselect.unavailable.values", prefix)),
								"false")
						   ? "false"
						   : "true");
	foreach (cell, entries)
	{
		Entry *entry = lfirst(cell);
		const char *name = entry->name + strlen(prefix);

		if (entry->value[0] == '\0')
			continue;
		if (name_is_among(name, "type reselect.unavailable.values"))
			entry_decide(entry, OUTCOME_APPLIED, list->detail);
		else if (starts_with(name, "reselect.columns."))
			entry_decide(
				entry, OUTCOME_REFUSED,
				"Unchanged TOASTed values are read for all columns or for none. Without "
				"this list, the other columns have their values in place of a placeholder.");
		else if (starts_with(name, "reselect."))
			entry_decide(entry, OUTCOME_NOT_NEEDED,
						 "Each event has the values that its own version of the row had.");
	}
}

/* The refusal names the class of the first. */
static void
refuse_listed_classes(const Import *import, Entry *list, const char *detail)
{
	const char *first = trimmed(pnstrdup(list->value, strcspn(list->value, ",")));
	const Entry *type = class_of_listed(import, list, first);
	Entry class = {list->name, ""};

	if (type != NULL)
		class.value = type->value;
	entry_refuse_class(&class, detail);
	entry_decide(list, OUTCOME_REFUSED, class.detail);
}

static void
follow_rule(Import *import, const Rule *rule, Entry *entry)
{
	if (rule->idle != NULL &&
		name_is_among(asc_tolower(entry->value, strlen(entry->value)), rule->idle))
		entry_decide(entry, OUTCOME_NOT_NEEDED, "That is how the pipeline works anyway.");
	else if (rule->outcome == OUTCOME_APPLIED)
		apply(import, rule, entry);
	else if (rule->lists_classes)
		refuse_listed_classes(import, entry, rule->detail);
	else if (rule->names_class)
		entry_refuse_class(entry, rule->detail);
	else
		entry_decide(entry, rule->outcome, rule->detail);
}

/* The last rule, which has no names, if none matches. */
static const Rule *
rule_for(const char *name)
{
	const Rule *rule = rules;

	while (rule->names != NULL && !name_is_among(name, rule->names))
		rule++;
	return rule;
}

bool
import_knows_setting(const char *name)
{
	return rule_for(name)->names != NULL ||
		   name_is_among(name, CLASS_SETTING
						 " transforms transforms.* predicates predicates.* producer.override.* "
						 "publication.autocreate.mode replica.identity.autoset.values "
						 "heartbeat.action.query offsets.storage.topic "
						 "snapshot.include.collection.list snapshot.select.statement.*");
}

static void
import_plain_settings(Import *import)
{
	List *entries = import_find_all(import, HELD_BY_CONNECTOR, "");
	ListCell *cell;

	foreach (cell, entries)
	{
		Entry *entry = lfirst(cell);
		const Rule *rule = rule_for(entry->name);

		if (rule->names != NULL && entry->outcome == OUTCOME_UNDECIDED && entry->value[0] != '\0')
			follow_rule(import, rule, entry);
	}
}

/*
 * The settings of Kafka Connect's producer, and of the topics that it creates.
 */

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

/*
 * A value that we do not accept costs some speed at most, so it does not fail the import, unless it
 * is needed to reach the brokers.
 */
static void
apply_property(Import *import, Entry *entry, const char *name, const char *option)
{
	if (!entry_apply(entry, &import->settings, option, entry->value) &&
		!name_is_among(name, REACH_BROKERS))
		entry->outcome = OUTCOME_LEFT_OUT;
}

static void
read_property(Import *import, Entry *entry, const char *name)
{
	KafkaProperty property = kafka_property_classify(name);

	if (entry->outcome != OUTCOME_UNDECIDED ||
		(entry->value[0] == '\0' && strcmp(name, "ssl.endpoint.identification.algorithm") != 0))
		return;
	if (name_is_among(name, SHAPE_RECORDS) && !name_is_among(entry->value, IDLE_CHOICES))
		entry_decide(entry, OUTCOME_REFUSED,
					 "Records are written and partitioned as by the Java producer's defaults.");
	else if (name_is_among(name, SHAPE_RECORDS " " SETTLED_HERE))
		entry_decide(entry, OUTCOME_NOT_NEEDED,
					 "The producer is idempotent, has acks=all, hashes keys as Java's does and "
					 "never gives up.");
	else if (strcmp(name, "ssl.keystore.location") == 0)
		entry_decide(entry, OUTCOME_LEFT_OUT,
					 "That file is on the Connect worker. Copy it to this server as PKCS#12, and "
					 "give kafka.ssl.keystore.location in options.");
	else if (property.option != NULL)
		apply_property(import, entry, name, property.option->name);
	else
		entry_decide(entry, OUTCOME_LEFT_OUT, psprintf("It is not stored. %s", property.advice));
}

static void
read_properties(Import *import, Holder holder, const char *prefix)
{
	List *entries = import_find_all(import, holder, prefix);
	ListCell *cell;

	foreach (cell, entries)
		read_property(import, lfirst(cell), ((Entry *) lfirst(cell))->name + strlen(prefix));
}

static void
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
		entry_decide(entry, OUTCOME_REFUSED, problem);
	else if (option != entry->name && entry_is(entry, "-1"))
		entry_decide(entry, OUTCOME_APPLIED, "New topics get the broker's default.");
	else
		(void) entry_apply(entry, &import->settings, option, entry->value);
}

static void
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

		if (entry->outcome != OUTCOME_UNDECIDED || entry->value[0] == '\0')
			continue;
		if (property != NULL)
			read_creation_rule(import, entry, property);
		else
			entry_decide(entry, OUTCOME_NOT_NEEDED,
						 "It is for no group in " CREATION_GROUPS_OPTION
						 ". Missing topics are always created.");
	}
}

/*
 * Debezium's snapshot.* settings, of which some matter only if rows are to be sent.
 */

#define FLAG_PREFIX "snapshot.mode.configuration.based."

static bool
flag_is_set(const Import *import, const char *flag)
{
	Entry *entry = import_find(import, HELD_BY_CONNECTOR, psprintf(FLAG_PREFIX "%s", flag));

	entry_decide(entry, OUTCOME_APPLIED, "It decides snapshot.mode.");
	return entry_is(entry, "true");
}

static const char *
our_mode(const Import *import, const Entry *mode)
{
	const char *renamed = renamed_snapshot_mode(mode->value);
	bool sends_rows;

	if (renamed != NULL)
		return renamed;
	if (!entry_is(mode, "configuration_based"))
		return mode->value;
	sends_rows = flag_is_set(import, "snapshot.data");
	if (flag_is_set(import, "start.stream"))
		return sends_rows ? "always" : "no_data";
	return sends_rows ? "initial_only" : mode->value;
}

static void
read_mode(Import *import)
{
	Entry *mode = import_find(import, HELD_BY_CONNECTOR, SNAPSHOT_MODE_OPTION);

	if (mode != NULL &&
		entry_apply(mode, &import->settings, SNAPSHOT_MODE_OPTION, our_mode(import, mode)))
		mode->detail = psprintf("As %s=%s.%s", SNAPSHOT_MODE_OPTION, our_mode(import, mode),
								import->take_over ? " A takeover needs no first snapshot." : "");
	if (import_options(import)->shadow_prefix != NULL)
	{
		settings_put(&import->settings, SNAPSHOT_MODE_OPTION, "no_data");
		entry_decide(mode, OUTCOME_NOT_NEEDED, "A shadow run takes no snapshot.");
	}
}

/*
 * Partitions have their root's snapshot.mode, so one listed partition counts for the whole table.
 */
static bool
has_listed_member(const char *list, Oid table)
{
	List *members = lcons_oid(table, table_leaves(table));
	ListCell *cell;

	foreach (cell, members)
		if (name_is_listed(list, plain_table_name(lfirst_oid(cell))))
			return true;
	return false;
}

static void
read_table_list(Import *import, Entry *list)
{
	const char *problem = pattern_check(pattern_create_list(list->value, true));
	const char *names = prepared_text_copy(list->value);
	ListCell *cell;

	entry_decide(list, problem ? OUTCOME_REFUSED : OUTCOME_APPLIED,
				 problem ? problem : "The other tables have snapshot.mode=no_data.");
	foreach (cell, import->tables)
	{
		TablePlan *plan = lfirst(cell);

		if (problem == NULL && !has_listed_member(names, plan->table))
			settings_put(&plan->settings, SNAPSHOT_MODE_OPTION, "no_data");
	}
}

static void
decide_snapshot_setting(Import *import, Entry *entry, bool sends_rows)
{
	bool is_custom_query =
		strcmp(entry->name, "snapshot.query.mode") == 0 && !entry_is(entry, "select_all");

	if (strcmp(entry->name, "snapshot.include.collection.list") == 0)
		read_table_list(import, entry);
	else if (is_custom_query || starts_with(entry->name, "snapshot.select.statement."))
	{
		entry_decide(entry, sends_rows ? OUTCOME_REFUSED : OUTCOME_LEFT_OUT,
					 "Snapshots read whole tables. Import with snapshot.mode=no_data in options, "
					 "and give cdc_snapshot() a condition.");
		entry->remedy = setting_create(SNAPSHOT_MODE_OPTION, "no_data");
	}
	else if (name_is_among(entry->name, "snapshot.* incremental.snapshot.* legacy.snapshot.* "
										"read.only"))
		entry_decide(
			entry, OUTCOME_NOT_NEEDED,
			"Snapshots are read in chunks beside the stream, and need no tuning for that.");
}

static void
import_snapshot_settings(Import *import)
{
	List *entries = import_find_all(import, HELD_BY_CONNECTOR, "");
	int mode;
	ListCell *cell;

	read_mode(import);
	mode = import_options(import)->snapshot_mode;
	foreach (cell, entries)
	{
		Entry *entry = lfirst(cell);

		if (entry->outcome == OUTCOME_UNDECIDED && entry->value[0] != '\0')
			decide_snapshot_setting(import, entry,
									mode == SNAPSHOT_MODE_ALWAYS ||
										(mode != SNAPSHOT_MODE_NO_DATA && !import->take_over));
	}
}

/*
 * The settings that depend on others, and the order of the stages.
 */

#define DEFAULT_SLOT "debezium"
#define SCHEMA_NAMES "schema.name.adjustment.mode"

/*
 * A schema's name is in a key's bytes, and so decides the key's partition. Debezium 1 adjusted
 * those names by default, and later releases do not.
 */
static void
assume_first_release_names(Import *import)
{
	if (import_find(import, HELD_BY_CONNECTOR, "database.server.name") == NULL ||
		import_find(import, HELD_BY_CONNECTOR, "topic.prefix") != NULL ||
		settings_give(import_all_settings(import), SCHEMA_NAMES) ||
		import_find(import, HELD_BY_CONNECTOR, SCHEMA_NAMES) != NULL)
		return;
	settings_put(&import->settings, SCHEMA_NAMES, "avro");
	import_assume(import, SCHEMA_NAMES, OUTCOME_APPLIED,
				  "Not given, so avro: without topic.prefix, the connector is of Debezium 1.");
}

static void
assume_defaults(Import *import)
{
	settings_put(&import->settings, DEFAULTS_OPTION, "debezium");
	assume_first_release_names(import);
	if (!settings_give(import_all_settings(import), STRATEGY_OPTION) &&
		import_find(import, HELD_BY_CONNECTOR, STRATEGY_OPTION) == NULL)
	{
		settings_put(&import->settings, STRATEGY_OPTION, "fail");
		import_assume(import, STRATEGY_OPTION, OUTCOME_APPLIED,
					  "Not given, so fail: where Debezium would pass over a gap in silence, the "
					  "pipeline stops.");
	}
	if (!settings_give(import_all_settings(import), "topic.prefix") &&
		import_find(import, HELD_BY_CONNECTOR, "topic.prefix") == NULL &&
		import_find(import, HELD_BY_CONNECTOR, "database.server.name") == NULL)
		import_assume(import, "topic.prefix", OUTCOME_REFUSED,
					  "It is missing, and names the topics.");
}

/* A connector may keep its offsets in a topic of its own. */
static void
read_position(Import *import)
{
	Entry *slot = import_find(import, HELD_BY_CONNECTOR, "slot.name");
	Entry *own_topic = import_find(import, HELD_BY_CONNECTOR, "offsets.storage.topic");
	Entry *topic =
		own_topic ? own_topic : import_find(import, HELD_BY_WORKER, "offset.storage.topic");

	import->slot = slot ? slot : import_assume(import, "slot.name", OUTCOME_UNDECIDED, NULL);
	if (slot == NULL)
		import->slot->value = DEFAULT_SLOT;
	import->offset_topic = topic;
	if (!import->take_over)
	{
		entry_decide(import->slot, OUTCOME_NOT_NEEDED,
					 "Without take_over, the pipeline starts a new slot.");
		entry_decide(topic, OUTCOME_NOT_NEEDED, "Only take_over goes on from the offset.");
		return;
	}
	if (entry_apply(import->slot, NULL, "slot.name", import->slot->value))
		import->slot->detail = psprintf("The pipeline goes on from a copy of slot %s, which stays "
										"as the way back.",
										import->slot->value);
	if (topic == NULL)
		import_assume(import, "offset.storage.topic", OUTCOME_NOT_NEEDED,
					  "Not given in options, so the slot alone says where to go on, and the "
					  "connector's last events may be sent again.");
	else
		(void) entry_apply(topic, NULL, "offset.topic", topic->value);
}

/* A connector that has run has altered its tables already. */
static void
read_replica_identities(const Import *import)
{
	SlotState slot;
	bool has_run = import->uses_publication || slot_state_read(import->slot->value, &slot);

	entry_decide(import_find(import, HELD_BY_CONNECTOR, "replica.identity.autoset.values"),
				 has_run ? OUTCOME_LEFT_OUT : OUTCOME_REFUSED,
				 "Tables are never altered. Use ALTER TABLE ... REPLICA IDENTITY.");
}

/* A value that cannot be used is the real cause of whatever a stage has made of it. */
static void
reconsider(const Import *import, Entry *entry)
{
	if (entry->outcome != OUTCOME_APPLIED && entry->outcome != OUTCOME_REFUSED)
		return;
	if (entry->option != NULL && settings_give(import->overrides, entry->option))
	{
		entry->outcome = OUTCOME_NOT_NEEDED;
		entry->detail = "A value in options takes its place.";
	}
	else if (entry->obstacle != NULL)
	{
		entry->outcome = OUTCOME_REFUSED;
		entry->detail = entry->obstacle;
	}
}

/*
 * Some stage has decided each setting that Debezium or Kafka Connect declares, as
 * test/debezium/migrate checks. Any other had no effect.
 */
static void
decide_the_rest(const Import *import)
{
	ListCell *cell;

	foreach (cell, import->entries)
	{
		Entry *entry = lfirst(cell);

		reconsider(import, entry);
		if (entry->outcome != OUTCOME_UNDECIDED)
			continue;
		if (entry->value[0] == '\0')
			entry_decide(entry, OUTCOME_NOT_NEEDED, "It is empty.");
		else if (entry->holder == HELD_BY_WORKER)
			entry_decide(entry, OUTCOME_NOT_NEEDED, "It concerns only the Connect worker.");
		else
			entry_decide(entry, OUTCOME_IGNORED,
						 "Neither Debezium nor Kafka Connect has a setting of this name.");
	}
}

void
import_translate(Import *import)
{
	Conversions conversions;

	import_reselection(import);
	import_plain_settings(import);
	import_release(import);
	assume_defaults(import);
	if (import->take_over && import_options(import)->shadow_prefix != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a shadow run cannot take over"),
				errhint("Leave out either take_over or topic.shadow.prefix."));
	read_position(import);
	conversions = import_converters(import);
	import_producer(import);
	import_topic_creation(import);
	import_tables(import);
	import_transforms(import);
	import_check_converters(import, &conversions);
	import_snapshot_settings(import);
	read_replica_identities(import);
	import_heartbeat_query(import);
	decide_the_rest(import);
}
