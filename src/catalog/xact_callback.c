/*
 * xact_callback.c
 *		Transaction callbacks: a commit wakes the workers that it concerns, and one that changed a
 *		pipeline retires that pipeline's worker.
 *
 * A change to a pipeline must govern its own transaction and all later ones. A worker learns of it
 * from the pipeline's generation, which the commit callback increments. But the commit is in the
 * WAL a moment before that callback runs. So changes_committing is raised before the commit and
 * lowered after the generation has grown, and workers publish nothing in between.
 *
 * A prepared transaction is committed by another, perhaps after a restart. If its DDL has changed a
 * pipeline, it holds a lock that is named after its identifier. A COMMIT PREPARED that finds such a
 * lock counts as a change to all pipelines of the database.
 */
#include "postgres.h"

#include <signal.h>

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_extension.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "replication/slot.h"
#include "storage/lock.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "catalog/query.h"
#include "catalog/xact_callback.h"
#include "common/scratch_file.h"
#include "shmem/shared.h"
#include "shmem/slot_state.h"
#include "shmem/wakeup.h"

#define STOP_WAIT_MS 5000
#define STOP_POLL_MS 5

typedef struct Pending
{
	PipelineChange what;
	char id[PIPELINE_ID_SIZE];
	SubTransactionId subtransaction;

	/* These two are only for PIPELINE_DELETED. */
	NameData slot_name;
	bool was_dropped; /* by cdc_drop(), so its user expects the slot to go */
} Pending;

static List *pending = NIL; /* in TopTransactionContext */
static bool committing = false;
static bool committed = false;
static LOCKTAG mark; /* of the transaction that the latest statement has named */

void
xact_callback_add_change(PipelineChange what, const char *pipeline_id)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
	Pending *item = palloc0(sizeof(Pending));

	item->what = what;
	strlcpy(item->id, pipeline_id ? pipeline_id : "", sizeof(item->id));
	item->subtransaction = GetCurrentSubTransactionId();
	pending = lappend(pending, item);
	MemoryContextSwitchTo(previous);

	/* For sessions that have cached pipelines, this one included. */
	CacheInvalidateRelcacheByRelid(catalog_table_oid("pipeline"));
}

void
xact_callback_add_deletion(const Pipeline *pipeline)
{
	Pending *item;

	xact_callback_add_change(PIPELINE_DELETED, pipeline->id);
	item = llast(pending);
	namestrcpy(&item->slot_name, pipeline->slot_name);
	item->was_dropped = pipeline->goal == GOAL_DROPPED;
}

bool
xact_callback_deletes(const char *pipeline_id)
{
	ListCell *cell;

	foreach (cell, pending)
		if (((const Pending *) lfirst(cell))->what == PIPELINE_DELETED &&
			strcmp(((const Pending *) lfirst(cell))->id, pipeline_id) == 0)
			return true;
	return false;
}

bool
xact_callback_drops_slot(const char *slot_name)
{
	ListCell *cell;

	foreach (cell, pending)
		if (((const Pending *) lfirst(cell))->what == PIPELINE_DELETED &&
			strcmp(NameStr(((const Pending *) lfirst(cell))->slot_name), slot_name) == 0)
			return true;
	return false;
}

/* Signals the workers of deleted pipelines, and bars new ones. Returns whether any is left. */
static bool
evict_workers(void)
{
	bool any = false;
	ListCell *cell;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	foreach (cell, pending)
	{
		const Pending *item = lfirst(cell);
		SharedPipeline *entry =
			item->what == PIPELINE_DELETED ? shared_find_pipeline(MyDatabaseId, item->id) : NULL;

		if (entry == NULL)
			continue;
		entry->is_leaving = true;
		if (entry->status.worker_pid != 0)
			any |= kill(entry->status.worker_pid, SIGTERM) == 0;
	}
	LWLockRelease(shared->lock);
	return any;
}

/*
 * Dropping a slot cannot be rolled back, so it comes last before the commit. It must not come after
 * it: a crash would then leave the slot to retain WAL for ever, or to a new pipeline of that name.
 */
