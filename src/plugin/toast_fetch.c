/*
 * toast_fetch.c
 *		Reads a TOASTed value that the WAL lacks from its table, while decoding.
 *
 * A value's chunks are never changed, only removed. So if all of them are still there, they are the
 * value that the row had, whatever has become of the row since. Nothing protects them for us, and
 * PostgreSQL's own detoasting is of no use here, for these reasons:
 *
 * - It waits for locks, keeps an xmin, and raises an error if a chunk is missing.
 * - It goes by the relation cache, which shows the past, whereas the files are those of today.
 * - It prunes the pages that it visits, and so removes the dead chunks that we have come for.
 * - Once a value has been removed, another can get its id.
 *
 * The TOAST table and its index are locked for the one fetch, and only if that needs no wait. That
 * keeps their files from being dropped or truncated under us. Nothing is written.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heapam.h"
#include "access/heaptoast.h"
#include "catalog/pg_index.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/transaction.h"
#include "compat.h"
#include "plugin/marker.h"
#include "plugin/toast_fetch.h"

/* The columns of every TOAST table. */
#define CHUNK_ID 1
#define CHUNK_SEQ 2
#define CHUNK_DATA 3

typedef struct Fetch
{
	const ReplayPoint *point;
	struct varatt_external pointer;
	struct varlena *value;
	int32 filled; /* bytes of the value */
	FetchResult result;
} Fetch;

void
replay_point_advance(ReplayPoint *point, ReorderBuffer *buffer, ReorderBufferTXN *txn)
{
	TransactionId newest = txn->xid;
	dlist_iter iterator;

	dlist_foreach (iterator, &txn->subtxns)
	{
		TransactionId xid = dlist_container(ReorderBufferTXN, node, iterator.cur)->xid;

		if (TransactionIdFollows(xid, newest))
			newest = xid;
	}

	/* After a long silence the old xid is so far back that it would pass for a future one. */
	if (TransactionIdFollows(point->newest_xid, newest) &&
		TransactionIdPrecedes(point->newest_xid, ReadNextTransactionId()))
		newest = point->newest_xid;
	*point = (ReplayPoint){buffer, txn, newest};
}

/* Returns copies of a catalog's rows that have an OID in a column, as they are today. */
static List *
rows_of_today(Oid catalog_id, Oid index, AttrNumber column, Oid oid)
{
	Relation catalog = table_open(catalog_id, AccessShareLock);
	List *rows = NIL;
	Snapshot snapshot;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	/* The slot's catalog_xmin protects all that this snapshot sees. */
	InvalidateCatalogSnapshot();
	snapshot = RegisterSnapshot(GetNonHistoricCatalogSnapshot(catalog_id));
	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(oid));
	scan = systable_beginscan(catalog, index, true, snapshot, 1, &key);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
		rows = lappend(rows, heap_copytuple(row));
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	InvalidateCatalogSnapshot();
	table_close(catalog, AccessShareLock);
	return rows;
}

/* Returns an invalid OID if the TOAST table has been dropped. */
static Oid
index_of_today(Oid toast_table)
{
	List *rows =
		rows_of_today(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, toast_table);
	ListCell *cell;

	foreach (cell, rows)
	{
		Form_pg_index index = (Form_pg_index) GETSTRUCT((HeapTuple) lfirst(cell));

		if (index->indisvalid)
			return index->indexrelid;
	}
	return InvalidOid;
}

/* Returns false if the relation has been dropped, or is not of that kind. */
static bool
file_of_today(Oid relid, char kind, DataFile *file)
{
	List *rows = rows_of_today(RelationRelationId, ClassOidIndexId, Anum_pg_class_oid, relid);
	Form_pg_class form;

	if (rows == NIL)
		return false;
	form = (Form_pg_class) GETSTRUCT((HeapTuple) linitial(rows));
	*file = (DataFile){OidIsValid(form->reltablespace) ? form->reltablespace : MyDatabaseTableSpace,
					   MyDatabaseId, form->relfilenode};
	return form->relkind == kind;
}

