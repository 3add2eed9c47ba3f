/*
 * report.c
 *		Decides a pipeline's state, and finds its problems.
 *
 * A reason reaches the status in one of three ways. It may be stored in the catalog, as the failure
 * that stopped the pipeline or as the problem of a table. A worker may have noted it in shared
 * memory, as what it is waiting for. Or this file finds it, by looking at the slot, the catalog and
 * the other processes. The first two kinds need no code here.
 *
 * Every check runs whatever the others have found, so that one problem never hides another. The
 * order of the checks in report_for() decides which of several equally grave problems leads.
 */
#include "postgres.h"

#include <math.h>

#include "access/xlog.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/dead_letter_store.h"
#include "catalog/emit.h"
#include "catalog/progress.h"
#include "catalog/publication.h"
#include "catalog/query.h"
#include "catalog/spool_changes.h"
#include "common/guc.h"
#include "common/wal.h"
#include "control/drift.h"
#include "monitor/identities.h"
#include "monitor/owner_report.h"
#include "monitor/refused_writes.h"
#include "monitor/report.h"
#include "monitor/subscriptions.h"
#include "shmem/disk.h"
#include "shmem/process.h"
#include "shmem/slot_state.h"
#include "snapshot/leaf_table.h"

/* A live worker updates worker_seen at least once a second. */
#define STUCK_AFTER_MS 10000
#define NOT_STARTING_AFTER_MS 30000

/*
 * When a launcher or a manager counts as down. One that has exited is started again within a
 * second. One that is running may spend up to 12 seconds on a maintenance task.
 */
#define GONE_AFTER_MS 5000
#define SILENT_AFTER_MS 15000
#define LAGGING_AFTER (60 * USECS_PER_SEC)

/* The estimate of a table's rows may be too low, and an unfinished snapshot must not show 100%. */
#define MOST_UNTIL_DONE 0.999

/* Keeps a snapshot's time left within the range of an interval. */
#define LONGEST_SECONDS (100.0 * DAYS_PER_YEAR * SECS_PER_DAY)

const char *const report_state_names[] = {
	[PIPELINE_STARTING] = "starting", [PIPELINE_STREAMING] = "streaming",
	[PIPELINE_RETRYING] = "retrying", [PIPELINE_PAUSED] = "paused",
	[PIPELINE_FAILED] = "failed",	  [PIPELINE_SNAPSHOTTING] = "snapshotting",
	[PIPELINE_FINISHED] = "finished", [PIPELINE_DRY_RUN] = "dry_run",
};

static void
add_warning(Report *report, Reason reason, const char *detail, const char *hint)
{
	health_add(&report->problems, HEALTH_WARNING, reason, detail, hint);
}

static void
add_critical(Report *report, Reason reason, const char *detail, const char *hint)
{
	health_add(&report->problems, HEALTH_CRITICAL, reason, detail, hint);
}

static void
add_wait_reason(Report *report, const Diagnostic *wait, TimestampTz since)
{
	if (wait->reason != REASON_NONE)
		health_add_problem(&report->problems,
						   (HealthProblem){HEALTH_WARNING, reason_code(wait->reason), wait->message,
										   wait->hint, .since = since});
}

/*
 * Copies the pipeline's entry in shared memory into the report. Returns when the worker was last
 * seen alive.
 */
