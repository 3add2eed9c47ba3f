/*
 * drift.c
 *		Works out the outlook of drift from the options, the jobs and the table as it is now.
 *
 * Nothing here is stored, so a table that gains a key, or whose drift.action changes, is repaired
 * with no further event.
 */
#include "postgres.h"

#include "access/relation.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/oid_list.h"
#include "control/drift.h"
#include "plugin/table_key.h"

typedef struct Assessment
{
	const Pipeline *pipeline;
	List *drifts;
	const Capture *capture;
	const TableSelection *selection;

	/* The tables that have an unfinished job for all their rows, sorted. */
	List *with_pending_job;
	List *with_stopped_job;
} Assessment;

/* A comparison that only counts is waited for while it runs, as it may find nothing to mend. */
static void
find_jobs(Assessment *assessment)
{
	List *jobs = snapshot_job_list(assessment->pipeline);
	ListCell *cell;

	foreach (cell, jobs)
	{
		const SnapshotJob *job = lfirst(cell);

		if (job->condition != NULL || snapshot_job_is_finished(job))
			continue;
		if (job->state == JOB_PENDING)
			assessment->with_pending_job = lappend_oid(assessment->with_pending_job, job->table);
		else if (job->task != TASK_COMPARE)
			assessment->with_stopped_job = lappend_oid(assessment->with_stopped_job, job->table);
	}
	list_sort(assessment->with_pending_job, list_oid_cmp);
	list_sort(assessment->with_stopped_job, list_oid_cmp);
}

static bool
has_any(const List *sorted, const List *tables)
{
	ListCell *cell;

	if (sorted == NIL)
		return false;
	foreach (cell, tables)
		if (sorted_oids_have(sorted, lfirst_oid(cell)))
			return true;
	return false;
}

/*
 * A transaction can be decoded before its commit is visible, so a table that it has created or
 * renamed may seem not to be captured. It still holds its lock then.
 */
static bool
is_settled(Oid table)
{
	if (!ConditionalLockRelationOid(table, AccessShareLock))
		return false;
	UnlockRelationOid(table, AccessShareLock);
	return true;
}

static Outlook
stuck(AssessedDrift *drift, const char *obstacle, const char *remedy)
{
	drift->obstacle = obstacle;
	drift->remedy = remedy;
	return OUTLOOK_STUCK;
}

/* For drift that wants a job: whether the table allows one. */
static Outlook
examine_table(AssessedDrift *drift, const Options *options)
{
	const StoredProblem *problem = drift->problem;
	Relation stored = table_open_without_waiting(problem->table);
	Relation published = stored ? table_open_without_waiting(drift->published_as) : NULL;
	Outlook outlook = OUTLOOK_DUE;

	if (published == NULL)
		outlook = OUTLOOK_UNDECIDED;
	else if (!RelationIsPermanent(stored))
		outlook =
			stuck(drift, "it is unlogged", "It can be repaired after ALTER TABLE SET LOGGED.");
	else if (drift->leaves == NIL && !problem->rows_are_new &&
			 !table_keys_all_rows(stored, published, options))
		outlook = stuck(drift, "it has no key, so consumers would get its rows twice",
						"It can be repaired once it has a primary key.");
	if (published != NULL)
		relation_close(published, AccessShareLock);
	if (stored != NULL)
		relation_close(stored, AccessShareLock);
	return outlook;
}

