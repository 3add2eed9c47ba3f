/*
 * table_key.c
 *		Chooses a table's record key.
 *
 * A key must tell the rows of a topic apart, and a delete should have it. So it is the primary key,
 * or else a unique index that allows no two rows with nulls, and it gives way to the replica
 * identity when that lacks some of its columns. An index of a partition or of a child says nothing
 * about other tables' rows, so a key that rests on one also names that table.
 *
 * A change of key makes all of a topic's records obsolete. So of several indexes the oldest is
 * taken, which neither a new index nor a new name affects.
 *
 * Where keys have to land in the partitions that Debezium's did, message.key.follows.identity turns
 * all that off, and the choice is exactly its own.
 *
 * Indexes are read from the catalog, not opened, because decoding must not lock user relations.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/dependency.h"
#include "catalog/pg_index.h"
#include "catalog/pg_partitioned_table.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "options/column_syntax.h"
#include "options/name_list.h"
#include "plugin/table_key.h"

typedef enum KeyChoice
{
	CHOOSE_UNIQUE,		/* plain columns in which no two rows are alike; the oldest index first */
	CHOOSE_AS_0_1,		/* also with nulls; by name */
	CHOOSE_AS_DEBEZIUM, /* also partial or invalid, with INCLUDE columns, a clustered index first */
} KeyChoice;

typedef struct UniqueIndex
{
	Oid oid;
	List *columns; /* NIL if it cannot be the key */
	bool is_primary;
	bool is_deferrable;
	bool is_clustered;
	bool has_nulls;
} UniqueIndex;

static List *
add_name(List *names, char *name)
{
	return index_of_name(names, name) >= 0 ? names : lappend(names, name);
}

static bool
includes_all(List *names, List *wanted)
{
	ListCell *cell;

	foreach (cell, wanted)
		if (index_of_name(names, lfirst(cell)) < 0)
			return false;
	return true;
}

static bool
same_columns(List *some, List *others)
{
	return list_length(some) == list_length(others) && includes_all(some, others);
}

static bool
same_order(List *some, List *others)
{
	ListCell *cell;

	foreach (cell, some)
		if (index_of_name(others, lfirst(cell)) != foreach_current_index(cell))
			return false;
	return list_length(some) == list_length(others);
}

static UniqueIndex
read_index(Relation table, Oid index, KeyChoice choice)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	bool as_debezium = choice == CHOOSE_AS_DEBEZIUM;
	Form_pg_index form;
	UniqueIndex result;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for index %u", index);
	form = (Form_pg_index) GETSTRUCT(tuple);
	result =
		(UniqueIndex){index, NIL, form->indisprimary, !form->indimmediate, form->indisclustered};
	if (form->indisunique && heap_attisnull(tuple, Anum_pg_index_indexprs, NULL) &&
		(as_debezium || (form->indisvalid && heap_attisnull(tuple, Anum_pg_index_indpred, NULL))))
	{
		int count = as_debezium && !form->indisprimary ? form->indnatts : form->indnkeyatts;

		for (int i = 0; i < count; i++)
		{
			AttrNumber number = form->indkey.values[i];

			result.columns = add_name(result.columns, get_attname(form->indrelid, number, false));
			result.has_nulls |= !compat_column_has_no_nulls(RelationGetDescr(table), number - 1);
		}
	}
	if (result.has_nulls && !form->indnullsnotdistinct && choice == CHOOSE_UNIQUE)
		result.columns = NIL;
	ReleaseSysCache(tuple);
	return result;
}

/* REINDEX CONCURRENTLY gives an index a new OID, but not its constraint. */
static Oid
creation_order(Oid index)
{
	Oid constraint = get_index_constraint(index);

	return OidIsValid(constraint) ? Min(constraint, index) : index;
}

static bool
is_preferred(const UniqueIndex *index, const UniqueIndex *other, KeyChoice choice)
{
	if (choice == CHOOSE_UNIQUE)
		return creation_order(index->oid) < creation_order(other->oid);
	if (choice == CHOOSE_AS_DEBEZIUM && index->is_clustered != other->is_clustered)
		return index->is_clustered;
	return strcmp(get_rel_name(index->oid), get_rel_name(other->oid)) < 0;
}

