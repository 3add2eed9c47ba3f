/*
 * topic.c
 *		Names a pipeline's topics, and refuses two tables that would get one by accident.
 *
 * A table's topic is named by the template, then as Debezium's ByLogicalTableRouter would, and then
 * as Connect's RegexRouter would.
 *
 * If two tables shared a topic unawares, their keys would be taken for each other's. Kafka also
 * refuses a topic whose name differs from another's only in dots and underscores, so such names
 * count as equal.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/publication.h"
#include "common/pattern.h"
#include "encode/names.h"
#include "encode/server_text.h"
#include "options/given_topics.h"
#include "route/topic.h"

typedef struct Claim
{
	char folded_name[TOPIC_NAME_MAX + 1];
	Oid table;
} Claim;

struct TopicClaims
{
	const Capture *capture;
	HTAB *by_name;
};

/* Debezium does not use topic.delimiter in this name. */
char *
message_topic_name(const Options *options)
{
	if (options->message_topic != NULL)
		return pstrdup(options->message_topic);
	return name_for_topic(psprintf("%s.message", options->topic_prefix));
}

char *
transaction_topic_name(const Options *options)
{
	if (options->whole_transaction_topic != NULL)
		return pstrdup(options->whole_transaction_topic);
	return name_for_topic(psprintf("%s%s%s", options->topic_prefix, options->topic_delimiter,
								   options->transaction_topic));
}

char *
heartbeat_topic_name(const Options *options)
{
	if (options->heartbeat_topic != NULL)
		return pstrdup(options->heartbeat_topic);
	return name_for_topic(psprintf("%s%s%s", options->heartbeat_prefix, options->topic_delimiter,
								   options->topic_prefix));
}

char *
schema_change_topic_name(const Options *options)
{
	if (options->schema_change_topic != NULL)
		return pstrdup(options->schema_change_topic);
	return name_for_topic(
		psprintf("%s%sschema-changes", options->topic_prefix, options->topic_delimiter));
}

/* The options that name these are a superuser's, but for a suffix. */
static bool
is_side_topic(const Options *options, const char *name)
{
	return strcmp(name, message_topic_name(options)) == 0 ||
		   strcmp(name, transaction_topic_name(options)) == 0 ||
		   strcmp(name, heartbeat_topic_name(options)) == 0 ||
		   strcmp(name, schema_change_topic_name(options)) == 0;
}

void
topic_require_given(const Options *options, const char *name)
{
	if (!topic_is_given_for_events(options, name) && !is_side_topic(options, name))
		given_topics_refuse(options, psprintf("a record would go to topic \"%s\"", name));
}

/* A subject is the name of a record, or a topic's with a hyphen and a suffix that has none. */
void
subject_require_given(const Options *options, const char *subject)
{
	const char *hyphen = strrchr(subject, '-');
	const char *topic;

	if (topic_is_given_for_tables(options, subject))
		return;
	topic = hyphen ? pnstrdup(subject, hyphen - subject) : subject;
	if (!topic_is_given_for_tables(options, topic) && !is_side_topic(options, topic))
		given_topics_refuse(options, psprintf("a schema would go to subject \"%s\"", subject));
}

/* Returns the template with {prefix}, {schema} and {table} replaced. */
static char *
expand(const char *template, const char *prefix, const char *schema, const char *table)
{
	const char *const values[][2] = {
		{"{prefix}", prefix}, {"{schema}", schema}, {"{table}", table}};
	StringInfoData name;
	char *exact;

	initStringInfo(&name);
	while (*template != '\0')
	{
		size_t i = 0;

		while (i < lengthof(values) && strncmp(template, values[i][0], strlen(values[i][0])) != 0)
			i++;
		if (i == lengthof(values))
			appendStringInfoChar(&name, *template ++);
		else
		{
			appendStringInfoString(&name, values[i][1] ? values[i][1] : "");
			template += strlen(values[i][0]);
		}
	}

	/* The buffer has a kilobyte, and what is made here stays for as long as its table does. */
	exact = pstrdup(name.data);
	pfree(name.data);
	return exact;
}

static char *
fill_template(const char *template, Oid table, const Options *options)
{
	return name_for_topic(
		encode_to_utf8(expand(template, options->topic_prefix,
							  get_namespace_name(get_rel_namespace(table)), get_rel_name(table))));
}

bool
topic_is_for_all_tables(const char *name, const Options *options)
{
	const char *const templates[] = {options->topics.shared, options->topics.template};

	/* No topic's name has a brace, so a template that depends on the table cannot match. */
	for (size_t i = 0; i < lengthof(templates); i++)
		if (templates[i] != NULL &&
			strcmp(expand(templates[i], options->topic_prefix, "{", "{"), name) == 0)
			return true;
	return false;
}

