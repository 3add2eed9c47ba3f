/*
 * repair.c
 *		Decides when drift gets its job, and queues that.
 *
 * A repair is never queued until delivery has passed the drift. Otherwise a crash could make the
 * stream repeat older changes after the repair's rows, and the repair would have to be repeated
 * too. Nor is one queued while the table has an unfinished job: see drift.c.
 */
#include "postgres.h"

#include <limits.h>

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "catalog/history.h"
#include "catalog/snapshot_queue.h"
#include "catalog/spool_store.h"
#include "catalog/xact_callback.h"
#include "control/drift.h"
#include "control/repair.h"
#include "shmem/shared.h"
#include "shmem/slot_state.h"

/* So that a burst of DDL costs one repair, a table must be quiet for a while, but not for ever. */
#define QUIET_PERIOD (2 * USECS_PER_SEC)
#define LONGEST_BURST (30 * USECS_PER_SEC)

/*
 * Drift that returns soon after its repair may never stop. From the second such repair on, each is
 * followed by a rest of several times its own length. So is a cancelled one.
 */
#define REST_FACTOR 9
#define SOON USECS_PER_MINUTE
#define LONGEST_REST USECS_PER_DAY

/* Nothing tells the manager that a slot has moved, or that a lock has been released. */
#define RECHECK_MS 200

typedef struct Step
{
	const Pipeline *pipeline;
	TimestampTz now;
	XLogRecPtr delivered; /* Kafka has all before this */
	XLogRecPtr awaited;	  /* cdc_wait() is waiting for the repair of all drift before this */
	long due_ms;
} Step;

/* What the drift of one published table asks for. */
typedef struct Demand
{
	List *tables; /* that have drift */
	bool needs_comparison;
	bool is_awaited;
	XLogRecPtr owed_from;
	TimestampTz owed_since;
	XLogRecPtr seen_at;
	TimestampTz last_seen;
} Demand;

static void
read_shared_state(const Pipeline *pipeline, XLogRecPtr *known_lsn, XLogRecPtr *awaited)
{
	const SharedPipeline *entry;

	LWLockAcquire(shared->lock, LW_SHARED);
	entry = shared_find_pipeline(MyDatabaseId, pipeline->id);
	*known_lsn = entry ? entry->status.known_lsn : InvalidXLogRecPtr;
	*awaited = entry ? entry->repair_awaited_lsn : InvalidXLogRecPtr;
	LWLockRelease(shared->lock);
}

/* ---- Stopping ---- */

/*
 * The next worker decodes the same drift again, and must get past it. So the pipeline stops only
 * once for each position, which the history remembers.
 */
static void
stop_for_latest(const Pipeline *listed, List *drifts)
{
	const StoredProblem *latest = NULL;
	Failure failure = {.reason = reason_code(REASON_TABLE_STALE)};
	Pipeline *pipeline;
	XLogRecPtr known_lsn;
	XLogRecPtr unused;
	ListCell *cell;

	foreach (cell, drifts)
	{
		const AssessedDrift *drift = lfirst(cell);

		if (drift->stops && drift->outlook != OUTLOOK_OBSOLETE &&
			(latest == NULL || drift->problem->found_at > latest->found_at))
			latest = drift->problem;
	}
	if (latest == NULL || history_has_failure(listed, REASON_TABLE_STALE, latest->found_at))
		return;

	/* A failure counts only under the revision that it is stored with. */
	pipeline = pipeline_find(listed->name);
	if (pipeline == NULL || strcmp(pipeline->id, listed->id) != 0 || !pipeline_should_run(pipeline))
		return;
	read_shared_state(pipeline, &known_lsn, &unused);
	if (!XLogRecPtrIsInvalid(known_lsn))
		pipeline->known_lsn = known_lsn;
	failure.message = psprintf("%s, and drift.action is stop", latest->detail);
	failure.hint = psprintf("To go on: SELECT cdc_resume('%s'). The table stays stale until "
							"cdc_verify() with repair => true has mended it.",
							pipeline->name);
	if (!progress_store_failure(pipeline, &failure, pipeline->known_lsn, latest->found_at))
		return;
	ereport(WARNING, errmsg("pipeline \"%s\" has stopped: %s", pipeline->name, failure.message),
			errhint("%s", failure.hint));
	xact_callback_add_change(PIPELINE_CHANGED, pipeline->id);
}

void
repair_stop_if_wanted(const Pipeline *pipeline, Oid table)
{
	stop_for_latest(pipeline, drift_assess(pipeline, table));
}

/* ---- Queueing ---- */

/* Returns whether the time has come. If not, it has the manager come back then. */
static bool
has_come(Step *step, TimestampTz time)
{
	if (time > step->now)
		step->due_ms = Min(step->due_ms, TimestampDifferenceMilliseconds(step->now, time));
	return time <= step->now;
}