static void
drop_slots(void)
{
	ListCell *cell;

	while (evict_workers())
	{
		(void) WaitLatch(NULL, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, STOP_POLL_MS, PG_WAIT_EXTENSION);
		CHECK_FOR_INTERRUPTS();
	}
	foreach (cell, pending)
	{
		const Pending *item = lfirst(cell);
		const char *name = NameStr(item->slot_name);
		SlotState slot;

		if (item->what != PIPELINE_DELETED)
			continue;
		if (slot_state_read_ours(name, &slot))
		{
			ReplicationSlotDrop(name, true);
			if (!item->was_dropped)
				ereport(WARNING, errmsg("dropped replication slot \"%s\" with its pipeline", name),
						errdetail("Changes that it had not yet delivered will not reach Kafka."));
		}
		scratch_remove_all(item->id);
	}
}

/* Increments the generation of each changed pipeline, which makes its worker exit. */
static void
retire_workers(void)
{
	FullTransactionId next_xid = ReadNextFullTransactionId();
	ListCell *cell;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	foreach (cell, pending)
	{
		SharedPipeline *entry = shared_find_pipeline(MyDatabaseId, ((Pending *) lfirst(cell))->id);

		if (entry == NULL)
			continue;
		if (((Pending *) lfirst(cell))->what == PIPELINE_DELETED)
		{
			entry->database = InvalidOid;
			continue;
		}
		if (((Pending *) lfirst(cell))->what == PIPELINE_JOBS_QUEUED)
		{
			pg_atomic_fetch_add_u32(&entry->jobs_queued, 1);
			if (entry->worker_latch != NULL)
				SetLatch(entry->worker_latch);
			continue;
		}
		entry->uncommitted = false;
		entry->xid_after_change = next_xid;
		entry->status.phase = PHASE_STARTING;
		entry->status.starting_since = instant_now();

		/* An outage is not over until the next worker says so. */
		if (entry->status.wait_reason.reason != REASON_KAFKA_UNREACHABLE &&
			entry->status.wait_reason.reason != REASON_TOKEN_UNAVAILABLE &&
			entry->status.wait_reason.reason != REASON_KAFKA_LOGIN_REFUSED &&
			entry->status.wait_reason.reason != REASON_KAFKA_TOO_FEW_REPLICAS)
			entry->status.wait_reason.reason = entry->status.noted_reason = REASON_NONE;

		/* A paused pipeline has this phase too, so the time is noted anew. */
		entry->status.phase_since = 0;
		live_status_note_change(&entry->status);
		pg_atomic_fetch_add_u32(&entry->generation, 1);
	}
	shared_notify_manager(MyDatabaseId);
	LWLockRelease(shared->lock);
}

static bool
has_taken_effect(const Pending *item)
{
	const SharedPipeline *entry;
	bool done;

	LWLockAcquire(shared->lock, LW_SHARED);
	entry = shared_find_pipeline(MyDatabaseId, item->id);
	done = entry == NULL || (item->what == PIPELINE_PAUSED && entry->status.worker_pid == 0);
	LWLockRelease(shared->lock);
	return done;
}

/* Whether the transaction changed the same pipeline again later, as by a resume after a pause. */
static bool
is_superseded(const ListCell *cell)
{
	const Pending *item = lfirst(cell);

	while ((cell = lnext(pending, cell)) != NULL)
		if (strcmp(((Pending *) lfirst(cell))->id, item->id) == 0 &&
			((Pending *) lfirst(cell))->what != PIPELINE_JOBS_QUEUED)
			return true;
	return false;
}

/*
 * Waits a while for pauses and drops to take effect, so that the user's next statement sees them.
 * The transaction has committed, so nothing here may raise an error. A signal just ends the wait.
 */
static void
wait_for_stops(void)
{
	Instant deadline = milliseconds_from_now(STOP_WAIT_MS);
	ListCell *cell;

	foreach (cell, pending)
	{
		const Pending *item = lfirst(cell);

		if ((item->what != PIPELINE_PAUSED && item->what != PIPELINE_DROPPED) ||
			is_superseded(cell))
			continue;
		while (!has_taken_effect(item) && milliseconds_until(deadline) > 0 && !ProcDiePending &&
			   !QueryCancelPending)
			(void) WaitLatch(NULL, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, STOP_POLL_MS,
							 PG_WAIT_EXTENSION);
	}
}

