/*
 * check.c
 *		Checks everything that a pipeline depends on: the server's settings, its standbys, the
 *		captured tables, and Kafka.
 *
 * Unlike a report, a check does whatever it takes to find out: it opens the tables, and asks the
 * brokers through a publisher of its own. It changes nothing, and it does not wait for a lock on a
 * table.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"

#include "catalog/capture.h"
#include "catalog/query.h"
#include "common/transaction.h"
#include "kafka_client/kafka_probe.h"
#include "monitor/capacity.h"
#include "monitor/check.h"
#include "monitor/durability.h"
#include "monitor/failover.h"
#include "monitor/refused_writes.h"
#include "monitor/report.h"
#include "outbox/cleanup/conditions.h"
#include "outbox/outbox.h"
#include "plugin/row_filter.h"
#include "plugin/table_key.h"
#include "route/topic.h"
#include "shmem/process.h"
#include "shmem/retention.h"
#include "shmem/shared.h"
#include "shmem/spool_limits.h"

#define ANSWER_TIMEOUT_MS 10000

/*
 * The brokers refuse a user with no ACLs as a producer, and that fails whichever question is open
 * at the time. So the hint for any unanswered question mentions the ACLs.
 */
#define BROKERS_HINT "Check the brokers, the network, the kafka.* options and the user's ACLs."

typedef struct OutboxTable
{
	Relation table;
	const Options *options;
} OutboxTable;

typedef struct FilteredTable
{
	const Capture *capture;
	Relation table;
	Coverage coverage;
	const RowFilter *filter;
} FilteredTable;

/* What ask_brokers() is given. */
typedef struct Questions
{
	List **results;
	const Options *options;
	List *topics;
} Questions;

/* Appends a result. The detail is copied, because it may be in a buffer that is used again. */
static void
check_add(List **results, const char *item, bool ok, const char *detail, const char *hint)
{
	CheckResult *result = palloc(sizeof(CheckResult));

	*result = (CheckResult){item, true, ok, pstrdup(detail), hint};
	*results = lappend(*results, result);
}

static void
check_add_unknown(List **results, const char *item, const char *detail, const char *hint)
{
	check_add(results, item, false, detail, hint);
	((CheckResult *) llast(*results))->is_known = false;
}

static void
add_readiness(List **results, const char *item, Readiness readiness)
{
	if (readiness.safety == UNCERTAIN)
		check_add_unknown(results, item, readiness.detail, readiness.hint);
	else
		check_add(results, item, readiness.safety == SAFE, readiness.detail, readiness.hint);
}

static void
check_status(List **results, const Pipeline *pipeline)
{
	const Report *report = report_for(pipeline);
	const HealthProblem *gravest = &report->problems.gravest;
	const char *state = report_state_names[report->state];

	check_add(results, "status", gravest->health == HEALTH_OK,
			  gravest->reason ? psprintf("%s, %s: %s", state, gravest->reason,
										 health_summary(&report->problems))
							  : state,
			  gravest->hint);

	/* A dry run is no fault, so a script in CI can look for rows that are not ok. */
	if (report->state == PIPELINE_DRY_RUN && list_length(report->problems.all) == 1)
		((CheckResult *) llast(*results))->is_known = false;
}

/* The server must have one background worker beyond the demand, for reading snapshots. */
static void
check_capacity(List **results)
{
	Demand demand = capacity_demand();
	bool workers_ok = demand.workers + 1 <= max_worker_processes;
	bool slots_ok = demand.slots <= max_replication_slots;

	check_add(results, "max_worker_processes", workers_ok,
			  psprintf("%d of %d are needed: 1 launcher, %d for databases, %d for pipelines, 1 to "
					   "read snapshots and %d for others; parallel queries share the rest",
					   demand.workers + 1, max_worker_processes, demand.databases, demand.pipelines,
					   demand.workers - 1 - demand.databases - demand.pipelines),
			  workers_ok ? NULL : NO_FREE_WORKER_HINT);
	check_add(results, "max_replication_slots", slots_ok,
			  psprintf("%d of %d are needed", demand.slots, max_replication_slots),
			  slots_ok ? NULL : NO_FREE_SLOT_HINT);
}

