/*
 * publication.c
 *		Which tables a publication covers.
 *
 * A table goes with its highest covered ancestor, whether it is a partition or inherits. Its
 * rows can go to one topic only, so of several parents the first that is captured gets them.
 *
 * This runs under historic snapshots too, so it reads only system catalogs and waits for no user
 * table.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_rel.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/hidden.h"
#include "catalog/publication.h"
#include "catalog/query.h"
#include "common/oid_list.h"
#include "common/reason.h"
#include "compat.h"
#include "options/name_list.h"

char *
qualified_table_name(Oid table)
{
	const char *name = get_rel_name(table);

	if (name == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table with OID %u does not exist", table));
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(table)), name);
}

static bool
is_users_schema(Oid schema)
{
	const char *name = get_namespace_name(schema);

	return name != NULL && strcmp(name, CATALOG_SCHEMA) != 0;
}

/* Unlike get_rel_persistence(), this is zero for a table that has just been dropped. */
static char
persistence_of(Oid table)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	char persistence;

	if (!HeapTupleIsValid(tuple))
		return '\0';
	persistence = ((Form_pg_class) GETSTRUCT(tuple))->relpersistence;
	ReleaseSysCache(tuple);
	return persistence;
}

bool
table_oid_can_be_captured(Oid table)
{
	char kind = get_rel_relkind(table);

	return (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE) &&
		   table >= FirstNormalObjectId && persistence_of(table) == RELPERSISTENCE_PERMANENT &&
		   is_users_schema(get_rel_namespace(table));
}

bool
table_can_be_captured(Relation table)
{
	return table_oid_can_be_captured(RelationGetRelid(table));
}

static bool
is_locked_by_me(Oid table)
{
	for (LOCKMODE mode = AccessShareLock; mode <= AccessExclusiveLock; mode++)
		if (compat_relation_is_locked_by_me(table, mode))
			return true;
	return false;
}

Relation
table_open_without_waiting(Oid table)
{
	Relation relation;

	/*
	 * The holder of any lock gets this one at once, ahead of those who wait for it. But before
	 * PostgreSQL 17, a conditional request fails as soon as it sees them.
	 */
	if (is_locked_by_me(table))
		return try_relation_open(table, AccessShareLock);
	if (!ConditionalLockRelationOid(table, AccessShareLock))
		return NULL;
	relation = try_relation_open(table, AccessShareLock);
	UnlockRelationOid(table, AccessShareLock);
	return relation;
}

