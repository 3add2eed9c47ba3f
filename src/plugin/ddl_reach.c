/*
 * ddl_reach.c
 *		Finds the tables that the DDL of a decoded transaction may have affected.
 *
 * Most are named by its invalidations. But DDL on a schema or a type invalidates no table, so the
 * rows that it has written are looked for in those catalogs, and pg_depend leads from there to the
 * tables. A catalog is read only if the transaction has invalidated a cache of it.
 *
 * The partitions of a table are not added for its sake. What they take from it shows in its own
 * form, and otherwise each new partition would cost a look at all the others.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/index.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/sinval.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "format/format.h"
#include "plugin/ddl_reach.h"
#include "plugin/historic_cache.h"

typedef struct Reach
{
	HTAB *seen;
	List *relations;
	List *types; /* whose users are still to be added */
} Reach;

/* Any table, view or composite type can be the type of another's column. */
static void
add_relation(Reach *reach, Oid relid)
{
	bool found;
	Oid type;

	if (relid < FirstNormalObjectId)
		return;
	(void) hash_search(reach->seen, &relid, HASH_ENTER, &found);
	if (found)
		return;
	reach->relations = lappend_oid(reach->relations, relid);
	if (OidIsValid(type = get_rel_type_id(relid)))
		reach->types = lappend_oid(reach->types, type);
}

/* Adds the relations in a schema; or those with a column of a type, and the types made from it. */
static void
add_dependents(Reach *reach, Oid catalog_id, Oid object)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(catalog_id));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object));
	scan = systable_beginscan(catalog, DependReferenceIndexId, true, NULL, lengthof(keys), keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend dependency = (Form_pg_depend) GETSTRUCT(tuple);

		if (dependency->classid == RelationRelationId)
			add_relation(reach, dependency->objid);
		else if (dependency->classid == TypeRelationId && catalog_id == TypeRelationId)
			reach->types = lappend_oid(reach->types, dependency->objid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

/* Returns one column of OIDs from a catalog's rows; with a transaction, of those that it wrote. */
static List *
read_oids(Oid catalog_id, AttrNumber column, Snapshot snapshot, ReorderBufferTXN *writer)
{
	Relation catalog = table_open(catalog_id, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, snapshot, 0, NULL);
	uint32 xid_count = 0;
	const TransactionId *xids = writer ? transaction_xids(writer, &xid_count) : NULL;
	List *oids = NIL;
	HeapTuple tuple;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		TransactionId xmin = HeapTupleHeaderGetRawXmin(tuple->t_data);
		bool is_null;

		if (xids == NULL || bsearch(&xmin, xids, xid_count, sizeof(xmin), xidComparator) != NULL)
			oids = lappend_oid(oids, DatumGetObjectId(heap_getattr(
										 tuple, column, RelationGetDescr(catalog), &is_null)));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	list_sort(oids, list_oid_cmp);
	list_deduplicate_oid(oids);
	return oids;
}

static bool
invalidates(const ReorderBufferTXN *txn, int cache)
{
	for (uint32 i = 0; i < txn->ninvalidations; i++)
		if (txn->invalidations[i].id == cache && txn->invalidations[i].cc.dbId == MyDatabaseId)
			return true;
	return false;
}

static bool
key_schemas_show_domains(const Options *options)
{
	return options->before_fillers && format_key_target(options) == TARGET_JSON_WITH_SCHEMA;
}

/*
 * Of a row in pg_type, only a domain's NOT NULL can change a form, and only under some options.
 * Every temporary table writes to that large catalog, so it is not read in vain.
 */
static bool
forms_depend_on_domains(const Capture *capture)
{
	ListCell *cell;

	foreach (cell, capture->table_options)
		if (key_schemas_show_domains(((const TableOptions *) lfirst(cell))->options))
			return true;
	return key_schemas_show_domains(capture->options);
}

/* An invalid OID stands for all relations. DDL on an index may invalidate only the index. */
static void
add_invalidated(Reach *reach, Oid relid)
{
	List *all;
	ListCell *cell;
	Oid table;

	if (OidIsValid(relid))
	{
		table = relid < FirstNormalObjectId ? relid : IndexGetRelation(relid, true);
		add_relation(reach, OidIsValid(table) ? table : relid);
		return;
	}
	all = read_oids(RelationRelationId, Anum_pg_class_oid, NULL, NULL);
	foreach (cell, all)
		add_relation(reach, lfirst_oid(cell));
}

List *
ddl_reach(ReorderBufferTXN *txn, Snapshot committed, const Capture *capture)
{
	HASHCTL layout = {
		.keysize = sizeof(Oid), .entrysize = sizeof(Oid), .hcxt = CurrentMemoryContext};
	Reach reach = {
		hash_create("outbox_cdc reach", 16, &layout, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
	List *schemas = NIL;
	ListCell *cell;

	if (invalidates(txn, ENUMOID))
		reach.types = read_oids(EnumRelationId, Anum_pg_enum_enumtypid, committed, txn);
	if (invalidates(txn, TYPEOID) && forms_depend_on_domains(capture))
		reach.types =
			list_concat(reach.types, read_oids(TypeRelationId, Anum_pg_type_oid, committed, txn));
	if (invalidates(txn, NAMESPACEOID))
		schemas = read_oids(NamespaceRelationId, Anum_pg_namespace_oid, committed, txn);

	for (uint32 i = 0; i < txn->ninvalidations; i++)
	{
		const SharedInvalidationMessage *message = &txn->invalidations[i];

		if (message->id == SHAREDINVALRELCACHE_ID &&
			(message->rc.dbId == MyDatabaseId || !OidIsValid(message->rc.relId)))
			add_invalidated(&reach, message->rc.relId);
	}
	foreach (cell, schemas)
		add_dependents(&reach, NamespaceRelationId, lfirst_oid(cell));

	/* The list grows meanwhile. That ends, since no type is made from itself. */
	for (int i = 0; i < list_length(reach.types); i++)
		add_dependents(&reach, TypeRelationId, list_nth_oid(reach.types, i));
	hash_destroy(reach.seen);
	return reach.relations;
}