static void
check_spool(List **results, const Pipeline *pipeline)
{
	const WalLimits *limits = &pipeline->wal;
	const Spool *spool = spool_find(pipeline);
	int64 after_size = spool_after_size(limits);
	int64 room = spool_room(limits, spool ? spool->bytes : 0);
	int64 server_limit = (int64) max_slot_wal_keep_size_mb * 1024 * 1024;
	bool is_auto = limits->spool_after_size == AUTO_SIZE;
	Volume disk = disk_measure().wal;
	const char *earlier_limit = NULL;

	if (limits->limit_size != NO_SIZE && after_size >= limits->limit_size)
		earlier_limit = "wal.limit.size";
	else if (server_limit > 0 && after_size >= server_limit)
		earlier_limit = "max_slot_wal_keep_size";
	else if (!is_auto && disk.is_known && after_size >= disk.room - disk.reserve)
		earlier_limit = "the end of the disk";

	if (after_size == NO_SIZE)
		check_add(results, "spool", true, "off, so the slot retains all WAL during an outage",
				  NULL);
	else if (earlier_limit != NULL)
		check_add(results, "spool", is_auto,
				  psprintf("the slot would reach %s before it retains spool.after.size, %s",
						   earlier_limit, pretty_size(after_size)),
				  is_auto ? "Raise that limit to give the spool a chance."
						  : "Set spool.after.size well below that, or to auto.");
	else if (room == 0)
		check_add(results, "spool", false, "it has no room, so an outage would retain all WAL",
				  spool_full_hint(pipeline->name, limits, spool ? spool->bytes : 0));
	else
		check_add(results, "spool", true,
				  psprintf("begins when the slot retains %s, and has room for %s more before the "
						   "limits on WAL apply",
						   pretty_size(after_size), pretty_size(room)),
				  NULL);
}

/* Says what would stop the slot from filling the disk, and fails if nothing would. */
static void
check_wal_limits(List **results, const WalLimits *limits)
{
	int64 server_limit = (int64) max_slot_wal_keep_size_mb * 1024 * 1024;
	bool guarded = limits->limit_size != NO_SIZE && limits->action != LIMIT_WARN;
	const char *item = "max_slot_wal_keep_size";
	Volume disk = disk_measure().wal;

	if (server_limit < 0 && guarded)
		check_add(results, item, true, "unlimited, but wal.limit.size limits the slot", NULL);
	else if (server_limit < 0 && disk.is_known &&
			 pg_atomic_read_u32(&shared->disk.guard_is_off) == 0)
		check_add(results, item, true,
				  psprintf("unlimited, so the disk guard limits the slot: after %s more, every "
						   "database refuses writes",
						   pretty_size(Max(disk.room - disk.reserve, 0))),
				  "To give up the stream rather than the writes, set wal.limit.size with "
				  "wal.limit.action = release_slot.");
	else if (server_limit < 0)
		check_add(results, item, false,
				  psprintf("unlimited, and %s, so the slot can fill the disk and stop the server",
						   disk.is_known ? "outbox_cdc.disk_guard is off"
										 : "the file system does not tell its free space"),
				  "Turn outbox_cdc.disk_guard on, or set wal.limit.size with a wal.limit.action.");
	else if (guarded && limits->action == LIMIT_READ_ONLY && limits->limit_size >= server_limit)
		check_add(results, item, false,
				  psprintf("%s, so the slot would be invalidated before writes are refused",
						   pretty_size(server_limit)),
				  "Set wal.limit.size well below it.");
	else
		check_add(results, item, true,
				  psprintf("%s, past which the slot is invalidated", pretty_size(server_limit)),
				  NULL);
}

/* Checks the settings that only some releases of PostgreSQL have. */
static void
check_newer_settings(List **results)
{
	const char *plugins = GetConfigOption("output_plugin_libraries", true, false);
	const char *idle_timeout = GetConfigOption("idle_replication_slot_timeout", true, false);

	if (plugins != NULL && strstr(plugins, PLUGIN_NAME) == NULL)
		check_add(results, "output_plugin_libraries", true,
				  "lacks outbox_cdc, which workers do not mind",
				  psprintf("SQL's slot functions, pg_recvlogical and pg_upgrade need: ALTER SYSTEM "
						   "SET output_plugin_libraries = %s%s" PLUGIN_NAME ".",
						   plugins, plugins[0] ? ", " : ""));
	else if (plugins != NULL)
		check_add(results, "output_plugin_libraries", true, "lists outbox_cdc", NULL);

	if (idle_timeout != NULL && strcmp(idle_timeout, "0") != 0)
		check_add(results, "idle_replication_slot_timeout", true, psprintf("%s s", idle_timeout),
				  "A pipeline that is paused or failed for that long loses its slot.");
}

static void
check_server(List **results, const Pipeline *pipeline)
{
	bool logical = wal_level >= WAL_LEVEL_LOGICAL;

	check_add(results, "wal_level", logical, GetConfigOption("wal_level", false, false),
			  logical ? NULL : WAL_LEVEL_HINT);
	check_capacity(results);
	check_wal_limits(results, &pipeline->wal);
	check_spool(results, pipeline);
	check_newer_settings(results);
}

