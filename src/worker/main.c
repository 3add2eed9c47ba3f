/*
 * main.c
 *		A pipeline's worker, from its start to its exit.
 *
 * A worker runs one revision of one pipeline. It recovers from nothing: after any error, and after
 * any change to the pipeline, it exits, and the manager starts another from the slot's position.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "replication/logical.h"
#include "replication/slot.h"
#include "storage/ipc.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "catalog/emit_slot.h"
#include "catalog/progress.h"
#include "catalog/query.h"
#include "catalog/snapshot_queue.h"
#include "common/wal.h"
#include "encode/encode.h"
#include "encode/size_limit.h"
#include "plugin/unmatched_names.h"
#include "shmem/process.h"
#include "shmem/slot_state.h"
#include "shmem/table_counters.h"
#include "worker/backfill/cursor_seal.h"
#include "worker/backfill/scheduler.h"
#include "worker/core/event_loop.h"
#include "worker/core/my_pipeline.h"
#include "worker/decode.h"
#include "worker/decoding/spill.h"
#include "worker/errors/crash_loop.h"
#include "worker/errors/dead_letter.h"
#include "worker/errors/poison.h"
#include "worker/main.h"
#include "worker/position/checkpoint.h"
#include "worker/position/kafka_txn.h"
#include "worker/position/reconcile.h"
#include "worker/position/slot.h"

static Pipeline *pipeline = NULL;
static const Options *options = NULL;
static Capture *capture = NULL;
static bool only_makes_slot = false; /* for cdc_emit(), while the pipeline does not run */

BackgroundWorkerHandle *
worker_launch(const Pipeline *wanted)
{
	BackgroundWorker worker = process_describe("worker", wanted->name);

	worker.bgw_main_arg = ObjectIdGetDatum(MyDatabaseId);
	strlcpy(worker.bgw_extra, wanted->id, BGW_EXTRALEN);
	return process_launch(&worker);
}

/* Recent minor releases load only listed plugins. This lists ours for this process alone. */
static void
allow_own_plugin(void)
{
	if (GetConfigOption("output_plugin_libraries", true, false) != NULL)
		SetConfigOption("output_plugin_libraries", PLUGIN_NAME, PGC_SUSET, PGC_S_OVERRIDE);
}

/* Returns whether the pipeline has nothing left to do. The manager drops its slot. */
static bool
finish_if_done(void)
{
	JobSummary jobs = snapshot_job_summary(pipeline);

	if (jobs.total == 0 || jobs_unfinished(jobs) > 0)
		return false;
	catalog_run("UPDATE outbox_cdc.pipeline SET goal = 'finished'"
				" WHERE id = $1::uuid AND revision = $2::bigint",
				pipeline->id, psprintf(INT64_FORMAT, pipeline->revision));
	return true;
}

/* Leaves "options" NULL if the pipeline is not to run. */
static void
read_pipeline(void *unused)
{
	pipeline = pipeline_find(NameStr(self->name));
	if (pipeline == NULL || strcmp(pipeline->id, self->id) != 0)
		return;
	if (!pipeline_should_run(pipeline))
	{
		only_makes_slot = emit_slot_is_wanted(pipeline);
		return;
	}
	self_report_revision(pipeline->revision);
	options = pipeline_options(pipeline);
	if (options->snapshot_mode == SNAPSHOT_MODE_INITIAL_ONLY && finish_if_done())
		options = NULL;
}

static void
read_capture(void *argument)
{
	StoredOffset *start = argument;

	capture = capture_for_pipeline(pipeline);
	unmatched_names_check_upgraded(pipeline, capture);
	if (XLogRecPtrIsInvalid(start->last_event.commit_lsn))
		capture->takeover = takeover_find(pipeline);
	capture->repaired_lsn = wal_inserted_end();
	capture->repaired = publication_freeze(capture_require_selection(capture));
	table_counters_forget_dropped(self);
	if (!self_follows_change())
		snapshot_queue_for_restart(pipeline);
	snapshot_queue_take_up(pipeline);
	cursors_restore(pipeline, &start->cursors);
	schedule_load(pipeline);
	dead_letter_start(pipeline, options);
	progress_end_former_failure(pipeline);
	encode_pin_settings_for_process();
	size_limit_set_for_process(options);
}

static void
provide_slot(void)
{
	CheckLogicalDecodingRequirements();
	allow_own_plugin();
	slot_provide(pipeline);
}

