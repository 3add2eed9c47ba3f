/*
 * handover.c
 *		Decides when a pipeline's worker is to spool, in place of delivering.
 *
 * A worker does one or the other for all of its life, so they take turns with the slot. One that
 * cannot deliver leaves the cause in shared memory, and exits. The next worker then spools, if that
 * would help, and fill.c decides when it hands back.
 */
#include "postgres.h"

#include "common/guc.h"
#include "kafka_client/publisher_conn.h"
#include "shmem/spool_limits.h"
#include "worker/core/event_loop.h"
#include "worker/spool/handover.h"
#include "worker/spool/spool.h"

#define LOOK_INTERVAL_MS 200

/*
 * Kafka is too slow if the worker has waited for it for three quarters of a window, and at that
 * pace would not catch up in a minute. Spooling then frees the WAL several times sooner, and takes
 * little of Kafka's time.
 */
#define WINDOW_MS 5000
#define STALLED_MS (WINDOW_MS * 3 / 4)
#define WINDOWS_TO_CATCH_UP 12

/*
 * What Kafka has yet to acknowledge is sent again by the next worker, so one that gave up too soon
 * might never deliver anything. It gets this long for its first checkpoint.
 */
#define PATIENCE_MS 10000

static struct
{
	Instant started;
	Instant next_look;
	XLogRecPtr reconciled_lsn; /* invalid until then */

	/* As of the start of the window. */
	Instant window_start;
	int64 stalled_ms;
	int64 lag;
} watch;

bool
handover_spools_behind_failure(const Pipeline *pipeline)
{
	Reason reason = pipeline->failure ? reason_from_code(pipeline->failure->reason) : REASON_NONE;

	return pipelines_enabled && pipeline->goal == GOAL_RUNNING && !pipeline->awaits_update &&
		   (reason == REASON_EVENT_BLOCKED || reason == REASON_SCHEMA_REJECTED ||
			reason == REASON_OFFSET_TOPIC_INVALID || reason == REASON_SPOOL_DAMAGED);
}

static void
leave_cause(SpoolCause cause)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	MyPipeline->spool.cause = cause;
	LWLockRelease(shared->lock);
}

SpoolCause
handover_take(const Pipeline *pipeline)
{
	SpoolCause cause =
		handover_spools_behind_failure(pipeline) ? SPOOL_AFTER_FAILURE : MyPipeline->spool.cause;

	leave_cause(SPOOL_NOT_WANTED);
	if (cause == SPOOL_NOT_WANTED || (pipeline->failure == NULL && !pipeline_should_run(pipeline)))
		return SPOOL_NOT_WANTED;
	return spool_would_help(pipeline->id, &pipeline->wal) ? cause : SPOOL_NOT_WANTED;
}

void
handover_note_failure(Reason reason)
{
	if (reason == REASON_KAFKA_ERROR || reason == REASON_KAFKA_FILE_INVALID ||
		reason == REASON_TRANSACTION_FAILED || reason == REASON_PUBLISHER_EXITED)
		leave_cause(SPOOL_AFTER_FAILURE);
}

void
handover_note_reconciled(void)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	MyPipeline->spool.offset_limit = PG_UINT64_MAX;
	MyPipeline->spool.room_needed = 0;
	LWLockRelease(shared->lock);
	watch.reconciled_lsn = MyPipeline->status.known_lsn;
}

/* The WAL that neither Kafka nor the spool has. */
static int64
current_lag(void)
{
	XLogRecPtr passed = Max(MyPipeline->status.known_lsn, MySpool ? MySpool->end_lsn : 0);

	return (int64) (wal_flushed_end() - passed);
}

static void
begin_window(void)
{
	watch.window_start = instant_now();
	watch.stalled_ms = event_loop_stalled_ms();
	watch.lag = current_lag();
}

static bool
has_had_its_chance(void)
{
	int64 patience = PATIENCE_MS;

	if (worker_is_exactly_once())
		patience = Max(patience, publisher->offset_answer.transaction_timeout_ms);
	return MyPipeline->status.known_lsn > watch.reconciled_lsn ||
		   milliseconds_since(watch.started) >= patience;
}

/* While the spool is being sent, no WAL is read at all, however fast Kafka is. */
static bool
is_falling_behind(void)
{
	int64 lag_before = watch.lag;
	bool has_stalled;

	if (milliseconds_since(watch.window_start) < WINDOW_MS)
		return false;
	has_stalled = event_loop_stalled_ms() - watch.stalled_ms >= STALLED_MS;
	begin_window();
	return (has_stalled || MySpool != NULL) &&
		   (lag_before - watch.lag) * WINDOWS_TO_CATCH_UP < watch.lag && has_had_its_chance();
}

static SpoolCause
find_cause(void)
{
	if (publisher->health == KAFKA_UNREACHABLE)
		return SPOOL_FOR_OUTAGE;
	return publisher->registry.waiting || is_falling_behind() ? SPOOL_FOR_BACKLOG
															  : SPOOL_NOT_WANTED;
}

static void
look(void)
{
	SpoolCause cause;

	if (milliseconds_until(watch.next_look) > 0 || worker_is_outdated())
		return;
	watch.next_look = milliseconds_from_now(LOOK_INTERVAL_MS);
	cause = find_cause();
	if (cause == SPOOL_NOT_WANTED || !spool_would_help(MyPipeline->id, &MyWorker.options->wal))
		return;
	leave_cause(cause);
	worker_make_way();
}

void
handover_watch(void)
{
	watch.started = instant_now();
	watch.reconciled_lsn = PG_UINT64_MAX;
	begin_window();
	event_loop_watch(look);
}
