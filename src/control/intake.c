/*
 * intake.c
 *		Stores the dead letters and problems that workers offer.
 *
 * An offer ends with its worker, and only this process starts another. So an offer cannot change
 * while it is read, and a new worker knows of every letter that its predecessor has brought about.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "config/problem.h"
#include "control/chores.h"
#include "control/intake.h"
#include "state/shared.h"
#include "state/wal.h"
#include "stream/letter.h"

typedef struct Intake
{
	const Pipeline *pipeline;
	Offer offer;
	ProblemNote problem;
} Intake;

static void
store_letter(const Pipeline *pipeline)
{
	const Letter *letter = letter_read_file(pipeline);

	if (letter == NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_FILE),
			errmsg("the worker of pipeline \"%s\" has withdrawn a dead letter", pipeline->name));
	letter_insert(pipeline, letter);
}

static void
store(void *argument)
{
	const Intake *intake = argument;

	if (intake->offer == OFFER_LETTER)
		store_letter(intake->pipeline);
	else
		problem_store(intake->pipeline, &intake->problem);
}

bool
intake_take_offer(Pipeline *pipeline)
{
	Intake intake = {pipeline, OFFER_NONE};
	SharedPipeline *entry;
	XLogRecPtr stored_by;

	LWLockAcquire(shared->lock, LW_SHARED);
	if ((entry = shared_find_pipeline(MyDatabaseId, pipeline->id)) != NULL)
		intake = (Intake){pipeline, entry->offer, entry->offered_problem};
	LWLockRelease(shared->lock);
	if (intake.offer == OFFER_NONE)
		return true;
	if (!chore_attempt(store, &intake))
		return false;
	stored_by = wal_flushed_end();

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	entry = shared_find_pipeline(MyDatabaseId, pipeline->id);
	if (entry != NULL && entry->offer != OFFER_NONE)
	{
		entry->offer = OFFER_NONE;
		entry->offer_stored_by = stored_by;
		SetLatch(entry->worker_latch);
	}
	LWLockRelease(shared->lock);
	return true;
}
