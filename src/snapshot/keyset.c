/*
 * keyset.c
 *		Keyset pagination: reads a table in the order of a unique index, from a resume key on.
 *
 * The index is scanned directly, so its own operators, collations and directions give the order,
 * and no plan can turn a chunk into a sort of the table. The rows from (a, b, c) on are those of
 * three index scans in turn: (= a, = b, >= c), then (= a, > b), then (> a).
 *
 * A key is a KeyColumn and a serialised datum for each of its columns. Text would need input
 * functions, which can run a domain's constraints and need not give back what was printed. Datums
 * are not validated when they are read back, so keys must never leave the cluster or be taken from
 * outside it: cursors are neither dumped nor written to Kafka.
 *
 * A resume key has three fields: the signature of the scan's order, the key of the next row to
 * read, and the key that was last in the table when the scan began. The catalog stores resume keys,
 * so none of these layouts may change.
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

typedef struct KeyColumn
{
	int32 number;
	Oid type;
} KeyColumn;

/* What decides the order of one column of an index. */
typedef struct ColumnOrder
{
	int32 number;
	int32 options;
	Oid family;
	Oid collation;
} ColumnOrder;

struct KeysetScan
{
	Relation table;
	Relation index;
	int columns; /* of the index's key */
	Snapshot snapshot;
	TupleTableSlot *slot;
	IndexScanDesc current; /* or NULL */
	Datum *start;		   /* the key that the index scans compare with */
	int scans_left;		   /* how many index scans follow the current one */
	Bytes last_key;		   /* the scan ends here, or inserts could keep it going for ever */
};

/* Appends one column, which must not be null, to a key. A TOASTed value is fetched. */
void
keyset_append_column(StringInfo key, Form_pg_attribute column, Datum value)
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

/*
 * Returns a key's values in the order of the index's columns. Returns NULL unless the key has
 * exactly those columns, with their present types.
 */
static Datum *
values_of(const KeysetScan *scan, Bytes key)
{
	TupleDesc columns = RelationGetDescr(scan->table);
	int missing = scan->columns;
	Datum *values = palloc(missing * sizeof(Datum));
	char *next = unconstify(char *, key.data);

	for (; next < key.data + key.length; missing--)
	{
		KeyColumn column;
		int position;
		bool is_null;

		memcpy(&column, next, sizeof(column));
		next += sizeof(column);
		position = position_in_index(scan->index, column.number);
		if (position < 0 || TupleDescAttr(columns, column.number - 1)->atttypid != column.type)
			return NULL;
		values[position] = datumRestore(&next, &is_null);
	}
	return missing == 0 ? values : NULL;
}

/*
 * Whether an index has exactly one entry for each row, and no two that are equal. It must be
 * unique, valid and not partial, and on distinct plain columns that have no nulls.
 */
static bool
index_orders_all_rows(Relation table, Oid index)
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

/*
 * Opens the first B-tree that orders all rows, or returns NULL. The replica identity's index is
 * preferred, because the WAL is sure to have an old key only when that identity changes, and the
 * worker must notice when a row moves within the scan's order.
 */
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

		if (!index_orders_all_rows(table, lfirst_oid(cell)))
			continue;
		index = index_open(lfirst_oid(cell), AccessShareLock);
		if (index->rd_rel->relam == BTREE_AM_OID)
			return index;
		index_close(index, AccessShareLock);
	}
	return NULL;
}

/*
 * Prepares a scan that returns its rows in the slot. Returns NULL if the table has no suitable
 * index.
 */
KeysetScan *
keyset_open(Relation table, Snapshot snapshot, TupleTableSlot *slot)
{
	Relation index = open_index(table);
	KeysetScan *scan;

	if (index == NULL)
		return NULL;
	scan = palloc(sizeof(KeysetScan));
	*scan =
		(KeysetScan){table, index, IndexRelationGetNumberOfKeyAttributes(index), snapshot, slot};
	return scan;
}

static void
end_index_scan(KeysetScan *scan)
{
	if (scan->current != NULL)
		index_endscan(scan->current);
	scan->current = NULL;
}

void
keyset_close(KeysetScan *scan)
{
	end_index_scan(scan);
	index_close(scan->index, AccessShareLock);
}

static bool
is_descending(const KeysetScan *scan, int column)
{
	return (scan->index->rd_indoption[column] & INDOPTION_DESC) != 0;
}

