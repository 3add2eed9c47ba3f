/*
 * transforms.c
 *		Gives the pipeline, or single tables, the options of the transforms that apply to them.
 *
 * A predicate goes by a topic's name, so it is decided here, once for each table. A transform that
 * takes every table becomes the pipeline's, and so covers tables that are created later too.
 */
#include "postgres.h"

#include "catalog/publication.h"
#include "import/stages.h"
#include "import/steps.h"
#include "route/topic.h"

#define UNIQUE_KEYS_OPTION "key.enforce.uniqueness"

typedef struct Chain
{
	Import *import;
	const Options *options; /* without those of transforms */
	List *steps;
	List *common; /* the steps that are the pipeline's */
} Chain;

static void
refuse_chain(const Chain *chain, Oid table, const char *problem)
{
	entry_decide(import_find(chain->import, HELD_BY_CONNECTOR, "transforms"), OUTCOME_REFUSED,
				 psprintf("Table %s %s.", qualified_table_name(table), problem));
}

/* The tables that give their names to its records. */
static List *
named_parts(const Chain *chain, Oid table)
{
	List *parts = chain->options->publish_via_partition_root ? NIL : table_leaves(table);

	return parts ? parts : list_make1_oid(table);
}

static Path
path_of(const Chain *chain, Oid part)
{
	return steps_follow(chain->steps, default_topic_name(part, chain->options), RECORD_ROW,
						chain->options);
}

static bool
is_alone_of_its_kind(const Chain *chain, const Step *step)
{
	ListCell *cell;

	foreach (cell, chain->steps)
		if (lfirst(cell) != step && ((Step *) lfirst(cell))->kind == step->kind)
			return false;
	return true;
}

/* A table cannot take back the pipeline's options, so those must suit every table. */
static List *
find_common_steps(const Chain *chain)
{
	const char *delimiter = chain->options->topic_delimiter;
	const char *later_topic =
		psprintf("%s%spublic%stable", chain->options->topic_prefix, delimiter, delimiter);
	List *common = NIL;
	ListCell *cell;
	ListCell *part;

	foreach (cell, chain->steps)
	{
		Step *step = lfirst(cell);

		if (step->kind >= STEP_REROUTE && is_alone_of_its_kind(chain, step) &&
			(!step->predicate || pattern_matches(step->predicate, later_topic) != step->negates))
			common = lappend(common, step);
	}
	foreach (cell, chain->import->tables)
	{
		List *parts = named_parts(chain, ((TablePlan *) lfirst(cell))->table);

		foreach (part, parts)
		{
			Path path = path_of(chain, lfirst_oid(part));

			if (path.outbox == NULL)
				common = list_difference_ptr(common, list_difference_ptr(common, path.admitted_by));
		}
	}
	return common;
}

static void
adopt_settings(List **settings, const Step *step, const char *detail)
{
	*settings = settings_merge(*settings, step->settings);
	entry_decide(step->type, OUTCOME_APPLIED, detail);
}

/* RegexRouter lets tables share a topic, and leaves their keys alone. */
static void
allow_sharing(List **settings)
{
	if (!settings_give(*settings, UNIQUE_KEYS_OPTION))
		settings_put(settings, UNIQUE_KEYS_OPTION, "false");
}

static void
plan_outbox(List **settings, const Path *path)
{
	const Step *rename = path->outbox_rename;

	adopt_settings(settings, path->outbox, "Its tables are added as outboxes.");
	if (rename == NULL)
		return;
	settings_put(settings, "route.rename.regex", rename->regex_text);
	settings_put(settings, "route.rename.replacement", rename->replacement);
	if (rename->type->outcome == OUTCOME_NOT_NEEDED)
		entry_decide(rename->type, OUTCOME_APPLIED, "It renames the topics of outbox events.");
}

