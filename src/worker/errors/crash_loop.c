/*
 * crash_loop.c
 *		Stops a pipeline whose processes keep dying at one position.
 *
 * Each crash restarts the whole server, and the same WAL or row would bring it about for ever.
 */
#include "postgres.h"

#include "common/event_id.h"
#include "plugin/unencodable.h"
#include "shmem/crash_counter.h"
#include "worker/errors/crash_loop.h"

static const Pipeline *running = NULL;
static const char *suspect = NULL;

static char *
parking_hint(const char *own_hint)
{
	return psprintf("%s Remove the cause, then SELECT cdc_resume('%s').%s",
					own_hint ? own_hint : "See the server log.", running->name,
					suspect ? psprintf(" To go on without the event that the last one was working "
									   "on: SELECT cdc_skip('%s', '%s').",
									   running->name, suspect)
							: "");
}

static void
refuse_after_deaths(ScratchKind kind, const char *process)
{
	CrashCount deaths = crash_counter_read(running->id, kind, running->revision);

	if (deaths.count < CRASH_LIMIT)
		return;
	if (deaths.event.ordinal != 0)
		suspect = event_id_of(running->epoch, deaths.event);
	ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR), errreason(REASON_WORKER_KEEPS_DYING),
			errmsg("its %s has died %d times in a row at one position", process, CRASH_LIMIT));
}

void
parking_begin(const Pipeline *pipeline)
{
	running = pipeline;
	refuse_after_deaths(SCRATCH_WORKER, "worker");
	refuse_after_deaths(SCRATCH_READER, "snapshot reader");
	crash_counter_start(pipeline->id, SCRATCH_WORKER, pipeline->revision);
}

/* One that says that something is in use or not ready may pass by itself. */
static bool
will_recur(const ErrorData *error)
{
	return !error_is_circumstantial(error) &&
		   ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
}

bool
parking_diagnose(const ErrorData *error, Failure *failure)
{
	if (reason_of_error() != REASON_WORKER_KEEPS_DYING)
	{
		if (running == NULL || !will_recur(error) || crash_counter_count_exit() < CRASH_LIMIT)
			return false;
		failure->message = psprintf("its worker has failed %d times in a row at one position: %s",
									CRASH_LIMIT, error->message);
	}
	failure->event_id = suspect;
	failure->hint = parking_hint(error->hint);
	return true;
}
