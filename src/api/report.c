/*
 * report.c
 *		Decides a pipeline's state, health and reason.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"

#include "api/report.h"
#include "state/process.h"

const char *
health_name(Health health)
{
	static const char *const names[] = {"ok", "warning", "critical"};

	return names[health];
}

/* The gravest problem is the one shown; among equals, the first. */
static void
add_problem(Report *report, Health health, const char *reason, const char *detail, const char *hint)
{
	if (health <= report->health)
		return;
	report->health = health;
	report->reason = reason;
	report->detail = detail;
	report->hint = hint;
}

static void
add_note(Report *report, const Note *note)
{
	if (note->reason != REASON_NONE)
		add_problem(report, HEALTH_WARNING, reason_code(note->reason), note->message, note->hint);
}

static void
read_shared_state(Report *report)
{
	LiveStatus *live = &report->live;
	const SharedDatabase *database;
	SharedPipeline *entry;

	LWLockAcquire(shared->lock, LW_SHARED);
	database = shared_find_database(MyDatabaseId);
	entry = shared_find_pipeline(MyDatabaseId, report->pipeline->id);
	if (entry != NULL)
	{
		*live = entry->status;
		report->events_published = (int64) pg_atomic_read_u64(&entry->events_published);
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
}

static void
judge_state(Report *report)
{
	static const char *const phase_names[] = {
		[PHASE_STARTING] = "starting",
		[PHASE_STREAMING] = "streaming",
		[PHASE_RETRYING] = "retrying",
	};
	const Pipeline *pipeline = report->pipeline;

	if (pipeline->goal == GOAL_DROPPED)
	{
		report->state = "paused";
		add_problem(report, HEALTH_WARNING, reason_code(REASON_DROP_PENDING),
					"the pipeline is being dropped",
					"If this lasts, end the process that is using its slot or has locked its "
					"publication.");
	}
	else if (pipeline->failure != NULL)
	{
		report->state = "failed";
		add_problem(report, HEALTH_CRITICAL, pipeline->failure->reason, pipeline->failure->message,
					pipeline->failure->hint);
	}
	else if (pipeline->goal == GOAL_PAUSED)
		report->state = "paused";
	else
	{
		report->state = phase_names[report->live.phase];
		add_note(report, &report->live.obstacle);
	}
	add_note(report, &report->live.warning);
}

Report *
report_for(const Pipeline *pipeline)
{
	Report *report = palloc0(sizeof(Report));

	report->pipeline = pipeline;
	read_shared_state(report);
	report->has_slot =
		slot_state_read(pipeline->slot_name, &report->slot) && slot_state_is_ours(&report->slot);
	judge_state(report);
	return report;
}
