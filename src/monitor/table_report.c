/*
 * table_report.c
 *		Gathers what is known of each captured table: its topic, key and options, its drift, its
 *		jobs and its latest comparison.
 *
 * A pipeline may have thousands of tables. So each of our own tables is read once, and memory is
 * reset after each report.
 */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/expired_partitions.h"
#include "catalog/query.h"
#include "catalog/snapshot_queue.h"
#include "common/transaction.h"
#include "control/drift.h"
#include "monitor/table_report.h"
#include "options/name_list.h"
#include "plugin/table_key.h"

#define MOST_REASONS_SHOWN 10

const char *const sync_state_names[] = {
	[SYNC_IN_SYNC] = "in_sync",		  [SYNC_OUTBOX] = "outbox",
	[SYNC_VERIFYING] = "verifying",	  [SYNC_SNAPSHOTTING] = "snapshotting",
	[SYNC_INCOMPLETE] = "incomplete", [SYNC_STALE] = "stale",
	[SYNC_REPAIRING] = "repairing",	  [SYNC_DRY_RUN] = "dry_run",
};

/* What the catalog has on one table. */
typedef struct Facts
{
	Oid table; /* hash key */
	List *drifts;
	List *jobs; /* in the order of their requests */
	const StoredVerification *verification;
	bool has_expired_partitions;
} Facts;

typedef struct Survey
{
	const Pipeline *pipeline;
	const Capture *capture;
	const TableSelection *selection;
	List *settings;		  /* the pipeline's */
	Jsonb *usual_options; /* of a table that has none of its own */
	HTAB *facts;
} Survey;

static Facts *
facts_of(const Survey *survey, Oid table)
{
	bool found;
	Facts *facts = hash_search(survey->facts, &table, HASH_ENTER, &found);

	if (!found)
		*facts = (Facts){table};
	return facts;
}

/* A job of a partition counts for the table under whose name it is published. */
static void
gather_jobs(const Survey *survey)
{
	List *jobs = snapshot_job_list(survey->pipeline);
	ListCell *cell;

	foreach (cell, jobs)
	{
		const SnapshotJob *job = lfirst(cell);
		Oid table = job->table;
		Facts *facts;

		if (survey->capture->options->publish_via_partition_root && get_rel_name(table) != NULL)
			table = publication_topmost(survey->selection, table);
		facts = facts_of(survey, table);
		facts->jobs = lappend(facts->jobs, lfirst(cell));
	}
}