static Instant
read_shared_state(Report *report)
{
	LiveStatus *live = &report->live;
	Instant worker_seen = 0;
	const SharedDatabase *database;
	SharedPipeline *entry;

	LWLockAcquire(shared->lock, LW_SHARED);
	database = shared_find_database(MyDatabaseId);
	entry = shared_find_pipeline(MyDatabaseId, report->pipeline->id);
	if (entry != NULL)
	{
		*live = entry->status;
		report->live_spool = entry->spool;
		worker_seen = (Instant) pg_atomic_read_u64(&entry->worker_seen);
		report->refusing_writes = guard_refuses_writes(&entry->guard);
		report->events_published = (int64) pg_atomic_read_u64(&entry->events_published);
		report->rejected_messages = (int64) pg_atomic_read_u64(&entry->rejected_messages);
		report->oversized_placeholders = (int64) pg_atomic_read_u64(&entry->oversized_placeholders);
		report->kafka_transactions = (int64) pg_atomic_read_u64(&entry->kafka_transactions);
		report->transaction_splits = (int64) pg_atomic_read_u64(&entry->transaction_splits);
		report->bytes_published = (int64) pg_atomic_read_u64(&entry->bytes_published);
	}

	/* In these two cases there is no manager, or no entry, that could have noted the reason. */
	if (database != NULL && database->no_free_worker && live->worker_pid == 0)
	{
		live->phase = PHASE_RETRYING;
		diagnostic_set(&live->wait_reason, REASON_NO_FREE_WORKER, "no background worker is free",
					   NO_FREE_WORKER_HINT);
	}
	else if (database != NULL && database->has_pipelines && entry == NULL &&
			 !shared_has_room_for_pipeline())
	{
		live->phase = PHASE_RETRYING;
		diagnostic_set(&live->wait_reason, REASON_NO_FREE_WORKER,
					   "the cluster has too many pipelines", TOO_MANY_PIPELINES_HINT);
	}
	LWLockRelease(shared->lock);
	return worker_seen;
}

/* The hint for a process of ours that is stuck, or with a pid of 0 is not there at all. */
static const char *
restart_hint(pid_t pid)
{
	if (pid == 0)
		return "The server log says why it ends or cannot start.";
	return psprintf("See what process %d waits for in pg_stat_activity. If nothing, "
					"SELECT pg_terminate_backend(%d) has it restarted.",
					pid, pid);
}

static bool
is_creating_slot(const Report *report)
{
	return report->slot != NULL && report->slot->slot.being_created;
}

static bool
is_slow_to_start(const Report *report)
{
	const LiveStatus *live = &report->live;

	return (live->phase == PHASE_STARTING || live->phase == PHASE_TAKING_TURNS) &&
		   !is_creating_slot(report) && live->starting_since != 0 &&
		   milliseconds_since(live->starting_since) >= NOT_STARTING_AFTER_MS;
}

/*
 * A worker that is creating its slot waits inside PostgreSQL, where it cannot show that it is
 * alive.
 */
static void
add_worker_problems(Report *report, Instant worker_seen)
{
	pid_t pid = report->live.worker_pid;

	if (pid != 0 && !is_creating_slot(report) && milliseconds_since(worker_seen) >= STUCK_AFTER_MS)
		add_warning(report, REASON_WORKER_STUCK, "the worker has stopped making progress",
					restart_hint(pid));
	add_wait_reason(report, &report->live.wait_reason, live_status_reason_since(&report->live));
	if (is_slow_to_start(report))
		add_warning(report, REASON_NOT_STARTING,
					"the pipeline has been starting for over 30 seconds",
					"pg_stat_activity shows what its worker is doing, and cdc_check() whether the "
					"offset topic can be used. If it has no worker, see the server log.");
}