/* The tables that a table inherits from, in the order of its INHERITS clause. */
static List *
parents_of(Oid table)
{
	Relation catalog = table_open(InheritsRelationId, AccessShareLock);
	List *parents = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	scan = systable_beginscan(catalog, InheritsRelidSeqnoIndexId, true, NULL, 1, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
		parents = lappend_oid(parents, ((Form_pg_inherits) GETSTRUCT(tuple))->inhparent);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return parents;
}

static bool
is_listed(const TableSelection *selection, Oid table)
{
	if (sorted_oids_have(selection->listed_later, table))
		return true;
	if (selection->frozen)
		return sorted_oids_have(selection->tables, table);
	return SearchSysCacheExists2(PUBLICATIONRELMAP, ObjectIdGetDatum(table),
								 ObjectIdGetDatum(selection->publication));
}

/* Whether the publication itself names the table or its schema. Ancestors do not count. */
static bool
publishes(const TableSelection *selection, Oid table)
{
	return publication_has_schema_of(selection, table) || is_listed(selection, table);
}

/*
 * Whether the pipeline was given the table itself, which then does not go with its parents. That a
 * user's publication lists a table proves nothing, since ADD TABLE lists a parent's children too.
 */
static bool
stands_alone(const TableSelection *selection, Oid table)
{
	if (selection->is_own)
		return is_listed(selection, table);
	return sorted_oids_have(selection->outboxes, table) && publishes(selection, table);
}

/*
 * Puts the ancestors by inheritance that the list lacks at its front, each before its own. With a
 * selection, it does not go above a table that stands alone.
 */
static List *
add_inherited(List *ancestors, Oid table, const TableSelection *selection)
{
	List *parents = selection != NULL && stands_alone(selection, table) ? NIL : parents_of(table);
	ListCell *cell;

	check_stack_depth();
	foreach (cell, parents)
		if (!list_member_oid(ancestors, lfirst_oid(cell)))
			ancestors =
				lcons_oid(lfirst_oid(cell), add_inherited(ancestors, lfirst_oid(cell), selection));
	list_free(parents);
	return ancestors;
}

List *
table_ancestors(Oid table)
{
	return get_rel_relispartition(table) ? get_partition_ancestors(table)
										 : add_inherited(NIL, table, NULL);
}

List *
table_ancestors_under(const Options *options, Oid table)
{
	return options->filters.include_children || get_rel_relispartition(table)
			   ? table_ancestors(table)
			   : NIL;
}

const char *
table_descendant_kind(Oid table)
{
	return get_rel_relispartition(table) ? "partition" : "child";
}

List *
table_with_descendants(Oid table, LOCKMODE lock)
{
	bool exists = SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table));
	List *members = exists && has_subclass(table) ? find_all_inheritors(table, lock, NULL)
												  : list_make1_oid(table);
	ListCell *cell;

	foreach (cell, members)
		if (lfirst_oid(cell) != table && persistence_of(lfirst_oid(cell)) == RELPERSISTENCE_TEMP)
			members = foreach_delete_current(members, cell);
	return members;
}

List *
table_leaves(Oid table)
{
	List *members = table_with_descendants(table, NoLock);
	List *leaves = NIL;
	ListCell *cell;

	foreach (cell, members)
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_RELATION)
			leaves = lappend_oid(leaves, lfirst_oid(cell));
	list_free(members);
	list_sort(leaves, list_oid_cmp);
	return leaves;
}

TableSelection *
publication_lookup(const char *name)
{
	const Publication *publication = GetPublicationByName(name, true);
	TableSelection *selection;

	if (publication == NULL)
		return NULL;

	selection = palloc0(sizeof(TableSelection));
	selection->publication = publication->oid;
	selection->all_tables = publication->alltables;
	selection->filters_via_root = publication->pubviaroot;
	selection->operations = (publication->pubactions.pubinsert ? OPERATION_INSERT : 0) |
							(publication->pubactions.pubupdate ? OPERATION_UPDATE : 0) |
							(publication->pubactions.pubdelete ? OPERATION_DELETE : 0) |
							(publication->pubactions.pubtruncate ? OPERATION_TRUNCATE : 0);
	return selection;
}

TableSelection *
publication_get(const char *name)
{
	TableSelection *selection = publication_lookup(name);

	if (selection == NULL)
	{
		publication_refuse_missing(name);
		pg_unreachable();
	}
	return selection;
}

bool
publication_has_schema_of(const TableSelection *selection, Oid table)
{
	Oid schema = get_rel_namespace(table);

	if (selection->all_tables)
		return true;
	if (selection->frozen)
		return sorted_oids_have(selection->schemas, schema);
	return SearchSysCacheExists2(PUBLICATIONNAMESPACEMAP, ObjectIdGetDatum(schema),
								 ObjectIdGetDatum(selection->publication));
}

