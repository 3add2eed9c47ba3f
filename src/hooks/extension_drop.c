/*
 * extension_drop.c
 *		Lets DROP EXTENSION take along the pipelines whose publications are gone.
 *
 * The command is refused while there are pipelines: see ddl_hooks.c. But pg_restore --clean must
 * get past it, and cannot call cdc_drop(). It drops the publications first, without which no
 * pipeline can go on, and that tells it from a mistake.
 *
 * No manager will find these pipelines again, so this session drops their slots. That cannot be
 * rolled back, and so waits until the transaction is about to commit.
 */
#include "postgres.h"

#include <signal.h>

#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "replication/slot.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/memutils.h"

#include "catalog/query.h"
#include "catalog/xact_callback.h"
#include "common/scratch_file.h"
#include "hooks/extension_drop.h"
#include "shmem/shared.h"
#include "shmem/slot_state.h"

#define STOP_POLL_MS 10

typedef struct Dropped
{
	Oid extension;
	char id[PIPELINE_ID_SIZE];
	NameData slot_name;
} Dropped;

static ProcessUtility_hook_type next_utility_hook = NULL;
static List *dropped = NIL; /* in TopTransactionContext */

static bool
drops_extension(const Node *statement)
{
	const DropStmt *drop = (const DropStmt *) statement;

	return IsA(statement, DropStmt) && drop->removeType == OBJECT_EXTENSION &&
		   list_member(drop->objects, makeString(EXTENSION_NAME));
}

static void
delete_pipelines(Oid extension)
{
	List *rows;
	ListCell *cell;

	/* The command's own lock comes first, or we could deadlock with a worker over the rows. */
	LockDatabaseObject(ExtensionRelationId, extension, 0, AccessExclusiveLock);
	if (!catalog_is_installed())
		return;
	rows = catalog_run("DELETE FROM outbox_cdc.pipeline"
					   " WHERE publication_name NOT IN (SELECT pubname FROM pg_publication)"
					   " RETURNING id, slot_name");
	foreach (cell, rows)
	{
		char **row = lfirst(cell);
		MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
		Dropped *pipeline = palloc(sizeof(Dropped));

		pipeline->extension = extension;
		strlcpy(pipeline->id, row[0], sizeof(pipeline->id));
		strlcpy(NameStr(pipeline->slot_name), row[1], NAMEDATALEN);
		dropped = lappend(dropped, pipeline);
		MemoryContextSwitchTo(previous);
		announce_at_commit(ANNOUNCE_CHANGED, pipeline->id);
	}
}

static void
on_utility(PlannedStmt *planned, const char *query, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
		   DestReceiver *destination, QueryCompletion *completion)
{
	if (drops_extension(planned->utilityStmt) && superuser() && !XactReadOnly)
		delete_pipelines(get_extension_oid(EXTENSION_NAME, true));
	(next_utility_hook ? next_utility_hook : standard_ProcessUtility)(
		planned, query, read_only_tree, context, parameters, environment, destination, completion);
}

/* Returns whether there was one. */
static bool
terminate_worker(const char *id)
{
	const SharedPipeline *entry;
	bool found;

	LWLockAcquire(shared->lock, LW_SHARED);
	entry = shared_find_pipeline(MyDatabaseId, id);
	found = entry != NULL && entry->status.worker_pid != 0 &&
			kill(entry->status.worker_pid, SIGTERM) == 0;
	LWLockRelease(shared->lock);
	return found;
}

/* No other worker can start meanwhile, because the manager waits for our lock on the extension. */
static void
drop_slot(const Dropped *pipeline)
{
	const char *name = NameStr(pipeline->slot_name);
	SlotState slot;

	while (terminate_worker(pipeline->id))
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

static void
on_transaction(XactEvent event, void *unused)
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

void
extension_drop_install(void)
{
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
	RegisterXactCallback(on_transaction, NULL);
}