char *
default_topic_name(Oid table, const Options *options)
{
	const char *delimiter = options->topic_delimiter;

	return fill_template(psprintf("{prefix}%s{schema}%s{table}", delimiter, delimiter), table,
						 options);
}

const char *
topic_replaced(const char *name, const char *regex, const char *replacement)
{
	return regex ? pattern_replace(pattern_create(regex), name, replacement) : NULL;
}

static void
require_legal(const char *name, Oid table)
{
	if (!topic_name_is_legal(name))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errreason(REASON_INVALID_CONFIGURATION),
				errmsg("table %s would go to \"%s\", which cannot be a topic",
					   qualified_table_name(table), name),
				errhint("Change the option topic or the replacement."));
}

/*
 * No table may go to the offset topic. Only a topic that is shared on purpose may also have the
 * transactions or the heartbeats in it.
 */
static void
require_unreserved(const TableTopic *topic, Oid table, const Options *options)
{
	const char *name = topic->topic.name;
	const char *offsets = options_offset_topic(options);
	const char *purpose = NULL;

	if (offsets != NULL && strcmp(name, offsets) == 0)
		purpose = "offsets";
	else if (topic->is_shared)
		return;
	else if (options->transaction_metadata && strcmp(name, transaction_topic_name(options)) == 0)
		purpose = "transactions";
	else if (options->heartbeat_interval_ms > 0 && strcmp(name, heartbeat_topic_name(options)) == 0)
		purpose = "heartbeats";
	if (purpose != NULL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT), errreason(REASON_INVALID_CONFIGURATION),
				errmsg("table %s would go to \"%s\", which is the topic of %s",
					   qualified_table_name(table), name, purpose),
				errhint("Give the table another with the option topic."));
}

TableTopic
table_topic(Oid table, const Options *options)
{
	const TopicOptions *topics = &options->topics;
	const char *usual = default_topic_name(table, options);
	const char *name = topics->template ? fill_template(topics->template, table, options) : usual;
	const char *merged = topic_replaced(name, topics->regex, topics->replacement);
	bool is_constant = topics->template != NULL && strstr(topics->template, "{table}") == NULL &&
					   !topics->is_tables_own;
	TableTopic result = {{NULL, options->topic_partitions, options->topic_replicas},
						 merged ? merged : usual,
						 is_constant || merged != NULL};
	const char *renamed;

	result.mixes_schemas = is_constant && merged == NULL;
	name = merged ? merged : name;
	renamed = topic_replaced(name, topics->rename_regex, topics->rename_replacement);
	result.topic.name = renamed ? renamed : name;
	result.may_be_shared = result.is_shared || (renamed != NULL && !topics->key_names_table);
	require_legal(result.topic.name, table);
	require_unreserved(&result, table, options);
	if (!topic_is_given_for_tables(options, result.topic.name))
		given_topics_refuse(options, psprintf("table %s would go to topic \"%s\"",
											  qualified_table_name(table), result.topic.name));

	/* One topic for all tables is there for their order, which Kafka keeps only in a partition. */
	if (is_constant && result.topic.partitions == 0)
		result.topic.partitions = 1;
	if (result.is_shared && topics->key_names_table)
	{
		result.key_identifier =
			topic_replaced(usual, topics->key_field_regex, topics->key_field_replacement);
		if (result.key_identifier == NULL)
			result.key_identifier = usual;
	}
	return result;
}

const Options *
options_for_shared_topic(const Options *options)
{
	Options *copy;

	if (options->topics.shared == NULL)
		return NULL;
	copy = palloc(sizeof(Options));
	*copy = *options;
	copy->topics = (TopicOptions){options->topics.shared, .key_names_table = true,
								  .key_field = options->topics.key_field};
	copy->topic_partitions = 1;
	copy->flatten.enabled = false;
	copy->key_fields.schema_name = NULL;
	copy->value_fields = (FieldOptions){NULL};
	return copy;
}

char *
adjusted_schema_name(const char *prefix, const char *suffix, const Options *options)
{
	return name_for_schema(psprintf("%s.%s", prefix, suffix), options->schema_name_adjustment);
}