/* The row filter and column list that the publication has for the table. NULL if neither. */
static PublicationFilter *
read_filter(Oid publication, Oid table)
{
	HeapTuple membership =
		SearchSysCache2(PUBLICATIONRELMAP, ObjectIdGetDatum(table), ObjectIdGetDatum(publication));
	PublicationFilter *filter;
	bool is_null;
	Datum value;

	if (!HeapTupleIsValid(membership))
		return NULL;
	filter = palloc(sizeof(PublicationFilter));
	value =
		SysCacheGetAttr(PUBLICATIONRELMAP, membership, Anum_pg_publication_rel_prqual, &is_null);
	*filter = (PublicationFilter){table, is_null ? NULL : TextDatumGetCString(value)};
	value =
		SysCacheGetAttr(PUBLICATIONRELMAP, membership, Anum_pg_publication_rel_prattrs, &is_null);
	if (!is_null)
	{
		const int2vector *numbers = (const int2vector *) PG_DETOAST_DATUM(value);

		for (int i = 0; i < numbers->dim1; i++)
			filter->columns = lappend_int(filter->columns, numbers->values[i]);
	}
	ReleaseSysCache(membership);
	return filter->rows != NULL || filter->columns != NIL ? filter : NULL;
}

/* As in pgoutput, a table has no filter if its whole schema is published. */
static const PublicationFilter *
filter_of(const TableSelection *selection, Oid table)
{
	if (publication_has_schema_of(selection, table))
		return NULL;
	if (!selection->frozen)
		return read_filter(selection->publication, table);
	return sorted_oids_have(selection->filtered, table)
			   ? list_nth(selection->filters, sorted_oids_search(selection->filtered, table))
			   : NULL;
}

bool
table_belongs_to(Oid table, Oid role)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	bool belongs;

	if (!HeapTupleIsValid(tuple))
		return false;
	belongs = !OidIsValid(role) || ((Form_pg_class) GETSTRUCT(tuple))->relowner == role;
	ReleaseSysCache(tuple);
	return belongs;
}

/*
 * This alone keeps a pipeline's owner from other roles' rows, in the stream and in snapshots.
 * Membership in the table's owner is not enough, because its end would leave no trace on the table.
 */
static bool
is_owners(const TableSelection *selection, Oid table)
{
	return !OidIsValid(selection->owner) || table_belongs_to(table, selection->owner) ||
		   sorted_oids_have(selection->given_tables, table);
}

/*
 * Whether the first table of the line may be captured as this one. A table can inherit from one
 * that no pipeline could capture, although its schema is published or a list has its name.
 */
static bool
may_lead(const TableSelection *selection, List *line, Oid table)
{
	return is_owners(selection, linitial_oid(line)) && is_owners(selection, table) &&
		   (table == linitial_oid(line) || get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE ||
			table_oid_can_be_captured(table));
}

/*
 * Applies the include and exclude lists. "line" is a table followed by its ancestors, and
 * "published" the highest of them that the publication covers, or invalid. Returns the highest that
 * is captured, or invalid.
 *
 * An exclude list that has any of the line leaves the table out. An include list that adds to the
 * publication may choose only above "published", and one that narrows it only at or below.
 */
static Oid
topmost_by_name(const TableSelection *selection, List *line, Oid published)
{
	const FilterOptions *names = selection->names;
	Oid topmost = selection->is_own ? published : InvalidOid;
	bool within_publication = OidIsValid(published);
	ListCell *cell;

	foreach (cell, line)
	{
		Oid table = lfirst_oid(cell);
		bool may_choose = selection->is_own ? lists_include_tables(names) && !within_publication
											: within_publication;

		if (table_is_excluded(names, table) ||
			hidden_tables_include(selection->hidden_tables, table))
			return InvalidOid;
		if (may_choose && table_is_included(names, table) && may_lead(selection, line, table))
			topmost = table;
		within_publication &= table != published;
	}
	return topmost;
}

