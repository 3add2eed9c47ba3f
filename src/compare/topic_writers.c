/*
 * topic_writers.c
 *		Tells who else writes to a table's topic, as far as this database's catalog shows.
 *
 * Topics are compared by name alone. Two lists of brokers can lead to one cluster, so a pipeline
 * with other brokers still counts.
 */
#include "postgres.h"

#include "common/text.h"
#include "common/transaction.h"
#include "compare/topic_writers.h"
#include "encode/names.h"

typedef struct Search
{
	const char *topic;
	const char *prefix;
	const Pipeline *pipeline;
	TopicWriters writers;
} Search;

static const char *
name_in_kafka(const char *topic, const Options *options)
{
	return options->shadow_prefix ? psprintf("%s%s", options->shadow_prefix, topic) : topic;
}

/* Whether no option moves a table from the topic that starts with the prefix. */
static bool
keeps_default_topics(const Options *options)
{
	const TopicOptions *topics = &options->topics;

	return !topics->template && !topics->shared && !topics->regex && !topics->rename_regex;
}

static bool
table_goes_to(Oid table, const Options *options, const char *topic)
{
	for (; options != NULL; options = options_for_shared_topic(options))
		if (strcmp(name_in_kafka(table_topic(table, options).topic.name, options), topic) == 0)
			return true;
	return false;
}

static bool
capture_writes_to(const Capture *capture, const char *topic)
{
	const char *prefix =
		name_in_kafka(name_for_topic(capture->options->topic_prefix), capture->options);
	bool is_elsewhere = !starts_with(topic, prefix);
	ListCell *cell;

	/* This spares listing the tables of a pipeline that has many. */
	if (is_elsewhere && keeps_default_topics(capture->options) && capture->table_options == NIL)
		return false;
	foreach (cell, capture_tables(capture))
	{
		Oid table = lfirst_oid(cell);
		const Options *options = capture_table_options(capture, table);
		ListCell *named;

		if (capture_is_outbox(capture, table) || (is_elsewhere && keeps_default_topics(options)))
			continue;
		foreach (named,
				 options->publish_via_partition_root ? list_make1_oid(table) : table_leaves(table))
			if (table_goes_to(lfirst_oid(named), options, topic))
				return true;
	}
	return false;
}

static void
consider_pipeline(void *argument)
{
	Search *search = argument;
	const Capture *capture = capture_for_pipeline(search->pipeline);

	if (!capture_writes_to(capture, search->topic))
		return;
	search->writers.other_pipelines = true;
	search->writers.same_prefix |= strcmp(capture->options->topic_prefix, search->prefix) == 0;
}

TopicWriters
topic_writers_find(const char *topic, Oid table, const Options *options, const Capture *capture)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc writers", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);
	Search search = {name_in_kafka(topic, capture->options), capture->options->topic_prefix};
	ListCell *cell;

	search.writers.other_tables = table_topic(table, options).may_be_shared ||
								  topic_is_for_all_tables(topic, capture->options);
	foreach (cell, pipeline_list())
	{
		search.pipeline = lfirst(cell);

		/* Another pipeline's bad option or missing publication must not stop this comparison. */
		if (search.pipeline->goal != GOAL_DROPPED &&
			strcmp(search.pipeline->name, capture->name) != 0 &&
			subtransaction_catch(consider_pipeline, &search) != NULL)
			search.writers.other_pipelines = true;
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(scratch);
	return search.writers;
}
