/*
 * report.c
 *		Decides a pipeline's state, health and reason.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/dead_letter_store.h"
#include "catalog/emit_slot.h"
#include "catalog/problem.h"
#include "catalog/progress.h"
#include "catalog/publication.h"
#include "catalog/query.h"
#include "catalog/takeover.h"
#include "common/guc.h"
#include "common/wal.h"
#include "monitor/report.h"
#include "shmem/process.h"

/* A live worker looks up at least once a second. */
#define STUCK_AFTER_MS 10000
#define NOT_STARTING_AFTER_MS 30000

/*
 * A launcher or manager that has ended is started again within a second. One that is there may
 * spend 12 seconds on a chore.
 */
#define GONE_AFTER_MS 5000
#define SILENT_AFTER_MS 15000
#define LAGGING_AFTER (60 * USECS_PER_SEC)

enum
{
	STATE_PAUSED = PHASE_RETRYING + 1,
	STATE_FAILED,
	STATE_SNAPSHOTTING,
	STATE_FINISHED,
	STATE_COUNT,
};

const char *const state_names[] = {
	[PHASE_STARTING] = "starting", [PHASE_STREAMING] = "streaming",
	[PHASE_RETRYING] = "retrying", [STATE_PAUSED] = "paused",
	[STATE_FAILED] = "failed",	   [STATE_SNAPSHOTTING] = "snapshotting",
	[STATE_FINISHED] = "finished", [STATE_COUNT] = NULL,
};

static void
add_warning(Report *report, Reason reason, const char *detail, const char *hint)
{
	if (reason != REASON_NONE)
		verdict_add(&report->verdict, (Verdict){HEALTH_WARNING, reason_code(reason), detail, hint});
}

static void
add_critical(Report *report, Reason reason, const char *detail, const char *hint)
{
	verdict_add(&report->verdict, (Verdict){HEALTH_CRITICAL, reason_code(reason), detail, hint});
}

static void
add_note(Report *report, const Note *note)
{
	add_warning(report, note->reason, note->message, note->hint);
}

/* Returns when the worker last showed life. */
static Instant
read_shared_state(Report *report)
{
	LiveStatus *live = &report->live;
	Instant heartbeat = 0;
	const SharedDatabase *database;
	SharedPipeline *entry;

	LWLockAcquire(shared->lock, LW_SHARED);
	database = shared_find_database(MyDatabaseId);
	entry = shared_find_pipeline(MyDatabaseId, report->pipeline->id);
	if (entry != NULL)
	{
		*live = entry->status;
		heartbeat = (Instant) pg_atomic_read_u64(&entry->heartbeat);
		report->refusing_writes = guard_refuses_writes(&entry->guard);
		report->events_published = (int64) pg_atomic_read_u64(&entry->events_published);
		report->rejected_messages = (int64) pg_atomic_read_u64(&entry->rejected_messages);
		report->kafka_transactions = (int64) pg_atomic_read_u64(&entry->kafka_transactions);
		report->transaction_splits = (int64) pg_atomic_read_u64(&entry->transaction_splits);
		report->bytes_published = (int64) pg_atomic_read_u64(&entry->bytes_published);
	}

	if (database != NULL && database->no_free_worker && live->worker_pid == 0)
	{
		live->phase = PHASE_RETRYING;
		note_set(&live->obstacle, REASON_NO_FREE_WORKER, "no background worker is free",
				 NO_FREE_WORKER_HINT);
	}
	else if (database != NULL && database->has_pipelines && entry == NULL &&
			 !shared_has_room_for_pipeline())
	{
		live->phase = PHASE_RETRYING;
		note_set(&live->obstacle, REASON_NO_FREE_WORKER, "the cluster has too many pipelines",
				 TOO_MANY_PIPELINES_HINT);
	}
	LWLockRelease(shared->lock);
	return heartbeat;
}

static const char *
revival_hint(pid_t pid)
{
	if (pid == 0)
		return "The server log says why it ends or cannot start.";
	return psprintf("See what process %d waits for in pg_stat_activity. If nothing, "
					"SELECT pg_terminate_backend(%d) has it restarted.",
					pid, pid);
}

