/*
 * spool.c
 *		This worker's view of its pipeline's spool, and the gaps that it may come to have.
 *
 * A pipeline has one worker at a time, and only that decides what the spool's row says. So the row
 * is read once, at the start, and MySpool stays true.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/history.h"
#include "common/event_id.h"
#include "shmem/process.h"
#include "worker/core/event_loop.h"
#include "worker/spool/frame.h"
#include "worker/spool/spool.h"

typedef struct Fetch
{
	int64 number;
	Segment *segment;
} Fetch;

/* A range of WAL whose events the spool should have, and does not. */
typedef struct SpoolGap
{
	XLogRecPtr from;
	XLogRecPtr to;

	/* The segments that are damaged or missing. A hole after the spool's end has none. */
	int64 first_segment;
	int64 segments;
} SpoolGap;

Spool *MySpool = NULL;
static XLogRecPtr last_replayed_commit;

void
spool_load(void)
{
	MySpool = spool_find(MyWorker.pipeline);
	spool_report();
}

bool
spool_is_lost(void)
{
	return MySpool == NULL && MyWorker.pipeline->has_spool;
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

/* The offset can be beyond the spool's end, which then follows it. */
static void
release(void *argument)
{
	XLogRecPtr delivered = *(XLogRecPtr *) argument;

	MySpool->end_lsn = Max(MySpool->end_lsn, delivered);
	spool_release(MyWorker.pipeline, MySpool, delivered);
}

void
spool_advance(XLogRecPtr delivered)
{
	process_run_transaction(release, &delivered);
	spool_report();
}

/* ---- Epochs ---- */

static void
replace_epoch(Bytes bytes, const char *old_id)
{
	const int length = EVENT_ID_LENGTH - EVENT_ID_ORDINAL_DIGITS;

	for (int i = 0; i + length <= bytes.length; i++)
		if (memcmp(bytes.data + i, old_id, length) == 0)
			event_id_write_digits(unconstify(char *, bytes.data + i), MyWorker.pipeline->epoch,
								  EVENT_ID_EPOCH_DIGITS);
}

/*
 * A restored server reuses LSNs. With the ids that it gave them before it was adopted, consumers
 * would take its events for ones that they have seen. CloudEvents can have the id in the value.
 */
void
spool_renumber(const Record *record)
{
	for (uint32 epoch = MySpool->epoch; epoch < MyWorker.pipeline->epoch; epoch++)
	{
		char old_id[EVENT_ID_LENGTH + 1];

		event_id_format(old_id, epoch, record->event.commit_lsn, 0);
		replace_epoch(record->value, old_id);
		for (int i = 0; i < record->header_count; i++)
			replace_epoch(record->headers[i].value, old_id);
	}
}

/* ---- Gaps ---- */

static List *
add_gap(List *gaps, SpoolGap gap)
{
	return lappend(gaps, memcpy(palloc(sizeof(gap)), &gap, sizeof(gap)));
}

static void
ignore_transaction(RecordSink *sink, TransactionId xid, XLogRecPtr commit_end)
{
}

static void
ignore_receipt(Oid table, TransactionId xid, XLogRecPtr commit_end)
{
}

static void
note_commit(RecordSink *sink, const Record *record)
{
	last_replayed_commit = record->event.commit_lsn;
}

/* Where the last commit begins of which a segment has records, or else where the spool does. */
static XLogRecPtr
last_commit_in(int64 number)
{
	const Segment *segment = number >= MySpool->first_segment ? spool_fetch(number) : NULL;
	RecordSink sink = {ignore_transaction, note_commit, .outbox_row_enqueued = ignore_receipt};

	last_replayed_commit = MySpool->start_lsn;
	if (segment != NULL)
		frame_replay(segment->frame, &sink);
	return last_replayed_commit;
}

/* A gap includes the transactions on either side, since the lost segments may have had parts. */
static List *
find_unreadable(XLogRecPtr delivered)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc segment", ALLOCSET_DEFAULT_SIZES);
	List *gaps = NIL;

	for (int64 number = MySpool->first_segment; number < MySpool->next_segment;)
	{
		MemoryContext previous = MemoryContextSwitchTo(scratch);
		SpoolGap gap = {.first_segment = number};
		const Segment *segment = NULL;

		while (number < MySpool->next_segment && (segment = spool_fetch(number++)) == NULL)
		{
			gap.segments++;
			MemoryContextReset(scratch);
			event_loop_serve();
		}
		gap.to =
			segment ? segment->first_lsn : Max(MySpool->end_lsn, MySpool->last_event.commit_lsn);
		if (gap.segments > 0)
			gap.from = last_commit_in(gap.first_segment - 1);
		gap.from = Max(gap.from, delivered);
		MemoryContextSwitchTo(previous);
		MemoryContextReset(scratch);
		if (gap.segments > 0)
			gaps = add_gap(gaps, gap);
		event_loop_serve();
	}
	MemoryContextDelete(scratch);
	return gaps;
}

static void
rebuild_indexes(void *unused)
{
	spool_rebuild_indexes();
}

List *
spool_find_damage(XLogRecPtr delivered)
{
	if (find_unreadable(delivered) == NIL)
		return NIL;
	process_run_transaction(rebuild_indexes, NULL);
	return find_unreadable(delivered);
}

List *
spool_find_hole(XLogRecPtr delivered, XLogRecPtr slot)
{
	XLogRecPtr from = Max(MySpool->end_lsn, delivered);

	return slot > from ? add_gap(NIL, (SpoolGap){from, slot}) : NIL;
}

/* Puts empty segments in place of the lost ones, so that the numbers have no holes. */
static void
patch(const SpoolGap *gap)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc segment", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);

	for (int64 i = 0; i < gap->segments; i++)
	{
		Segment empty = {gap->first_segment + i, gap->to, gap->to, GetCurrentTimestamp()};
		FrameWriter writer = {0};

		initStringInfo(&writer.entries);
		frame_seal(&writer, MyWorker.pipeline, &empty);
		spool_replace_damaged_segment(MyWorker.pipeline, &empty);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(scratch);
}

void
spool_accept_gaps(const List *gaps, XLogRecPtr delivered)
{
	ListCell *cell;

	foreach (cell, gaps)
	{
		const SpoolGap *gap = lfirst(cell);

		if (gap->segments == 0)
		{
			history_add(MyWorker.pipeline, HISTORY_GAP, gap->from, gap->to,
						"changes between the spool and the slot may not be in Kafka");
			MySpool->end_lsn = gap->to;
		}
		else if (gap->from < gap->to)
			history_add(MyWorker.pipeline, HISTORY_GAP, gap->from, gap->to,
						psprintf("lost segments " INT64_FORMAT " to " INT64_FORMAT " of the spool",
								 gap->first_segment, gap->first_segment + gap->segments - 1));
		patch(gap);
	}
	if (gaps != NIL)
		spool_count_bytes(MyWorker.pipeline, MySpool);
	release(&delivered);
}
