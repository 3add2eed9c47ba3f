/*
 * crash_loop.c
 *		Stops a pipeline whose processes keep crashing at one position.
 *
 * Each crash of a background worker restarts the whole server, and the same WAL or row would cause
 * it again for ever. An unexplained error that keeps coming at one position is counted like a
 * crash.
 *
 * Spoolers have a count of their own. They take turns with the workers that deliver, at another
 * position, so with one count each would start the other's again. A loop of spoolers only ends the
 * spooling: see poison_halts_spooler().
 */
#include "postgres.h"

#include "common/event_id.h"
#include "plugin/unencodable.h"
#include "shmem/crash_counter.h"
#include "worker/core/state.h"
#include "worker/errors/crash_loop.h"

static bool is_counted = false; /* whether this worker has got as far as crash_loop_check() */

/* The id of the event that the last process was encoding when it crashed, if that is known. */
static const char *suspect = NULL;

static char *
make_hint(const char *own_hint)
{
	return psprintf("%s Remove the cause, then SELECT cdc_resume('%s').%s",
					own_hint ? own_hint : "See the server log.", MyWorker.pipeline->name,
					suspect ? psprintf(" To go on without the event that the last one was working "
									   "on: SELECT cdc_skip('%s', '%s').",
									   MyWorker.pipeline->name, suspect)
							: "");
}

static void
check_count(ScratchKind kind, const char *process)
{
	CrashCount crashes =
		crash_counter_read(MyWorker.pipeline->id, kind, MyWorker.pipeline->revision);

	if (crashes.count < CRASH_LIMIT)
		return;

	/* Delivery has gone on without a spool, so a spooler would begin somewhere else. */
	if (kind == SCRATCH_SPOOLER && MyPipeline->status.known_lsn > crashes.position)
		return;
	if (crashes.event.ordinal != 0)
		suspect = event_id_of(MyWorker.pipeline->epoch, crashes.event);
	ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR), errreason(REASON_WORKER_KEEPS_DYING),
			errmsg("its %s has died %d times in a row at one position", process, CRASH_LIMIT));
}

void
crash_loop_check(void)
{
	const Pipeline *pipeline = MyWorker.pipeline;
	ScratchKind own = MyWorker.is_spooler ? SCRATCH_SPOOLER : SCRATCH_WORKER;

	Assert(MyWorker.stage == STAGE_STARTING);
	check_count(own, "worker");
	if (!MyWorker.is_spooler)
		check_count(SCRATCH_READER, "snapshot reader");
	crash_counter_start(pipeline->id, own, pipeline->revision);
	is_counted = true;
}

/* An error that says that something is in use or not ready may go away by itself. */
static bool
will_recur(const ErrorData *error)
{
	return !error_is_circumstantial(error) &&
		   ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
}

bool
crash_loop_diagnose(const ErrorData *error, Failure *failure)
{
	if (reason_of_error() != REASON_WORKER_KEEPS_DYING)
	{
		if (!is_counted || !will_recur(error) || crash_counter_count_exit() < CRASH_LIMIT)
			return false;
		failure->message = psprintf("its worker has failed %d times in a row at one position: %s",
									CRASH_LIMIT, error->message);
	}
	failure->event_id = suspect;
	failure->hint = make_hint(error->hint);
	return true;
}