static UniqueIndex
declared_key(Relation table, KeyChoice choice)
{
	List *indexes = RelationGetIndexList(table);
	UniqueIndex best = {InvalidOid};
	ListCell *cell;

	foreach (cell, indexes)
	{
		UniqueIndex index = read_index(table, lfirst_oid(cell), choice);

		if (index.columns == NIL)
			continue;
		if (index.is_primary)
			return index;
		if (best.columns == NIL || is_preferred(&index, &best, choice))
			best = index;
	}
	return best;
}

/* It has no columns if the identity is FULL, or if there is none. */
static UniqueIndex
identity_of(Relation table)
{
	Oid index = RelationGetReplicaIndex(table);

	return OidIsValid(index) ? read_index(table, index, CHOOSE_UNIQUE) : (UniqueIndex){InvalidOid};
}

/* Gives way to the identity, unless that has all of the key's columns and the key is as good. */
static UniqueIndex
within_identity(UniqueIndex key, UniqueIndex identity)
{
	if (identity.columns == NIL)
		return key;
	if (same_columns(key.columns, identity.columns))
		identity.columns = key.columns;
	return key.columns == NIL || key.is_deferrable || !includes_all(identity.columns, key.columns)
			   ? identity
			   : key;
}

/* Whether the table is partitioned by nothing but some of these columns. */
static bool
is_partitioned_by(Oid table, List *columns)
{
	HeapTuple tuple = SearchSysCache1(PARTRELID, ObjectIdGetDatum(table));
	Form_pg_partitioned_table form;
	bool all_there = true;

	if (!HeapTupleIsValid(tuple))
		return false;
	form = (Form_pg_partitioned_table) GETSTRUCT(tuple);
	for (int i = 0; all_there && i < form->partnatts; i++)
		all_there =
			form->partattrs.values[i] > 0 &&
			index_of_name(columns, get_attname(table, form->partattrs.values[i], false)) >= 0;
	ReleaseSysCache(tuple);
	return all_there;
}

/* Whether the values of these columns decide which table below "published" holds a row. */
static bool
columns_decide_leaf(Relation stored, Relation published, List *columns)
{
	List *ancestors = table_ancestors(RelationGetRelid(stored));
	ListCell *cell;

	foreach (cell, ancestors)
	{
		if (!is_partitioned_by(lfirst_oid(cell), columns))
			return false;
		if (lfirst_oid(cell) == RelationGetRelid(published))
			break;
	}
	return true;
}

/* The index behind the key of a table that goes out under the name of an ancestor. */
static UniqueIndex
key_of_descendant(Relation stored, Relation published)
{
	UniqueIndex identity = identity_of(stored);
	UniqueIndex above = declared_key(published, CHOOSE_UNIQUE);
	UniqueIndex own;

	/* The index of a partitioned table holds in all partitions. */
	if (stored->rd_rel->relispartition && above.columns != NIL)
		return within_identity(above, identity);

	/* Keys of the same columns are spelt alike, and stay so when a child gets its own. */
	above = within_identity(above, identity_of(published));
	own = within_identity(declared_key(stored, CHOOSE_UNIQUE), identity);
	if (own.columns == NIL)
		return (UniqueIndex){InvalidOid, above.columns};
	if (same_columns(own.columns, above.columns))
		own.columns = above.columns;
	return own;
}

static bool
is_unlogged(Relation stored, List *columns)
{
	return columns != NIL && stored->rd_rel->relkind == RELKIND_RELATION &&
		   stored->rd_rel->relreplident != REPLICA_IDENTITY_FULL &&
		   !includes_all(identity_of(stored).columns, columns);
}

RecordKey
table_natural_key(Relation stored, Relation published)
{
	bool is_descendant = RelationGetRelid(stored) != RelationGetRelid(published);
	UniqueIndex index =
		is_descendant ? key_of_descendant(stored, published)
					  : within_identity(declared_key(stored, CHOOSE_UNIQUE), identity_of(stored));
	RecordKey key = {index.columns, .in_identity = true, .is_unique = OidIsValid(index.oid),
					 .is_deferrable = index.is_deferrable,
					 .is_unlogged = is_unlogged(stored, index.columns)};

	if (is_descendant && key.columns != NIL && !columns_decide_leaf(stored, published, key.columns))
		key.leaf = plain_table_name(RelationGetRelid(stored));
	return key;
}