TopicClaims *
topic_claims_create(const Capture *capture)
{
	TopicClaims *claims = palloc(sizeof(TopicClaims));
	HASHCTL layout = {
		.keysize = TOPIC_NAME_MAX + 1, .entrysize = sizeof(Claim), .hcxt = CurrentMemoryContext};

	claims->capture = capture;
	claims->by_name =
		hash_create("outbox_cdc claims", 64, &layout, HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	return claims;
}

/* Returns the name with each dot as an underscore. */
static char *
folded(const char *name)
{
	char *copy = pstrdup(name);

	for (char *dot = copy; (dot = strchr(dot, '.')) != NULL;)
		*dot = '_';
	return copy;
}

/*
 * The topics are worked out again each time, since a table that has made a claim may have been
 * renamed, removed or dropped.
 */
List *
captured_table_topics(const Capture *capture, Oid table)
{
	const TableSelection *selection = capture_selection(capture);
	const Options *options;
	List *topics = NIL;
	Oid captured_as;

	if (get_rel_name(table) == NULL)
		return NIL;
	selection = selection ? selection : capture->repaired;
	captured_as = selection ? publication_coverage(selection, table, table_ancestors(table)).topmost
							: InvalidOid;
	if (!OidIsValid(captured_as) || capture_is_outbox(capture, captured_as))
		return NIL;

	for (options = capture_table_options(capture, captured_as); options != NULL;
		 options = options_for_shared_topic(options))
	{
		TableTopic *topic = palloc(sizeof(TableTopic));

		*topic = table_topic(table, options);
		topics = lappend(topics, topic);
	}
	return topics;
}

/*
 * Returns one of the others with which the topic collides, or NULL. Two tables may share a topic if
 * both mean to, unless their keys would then name them alike.
 */
static const TableTopic *
find_collision(const TableTopic *topic, List *others)
{
	ListCell *cell;

	foreach (cell, others)
	{
		const TableTopic *other = lfirst(cell);
		bool on_purpose = topic->may_be_shared && other->may_be_shared &&
						  strcmp(topic->topic.name, other->topic.name) == 0 &&
						  (topic->key_identifier == NULL || other->key_identifier == NULL ||
						   strcmp(topic->key_identifier, other->key_identifier) != 0);

		if (other != topic && !on_purpose &&
			strcmp(folded(topic->topic.name), folded(other->topic.name)) == 0)
			return other;
	}
	return NULL;
}

/* Claims a name for the table. Returns the table that it collides with there, or InvalidOid. */
static Oid
claim(TopicClaims *claims, const char *name, const TableTopic *topic, Oid table)
{
	bool found;
	Claim *entry =
		hash_search(claims->by_name, pnstrdup(folded(name), TOPIC_NAME_MAX), HASH_ENTER, &found);

	if (found && entry->table != table &&
		find_collision(topic, captured_table_topics(claims->capture, entry->table)) != NULL)
		return entry->table;
	entry->table = table;
	return InvalidOid;
}

Oid
topic_claims_add(TopicClaims *claims, Oid table)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc claim", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);
	List *topics = captured_table_topics(claims->capture, table);
	Oid other = InvalidOid;
	ListCell *cell;

	foreach (cell, topics)
	{
		const TableTopic *topic = lfirst(cell);

		if (!OidIsValid(other))
			other = claim(claims, topic->topic.name, topic, table);

		/* The identifier is claimed too. The blank keeps it apart from the names of topics. */
		if (!OidIsValid(other) && topic->key_identifier != NULL)
			other = claim(claims, psprintf(" %s", topic->key_identifier), topic, table);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(scratch);
	return other;
}

List *
tables_named_in_events(const Capture *capture, List *tables)
{
	List *named = NIL;
	ListCell *cell;

	foreach (cell, tables)
		named = capture->options->publish_via_partition_root
					? lappend_oid(named, lfirst_oid(cell))
					: list_concat(named, table_leaves(lfirst_oid(cell)));
	return named;
}

void
topic_claims_add_all(TopicClaims *claims, List *tables, bool refuse)
{
	List *named = tables_named_in_events(claims->capture, tables);
	ListCell *cell;

	foreach (cell, named)
	{
		Oid other = topic_claims_add(claims, lfirst_oid(cell));

		if (OidIsValid(other) && refuse)
			topic_claims_refuse(claims->capture, lfirst_oid(cell), other);
	}
}

char *
topic_collision_message(const Capture *capture, Oid table, Oid other)
{
	List *topics = captured_table_topics(capture, table);
	const TableTopic *shared = NULL;
	ListCell *cell;

	foreach (cell, topics)
		if (shared == NULL)
			shared = find_collision(lfirst(cell), captured_table_topics(capture, other));
	return psprintf("tables %s and %s would be mixed up in topic \"%s\"",
					qualified_table_name(other), qualified_table_name(table),
					shared ? shared->topic.name : "");
}

void
topic_claims_refuse(const Capture *capture, Oid table, Oid other)
{
	ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT), errreason(REASON_INVALID_CONFIGURATION),
			errmsg_internal("%s", topic_collision_message(capture, table, other)),
			errhint(TOPIC_COLLISION_HINT));
}
