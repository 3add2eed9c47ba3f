/*
 * attachment.c
 *		Dates the attachment of a partition to an outbox table, for clean-up.
 *
 * Clean-up takes rows younger than the xmin of their partition's pg_inherits row for captured. But
 * the attaching transaction may have had its xid for long, while younger ones still wrote to the
 * unattached table. So that row is written again, unchanged, under an xid that is assigned now that
 * the partition's lock keeps all writers out.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "utils/resowner.h"

#include "config/catalog.h"
#include "control/attachment.h"

/* The grammar allows ATTACH PARTITION only as a statement's sole command. */
const RangeVar *
attachment_partition(const Node *statement)
{
	const AlterTableStmt *alter = (const AlterTableStmt *) statement;
	const AlterTableCmd *command;

	if (!IsA(statement, AlterTableStmt) || alter->objtype != OBJECT_TABLE ||
		list_length(alter->cmds) != 1)
		return NULL;
	command = linitial(alter->cmds);
	if (command->subtype != AT_AttachPartition)
		return NULL;
	return castNode(PartitionCmd, command->def)->name;
}

static bool
belongs_to_outbox(const char *partition)
{
	return catalog_run("SELECT 1 FROM outbox_cdc.table_options WHERE is_outbox"
					   "   AND tbl IN (SELECT relid FROM pg_partition_ancestors($1::oid))",
					   partition) != NIL;
}

static void
rewrite_under_new_xid(const char *partition)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		catalog_run("UPDATE pg_inherits SET inhseqno = inhseqno WHERE inhrelid = $1::oid",
					partition);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		MemoryContextSwitchTo(context);
		CurrentResourceOwner = owner;
		ReThrowError(error);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
}

void
attachment_note(const RangeVar *name)
{
	Oid table = RangeVarGetRelid(name, NoLock, true);
	const char *partition;

	/* pg_upgrade creates an extension before its tables. */
	if (!OidIsValid(table) || IsBinaryUpgrade || !catalog_is_installed())
		return;
	partition = psprintf("%u", table);
	if (belongs_to_outbox(partition))
		rewrite_under_new_xid(partition);
}