static void
plan_steps(const Chain *chain, TablePlan *plan, const Path *path)
{
	List *steps = lcons(unconstify(Step *, path->reroute),
						lcons(unconstify(Step *, path->flatten), list_copy(path->renames)));
	ListCell *cell;

	foreach (cell, steps)
		if (lfirst(cell) != NULL && !list_member_ptr(chain->common, lfirst(cell)))
			adopt_settings(&plan->settings, lfirst(cell),
						   "As options of the tables that it applies to now. Give a later table "
						   "the same with cdc_add_table().");
	if (list_length(path->renames) > 1)
	{
		settings_put(&plan->settings, "topic.rename.regex", ".*");
		settings_put(&plan->settings, "topic.rename.replacement", path->topic);
	}
	if (settings_give(plan->settings, "topic.rename.regex") && path->reroute == NULL)
		allow_sharing(&plan->settings);
}

static bool
overrides_topics(const Import *import)
{
	return settings_give(import->overrides, "topic") ||
		   settings_give(import->overrides, "topic.regex") ||
		   settings_give(import->overrides, "topic.rename.regex");
}

/* Options are a whole table's, so its first partition sets them and the others must agree. */
static void
plan_table(const Chain *chain, TablePlan *plan, const Options *transformed)
{
	List *parts = named_parts(chain, plan->table);
	Path first = path_of(chain, linitial_oid(parts));
	const Options *options;
	ListCell *cell;

	plan->is_outbox = first.outbox != NULL;
	if (plan->is_outbox)
		plan_outbox(&plan->settings, &first);
	else
		plan_steps(chain, plan, &first);

	options = options_for_table(transformed, plan->settings);
	foreach (cell, parts)
	{
		Path path = path_of(chain, lfirst_oid(cell));

		if (path.outbox != first.outbox || path.flatten != first.flatten)
			refuse_chain(chain, plan->table, "has partitions that are transformed differently");
		else if (!plan->is_outbox && !overrides_topics(chain->import) &&
				 strcmp(path.topic, table_topic(lfirst_oid(cell), options).topic.name) != 0)
			refuse_chain(chain, plan->table, "gets its topic in a way that no options match");
	}
}

static void
plan_side_topic(const Chain *chain, const char *topic, const char *option)
{
	Path path = steps_follow(chain->steps, topic, RECORD_BOOKKEEPING, chain->options);

	if (path.renames != NIL && path.reroute == NULL)
		(void) entry_apply(&(Entry){option}, &chain->import->settings, option, path.topic);
}

static void
plan_messages(const Chain *chain)
{
	const Options *options = chain->options;
	List **settings = &chain->import->settings;
	const char *topic = message_topic_name(options);
	Path path = steps_follow(chain->steps, topic, RECORD_MESSAGE, options);

	if (path.outbox == NULL)
	{
		if (strcmp(path.topic, topic) != 0 && topic_name_is_legal(path.topic))
			settings_put(settings, "topic.message.name", path.topic);
		return;
	}
	plan_outbox(settings, &path);
	settings_put(settings, "outbox.message.prefixes", options->included_message_prefixes);
	entry_decide(path.decode->type, OUTCOME_APPLIED, "As option outbox.message.prefixes.");
	if (options->excluded_message_prefixes != NULL || !is_alone_of_its_kind(chain, path.outbox))
		entry_decide(path.decode->type, OUTCOME_REFUSED,
					 "It needs a single EventRouter, and no message.prefix.exclude.list.");
}

void
import_transforms(Import *import)
{
	Chain chain = {import, import_options(import), steps_read(import)};
	const Options *transformed;
	ListCell *cell;

	if (chain.steps == NIL)
		return;
	chain.common = find_common_steps(&chain);
	foreach (cell, chain.common)
		adopt_settings(&import->settings, lfirst(cell), "As options of the whole pipeline.");
	if (settings_give(import->settings, "topic.rename.regex"))
		allow_sharing(&import->settings);

	transformed = import_options(import);
	foreach (cell, import->tables)
		plan_table(&chain, lfirst(cell), transformed);

	plan_messages(&chain);
	if (chain.options->heartbeat_interval_ms > 0)
		plan_side_topic(&chain, heartbeat_topic_name(chain.options), "topic.heartbeat.name");
	if (chain.options->transaction_metadata)
		plan_side_topic(&chain, transaction_topic_name(chain.options), "topic.transaction.name");
}