/* Returns the pipeline's state, and adds the problems that explain why it is not running. */
static PipelineState
decide_state(Report *report, Instant worker_seen)
{
	const Pipeline *pipeline = report->pipeline;
	const Failure *failure = pipeline->failure;

	if (pipeline->goal == GOAL_DROPPED)
	{
		add_warning(report, REASON_DROP_PENDING, "the pipeline is being dropped",
					"If this lasts, end the process that is using its slot or has locked its "
					"publication.");
		return PIPELINE_PAUSED;
	}
	if (pipeline->goal == GOAL_FINISHED)
		return report->slot ? PIPELINE_SNAPSHOTTING : PIPELINE_FINISHED;
	if (pipeline->awaits_update && !RecoveryInProgress())
		add_critical(report, REASON_UPDATE_REQUIRED, UPDATE_REQUIRED_MESSAGE, UPDATE_REQUIRED_HINT);
	if (pipeline->is_dry && !RecoveryInProgress())
	{
		add_warning(report, REASON_DRY_RUN, "outbox_cdc.dry_run is on, so nothing goes to Kafka",
					"That is for development, CI and staging copies. Elsewhere, turn it off: the "
					"pipeline then records the gap and repairs its topics.");
		return PIPELINE_DRY_RUN;
	}
	if (failure != NULL)
	{
		health_add_problem(&report->problems,
						   (HealthProblem){HEALTH_CRITICAL, failure->reason, failure->message,
										   spool_failure_hint(pipeline, failure)});
		return PIPELINE_FAILED;
	}
	if (pipeline->goal == GOAL_PAUSED)
	{
		/* A pause is no problem, so the hint of any problem takes the place of this one. */
		if (report->problems.all == NIL && !RecoveryInProgress())
			report->problems.gravest.hint =
				psprintf("To go on: SELECT cdc_resume('%s').", pipeline->name);
		return PIPELINE_PAUSED;
	}
	if (RecoveryInProgress())
	{
		/* This reason is no problem. It is not listed, and any real problem takes its place. */
		report->problems.gravest =
			(HealthProblem){HEALTH_OK, reason_code(REASON_STANDBY), "this server is a standby",
							"Pipelines run on the primary; ask there."};
		return PIPELINE_PAUSED;
	}
	if (pipeline->awaits_update)
		return PIPELINE_PAUSED;
	if (!pipelines_enabled)
	{
		add_warning(report, REASON_DISABLED, "outbox_cdc.enabled is off",
					"Turn it on and reload the configuration.");
		return PIPELINE_PAUSED;
	}
	add_worker_problems(report, worker_seen);
	if (phase_is_delivering(report->live.phase) && !is_slow_to_start(report))
		return report->snapshots.pending > 0 ? PIPELINE_SNAPSHOTTING : PIPELINE_STREAMING;
	return report->live.phase == PHASE_RETRYING ? PIPELINE_RETRYING : PIPELINE_STARTING;
}

/*
 * Adds the problems of the pipeline's slot. They are found here rather than by the worker, because
 * they hold whether or not a worker has been running to notice them.
 */
static void
add_slot_problems(Report *report)
{
	const Pipeline *pipeline = report->pipeline;
	const SlotReport *slot = report->slot;
	bool expected = !XLogRecPtrIsInvalid(pipeline->start_lsn) && pipeline->goal != GOAL_DROPPED &&
					pipeline->goal != GOAL_FINISHED && pipeline->resolution == RESOLVE_NOTHING &&
					!RecoveryInProgress() && !pipeline->is_dry && !OidIsValid(pipeline->dry_run_in);
	Reason loss;
	ListCell *cell;

	if (slot == NULL && expected)
		add_critical(report, REASON_SLOT_MISSING,
					 slot_lost_message(pipeline->slot_name, REASON_SLOT_MISSING),
					 slot_lost_hint(pipeline->name));
	if (slot == NULL)
		return;

	if (expected && pipeline->failure == NULL &&
		(loss = progress_read_replacement(pipeline)) != REASON_NONE)
		add_critical(report, loss, slot_replaced_message(pipeline->slot_name),
					 slot_lost_hint(pipeline->name));
	if (report->refusing_writes)
		add_critical(report, REASON_WAL_RETENTION,
					 psprintf("the database refuses writes until the slot, which retains %s of "
							  "WAL, is well under wal.limit.size",
							  pretty_size(slot->retention.retained_bytes)),
					 slot->problems.gravest.hint ? slot->problems.gravest.hint
												 : retention_hint(pipeline->name));
	foreach (cell, slot->problems.all)
		health_add_problem(&report->problems, *(HealthProblem *) lfirst(cell));
}

static bool
is_delivering(const Report *report)
{
	return report->state == PIPELINE_STREAMING || report->state == PIPELINE_SNAPSHOTTING;
}

static void
add_lag_problem(Report *report)
{
	if (is_delivering(report) && report->slot != NULL &&
		report->slot->retention.lag_time > LAGGING_AFTER)
		add_warning(
			report, REASON_LAGGING, "the pipeline is more than a minute behind",
			"If spill_bytes is not zero, a large transaction is being decoded. Otherwise the "
			"worker or Kafka is slower than the writes.");
}

static bool
is_down(pid_t pid, Instant seen)
{
	return milliseconds_since(seen) >= (pid != 0 ? SILENT_AFTER_MS : GONE_AFTER_MS);
}

