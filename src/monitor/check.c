/*
 * check.c
 *		cdc_check(), and its checks of the pipeline and its tables.
 */
#include "postgres.h"

#include "access/relation.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"

#include "catalog/capture.h"
#include "catalog/query.h"
#include "commands/arguments.h"
#include "common/subtransaction.h"
#include "compat.h"
#include "monitor/check.h"
#include "monitor/report.h"
#include "outbox/cleanup/conditions.h"
#include "outbox/outbox.h"
#include "plugin/table_key.h"
#include "route/topic_claims.h"

SQL_FUNCTION(cdc_check);

void
check_add_undecided(ResultRows *result, const char *item, const char *detail, const char *hint)
{
	result_set_text(result, "item", item);
	result_set_text(result, "detail", detail);
	result_set_text(result, "hint", hint);
	result_end_row(result);
}

void
check_add(ResultRows *result, const char *item, bool ok, const char *detail, const char *hint)
{
	result_set(result, "ok", BoolGetDatum(ok));
	check_add_undecided(result, item, detail, hint);
}

static void
check_status(ResultRows *result, const Pipeline *pipeline)
{
	const Report *report = report_for(pipeline);
	const Verdict *verdict = &report->verdict;

	check_add(result, "status", verdict->health == HEALTH_OK,
			  verdict->reason
				  ? psprintf("%s, %s: %s", report->state, verdict->reason, verdict_summary(verdict))
				  : report->state,
			  verdict->hint);
}

static char *
describe_key(List *columns)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	appendStringInfoString(&text, columns ? "the key is " : "records have no key");
	foreach (cell, columns)
		appendStringInfo(&text, "%s%s", foreach_current_index(cell) > 0 ? ", " : "",
						 quote_identifier(lfirst(cell)));
	return text.data;
}

static void
check_key(ResultRows *result, Relation stored, Relation published, int operations,
		  const Options *options)
{
	const char *name = qualified_table_name(RelationGetRelid(stored));
	const char *item = psprintf("key of %s", name);
	const char *make_full = psprintf("ALTER TABLE %s REPLICA IDENTITY FULL", name);
	List *key = table_record_key(stored, published, options).columns;

	if (!RelationIsPermanent(stored) || stored->rd_rel->relkind != RELKIND_RELATION)
		check_add(result, item, false, "its changes are not in the WAL",
				  "Make it an ordinary, logged table.");
	else if ((operations & OPERATIONS_NEEDING_IDENTITY) && !table_has_replica_identity(stored))
		check_add(result, item, false, "it has no replica identity",
				  psprintf("Add a primary key, or run %s.", make_full));
	else if ((operations & OPERATION_UPDATE) && table_key_is_deferrable(published))
		check_add(result, item, true, psprintf("%s, and is deferrable", describe_key(key)),
				  DEFERRABLE_KEY_RISK);
	else if (key == NIL)
		check_add(result, item, true, describe_key(key),
				  "Without a key, records keep their order only in a topic with one partition.");
	else if ((operations & OPERATION_UPDATE) && OidIsValid(stored->rd_rel->reltoastrelid) &&
			 stored->rd_rel->relreplident != REPLICA_IDENTITY_FULL)
		check_add(
			result, item, true, describe_key(key),
			psprintf("Updates carry a placeholder for large values that they do not change. To "
					 "have the values, run %s.",
					 make_full));
	else
		check_add(result, item, true, describe_key(key), NULL);
}

typedef struct OutboxTable
{
	Relation table;
	const Options *options;
} OutboxTable;

static void
require_usable_outbox(void *argument)
{
	const OutboxTable *outbox = argument;
	Oid relid = RelationGetRelid(outbox->table);

	outbox_check_columns(outbox_create(RelationGetDescr(outbox->table),
									   psprintf("table %s", qualified_table_name(relid)),
									   InvalidOid, outbox->options));
	(void) retention_age_column(relid, outbox->options);
}

/* DDL may have changed the table since cdc_add_outbox() checked it. */
static void
check_outbox(ResultRows *result, Relation table, const Options *options)
{
	const char *item = psprintf("outbox %s", qualified_table_name(RelationGetRelid(table)));
	ErrorData *error = subtransaction_catch(require_usable_outbox, &(OutboxTable){table, options});

	if (error == NULL)
		check_add(result, item, true, "its columns suit the options", NULL);
	else if (ERRCODE_TO_CATEGORY(error->sqlerrcode) ==
			 ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION)
		check_add(result, item, false, error->message, error->hint);
	else
		ReThrowError(error);
}

static List *
add_topic(List *topics, Oid table, const Options *options)
{
	Topic *topic = palloc(sizeof(Topic));

	*topic = table_topic(table, options).topic;
	return lappend(topics, topic);
}

