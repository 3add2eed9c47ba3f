/*
 * uncaptured_rows.c
 *		Keeps clean-up from the rows that DDL brings into an outbox with no insert to decode.
 *
 * That happens when a partition is attached or a table changes its parents, when the table is
 * rewritten, and when it is published again after a time in which it was outside a published schema
 * or was a partition of a published table. The xmin of such a row says nothing about its delivery.
 *
 * So the statement records the next xid, and clean-up leaves the rows of all earlier transactions.
 * The statement's lock keeps writers out until it commits, so every row from that xid on is an
 * insert that pipelines will see.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/publication.h"
#include "catalog/query.h"
#include "catalog/receipt.h"
#include "catalog/table_options.h"
#include "compat.h"
#include "outbox/cleanup/uncaptured_rows.h"

/* Invalid for a table that has no rows of its own. */
static Oid
file_of(Oid table)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	Oid file;

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;
	file = ((Form_pg_class) GETSTRUCT(tuple))->relfilenode;
	ReleaseSysCache(tuple);
	return file;
}

/* Returns the OIDs of all outbox tables, or NIL where the catalog cannot be read. */
static List *
all_outboxes(void)
{
	/* Our own script, and pg_upgrade, alter tables before the catalog is whole. */
	if (IsBinaryUpgrade ||
		(creating_extension && CurrentExtensionObject == get_extension_oid(EXTENSION_NAME, true)) ||
		!catalog_is_installed())
		return NIL;
	return table_options_outboxes();
}

/* No table is locked, as a weaker lock before the statement's own could deadlock. */
static bool
belongs_to_outbox(Oid table, List *outboxes)
{
	List *line = table_ancestors(table);
	ListCell *cell;

	line = lappend_oid(line, table);
	foreach (cell, outboxes)
		if (list_member_oid(line, lfirst_oid(cell)))
			return true;
	return false;
}

/* A table or partition with a file that was not there before has been attached or rewritten. */
static void
note_new_files(const OutboxesBefore *before)
{
	List *members = find_all_inheritors(before->altered, NoLock, NULL);
	ListCell *cell;

	foreach (cell, members)
	{
		Oid file = file_of(lfirst_oid(cell));

		if (OidIsValid(file) && !list_member_oid(before->files, file))
			uncaptured_rows_store(lfirst_oid(cell));
	}
}

/*
 * Counts all of an outbox's rows so far as uncaptured, and keeps writers out until the commit. The
 * tables below it are locked too, since a lock on their parent does not stop those who write to
 * them directly.
 */
static void
note_all(Oid outbox)
{
	List *members;
	ListCell *cell;

	LockRelationOid(outbox, ShareLock);
	members = table_with_descendants(outbox, ShareLock);
	foreach (cell, members)
		if (OidIsValid(file_of(lfirst_oid(cell))))
			uncaptured_rows_store(lfirst_oid(cell));
}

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

/*
 * Returns the outboxes that the statement may bring back into a publication. Such a change can
 * leave no trace in the publication's own catalog rows.
 */
static List *
republishing_candidates(const Node *statement)
{
	List *outboxes;
	ListCell *cell;

	if (!IsA(statement, AlterObjectSchemaStmt) && !IsA(statement, AlterPublicationStmt) &&
		detached_partition(statement) == NULL)
		return NIL;
	outboxes = all_outboxes();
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
may_be_republished(const Node *statement, Oid outbox)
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

/*
 * Notes a table that has come to inherit from an outbox. Giving up a parent counts too, since the
 * table may go with another one then.
 */
static void
note_new_child(const AlterTableStmt *alter)
{
	bool changes_parents = false;
	List *outboxes;
	Oid table;
	ListCell *cell;

	foreach (cell, alter->cmds)
		changes_parents |= lfirst_node(AlterTableCmd, cell)->subtype == AT_AddInherit ||
						   lfirst_node(AlterTableCmd, cell)->subtype == AT_DropInherit;
	if (!changes_parents || (outboxes = all_outboxes()) == NIL)
		return;
	CommandCounterIncrement();
	table = RangeVarGetRelid(alter->relation, NoLock, true);
	if (OidIsValid(table) && compat_relation_is_locked_by_me(table, AccessExclusiveLock) &&
		get_rel_persistence(table) != RELPERSISTENCE_TEMP && belongs_to_outbox(table, outboxes))
		note_all(table);
}

OutboxesBefore
uncaptured_rows_before(const Node *statement)
{
	OutboxesBefore before = {.candidates = republishing_candidates(statement)};
	List *outboxes;
	List *members;
	Oid table;
	ListCell *cell;

	if (!IsA(statement, AlterTableStmt) || (outboxes = all_outboxes()) == NIL)
		return before;
	table = RangeVarGetRelid(((const AlterTableStmt *) statement)->relation, NoLock, true);
	if (!OidIsValid(table) || !belongs_to_outbox(table, outboxes))
		return before;

	before.altered = table;
	members = find_all_inheritors(table, NoLock, NULL);
	foreach (cell, members)
		before.files = lappend_oid(before.files, file_of(lfirst_oid(cell)));
	return before;
}

void
uncaptured_rows_after(const Node *statement, const OutboxesBefore *before)
{
	ListCell *cell;

	if (OidIsValid(before->altered) || before->candidates != NIL)
		CommandCounterIncrement();
	if (OidIsValid(before->altered))
		note_new_files(before);
	if (IsA(statement, AlterTableStmt))
		note_new_child((const AlterTableStmt *) statement);
	foreach (cell, before->candidates)
		if (may_be_republished(statement, lfirst_oid(cell)))
			note_all(lfirst_oid(cell));
}
