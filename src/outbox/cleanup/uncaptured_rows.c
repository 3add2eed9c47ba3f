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