static char *
describe_key(RecordKey key)
{
	List *columns = key.columns;
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	appendStringInfoString(&text, columns ? "the key is " : "records have no key");
	foreach (cell, columns)
		appendStringInfo(&text, "%s%s", foreach_current_index(cell) > 0 ? ", " : "",
						 quote_identifier(lfirst(cell)));
	if (key.leaf != NULL)
		appendStringInfoString(&text, " and the name of this table");
	return text.data;
}

/* "stored" holds the rows. "published" is the same table, or the root that it is published as. */
static void
check_key(List **results, Relation stored, Relation published, int operations,
		  const Options *options)
{
	const char *name = qualified_table_name(RelationGetRelid(stored));
	const char *item = psprintf("key of %s", name);
	RecordKey key = table_record_key(stored, published, options);

	if (!RelationIsPermanent(stored) || stored->rd_rel->relkind != RELKIND_RELATION)
		check_add(results, item, false, "its changes are not in the WAL",
				  "Make it an ordinary, logged table.");
	else if ((operations & OPERATIONS_NEEDING_IDENTITY) && !table_has_replica_identity(stored))
		check_add(results, item, false, "it has no replica identity",
				  table_identity_hint(stored, key));
	else if ((operations & OPERATIONS_NEEDING_IDENTITY) && key.is_unlogged)
		check_add(results, item, false,
				  psprintf("%s, which its replica identity does not cover", describe_key(key)),
				  table_identity_hint(stored, key));
	else if ((operations & OPERATION_UPDATE) && !options->key_follows_identity &&
			 table_natural_key(stored, published).is_deferrable)
		check_add(results, item, true, psprintf("%s, and is deferrable", describe_key(key)),
				  DEFERRABLE_KEY_RISK);
	else if (key.leaf != NULL && !key.is_unique)
		check_add(results, item, true, describe_key(key),
				  "Nothing keeps two of its rows from having the same key. Give it a primary key.");
	else if (key.columns == NIL)
		check_add(results, item, true, describe_key(key),
				  "Without a key, records keep their order only in a topic with one partition.");
	else if ((operations & OPERATION_UPDATE) && OidIsValid(stored->rd_rel->reltoastrelid) &&
			 stored->rd_rel->relreplident != REPLICA_IDENTITY_FULL && !options->fetch_toast)
		check_add(results, item, true, describe_key(key),
				  "Updates carry a placeholder for large values that they do not change. To have "
				  "the values, set unavailable.value.fetch to true.");
	else
		check_add(results, item, true, describe_key(key), NULL);
}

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

/* Repeats the checks of cdc_add_outbox(), because DDL may have changed the table since. */
static void
check_outbox(List **results, Relation table, const Options *options)
{
	const char *item = psprintf("outbox %s", qualified_table_name(RelationGetRelid(table)));
	ErrorData *error = subtransaction_catch(require_usable_outbox, &(OutboxTable){table, options});

	if (error == NULL)
		check_add(results, item, true, "its columns suit the options", NULL);
	else if (ERRCODE_TO_CATEGORY(error->sqlerrcode) ==
			 ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION)
		check_add(results, item, false, error->message, error->hint);
	else
		ReThrowError(error);
}

static void
create_row_filter(void *argument)
{
	FilteredTable *filtered = argument;

	filtered->filter = row_filter_create(filtered->capture, filtered->table, filtered->coverage,
										 InvalidXLogRecPtr);
}

/* DDL may have changed the table since it was given its row.filter. */
static void
check_row_filter(List **results, const TableSelection *selection, FilteredTable filtered)
{
	Oid relid = RelationGetRelid(filtered.table);
	const char *text = capture_row_filter_text(filtered.capture, selection, relid);
	const char *name = qualified_table_name(relid);
	const char *item = psprintf("row filter of %s", name);
	ErrorData *error;

	if (text == NULL)
		return;
	if ((error = subtransaction_catch(create_row_filter, &filtered)) != NULL &&
		error_is_passing(error))
		ReThrowError(error);
	if (error != NULL)
		check_add(results, item, false, error->message, error->hint);
	else if (row_filter_shows_keys(filtered.filter, capture_operations(filtered.capture, selection,
																	   filtered.coverage.topmost)))
		check_add(results, item, true, text,
				  psprintf(FILTER_SHOWS_KEYS
						   " To avoid that, run ALTER TABLE %s REPLICA IDENTITY FULL.",
						   name));
	else
		check_add(results, item, true, text, NULL);
}

