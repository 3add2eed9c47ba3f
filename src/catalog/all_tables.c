/*
 * all_tables.c
 *		What takes the place of FOR ALL TABLES in a database that has the extension.
 *
 * Such a publication covers every permanent table that initdb did not make, and PostgreSQL has no
 * way to exempt one. Our tables would stop its subscribers, which lack them, and show dead letters
 * to its other consumers. So it gives way to a publication of every schema but ours.
 *
 * That must cover later schemas too, or their changes would be lost without a word. It is marked by
 * having the empty schema ALL_SCHEMAS. Unlike a row in our catalog, this mark can be set before the
 * extension exists, and PostgreSQL itself renames, dumps, upgrades and drops it with the
 * publication.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_publication.h"
#include "commands/comment.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/all_tables.h"
#include "catalog/query.h"

static bool
is_users_schema(const char *name)
{
	return !IsReservedName(name) && strcmp(name, "information_schema") != 0 &&
		   strcmp(name, CATALOG_SCHEMA) != 0;
}

static List *
marked_publications(void)
{
	Oid mark = get_namespace_oid(ALL_SCHEMAS, true);

	return OidIsValid(mark) ? GetSchemaPublications(mark) : NIL;
}

bool
all_tables_includes(Oid publication)
{
	return list_member_oid(marked_publications(), publication);
}

/*
 * If the transactions that create a schema and a marked publication overlapped, neither would see
 * the other, and the schema would be left out. This lock, which names no real object, makes one of
 * the two wait.
 */
static void
lock_set_of_schemas(LOCKMODE mode)
{
	LockDatabaseObject(NamespaceRelationId, InvalidOid, 0, mode);
}

void
all_tables_hold_schemas(void)
{
	lock_set_of_schemas(ShareRowExclusiveLock);
}

/* The publication or the schema may have been dropped by the time that it is locked. */
static void
add_schema(Oid publication, Oid schema)
{
	LockDatabaseObject(PublicationRelationId, publication, 0, AccessShareLock);
	LockDatabaseObject(NamespaceRelationId, schema, 0, AccessShareLock);
	if (SearchSysCacheExists1(PUBLICATIONOID, ObjectIdGetDatum(publication)) &&
		SearchSysCacheExists1(NAMESPACEOID, ObjectIdGetDatum(schema)))
		(void) publication_add_schema(publication, schema, true);
}

static List *
users_schemas(void)
{
	Relation table = table_open(NamespaceRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(table, 0, NULL);
	List *schemas = NIL;
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_namespace schema = (Form_pg_namespace) GETSTRUCT(tuple);

		if (is_users_schema(NameStr(schema->nspname)))
			schemas = lappend_oid(schemas, schema->oid);
	}
	table_endscan(scan);
	table_close(table, AccessShareLock);
	return schemas;
}

void
all_tables_fill(Oid publication)
{
	List *schemas;
	ListCell *cell;

	if (!OidIsValid(get_namespace_oid(ALL_SCHEMAS, true)))
		(void) NamespaceCreate(ALL_SCHEMAS, GetUserId(), false);
	CommandCounterIncrement();
	CreateComments(get_namespace_oid(ALL_SCHEMAS, false), NamespaceRelationId, 0,
				   "outbox_cdc adds each new schema to the publications that have this one");
	schemas = users_schemas();
	foreach (cell, schemas)
		add_schema(publication, lfirst_oid(cell));
	CommandCounterIncrement();
}

void
all_tables_add_new_schema(Oid schema)
{
	const char *name;
	List *publications;
	ListCell *cell;

	CommandCounterIncrement();
	name = get_namespace_name(schema);
	if (IsReservedName(name))
		return;

	/* Our own schema takes the lock too, so that no FOR ALL TABLES slips past CREATE EXTENSION. */
	lock_set_of_schemas(RowExclusiveLock);
	publications = is_users_schema(name) ? marked_publications() : NIL;
	foreach (cell, publications)
		add_schema(lfirst_oid(cell), schema);
}

/*
 * The user's schemas and ALL_SCHEMAS, for the CREATE PUBLICATION in a hint. They are all named,
 * because the library may not be loaded when that statement runs, and could then not add them.
 */
