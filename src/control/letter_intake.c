/*
 * letter_intake.c
 *		Stores the dead letters that workers offer.
 *
 * An offer ends with its worker, and only this process starts another. So the file cannot change
 * while it is read, and a new worker knows of every letter that its predecessor has brought about.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "control/chores.h"
#include "control/letter_intake.h"
#include "state/shared.h"
#include "state/wal.h"
#include "stream/letter.h"

static bool
is_on_offer(const Pipeline *pipeline)
{
	const SharedPipeline *entry;
	bool offered;

	LWLockAcquire(shared->lock, LW_SHARED);
	entry = shared_find_pipeline(MyDatabaseId, pipeline->id);
	offered = entry != NULL && entry->offers_letter;
	LWLockRelease(shared->lock);
	return offered;
}

static void
store(void *pipeline)
{
	const Letter *letter = letter_read_file(pipeline);

	if (letter == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FILE),
				errmsg("the worker of pipeline \"%s\" has withdrawn a dead letter",
					   ((Pipeline *) pipeline)->name));
	letter_insert(pipeline, letter);
}

bool
letter_intake(Pipeline *pipeline)
{
	SharedPipeline *entry;
	XLogRecPtr stored_by;

	if (!is_on_offer(pipeline))
		return true;
	if (!chore_attempt(store, pipeline))
		return false;

	stored_by = wal_flushed_end();
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	entry = shared_find_pipeline(MyDatabaseId, pipeline->id);
	if (entry != NULL && entry->offers_letter)
	{
		entry->offers_letter = false;
		entry->letter_stored_by = stored_by;
		SetLatch(entry->worker_latch);
	}
	LWLockRelease(shared->lock);
	return true;
}
