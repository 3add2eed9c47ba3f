/*
 * catalog_guard.c
 *		Protects the extension's own tables from queries and from DROP EXTENSION.
 *
 * Only a superuser's query may read the key of cdc_emit(). The key's type never prints it, but a
 * query that holds the value can get its bytes into a printed plan. Privileges alone would not keep
 * it, because pg_read_all_data passes them, and backup roles often bypass row security too.
 *
 * DROP EXTENSION is refused while there are pipelines, whose slots would otherwise retain WAL for
 * ever. But pg_restore --clean must get past it, and cannot call cdc_drop(). It drops the
 * publications first, without which no pipeline can go on, and that tells it apart from a mistake.
 * So the command takes along the pipelines whose publications are gone. No manager will find those
 * pipelines again, so this session drops their slots. That cannot be rolled back, and therefore
 * waits until the transaction is about to commit.
 */
#include "postgres.h"

#include <signal.h>

#include "access/heapam.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "replication/slot.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "catalog/emit.h"
#include "catalog/pipeline.h"
#include "catalog/query.h"
#include "catalog/xact_callback.h"
#include "common/scratch_file.h"
#include "compat.h"
#include "control/supervisor.h"
#include "hooks/catalog_guard.h"
#include "shmem/shared.h"
#include "shmem/slot_state.h"

#define STOP_POLL_MS 10

/* A pipeline that DROP EXTENSION has deleted in this transaction, and whose slot has yet to go. */
typedef struct Dropped
{
	Oid extension;
	char id[PIPELINE_ID_SIZE];
	NameData slot_name;
} Dropped;

static List *dropped = NIL; /* in TopTransactionContext */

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
				errhint("Commit SELECT cdc_drop(name) FROM cdc_status() first."));
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(table, AccessShareLock);
}

/* Deletes the pipelines whose publications are gone, and remembers to drop their slots. */
static void
delete_pipelines(Oid extension)
{
	List *rows;
	ListCell *cell;

	/* Take the command's own lock before any row's, or we could deadlock with a worker. */
	LockDatabaseObject(ExtensionRelationId, extension, 0, AccessExclusiveLock);
	if (!catalog_is_installed())
		return;
	rows = pipeline_delete_without_publication();
	foreach (cell, rows)
	{
		const Pipeline *row = lfirst(cell);
		MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
		Dropped *pipeline = palloc(sizeof(Dropped));

		pipeline->extension = extension;
		strlcpy(pipeline->id, row->id, sizeof(pipeline->id));
		strlcpy(NameStr(pipeline->slot_name), row->slot_name, NAMEDATALEN);
		dropped = lappend(dropped, pipeline);
		MemoryContextSwitchTo(previous);
		xact_callback_add_change(PIPELINE_CHANGED, pipeline->id);
	}
}

void
catalog_guard_before_utility(const Node *statement)
{
	const DropStmt *drop = (const DropStmt *) statement;

	/* Without these conditions PostgreSQL is about to refuse the command. */
	if (IsA(statement, DropStmt) && drop->removeType == OBJECT_EXTENSION &&
		list_member(drop->objects, makeString(EXTENSION_NAME)) && superuser() && !XactReadOnly)
		delete_pipelines(get_extension_oid(EXTENSION_NAME, true));
}

/* No other worker can start meanwhile, because the manager waits for our lock on the extension. */
static void
drop_slot(const Dropped *pipeline)
{
	const char *name = NameStr(pipeline->slot_name);
	SlotState slot;

	while (supervisor_signal_worker(pipeline->id, SIGTERM))
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, STOP_POLL_MS,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	if (slot_state_read_ours(name, &slot))
	{
		ReplicationSlotDrop(name, true);
		ereport(WARNING, errmsg("dropped replication slot \"%s\" with its pipeline", name),
				errdetail("Changes that it had not yet delivered will not reach Kafka."));
	}
	scratch_remove_all(pipeline->id);
}

void
catalog_guard_at_transaction_event(XactEvent event)
{
	List *pipelines = dropped;
	ListCell *cell;

	dropped = NIL;
	if (event != XACT_EVENT_PRE_COMMIT)
		return;

	/* If the same extension is still there, the command was rolled back to a savepoint. */
	foreach (cell, pipelines)
		if (((Dropped *) lfirst(cell))->extension != get_extension_oid(EXTENSION_NAME, true))
			drop_slot(lfirst(cell));
}
