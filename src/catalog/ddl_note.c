/*
 * ddl_note.c
 *		Passes notes to decoding among a transaction's invalidation messages.
 *
 * Those are in the WAL, so they survive a crash, a failover and PREPARE TRANSACTION. Unlike a
 * logical message or a row of a table, they reach no other plugin's consumers, and writing one
 * takes no right and waits for nobody.
 *
 * A note is the invalidation of a row of pg_transform that does not exist. Sessions look for it in
 * their cache of that catalog, which is nearly always empty, and do nothing else.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_transform.h"
#include "utils/inval.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/ddl_note.h"

static Datum
second_key(DdlNote note, AttrNumber column)
{
	return ObjectIdGetDatum((Oid) note << 16 | (uint16) column);
}

void
ddl_note_write(DdlNote note, Oid table, AttrNumber column)
{
	Datum values[Natts_pg_transform] = {0};
	bool nulls[Natts_pg_transform] = {false};
	Relation catalog;
	HeapTuple row;

	if (!XLogLogicalInfoActive())
		return;
	values[Anum_pg_transform_trftype - 1] = ObjectIdGetDatum(table);
	values[Anum_pg_transform_trflang - 1] = second_key(note, column);
	catalog = table_open(TransformRelationId, AccessShareLock);
	row = heap_form_tuple(RelationGetDescr(catalog), values, nulls);
	CacheInvalidateHeapTuple(catalog, row, NULL);
	heap_freetuple(row);
	table_close(catalog, AccessShareLock);

	/* Invalidations are logged at the end of a command, but only of one that has written. */
	(void) GetCurrentCommandId(true);
}

uint32
ddl_note_hash(DdlNote note, Oid table, AttrNumber column)
{
	return GetSysCacheHashValue2(DDL_NOTE_CACHE, ObjectIdGetDatum(table), second_key(note, column));
}
