/*
 * keyset.c
 *		Reads a table in the order of a unique index, from a mark on.
 *
 * The index is used directly, so its own operators, collations and directions give the order, and
 * no plan can turn a chunk into a sort of the table. The rows from (a, b, c) on are those of three
 * scans in turn: (= a, = b, >= c), then (= a, > b), then (> a).
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_index.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "snapshot/keyset.h"
#include "snapshot/reader_conn.h"

/*
 * The values of a row's key, as the server holds them.
 *
 * Text would need input functions, which can run a domain's constraints and need not give back
 * what was printed. These bytes never leave the cluster: cursors are not dumped.
 */

typedef struct KeyColumn
{
	int32 number;
	Oid type;
} KeyColumn;

void
row_key_append(StringInfo key, Form_pg_attribute column, Datum value)
{
	KeyColumn header = {column->attnum, column->atttypid};
	char *end;
	int size;

	if (column->attlen == -1)
		value = PointerGetDatum(PG_DETOAST_DATUM(value));
	size = (int) datumEstimateSpace(value, false, column->attbyval, column->attlen);
	appendBinaryStringInfo(key, (const char *) &header, sizeof(header));
	enlargeStringInfo(key, size);
	end = key->data + key->len;
	datumSerialize(value, false, column->attbyval, column->attlen, &end);
	key->len += size;
}

static int
position_in_index(Relation index, int column_number)
{
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
		if (index->rd_index->indkey.values[i] == column_number)
			return i;
	return -1;
}

Datum *
row_key_values(const char *key, int length, Relation table, Relation index)
{
	int missing = IndexRelationGetNumberOfKeyAttributes(index);
	Datum *values = palloc(missing * sizeof(Datum));
	char *next = unconstify(char *, key);

	for (; next < key + length; missing--)
	{
		KeyColumn column;
		int position;
		bool is_null;

		memcpy(&column, next, sizeof(column));
		next += sizeof(column);
		position = position_in_index(index, column.number);
		if (position < 0 ||
			TupleDescAttr(RelationGetDescr(table), column.number - 1)->atttypid != column.type)
			return NULL;
		values[position] = datumRestore(&next, &is_null);
	}
	return missing == 0 ? values : NULL;
}

struct KeyScan
{
	Relation table;
	Relation index;
	int columns;
	Snapshot snapshot;
	TupleTableSlot *slot;
	IndexScanDesc current;
	Datum *start;
	int scans_left; /* after the current one */
	Bytes last_key; /* without one, inserts could keep a snapshot going for ever */
};

/* What decides the order of one column. */
typedef struct ColumnOrder
{
	int32 number;
	int32 options;
	Oid family;
	Oid collation;
} ColumnOrder;

static bool
gives_each_row_a_place(Relation table, Oid index)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	Form_pg_index form;
	bool suits;

	if (!HeapTupleIsValid(tuple))
		return false;
	form = (Form_pg_index) GETSTRUCT(tuple);
	suits =
		form->indisunique && form->indisvalid && heap_attisnull(tuple, Anum_pg_index_indpred, NULL);
	for (int i = 0; suits && i < form->indnkeyatts; i++)
	{
		int number = form->indkey.values[i];

		suits = number > 0 && compat_column_has_no_nulls(RelationGetDescr(table), number - 1);
		for (int earlier = 0; earlier < i; earlier++)
			suits &= form->indkey.values[earlier] != number;
	}
	ReleaseSysCache(tuple);
	return suits;
}

/* The replica identity comes first, since the WAL shows only its changes as moves of a row. */
static Relation
open_index(Relation table)
{
	List *candidates = RelationGetIndexList(table);
	ListCell *cell;

	candidates =
		lcons_oid(RelationGetReplicaIndex(table), lcons_oid(table->rd_pkindex, candidates));
	foreach (cell, candidates)
	{
		Relation index;

		if (!gives_each_row_a_place(table, lfirst_oid(cell)))
			continue;
		index = index_open(lfirst_oid(cell), AccessShareLock);
		if (index->rd_rel->relam == BTREE_AM_OID)
			return index;
		index_close(index, AccessShareLock);
	}
	return NULL;
}

KeyScan *
key_scan_open(Relation table, Snapshot snapshot, TupleTableSlot *slot)
{
	Relation index = open_index(table);
	KeyScan *scan;

	if (index == NULL)
		return NULL;
	scan = palloc(sizeof(KeyScan));
	*scan = (KeyScan){table, index, IndexRelationGetNumberOfKeyAttributes(index), snapshot, slot};
	return scan;
}

static void
end_current(KeyScan *scan)
{
	if (scan->current != NULL)
		index_endscan(scan->current);
	scan->current = NULL;
}

void
key_scan_close(KeyScan *scan)
{
	end_current(scan);
	index_close(scan->index, AccessShareLock);
}

static bool
is_descending(const KeyScan *scan, int column)
{
	return (scan->index->rd_indoption[column] & INDOPTION_DESC) != 0;
}

