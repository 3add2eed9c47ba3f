/*
 * publication_guard.c
 *		Keeps the extension's tables out of publications: see catalog/all_tables.c.
 *
 * A statement that would publish them is carried out without them, and says so. Refusing it would
 * fail the programs that send such statements and cannot be told otherwise. Debezium creates a
 * publication FOR ALL TABLES, or lists every table that it finds, whenever it starts. So does the
 * restore of a dump, after it has created the extension.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/added_tables.h"
#include "catalog/all_tables.h"
#include "catalog/publication.h"
#include "catalog/query.h"
#include "hooks/publication_guard.h"

static object_access_hook_type next_access_hook = NULL;
static ProcessUtility_hook_type next_utility_hook = NULL;

/* NULL if there is none, which PostgreSQL will report. */
static const char *
schema_of(const PublicationObjSpec *object)
{
	const RangeVar *table = object->pubtable ? object->pubtable->relation : NULL;
	List *path;

	if (table != NULL)
		return table->schemaname
				   ? table->schemaname
				   : get_namespace_name(get_rel_namespace(RelnameGetRelid(table->relname)));
	if (object->name != NULL)
		return object->name;
	path = fetch_search_path(false);
	return path ? get_namespace_name(linitial_oid(path)) : NULL;
}

static bool
is_in(const PublicationObjSpec *object, const char *schema)
{
	const char *name = schema_of(object);

	return name != NULL && strcmp(name, schema) == 0;
}

static List *
without_ours(List *objects, const char *publication)
{
	List *others = NIL;
	ListCell *cell;

	foreach (cell, objects)
		if (!is_in(lfirst(cell), CATALOG_SCHEMA))
			others = lappend(others, lfirst(cell));
	if (list_length(others) == list_length(objects) || !catalog_is_installed())
		return objects;
	ereport(WARNING,
			errmsg("the tables of outbox_cdc are left out of publication \"%s\"", publication),
			errdetail("They would stop its subscribers, and show dead letters to its other "
					  "consumers."));
	return others;
}

static bool
names_all_schemas(List *objects)
{
	ListCell *cell;

	foreach (cell, objects)
		if (lfirst_node(PublicationObjSpec, cell)->pubtable == NULL &&
			is_in(lfirst(cell), ALL_SCHEMAS))
			return true;
	return false;
}

/* Returns whether the publication is to be given every schema once it exists. */
static bool
amend_creation(CreatePublicationStmt *create)
{
	create->pubobjects = without_ours(create->pubobjects, create->pubname);
	if (!create->for_all_tables && !names_all_schemas(create->pubobjects))
		return false;

	/* PostgreSQL will refuse it. */
	if (!superuser() || XactReadOnly)
		return false;
	all_tables_hold_schemas();
	if (create->for_all_tables && catalog_is_installed())
	{
		ereport(NOTICE,
				errmsg("publication \"%s\" will list every schema but outbox_cdc, in place of FOR "
					   "ALL TABLES",
					   create->pubname),
				errdetail("New schemas will be added to it."));
		create->for_all_tables = false;
	}
	return !create->for_all_tables;
}

/* The owner of a published schema could otherwise have all new ones published, by renaming it. */
static void
protect_all_schemas(const Node *statement)
{
	const char *name = NULL;

	if (IsA(statement, CreateSchemaStmt))
		name = ((const CreateSchemaStmt *) statement)->schemaname;
	else if (IsA(statement, RenameStmt) &&
			 ((const RenameStmt *) statement)->renameType == OBJECT_SCHEMA)
		name = ((const RenameStmt *) statement)->newname;
	if (name != NULL && strcmp(name, ALL_SCHEMAS) == 0 && !superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be superuser to name a schema \"%s\"", name),
				errdetail("New schemas are added to the publications that have it."));
}

static void
on_utility(PlannedStmt *planned, const char *query, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
		   DestReceiver *destination, QueryCompletion *completion)
{
	const char *to_fill = NULL;

	protect_all_schemas(planned->utilityStmt);
	if (IsA(planned->utilityStmt, CreatePublicationStmt))
	{
		CreatePublicationStmt *create;

		planned = copyObject(planned);
		create = (CreatePublicationStmt *) planned->utilityStmt;
		to_fill = amend_creation(create) ? create->pubname : NULL;
	}
	else if (IsA(planned->utilityStmt, AlterPublicationStmt))
	{
		AlterPublicationStmt *alter;

		planned = copyObject(planned);
		alter = (AlterPublicationStmt *) planned->utilityStmt;
		if (alter->action != AP_DropObjects)
			alter->pubobjects = without_ours(alter->pubobjects, alter->pubname);
	}
	(next_utility_hook ? next_utility_hook : standard_ProcessUtility)(
		planned, query, read_only_tree, context, parameters, environment, destination, completion);
	if (to_fill != NULL)
	{
		CommandCounterIncrement();
		all_tables_fill(publication_get(to_fill)->publication);
	}
}

/* The system cache does not show a table yet while it is being created, but its relation is open.
 */
static bool
is_permanent_table(Oid relid)
{
	Relation relation = RelationIdGetRelation(relid);
	bool is_permanent;

	if (!RelationIsValid(relation))
		return false;
	is_permanent = relation->rd_rel->relkind == RELKIND_RELATION && RelationIsPermanent(relation);
	RelationClose(relation);
	return is_permanent;
}

/* This comes before the tables of CREATE SCHEMA or CREATE EXTENSION, and so before their rows. */
static void
on_object_access(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *argument)
{
	if (next_access_hook)
		next_access_hook(access, class_id, object_id, sub_id, argument);
	if (access == OAT_POST_CREATE && class_id == NamespaceRelationId)
		all_tables_add_new_schema(object_id);
	if (access == OAT_POST_CREATE && class_id == RelationRelationId && sub_id == 0 &&
		!((const ObjectAccessPostCreate *) argument)->is_internal && is_permanent_table(object_id))
		newcomers_note_creation();
}

void
publication_guard_install(void)
{
	next_access_hook = object_access_hook;
	object_access_hook = on_object_access;
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
}
