/*
 * chunk_reader.c
 *		Reads one chunk of a leaf table's rows.
 *
 * Each chunk is read in a short transaction of its own. The reader never waits with a transaction
 * open, or it would hold up vacuum, DDL and CREATE INDEX CONCURRENTLY for as long as Kafka is slow.
 * A full scan needs one snapshot for the whole table, so its transaction outlasts the first chunk.
 * The reader then copies the remaining rows to a file instead of waiting, and reads the later
 * chunks from that file.
 *
 * Rows are fetched from the table's storage and not by a query, so that no policy and no privilege
 * can leave one out.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/wal.h"
#include "snapshot/chunk_reader.h"
#include "snapshot/full_scan.h"
#include "snapshot/keyset.h"
#include "snapshot/leaf_table.h"

/* Giving up a full scan repeats its rows, so it outwaits brief DDL and vacuum's truncation. */
#define FULL_SCAN_LOCK_TIMEOUT "1s"

/* The arguments of the call of chunk_reader_read() that is under way. */
static const ChunkSource *source;
static const SnapshotJob *job;
static ReaderRequest *request;
static ReaderReply *reply;

/* The transaction in which rows are read. What this points to is in TopTransactionContext. */
static struct
{
	bool is_open;
	Relation leaf; /* NULL if the table has gone, and then so is the rest */
	Snapshot snapshot;
	TupleTableSlot *slot;
	KeysetScan *keyset; /* NULL if the table has no key, or a full scan reads it */
	bool has_row;		/* the slot has the row that is to be sent next */
} reading;

/* The full scan that is under way. It outlives requests and transactions. */
static struct
{
	int64 job; /* 0 if there is none, and then so is the rest */
	MemoryContext context;
	FullScan *scan;		/* NULL after a failure */
	ErrorData *failure; /* raised while copying between requests, and kept for the next one */
	Oid storage;		/* the table's relfilenode */
	ChunkSnapshot snapshot;
} full;

static void
forget_full_scan(void)
{
	if (full.scan != NULL)
		full_scan_close(full.scan);
	if (full.context != NULL)
		MemoryContextDelete(full.context);
	memset(&full, 0, sizeof(full));
}

/*
 * Starts a transaction, locks the cursor's leaf table and takes a snapshot. The lock must come
 * first: a table that was rewritten between the two would read as empty.
 */
static void
begin_reading(void)
{
	MemoryContext context = CurrentMemoryContext;
	int guc_level;

	Assert(!reading.is_open);
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	XactReadOnly = true;
	reading.is_open = true;

	guc_level = NewGUCNestLevel();
	if (full.scan != NULL)
		(void) set_config_option("lock_timeout", FULL_SCAN_LOCK_TIMEOUT, PGC_SUSET, PGC_S_SESSION,
								 GUC_ACTION_SAVE, true, 0, false);

	/* CREATE INDEX CONCURRENTLY would wait for this snapshot, and so for the lock's holder. */
	InvalidateCatalogSnapshot();
	reading.leaf = leaf_table_open(job, request->cursor.leaf);
	AtEOXact_GUC(false, guc_level);

	if (reading.leaf != NULL)
	{
		/* After a rewrite the copied rows may not fit the columns, or may no longer exist. */
		if (reading.leaf->rd_rel->relfilenode != full.storage)
			forget_full_scan();
		reading.snapshot = RegisterSnapshot(GetTransactionSnapshot());
		PushActiveSnapshot(reading.snapshot);
		reading.slot = table_slot_create(reading.leaf, NULL);
		if (full.scan == NULL)
			reading.keyset = keyset_open(reading.leaf, reading.snapshot, reading.slot);
	}
	MemoryContextSwitchTo(context);
}

/* Commits the transaction, if there is one. A full scan keeps its file. */
static void
end_reading(void)
{
	MemoryContext context = CurrentMemoryContext;

	if (!reading.is_open)
		return;
	if (reading.leaf != NULL)
	{
		if (reading.keyset != NULL)
			keyset_close(reading.keyset);
		if (full.scan != NULL)
			full_scan_leave_table(full.scan);
		ExecDropSingleTupleTableSlot(reading.slot);
		PopActiveSnapshot();
		UnregisterSnapshot(reading.snapshot);
		relation_close(reading.leaf, NoLock);
	}
	memset(&reading, 0, sizeof(reading));
	CommitTransactionCommand();
	MemoryContextSwitchTo(context);
}