/*
 * Begins an index scan with conditions on the first "count" columns. They must equal those of
 * scan->start, except the last, which is compared by the strategy "last". For a descending column,
 * "greater" means later in the index.
 */
static void
begin_index_scan(KeysetScan *scan, int count, StrategyNumber last)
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
	end_index_scan(scan);
	scan->current = compat_index_beginscan(scan->table, index, scan->snapshot, count);
	index_rescan(scan->current, keys, count, NULL, 0);
}

static Datum
column_in_slot(const KeysetScan *scan, int column)
{
	bool is_null;
	Datum value = slot_getattr(scan->slot, scan->index->rd_index->indkey.values[column], &is_null);

	if (is_null)
		elog(ERROR, "index \"%s\" has a null key", RelationGetRelationName(scan->index));
	return value;
}

static Bytes
key_in_slot(const KeysetScan *scan)
{
	StringInfoData key;

	initStringInfo(&key);
	for (int i = 0; i < scan->columns; i++)
		keyset_append_column(&key,
							 TupleDescAttr(RelationGetDescr(scan->table),
										   scan->index->rd_index->indkey.values[i] - 1),
							 column_in_slot(scan, i));
	return (Bytes){key.data, key.len};
}

/*
 * Describes the table's storage and the index's order. A resume key is valid only while both stay
 * the same. The storage counts because a rewrite can change any key and yields no event.
 */
static Bytes
signature(const KeysetScan *scan)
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

/* Goes to the table's first row, and notes which key is its last. */
static void
seek_start(KeysetScan *scan)
{
	scan->scans_left = 0;
	begin_index_scan(scan, 0, InvalidStrategy);
	if (index_getnext_slot(scan->current, BackwardScanDirection, scan->slot))
		scan->last_key = key_in_slot(scan);
	begin_index_scan(scan, 0, InvalidStrategy);
}

/*
 * Goes to a resume key. Returns false, having gone to the table's start instead, if the resume key
 * is NULL or no longer valid.
 */
bool
keyset_seek(KeysetScan *scan, const bytea *resume_key)
{
	Bytes rest = resume_key ? (Bytes){VARDATA(resume_key), (int) VARSIZE(resume_key) - VARHDRSZ}
							: BYTES_NULL;

	if (resume_key == NULL || !bytes_equal(message_take_bytes(&rest), signature(scan)) ||
		(scan->start = values_of(scan, message_take_bytes(&rest))) == NULL)
	{
		seek_start(scan);
		return false;
	}
	scan->last_key = message_take_bytes(&rest);
	scan->scans_left = scan->columns - 1;
	begin_index_scan(scan, scan->columns, BTGreaterEqualStrategyNumber);
	return true;
}

/*
 * Makes the scan return only the row that has a key, if there is one. Returns false if the key does
 * not fit the index.
 */
bool
keyset_find(KeysetScan *scan, Bytes key)
{
	if ((scan->start = values_of(scan, key)) == NULL)
		return false;
	scan->scans_left = 0;
	begin_index_scan(scan, scan->columns, BTEqualStrategyNumber);
	return true;
}

/* Puts the next row in the slot. Returns false at the end. */
bool
keyset_next(KeysetScan *scan)
{
	while (!index_getnext_slot(scan->current, ForwardScanDirection, scan->slot))
	{
		if (scan->scans_left == 0)
			return false;
		begin_index_scan(scan, scan->scans_left--, BTGreaterStrategyNumber);
	}
	return true;
}

/* Whether the row in the slot comes after the key that was last when the scan began. */
static bool
is_past_last_key(const KeysetScan *scan)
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

/*
 * Returns a resume key from which a later scan returns the row in the slot first. Returns NULL if
 * the scan should end here, as all rows from this one on were written after it began.
 */
bytea *
keyset_resume_key(const KeysetScan *scan)
{
	StringInfoData resume_key;

	if (is_past_last_key(scan))
		return NULL;
	initStringInfo(&resume_key);
	appendStringInfoSpaces(&resume_key, VARHDRSZ);
	message_put_bytes(&resume_key, signature(scan));
	message_put_bytes(&resume_key, key_in_slot(scan));
	message_put_bytes(&resume_key, scan->last_key);
	SET_VARSIZE(resume_key.data, resume_key.len);
	return (bytea *) resume_key.data;
}