static void
check_writes(List **results, const Capture *capture)
{
	List *refusals = refused_writes_find(capture);
	ListCell *cell;

	foreach (cell, refusals)
	{
		const HealthProblem *refusal = lfirst(cell);

		check_add(results, psprintf("writes to %s", refusal->table_name), false, refusal->detail,
				  refusal->hint);
	}
}

static List *
add_topic(List *topics, Oid table, const Options *options)
{
	Topic *topic = palloc(sizeof(Topic));

	*topic = table_topic(table, options).topic;
	return lappend(topics, topic);
}

/* Returns the first Topic of each name, in their order. */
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

/* Appends the table's own topic and its shared ones, and reports a collision with another table. */
static List *
add_topics(List **results, const Capture *capture, TopicClaims *claims, List *topics, Oid table,
		   const Options *options)
{
	Oid other = topic_claims_add(claims, table);

	if (OidIsValid(other))
		check_add(results, psprintf("topic of %s", qualified_table_name(table)), false,
				  topic_collision_message(capture, table, other), TOPIC_COLLISION_HINT);
	for (; options != NULL; options = options_for_shared_topic(options))
		topics = add_topic(topics, table, options);
	return topics;
}

/* Checks one table or partition, if it is captured. Returns "topics" with the table's appended. */
static List *
check_table(List **results, const Capture *capture, const TableSelection *selection, Oid relid,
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
		check_outbox(results, stored, options);
	else if (published != NULL)
		check_key(results, stored, published,
				  capture_operations(capture, selection, coverage.topmost), options);
	else if (get_rel_name(relid) != NULL)
		check_add_unknown(
			results,
			psprintf("%s %s", is_outbox ? "outbox" : "key of", qualified_table_name(relid)),
			"another transaction has the table to itself, or is waiting for that",
			"Check again once it has ended. pg_locks shows which it is.");
	if (published != NULL)
		check_row_filter(results, selection, (FilteredTable){capture, stored, coverage});
	if (!is_outbox && get_rel_name(relid) != NULL)
		topics = add_topics(results, capture, claims, topics, published_as, options);
	if (published != NULL)
		relation_close(published, AccessShareLock);
	if (stored != NULL)
		relation_close(stored, AccessShareLock);
	return topics;
}

/* Checks the publication and every table in it. Returns the topics that the tables go to. */
static List *
check_tables(List **results, const Capture *capture)
{
	const TableSelection *selection = capture_selection(capture);
	TopicClaims *claims = topic_claims_create(capture);
	const char *item = psprintf("publication %s", quote_identifier(capture->publication_name));
	List *topics = NIL;
	List *tables;
	ListCell *cell;

	if (selection == NULL)
	{
		check_add(results, item, false, "it does not exist",
				  "Create it again, then call cdc_resume().");
		return NIL;
	}

	/*
	 * Unlogged and foreign partitions and children are listed too. Their root may be captured, and
	 * then the user should learn that they are not.
	 */
	tables = catalog_run("SELECT oid FROM pg_class"
						 " WHERE oid >= $1::oid AND relnamespace <> $2::regnamespace"
						 "   AND (relkind = 'r' AND relpersistence = 'p'"
						 "        OR relkind IN ('r', 'f') AND relpersistence <> 't'"
						 "           AND oid IN (SELECT inhrelid FROM pg_inherits))"
						 " ORDER BY oid::regclass::text",
						 psprintf("%d", FirstNormalObjectId), CATALOG_SCHEMA);
	foreach (cell, tables)
		topics = check_table(results, capture, selection, row_get_oid(lfirst(cell), "oid"), claims,
							 topics);
	check_writes(results, capture);
	topics = distinct_topics(topics);
	check_add(results, item, true,
			  psprintf("row changes go to %d topic%s", list_length(topics),
					   list_length(topics) == 1 ? "" : "s"),
			  topics || capture->table_options || capture->options->outbox.emit
				  ? NULL
				  : "Add tables with cdc_add_table().");
	return topics;
}

/*
 * Adds the topic to the list of ProbedTopic. Returns whether the brokers still answer, so that it
 * is worth asking about another.
 */
