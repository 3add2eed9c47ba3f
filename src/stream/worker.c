/*
 * worker.c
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

#include "encode/encode.h"
#include "state/process.h"
#include "state/slot_state.h"
#include "state/wal.h"
#include "stream/checkpoint.h"
#include "stream/decode.h"
#include "stream/pump.h"
#include "stream/self.h"
#include "stream/slot.h"
#include "stream/worker.h"

static Pipeline *pipeline = NULL;
static Capture *capture = NULL;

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

/* Leaves "capture" NULL if the pipeline no longer wants a worker. */
static void
read_configuration(void *unused)
{
	pipeline = pipeline_find(NameStr(self->name));
	if (pipeline == NULL || strcmp(pipeline->id, self->id) != 0 || !pipeline_should_run(pipeline))
		return;

	self_report_revision(pipeline->revision);
	slot_verify(pipeline);
	capture = capture_for_pipeline(pipeline);
	capture->repaired_lsn = wal_inserted_end();
	capture->repaired = publication_freeze(pipeline->publication_name);
	encode_pin_settings_for_process();
}

static void
run(void)
{
	process_run_transaction(read_configuration, NULL);
	if (capture == NULL)
		return;

	CheckLogicalDecodingRequirements();
	allow_own_plugin();
	slot_create_if_new(pipeline);
	slot_acquire(pipeline);
	pump_start(pipeline, capture->options);
	decode_for_ever(capture);
}

/* Does nothing the second time, which an error in here would bring about. */
static void
wind_down(int code, Datum unused)
{
	static bool begun = false;

	if (begun)
		return;
	begun = true;
	pump_finish();
	if (MyReplicationSlot != NULL)
	{
		checkpoint_finish();
		ReplicationSlotRelease();
	}
}

static void
record_failure(void *failure)
{
	pipeline_record_failure(pipeline, failure);
}

/* Errors that say nothing about the value being encoded. */
static bool
is_circumstantial(int sqlstate)
{
	int category = ERRCODE_TO_CATEGORY(sqlstate);

	return category == ERRCODE_OPERATOR_INTERVENTION ||
		   category == ERRCODE_INSUFFICIENT_RESOURCES || category == ERRCODE_SYSTEM_ERROR ||
		   category == ERRCODE_TRANSACTION_ROLLBACK;
}

static Reason
diagnose(const ErrorData *error, Failure *failure)
{
	Reason reason = reason_of_error();
	const char *unencodable = decode_interrupted_event();

	*failure = (Failure){NULL, error->message, error->hint, pump_refused_event()};
	if (reason != REASON_NONE)
		return reason;

	if (unencodable != NULL && !is_circumstantial(error->sqlerrcode))
	{
		/* A type's own message may quote the value. */
		failure->message = psprintf("a row could not be encoded (SQLSTATE %s)",
									unpack_sql_state(error->sqlerrcode));
		failure->hint = "To go on without it, set skipped.operations for its table until the slot "
						"has passed it.";
		failure->event_id = unencodable;
		return REASON_EVENT_BLOCKED;
	}
	if (capture == NULL && error->sqlerrcode == ERRCODE_INVALID_PARAMETER_VALUE)
		return REASON_INVALID_CONFIGURATION;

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
	failure.reason = reason_code(reason);
	permanent = reason_is_permanent(reason) && pipeline != NULL;
	ereport(WARNING, errcode(error->sqlerrcode),
			permanent
				? errmsg("pipeline \"%s\" has stopped: %s", NameStr(self->name), failure.message)
				: errmsg("pipeline \"%s\" will retry: %s", NameStr(self->name), failure.message),
			failure.event_id ? errdetail("The event is %s.", failure.event_id) : 0,
			errhint("%s", failure.hint));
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
