/*
 * reading.c
 *		A reader's transaction over one part of a job.
 *
 * The lock comes before the snapshot: a table that is rewritten in between would read as empty.
 * Rows are fetched from the table's storage, so no policy and no privilege can leave one out.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "snapshot/key_scan.h"
#include "snapshot/part.h"
#include "snapshot/pass.h"
#include "snapshot/reading.h"
#include "state/wal.h"

typedef struct Reading
{
	int64 job;
	Relation part; /* if NULL, so is the rest */
	Snapshot snapshot;
	XLogRecPtr horizon;
	TupleTableSlot *slot;
	KeyScan *by_key; /* at most one of these two is set */
	Pass *pass;
	bool has_row; /* the slot has the row that is next to be sent */
} Reading;

static Reading *reading = NULL; /* in TopTransactionContext, with all that it leads to */

bool
reading_is_open(void)
{
	return reading != NULL;
}

/* LockHasWaiters() cannot be asked about a lock that was taken by the fast path. */
bool
reading_is_in_the_way(void)
{
	const LockData *locks;
	LOCKTAG tag;

	if (reading == NULL)
		return false;
	SET_LOCKTAG_RELATION(tag, MyDatabaseId, RelationGetRelid(reading->part));
	if (LockWaiterCount(&tag) == 0)
		return false;

	locks = GetLockStatusData();
	for (int i = 0; i < locks->nelements; i++)
		if (locks->locks[i].waitLockMode == AccessExclusiveLock &&
			memcmp(&locks->locks[i].locktag, &tag, sizeof(tag)) == 0)
			return true;
	return false;
}

void
reading_close(void)
{
	MemoryContext context = CurrentMemoryContext;

	if (reading == NULL)
		return;
	if (reading->part != NULL)
	{
		if (reading->by_key != NULL)
			key_scan_close(reading->by_key);
		if (reading->pass != NULL)
			pass_close(reading->pass);
		ExecDropSingleTupleTableSlot(reading->slot);
		PopActiveSnapshot();
		UnregisterSnapshot(reading->snapshot);
		relation_close(reading->part, NoLock);
	}
	reading = NULL;
	CommitTransactionCommand();
	MemoryContextSwitchTo(context);
}

void
reading_abort(void)
{
	MemoryContext context = CurrentMemoryContext;

	reading = NULL;
	AbortOutOfAnyTransaction();
	MemoryContextSwitchTo(context);
}

static void
open_part(const SnapshotJob *job, Oid part)
{
	MemoryContext context = CurrentMemoryContext;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	XactReadOnly = true;
	reading = palloc0(sizeof(Reading));
	reading->job = job->id;
	reading->part = part_open(job, part);
	if (reading->part != NULL)
	{
		reading->snapshot = RegisterSnapshot(GetTransactionSnapshot());
		reading->horizon = wal_inserted_end();
		PushActiveSnapshot(reading->snapshot);
		reading->slot = table_slot_create(reading->part, NULL);
		reading->by_key = key_scan_open(reading->part, reading->snapshot, reading->slot);
	}
	MemoryContextSwitchTo(context);
}

/* A scan allocates as it goes, and a pass outlives the request. */
static void
fetch_row(void)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);

	reading->has_row = reading->pass ? pass_next(reading->pass) : key_scan_next(reading->by_key);
	MemoryContextSwitchTo(previous);
}

/* Returns false if the part is read from its start. */
static bool
begin_scan(const SnapshotJob *job, const bytea *mark)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
	bool ordered = job->is_outbox && mark == NULL && pass_can_be_ordered(reading->part);
	bool resumed = false;

	if (reading->by_key != NULL && ordered)
	{
		key_scan_close(reading->by_key);
		reading->by_key = NULL;
	}
	if (reading->by_key != NULL)
		resumed = key_scan_seek(reading->by_key, mark);
	else
		reading->pass = pass_open(reading->part, reading->snapshot, reading->slot, ordered);
	MemoryContextSwitchTo(previous);
	fetch_row();
	return resumed;
}