static Outlook
decide(const Assessment *assessment, AssessedDrift *drift)
{
	const StoredProblem *problem = drift->problem;
	const Capture *capture = assessment->capture;
	bool settled = is_settled(problem->table);
	List *line = lcons_oid(problem->table, table_ancestors_under(capture->options, problem->table));
	Oid topmost = get_rel_name(problem->table)
					  ? publication_topmost(assessment->selection, problem->table)
					  : InvalidOid;
	const Options *options = capture_table_options(capture, topmost);
	DriftAction action = options_drift_action(options);

	drift->stops = problem->policy == REPAIR_BY_ACTION && action == DRIFT_STOP;
	if (!OidIsValid(topmost))
		return settled ? OUTLOOK_OBSOLETE : OUTLOOK_UNDECIDED;
	if (capture_is_outbox(capture, topmost))
	{
		drift->remedy = "An outbox is never repaired.";
		return OUTLOOK_REPORTED;
	}
	drift->published_as = capture->options->publish_via_partition_root ? topmost : problem->table;
	if (!capture->options->publish_via_partition_root &&
		get_rel_relkind(problem->table) == RELKIND_PARTITIONED_TABLE)
	{
		drift->leaves = table_leaves(problem->table);
		if (drift->leaves == NIL)
			return OUTLOOK_OBSOLETE;
	}

	/* Such a pipeline ends with its snapshots, and a repair could be queued too late for that. */
	if (capture->options->snapshot_mode == SNAPSHOT_MODE_INITIAL_ONLY)
	{
		drift->remedy = "A pipeline with snapshot.mode=initial_only starts no repair.";
		return OUTLOOK_REPORTED;
	}
	if (problem->policy == REPAIR_ON_REQUEST ||
		(problem->policy == REPAIR_BY_ACTION && action != DRIFT_REPAIR))
		return OUTLOOK_REPORTED;

	if (has_any(assessment->with_pending_job, line))
		return OUTLOOK_QUEUED;
	if (has_any(assessment->with_stopped_job, line))
		return stuck(drift, "its snapshot or repair is paused or has failed",
					 psprintf("To go on: SELECT cdc_snapshot_resume('%s').", capture->name));
	if (!problem_is_owed_a_job(problem))
		return stuck(drift, problem->obstacle, NULL);
	return examine_table(drift, options);
}

static List *
read_drift(const Pipeline *pipeline, Oid table)
{
	List *problems = problem_list(pipeline, table);
	List *drifts = NIL;
	ListCell *cell;

	foreach (cell, problems)
	{
		const StoredProblem *problem = lfirst(cell);
		AssessedDrift *drift;

		if (problem->mend == MEND_NONE)
			continue;
		drift = palloc(sizeof(AssessedDrift));
		*drift = (AssessedDrift){problem, OUTLOOK_REPORTED, problem->table};
		drifts = lappend(drifts, drift);
	}
	return drifts;
}

List *
drift_assess(const Pipeline *pipeline, Oid table)
{
	Assessment assessment = {pipeline, read_drift(pipeline, table)};
	ListCell *cell;

	if (assessment.drifts == NIL)
		return NIL;

	/*
	 * A job changes its drift in the transaction in which it ends. The drift is read again after
	 * the jobs, or it could seem to need a job that has just been completed or cancelled.
	 */
	find_jobs(&assessment);
	assessment.drifts = read_drift(pipeline, table);

	/* Bad options, or a missing publication, stop the pipeline. So nothing would be repaired. */
	assessment.capture = capture_if_valid(pipeline, table);
	assessment.selection = assessment.capture ? capture_selection(assessment.capture) : NULL;
	if (assessment.selection != NULL)
		foreach (cell, assessment.drifts)
			((AssessedDrift *) lfirst(cell))->outlook = decide(&assessment, lfirst(cell));
	return assessment.drifts;
}

const char *
drift_advice(const Pipeline *pipeline, const AssessedDrift *drift)
{
	Oid table = drift->published_as;
	const char *advice = drift->remedy;

	if (get_rel_name(table) == NULL)
		return "";
	if (drift_is_being_repaired(drift))
		return "The pipeline will repair it, and cdc_wait() waits for that.";
	if (advice == NULL && drift->problem->mend == MEND_SNAPSHOT)
		advice = psprintf("To repair it: SELECT cdc_snapshot('%s', %s).", pipeline->name,
						  quote_literal_cstr(qualified_table_name(drift->problem->table)));
	else if (advice == NULL)
		advice = psprintf("To repair it: SELECT cdc_verify('%s', %s, repair => true).",
						  pipeline->name, quote_literal_cstr(qualified_table_name(table)));
	return drift->obstacle ? psprintf("The table stays stale: %s. %s", drift->obstacle, advice)
						   : advice;
}
