/*
 * publication.c
 *		Which tables a publication covers.
 *
 * This runs under historic snapshots too, so it reads only system catalogs and locks no user
 * table.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/partition.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_rel.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "config/catalog.h"
#include "config/options.h"
#include "config/publication.h"
#include "state/reason.h"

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

List *
table_ancestors(Oid table)
{
	return get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL;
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
	selection->operations = (publication->pubactions.pubinsert ? OPERATION_INSERT : 0) |
							(publication->pubactions.pubupdate ? OPERATION_UPDATE : 0) |
							(publication->pubactions.pubdelete ? OPERATION_DELETE : 0) |
							(publication->pubactions.pubtruncate ? OPERATION_TRUNCATE : 0);
	return selection;
}

static bool
covers_table(const TableSelection *selection, Oid table, bool *filtered)
{
	Oid schema = get_rel_namespace(table);
	HeapTuple membership;

	if (selection->all_tables)
		return true;
	if (selection->frozen)
		return list_member_oid(selection->tables, table) ||
			   list_member_oid(selection->schemas, schema);

	membership = SearchSysCache2(PUBLICATIONRELMAP, ObjectIdGetDatum(table),
								 ObjectIdGetDatum(selection->publication));
	if (!HeapTupleIsValid(membership))
		return SearchSysCacheExists2(PUBLICATIONNAMESPACEMAP, ObjectIdGetDatum(schema),
									 ObjectIdGetDatum(selection->publication));

	if (!heap_attisnull(membership, Anum_pg_publication_rel_prqual, NULL) ||
		!heap_attisnull(membership, Anum_pg_publication_rel_prattrs, NULL))
		*filtered = true;
	ReleaseSysCache(membership);
	return true;
}

Coverage
publication_coverage(const TableSelection *selection, Oid table, List *ancestors)
{
	Coverage coverage = {InvalidOid, false};
	ListCell *cell;

	if (covers_table(selection, table, &coverage.filtered))
		coverage.topmost = table;
	foreach (cell, ancestors)
		if (covers_table(selection, lfirst_oid(cell), &coverage.filtered))
			coverage.topmost = lfirst_oid(cell);
	return coverage;
}

List *
publication_tables(const TableSelection *selection)
{
	Oid publication = selection->publication;
	List *tables =
		selection->all_tables
			? GetAllTablesPublicationRelations(true)
			: list_concat(GetPublicationRelations(publication, PUBLICATION_PART_ROOT),
						  GetAllSchemaPublicationRelations(publication, PUBLICATION_PART_ROOT));
	ListCell *cell;

	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	foreach (cell, tables)
	{
		Oid table = lfirst_oid(cell);

		if (!is_users_schema(get_rel_namespace(table)) ||
			publication_coverage(selection, table, table_ancestors(table)).topmost != table)
			tables = foreach_delete_current(tables, cell);
	}
	return tables;
}

TableSelection *
publication_freeze(const char *name)
{
	TableSelection *selection = publication_lookup(name);
	ListCell *cell;

	if (selection == NULL)
	{
		publication_refuse_missing(name);
		pg_unreachable();
	}
	selection->tables = GetPublicationRelations(selection->publication, PUBLICATION_PART_ROOT);
	selection->schemas = GetPublicationSchemas(selection->publication);
	foreach (cell, selection->tables)
		if (publication_coverage(selection, lfirst_oid(cell), NIL).filtered)
			publication_refuse_filter(name, lfirst_oid(cell));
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

void
publication_refuse_filter(const char *name, Oid table)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errreason(REASON_PUBLICATION_FILTERED),
			errmsg("publication \"%s\" has a row filter or a column list for table %s", name,
				   qualified_table_name(table)),
			errdetail("outbox_cdc does not apply them, and would publish what they hold back."),
			errhint("Take the table out of the publication, or add it again whole. Then call "
					"cdc_resume() if a pipeline has stopped."));
}
