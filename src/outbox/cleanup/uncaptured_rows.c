/*
 * uncaptured_rows.c
 *		Notes when a partition is attached to an outbox, or an outbox is rewritten, for clean-up.
 *
 * Either leaves rows whose xmin says nothing about delivery. The statement's lock keeps writers out
 * until it commits, so every row from the next xid on is an insert that pipelines will see.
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
#include "outbox/cleanup/uncaptured_rows.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/publication.h"
#include "catalog/query.h"
#include "compat.h"
#include "outbox/cleanup/uncaptured_rows.h"

struct OutboxStorage
{
	Oid table;
	List *files; /* the relfilenodes of it and its partitions */
};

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

List *
uncaptured_rows_outboxes(void)
{
	List *outboxes = NIL;
	List *rows;
	ListCell *cell;

	/* Our own script, and pg_upgrade, alter tables before the catalog is whole. */
	if (IsBinaryUpgrade ||
		(creating_extension && CurrentExtensionObject == get_extension_oid(EXTENSION_NAME, true)) ||
		!catalog_is_installed())
		return NIL;
	rows = catalog_run("SELECT DISTINCT tbl::oid FROM outbox_cdc.table_options WHERE is_outbox");
	foreach (cell, rows)
		outboxes = lappend_oid(outboxes, atooid(((char **) lfirst(cell))[0]));
	return outboxes;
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

OutboxStorage *
uncaptured_rows_before(const Node *statement)
{
	OutboxStorage *storage;
	List *outboxes;
	List *members;
	Oid table;
	ListCell *cell;

	if (!IsA(statement, AlterTableStmt) || (outboxes = uncaptured_rows_outboxes()) == NIL)
		return NULL;
	table = RangeVarGetRelid(((const AlterTableStmt *) statement)->relation, NoLock, true);
	if (!OidIsValid(table) || !belongs_to_outbox(table, outboxes))
		return NULL;

	storage = palloc0(sizeof(OutboxStorage));
	storage->table = table;
	members = find_all_inheritors(table, NoLock, NULL);
	foreach (cell, members)
		storage->files = lappend_oid(storage->files, file_of(lfirst_oid(cell)));
	return storage;
}

static void
note(Oid table)
{
	catalog_run("INSERT INTO outbox_cdc.uncaptured_rows VALUES ($1::oid, $2::xid8)"
				" ON CONFLICT (tbl) DO UPDATE SET before_xid = excluded.before_xid",
				psprintf("%u", table), xid_to_text(ReadNextFullTransactionId()));
}

void
uncaptured_rows_after(const OutboxStorage *before)
{
	List *members;
	ListCell *cell;

	if (before == NULL)
		return;
	CommandCounterIncrement();
	members = find_all_inheritors(before->table, NoLock, NULL);
	foreach (cell, members)
	{
		Oid file = file_of(lfirst_oid(cell));

		if (OidIsValid(file) && !list_member_oid(before->files, file))
			note(lfirst_oid(cell));
	}
}

/* A lock on a partitioned table does not keep out those who write to a partition. */
void
uncaptured_rows_note_all(Oid outbox)
{
	List *members;
	ListCell *cell;

	LockRelationOid(outbox, ShareLock);
	members = get_rel_relkind(outbox) == RELKIND_PARTITIONED_TABLE
				  ? find_all_inheritors(outbox, ShareLock, NULL)
				  : list_make1_oid(outbox);
	foreach (cell, members)
		if (OidIsValid(file_of(lfirst_oid(cell))))
			note(lfirst_oid(cell));
}

uint64
uncaptured_rows_end(Oid table)
{
	List *rows =
		catalog_run("SELECT before_xid FROM outbox_cdc.uncaptured_rows WHERE tbl = $1::oid",
					psprintf("%u", table));

	return rows ? strtou64(((char **) linitial(rows))[0], NULL, 10) : 0;
}

/*
 * Keeps clean-up from the rows that an outbox got while it was not published as itself.
 *
 * Its inserts are no events while it is out of a published schema, or a partition of a published
 * table. The statement that ends such a time is the one that knows the last xid concerned.
 */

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
