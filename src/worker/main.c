/*
 * main.c
 *		A pipeline's worker, from its start to its exit.
 *
 * A worker runs one revision of one pipeline. It recovers from nothing: after any error, and after
 * any change to the pipeline, it exits, and the manager starts another from the slot's position.
 * README.md in this folder describes its stages.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "replication/slot.h"
#include "storage/ipc.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "catalog/emit.h"
#include "catalog/horizon.h"
#include "catalog/progress.h"
#include "catalog/snapshot_queue.h"
#include "catalog/spool_changes.h"
#include "common/wal.h"
#include "encode/server_text.h"
#include "encode/size_limit.h"
#include "plugin/unmatched_names.h"
#include "plugin/upgraded_keys.h"
#include "route/namesakes.h"
#include "shmem/crash_counter.h"
#include "shmem/process.h"
#include "shmem/shared.h"
#include "shmem/slot_state.h"
#include "worker/backfill/merge.h"
#include "worker/backfill/scheduler.h"
#include "worker/core/event_loop.h"
#include "worker/decode.h"
#include "worker/decoding/spill.h"
#include "worker/deleted_topics.h"
#include "worker/errors/crash_loop.h"
#include "worker/errors/dead_letter.h"
#include "worker/errors/poison.h"
#include "worker/main.h"
#include "worker/position/delivery.h"
#include "worker/position/checkpoint.h"
#include "worker/position/slot.h"
#include "worker/reconcile.h"
#include "worker/spool/drain.h"
#include "worker/spool/fill.h"
#include "worker/spool/handover.h"
#include "worker/spool/spool.h"

/* What the catalog wants of a new worker. */
typedef enum Duty
{
	DUTY_NONE,
	DUTY_PROVIDE_SLOT, /* for cdc_emit(), although the pipeline does not run */
	DUTY_RUN,
} Duty;

static SpoolCause spool_cause = SPOOL_NOT_WANTED;

BackgroundWorkerHandle *
worker_launch(const Pipeline *pipeline)
{
	BackgroundWorker worker = process_describe("worker", pipeline->name);

	worker.bgw_main_arg = ObjectIdGetDatum(MyDatabaseId);
	strlcpy(worker.bgw_extra, pipeline->id, BGW_EXTRALEN);
	return process_launch(&worker);
}

/* ---- Starting ---- */

/*
 * For snapshot.mode=initial_only: if all of its snapshots have ended, marks the pipeline as
 * finished and returns true. The manager then drops the slot.
 */
static bool
finish_if_done(const Pipeline *pipeline)
{
	JobSummary jobs = snapshot_job_summary(pipeline);

	if (jobs.total == 0 || jobs_unfinished(jobs) > 0)
		return false;
	pipeline_store_goal(pipeline, GOAL_FINISHED);
	return true;
}

/* Fills in MyWorker's pipeline and options, and the Duty that the argument points to. */
static void
read_pipeline(void *argument)
{
	Duty *duty = argument;
	Pipeline *pipeline = pipeline_find(NameStr(MyPipeline->name));

	if (pipeline == NULL || strcmp(pipeline->id, MyPipeline->id) != 0)
		return;
	MyWorker.pipeline = pipeline;
	spool_load();
	spool_cause = handover_take(pipeline);
	MyWorker.is_spooler = spool_cause != SPOOL_NOT_WANTED;
	if (!pipeline_should_run(pipeline) && !MyWorker.is_spooler)
	{
		*duty = emit_slot_is_wanted(pipeline) ? DUTY_PROVIDE_SLOT : DUTY_NONE;
		return;
	}
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	MyPipeline->status.revision = pipeline->revision;
	LWLockRelease(shared->lock);

	if (upgraded_keys_keep_children_apart(pipeline))
		MyWorker.pipeline = pipeline = pipeline_get(pipeline->name);
	MyWorker.options = pipeline_options(pipeline);
	if (MyWorker.options->snapshot_mode != SNAPSHOT_MODE_INITIAL_ONLY || !finish_if_done(pipeline))
		*duty = DUTY_RUN;
}

static void
claim_topics(void *unused)
{
	namesakes_claim(MyWorker.pipeline);
}

/*
 * Once we have published an event of our own, a connector's position no longer matters. A spooler
 * has no offset to tell it so. It can be sure of the contrary only if it began at the slot's first
 * position.
 */
static bool
may_have_published(void)
{
	if (MySpool != NULL && !XLogRecPtrIsInvalid(MySpool->last_event.commit_lsn))
		return true;
	if (MySpool != NULL && MyWorker.is_spooler)
		return MySpool->start_lsn > MyWorker.pipeline->start_lsn;
	return !XLogRecPtrIsInvalid(MyWorker.resume_after.commit_lsn);
}