/* The first columns equal those of "start", but for the last, which compares as given. */
static void
begin_current(KeyScan *scan, int count, StrategyNumber last)
{
	Relation index = scan->index;
	ScanKeyData keys[INDEX_MAX_KEYS];

	for (int i = 0; i < count; i++)
	{
		StrategyNumber strategy = i < count - 1 ? BTEqualStrategyNumber : last;
		Oid type = index->rd_opcintype[i];
		Oid comparison;

		if (is_descending(scan, i))
			strategy = BTCommuteStrategyNumber(strategy);
		comparison = get_opfamily_member(index->rd_opfamily[i], type, type, (int16) strategy);
		if (!OidIsValid(comparison))
			elog(ERROR, "missing operator %d(%u,%u) in opfamily %u", strategy, type, type,
				 index->rd_opfamily[i]);
		ScanKeyEntryInitialize(&keys[i], 0, (AttrNumber) (i + 1), strategy, InvalidOid,
							   index->rd_indcollation[i], get_opcode(comparison), scan->start[i]);
	}
	end_current(scan);
	scan->current = compat_index_beginscan(scan->table, index, scan->snapshot, count);
	index_rescan(scan->current, keys, count, NULL, 0);
}

static Datum
column_in_slot(const KeyScan *scan, int column)
{
	bool is_null;
	Datum value = slot_getattr(scan->slot, scan->index->rd_index->indkey.values[column], &is_null);

	if (is_null)
		elog(ERROR, "index \"%s\" has a null key", RelationGetRelationName(scan->index));
	return value;
}

static Bytes
key_in_slot(const KeyScan *scan)
{
	StringInfoData key;

	initStringInfo(&key);
	for (int i = 0; i < scan->columns; i++)
		row_key_append(&key,
					   TupleDescAttr(RelationGetDescr(scan->table),
									 scan->index->rd_index->indkey.values[i] - 1),
					   column_in_slot(scan, i));
	return (Bytes){key.data, key.len};
}

static Datum *
values_of(const KeyScan *scan, Bytes key)
{
	return row_key_values(key.data, key.length, scan->table, scan->index);
}

/* A mark holds only while this stays the same. A rewrite may change any value, with no event. */
static Bytes
signature(const KeyScan *scan)
{
	Relation index = scan->index;
	StringInfoData text;

	initStringInfo(&text);
	appendBinaryStringInfo(&text, (const char *) &scan->table->rd_rel->relfilenode, sizeof(Oid));
	for (int i = 0; i < scan->columns; i++)
	{
		ColumnOrder order = {index->rd_index->indkey.values[i], index->rd_indoption[i],
							 index->rd_opfamily[i], index->rd_indcollation[i]};

		appendBinaryStringInfo(&text, (const char *) &order, sizeof(order));
	}
	return (Bytes){text.data, text.len};
}

static void
seek_start(KeyScan *scan)
{
	scan->scans_left = 0;
	begin_current(scan, 0, InvalidStrategy);
	if (index_getnext_slot(scan->current, BackwardScanDirection, scan->slot))
		scan->last_key = key_in_slot(scan);
	begin_current(scan, 0, InvalidStrategy);
}

bool
key_scan_seek(KeyScan *scan, const bytea *mark)
{
	Bytes rest = mark ? (Bytes){VARDATA(mark), (int) VARSIZE(mark) - VARHDRSZ} : BYTES_NULL;

	if (mark == NULL || !bytes_equal(message_take_counted(&rest), signature(scan)) ||
		(scan->start = values_of(scan, message_take_counted(&rest))) == NULL)
	{
		seek_start(scan);
		return false;
	}
	scan->last_key = message_take_counted(&rest);
	scan->scans_left = scan->columns - 1;
	begin_current(scan, scan->columns, BTGreaterEqualStrategyNumber);
	return true;
}

bool
key_scan_find(KeyScan *scan, Bytes key)
{
	if ((scan->start = values_of(scan, key)) == NULL)
		return false;
	scan->scans_left = 0;
	begin_current(scan, scan->columns, BTEqualStrategyNumber);
	return true;
}

bool
key_scan_next(KeyScan *scan)
{
	while (!index_getnext_slot(scan->current, ForwardScanDirection, scan->slot))
	{
		if (scan->scans_left == 0)
			return false;
		begin_current(scan, scan->scans_left--, BTGreaterStrategyNumber);
	}
	return true;
}

static bool
is_past_last_key(const KeyScan *scan)
{
	const Datum *last = values_of(scan, scan->last_key);

	for (int i = 0; last != NULL && i < scan->columns; i++)
	{
		int32 order = DatumGetInt32(
			FunctionCall2Coll(index_getprocinfo(scan->index, (AttrNumber) (i + 1), BTORDER_PROC),
							  scan->index->rd_indcollation[i], column_in_slot(scan, i), last[i]));

		if (order != 0)
			return (order > 0) != is_descending(scan, i);
	}
	return false;
}

bytea *
key_scan_mark(const KeyScan *scan)
{
	StringInfoData mark;

	if (is_past_last_key(scan))
		return NULL;
	initStringInfo(&mark);
	appendStringInfoSpaces(&mark, VARHDRSZ);
	message_put_counted(&mark, signature(scan));
	message_put_counted(&mark, key_in_slot(scan));
	message_put_counted(&mark, scan->last_key);
	SET_VARSIZE(mark.data, mark.len);
	return (bytea *) mark.data;
}
