/*
 * truncate.c
 *		Decides whether a truncate is told with a "t" record, or is drift.
 *
 * A "t" record has no key, and tells consumers to drop all that they have of a table. That does the
 * job only if the whole table was emptied, and the record is an envelope in a topic that has one
 * partition and is not compacted. Otherwise the rows must be deleted one by one, by a repair.
 *
 * The topic is asked about anew at each truncate, so one that is decoded again may be decided
 * differently. That is harmless: it keeps its number in the transaction either way, and its drift
 * is reported again, because the rows that preceded it may have been sent again too.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "plugin/table_key.h"
#include "plugin/truncate.h"

Truncation
truncation_begin(RecordSink *sink, Relation *relations, int count)
{
	Truncation truncation = {sink};

	for (int i = 0; i < count; i++)
		truncation.relids = lappend_oid(truncation.relids, RelationGetRelid(relations[i]));
	return truncation;
}

/* Rows without a key cannot be deleted from a topic, so no repair can mend that. */
static void
report(RecordSink *sink, Oid table, bool has_key, Reason reason, const char *message)
{
	sink->warn(sink, &(Problem){reason, table, message,
								has_key ? "" : "Delete the rows from its copies yourself.",
								has_key ? MEND_COMPARISON : MEND_NONE});
}

static void
report_obstacle(RecordSink *sink, Oid table, const char *name, bool has_key, const char *obstacle)
{
	report(sink, table, has_key, REASON_UNPUBLISHED_CHANGE,
		   psprintf("table %s was truncated, which %s", name, obstacle));
}

/* A "t" record would make consumers drop the rows of the table's other parts too. */
static void
report_part(const Truncation *truncation, const CachedRelation *entry)
{
	const char *name = qualified_table_name(entry->relid);

	report(truncation->sink, entry->relid, entry->table->key.count > 0, REASON_PARTITION_TRUNCATED,
		   entry->relid == entry->published_as
			   ? psprintf("table %s was truncated without its children, and consumers still have "
						  "its rows",
						  name)
			   : psprintf("%s %s was truncated, and consumers of %s still have its rows",
						  table_descendant_kind(entry->relid), name,
						  qualified_table_name(entry->published_as)));
}

/* Whether TRUNCATE ONLY has left the rows of a child whose changes are published as the table's. */
static bool
spares_children(const Truncation *truncation, Relation table, const Options *options)
{
	List *leaves;
	ListCell *cell;

	if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE || !table->rd_rel->relhassubclass ||
		!options->publish_via_partition_root || !options->filters.include_children)
		return false;
	leaves = table_leaves(RelationGetRelid(table));
	foreach (cell, leaves)
		if (!list_member_oid(truncation->relids, lfirst_oid(cell)) &&
			get_rel_persistence(lfirst_oid(cell)) == RELPERSISTENCE_PERMANENT)
			return true;
	return false;
}

/*
 * Where no repair follows, the record is all that consumers get, so it is sent unless Kafka is
 * known to reject it.
 */
bool
truncate_withhold(RecordSink *sink, TopicDescription topic, Oid table,
				  const RecordCondition *condition)
{
	bool repairs = condition->kind == CONDITION_REPAIRABLE_TRUNCATE;
	const char *obstacle;

	if (topic.compaction == COMPACTION_ON)
		obstacle = "a compacted topic cannot show";
	else if (topic.partitions > 1)
		obstacle = "a topic with several partitions cannot show in order";
	else if (repairs && (topic.partitions != 1 || topic.compaction != COMPACTION_OFF))
		obstacle = "its topic cannot show if it is compacted, and Kafka does not say";
	else
		return false;
	report_obstacle(sink, table, condition->table_name, true, obstacle);
	return repairs || topic.compaction == COMPACTION_ON;
}

/* The sink is asked before any record is made, so that transaction metadata can count them. */
static void
decide_for_topic(RecordSink *sink, RoutedTable *table, Oid relid, bool has_key)
{
	bool repairs = options_drift_action(table->options) == DRIFT_REPAIR;
	const char *name = qualified_table_name(relid);

	table->withholds_truncate = false;
	table->truncate_condition = NULL;
	if (table->flattening != NULL)
		report_obstacle(sink, relid, name, has_key, "flattened rows cannot show");
	else if (has_key && sink->withholds != NULL)
	{
		RecordCondition *condition = palloc(sizeof(RecordCondition));

		*condition =
			(RecordCondition){repairs ? CONDITION_REPAIRABLE_TRUNCATE : CONDITION_TRUNCATE, name};
		table->truncate_condition = condition;
		table->withholds_truncate = sink->withholds(sink, &table->topic, relid, condition);
	}
}

bool
truncation_prepare(const Truncation *truncation, Relation relation, CachedRelation *entry)
{
	const Options *options = entry->table->options;
	bool holds_rows = relation->rd_rel->relkind != RELKIND_PARTITIONED_TABLE;
	bool has_key;

	if (entry->published_as != entry->relid)
	{
		if (holds_rows && !list_member_oid(truncation->relids, entry->published_as))
			report_part(truncation, entry);
		return false;
	}
	if (!holds_rows && !options->publish_via_partition_root)
		return false;
	if (spares_children(truncation, relation, options))
	{
		report_part(truncation, entry);
		return false;
	}

	has_key = entry->table->key.count > 0 || table_has_record_keys(relation, relation, options);
	for (RoutedTable *table = entry->table; table != NULL; table = table->shared)
		decide_for_topic(truncation->sink, table, entry->relid, has_key);
	return true;
}
