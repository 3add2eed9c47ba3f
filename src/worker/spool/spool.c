/*
 * spool.c
 *		This worker's view of its pipeline's spool.
 *
 * A pipeline has one worker at a time, and only that decides what the spool's row says. So the row
 * is read once, at the start, and MySpool stays true.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "shmem/process.h"
#include "worker/core/event_loop.h"
#include "worker/spool/frame.h"
#include "worker/spool/spool.h"

typedef struct Fetch
{
	int64 number;
	Segment *segment;
} Fetch;

Spool *MySpool = NULL;

void
spool_load(void)
{
	MySpool = spool_find(MyWorker.pipeline);
	spool_report();
}

void
spool_report(void)
{
	SharedSpool *live = &MyPipeline->spool;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	live->bytes = MySpool ? MySpool->bytes : 0;
	if (live->bytes == 0 || live->bytes >= live->peak_bytes ||
		!phase_is_delivering(MyPipeline->status.phase))
	{
		live->peak_bytes = live->bytes;
		live->peak_at = instant_now();
	}
	LWLockRelease(shared->lock);
}

static void
read_segment(void *argument)
{
	Fetch *fetch = argument;

	fetch->segment = spool_read_segment(MyWorker.pipeline, fetch->number);
}

Segment *
spool_fetch(int64 number)
{
	Fetch fetch = {number};

	process_run_transaction(read_segment, &fetch);
	return fetch.segment && frame_is_sound(MyWorker.pipeline, fetch.segment) ? fetch.segment : NULL;
}

static void
release(void *delivered)
{
	spool_release(MyWorker.pipeline, MySpool, Min(*(XLogRecPtr *) delivered, MySpool->end_lsn));
}

void
spool_advance(XLogRecPtr delivered)
{
	process_run_transaction(release, &delivered);
	spool_report();
}

/* A gap includes the transactions on either side, since the lost segments may have had parts. */
List *
spool_find_damage(void)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc segment", ALLOCSET_DEFAULT_SIZES);
	XLogRecPtr sound_until = MySpool->start_lsn;
	SpoolGap *open_gap = NULL;
	List *gaps = NIL;

	for (int64 number = MySpool->first_segment; number < MySpool->next_segment; number++)
	{
		MemoryContext previous = MemoryContextSwitchTo(scratch);
		const Segment *segment = spool_fetch(number);

		MemoryContextSwitchTo(previous);
		if (segment != NULL)
		{
			if (open_gap != NULL)
				open_gap->to = segment->first_lsn;
			open_gap = NULL;
			sound_until = segment->last_lsn;
		}
		else if (open_gap != NULL)
			open_gap->next_segment++;
		else
		{
			open_gap = palloc(sizeof(SpoolGap));
			*open_gap =
				(SpoolGap){sound_until, Max(MySpool->end_lsn, MySpool->last_event.commit_lsn),
						   number, number + 1};
			gaps = lappend(gaps, open_gap);
		}
		MemoryContextReset(scratch);
		event_loop_serve();
	}
	MemoryContextDelete(scratch);
	return gaps;
}

void
spool_patch(const List *damage)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc segment", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);
	ListCell *cell;

	foreach (cell, damage)
	{
		const SpoolGap *gap = lfirst(cell);

		for (int64 number = gap->first_segment; number < gap->next_segment; number++)
		{
			Segment empty = {number, gap->to, gap->to, GetCurrentTimestamp()};
			FrameWriter writer = {0};

			initStringInfo(&writer.entries);
			frame_seal(&writer, MyWorker.pipeline, &empty);
			spool_store_segment(MyWorker.pipeline, &empty);
			MemoryContextReset(scratch);
		}
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(scratch);
	if (damage != NIL)
		spool_count_bytes(MyWorker.pipeline, MySpool);
}