static void
mark_last_row(ChunkWriter *writer, const SnapshotJob *job, List *later_jobs)
{
	bool of_all = true;
	ListCell *cell;

	if (job->is_outbox || job->cause == CAUSE_REQUEST ||
		part_is_followed_by_rows(job, RelationGetRelid(reading->part)))
		return;
	foreach (cell, later_jobs)
	{
		const SnapshotJob *later = lfirst(cell);

		if (of_all && later->state == JOB_PENDING && later->cause != CAUSE_REQUEST)
			of_all = !part_is_followed_by_rows(later, InvalidOid);
	}
	chunk_writer_mark_last(writer, reading->snapshot, reading->slot, of_all);
}

static void
read_rows(ChunkWriter *writer, const SnapshotJob *job, List *later_jobs, ReaderReply *reply)
{
	SnapshotCursor *cursor = &reply->cursor;

	for (; reading->has_row && !chunk_writer_is_full(writer); fetch_row())
		chunk_writer_add(writer, reading->slot);

	cursor->mark = reading->has_row && reading->by_key ? key_scan_mark(reading->by_key) : NULL;
	reply->is_pass = reading->pass != NULL;
	reply->at_end = reply->is_pass ? !reading->has_row : cursor->mark == NULL;
	if (reply->at_end)
		mark_last_row(writer, job, later_jobs);

	chunk_writer_finish(writer, reply);
	cursor->within.read += reply->rows_read;
	cursor->within.sent += reply->rows_sent;
}

static void
read_keys(ChunkWriter *writer, Bytes keys, ReaderReply *reply)
{
	for (; keys.length > 0 && !chunk_writer_is_full(writer); reply->keys_done++)
	{
		if (reading->by_key == NULL || !key_scan_find(reading->by_key, message_take_counted(&keys)))
		{
			reply->kind = REPLY_OTHER_KEY;
			break;
		}
		if (key_scan_next(reading->by_key))
			chunk_writer_add(writer, reading->slot);
	}
	chunk_writer_finish(writer, reply);
}

static void
describe_snapshot(ReaderReply *reply)
{
	int size = (int) (reading->snapshot->xcnt * sizeof(TransactionId));
	char *running = palloc(size);

	if (size > 0)
		memcpy(running, reading->snapshot->xip, size);
	reply->horizon = reading->horizon;
	reply->xmax = reading->snapshot->xmax;
	reply->running = (Bytes){running, size};
}

/* Returns false if the part has nothing more for the pipeline. */
static bool
read_part(const ChunkSource *source, const SnapshotJob *job, List *later_jobs,
		  ReaderRequest request, ReaderReply *reply)
{
	ChunkWriter *writer;

	if (request.kind == REQUEST_ROWS && reading->pass == NULL &&
		!snapshot_mark_is_end(request.cursor.mark))
	{
		if (!begin_scan(job, request.cursor.mark))
			request.cursor.within = reply->cursor.within = (RowCounts){0, 0};
		reply->began_pass = reading->pass != NULL;
	}

	/* To routing, a missing publication would only mean that nothing is captured. */
	(void) publication_get(source->capture->publication_name);
	writer = chunk_writer_create(source, job, &request, reading->part, reading->by_key == NULL);
	if (writer == NULL)
		return false;

	describe_snapshot(reply);
	if (request.kind == REQUEST_ROWS)
		read_rows(writer, job, later_jobs, reply);
	else
		read_keys(writer, request.text, reply);
	return true;
}

void
reading_answer(const ChunkSource *source, const SnapshotJob *job, List *later_jobs,
			   const ReaderRequest *request, ReaderReply *reply)
{
	if (reading != NULL && !(request->continue_pass && reading->job == job->id))
		reading_close();
	if (reading == NULL)
		open_part(job, request->cursor.part);

	if (reading->part == NULL || !read_part(source, job, later_jobs, *request, reply))
	{
		reply->at_end = true;
		reply->cursor.mark = NULL;
		reply->keys_done = request->key_count;
	}
	if (reply->at_end || !reply->is_pass)
		reading_close();

	/* The stream must get to the horizon, and it reads only flushed WAL. */
	XLogFlush(reply->horizon);
}