static void
judge_worker(Report *report, Instant heartbeat)
{
	pid_t pid = report->live.worker_pid;
	bool creating_slot = report->slot != NULL && report->slot->slot.being_created;

	if (pid != 0 && !creating_slot && (milliseconds_since(heartbeat) >= STUCK_AFTER_MS))
		add_warning(report, REASON_WORKER_STUCK, "the worker has stopped making progress",
					revival_hint(pid));
	add_note(report, &report->live.obstacle);
	if (report->live.phase == PHASE_STARTING && !creating_slot &&
		report->live.starting_since != 0 &&
		milliseconds_since(report->live.starting_since) >= NOT_STARTING_AFTER_MS)
		add_warning(report, REASON_NOT_STARTING,
					"the pipeline has been starting for over 30 seconds",
					"pg_stat_activity shows what its worker is doing, and cdc_check() whether the "
					"offset topic can be used. If it has no worker, see the server log.");
}

static int
judge_state(Report *report, Instant heartbeat)
{
	const Pipeline *pipeline = report->pipeline;
	const Failure *failure = pipeline->failure;

	if (pipeline->goal == GOAL_DROPPED)
	{
		add_warning(report, REASON_DROP_PENDING, "the pipeline is being dropped",
					"If this lasts, end the process that is using its slot or has locked its "
					"publication.");
		return STATE_PAUSED;
	}
	if (pipeline->goal == GOAL_FINISHED)
		return report->slot ? STATE_SNAPSHOTTING : STATE_FINISHED;
	if (pipeline->awaits_update && !RecoveryInProgress())
		add_critical(report, REASON_UPDATE_REQUIRED, UPDATE_REQUIRED_MESSAGE, UPDATE_REQUIRED_HINT);
	if (failure != NULL)
	{
		verdict_add(&report->verdict,
					(Verdict){HEALTH_CRITICAL, failure->reason, failure->message, failure->hint});
		return STATE_FAILED;
	}
	if (pipeline->goal == GOAL_PAUSED)
		return STATE_PAUSED;
	if (RecoveryInProgress())
	{
		report->verdict =
			(Verdict){HEALTH_OK, reason_code(REASON_STANDBY), "this server is a standby",
					  "Pipelines run on the primary; ask there."};
		return STATE_PAUSED;
	}
	if (pipeline->awaits_update)
		return STATE_PAUSED;
	if (!pipelines_enabled)
	{
		add_warning(report, REASON_DISABLED, "outbox_cdc.enabled is off",
					"Turn it on and reload the configuration.");
		return STATE_PAUSED;
	}
	judge_worker(report, heartbeat);
	return report->live.phase == PHASE_STREAMING && report->snapshots.pending > 0
			   ? STATE_SNAPSHOTTING
			   : (int) report->live.phase;
}

/* These hold whether or not a worker has been there to notice. */
static void
judge_slot(Report *report, int state)
{
	const Pipeline *pipeline = report->pipeline;
	const SlotReport *slot = report->slot;
	bool expected = !XLogRecPtrIsInvalid(pipeline->start_lsn) && pipeline->goal != GOAL_DROPPED &&
					pipeline->goal != GOAL_FINISHED && pipeline->resolution == RESOLVE_NOTHING &&
					!RecoveryInProgress();
	Reason loss;

	if (slot == NULL && expected)
		verdict_add(&report->verdict,
					(Verdict){HEALTH_CRITICAL, reason_code(REASON_SLOT_MISSING),
							  slot_lost_message(pipeline->slot_name, REASON_SLOT_MISSING),
							  slot_lost_hint(pipeline->name)});
	if (slot == NULL)
		return;

	if (expected && pipeline->failure == NULL &&
		(loss = progress_read_replacement(pipeline)) != REASON_NONE)
		add_critical(report, loss, slot_replaced_message(pipeline->slot_name),
					 slot_lost_hint(pipeline->name));
	if (report->refusing_writes)
		verdict_add(
			&report->verdict,
			(Verdict){HEALTH_CRITICAL, reason_code(REASON_WAL_RETENTION),
					  psprintf("the database refuses writes until the slot, which retains %s "
							   "of WAL, is well under wal.limit.size",
							   pretty_size(slot->retention.retained_bytes)),
					  slot->verdict.hint ? slot->verdict.hint : retention_hint(pipeline->name)});
	verdict_add(&report->verdict, slot->verdict);
	if ((state == PHASE_STREAMING || state == STATE_SNAPSHOTTING) &&
		slot->retention.lag_time > LAGGING_AFTER)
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

/* Without these two nothing guards the disk or restarts a worker, however well it runs now. */
static void
judge_supervision(Report *report)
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
	needs_manager = own_entry == NULL || !own_entry->uncommitted;
	LWLockRelease(shared->lock);

	if (is_down(launcher_pid, launcher_seen))
		add_critical(report, REASON_LAUNCHER_DOWN,
					 "the launcher is not running, so nothing watches the WAL that slots retain",
					 revival_hint(launcher_pid));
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
					 revival_hint(database.manager_pid));
}