/*
 * Forgets the changes of an aborted subtransaction and its children, which are those with an id
 * from "first" on. The entry of a pipeline that it created is freed.
 */
static void
withdraw(SubTransactionId first)
{
	ListCell *cell;

	foreach (cell, pending)
	{
		const Pending *item = lfirst(cell);

		if (item->subtransaction < first)
			continue;
		if (item->what == PIPELINE_CREATED || item->what == PIPELINE_DELETED)
		{
			SharedPipeline *entry;

			LWLockAcquire(shared->lock, LW_EXCLUSIVE);
			entry = shared_find_pipeline(MyDatabaseId, item->id);
			if (entry != NULL && item->what == PIPELINE_CREATED)
				entry->database = InvalidOid;
			else if (entry != NULL)
				entry->is_leaving = false;
			LWLockRelease(shared->lock);
		}
		pending = foreach_delete_current(pending, cell);
	}
}

static void
begin_committing(void)
{
	if (!committing)
		pg_atomic_fetch_add_u32(&shared->changes_committing, 1);
	committing = true;
}

static void
end_committing(void)
{
	if (committing)
		pg_atomic_fetch_sub_u32(&shared->changes_committing, 1);
	committing = false;
}

/* The lock names no real object. Two identifiers with one hash cost at most a needless restart. */
void
xact_callback_before_statement(const TransactionStmt *statement)
{
	List *pipelines;
	ListCell *cell;

	if (statement->kind != TRANS_STMT_PREPARE && statement->kind != TRANS_STMT_COMMIT_PREPARED)
		return;
	SET_LOCKTAG_OBJECT(
		mark, MyDatabaseId, ExtensionRelationId,
		hash_bytes((const unsigned char *) statement->gid, (int) strlen(statement->gid)), 1);
	if (statement->kind == TRANS_STMT_PREPARE || IsTransactionBlock() || RecoveryInProgress())
		return;
	if (LockAcquire(&mark, ShareLock, false, true) != LOCKACQUIRE_NOT_AVAIL)
	{
		(void) LockRelease(&mark, ShareLock, false);
		return;
	}
	pipelines = pipeline_list();
	foreach (cell, pipelines)
		xact_callback_add_change(PIPELINE_CHANGED, ((const Pipeline *) lfirst(cell))->id);
	begin_committing();
}

static void
leave_to_commit_prepared(void)
{
	ListCell *cell;

	foreach (cell, pending)
		if (((const Pending *) lfirst(cell))->what != PIPELINE_FOLLOWED_DDL)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot PREPARE a transaction that has changed a pipeline"),
					errhint("Change the pipeline in a transaction of its own."));
	(void) LockAcquire(&mark, RowExclusiveLock, false, false);
	pending = NIL;
}

static void
on_transaction(XactEvent event, void *unused)
{
	if (event == XACT_EVENT_PRE_PREPARE && pending != NIL)
		leave_to_commit_prepared();
	else if (event == XACT_EVENT_PRE_COMMIT)
	{
		wakeup_before_commit();
		if (pending != NIL)
		{
			drop_slots();
			begin_committing();
		}
	}
	else if (event == XACT_EVENT_COMMIT)
	{
		if (pending != NIL)
			retire_workers();
		end_committing();
		wakeup_after_commit();
		committed = pending != NIL;
	}
	else if (event == XACT_EVENT_ABORT)
	{
		withdraw(InvalidSubTransactionId);
		end_committing();
	}
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId current, SubTransactionId parent,
				  void *unused)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		withdraw(current);
}

/*
 * The wait cannot be in the commit callback. The transaction still holds its locks then, and the
 * manager may need one of them to drop the pipeline.
 */
static void
on_release(ResourceReleasePhase phase, bool is_commit, bool is_top_level, void *unused)
{
	if (committed && phase == RESOURCE_RELEASE_AFTER_LOCKS)
	{
		committed = false;
		wait_for_stops();
		pending = NIL;
	}
}

void
xact_callback_install(void)
{
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
	RegisterResourceReleaseCallback(on_release, NULL);
}
