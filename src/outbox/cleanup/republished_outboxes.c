/*
 * republished_outboxes.c
 *		Keeps clean-up from the rows that an outbox got while it was not published as itself.
 *
 * Its inserts are no events while it is out of a published schema, or a partition of a published
 * table. The statement that ends such a time is the one that knows the last xid concerned.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/extension.h"
#include "nodes/parsenodes.h"
#include "utils/lsyscache.h"

#include "catalog/publication.h"
#include "catalog/query.h"
#include "compat.h"
#include "outbox/cleanup/republished_outboxes.h"
#include "outbox/cleanup/uncaptured_rows.h"

static const RangeVar *
detached_partition(const Node *statement)
{
	const AlterTableCmd *command;

	if (!IsA(statement, AlterTableStmt) || ((const AlterTableStmt *) statement)->cmds == NIL)
		return NULL;

	/* The grammar allows no other command beside these. */
	command = linitial(((const AlterTableStmt *) statement)->cmds);
	if (command->subtype != AT_DetachPartition && command->subtype != AT_DetachPartitionFinalize)
		return NULL;
	return ((const PartitionCmd *) command->def)->name;
}

static bool
is_published_by_ancestor(const AlterPublicationStmt *alter, Oid outbox)
{
	List *ancestors = table_ancestors(outbox);
	const TableSelection *selection = ancestors ? publication_lookup(alter->pubname) : NULL;

	return selection != NULL &&
		   list_member_oid(ancestors, publication_coverage(selection, outbox, ancestors).topmost);
}

List *
returning_outboxes_before(const Node *statement)
{
	List *outboxes;
	ListCell *cell;

	if (!IsA(statement, AlterObjectSchemaStmt) && !IsA(statement, AlterPublicationStmt) &&
		detached_partition(statement) == NULL)
		return NIL;
	outboxes = uncaptured_rows_outboxes();
	if (outboxes != NIL && IsA(statement, AlterObjectSchemaStmt) &&
		catalog_run("SELECT FROM pg_publication_namespace LIMIT 1") == NIL)
		return NIL;
	foreach (cell, outboxes)
		if (IsA(statement, AlterPublicationStmt) &&
			!is_published_by_ancestor((const AlterPublicationStmt *) statement, lfirst_oid(cell)))
			outboxes = foreach_delete_current(outboxes, cell);
	return outboxes;
}

/* Names are resolved after the statement, whose locks by then keep them from changing. */
static bool
is_target(const Node *statement, Oid table)
{
	const AlterObjectSchemaStmt *move;

	if (IsA(statement, AlterTableStmt))
		return RangeVarGetRelid(detached_partition(statement), NoLock, true) == table;
	move = castNode(AlterObjectSchemaStmt, (Node *) statement);
	if (move->objectType == OBJECT_EXTENSION)
		return getExtensionOfObject(RelationRelationId, table) ==
			   get_extension_oid(strVal(move->object), false);
	return move->relation != NULL &&
		   get_relname_relid(move->relation->relname, get_namespace_oid(move->newschema, true)) ==
			   table;
}

static bool
may_have_returned(const Node *statement, Oid outbox)
{
	List *line = lappend_oid(table_ancestors(outbox), outbox);
	ListCell *cell;

	if (IsA(statement, AlterPublicationStmt))
		return !is_published_by_ancestor((const AlterPublicationStmt *) statement, outbox);

	/* With IF EXISTS anyone may name any table, and then the statement has locked nothing. */
	foreach (cell, line)
		if (compat_relation_is_locked_by_me(lfirst_oid(cell), AccessExclusiveLock) &&
			is_target(statement, lfirst_oid(cell)))
			return true;
	return false;
}

void
returning_outboxes_after(const Node *statement, List *outboxes)
{
	ListCell *cell;

	if (outboxes != NIL)
		CommandCounterIncrement();
	foreach (cell, outboxes)
		if (may_have_returned(statement, lfirst_oid(cell)))
			uncaptured_rows_note_all(lfirst_oid(cell));
}
