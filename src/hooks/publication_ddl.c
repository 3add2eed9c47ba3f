/*
 * publication_ddl.c
 *		Keeps the extension's tables out of publications, and notices tables that a user publishes.
 *
 * A statement that would publish our tables is carried out without them, and says so: see also
 * catalog/all_tables.c. Refusing it would fail the programs that send such statements and cannot be
 * told otherwise. Debezium creates a publication FOR ALL TABLES, or lists every table that it
 * finds, whenever it starts. So does the restore of a dump, after it has created the extension.
 *
 * When a user adds a table to a publication that a pipeline reads, the table is backfilled. For a
 * publication that a pipeline has made, cdc_add_table() sees to that instead.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/added_tables.h"
#include "catalog/all_tables.h"
#include "catalog/horizon.h"
#include "catalog/publication.h"
#include "catalog/query.h"
#include "catalog/xact_callback.h"
#include "hooks/publication_ddl.h"
#include "shmem/slot_state.h"

/* The pipelines that read a publication, and what they captured before it was altered. */
struct PublishedTables
{
	List *pipelines;
	CapturedTables *captured; /* by each */
};

/*
 * Returns the schema that an item of a publication names or lies in. Returns NULL if there is none,
 * which PostgreSQL will report.
 */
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

/* Returns the items of a publication without those in our schema, and warns if there were any. */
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

	/* PostgreSQL is about to refuse the statement, so take no lock for it. */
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

/*
 * Only a superuser may give a schema the name ALL_SCHEMAS. The owner of a published schema could
 * otherwise rename it, and so have all new schemas published.
 */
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

/* The statement is copied before it is changed, because it may belong to a cached plan. */
const char *
publication_ddl_amend(PlannedStmt **planned)
{
	protect_all_schemas((*planned)->utilityStmt);
	if (IsA((*planned)->utilityStmt, CreatePublicationStmt))
	{
		CreatePublicationStmt *create;

		*planned = copyObject(*planned);
		create = (CreatePublicationStmt *) (*planned)->utilityStmt;
		return amend_creation(create) ? create->pubname : NULL;
	}
	if (IsA((*planned)->utilityStmt, AlterPublicationStmt))
	{
		AlterPublicationStmt *alter;

		*planned = copyObject(*planned);
		alter = (AlterPublicationStmt *) (*planned)->utilityStmt;
		if (alter->action != AP_DropObjects)
			alter->pubobjects = without_ours(alter->pubobjects, alter->pubname);
	}
	return NULL;
}

void
publication_ddl_fill(const char *name)
{
	CommandCounterIncrement();
	all_tables_fill(publication_get(name)->publication);
}

/* The system cache does not show a table while it is being created, but its relation is open. */
static void
lock_for_new_table(Oid relid)
{
	Relation relation = RelationIdGetRelation(relid);

	if (!RelationIsValid(relation))
		return;
	if (relation->rd_rel->relkind == RELKIND_RELATION && RelationIsPermanent(relation))
		added_tables_lock_for_create(relation->rd_rel->relowner);
	RelationClose(relation);
}

/* To a pipeline that has an owner, a table that comes to that role is as good as new. */
static void
lock_for_new_owner(const Node *statement)
{
	const RoleSpec *role =
		IsA(statement, ReassignOwnedStmt) ? ((const ReassignOwnedStmt *) statement)->newrole : NULL;
	ListCell *cell;

	if (IsA(statement, AlterTableStmt))
		foreach (cell, ((const AlterTableStmt *) statement)->cmds)
			if (lfirst_node(AlterTableCmd, cell)->subtype == AT_ChangeOwner)
				role = lfirst_node(AlterTableCmd, cell)->newowner;
	if (role != NULL)
		added_tables_lock_for_create(get_rolespec_oid(role, true));
}

/*
 * A new schema is published here rather than after its statement, because CREATE SCHEMA and CREATE
 * EXTENSION may go on to create tables in it and to fill them.
 */
