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

/* NIL unless the index makes plain columns unique across the whole table. */
static List *
unique_columns(Oid index, bool *is_primary)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	Form_pg_index form;
	List *columns = NIL;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for index %u", index);
	form = (Form_pg_index) GETSTRUCT(tuple);
	*is_primary = form->indisprimary;
	if (form->indisunique && form->indisvalid &&
		heap_attisnull(tuple, Anum_pg_index_indexprs, NULL) &&
		heap_attisnull(tuple, Anum_pg_index_indpred, NULL))
		for (int i = 0; i < form->indnkeyatts; i++)
			columns = lappend(columns, get_attname(form->indrelid, form->indkey.values[i], false));
	ReleaseSysCache(tuple);
	return columns;
}

static List *
declared_key(Relation table)
{
	List *indexes = RelationGetIndexList(table);
	List *first_columns = NIL;
	const char *first_name = NULL;
	ListCell *cell;

	foreach (cell, indexes)
	{
		bool is_primary;
		List *columns = unique_columns(lfirst_oid(cell), &is_primary);
		const char *name = get_rel_name(lfirst_oid(cell));

		if (columns == NIL)
			continue;
		if (is_primary)
			return columns;
		if (first_name == NULL || strcmp(name, first_name) < 0)
		{
			first_name = name;
			first_columns = columns;
		}
	}
	return first_columns;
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
	List *key = declared_key(published);
	Oid identity_index = RelationGetReplicaIndex(stored);
	List *identity;
	bool is_primary;
	ListCell *cell;

	if (!OidIsValid(identity_index))
		return key;

	identity = unique_columns(identity_index, &is_primary);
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