static bool
check_topic(List **results, List **probed, const Topic *topic, bool holds_offsets)
{
	const char *name = holds_offsets ? topic->name : publisher_add_shadow_prefix(topic->name);
	const char *item = psprintf("%stopic %s", holds_offsets ? "offset " : "", name);
	ProbedTopic *found = palloc(sizeof(ProbedTopic));
	const char *hint =
		holds_offsets
			? "It must have cleanup.policy=compact, and the pipeline must "
			  "be allowed to describe, read and write it."
			: "Check the topic's ACLs, topic.partitions, topic.replicas and topic.creation.*.";

	publisher_request_topic_check(topic, holds_offsets);
	if (!kafka_probe_await(ANSWER_TIMEOUT_MS))
	{
		check_add(results, item, false, kafka_probe_failure(), BROKERS_HINT);
		return false;
	}
	check_add(results, item, publisher->probe_result.usable, publisher->probe_detail,
			  publisher->probe_result.usable ? NULL : hint);
	*found = (ProbedTopic){name, publisher->probe_result.durability};
	*probed = lappend(*probed, found);
	return publisher->health == KAFKA_REACHABLE;
}

/* Returns whether the publisher is still running, so that it can be asked about the registry. */
static bool
check_transactions(List **results)
{
	publisher_request(FRAME_PROBE_TRANSACTIONS, BYTES_NULL);
	if (kafka_probe_await(ANSWER_TIMEOUT_MS))
	{
		check_add(results, "transactions", true, publisher->probe_detail, NULL);
		return true;
	}
	check_add(results, "transactions", false, kafka_probe_failure(),
			  "Check the brokers' transaction.* settings, and that the pipeline may write the "
			  "transactional ids that start with offset.topic.");
	return false;
}

/* This must be the last question, because the publisher may never get past it. */
static void
check_registry(List **results)
{
	const char *hint = "Check the registry, the network, and the options and files for it.";

	publisher_request(FRAME_PROBE_REGISTRY, BYTES_NULL);
	if (!kafka_probe_await(ANSWER_TIMEOUT_MS))
		check_add(results, "schema registry", false, kafka_probe_failure(), hint);
	else
		check_add(results, "schema registry", publisher->probe_result.usable,
				  publisher->probe_detail, publisher->probe_result.usable ? NULL : hint);
}

static void
ask_brokers(void *argument)
{
	const Questions *questions = argument;
	List **results = questions->results;
	const Options *options = questions->options;
	Topic offsets = publisher_offset_topic();
	List *probed = NIL;
	ListCell *cell;

	if (!kafka_probe_await(ANSWER_TIMEOUT_MS) || publisher->health != KAFKA_REACHABLE)
	{
		check_add(results, "brokers", false, kafka_probe_failure(),
				  publisher->awaits_token ? TOKEN_HINT : BROKERS_HINT);
		return;
	}
	check_add(results, "brokers", true, "they answer", NULL);
	if (offsets.name != NULL && !check_topic(results, &probed, &offsets, true))
		return;
	foreach (cell, questions->topics)
		if (!check_topic(results, &probed, lfirst(cell), false))
			return;
	add_readiness(results, "durability", durability_judge(probed));
	if (options->delivery == DELIVERY_EXACTLY_ONCE && !check_transactions(results))
		return;
	if (options->registry.urls != NULL)
		check_registry(results);
}

/* Checks the files that hold credentials. Returns whether a publisher can be started. */
static bool
check_client(List **results, const KafkaConfig *client)
{
	const KafkaConfigIssue *issue = client->error;

	if (issue == NULL && client->warnings != NIL)
		issue = linitial(client->warnings);
	if (issue != NULL)
		check_add(results, "credentials", false, issue->message, issue->hint);
	else if (client->files != NIL)
		check_add(results, "credentials", true, "their files can be read", NULL);
	return client->error == NULL;
}

static void
check_kafka(List **results, const Pipeline *pipeline, const Options *options, List *topics)
{
	const KafkaConfig *client = kafka_config_load(options);

	if (check_client(results, client))
		kafka_probe_run(pipeline->name, pipeline->id, options, client, ask_brokers,
						&(Questions){results, options, topics});
}

List *
check_pipeline(const Pipeline *pipeline)
{
	const Capture *capture = capture_for_pipeline(pipeline);
	List *results = NIL;
	FailoverReport standbys;
	List *topics;

	check_status(&results, pipeline);
	if (pipeline->is_dry)
	{
		(void) check_tables(&results, capture);
		check_add_unknown(&results, "brokers", "they are not asked while outbox_cdc.dry_run is on",
						  NULL);
		return results;
	}
	check_server(&results, pipeline);
	standbys = failover_report(pipeline, capture->options);
	add_readiness(&results, "switchover", standbys.switchover);
	add_readiness(&results, "failover", standbys.failover);
	topics = check_tables(&results, capture);
	check_kafka(&results, pipeline, capture->options, topics);
	return results;
}
