/*
 * spool_store.c
 *		Reads and writes outbox_cdc.spool and outbox_cdc.spool_segment.
 *
 * The spool is in ordinary tables so that it is as durable as the WAL that it replaces: it is on
 * standbys and in backups, and passes through pg_upgrade. Segments hold users' rows, so they are
 * inserted in a way that leaves nothing for logical decoding to read, and are never updated.
 *
 * Deleting a segment logs an image of each of its pages, which is as much WAL as storing it took.
 * The slot stands still during a drain, when the disk may be nearly full too. So a spool only lets
 * go of the segments that have been sent, and their rows stay until the table can be truncated, or
 * the WAL can be afforded.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "executor/tuptable.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/pg_lsn.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/uuid.h"

#include "catalog/progress.h"
#include "catalog/query.h"
#include "catalog/spool_store.h"
#include "common/clock.h"
#include "common/scratch_file.h"
#include "compat.h"

#define SEGMENTS_PER_DELETION "8"

/* Spools this small are copied to a new file, if the table is some times their size. */
#define MOST_BYTES_TO_COPY (32 * 1024 * 1024)
#define MOST_SEGMENTS_TO_COPY 2048
#define LEAST_WASTE_FACTOR 4
#define LEAST_WASTED_BYTES (4 * 1024 * 1024)

/* Each try locks the table, on standbys too, so one that has met damage is not soon repeated. */
#define COPY_RETRY_MS 60000

/* The columns of spool_segment, in their order. The primary key is the first two. */
enum
{
	SEGMENT_PIPELINE,
	SEGMENT_NUMBER,
	SEGMENT_FIRST_LSN,
	SEGMENT_LAST_LSN,
	SEGMENT_FIRST_COMMIT_TIME,
	SEGMENT_FRAME,
	SEGMENT_REVISION,
	SEGMENT_COLUMNS,
};

/* The start of a worker's scratch file. The segment's frame follows, if it has one. */
typedef struct SpoolFile
{
	Spool spool;
	Segment segment;
} SpoolFile;

/* This is catalog_run() for statements on segments, whose pages may be corrupt. */
#define run_on_segments(...)                                                                       \
	run_unless_corrupt((const char *const[]){__VA_ARGS__},                                         \
					   lengthof(((const char *const[]){__VA_ARGS__})) - 1)

/* Logs any corruption that it meets, and then returns no rows. */
static List *
run_unless_corrupt(const char *const *statement, int parameter_count)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	List *volatile rows = NIL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		rows = catalog_execute(InvalidOid, statement, parameter_count);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		if (error->sqlerrcode != ERRCODE_DATA_CORRUPTED &&
			error->sqlerrcode != ERRCODE_INDEX_CORRUPTED)
			ReThrowError(error);
		ereport(LOG, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("table outbox_cdc.spool_segment is damaged: %s", error->message));
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	return rows;
}

Spool *
spool_find(const Pipeline *pipeline)
{
	List *rows =
		pipeline->awaits_update
			? NIL
			: catalog_run("SELECT * FROM outbox_cdc.spool WHERE pipeline = $1::uuid", pipeline->id);
	const CatalogRow *row;
	Spool *spool;

	if (rows == NIL)
		return NULL;
	row = linitial(rows);
	spool = palloc(sizeof(Spool));
	spool->start_lsn = row_get_lsn(row, "start_lsn");
	spool->end_lsn = row_get_lsn(row, "end_lsn");
	spool->last_event.commit_lsn = row_get_lsn(row, "last_commit_lsn");
	spool->last_event.ordinal = row_get_int(row, "last_ordinal");
	spool->first_segment = row_get_int(row, "first_segment");
	spool->next_segment = row_get_int(row, "next_segment");
	spool->bytes = row_get_int(row, "bytes");
	spool->epoch = (uint32) row_get_int(row, "epoch");
	return spool;
}

XLogRecPtr
spool_delivered_lsn(const Pipeline *pipeline, XLogRecPtr slot_position)
{
	const Spool *spool = spool_find(pipeline);

	if (spool == NULL)
		return slot_position;
	return XLogRecPtrIsInvalid(slot_position) ? spool->start_lsn
											  : Min(spool->start_lsn, slot_position);
}

TimestampTz
spool_oldest_commit_time(const Pipeline *pipeline, const Spool *spool)
{
	List *rows = run_on_segments(
		"SELECT first_commit_time FROM outbox_cdc.spool_segment"
		" WHERE pipeline = $1::uuid AND number >= $2::bigint AND number < $3::bigint"
		" ORDER BY number LIMIT 1",
		pipeline->id, int_to_text(spool->first_segment), int_to_text(spool->next_segment));

	return rows ? row_get_timestamp(linitial(rows), "first_commit_time") : 0;
}