static Relation
open_historic(Oid relid)
{
	Relation relation = RelationIdGetRelation(relid);

	if (!RelationIsValid(relation))
		elog(ERROR, "could not open relation with OID %u", relid);
	return relation;
}

/*
 * Returns the relation itself if that is its file, and otherwise a stand-in that reads the file.
 * All TOAST tables have one definition, and so do their indexes, so nothing else can be outdated.
 */
static Relation
redirect(Relation historic, const DataFile *file)
{
	Relation copy;

	if (memcmp(compat_relation_file(historic), file, sizeof(DataFile)) == 0)
		return historic;
	copy = palloc(sizeof(RelationData));
	*copy = *historic;
	*compat_relation_file(copy) = *file;
	copy->rd_smgr = NULL;
	copy->rd_amcache = NULL;
	copy->pgstat_enabled = false;
	copy->pgstat_info = NULL;
	return copy;
}

static void
end_redirection(Relation relation, Relation historic)
{
	if (relation == historic)
		return;
	RelationCloseSmgr(relation);
	if (relation->rd_amcache != NULL)
		pfree(relation->rd_amcache);
}

/*
 * Whether a chunk may have been written by a transaction that had not committed when the current
 * one did. It then belongs to a rewrite of the table, or to a value that has reused the id.
 */
static bool
may_be_later(const ReplayPoint *point, HeapTuple chunk, Buffer buffer)
{
	TransactionId writer = HeapTupleHeaderGetRawXmin(chunk->t_data);
	ReorderBufferTXN *running;

	/* This spares most frozen chunks, whose xmin may be from any epoch. */
	if (BufferGetLSNAtomic(buffer) <= point->txn->final_lsn)
		return false;
	if (TransactionIdFollows(writer, point->newest_xid))
		return TransactionIdPrecedes(writer, ReadNextTransactionId());
	running = buffered_transaction(point->buffer, writer);
	return !TransactionIdIsValid(writer) || (running != NULL && top_of(running) != point->txn);
}

/* Appends a chunk to the value. Returns false unless it is exactly the one that comes next. */
static bool
append_chunk(Fetch *fetch, HeapTuple chunk, TupleDesc columns)
{
	int32 lacking = (int32) VARATT_EXTERNAL_GET_EXTSIZE(fetch->pointer) - fetch->filled;
	int32 size = Min(lacking, (int32) TOAST_MAX_CHUNK_SIZE);
	Datum values[CHUNK_DATA];
	bool nulls[CHUNK_DATA];
	Pointer data;

	heap_deform_tuple(chunk, columns, values, nulls);
	data = DatumGetPointer(values[CHUNK_DATA - 1]);
	if (HeapTupleHasNulls(chunk) ||
		DatumGetObjectId(values[CHUNK_ID - 1]) != fetch->pointer.va_valueid ||
		DatumGetInt32(values[CHUNK_SEQ - 1]) != fetch->filled / (int32) TOAST_MAX_CHUNK_SIZE ||
		VARATT_IS_EXTERNAL(data) || VARATT_IS_COMPRESSED(data) ||
		(int32) VARSIZE_ANY_EXHDR(data) != size)
		return false;
	memcpy(VARDATA(fetch->value) + fetch->filled, VARDATA_ANY(data), size);
	fetch->filled += size;
	return true;
}

/*
 * Under SnapshotAny the scan keeps its index page pinned, so vacuum cannot give a chunk's place to
 * another row before we have looked at it.
 */