List *
table_key_candidates(Relation table)
{
	return declared_key(table, CHOOSE_UNIQUE).is_primary ? NIL : RelationGetIndexList(table);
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

/* Returns the column among these that goes by the name, or NULL. */
static char *
column_going_by(List *columns, const char *name, const Options *options)
{
	ListCell *cell;

	foreach (cell, columns)
		if (column_goes_by(lfirst(cell), name, options))
			return lfirst(cell);
	return NULL;
}

/* What key.from.columns gives the table; NIL if it lacks one of them. */
static List *
listed_columns(Relation table, const Options *options)
{
	List *names = fields_in_utf8(options->key_from_columns);
	List *all = NIL;
	List *key = NIL;
	ListCell *cell;

	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
		if (column_is_in_wal(TupleDescAttr(RelationGetDescr(table), i)))
			all = lappend(all, NameStr(TupleDescAttr(RelationGetDescr(table), i)->attname));
	foreach (cell, names)
	{
		char *column = column_going_by(all, ((Setting *) lfirst(cell))->name, options);

		if (column == NULL)
			return NIL;
		key = add_name(key, pstrdup(column));
	}
	return key;
}

/*
 * What key.only.columns leaves of a key, in the key's order; NIL if the key lacks one of them.
 * Under Debezium's choice it may lack some, as with Connect's ReplaceField.
 */
static List *
narrowed_key(List *key, const Options *options)
{
	List *names = fields_in_utf8(options->key_only_columns);
	List *kept = NIL;
	ListCell *column;
	ListCell *name;

	foreach (column, key)
		foreach (name, names)
			if (column_goes_by(lfirst(column), ((Setting *) lfirst(name))->name, options))
				kept = add_name(kept, lfirst(column));
	return options->key_follows_identity && list_length(kept) < list_length(names) ? NIL : kept;
}

/*
 * Applies key.from.columns and key.only.columns to a key. An option that does not fit the table
 * leaves the key as it is, since a part of what was asked for would give different rows one key.
 */
static List *
replaced_key(List *key, List *listed, const Options *options)
{
	List *narrowed = narrowed_key(listed ? listed : key, options);

	return narrowed ? narrowed : listed ? listed : key;
}

static RecordKey
chosen_key(Relation stored, Relation published, const Options *options)
{
	List *configured = options->key_columns ? configured_key(published, options->key_columns) : NIL;
	List *listed = options->key_from_columns ? listed_columns(published, options) : NIL;
	bool is_replaced = listed != NIL || options->key_only_columns != NULL;
	RecordKey natural;
	bool is_unique;

	if (!options->key_follows_identity)
	{
		List *own = configured ? configured : declared_key(published, CHOOSE_AS_DEBEZIUM).columns;

		if (!is_replaced)
			return (RecordKey){own};
		return (RecordKey){replaced_key(own, listed, options), .replaces_former = true,
						   .former = own, .is_from_value = listed != NIL};
	}
	natural = table_natural_key(stored, published);
	natural.is_from_value = listed != NIL;
	if (is_replaced)
		configured = replaced_key(configured ? configured : natural.columns, listed, options);
	if (configured == NIL || (is_replaced && same_order(configured, natural.columns)))
		return natural;
	is_unique =
		natural.is_unique && natural.leaf == NULL && includes_all(configured, natural.columns);
	return (RecordKey){
		configured, .is_unique = is_unique, .is_deferrable = is_unique && natural.is_deferrable,
		.is_unlogged = is_unlogged(stored, configured), .is_from_value = listed != NIL};
}

RecordKey
table_record_key(Relation stored, Relation published, const Options *options)
{
	RecordKey key = chosen_key(stored, published, options);

	key.is_fallback =
		(options->key_from_columns != NULL && !key.is_from_value) ||
		(options->key_only_columns != NULL && narrowed_key(key.columns, options) == NIL);
	return key;
}

bool
table_has_record_keys(Relation stored, Relation published, const Options *options)
{
	List *leaves;
	bool is_decoding = HistoricSnapshotActive();
	ListCell *cell;

	if (table_record_key(stored, published, options).columns != NIL)
		return true;
	if (stored->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return false;
	leaves = table_leaves(RelationGetRelid(stored));
	foreach (cell, leaves)
	{
		Relation leaf = is_decoding ? RelationIdGetRelation(lfirst_oid(cell))
									: table_open_without_waiting(lfirst_oid(cell));
		bool has_key;

		if (leaf == NULL)
			continue;
		has_key = table_record_key(leaf, published, options).columns != NIL;
		relation_close(leaf, is_decoding ? NoLock : AccessShareLock);
		if (!has_key)
			return false;
	}
	return leaves != NIL;
}

bool
table_keys_all_rows(Relation stored, Relation published, const Options *options)
{
	return table_has_record_keys(stored, published, options) ||
		   table_leaves(RelationGetRelid(stored)) == NIL;
}

bool
table_can_be_compared(Oid table, const Options *options)
{
	Relation relation = table_open_without_waiting(table);
	bool has_keys = relation == NULL || table_keys_all_rows(relation, relation, options);

	if (relation != NULL)
		relation_close(relation, AccessShareLock);
	return has_keys;
}

/* Version 0.1 took the first index by name, whatever its nulls, and never named a leaf. */
bool
table_key_differs_from_0_1(Relation stored, Relation published, const Options *options)
{
	RecordKey key = table_record_key(stored, published, options);
	List *identity = identity_of(stored).columns;
	List *former = declared_key(published, CHOOSE_AS_0_1).columns;

	if (!key.in_identity)
		return false;
	if (identity != NIL && (former == NIL || !includes_all(identity, former)))
		former = identity;
	return key.leaf != NULL || !same_order(former, key.columns);
}

bool
table_has_replica_identity(Relation table)
{
	return table->rd_rel->relreplident == REPLICA_IDENTITY_FULL ||
		   OidIsValid(RelationGetReplicaIndex(table));
}

List *
table_identity_columns(Relation table)
{
	return identity_of(table).columns;
}

bool
table_identity_has(Relation table, const char *column)
{
	return table->rd_rel->relreplident == REPLICA_IDENTITY_FULL ||
		   index_of_name(identity_of(table).columns, column) >= 0;
}

/*
 * An index that REPLICA IDENTITY USING INDEX accepts: a unique one of plain columns that are NOT
 * NULL, neither partial nor deferrable. It has the key's columns, or else the key is one that would
 * give way to it. InvalidOid if there is none.
 */
static Oid
index_for_identity(Relation stored, RecordKey key)
{
	List *indexes = key.columns != NIL ? RelationGetIndexList(stored) : NIL;
	Oid other = InvalidOid;
	ListCell *cell;

	foreach (cell, indexes)
	{
		UniqueIndex index = read_index(stored, lfirst_oid(cell), CHOOSE_UNIQUE);

		if (index.columns == NIL || index.has_nulls || index.is_deferrable)
			continue;
		if (includes_all(index.columns, key.columns))
			return index.oid;
		if (key.in_identity && !OidIsValid(other))
			other = index.oid;
	}
	return other;
}

char *
table_identity_statement(Relation stored, RecordKey key)
{
	const char *table = qualified_table_name(RelationGetRelid(stored));
	Oid index = index_for_identity(stored, key);

	return OidIsValid(index) ? psprintf("ALTER TABLE %s REPLICA IDENTITY USING INDEX %s", table,
										quote_identifier(get_rel_name(index)))
							 : psprintf("ALTER TABLE %s REPLICA IDENTITY FULL", table);
}

char *
table_identity_hint(Relation stored, RecordKey key)
{
	const char *statement = table_identity_statement(stored, key);

	if (OidIsValid(index_for_identity(stored, key)))
		return psprintf("Run %s.", statement);
	if (key.columns == NIL || key.is_deferrable)
		return psprintf("Add a primary key that is not deferrable, or run %s.", statement);
	return psprintf("Run %s. Or give it a primary key, or another unique index for REPLICA "
					"IDENTITY USING INDEX, that has the key's columns and is not deferrable.",
					statement);
}
