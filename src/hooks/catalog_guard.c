/*
 * catalog_guard.c
 *		Protects the extension's own tables from queries and from DROP EXTENSION.
 *
 * Only a superuser's query may read the key of cdc_emit(). The key's type never prints it, but a
 * query that holds the value can get its bytes into a printed plan. Privileges alone would not keep
 * it, because pg_read_all_data passes them, and backup roles often bypass row security too.
 *
 * DROP EXTENSION is refused while there are pipelines, whose slots would otherwise retain WAL for
 * ever. It takes along those that cdc_drop() was called for, so that one transaction can do both.
 * pg_restore --clean must get past it too, and cannot call cdc_drop(). It drops the publications
 * first, without which no pipeline can go on, and that tells it apart from a mistake.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "catalog/emit.h"
#include "catalog/pipeline.h"
#include "catalog/query.h"
#include "catalog/xact_callback.h"
#include "compat.h"
#include "hooks/catalog_guard.h"

/*
 * A query that only names the key's table or counts its rows is let through, because monitoring
 * does that to every table. For most queries this test costs one or two probes of the system cache.
 */
static bool
reads_key(const PlannedStmt *plan)
{
	Oid schema = plan->relationOids ? get_namespace_oid(CATALOG_SCHEMA, true) : InvalidOid;
	Oid table = OidIsValid(schema) ? get_relname_relid("emit_key", schema) : InvalidOid;
	const Bitmapset *columns;

	if (!OidIsValid(table) || !list_member_oid(plan->relationOids, table))
		return false;

	/* Column 0 is the whole row. */
	columns = compat_selected_columns(plan, table);
	return bms_is_member(EMIT_KEY_COLUMN - FirstLowInvalidHeapAttributeNumber, columns) ||
		   bms_is_member(0 - FirstLowInvalidHeapAttributeNumber, columns);
}

void
catalog_guard_check_plan(const PlannedStmt *plan)
{
	if (reads_key(plan) && !superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for table emit_key"),
				errdetail("It holds the key that authenticates the events of cdc_emit()."),
				errhint("Leave the schema outbox_cdc out of what you read."));
}

static bool
is_pipeline_table(Oid relid)
{
	const char *name = get_rel_name(relid);

	return name != NULL && strcmp(name, "pipeline") == 0 &&
		   get_rel_relkind(relid) == RELKIND_RELATION &&
		   strcmp(get_namespace_name(get_rel_namespace(relid)), CATALOG_SCHEMA) == 0 &&
		   catalog_is_installed();
}

/* This scans the heap, because the table's indexes and the other tables may be gone by now. */
void
catalog_guard_check_drop(Oid relid)
{
	Relation table;
	Snapshot snapshot;
	TableScanDesc scan;

	if (!is_pipeline_table(relid))
		return;
	table = table_open(relid, AccessShareLock);
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	scan = table_beginscan(table, snapshot, 0, NULL);
	if (heap_getnext(scan, ForwardScanDirection) != NULL)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop extension \"%s\" while it has pipelines", EXTENSION_NAME),
				errdetail("Their replication slots would retain WAL for ever."),
				errhint("Run SELECT cdc_drop(name) FROM cdc_status(), and then DROP EXTENSION."));
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(table, AccessShareLock);
}

/*
 * Takes the command's own lock before any row's, or we could deadlock with a worker. The manager
 * may have that lock while it waits for a table that this transaction has dropped. It gives up
 * after a second, so we must not take that for a deadlock sooner.
 */
static void
lock_extension(Oid extension)
{
	int guc_level = NewGUCNestLevel();

	(void) set_config_option("deadlock_timeout", "3s", PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE,
							 true, 0, false);
	LockDatabaseObject(ExtensionRelationId, extension, 0, AccessExclusiveLock);
	AtEOXact_GUC(false, guc_level);
}

static void
delete_abandoned_pipelines(Oid extension)
{
	List *pipelines;
	ListCell *cell;

	lock_extension(extension);
	pipelines = catalog_is_installed() ? pipeline_list_abandoned() : NIL;
	foreach (cell, pipelines)
		if (pipeline_delete(((const Pipeline *) lfirst(cell))->id))
			xact_callback_add_deletion(lfirst(cell));
}

void
catalog_guard_before_utility(const Node *statement)
{
	const DropStmt *drop = (const DropStmt *) statement;

	/* Without these conditions PostgreSQL is about to refuse the command. */
	if (IsA(statement, DropStmt) && drop->removeType == OBJECT_EXTENSION &&
		list_member(drop->objects, makeString(EXTENSION_NAME)) && superuser() && !XactReadOnly)
		delete_abandoned_pipelines(get_extension_oid(EXTENSION_NAME, true));
}
