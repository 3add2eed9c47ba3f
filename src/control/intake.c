/*
 * intake.c
 *		Stores the dead letters, problems and receipts that workers hand over.
 *
 * An offer ends with its worker, and only this process starts another. So an offer cannot change
 * while it is read, and a new worker knows of every letter that its predecessor has brought about.
 */
#include "postgres.h"

#include <unistd.h>

#include "miscadmin.h"

#include "catalog/dead_letter_store.h"
#include "catalog/problem.h"
#include "catalog/receipt.h"
#include "common/scratch_file.h"
#include "common/wal.h"
#include "control/intake.h"
#include "control/maintenance.h"
#include "shmem/shared.h"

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

/* The worker may still be appending. If so, it writes those receipts to its new file as well. */
static void
store_receipts(void *argument)
{
	const Pipeline *pipeline = argument;
	StringInfoData contents;

	if (scratch_read(scratch_path(pipeline->id, SCRATCH_TAKEN_RECEIPTS), &contents))
		receipts_store(pipeline, (const Receipt *) contents.data,
					   (int) (contents.len / sizeof(Receipt)));
}

void
intake_take_receipts(const Pipeline *pipeline)
{
	const char *issued = scratch_path(pipeline->id, SCRATCH_RECEIPTS);
	const char *taken = scratch_path(pipeline->id, SCRATCH_TAKEN_RECEIPTS);

	/* A file that an earlier attempt has left comes first. */
	if ((access(taken, F_OK) == 0 || rename(issued, taken) == 0) &&
		chore_attempt(store_receipts, unconstify(Pipeline *, pipeline)))
		(void) unlink(taken);
}
