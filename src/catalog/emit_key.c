/*
 * emit_key.c
 *		Reads the key from its table, as no SQL can: see api/outbox.c.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "utils/snapmgr.h"

#include "catalog/emit_key.h"
#include "catalog/query.h"

EmitKey *
emit_key_read(void)
{
	EmitKey *key = palloc(sizeof(EmitKey));
	Relation table;
	Snapshot snapshot;
	TableScanDesc scan;
	HeapTuple tuple;
	bool is_null = true;
	Datum value = (Datum) 0;

	if (!catalog_is_installed())
		return NULL;
	table = table_open(catalog_table_oid("emit_key"), AccessShareLock);
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	scan = table_beginscan(table, snapshot, 0, NULL);
	if ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
		value = heap_getattr(tuple, EMIT_KEY_COLUMN, RelationGetDescr(table), &is_null);
	if (is_null)
		elog(ERROR, "table outbox_cdc.emit_key is empty");
	memcpy(key->bytes, DatumGetPointer(value), EMIT_KEY_SIZE);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(table, AccessShareLock);
	return key;
}
