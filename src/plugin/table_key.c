/*
 * table_key.c
 *		Chooses the columns of a table's record key.
 *
 * Like Debezium we take the primary key, or else the first unique index by name. Unlike it we
 * give way to the replica identity when that lacks some of those columns: a delete's key would
 * be unknown, and its tombstone would miss the row. Indexes are read from the catalog, not
 * opened, because decoding must not lock user relations.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_index.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "plugin/table_key.h"

typedef struct UniqueIndex
{
	List *columns; /* NIL unless it makes plain columns unique across the whole table */
	bool is_primary;
	bool is_deferrable;
} UniqueIndex;

static UniqueIndex
read_index(Oid index)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	Form_pg_index form;
	UniqueIndex result;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for index %u", index);
	form = (Form_pg_index) GETSTRUCT(tuple);
	result = (UniqueIndex){NIL, form->indisprimary, !form->indimmediate};
	if (form->indisunique && form->indisvalid &&
		heap_attisnull(tuple, Anum_pg_index_indexprs, NULL) &&
		heap_attisnull(tuple, Anum_pg_index_indpred, NULL))
		for (int i = 0; i < form->indnkeyatts; i++)
			result.columns =
				lappend(result.columns, get_attname(form->indrelid, form->indkey.values[i], false));
	ReleaseSysCache(tuple);
	return result;
}

static UniqueIndex
declared_key(Relation table)
{
	List *indexes = RelationGetIndexList(table);
	UniqueIndex first = {NIL};
	const char *first_name = NULL;
	ListCell *cell;

	foreach (cell, indexes)
	{
		UniqueIndex index = read_index(lfirst_oid(cell));
		const char *name = get_rel_name(lfirst_oid(cell));

		if (index.columns == NIL)
			continue;
		if (index.is_primary)
			return index;
		if (first_name == NULL || strcmp(name, first_name) < 0)
		{
			first_name = name;
			first = index;
		}
	}
	return first;
}

bool
table_key_is_deferrable(Relation table)
{
	return declared_key(table).is_deferrable && !OidIsValid(RelationGetReplicaIndex(table));
}

static bool
includes_name(List *names, const char *wanted)
{
	ListCell *cell;

	foreach (cell, names)
		if (strcmp(lfirst(cell), wanted) == 0)
			return true;
	return false;
}

List *
table_key_columns(Relation stored, Relation published)
{
	List *key = declared_key(published).columns;
	Oid identity_index = RelationGetReplicaIndex(stored);
	List *identity;
	ListCell *cell;

	if (!OidIsValid(identity_index))
		return key;

	identity = read_index(identity_index).columns;
	foreach (cell, key)
		if (!includes_name(identity, lfirst(cell)))
			return identity;
	return key != NIL ? key : identity;
}

bool
table_has_replica_identity(Relation table)
{
	return table->rd_rel->relreplident == REPLICA_IDENTITY_FULL ||
		   OidIsValid(RelationGetReplicaIndex(table));
}