void
spool_store(const Pipeline *pipeline, const Spool *spool)
{
	catalog_run("INSERT INTO outbox_cdc.spool"
				" VALUES ($1::uuid, $2::pg_lsn, $3::pg_lsn, $4::pg_lsn, $5::bigint, $6::bigint,"
				"         $7::bigint, $8::bigint, $9::integer)"
				" ON CONFLICT (pipeline) DO UPDATE"
				"   SET (start_lsn, end_lsn, last_commit_lsn, last_ordinal, first_segment,"
				"        next_segment, bytes, epoch)"
				"     = (excluded.start_lsn, excluded.end_lsn, excluded.last_commit_lsn,"
				"        excluded.last_ordinal, excluded.first_segment, excluded.next_segment,"
				"        excluded.bytes, excluded.epoch)",
				pipeline->id, lsn_to_text(spool->start_lsn), lsn_to_text(spool->end_lsn),
				lsn_to_text(spool->last_event.commit_lsn),
				int_to_text((int64) spool->last_event.ordinal), int_to_text(spool->first_segment),
				int_to_text(spool->next_segment), int_to_text(spool->bytes),
				int_to_text(spool->epoch));
}

/*
 * SQL cannot ask for TABLE_INSERT_NO_LOGICAL, which also covers the TOAST rows. A publication never
 * has our tables, but test_decoding, wal2json and their like need none.
 */
static void
insert_unseen_by_decoding(Relation table, TupleTableSlot *row)
{
	Relation key = index_open(compat_primary_key_index(table), RowExclusiveLock);

	PushActiveSnapshot(GetTransactionSnapshot());
	table_tuple_insert(table, row, GetCurrentCommandId(true), TABLE_INSERT_NO_LOGICAL, NULL);
	slot_getallattrs(row);
	(void) index_insert(key, row->tts_values, row->tts_isnull, &row->tts_tid, table,
						UNIQUE_CHECK_YES, false, BuildIndexInfo(key));
	PopActiveSnapshot();
	index_close(key, NoLock);
	CommandCounterIncrement();
}

void
spool_store_segment(const Pipeline *pipeline, const Segment *segment)
{
	Relation table = table_open(catalog_table_oid("spool_segment"), RowExclusiveLock);
	TupleTableSlot *row = MakeSingleTupleTableSlot(RelationGetDescr(table), &TTSOpsVirtual);
	bytea *frame = palloc(VARHDRSZ + segment->frame.length);

	if (RelationGetNumberOfAttributes(table) != SEGMENT_COLUMNS)
		elog(ERROR, "table outbox_cdc.spool_segment has been altered");
	(void) run_on_segments(
		"DELETE FROM outbox_cdc.spool_segment WHERE pipeline = $1::uuid AND number = $2::bigint",
		pipeline->id, int_to_text(segment->number));

	SET_VARSIZE(frame, VARHDRSZ + segment->frame.length);
	memcpy(VARDATA(frame), segment->frame.data, segment->frame.length);
	memset(row->tts_isnull, 0, SEGMENT_COLUMNS * sizeof(bool));
	row->tts_values[SEGMENT_PIPELINE] = PointerGetDatum(pipeline_uuid(pipeline));
	row->tts_values[SEGMENT_NUMBER] = Int64GetDatum(segment->number);
	row->tts_values[SEGMENT_FIRST_LSN] = LSNGetDatum(segment->first_lsn);
	row->tts_values[SEGMENT_LAST_LSN] = LSNGetDatum(segment->last_lsn);
	row->tts_values[SEGMENT_FIRST_COMMIT_TIME] = TimestampTzGetDatum(segment->first_commit_time);
	row->tts_values[SEGMENT_FRAME] = PointerGetDatum(frame);
	row->tts_values[SEGMENT_REVISION] = Int64GetDatum(segment->revision);
	insert_unseen_by_decoding(table, ExecStoreVirtualTuple(row));
	ExecDropSingleTupleTableSlot(row);
	table_close(table, NoLock);
}

/* Deleting a row reads all of its pages, so a segment with a corrupt one could never be removed. */
void
spool_replace_damaged_segment(const Pipeline *pipeline, const Segment *segment)
{
	int guc_level = NewGUCNestLevel();

	(void) set_config_option("zero_damaged_pages", "on", PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE,
							 true, 0, false);
	spool_store_segment(pipeline, segment);
	AtEOXact_GUC(false, guc_level);
}