/* Ends the transaction and the full scan, if there are any. */
void
chunk_reader_end(void)
{
	end_reading();
	forget_full_scan();
}

/* After an error. The abort releases whatever "reading" points to. */
static void
abort_reading(void)
{
	MemoryContext context = CurrentMemoryContext;

	memset(&reading, 0, sizeof(reading));
	AbortOutOfAnyTransaction();
	MemoryContextSwitchTo(context);
}

/* The end of the WAL is read after the snapshot was taken, so no commit that it sees is past it. */
static ChunkSnapshot
describe_snapshot(Snapshot snapshot)
{
	return (ChunkSnapshot){
		wal_inserted_end(),
		snapshot->xmax,
		{(const char *) snapshot->xip, (int) (snapshot->xcnt * sizeof(TransactionId))}};
}

/* Scans allocate as they go, and a full scan outlives the request's memory. */
static void
fetch_row(void)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);

	reading.has_row =
		full.scan ? full_scan_next(full.scan, reading.slot) : keyset_next(reading.keyset);
	MemoryContextSwitchTo(previous);
}

/*
 * Begins a keyset scan at the cursor, or else a full scan. An outbox that is small enough gets a
 * full scan even if it has a key, since that can return its oldest events first.
 */
static void
begin_scan(void)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
	const bytea *resume_key = request->cursor.resume_key;
	bool ordered = job->is_outbox && resume_key == NULL && full_scan_can_be_ordered(reading.leaf);

	if (reading.keyset != NULL && ordered)
	{
		keyset_close(reading.keyset);
		reading.keyset = NULL;
	}
	if (reading.keyset == NULL)
	{
		full.job = job->id;
		full.context =
			AllocSetContextCreate(TopMemoryContext, "outbox_cdc full scan", ALLOCSET_SMALL_SIZES);
		full.storage = reading.leaf->rd_rel->relfilenode;
		full.snapshot = chunk_snapshot_copy(describe_snapshot(reading.snapshot), full.context);
		full.scan =
			full_scan_begin(reading.leaf, reading.snapshot, reading.slot, ordered, full.context);
		reply->began_full_scan = true;
	}

	/* If the leaf is read from its start, the rows that were counted in it no longer count. */
	if (reading.keyset == NULL || !keyset_seek(reading.keyset, resume_key))
		request->cursor.within = reply->cursor.within = (RowCounts){0, 0};
	MemoryContextSwitchTo(previous);
	fetch_row();
}

/*
 * At the end of a leaf table, writes the last row again with source.snapshot saying that it is the
 * last of its table or of all tables, if it is. The chunk writer is asked first, or each of many
 * empty tables would look at all the tables that follow it.
 */
static void
mark_last_row(ChunkWriter *writer)
{
	bool of_all = true;
	ItemPointerData place;

	if (job->is_outbox || snapshot_job_is_incremental(job) ||
		!chunk_writer_can_mark_last(writer, true, &place) ||
		leaf_table_is_followed_by_rows(job, request->cursor.leaf))
		return;
	for (int i = source->job_index + 1; of_all && i < list_length(source->jobs); i++)
	{
		const SnapshotJob *later = list_nth(source->jobs, i);

		if (later->state == JOB_PENDING && !snapshot_job_is_incremental(later))
			of_all = !leaf_table_is_followed_by_rows(later, InvalidOid);
	}
	if (chunk_writer_can_mark_last(writer, of_all, &place) &&
		(full.scan && !reply->began_full_scan
			 ? full_scan_fetch_again(full.scan, &place, reading.slot)
			 : table_tuple_fetch_row_version(reading.leaf, &place, reading.snapshot, reading.slot)))
		chunk_writer_mark_last(writer, reading.slot, of_all);
}

/* Fills a chunk from the scan. The row that did not fit gives the resume key. */
static void
read_rows(ChunkWriter *writer)
{
	SnapshotCursor *cursor = &reply->cursor;

	for (; reading.has_row && !chunk_writer_is_full(writer); fetch_row())
		chunk_writer_add(writer, reading.slot);

	cursor->resume_key =
		reading.has_row && reading.keyset ? keyset_resume_key(reading.keyset) : NULL;
	reply->is_full_scan = full.scan != NULL;
	reply->at_end = reply->is_full_scan ? !reading.has_row : cursor->resume_key == NULL;
	if (reply->at_end)
		mark_last_row(writer);

	chunk_writer_finish(writer, reply);
	cursor->within.read += reply->rows_read;
	cursor->within.sent += reply->rows_sent;
}

