/*
 * ddl_targets.c
 *		Finds the tables that a statement is about to rename or drop.
 *
 * Names are looked up with no lock, because a weaker lock before the statement's own could
 * deadlock.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/extension.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "catalog/query.h"
#include "hooks/ddl_targets.h"
#include "route/hiding.h"

List *
ddl_table_named(const RangeVar *name)
{
	Oid table = RangeVarGetRelid(name, NoLock, true);
	char kind = get_rel_relkind(table);

	if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) ||
		get_rel_persistence(table) == RELPERSISTENCE_TEMP)
		return NIL;
	return list_make1_oid(table);
}

/* An invalid OID stands for all schemas. Other databases are spared the scan of pg_class. */
static List *
tables_in_schema(Oid schema)
{
	return OidIsValid(get_extension_oid(EXTENSION_NAME, true)) ? hiding_tables_in_schema(schema)
															   : NIL;
}

static List *
tables_in_schema_named(const char *name)
{
	Oid schema = get_namespace_oid(name, true);

	return OidIsValid(schema) ? tables_in_schema(schema) : NIL;
}

static List *
tables_of_extension_named(const char *name)
{
	Oid extension = get_extension_oid(name, true);
	List *tables = OidIsValid(extension) ? tables_in_schema(InvalidOid) : NIL;
	ListCell *cell;

	foreach (cell, tables)
		if (getExtensionOfObject(RelationRelationId, lfirst_oid(cell)) != extension)
			tables = foreach_delete_current(tables, cell);
	return tables;
}

List *
ddl_renamed_tables(const Node *statement)
{
	if (IsA(statement, RenameStmt))
	{
		const RenameStmt *rename = (const RenameStmt *) statement;

		if (rename->renameType == OBJECT_SCHEMA)
			return tables_in_schema_named(rename->subname);

		/* PostgreSQL lets ALTER INDEX rename a table. */
		if (rename->renameType == OBJECT_TABLE || rename->renameType == OBJECT_INDEX)
			return ddl_table_named(rename->relation);
	}
	else if (IsA(statement, AlterObjectSchemaStmt))
	{
		const AlterObjectSchemaStmt *move = (const AlterObjectSchemaStmt *) statement;

		if (move->objectType == OBJECT_EXTENSION)
			return tables_of_extension_named(strVal(move->object));
		if (move->relation != NULL)
			return ddl_table_named(move->relation);
	}
	return NIL;
}

List *
ddl_tables_with_renamed_columns(const RenameStmt *rename)
{
	/*
	 * The columns of typed tables are renamed with their type's, and those tables can be anywhere.
	 */
	if (rename->renameType == OBJECT_ATTRIBUTE && rename->behavior == DROP_CASCADE)
		return hiding_tables_in_schema(InvalidOid);

	/* PostgreSQL lets ALTER VIEW or ALTER TYPE rename a table's columns. */
	if (rename->renameType == OBJECT_COLUMN || rename->renameType == OBJECT_ATTRIBUTE)
		return ddl_table_named(rename->relation);
	return NIL;
}

/* A type takes along its typed tables, and the tables that are partitioned by a column of it. */
bool
ddl_drop_is_uncertain(const Node *statement)
{
	const DropStmt *drop = (const DropStmt *) statement;

	if (!IsA(statement, DropStmt))
		return IsA(statement, DropOwnedStmt);
	return drop->behavior == DROP_CASCADE &&
		   (drop->removeType == OBJECT_TYPE || drop->removeType == OBJECT_DOMAIN);
}

List *
ddl_dropped_tables(const Node *statement)
{
	const DropStmt *drop = (const DropStmt *) statement;
	List *tables = NIL;
	ListCell *cell;

	if (ddl_drop_is_uncertain(statement))
		return tables_in_schema(InvalidOid);
	if (!IsA(statement, DropStmt))
		return NIL;
	foreach (cell, drop->objects)
		if (drop->removeType == OBJECT_TABLE)
			tables = list_concat(tables, ddl_table_named(makeRangeVarFromNameList(lfirst(cell))));
		else if (drop->removeType == OBJECT_SCHEMA)
			tables = list_concat(tables, tables_in_schema_named(strVal(lfirst(cell))));
		else if (drop->removeType == OBJECT_EXTENSION)
			tables = list_concat(tables, tables_of_extension_named(strVal(lfirst(cell))));
	return tables;
}

/*
 * The test of ownership is the statement's own. Without the lock, the statement could wait for
 * other DDL, and go on to act on a table or on columns that we have not seen.
 */
List *
ddl_lock_renamed(const Node *statement, List *tables)
{
	const RangeVar *name = NULL;

	if (IsA(statement, RenameStmt))
		name = ((const RenameStmt *) statement)->relation;
	else if (IsA(statement, AlterObjectSchemaStmt))
		name = ((const AlterObjectSchemaStmt *) statement)->relation;
	if (name == NULL || ddl_table_named(name) == NIL)
		return tables;
	(void) RangeVarGetRelidExtended(name, AccessExclusiveLock, RVR_MISSING_OK,
									RangeVarCallbackOwnsRelation, NULL);
	return ddl_table_named(name);
}

List *
ddl_pipelines(void)
{
	List *pipelines;
	ListCell *cell;

	/* Our own scripts, and pg_upgrade, alter tables before the catalog is whole. */
	if (IsBinaryUpgrade || XactReadOnly || IsInParallelMode() ||
		(creating_extension && CurrentExtensionObject == get_extension_oid(EXTENSION_NAME, true)))
		return NIL;
	pipelines = pipeline_list();
	foreach (cell, pipelines)
		if (((const Pipeline *) lfirst(cell))->goal == GOAL_DROPPED)
			pipelines = foreach_delete_current(pipelines, cell);
	return pipelines;
}

List *
ddl_updated_pipelines(void)
{
	List *pipelines = ddl_pipelines();

	return pipelines != NIL && ((const Pipeline *) linitial(pipelines))->awaits_update ? NIL
																					   : pipelines;
}