static void
run(void)
{
	StoredOffset start;

	process_run_transaction(read_pipeline, NULL);
	if (only_makes_slot)
	{
		provide_slot();
		self_plan_restart();
	}
	if (options == NULL)
		return;

	spill_wait_for_room(pipeline);
	parking_begin(pipeline);
	provide_slot();
	pump_start(pipeline, poison_start(pipeline, options));
	start = reconcile(pipeline, options);
	process_run_transaction(read_capture, &start);
	checkpoint_start(&start, options_offset_topic(options) != NULL);
	if (options->delivery == DELIVERY_EXACTLY_ONCE)
		batch_start(poison_isolated_commit());
	resend_queued(pipeline, capture);
	decode_for_ever(capture, start.last_event);
}

/* Does nothing the second time, which an error in here would bring about. */
static void
wind_down(int code, Datum unused)
{
	static bool begun = false;

	if (begun)
		return;
	begun = true;
	spill_remove();
	pump_finish();
	if (MyReplicationSlot != NULL)
		ReplicationSlotRelease();
	schedule_finish();
}

/* The range is from what is known to be delivered to where the trouble lies. */
static void
record_failure(void *failure)
{
	Reason reason = reason_of_error();
	XLogRecPtr other = wal_flushed_end();
	SlotState slot;

	if (!XLogRecPtrIsInvalid(self->status.known_lsn))
		pipeline->known_lsn = self->status.known_lsn;
	if ((reason == REASON_SLOT_AHEAD_OF_OFFSET || reason == REASON_OFFSET_AHEAD_OF_SLOT) &&
		slot_state_read(pipeline->slot_name, &slot))
		other = slot.confirmed_flush;
	(void) progress_store_failure(pipeline, failure, Min(pipeline->known_lsn, other),
								  Max(pipeline->known_lsn, other));
}

/* REASON_NONE if there is nothing to report, as the next worker will do better. */
static Reason
diagnose(ErrorData *error, Failure *failure)
{
	Reason reason = reason_of_error();

	*failure = (Failure){NULL, error->message, error->hint};
	if (poison_diagnose(error, failure, &reason))
		return reason;
	if (reason != REASON_NONE && reason != REASON_WORKER_KEEPS_DYING)
		return reason;
	if (capture == NULL && error->sqlerrcode == ERRCODE_INVALID_PARAMETER_VALUE)
		return REASON_INVALID_CONFIGURATION;
	if (parking_diagnose(error, failure))
		return REASON_WORKER_KEEPS_DYING;

	if (failure->hint == NULL)
		failure->hint = "The worker restarts by itself. If this persists, see the server log.";
	return REASON_WORKER_ERROR;
}

static void
handle_error(void)
{
	ErrorData *error;
	Failure failure;
	Reason reason;
	bool permanent;

	HOLD_INTERRUPTS();
	MemoryContextSwitchTo(TopMemoryContext);
	error = CopyErrorData();
	FlushErrorState();
	LWLockReleaseAll();
	ConditionVariableCancelSleep();
	pgstat_report_wait_end();
	AbortOutOfAnyTransaction();
	MemoryContextSwitchTo(TopMemoryContext);

	reason = diagnose(error, &failure);
	if (reason == REASON_NONE)
	{
		ereport(LOG, errmsg("pipeline \"%s\" starts again: %s", pipeline->name, failure.message));
		wind_down(0, (Datum) 0);
		RESUME_INTERRUPTS();
		self_plan_restart();
		return;
	}
	failure.reason = reason_code(reason);
	permanent = reason_is_permanent(reason) && pipeline != NULL;
	ereport(WARNING, errcode(error->sqlerrcode),
			permanent
				? errmsg("pipeline \"%s\" has stopped: %s", NameStr(self->name), failure.message)
				: errmsg("pipeline \"%s\" will retry: %s", NameStr(self->name), failure.message),
			failure.event_id ? errdetail("The event is %s.", failure.event_id) : 0,
			errhint("%s", failure.hint));
	self_count_error();
	wind_down(0, (Datum) 0);
	RESUME_INTERRUPTS();

	if (permanent)
	{
		/* Decoding is over, and SQL is safe again once its historic caches are gone. */
		InvalidateSystemCaches();
		process_run_transaction(record_failure, &failure);
	}
	self_report_phase(PHASE_RETRYING, reason, failure.message, failure.hint);
}

void
outbox_cdc_worker_main(Datum database)
{
	process_set_up_signals();
	if (!self_attach(DatumGetObjectId(database), MyBgworkerEntry->bgw_extra))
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
		handle_error();
	}
	PG_END_TRY();
}