/* Reads all that streaming will need from the catalog, since it can run no SQL itself. */
static void
prepare_to_stream(void *unused)
{
	const Pipeline *pipeline = MyWorker.pipeline;
	Capture *capture = capture_for_pipeline(pipeline);

	capture_add_former_options(capture, pipeline);
	capture_add_filter_columns(capture);
	MyWorker.capture = capture;
	worker_enter_stage(STAGE_PREPARING);
	upgraded_keys_store_drift(pipeline, capture);
	unmatched_names_check_upgraded(pipeline, capture);

	if (!may_have_published())
		capture->takeover = takeover_find(pipeline);
	capture_keep_publication(capture);
	table_counters_forget_dropped(MyPipeline);

	/* These add to the snapshot jobs, so they must precede scheduler_start(), which loads them. */
	if (!MyWorker.follows_change)
		snapshot_queue_for_restart(pipeline);
	snapshot_queue_take_up(pipeline);

	/* A spooler that was killed has left its last segment, which has users' rows. */
	(void) unlink(scratch_path(pipeline->id, SCRATCH_SEGMENT));
	if (MySpool == NULL)
		spool_changes_forget(pipeline);
	dead_letter_start();
	progress_end_former_failure(pipeline);
	horizon_note_start(pipeline);
	encode_pin_settings_for_process();
	size_limit_set_for_process(MyWorker.options);
}

/* Only in an outage does a spooler need a publisher, to tell it when Kafka is back. */
static void
run_spooler(const Options *publisher_options)
{
	event_loop_start(spool_cause == SPOOL_FOR_OUTAGE ? publisher_options : NULL);
	fill_start();
	crash_counter_advance(MySpool->end_lsn);
	process_run_transaction(prepare_to_stream, NULL);
	decode_for_ever(decode_sink());
}

static void
run_delivery(const Options *publisher_options)
{
	StoredOffset start;
	RecordSink *sink;

	event_loop_start(publisher_options);
	handover_watch();
	start = reconcile();
	handover_note_reconciled();
	MyWorker.resume_after = start.last_event;
	process_run_transaction(prepare_to_stream, NULL);
	deleted_topics_find();
	scheduler_start(&start.cursors,
					(RowErrorHandling){dead_letter_takes, poison_raise_for_row,
									   poison_catches_unencodable(), poison_record_limits()});

	delivery_start(&start, poison_isolated_commit());
	checkpoint_note_spool_start(MySpool ? MySpool->start_lsn : InvalidXLogRecPtr);
	dead_letter_resend_queued();
	sink = decode_sink();
	if (MySpool != NULL)
	{
		merge_before_drain();
		drain_spool(sink);
	}
	decode_for_ever(sink);
}

/* Goes through the stages. It ends only by an error or an exit. */
static void
run(void)
{
	Duty duty = DUTY_NONE;
	const Options *publisher_options;

	process_run_transaction(read_pipeline, &duty);
	if (duty == DUTY_NONE)
		worker_exit(WORKER_EXIT_OUTDATED);
	process_run_transaction(claim_topics, NULL);
	if (duty == DUTY_PROVIDE_SLOT)
	{
		slot_provide();
		worker_exit(WORKER_EXIT_RESTART_AT_ONCE);
	}
	spill_wait_for_room();
	publisher_options = poison_start();
	crash_loop_check();
	slot_provide();
	reconcile_limit_offset();
	if (MyWorker.is_spooler)
		run_spooler(publisher_options);
	else
		run_delivery(publisher_options);
}

/* ---- Exiting ---- */

/*
 * Finishes delivery, and lets go of the publisher, the slot and the snapshot reader. Every exit
 * comes through here, also one by a signal. An error in here leads to a second call, which must do
 * nothing.
 */
static void
wind_down(int code, Datum unused)
{
	if (MyWorker.stage == STAGE_EXITING)
		return;
	worker_enter_stage(STAGE_EXITING);
	spill_remove();
	delivery_finish();
	if (MyReplicationSlot != NULL)
		ReplicationSlotRelease();
	scheduler_finish();
}