/*
 * Adds a problem if the launcher or this database's manager is down. That is critical however well
 * the worker runs at present, because nothing would guard the disk or restart the worker.
 */
static void
add_supervision_problems(Report *report)
{
	const SharedDatabase *entry;
	const SharedPipeline *own_entry;
	SharedDatabase database;
	pid_t launcher_pid;
	Instant launcher_seen;
	bool needs_manager;

	if (RecoveryInProgress())
		return;
	LWLockAcquire(shared->lock, LW_SHARED);
	launcher_pid = shared->launcher_pid;
	launcher_seen = shared->launcher_seen;
	entry = shared_find_database(MyDatabaseId);
	database = entry ? *entry : (SharedDatabase){.manager_seen = shared->launcher_since};
	own_entry = shared_find_pipeline(MyDatabaseId, report->pipeline->id);
	/* No manager is asked for until cdc_create() has committed, and none stays in a dry run. */
	needs_manager =
		own_entry == NULL || !(own_entry->uncommitted || (own_entry->is_dry && entry == NULL));
	LWLockRelease(shared->lock);

	if (is_down(launcher_pid, launcher_seen))
		add_critical(report, REASON_LAUNCHER_DOWN,
					 "the launcher is not running, so nothing watches the WAL that slots retain",
					 restart_hint(launcher_pid));
	if (!needs_manager || database.manager_seen == 0 ||
		!is_down(database.manager_pid, database.manager_seen))
		return;
	if (database.no_free_worker)
		add_critical(report, REASON_NO_FREE_WORKER,
					 "no background worker is free for this database's manager",
					 NO_FREE_WORKER_HINT);
	else
		add_critical(report, REASON_MANAGER_DOWN,
					 "this database's manager is not running, so no worker is started",
					 restart_hint(database.manager_pid));
}

/* The advice may be empty. The command names a table that has been dropped by its OID. */
static void
add_table_problem(Report *report, const StoredProblem *problem, const char *advice)
{
	bool exists = get_rel_name(problem->table) != NULL;
	const char *name = exists ? qualified_table_name(problem->table) : problem->table_name;
	const char *hint = psprintf(
		"%s%s%s%sTo end this warning as things are: SELECT cdc_acknowledge('%s', '%s', %s).",
		problem->hint, problem->hint[0] ? " " : "", advice, advice[0] ? " " : "",
		report->pipeline->name, problem->reason,
		quote_literal_cstr(exists ? name : int_to_text(problem->table)));

	health_add_problem(&report->problems,
					   (HealthProblem){HEALTH_WARNING, problem->reason, problem->detail, hint,
									   problem->table, problem->since, name});
}

static void
add_stored_problems(Report *report)
{
	const Pipeline *pipeline = report->pipeline;
	const Failure *former = pipeline->former_failure;
	List *problems = problem_list(pipeline, InvalidOid);
	List *drifts = drift_assess(pipeline, InvalidOid);
	ListCell *cell;

	/* Obsolete drift is left out at once, although the manager has yet to end it. */
	foreach (cell, drifts)
	{
		AssessedDrift *drift = lfirst(cell);

		if (drift->outlook == OUTLOOK_OBSOLETE)
			continue;
		add_table_problem(report, drift->problem, drift_advice(pipeline, drift));
		report->drifts = lappend(report->drifts, drift);
	}
	foreach (cell, problems)
		if (((StoredProblem *) lfirst(cell))->mend == MEND_NONE)
			add_table_problem(report, lfirst(cell), "");

	/*
	 * Any change to a pipeline clears its failure, but only a worker that starts shows that the
	 * change has helped. Until then the failure stays as a warning. cdc_resolve() is the exception,
	 * since it answers the failure directly.
	 */
	if (former != NULL && pipeline->resolution == RESOLVE_NOTHING &&
		pipeline->goal != GOAL_DROPPED && pipeline->goal != GOAL_FINISHED)
		health_add_problem(&report->problems,
						   (HealthProblem){HEALTH_WARNING, former->reason,
										   psprintf("the pipeline has not run since it stopped: %s",
													former->message),
										   former->hint});
}

