/*
 * publication.c
 *		Which tables a publication covers.
 *
 * This runs under historic snapshots too, so it reads only system catalogs and waits for no user
 * table.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_rel.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/hidden.h"
#include "catalog/publication.h"
#include "catalog/query.h"
#include "common/oid_list.h"
#include "common/reason.h"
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

bool
table_can_be_captured(Relation table)
{
	return is_publishable_relation(table) && is_users_schema(RelationGetNamespace(table));
}

Relation
table_open_without_waiting(Oid table)
{
	Relation relation;

	if (!ConditionalLockRelationOid(table, AccessShareLock))
		return NULL;
	relation = try_relation_open(table, AccessShareLock);
	UnlockRelationOid(table, AccessShareLock);
	return relation;
}

List *
table_ancestors(Oid table)
{
	return get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL;
}

List *
table_leaves(Oid table)
{
	List *members = get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE
						? find_all_inheritors(table, NoLock, NULL)
						: list_make1_oid(table);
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

/* Whether the publication itself names the table or its schema. Ancestors do not count. */
static bool
publishes(const TableSelection *selection, Oid table)
{
	if (publication_has_schema_of(selection, table))
		return true;
	if (selection->frozen)
		return sorted_oids_have(selection->tables, table);
	return SearchSysCacheExists2(PUBLICATIONRELMAP, ObjectIdGetDatum(table),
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
	Oid topmost = selection->names_add ? published : InvalidOid;
	bool within_publication = OidIsValid(published);
	ListCell *cell;

	foreach (cell, line)
	{
		Oid table = lfirst_oid(cell);
		bool may_choose = selection->names_add ? lists_include_tables(names) && !within_publication
											   : within_publication;

		if (table_is_excluded(names, table) ||
			hidden_tables_include(selection->hidden_tables, table))
			return InvalidOid;
		if (may_choose && table_is_included(names, table))
			topmost = table;
		within_publication &= table != published;
	}
	return topmost;
}

Coverage
publication_coverage(const TableSelection *selection, Oid table, List *ancestors)
{
	List *line = lcons_oid(table, list_copy(ancestors));
	Coverage coverage = {InvalidOid};
	ListCell *cell;

	foreach (cell, line)
		if (publishes(selection, lfirst_oid(cell)))
			coverage.topmost = lfirst_oid(cell);
	if (OidIsValid(coverage.topmost))
		coverage.filter =
			filter_of(selection, selection->filters_via_root ? coverage.topmost : table);
	if (selection->names != NULL && !sorted_oids_have(selection->outboxes, coverage.topmost))
		coverage.topmost = topmost_by_name(selection, line, coverage.topmost);
	return coverage;
}

/* A list that has every table which the selection covers, and perhaps others and duplicates. */
static List *
candidates(const TableSelection *selection)
{
	Oid publication = selection->publication;
	bool by_name = selection->names != NULL && lists_include_tables(selection->names);
	PublicationPartOpt depth = by_name ? PUBLICATION_PART_ALL : PUBLICATION_PART_ROOT;
	List *tables = list_concat(GetPublicationRelations(publication, depth),
							   GetAllSchemaPublicationRelations(publication, depth));
	ListCell *cell;

	if (!selection->all_tables && !(by_name && selection->names_add))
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
	List *tables = candidates(selection);
	List *covered = NIL;
	ListCell *cell;

	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	foreach (cell, tables)
	{
		Oid table = lfirst_oid(cell);

		if (is_users_schema(get_rel_namespace(table)) &&
			publication_coverage(selection, table, table_ancestors(table)).topmost == table)
			covered = lappend_oid(covered, table);
	}
	return covered;
}

List *
publication_leaves(const TableSelection *selection, Oid table)
{
	List *leaves = table_leaves(table);
	List *covered = NIL;
	ListCell *cell;

	foreach (cell, leaves)
		if (publication_coverage(selection, lfirst_oid(cell), table_ancestors(lfirst_oid(cell)))
				.topmost == table)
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
