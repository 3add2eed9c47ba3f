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
#include "worker/position/checkpoint.h"
#include "worker/spool/handover.h"
#include "worker/spool/spool.h"

#define LOOK_INTERVAL_MS 200

/*
 * Kafka is too slow if delivery is more than a window behind, the worker has waited for Kafka for
 * three quarters of that window, and at that pace it would not catch up in a minute. Spooling then
 * frees the WAL several times sooner, and takes little of Kafka's time.
 */
#define WINDOW_MS 5000
#define WINDOWS_TO_CATCH_UP 12

/*
 * The next worker sends again whatever no checkpoint covers, so one that gave up too soon might
 * never get anywhere. Its first checkpoint may cover only a few records, but the second covers all
 * that was queued before the first. So it stays for two, unless nothing moves for this long.
 */
#define PATIENCE_MS 10000
#define CHECKPOINTS_PER_TURN 2

typedef struct Sample
{
	Instant time;
	XLogRecPtr wal_end;
	XLogRecPtr delivered;
	EventLoopTotals totals;
} Sample;

static struct
{
	Instant last_progress;
	uint64 acknowledged; /* records and offsets, by then */
	Instant next_look;
	Sample window_start;
} watch;

bool
handover_spools_behind_failure(const Pipeline *pipeline)
{
	Reason reason = pipeline->failure ? reason_from_code(pipeline->failure->reason) : REASON_NONE;

	return pipelines_enabled && !pipeline->is_dry && pipeline->goal == GOAL_RUNNING &&
		   !pipeline->awaits_update &&
		   (reason == REASON_EVENT_BLOCKED || reason == REASON_SCHEMA_REJECTED ||
			reason == REASON_OFFSET_TOPIC_INVALID || reason == REASON_SPOOL_DAMAGED ||
			reason == REASON_SPOOL_OUTDATED);
}

void
handover_leave_cause(SpoolCause cause)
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

	handover_leave_cause(SPOOL_NOT_WANTED);
	if (cause == SPOOL_NOT_WANTED || pipeline->is_dry ||
		(pipeline->failure == NULL && !pipeline_should_run(pipeline)))
		return SPOOL_NOT_WANTED;
	return spool_would_help(pipeline->id, &pipeline->wal) ? cause : SPOOL_NOT_WANTED;
}

void
handover_note_failure(Reason reason)
{
	if (reason == REASON_KAFKA_ERROR || reason == REASON_KAFKA_FILE_INVALID ||
		reason == REASON_KAFKA_CODEC_REFUSED || reason == REASON_KAFKA_REQUEST_TOO_LARGE ||
		reason == REASON_KAFKA_THROTTLED || reason == REASON_TRANSACTION_FAILED ||
		reason == REASON_PUBLISHER_EXITED)
		handover_leave_cause(SPOOL_AFTER_FAILURE);
}

void
handover_note_reconciled(void)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	MyPipeline->spool.offset_limit = PG_UINT64_MAX;

	/* Whatever stood in a spooler's way is settled, except a spool that is still full. */
	if (MySpool == NULL || MyPipeline->spool.room_needed == PG_INT64_MAX)
		MyPipeline->spool.room_needed = 0;
	LWLockRelease(shared->lock);
}

static Sample
take_sample(void)
{
	return (Sample){instant_now(), wal_flushed_end(), MyPipeline->status.known_lsn,
					event_loop_totals()};
}

static bool
kafka_is_too_slow(const Sample *before, const Sample *now)
{
	int64 lag = (int64) (now->wal_end - now->delivered);
	int64 written = (int64) (now->wal_end - before->wal_end);
	int64 passed = (int64) (now->delivered - before->delivered);

	/* Within one long transaction the position stands still, so its records are the measure. */
	if (passed == 0)
		passed = now->totals.bytes_flushed - before->totals.bytes_flushed;
	return now->delivered < before->wal_end &&
		   now->totals.stalled_us - before->totals.stalled_us >=
			   (now->time - before->time) * 3 / 4 &&
		   (passed - written) * WINDOWS_TO_CATCH_UP < lag;
}

static bool
has_had_its_chance(void)
{
	int64 patience = PATIENCE_MS;

	if (worker_is_exactly_once())
		patience = Max(patience, publisher->offset_answer.transaction_timeout_ms);
	return checkpoint_count() >= CHECKPOINTS_PER_TURN ||
		   milliseconds_since(watch.last_progress) >= patience;
}

/*
 * While the spool is being sent, no WAL is read at all, however fast Kafka is. But to accept a gap,
 * a worker first checks all of the spool, and one that made way would have to begin that again.
 */
static bool
is_falling_behind(void)
{
	Sample before = watch.window_start;

	if (MyWorker.pipeline->resolution != RESOLVE_NOTHING && publisher_has_answered())
		return false;
	if (milliseconds_since(before.time) < WINDOW_MS)
		return false;
	watch.window_start = take_sample();
	return (MySpool != NULL || kafka_is_too_slow(&before, &watch.window_start)) &&
		   has_had_its_chance();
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
	if (watch.acknowledged < publisher->records_delivered + publisher->offsets_stored)
	{
		watch.acknowledged = publisher->records_delivered + publisher->offsets_stored;
		watch.last_progress = instant_now();
	}
	cause = find_cause();
	if (cause == SPOOL_NOT_WANTED || !spool_would_help(MyPipeline->id, &MyWorker.options->wal))
		return;
	handover_leave_cause(cause);
	worker_make_way();
}

void
handover_watch(void)
{
	watch.last_progress = instant_now();
	watch.window_start = take_sample();
	event_loop_watch(look);
}