static void
gather_facts(Survey *survey)
{
	HASHCTL control = {
		.keysize = sizeof(Oid), .entrysize = sizeof(Facts), .hcxt = CurrentMemoryContext};
	List *drifts = drift_assess(survey->pipeline, InvalidOid);
	List *verifications = verification_list(survey->pipeline);
	List *with_expired = expired_partitions_tables(survey->pipeline, NIL);
	ListCell *cell;

	survey->facts =
		hash_create("outbox_cdc tables", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	foreach (cell, drifts)
	{
		Facts *facts = facts_of(survey, ((const AssessedDrift *) lfirst(cell))->published_as);

		if (((const AssessedDrift *) lfirst(cell))->outlook != OUTLOOK_OBSOLETE)
			facts->drifts = lappend(facts->drifts, lfirst(cell));
	}
	foreach (cell, verifications)
		facts_of(survey, ((const StoredVerification *) lfirst(cell))->table)->verification =
			lfirst(cell);
	foreach (cell, with_expired)
		facts_of(survey, lfirst_oid(cell))->has_expired_partitions = true;
	gather_jobs(survey);
}

static Jsonb *
effective_options(const Survey *survey, List *own_settings, const Options *options)
{
	const char *action = option_find("drift.action")->choices[options_drift_action(options)];
	List *settings = options_effective_for_table(survey->settings, own_settings);
	StringInfoData json;
	ListCell *cell;

	initStringInfo(&json);
	appendStringInfoChar(&json, '{');
	foreach (cell, settings)
	{
		escape_json(&json, ((const Setting *) lfirst(cell))->name);
		appendStringInfoChar(&json, ':');
		escape_json(&json, ((const Setting *) lfirst(cell))->value);
		appendStringInfoChar(&json, ',');
	}

	/* Of two equal keys the last counts, so this replaces "auto". */
	appendStringInfo(&json, "\"drift.action\":\"%s\"}", action);
	return jsonb_from_text(json.data);
}

typedef struct TopicSearch
{
	TableReport *report;
	const Options *options;
} TopicSearch;

/* Raises an error if a rename has given the table a topic that it cannot have. */
static void
find_topic(void *argument)
{
	const TopicSearch *search = argument;

	search->report->topic = table_topic(search->report->table, search->options).topic.name;
}

/* The columns that are in the key of any partition. Those that are locked are passed over. */
static List *
key_columns_of_leaves(Relation root, const Options *options)
{
	List *leaves = table_leaves(RelationGetRelid(root));
	List *names = NIL;
	ListCell *cell;
	ListCell *column;

	foreach (cell, leaves)
	{
		Relation leaf = table_open_without_waiting(lfirst_oid(cell));
		List *key;

		if (leaf == NULL)
			continue;
		key = table_record_key(leaf, root, options).columns;
		foreach (column, key)
			if (index_of_name(names, lfirst(column)) < 0)
				names = lappend(names, pstrdup(lfirst(column)));
		relation_close(leaf, AccessShareLock);
	}
	return names;
}

static void
find_topic_and_key(TableReport *report, const Options *options)
{
	ErrorData *error = subtransaction_catch(find_topic, &(TopicSearch){report, options});
	Relation relation;

	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	if ((relation = table_open_without_waiting(report->table)) == NULL)
		return;
	report->key_is_known = true;
	report->key_columns = table_record_key(relation, relation, options).columns;
	if (report->key_columns == NIL && table_has_record_keys(relation, relation, options))
	{
		report->key_columns = key_columns_of_leaves(relation, options);
		report->key_is_known = report->key_columns != NIL;
	}
	relation_close(relation, AccessShareLock);
}

static void
describe_drift(TableReport *report, List *drifts)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach (cell, drifts)
	{
		const AssessedDrift *drift = lfirst(cell);

		if (report->stale_since == 0 || drift->problem->since < report->stale_since)
			report->stale_since = drift->problem->since;
		if (foreach_current_index(cell) >= MOST_REASONS_SHOWN)
			continue;
		appendStringInfo(&text, "%s%s: %s", text.len > 0 ? "; " : "", drift->problem->reason,
						 drift->problem->detail);
		if (drift->obstacle != NULL)
			appendStringInfo(&text, " (%s)", drift->obstacle);
	}
	if (list_length(drifts) > MOST_REASONS_SHOWN)
		appendStringInfo(&text, "; and %d more, which cdc_problems() lists",
						 list_length(drifts) - MOST_REASONS_SHOWN);
	report->stale_reason = drifts != NIL ? text.data : NULL;
}

/* Whether a later job has sent, is to send or has found the rows that a snapshot has left. */
static bool
is_made_up_for(const SnapshotJob *job, List *jobs, const StoredVerification *verification)
{
	ListCell *cell;

	if (snapshot_job_is_finished(job) && verification != NULL &&
		verification->at > job->finished_at && verification->found.missing == 0)
		return true;
	foreach (cell, jobs)
	{
		const SnapshotJob *other = lfirst(cell);

		if (other->id > job->id && other->task != TASK_COMPARE && other->condition == NULL &&
			(other->state == JOB_DONE || other->state == JOB_PENDING) &&
			(other->table == job->table ||
			 list_member_oid(table_ancestors(job->table), other->table)))
			return true;
	}
	return false;
}

static SyncState
state_by_job(const SnapshotJob *job, List *jobs, const Facts *facts)
{
	if (job->state != JOB_PENDING)
		return job->state != JOB_DONE && (job->cause == CAUSE_START || job->cause == CAUSE_ADDED) &&
					   !is_made_up_for(job, jobs, facts->verification)
				   ? SYNC_INCOMPLETE
				   : SYNC_IN_SYNC;
	if (job->cause == CAUSE_REPAIR || (job->task == TASK_MEND && facts->drifts != NIL))
		return SYNC_REPAIRING;
	return job->task == TASK_SEND ? SYNC_SNAPSHOTTING : SYNC_VERIFYING;
}

