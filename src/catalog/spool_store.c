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
#include "utils/pg_lsn.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/uuid.h"

#include "catalog/query.h"
#include "catalog/spool_store.h"
#include "common/scratch_file.h"

#define SEGMENTS_PER_DELETION "8"

/* The columns of spool_segment, in their order. The primary key is the first two. */
enum
{
	SEGMENT_PIPELINE,
	SEGMENT_NUMBER,
	SEGMENT_FIRST_LSN,
	SEGMENT_LAST_LSN,
	SEGMENT_FIRST_COMMIT_TIME,
	SEGMENT_FRAME,
	SEGMENT_COLUMNS,
};

/* The start of a worker's scratch file. The segment's frame follows, if it has one. */
typedef struct SpoolFile
{
	Spool spool;
	Segment segment;
} SpoolFile;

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
	spool->offset_limit = row_get_lsn(row, "offset_limit");
	spool->system_identifier = row_get_int(row, "system_identifier");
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
	List *rows = catalog_run(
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
				"         $7::bigint, $8::bigint, $9::pg_lsn, $10::bigint)"
				" ON CONFLICT (pipeline) DO UPDATE"
				"   SET (start_lsn, end_lsn, last_commit_lsn, last_ordinal, first_segment,"
				"        next_segment, bytes, offset_limit, system_identifier)"
				"     = (excluded.start_lsn, excluded.end_lsn, excluded.last_commit_lsn,"
				"        excluded.last_ordinal, excluded.first_segment, excluded.next_segment,"
				"        excluded.bytes, excluded.offset_limit, excluded.system_identifier)",
				pipeline->id, lsn_to_text(spool->start_lsn), lsn_to_text(spool->end_lsn),
				lsn_to_text(spool->last_event.commit_lsn),
				int_to_text((int64) spool->last_event.ordinal), int_to_text(spool->first_segment),
				int_to_text(spool->next_segment), int_to_text(spool->bytes),
				lsn_to_text(spool->offset_limit), int_to_text((int64) spool->system_identifier));
}

/*
 * SQL cannot ask for TABLE_INSERT_NO_LOGICAL, which also covers the TOAST rows. A publication never
 * has our tables, but test_decoding, wal2json and their like need none.
 */
static void
insert_unseen_by_decoding(Relation table, TupleTableSlot *row)
{
	Relation key = index_open(RelationGetPrimaryKeyIndex(table), RowExclusiveLock);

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
	catalog_run(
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
	insert_unseen_by_decoding(table, ExecStoreVirtualTuple(row));
	ExecDropSingleTupleTableSlot(row);
	table_close(table, NoLock);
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
	catalog_run("DELETE FROM outbox_cdc.spool_segment WHERE ctid = ANY (ARRAY("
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
	head->segment.frame.data = file.data + sizeof(*head);
	if (head->segment.frame.length == 0)
		return;
	spool_store_segment(pipeline, &head->segment);
	delete_some_released(pipeline, &head->spool);
}

static Segment *
select_segment(const Pipeline *pipeline, int64 number)
{
	List *rows = catalog_run(
		"SELECT * FROM outbox_cdc.spool_segment WHERE pipeline = $1::uuid AND number = $2::bigint",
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
	return segment;
}

Segment *
spool_read_segment(const Pipeline *pipeline, int64 number)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	Segment *volatile segment = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		segment = select_segment(pipeline, number);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_DATA_CORRUPTED)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		EmitErrorReport();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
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
	const CatalogRow *released = linitial(catalog_run(
		"SELECT max(number) + 1 AS next, sum(octet_length(frame)) AS bytes"
		"  FROM outbox_cdc.spool_segment"
		" WHERE pipeline = $1::uuid AND number >= $2::bigint AND number < least(("
		"       SELECT number FROM outbox_cdc.spool_segment"
		"        WHERE pipeline = $1::uuid AND number >= $2::bigint AND last_lsn > $4::pg_lsn"
		"        ORDER BY number LIMIT 1), $3::bigint)",
		pipeline->id, int_to_text(spool->first_segment), int_to_text(spool->next_segment),
		lsn_to_text(lsn)));

	spool->start_lsn = Max(spool->start_lsn, lsn);
	spool->first_segment = Max(spool->first_segment, row_get_int(released, "next"));
	spool->bytes = Max(spool->bytes - row_get_int(released, "bytes"), 0);
	spool_store(pipeline, spool);
}

void
spool_count_bytes(const Pipeline *pipeline, Spool *spool)
{
	List *rows = catalog_run(
		"SELECT sum(octet_length(frame)) AS bytes FROM outbox_cdc.spool_segment"
		" WHERE pipeline = $1::uuid AND number >= $2::bigint AND number < $3::bigint",
		pipeline->id, int_to_text(spool->first_segment), int_to_text(spool->next_segment));

	spool->bytes = row_get_int(linitial(rows), "bytes");
}

void
spool_delete(const Pipeline *pipeline)
{
	if (!pipeline->awaits_update)
		catalog_run("DELETE FROM outbox_cdc.spool WHERE pipeline = $1::uuid", pipeline->id);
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

/* Only the manager adds segments to an empty spool, and only the manager calls this. */
bool
spool_return_space(bool may_write_wal)
{
	if (!catalog_is_current() || spool_table_size() == 0)
		return true;
	if (catalog_run("SELECT FROM outbox_cdc.spool WHERE first_segment < next_segment") == NIL)
	{
		if (!ConditionalLockRelationOid(catalog_table_oid("spool_segment"), AccessExclusiveLock))
			return false;
		catalog_run("TRUNCATE outbox_cdc.spool_segment");
	}
	else if (may_write_wal)
		catalog_run("DELETE FROM outbox_cdc.spool_segment WHERE ctid = ANY (ARRAY("
					"  SELECT ctid FROM outbox_cdc.spool_segment"
					"   WHERE pipeline NOT IN (SELECT pipeline FROM outbox_cdc.spool)"
					"   LIMIT " SEGMENTS_PER_DELETION "))");
	return true;
}