static FetchResult
read_chunks(Fetch *fetch, Relation table, Relation index)
{
	IndexScanDesc scan = compat_index_beginscan(table, index, SnapshotAny, 1);
	FetchResult result = FETCH_DONE;
	ScanKeyData key;
	ItemPointer place;

	ScanKeyInit(&key, CHUNK_ID, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(fetch->pointer.va_valueid));
	index_rescan(scan, &key, 1, NULL, 0);
	while (result == FETCH_DONE && (place = index_getnext_tid(scan, ForwardScanDirection)) != NULL)
	{
		HeapTupleData chunk = {.t_self = *place};
		Buffer buffer;

		if (!heap_fetch(table, SnapshotAny, &chunk, &buffer, false))
			continue;
		if (may_be_later(fetch->point, &chunk, buffer))
			result = FETCH_REWRITTEN;
		else if (!append_chunk(fetch, &chunk, RelationGetDescr(table)))
			result = FETCH_REMOVED;
		ReleaseBuffer(buffer);
	}
	index_endscan(scan);
	if (result == FETCH_DONE &&
		fetch->filled != (int32) VARATT_EXTERNAL_GET_EXTSIZE(fetch->pointer))
		return FETCH_REMOVED;
	return result;
}

static void
read_files(Fetch *fetch, const DataFile *table_file, const DataFile *index_file)
{
	Relation historic_table = open_historic(fetch->pointer.va_toastrelid);
	Relation historic_index = open_historic(linitial_oid(RelationGetIndexList(historic_table)));
	Relation table = redirect(historic_table, table_file);
	Relation index = redirect(historic_index, index_file);

	fetch->value = palloc(VARATT_EXTERNAL_GET_EXTSIZE(fetch->pointer) + VARHDRSZ);
	PG_TRY();
	{
		fetch->result = read_chunks(fetch, table, index);
	}
	PG_FINALLY();
	{
		end_redirection(index, historic_index);
		end_redirection(table, historic_table);
	}
	PG_END_TRY();

	/* A rewrite may have moved the value into its row. */
	if (fetch->result == FETCH_REMOVED && table != historic_table)
		fetch->result = FETCH_REWRITTEN;
	RelationClose(historic_index);
	RelationClose(historic_table);
}

/* The caller has locked the TOAST table. */
static void
lock_index_and_read(Fetch *fetch)
{
	Oid index = index_of_today(fetch->pointer.va_toastrelid);
	DataFile table_file;
	DataFile index_file;

	if (!OidIsValid(index) ||
		!file_of_today(fetch->pointer.va_toastrelid, RELKIND_TOASTVALUE, &table_file))
		fetch->result = FETCH_REWRITTEN;
	else if (ConditionalLockRelationOid(index, AccessShareLock))
	{
		if (file_of_today(index, RELKIND_INDEX, &index_file))
			read_files(fetch, &table_file, &index_file);
		UnlockRelationOid(index, AccessShareLock);
	}
}

static void
run_fetch(void *argument)
{
	Fetch *fetch = argument;

	if (!ConditionalLockRelationOid(fetch->pointer.va_toastrelid, AccessShareLock))
		return;
	lock_index_and_read(fetch);
	UnlockRelationOid(fetch->pointer.va_toastrelid, AccessShareLock);
	if (fetch->result != FETCH_DONE)
		return;

	if (!VARATT_EXTERNAL_IS_COMPRESSED(fetch->pointer))
	{
		SET_VARSIZE(fetch->value, fetch->filled + VARHDRSZ);
		return;
	}
	SET_VARSIZE_COMPRESSED(fetch->value, fetch->filled + VARHDRSZ);
	if (toast_raw_datum_size(PointerGetDatum(fetch->value)) != (Size) fetch->pointer.va_rawsize)
		fetch->result = FETCH_REWRITTEN;
	else
		fetch->value = detoast_attr(fetch->value);
}

FetchResult
toast_fetch(const ReplayPoint *point, Datum pointer, Datum *value)
{
	Fetch fetch = {point, .result = FETCH_LOCKED};
	ErrorData *error;

	VARATT_EXTERNAL_GET_POINTER(fetch.pointer, DatumGetPointer(pointer));
	error = subtransaction_catch(run_fetch, &fetch);
	if (error == NULL)
	{
		*value = PointerGetDatum(fetch.value);
		return fetch.result;
	}
	if (ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION)
		ReThrowError(error);
	ereport(LOG,
			errmsg("could not read TOASTed value %u of relation %u: %s", fetch.pointer.va_valueid,
				   fetch.pointer.va_toastrelid, error->message),
			errhidecontext(true));
	return FETCH_FAILED;
}