static void
add_limit(TableReport *report, bool applies, const char *limit)
{
	if (applies)
		report->limits = lappend(report->limits, unconstify(char *, limit));
}

/* Says in which ways the topic may differ from the table although that is not stale. */
static void
find_limits(const Survey *survey, TableReport *report, Oid topmost)
{
	Verification found = report->verification ? report->verification->found : (Verification){0};
	int needed = OPERATION_INSERT | OPERATION_UPDATE | OPERATION_DELETE;

	add_limit(report, report->key_is_known && report->key_columns == NIL, "no_key");
	add_limit(report, !snapshot_queue_is_wanted(survey->capture, topmost), "no_data");
	add_limit(report,
			  (capture_operations(survey->capture, survey->selection, topmost) & needed) != needed,
			  "skipped_operations");
	add_limit(report, report->expired_partitions != NIL, "expired_partitions");
	add_limit(report, found.lacks_old_records, "retention");
	add_limit(report, found.kept > 0, "kept_keys");
	add_limit(report, found.foreign > 0, "foreign_keys");
}

static TableReport
report_table(const Survey *survey, const PublishedRelation *published)
{
	const TableOptions *own = capture_find_table(survey->capture, published->topmost);
	const Options *options = capture_table_options(survey->capture, published->topmost);
	const Facts *facts = facts_of(survey, published->table);
	List *jobs = list_copy(facts->jobs);
	List *ancestors = table_ancestors_under(survey->capture->options, published->table);
	TableReport report = {published->table, .verification = facts->verification};
	ListCell *cell;

	report.options = own ? effective_options(survey, settings_from_jsonb(own->settings), options)
						 : survey->usual_options;
	describe_drift(&report, facts->drifts);
	if (own != NULL && own->is_outbox)
		report.state = SYNC_OUTBOX;
	else
	{
		List *expired = facts->has_expired_partitions
							? expired_partitions_list(survey->pipeline, published->table)
							: NIL;

		foreach (cell, expired)
			if (((const ExpiredPartition *) lfirst(cell))->name != NULL)
				report.expired_partitions =
					lappend(report.expired_partitions,
							unconstify(char *, ((const ExpiredPartition *) lfirst(cell))->name));
		find_topic_and_key(&report, options);
		find_limits(survey, &report, published->topmost);
	}

	if (facts->drifts != NIL)
		report.state = SYNC_STALE;
	foreach (cell, ancestors)
		jobs = list_concat(jobs, facts_of(survey, lfirst_oid(cell))->jobs);
	foreach (cell, jobs)
	{
		SyncState state = state_by_job(lfirst(cell), jobs, facts);

		report.state = Max(report.state, state);
	}
	if (survey->pipeline->is_dry || OidIsValid(survey->pipeline->dry_run_in))
		report.state = SYNC_DRY_RUN;
	return report;
}

void
table_report_each(const Pipeline *pipeline, TableReportCallback callback, void *argument)
{
	Survey survey = {pipeline};
	MemoryContext scratch;
	MemoryContext previous;
	List *tables;
	ListCell *cell;

	if (pipeline->goal == GOAL_DROPPED ||
		(survey.capture = capture_if_valid(pipeline, InvalidOid)) == NULL ||
		(survey.selection = capture_selection(survey.capture)) == NULL)
		return;
	survey.settings = settings_from_jsonb(pipeline->settings);
	survey.usual_options = effective_options(&survey, NIL, survey.capture->options);
	gather_facts(&survey);
	tables = capture_published_tables(survey.capture, survey.selection);

	scratch = AllocSetContextCreate(CurrentMemoryContext, "cdc_tables", ALLOCSET_DEFAULT_SIZES);
	previous = MemoryContextSwitchTo(scratch);
	foreach (cell, tables)
	{
		TableReport report = report_table(&survey, lfirst(cell));

		CHECK_FOR_INTERRUPTS();
		if (get_rel_name(report.table) != NULL)
			callback(pipeline, &report, argument);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(scratch);
}
