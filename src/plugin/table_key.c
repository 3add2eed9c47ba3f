/*
 * table_key.c
 *		Chooses the columns of a table's record key.
 *
 * Like Debezium we take the primary key, or else the first unique index by name. Unlike it we
 * give way to the replica identity when that lacks some of those columns: a delete's key would
 * be unknown, and its tombstone would miss the row. Where keys have to land in the partitions that
 * Debezium's did, message.key.follows.identity turns that off, and the choice is exactly its own.
 *
 * Indexes are read from the catalog, not opened, because decoding must not lock user relations.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_index.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "options/column_syntax.h"
#include "plugin/table_key.h"

typedef enum KeyChoice
{
	CHOOSE_UNIQUE,		/* plain columns that are unique across the whole table */
	CHOOSE_AS_DEBEZIUM, /* also partial or invalid, with INCLUDE columns, a clustered index first */
} KeyChoice;

typedef struct UniqueIndex
{
	List *columns; /* NIL if it cannot be the key */
	bool is_primary;
	bool is_deferrable;
	bool is_preferred;
} UniqueIndex;

static List *
add_name(List *names, char *name)
{
	return index_of_name(names, name) >= 0 ? names : lappend(names, name);
}

static UniqueIndex
read_index(Oid index, KeyChoice choice)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	bool loose = choice == CHOOSE_AS_DEBEZIUM;
	Form_pg_index form;
	UniqueIndex result;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for index %u", index);
	form = (Form_pg_index) GETSTRUCT(tuple);
	result =
		(UniqueIndex){NIL, form->indisprimary, !form->indimmediate, loose && form->indisclustered};
	if (form->indisunique && heap_attisnull(tuple, Anum_pg_index_indexprs, NULL) &&
		(loose || (form->indisvalid && heap_attisnull(tuple, Anum_pg_index_indpred, NULL))))
	{
		int count = loose && !form->indisprimary ? form->indnatts : form->indnkeyatts;

		for (int i = 0; i < count; i++)
			result.columns = add_name(result.columns,
									  get_attname(form->indrelid, form->indkey.values[i], false));
	}
	ReleaseSysCache(tuple);
	return result;
}

static UniqueIndex
declared_key(Relation table, KeyChoice choice)
{
	List *indexes = RelationGetIndexList(table);
	UniqueIndex first = {NIL};
	const char *first_name = NULL;
	ListCell *cell;

	foreach (cell, indexes)
	{
		UniqueIndex index = read_index(lfirst_oid(cell), choice);
		const char *name = get_rel_name(lfirst_oid(cell));

		if (index.columns == NIL)
			continue;
		if (index.is_primary)
			return index;
		if (first_name == NULL || index.is_preferred ||
			(!first.is_preferred && strcmp(name, first_name) < 0))
		{
			first_name = name;
			first = index;
		}
	}
	return first;
}

List *
table_key_candidates(Relation table)
{
	return declared_key(table, CHOOSE_UNIQUE).is_primary ? NIL : RelationGetIndexList(table);
}

bool
table_key_is_deferrable(Relation table)
{
	return declared_key(table, CHOOSE_UNIQUE).is_deferrable &&
		   !OidIsValid(RelationGetReplicaIndex(table));
}

List *
table_key_columns(Relation stored, Relation published)
{
	List *key = declared_key(published, CHOOSE_UNIQUE).columns;
	Oid identity_index = RelationGetReplicaIndex(stored);
	List *identity;
	ListCell *cell;

	if (!OidIsValid(identity_index))
		return key;

	identity = read_index(identity_index, CHOOSE_UNIQUE).columns;
	foreach (cell, key)
		if (index_of_name(identity, lfirst(cell)) < 0)
			return identity;
	return key != NIL ? key : identity;
}

static List *
add_matching_columns(List *names, TupleDesc columns, const Pattern *pattern)
{
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (column_is_in_wal(column) && pattern_matches(pattern, NameStr(column->attname)))
			names = add_name(names, pstrdup(NameStr(column->attname)));
	}
	return names;
}

/* What message.key.columns gives the table. */
static List *
configured_key(Relation table, const char *option)
{
	const char *name = psprintf("%s.%s", get_namespace_name(RelationGetNamespace(table)),
								RelationGetRelationName(table));
	List *patterns = key_rules_columns(option, name);
	List *key = NIL;
	ListCell *cell;

	foreach (cell, patterns)
		key = add_matching_columns(key, RelationGetDescr(table), lfirst(cell));
	return key;
}

RecordKey
table_record_key(Relation stored, Relation published, const Options *options)
{
	List *configured = options->key_columns ? configured_key(published, options->key_columns) : NIL;

	if (configured != NIL)
		return (RecordKey){configured};
	if (!options->key_follows_identity)
		return (RecordKey){declared_key(published, CHOOSE_AS_DEBEZIUM).columns};
	return (RecordKey){table_key_columns(stored, published), .in_identity = true};
}

bool
table_has_replica_identity(Relation table)
{
	return table->rd_rel->relreplident == REPLICA_IDENTITY_FULL ||
		   OidIsValid(RelationGetReplicaIndex(table));
}