/* The second statement is for the index of TOAST, and fails if a frame has a corrupt page. */
void
spool_rebuild_indexes(void)
{
	(void) run_on_segments("REINDEX INDEX outbox_cdc.spool_segment_pkey");
	(void) run_on_segments("REINDEX TABLE outbox_cdc.spool_segment");
}

void
spool_write_file(const Pipeline *pipeline, const Spool *spool, const Segment *segment)
{
	SpoolFile head = {*spool, segment ? *segment : (Segment){0}};
	StringInfoData file;

	initStringInfo(&file);
	appendBinaryStringInfo(&file, (const char *) &head, sizeof(head));
	if (segment != NULL)
		appendBinaryStringInfo(&file, segment->frame.data, segment->frame.length);
	scratch_write(scratch_path(pipeline->id, SCRATCH_SEGMENT), file.data, file.len);
	pfree(file.data);
}

/* Makes room for reuse faster than segments are added, in a spool that never comes to its end. */
static void
delete_some_released(const Pipeline *pipeline, const Spool *spool)
{
	(void) run_on_segments(
		"DELETE FROM outbox_cdc.spool_segment WHERE ctid = ANY (ARRAY("
		"  SELECT ctid FROM outbox_cdc.spool_segment"
		"   WHERE pipeline = $1::uuid AND number < $2::bigint ORDER BY number LIMIT 2))",
		pipeline->id, int_to_text(spool->first_segment));
}

void
spool_store_file(const Pipeline *pipeline)
{
	StringInfoData file;
	SpoolFile *head;

	/* A worker that has exited meanwhile has taken its file with it, and has not moved the slot. */
	if (!scratch_read(scratch_path(pipeline->id, SCRATCH_SEGMENT), &file))
		elog(ERROR, "the worker of pipeline \"%s\" has left no segment", pipeline->name);
	head = (SpoolFile *) file.data;
	if ((size_t) file.len < sizeof(*head) ||
		file.len - sizeof(*head) != (size_t) head->segment.frame.length)
		elog(ERROR, "the worker of pipeline \"%s\" has left a part of a segment", pipeline->name);
	spool_store(pipeline, &head->spool);
	progress_store_has_spool(pipeline, true);
	head->segment.frame.data = file.data + sizeof(*head);
	if (head->segment.frame.length == 0)
		return;
	spool_store_segment(pipeline, &head->segment);
	delete_some_released(pipeline, &head->spool);
}

/* The concatenation fetches the frame from TOAST within the statement. */
Segment *
spool_read_segment(const Pipeline *pipeline, int64 number)
{
	List *rows = run_on_segments("SELECT first_lsn, last_lsn, first_commit_time, revision,"
								 "       frame || ''::bytea AS frame FROM outbox_cdc.spool_segment"
								 " WHERE pipeline = $1::uuid AND number = $2::bigint",
								 pipeline->id, int_to_text(number));
	const CatalogRow *row;
	Segment *segment;

	if (rows == NIL)
		return NULL;
	row = linitial(rows);
	segment = palloc(sizeof(Segment));
	segment->number = number;
	segment->first_lsn = row_get_lsn(row, "first_lsn");
	segment->last_lsn = row_get_lsn(row, "last_lsn");
	segment->first_commit_time = row_get_timestamp(row, "first_commit_time");
	segment->frame = bytea_contents(row_get_bytea(row, "frame"));
	segment->revision = row_get_int(row, "revision");
	return segment;
}

/*
 * Positions grow with the segments' numbers, so the search stops at the first segment that stays.
 * The spool then starts after the last that was released, not at that one, which would pass over
 * any that are missing in between.
 */
void
spool_release(const Pipeline *pipeline, Spool *spool, XLogRecPtr lsn)
{
	List *released = run_on_segments(
		"SELECT max(number) + 1 AS next, sum(octet_length(frame)) AS bytes"
		"  FROM outbox_cdc.spool_segment"
		" WHERE pipeline = $1::uuid AND number >= $2::bigint AND number < least(("
		"       SELECT number FROM outbox_cdc.spool_segment"
		"        WHERE pipeline = $1::uuid AND number >= $2::bigint AND last_lsn > $4::pg_lsn"
		"        ORDER BY number LIMIT 1), $3::bigint)",
		pipeline->id, int_to_text(spool->first_segment), int_to_text(spool->next_segment),
		lsn_to_text(lsn));

	spool->start_lsn = Max(spool->start_lsn, lsn);
	if (released != NIL)
	{
		spool->first_segment = Max(spool->first_segment, row_get_int(linitial(released), "next"));
		spool->bytes = Max(spool->bytes - row_get_int(linitial(released), "bytes"), 0);
	}
	spool_store(pipeline, spool);
}