/* A dropped table has only its OID left. */
static const char *
acknowledgement_command(const Pipeline *pipeline, const StoredProblem *problem)
{
	const char *table = get_rel_name(problem->table) ? qualified_table_name(problem->table)
													 : psprintf("%u", problem->table);

	return psprintf("SELECT cdc_acknowledge('%s', '%s', %s)", pipeline->name, problem->reason,
					quote_literal_cstr(table));
}

static void
add_stored_problems(Report *report)
{
	const Pipeline *pipeline = report->pipeline;
	const Failure *former = pipeline->former_failure;
	List *problems = problem_list(pipeline);
	ListCell *cell;

	foreach (cell, problems)
	{
		const StoredProblem *problem = lfirst(cell);
		const char *hint = psprintf("%s To end this warning as things are: %s.", problem->hint,
									acknowledgement_command(pipeline, problem));

		verdict_add(&report->verdict, (Verdict){HEALTH_WARNING, problem->reason, problem->detail,
												hint, problem->table, problem->since});
	}

	/*
	 * Any change to a pipeline ends its failure, but only a new start shows that it has helped. A
	 * resolution is no mere change: it answers the failure.
	 */
	if (former != NULL && pipeline->resolution == RESOLVE_NOTHING &&
		pipeline->goal != GOAL_DROPPED && pipeline->goal != GOAL_FINISHED)
		verdict_add(
			&report->verdict,
			(Verdict){HEALTH_WARNING, former->reason,
					  psprintf("the pipeline has not run since it stopped: %s", former->message),
					  former->hint});
}

/* It is the way back, and nothing moves it. */
static void
judge_old_slot(Report *report)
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
judge_emit(Report *report)
{
	const Pipeline *pipeline = report->pipeline;
	List *pipelines;
	ListCell *cell;

	if (RecoveryInProgress() || emit_slot_is_ready(pipeline) || !emit_relies_on(pipeline))
		return;
	pipelines = pipeline_list();
	foreach (cell, pipelines)
		if (emit_slot_is_ready(lfirst(cell)) && emit_relies_on(lfirst(cell)))
			return;

	/* Before its first slot, no application can have come to depend on the pipeline. */
	verdict_add(
		&report->verdict,
		(Verdict){XLogRecPtrIsInvalid(pipeline->start_lsn) ? HEALTH_WARNING : HEALTH_CRITICAL,
				  reason_code(REASON_EMIT_REFUSED),
				  "cdc_emit() is refused, because the pipeline has no usable slot",
				  why_no_slot(report)});
}

Report *
report_for(const Pipeline *pipeline)
{
	Report *report = palloc0(sizeof(Report));
	Instant heartbeat;
	SlotState slot;
	int state;

	report->pipeline = pipeline;
	if (slot_state_read_ours(pipeline->slot_name, &slot))
		report->slot = slot_report_for(&slot, pipeline->name, &pipeline->wal);

	/* After the slot, so that the offset never seems to be behind it. */
	heartbeat = read_shared_state(report);
	report->offset_lsn = offset_position(report);
	report->snapshots = snapshot_job_summary(pipeline);

	state = judge_state(report, heartbeat);
	report->state = state_names[state];
	judge_slot(report, state);
	judge_emit(report);
	judge_supervision(report);
	report->refusing_writes |= disk_refuses_writes();
	if (report->slot == NULL && disk_refuses_writes())
		add_critical(report, REASON_WAL_RETENTION,
					 psprintf("every database refuses writes, because the disk is nearly full: %s",
							  disk_describe_edge()),
					 "cdc_slots() shows what each slot retains, and what to do about it.");
	if (report->snapshots.failed > 0)
		add_warning(report, REASON_SNAPSHOT_FAILED, report->snapshots.error,
					snapshot_failure_hint(pipeline->name));
	add_note(report, &report->live.snapshot_obstacle);
	if ((report->dead_letters = letter_count(pipeline)) > 0)
		add_warning(report, REASON_DEAD_LETTERS, "events have been set aside, and are not in Kafka",
					dead_letters_hint(pipeline));
	judge_old_slot(report);
	if (!pipeline->awaits_update)
		add_stored_problems(report);
	return report;
}

List *
report_list(void)
{
	List *pipelines = pipeline_list();
	List *reports = NIL;
	ListCell *cell;

	foreach (cell, pipelines)
		reports = lappend(reports, report_for(lfirst(cell)));
	return reports;
}