/* Keeps the first of each name. */
static List *
distinct_topics(List *topics)
{
	HASHCTL layout = {.keysize = TOPIC_NAME_MAX + 1,
					  .entrysize = TOPIC_NAME_MAX + 1,
					  .hcxt = CurrentMemoryContext};
	HTAB *seen =
		hash_create("outbox_cdc topics", 64, &layout, HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	List *distinct = NIL;
	ListCell *cell;

	foreach (cell, topics)
	{
		bool found;

		(void) hash_search(seen, ((Topic *) lfirst(cell))->name, HASH_ENTER, &found);
		if (!found)
			distinct = lappend(distinct, lfirst(cell));
	}
	hash_destroy(seen);
	return distinct;
}

static List *
add_topics(ResultRows *result, const Capture *capture, TopicClaims *claims, List *topics, Oid table,
		   const Options *options)
{
	Oid other = topic_claims_add(claims, table);

	if (OidIsValid(other))
		check_add(result, psprintf("topic of %s", qualified_table_name(table)), false,
				  topic_collision_message(capture, table, other), TOPIC_COLLISION_HINT);
	for (; options != NULL; options = options_for_shared_topic(options))
		topics = add_topic(topics, table, options);
	return topics;
}

/* Returns the list of topics, with the table's in it. */
static List *
check_table(ResultRows *result, const Capture *capture, const TableSelection *selection, Oid relid,
			TopicClaims *claims, List *topics)
{
	List *ancestors = table_ancestors(relid);
	Coverage coverage = publication_coverage(selection, relid, ancestors);
	Oid published_as = capture->options->publish_via_partition_root ? coverage.topmost : relid;
	const Options *options = capture_table_options(capture, coverage.topmost);
	bool is_outbox = capture_is_outbox(capture, coverage.topmost);
	Relation stored;
	Relation published;

	if (!OidIsValid(coverage.topmost))
		return topics;
	stored = table_open_without_waiting(relid);
	published = stored ? table_open_without_waiting(published_as) : NULL;
	if (published != NULL && is_outbox)
		check_outbox(result, stored, options);
	else if (published != NULL)
		check_key(result, stored, published,
				  capture_operations(capture, selection, coverage.topmost), options);
	else if (get_rel_name(relid) != NULL)
		check_add_undecided(
			result, psprintf("%s %s", is_outbox ? "outbox" : "key of", qualified_table_name(relid)),
			"another transaction has the table to itself, or is waiting for that",
			"Check again once it has ended. pg_locks shows which it is.");
	if (!is_outbox && get_rel_name(relid) != NULL)
		topics = add_topics(result, capture, claims, topics, published_as, options);
	if (published != NULL)
		relation_close(published, AccessShareLock);
	if (stored != NULL)
		relation_close(stored, AccessShareLock);
	return topics;
}

/* Returns the topics that the tables go to. */
static List *
check_tables(ResultRows *result, const Capture *capture)
{
	const TableSelection *selection = capture_selection(capture);
	TopicClaims *claims = topic_claims_create(capture);
	const char *item = psprintf("publication %s", quote_identifier(capture->publication_name));
	List *topics = NIL;
	List *tables;
	ListCell *cell;

	if (selection == NULL)
	{
		check_add(result, item, false, "it does not exist",
				  "Create it again, then call cdc_resume().");
		return NIL;
	}

	/* An unlogged or foreign partition is listed too: its root is captured, but it is not. */
	tables = catalog_run("SELECT oid FROM pg_class"
						 " WHERE oid >= $1::oid AND relnamespace <> $2::regnamespace"
						 "   AND (relkind = 'r' AND relpersistence = 'p'"
						 "        OR relkind IN ('r', 'f') AND relispartition)"
						 " ORDER BY oid::regclass::text",
						 psprintf("%d", FirstNormalObjectId), CATALOG_SCHEMA);
	foreach (cell, tables)
		topics = check_table(result, capture, selection, atooid(((char **) lfirst(cell))[0]),
							 claims, topics);
	topics = distinct_topics(topics);
	check_add(result, item, true,
			  psprintf("row changes go to %d topic%s", list_length(topics),
					   list_length(topics) == 1 ? "" : "s"),
			  topics || capture->table_options || capture->options->outbox.emit
				  ? NULL
				  : "Add tables with cdc_add_table().");
	return topics;
}

Datum
cdc_check(PG_FUNCTION_ARGS)
{
	ResultRows *result = result_begin(fcinfo);
	const Pipeline *pipeline;
	const Capture *capture;

	shared_require_preload();
	require_no_null_arguments(fcinfo);
	pipeline = pipeline_get(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	capture = capture_for_pipeline(pipeline);

	check_status(result, pipeline);
	check_server(result, pipeline);
	check_failover(result, pipeline, capture->options);
	check_kafka(result, pipeline, capture->options, check_tables(result, capture));
	return (Datum) 0;
}