Coverage
publication_coverage(const TableSelection *selection, Oid table, List *ancestors)
{
	bool inherits = ancestors != NIL && !get_rel_relispartition(table);
	Coverage coverage = {InvalidOid};
	List *line = list_make1_oid(table);
	ListCell *cell;

	if (!inherits)
		line = list_concat(line, ancestors);
	else if (selection->includes_children)
		line = list_concat(line, add_inherited(NIL, table, selection));
	foreach (cell, line)
		if (publishes(selection, lfirst_oid(cell)) && may_lead(selection, line, lfirst_oid(cell)))
			coverage.topmost = lfirst_oid(cell);

	/* A child that was made after its parent was published has no filter of its own. */
	if (OidIsValid(coverage.topmost))
		coverage.filter =
			filter_of(selection, selection->filters_via_root ? coverage.topmost : table);
	if (OidIsValid(coverage.topmost) && inherits && coverage.filter == NULL)
		coverage.filter =
			filter_of(selection, selection->filters_via_root ? table : coverage.topmost);
	if (selection->names != NULL && !sorted_oids_have(selection->outboxes, coverage.topmost))
		coverage.topmost = topmost_by_name(selection, line, coverage.topmost);
	return coverage;
}

Oid
publication_topmost(const TableSelection *selection, Oid table)
{
	return publication_coverage(selection, table, table_ancestors(table)).topmost;
}

List *
publication_candidates(const TableSelection *selection)
{
	Oid publication = selection->publication;
	bool by_name = selection->names != NULL && lists_include_tables(selection->names);
	PublicationPartOpt depth = by_name ? PUBLICATION_PART_ALL : PUBLICATION_PART_ROOT;
	List *tables = list_concat(GetPublicationRelations(publication, depth),
							   GetAllSchemaPublicationRelations(publication, depth));
	ListCell *cell;

	/* An include list may choose a child that only its parent brings into the publication. */
	if (by_name && selection->includes_children && !selection->is_own)
	{
		List *listed = list_copy(tables);

		foreach (cell, listed)
			if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_RELATION)
				tables = list_concat(tables, table_leaves(lfirst_oid(cell)));
	}
	if (!selection->all_tables && !(by_name && selection->is_own))
		return tables;
	tables = list_concat(tables, GetAllTablesPublicationRelations(true));
	if (by_name)
	{
		List *leaves = GetAllTablesPublicationRelations(false);

		foreach (cell, leaves)
			tables = list_concat(lappend_oid(tables, lfirst_oid(cell)),
								 table_ancestors(lfirst_oid(cell)));
	}
	return tables;
}

List *
publication_tables(const TableSelection *selection)
{
	return publication_tables_among(selection, publication_candidates(selection));
}

List *
publication_tables_among(const TableSelection *selection, List *tables)
{
	List *covered = NIL;
	ListCell *cell;

	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	foreach (cell, tables)
	{
		Oid table = lfirst_oid(cell);

		if (is_users_schema(get_rel_namespace(table)) &&
			publication_topmost(selection, table) == table)
			covered = lappend_oid(covered, table);
	}
	return covered;
}

List *
publication_leaves(const TableSelection *selection, Oid table)
{
	Oid topmost = publication_topmost(selection, table);
	List *leaves = OidIsValid(topmost) ? table_leaves(table) : NIL;
	List *covered = NIL;
	ListCell *cell;

	foreach (cell, leaves)
		if (publication_topmost(selection, lfirst_oid(cell)) == topmost)
			covered = lappend_oid(covered, lfirst_oid(cell));
	return covered;
}

TableSelection *
publication_freeze(TableSelection *selection)
{
	ListCell *cell;

	selection->tables =
		sorted_oids(GetPublicationRelations(selection->publication, PUBLICATION_PART_ROOT));
	selection->schemas = sorted_oids(GetPublicationSchemas(selection->publication));
	foreach (cell, selection->tables)
	{
		PublicationFilter *filter = read_filter(selection->publication, lfirst_oid(cell));

		if (filter == NULL)
			continue;
		selection->filters = lappend(selection->filters, filter);
		selection->filtered = lappend_oid(selection->filtered, filter->table);
	}
	selection->frozen = true;
	return selection;
}

void
publication_refuse_missing(const char *name)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errreason(REASON_PUBLICATION_MISSING),
			errmsg("publication \"%s\" does not exist", name),
			errhint("Run CREATE PUBLICATION %s FOR TABLE ..., then cdc_resume(). Changes made to "
					"those tables in the meantime are still published.",
					quote_identifier(name)));
}
