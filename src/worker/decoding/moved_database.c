/*
 * moved_database.c
 *		Gives the files in older WAL the database's present tablespace.
 *
 * The catalog names no tablespace for a table that is in the database's own. PostgreSQL takes that
 * to mean the present one, and so finds no table for a file in the former one.
 */
#include "postgres.h"

#include "access/heapam_xlog.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "utils/fmgroids.h"

#include "compat.h"
#include "worker/decoding/catalog_peek.h"
#include "worker/decoding/moved_database.h"

/* The database's as of the current record, or invalid if that has yet to be read. */
static Oid known_tablespace = InvalidOid;

static void
read_tablespace(void *unused)
{
	Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_database_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(MyDatabaseId));
	scan = systable_beginscan(catalog, DatabaseOidIndexId, true, NULL, 1, &key);
	tuple = systable_getnext(scan);
	if (HeapTupleIsValid(tuple))
		known_tablespace = ((Form_pg_database) GETSTRUCT(tuple))->dattablespace;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

static Oid
tablespace_at_record(LogicalDecodingContext *decoding)
{
	CatalogVersion version;

	if (!OidIsValid(known_tablespace) && catalog_peek_is_possible(decoding, &version))
		catalog_peek(decoding, read_tablespace, NULL);
	return known_tablespace;
}

void
moved_database_adapt_record(LogicalDecodingContext *decoding)
{
	XLogReaderState *reader = decoding->reader;
	RmgrId manager = XLogRecGetRmid(reader);
	DataFile *file;

	/* A move writes such a record, and then nothing changes in the database until its commit. */
	if (unlikely(manager == RM_DBASE_ID))
		known_tablespace = InvalidOid;

	if (manager == RM_HEAP2_ID && (XLogRecGetInfo(reader) & XLOG_HEAP_OPMASK) == XLOG_HEAP2_NEW_CID)
		file = compat_new_cid_file((xl_heap_new_cid *) XLogRecGetData(reader));
	else if ((manager == RM_HEAP_ID || manager == RM_HEAP2_ID) && XLogRecHasBlockRef(reader, 0))
		file = compat_record_file(reader);
	else
		return;

	if (unlikely(file->tablespace != MyDatabaseTableSpace) && file->database == MyDatabaseId &&
		file->tablespace == tablespace_at_record(decoding))
		file->tablespace = MyDatabaseTableSpace;
}