/*
 * After a takeover, the connector's slot is kept as the way back to Debezium. Nothing advances it,
 * so it is a problem for as long as it exists.
 */
static void
add_old_slot_problem(Report *report)
{
	const Pipeline *pipeline = report->pipeline;
	const Takeover *takeover = takeover_find(pipeline);
	const char *name = takeover ? takeover->old_slot : NULL;
	const char *drop;
	SlotState slot;

	if (name == NULL || !slot_state_read(name, &slot) || slot.database != MyDatabaseId ||
		XLogRecPtrIsInvalid(pipeline->start_lsn) || RecoveryInProgress())
		return;
	drop = psprintf("SELECT pg_drop_replication_slot('%s')", name);
	if (slot.active_pid != 0 && pipeline_should_run(pipeline))
		add_warning(report, REASON_OLD_SLOT_RETAINED,
					psprintf("slot \"%s\" is in use again, so events are published twice", name),
					psprintf("To go back to the connector: SELECT cdc_drop('%s'). Otherwise stop "
							 "it, and %s.",
							 pipeline->name, drop));
	else
		add_warning(
			report, REASON_OLD_SLOT_RETAINED,
			psprintf("the connector's slot \"%s\" retains %s of WAL", name,
					 pretty_size(
						 slot.invalidated ? 0 : (int64) (wal_inserted_end() - slot.restart_lsn))),
			psprintf("It is the way back to Debezium. Once you no longer need that: %s.", drop));
}

/*
 * Returns the position that the pipeline's offset has, or is about to be given by cdc_set_offset().
 * Kafka is not asked: the value is what a worker last saw.
 */
static XLogRecPtr
offset_position(const Report *report)
{
	const Pipeline *pipeline = report->pipeline;

	if (!XLogRecPtrIsInvalid(pipeline->set_offset) &&
		(pipeline->offset_topic != NULL || pipeline->set_offset != pipeline->start_lsn))
		return pipeline->set_offset;
	if (pipeline->offset_topic == NULL)
		return InvalidXLogRecPtr;
	if (XLogRecPtrIsInvalid(report->live.known_lsn) && pipeline->failure != NULL)
		return pipeline->known_lsn;
	return report->live.known_lsn;
}

static const char *
dead_letters_hint(const Pipeline *pipeline)
{
	if (pipeline->goal == GOAL_FINISHED)
		return "The pipeline has finished, and sends no more. Read each with cdc_dead_letter(), "
			   "then give it up with cdc_discard().";
	return psprintf("cdc_dead_letters() says why. Remove the cause, then SELECT cdc_resend('%s'); "
					"or give one up with cdc_discard().",
					pipeline->name);
}

static const char *
why_no_slot(const Report *report)
{
	const Pipeline *pipeline = report->pipeline;

	if (report->slot != NULL && report->slot->slot.being_created)
		return "The new slot is ready once the transactions that were open have ended. blocked_by "
			   "in cdc_status() names the oldest.";
	if (!emit_slot_is_wanted(pipeline))
		return "No slot can be made until the pipeline's other problems are mended.";
	if (list_length(slot_state_list()) >= max_replication_slots && report->slot == NULL)
		return NO_FREE_SLOT_HINT;
	return "A new slot is on its way. If this lasts, see the server log.";
}

/* Adds a problem if cdc_emit() is refused because this pipeline has no slot. */
static void
add_emit_problem(Report *report)
{
	const Pipeline *pipeline = report->pipeline;
	List *pipelines;
	ListCell *cell;

	if (RecoveryInProgress() || pipeline->is_dry || slot_state_is_ready(pipeline->slot_name) ||
		!emit_relies_on(pipeline))
		return;
	pipelines = pipeline_list();
	foreach (cell, pipelines)
		if (slot_state_is_ready(((Pipeline *) lfirst(cell))->slot_name) &&
			emit_relies_on(lfirst(cell)))
			return;

	/* Before its first slot, no application can have come to depend on the pipeline. */
	health_add(&report->problems,
			   XLogRecPtrIsInvalid(pipeline->start_lsn) ? HEALTH_WARNING : HEALTH_CRITICAL,
			   REASON_EMIT_REFUSED,
			   "cdc_emit() is refused, because the pipeline has no usable slot",
			   why_no_slot(report));
}