/* Fills a chunk with the rows that have the request's keys. A key may have no row any longer. */
static void
read_keys(ChunkWriter *writer)
{
	for (Bytes keys = request->keys; keys.length > 0 && !chunk_writer_is_full(writer);
		 reply->keys_done++)
	{
		if (reading.keyset == NULL || !keyset_find(reading.keyset, message_take_bytes(&keys)))
		{
			reply->kind = REPLY_OTHER_KEY;
			break;
		}
		if (keyset_next(reading.keyset))
			chunk_writer_add(writer, reading.slot);
	}
	chunk_writer_finish(writer, reply);
}

/* Reads a chunk of the open leaf table. Returns false if the pipeline does not capture it. */
static bool
read_chunk(void)
{
	ChunkWriter *writer;

	if (full.scan != NULL)
	{
		full_scan_begin_chunk(full.scan);
		fetch_row();
	}
	else if (request->kind == REQUEST_ROWS &&
			 !snapshot_resume_key_is_end(request->cursor.resume_key))
		begin_scan();

	/* Raise an error if the publication is missing. Routing would just capture nothing. */
	(void) publication_get(source->capture->publication_name);
	writer = chunk_writer_create(source, job, request, reading.leaf, reading.keyset == NULL);

	/* Clean-up takes a finished snapshot as proof that all of an outbox's rows were sent. */
	if (writer == NULL && job->is_outbox &&
		!table_belongs_to(request->cursor.leaf, source->capture->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("table %s does not belong to the pipeline's owner",
					   qualified_table_name(request->cursor.leaf)));
	if (writer == NULL)
		return false;

	/* Both the transaction and the full scan may end before the reply is sent. */
	reply->snapshot = chunk_snapshot_copy(
		full.scan ? full.snapshot : describe_snapshot(reading.snapshot), CurrentMemoryContext);
	if (request->kind == REQUEST_ROWS)
		read_rows(writer);
	else
		read_keys(writer);
	return true;
}

/*
 * Copies some more of a full scan's rows to its file, and commits once all are there. If DDL is
 * waiting for the table, the scan gives way and the next request starts it again.
 */
static void
copy_slice(void)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
	bool is_complete;

	Assert(reading.has_row && full.scan != NULL);
	is_complete = full_scan_copy_slice(full.scan, reading.slot);
	MemoryContextSwitchTo(previous);
	if (is_complete)
		end_reading();
	else if (leaf_table_has_waiting_ddl(RelationGetRelid(reading.leaf)))
		chunk_reader_end();
}

/*
 * Answers a REQUEST_ROWS or a REQUEST_KEYS for the source's current job, in a reply that has the
 * request's cursor. Returns false, with an empty last chunk, if the leaf is gone or not captured.
 */
bool
chunk_reader_read(const ChunkSource *from, ReaderRequest *asked, ReaderReply *answer)
{
	bool is_read;

	source = from;
	job = chunk_source_job(from);
	request = asked;
	reply = answer;
	if (!request->continues_full_scan || full.job != job->id)
		chunk_reader_end();
	while (reading.is_open)
		copy_slice();
	if (full.failure != NULL)
		ReThrowError(full.failure);

	begin_reading();
	if (!(is_read = reading.leaf != NULL && read_chunk()))
	{
		reply->at_end = true;
		reply->cursor.resume_key = NULL;
		reply->keys_done = request->key_count;
	}

	/* The first chunk of a full scan leaves its transaction open, for the rest to be copied. */
	if (reply->at_end || !reply->is_full_scan)
		chunk_reader_end();
	else if (!reply->began_full_scan)
		end_reading();
	return is_read;
}

/* After any error in the process: aborts its transaction, and gives up the full scan. */
void
chunk_reader_abort(void)
{
	abort_reading();
	forget_full_scan();
}

/*
 * If a full scan has its transaction open, copies some of its rows and returns true. Between
 * requests there is nobody to report an error to, so it is kept for the next chunk.
 */
bool
chunk_reader_copy_ahead(void)
{
	MemoryContext context = CurrentMemoryContext;

	if (!reading.is_open)
		return false;
	PG_TRY();
	{
		copy_slice();
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(full.context);
		full.failure = CopyErrorData();
		MemoryContextSwitchTo(context);
		FlushErrorState();
		abort_reading();
		full_scan_close(full.scan);
		full.scan = NULL;
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	return true;
}