static char *
schema_list(void)
{
	List *schemas = users_schemas();
	StringInfoData list;
	ListCell *cell;

	initStringInfo(&list);
	foreach (cell, schemas)
	{
		const char *name = get_namespace_name(lfirst_oid(cell));

		if (name != NULL && strcmp(name, ALL_SCHEMAS) != 0)
			appendStringInfo(&list, "%s, ", quote_identifier(name));
	}
	appendStringInfoString(&list, ALL_SCHEMAS);
	return list.data;
}

/*
 * Returns a row for each publication that covers a table of ours: its pubname, and as "remedy" the
 * statements that take our tables out of it.
 *
 * ALTER PUBLICATION cannot end FOR ALL TABLES, so the publication is dropped and created again.
 * Decoding looks a publication up by name as of each change, so no consumer notices when one
 * transaction does both. pubgencols is read through to_jsonb(), because it is new in PostgreSQL 18.
 */
static List *
remedies(void)
{
	return catalog_run(
		"SELECT pubname, format("
		"'DROP PUBLICATION %1$I;\n"
		"CREATE PUBLICATION %1$I FOR TABLES IN SCHEMA %2$s\n"
		"    WITH (publish = %3$L, publish_via_partition_root = %4$s%5$s);\n"
		"ALTER PUBLICATION %1$I OWNER TO %6$s;%7$s',"
		"    pubname, $1,"
		"    concat_ws(', ', CASE WHEN pubinsert THEN 'insert' END,"
		"                    CASE WHEN pubupdate THEN 'update' END,"
		"                    CASE WHEN pubdelete THEN 'delete' END,"
		"                    CASE WHEN pubtruncate THEN 'truncate' END),"
		"    pubviaroot::text,"
		"    CASE to_jsonb(p) ->> 'pubgencols'"
		"         WHEN 's' THEN ', publish_generated_columns = stored' END,"
		"    CASE WHEN rolsuper THEN quote_ident(rolname) ELSE 'CURRENT_USER' END,"
		"    E'\\nCOMMENT ON PUBLICATION ' || quote_ident(pubname) || ' IS ' ||"
		"        quote_literal(obj_description(p.oid, 'pg_publication')) || ';') AS remedy"
		"  FROM pg_publication p JOIN pg_roles r ON r.oid = pubowner WHERE puballtables"
		" UNION ALL "
		"SELECT pubname, format('ALTER PUBLICATION %I DROP TABLES IN SCHEMA %s;', pubname, $2)"
		"  FROM pg_publication p JOIN pg_publication_namespace ON pnpubid = p.oid"
		" WHERE pnnspid = $2::regnamespace"
		" UNION ALL "
		"SELECT pubname, format('ALTER PUBLICATION %I DROP TABLE %s;', pubname,"
		"                       string_agg(prrelid::regclass::text, ', ' ORDER BY relname))"
		"  FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid"
		"       JOIN pg_class c ON c.oid = prrelid"
		" WHERE relnamespace = $2::regnamespace GROUP BY pubname"
		" ORDER BY 1, 2",
		schema_list(), CATALOG_SCHEMA);
}

void
all_tables_require_ours_unpublished(void)
{
	List *rows = remedies();
	StringInfoData statements;
	ListCell *cell;

	if (rows == NIL)
		return;
	initStringInfo(&statements);
	if (!OidIsValid(get_namespace_oid(ALL_SCHEMAS, true)))
		appendStringInfoString(&statements, "CREATE SCHEMA " ALL_SCHEMAS ";\n");
	foreach (cell, rows)
		appendStringInfo(&statements, "%s\n", row_get_text(lfirst(cell), "remedy"));
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("publication \"%s\" would publish the tables of outbox_cdc",
				   row_get_text(linitial(rows), "pubname")),
			errdetail("They would stop its subscribers, and show dead letters to its other "
					  "consumers. FOR ALL TABLES cannot leave them out, but a list of schemas can. "
					  "New schemas are added to a list that has " ALL_SCHEMAS "."),
			errhint("Run this transaction, and try again. Subscribers and connectors can keep "
					"running, and lose nothing.\nBEGIN;\n%sCOMMIT;",
					statements.data));
}