/* The second test of each time keeps a clock that has been set back from putting a repair off. */
static bool
is_quiet(Step *step, const Demand *demand)
{
	bool is_overdue = step->now >= demand->owed_since + LONGEST_BURST;

	if (!is_overdue && demand->last_seen < step->now + QUIET_PERIOD &&
		!has_come(step, demand->last_seen + QUIET_PERIOD))
		return false;
	if (step->delivered > (is_overdue ? demand->owed_from : demand->seen_at))
		return true;
	step->due_ms = Min(step->due_ms, RECHECK_MS);
	return false;
}

static void
queue_if_rested(Step *step, const Demand *demand, Oid table, JobTask task)
{
	LastRepair last = snapshot_queue_last_repair(step->pipeline, table);
	int64 rest = Min((last.finished_at - last.requested_at) * REST_FACTOR, LONGEST_REST);
	TimestampTz soon = last.finished_at + Max(rest, SOON);
	bool has_last = last.finished_at != 0;

	if (has_last && !demand->is_awaited && (last.was_cancelled || last.is_repeat) &&
		!has_come(step, last.was_cancelled ? soon : last.finished_at + rest))
		return;
	snapshot_queue_repair(step->pipeline, table, task, has_last && demand->owed_since < soon);
}

/* One comparison mends all drift of a topic. Rows are sent for just the leaves that need it. */
static void
meet_demand(Step *step, const Demand *demand, Oid published_as)
{
	ListCell *cell;

	if (!demand->is_awaited && !is_quiet(step, demand))
		return;
	if (demand->needs_comparison)
		queue_if_rested(step, demand, published_as, TASK_MEND);
	else
		foreach (cell, demand->tables)
		{
			List *ancestors = table_ancestors(lfirst_oid(cell));

			if (list_length(list_difference_oid(ancestors, demand->tables)) ==
				list_length(ancestors))
				queue_if_rested(step, demand, lfirst_oid(cell), TASK_SEND);
		}
}

static void
add_to_demand(const Step *step, Demand *demand, const StoredProblem *problem)
{
	bool is_first = demand->tables == NIL;

	demand->tables = list_append_unique_oid(demand->tables, problem->table);
	demand->needs_comparison |= problem->mend == MEND_COMPARISON;
	demand->is_awaited |= problem_precedes(problem, Min(step->awaited, step->delivered));
	demand->seen_at = Max(demand->seen_at, problem->seen_at);
	demand->last_seen = Max(demand->last_seen, problem->last_seen);
	if (is_first || problem->owed_from < demand->owed_from)
		demand->owed_from = problem->owed_from;
	if (is_first || problem->owed_since < demand->owed_since)
		demand->owed_since = problem->owed_since;
}

static int
compare_published(const ListCell *a, const ListCell *b)
{
	Oid first = ((const AssessedDrift *) lfirst(a))->published_as;
	Oid second = ((const AssessedDrift *) lfirst(b))->published_as;

	return (first > second) - (first < second);
}

static void
queue_repairs(Step *step, List *due)
{
	Demand demand = {NIL};
	ListCell *cell;

	list_sort(due, compare_published);
	foreach (cell, due)
	{
		const AssessedDrift *drift = lfirst(cell);

		add_to_demand(step, &demand, drift->problem);
		if (lnext(due, cell) != NULL && compare_published(cell, lnext(due, cell)) == 0)
			continue;
		meet_demand(step, &demand, drift->published_as);
		demand = (Demand){NIL};
	}
}

long
repair_step(const Pipeline *pipeline)
{
	Step step = {pipeline, .due_ms = LONG_MAX};
	List *drifts = drift_assess(pipeline, InvalidOid);
	List *due = NIL;
	XLogRecPtr unused;
	SlotState slot;
	ListCell *cell;

	foreach (cell, drifts)
	{
		AssessedDrift *drift = lfirst(cell);

		if (drift->outlook == OUTLOOK_OBSOLETE)
			problem_end_obsolete(pipeline, drift->problem);
		else if (drift->leaves != NIL)
		{
			problem_split(pipeline, drift->problem, drift->leaves);
			step.due_ms = 0;
		}
		else if (drift->outlook == OUTLOOK_DUE)
			due = lappend(due, drift);
	}
	if (step.due_ms == 0 || !pipeline_should_run(pipeline))
		return step.due_ms;

	stop_for_latest(pipeline, drifts);
	if (due == NIL || !slot_state_read_ours(pipeline->slot_name, &slot))
		return step.due_ms;
	step.now = GetCurrentTimestamp();
	step.delivered = spool_delivered_lsn(pipeline, slot.confirmed_flush);
	read_shared_state(pipeline, &unused, &step.awaited);
	queue_repairs(&step, due);
	return step.due_ms;
}