void
spool_count_bytes(const Pipeline *pipeline, Spool *spool)
{
	List *rows = run_on_segments(
		"SELECT sum(octet_length(frame)) AS bytes FROM outbox_cdc.spool_segment"
		" WHERE pipeline = $1::uuid AND number >= $2::bigint AND number < $3::bigint",
		pipeline->id, int_to_text(spool->first_segment), int_to_text(spool->next_segment));

	if (rows != NIL)
		spool->bytes = row_get_int(linitial(rows), "bytes");
}

void
spool_delete(const Pipeline *pipeline)
{
	if (pipeline->awaits_update)
		return;
	catalog_run("DELETE FROM outbox_cdc.spool WHERE pipeline = $1::uuid", pipeline->id);
	progress_store_has_spool(pipeline, false);
}

/* This takes no lock that lasts. */
int64
spool_table_size(void)
{
	List *rows =
		catalog_run("SELECT pg_relation_size(oid) + pg_relation_size(reltoastrelid) AS size"
					"  FROM pg_class WHERE oid = 'outbox_cdc.spool_segment'::regclass");

	return row_get_int(linitial(rows), "size");
}

/*
 * Truncates the table, and puts back the segments that are needed. Vacuum could not do this: it
 * frees only the end of a file. If one cannot be read, it leaves all for the pipeline's operator,
 * and returns false.
 */
static bool
rewrite_segments(void)
{
	List *pipelines = pipeline_list();
	List *owners = NIL;
	List *segments = NIL;
	ListCell *cell;
	ListCell *owner;

	foreach (owner, pipelines)
	{
		const Spool *spool = spool_find(lfirst(owner));

		if (spool == NULL)
			continue;
		for (int64 number = spool->first_segment; number < spool->next_segment; number++)
		{
			owners = lappend(owners, lfirst(owner));
			segments = lappend(segments, spool_read_segment(lfirst(owner), number));
			if (llast(segments) == NULL)
				return false;
		}
	}
	catalog_run("TRUNCATE outbox_cdc.spool_segment");
	forboth(owner, owners, cell, segments) spool_store_segment(lfirst(owner), lfirst(cell));
	return true;
}

/* The recursion steps through the index from one pipeline to the next, so it reads little. */
static void
delete_some_of_ended_spool(void)
{
	(void) run_on_segments(
		"WITH RECURSIVE owner (id) AS ("
		"  (SELECT pipeline FROM outbox_cdc.spool_segment ORDER BY pipeline LIMIT 1)"
		"  UNION ALL"
		"  SELECT (SELECT pipeline FROM outbox_cdc.spool_segment WHERE pipeline > owner.id"
		"           ORDER BY pipeline LIMIT 1)"
		"    FROM owner WHERE id IS NOT NULL)"
		"DELETE FROM outbox_cdc.spool_segment WHERE ctid = ANY (ARRAY("
		"  SELECT ctid FROM outbox_cdc.spool_segment"
		"   WHERE pipeline = (SELECT id FROM owner"
		"                      WHERE id NOT IN (SELECT pipeline FROM outbox_cdc.progress"
		"                                        WHERE has_spool) LIMIT 1)"
		"   ORDER BY number LIMIT " SEGMENTS_PER_DELETION "))");
}

/* Only the manager lengthens a spool, and only the manager calls this. */
bool
spool_return_space(bool may_write_wal)
{
	static Instant next_copy = 0;
	int64 size = catalog_is_current() ? spool_table_size() : 0;
	const CatalogRow *needed;
	int64 segments;
	int64 bytes;

	if (size == 0)
		return true;
	needed = linitial(catalog_run("SELECT sum(next_segment - first_segment)::bigint AS segments,"
								  "       sum(bytes)::bigint AS bytes FROM outbox_cdc.spool"));
	segments = row_get_int(needed, "segments");
	bytes = row_get_int(needed, "bytes");
	if (segments == 0 ||
		(may_write_wal && milliseconds_until(next_copy) == 0 && segments <= MOST_SEGMENTS_TO_COPY &&
		 bytes <= MOST_BYTES_TO_COPY && size >= bytes * LEAST_WASTE_FACTOR + LEAST_WASTED_BYTES))
	{
		if (!ConditionalLockRelationOid(catalog_table_oid("spool_segment"), AccessExclusiveLock))
			return false;
		if (!rewrite_segments())
			next_copy = milliseconds_from_now(COPY_RETRY_MS);
	}
	else if (may_write_wal)
		delete_some_of_ended_spool();
	return true;
}