void
publication_ddl_after_create(Oid class_id, Oid object_id, bool is_internal)
{
	if (class_id == NamespaceRelationId)
		all_tables_add_new_schema(object_id);
	else if (class_id == RelationRelationId && !is_internal)
		lock_for_new_table(object_id);
}

/*
 * A pipeline that has finished has no slot, and nor has one that is being restored. Neither gets
 * snapshots here. A dump adds a publication's tables one by one, and none of them is new.
 */
static bool
has_lost_slot(const Pipeline *pipeline)
{
	SlotState slot;

	return pipeline->goal == GOAL_FINISHED || (!XLogRecPtrIsInvalid(pipeline->start_lsn) &&
											   !slot_state_read_ours(pipeline->slot_name, &slot));
}

/*
 * Whether the statement adds a whole schema. Only a superuser may do that, and nobody else must be
 * able to hold up every CREATE TABLE by trying.
 */
static bool
adds_schema(const AlterPublicationStmt *alter)
{
	ListCell *cell;

	foreach (cell, alter->pubobjects)
		if (lfirst_node(PublicationObjSpec, cell)->pubtable == NULL)
			return superuser();
	return false;
}

/* A column list or a row filter may leave out what earlier records show. */
static void
note_filtered_tables(const Pipeline *pipeline, const AlterPublicationStmt *alter)
{
	ListCell *cell;

	foreach (cell, alter->pubobjects)
	{
		const PublicationTable *table = lfirst_node(PublicationObjSpec, cell)->pubtable;

		if (table != NULL && (table->columns != NIL || table->whereClause != NULL))
			horizon_move(pipeline->name, RangeVarGetRelid(table->relation, NoLock, false),
						 HORIZON_DDL);
	}
}

PublishedTables *
publication_ddl_before(const Node *statement)
{
	const AlterPublicationStmt *alter = (const AlterPublicationStmt *) statement;
	PublishedTables *before;
	List *pipelines;
	ListCell *cell;

	lock_for_new_owner(statement);
	if (!IsA(statement, AlterPublicationStmt) || alter->pubobjects == NIL ||
		alter->action == AP_DropObjects || IsBinaryUpgrade)
		return NULL;

	pipelines = pipeline_list();
	foreach (cell, pipelines)
	{
		const Pipeline *pipeline = lfirst(cell);

		if (pipeline->owns_publication || strcmp(pipeline->publication_name, alter->pubname) != 0 ||
			pipeline->goal == GOAL_DROPPED || has_lost_slot(pipeline))
			pipelines = foreach_delete_current(pipelines, cell);
	}
	if (pipelines == NIL || publication_lookup(alter->pubname) == NULL)
		return NULL;

	if (adds_schema(alter))
		added_tables_block_creates();
	before = palloc(sizeof(PublishedTables));
	*before = (PublishedTables){pipelines, palloc(list_length(pipelines) * sizeof(CapturedTables))};
	foreach (cell, pipelines)
	{
		before->captured[foreach_current_index(cell)] =
			added_tables_before(capture_for_pipeline(lfirst(cell)));
		note_filtered_tables(lfirst(cell), alter);
	}
	return before;
}

static void
backfill(const Pipeline *pipeline, CapturedTables before)
{
	List *queued = added_tables_backfill(pipeline, capture_for_pipeline(pipeline), before);
	ListCell *cell;

	foreach (cell, queued)
		table_options_restart_capture(pipeline, lfirst_oid(cell));
	if (queued != NIL)
		xact_callback_add_change(PIPELINE_CHANGED, pipeline->id);
}

void
publication_ddl_after(const PublishedTables *before)
{
	ListCell *cell;

	if (before == NULL)
		return;
	CommandCounterIncrement();
	foreach (cell, before->pipelines)
		backfill(lfirst(cell), before->captured[foreach_current_index(cell)]);
}