/* Stops the pipeline. The history gets the range from what is delivered to where the trouble is. */
static void
record_failure(void *failure)
{
	Pipeline *pipeline = MyWorker.pipeline;
	Reason reason = reason_of_error();
	XLogRecPtr other = wal_flushed_end();
	SlotState slot;

	if (!XLogRecPtrIsInvalid(MyPipeline->status.known_lsn))
		pipeline->known_lsn = MyPipeline->status.known_lsn;
	if ((reason == REASON_SLOT_AHEAD_OF_OFFSET || reason == REASON_OFFSET_AHEAD_OF_SLOT) &&
		slot_state_read(pipeline->slot_name, &slot))
		other = slot.confirmed_flush;
	poison_store_failure(failure, Min(pipeline->known_lsn, other), Max(pipeline->known_lsn, other));
}

/* Finds the reason code for an error that is not about an event. It may improve the failure. */
static Reason
diagnose(const ErrorData *error, Failure *failure)
{
	Reason reason = reason_of_error();

	if (reason != REASON_NONE && reason != REASON_WORKER_KEEPS_DYING)
		return reason;

	/* All options have been checked by STAGE_PREPARING. After that, such an error is a row's. */
	if (MyWorker.stage < STAGE_PREPARING && error->sqlerrcode == ERRCODE_INVALID_PARAMETER_VALUE)
		return REASON_INVALID_CONFIGURATION;
	if (crash_loop_diagnose(error, failure))
		return REASON_WORKER_KEEPS_DYING;

	if (failure->hint == NULL)
		failure->hint = "The worker restarts by itself. If this persists, see the server log.";
	return REASON_WORKER_ERROR;
}

/* Reports a failure and exits. A permanent one is stored, which stops the pipeline. */
static void
exit_with_failure(const ErrorData *error, Reason reason, Failure *failure)
{
	const char *name = NameStr(MyPipeline->name);
	bool permanent = reason_is_permanent(reason) && MyWorker.pipeline != NULL;

	failure->reason = reason_code(reason);
	ereport(WARNING, errcode(error->sqlerrcode),
			permanent ? errmsg("pipeline \"%s\" has stopped: %s", name, failure->message)
					  : errmsg("pipeline \"%s\" will retry: %s", name, failure->message),
			failure->event_id ? errdetail("The event is %s.", failure->event_id) : 0,
			errhint("%s", failure->hint));
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	MyPipeline->status.errors++;
	LWLockRelease(shared->lock);
	wind_down(0, (Datum) 0);
	RESUME_INTERRUPTS();

	if (permanent)
	{
		/* Decoding is over, so SQL is safe again once the historic cache entries are gone. */
		InvalidateSystemCaches();
		process_run_transaction(record_failure, failure);
	}
	handover_note_failure(reason);
	worker_report_phase(PHASE_RETRYING, reason, failure->message, failure->hint);
	worker_exit(WORKER_EXIT_FAILED);
}

/* Cleans up after the error that is being handled, and exits. */
static void
exit_after_error(void)
{
	ErrorData *error;
	Failure failure;
	PoisonOutcome outcome;

	/* A signal must not cut wind_down() short, so interrupts are held until after that. */
	HOLD_INTERRUPTS();
	MemoryContextSwitchTo(TopMemoryContext);
	error = CopyErrorData();
	FlushErrorState();
	LWLockReleaseAll();
	ConditionVariableCancelSleep();
	pgstat_report_wait_end();
	AbortOutOfAnyTransaction();
	MemoryContextSwitchTo(TopMemoryContext);

	failure = (Failure){.message = error->message, .hint = error->hint};
	outcome = poison_diagnose(error, &failure);
	if (poison_halts_spooler(error, outcome))
		failure.message =
			psprintf("it can spool no further, so its slot retains WAL: %s", failure.message);
	else if (outcome == POISON_UNRELATED)
		exit_with_failure(error, diagnose(error, &failure), &failure);
	else if (outcome != POISON_RESTART)
		exit_with_failure(
			error, outcome == POISON_BLOCKED ? REASON_EVENT_BLOCKED : REASON_KAFKA_ERROR, &failure);
	else
		handover_leave_cause(spool_cause);

	ereport(LOG,
			errmsg("pipeline \"%s\" starts again: %s", MyWorker.pipeline->name, failure.message));
	wind_down(0, (Datum) 0);
	RESUME_INTERRUPTS();
	worker_exit(WORKER_EXIT_RESTART_AT_ONCE);
}

void
outbox_cdc_worker_main(Datum database)
{
	process_set_up_signals();
	if (!worker_attach(DatumGetObjectId(database), MyBgworkerEntry->bgw_extra))
		return;
	process_connect(DatumGetObjectId(database));
	before_shmem_exit(wind_down, (Datum) 0);
	MemoryContextSwitchTo(TopMemoryContext);

	PG_TRY();
	{
		run();
	}
	PG_CATCH();
	{
		exit_after_error();
	}
	PG_END_TRY();
}
