/*
 * topic_name.c
 *		Names a table's topic: by the template, then as ByLogicalTableRouter, then as RegexRouter.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "catalog/publication.h"
#include "common/pattern.h"
#include "encode/encode.h"
#include "encode/names.h"
#include "route/side_topic.h"
#include "route/topic_name.h"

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

	/* No topic has a brace, so a template that depends on the table matches none. */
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

/* NULL if there is no expression, or it does not match. */
static const char *
replaced(const char *name, const char *regex, const char *replacement)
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

/* A topic that is shared on purpose may have the transactions and heartbeats in it too. */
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
	const char *merged = replaced(name, topics->regex, topics->replacement);
	bool is_constant = topics->template != NULL && strstr(topics->template, "{table}") == NULL &&
					   !topics->is_tables_own;
	TableTopic result = {{NULL, options->topic_partitions, options->topic_replicas},
						 merged ? merged : usual,
						 is_constant || merged != NULL};
	const char *renamed;

	result.mixes_schemas = is_constant && merged == NULL;
	name = merged ? merged : name;
	renamed = replaced(name, topics->rename_regex, topics->rename_replacement);
	result.topic.name = renamed ? renamed : name;
	result.may_be_shared = result.is_shared || (renamed != NULL && !topics->key_names_table);
	require_legal(result.topic.name, table);
	require_unreserved(&result, table, options);

	/* Kafka keeps order only within a partition. */
	if (is_constant && result.topic.partitions == 0)
		result.topic.partitions = 1;
	if (result.is_shared && topics->key_names_table)
	{
		result.key_identifier =
			replaced(usual, topics->key_field_regex, topics->key_field_replacement);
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
	return copy;
}

char *
adjusted_schema_name(const char *prefix, const char *suffix, const Options *options)
{
	return name_for_schema(psprintf("%s.%s", prefix, suffix), options->schema_name_adjustment);
}