Report *
report_for(const Pipeline *pipeline)
{
	Report *report = palloc0(sizeof(Report));
	Instant worker_seen;
	SlotState slot;

	report->pipeline = pipeline;
	if (slot_state_read_ours(pipeline->slot_name, &slot))
		report->slot = slot_report_for(&slot, pipeline->name, &pipeline->wal);

	/*
	 * The offset is read after the slot. Otherwise a moving pipeline's offset could seem to be
	 * behind its slot, which would be a mismatch.
	 */
	worker_seen = read_shared_state(report);
	report->offset_lsn = offset_position(report);
	report->snapshots = snapshot_job_summary(pipeline);

	report->state = decide_state(report, worker_seen);
	report->spool =
		spool_report_for(pipeline, &report->live_spool, is_delivering(report), report->slot);
	spool_report_add_full(&report->problems, &report->spool);
	add_slot_problems(report);
	spool_report_add_events(&report->problems, &report->spool);
	if (OidIsValid(pipeline->dry_run_in) && !pipeline->is_dry && pipeline->goal != GOAL_DROPPED)
		add_warning(report, REASON_DRY_RUN, "Kafka lacks the changes of a dry run that has ended",
					"cdc_history() has the gap. The pipeline goes on past it once it runs and has "
					"reached Kafka.");
	add_lag_problem(report);
	add_emit_problem(report);
	add_supervision_problems(report);
	report->refusing_writes |= disk_refuses_writes();
	if (report->slot == NULL && disk_refuses_writes())
		slot_report_add_full_disk(&report->problems, NULL);
	if (report->snapshots.failed > 0)
		add_warning(report, REASON_SNAPSHOT_FAILED, report->snapshots.error,
					snapshot_failure_hint(pipeline->name));
	add_wait_reason(report, &report->live.snapshot_wait_reason, 0);
	if ((report->dead_letters = dead_letter_count(pipeline)) > 0)
		add_warning(report, REASON_DEAD_LETTERS, "events have been set aside, and are not in Kafka",
					dead_letters_hint(pipeline));
	add_old_slot_problem(report);
	if (pipeline->awaits_update)
		return report;
	owner_report_add_problems(&report->problems, pipeline);
	subscriptions_add_problems(&report->problems, pipeline);
	refused_writes_add_problems(&report->problems, pipeline);
	identities_add_problems(&report->problems, pipeline);
	add_stored_problems(report);
	return report;
}

List *
report_list(List *pipelines)
{
	List *reports = NIL;
	ListCell *cell;

	shared_require_preload();
	foreach (cell, pipelines)
		reports = lappend(reports, report_for(lfirst(cell)));
	return reports;
}

SnapshotReport
report_snapshot(const Report *pipeline, const SnapshotJob *job)
{
	const LiveStatus *live = &pipeline->live;
	bool running =
		job->state == JOB_PENDING && live->worker_pid != 0 && live->snapshot.job == job->id;
	RowCounts counts = running ? (RowCounts){live->snapshot.rows_read, live->snapshot.rows_sent}
							   : snapshot_cursor_total(&job->cursor);
	SnapshotReport report = {running ? "running" : job_state_names[job->state],
							 counts.sent,
							 counts.sent,
							 .fraction_done = 1,
							 .rows_per_second = -1,
							 .seconds_left = 0};
	double read = (double) counts.read;
	double total;
	double share;

	if (job->state == JOB_DONE)
		return report;

	/*
	 * Progress is measured in rows read. A condition lets only a share of those through to Kafka.
	 */
	total = Max(leaf_table_estimate_rows(job->table), read);
	share = job->condition && read > 0 ? (double) counts.sent / read : 1;
	report.rows_estimated += (int64) rint((total - read) * share);
	report.fraction_done = total > 0 ? Min(read / total, MOST_UNTIL_DONE) : 0;
	report.seconds_left = -1;
	if (running && live->snapshot.rows_per_second > 0)
	{
		report.rows_per_second = live->snapshot.rows_per_second;
		report.seconds_left = Min((total - read) / report.rows_per_second, LONGEST_SECONDS);
	}
	return report;
}
