/*
 * commit_gate.c
 *		Holds the stream back until what it is about to pass can no longer be undone.
 *
 * A commit can be decoded as soon as it is flushed, which is before other sessions can see it and
 * before standbys have it. If it were published then, it could reach a consumer that cannot read
 * the row back, or outlive a failover that loses it.
 *
 * WAL that yields no events waits for the standbys too. PostgreSQL does not copy a slot to a
 * standby that is behind it, and a primary that has been replaced must not overwrite the offset.
 *
 * Dead letters and problems are the same case in reverse. A worker that decodes can run no SQL, so
 * it hands them to the manager, and waits where it is until the manager's commit has passed this
 * gate. Thus no offset can pass one that a crash or a failover could still lose.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "common/transaction.h"
#include "compat.h"
#include "worker/core/commit_gate.h"
#include "worker/core/event_loop.h"

/* A committing backend sets our latch, but a standby's progress does not, so we have to poll. */
#define FIRST_POLL_MS 1
#define LONGEST_POLL_MS 100
#define CONFIGURATION_POLL_MS 5

/* A shorter wait is normal, and does not show in the status. */
#define REPORT_AFTER_MS 2000

#define MANAGER_HINT(table)                                                                        \
	"The manager keeps trying, and the server log says why it cannot. Look for a full disk, or a " \
	"lock on outbox_cdc." table "."

static bool
was_running(const SnapshotData *snapshot, TransactionId xid)
{
	return xid_was_running(xid, snapshot->xmax, snapshot->xip, snapshot->xcnt);
}

/*
 * Whether other sessions see the transaction as committed. One snapshot answers for a whole
 * backlog, and serves only as a list of running transactions. It is not trusted for WAL that was
 * written after it was taken, because xids could have wrapped around by then.
 */
static bool
is_visible(TransactionId xid, XLogRecPtr commit_end)
{
	static SnapshotData snapshot = {SNAPSHOT_MVCC};
	static XLogRecPtr taken_at = InvalidXLogRecPtr;

	if (!TransactionIdIsValid(xid) || (commit_end <= taken_at && !was_running(&snapshot, xid)))
		return true;
	taken_at = GetFlushRecPtr(NULL);

	/* Popping the snapshot withdraws our xmin, for which CREATE INDEX CONCURRENTLY would wait. */
	PushActiveSnapshot(GetSnapshotData(&snapshot));
	PopActiveSnapshot();
	return !was_running(&snapshot, xid);
}

/*
 * A commit normally becomes visible only once synchronous standbys have it. But that does not hold
 * with synchronous_commit=local, after a cancelled wait, or for commits from before a restart.
 */
static bool
synchronous_standbys_have(XLogRecPtr lsn)
{
	static XLogRecPtr replicated = InvalidXLogRecPtr;

	if (max_wal_senders == 0 || SyncRepStandbyNames == NULL || SyncRepStandbyNames[0] == '\0')
		return true;
	if (replicated < lsn)
	{
		LWLockAcquire(SyncRepLock, LW_SHARED);
		replicated = WalSndCtl->lsn[SYNC_REP_WAIT_FLUSH];
		LWLockRelease(SyncRepLock);
	}
	return replicated >= lsn;
}

static bool
standbys_have(XLogRecPtr lsn)
{
	return synchronous_standbys_have(lsn) && compat_standby_slots_have(lsn);
}

/* Logical consumers are connected to a database, and tools that only keep WAL apply none. */
XLogRecPtr
commit_gate_slowest_standby(int64 allowance)
{
	XLogRecPtr wal_end = GetFlushRecPtr(NULL);
	XLogRecPtr slowest = wal_end;

	for (int i = 0; i < max_wal_senders; i++)
	{
		WalSnd *sender = &WalSndCtl->walsnds[i];
		const PGPROC *process;
		XLogRecPtr flushed;
		pid_t pid;

		SpinLockAcquire(&sender->mutex);
		pid = XLogRecPtrIsInvalid(sender->apply) ? 0 : sender->pid;
		flushed = sender->flush;
		SpinLockRelease(&sender->mutex);
		if (flushed < slowest && flushed + allowance >= wal_end &&
			(process = BackendPidGetProc(pid)) != NULL && !OidIsValid(process->databaseId))
			slowest = flushed;
	}
	return slowest;
}

/*
 * Whether no change to the pipeline can have committed unknown to us. A backend that commits one
 * lowers changes_committing only after it has raised the generation (see catalog/xact_callback.c),
 * so we must read the two in the opposite order.
 */
static bool
configuration_is_current(void)
{
	if (pg_atomic_read_u32(&shared->changes_committing) != 0)
		return false;
	pg_read_barrier();
	return !worker_is_outdated();
}

static bool
may_publish(TransactionId xid, XLogRecPtr commit_end)
{
	return is_visible(xid, commit_end) && standbys_have(commit_end) && configuration_is_current();
}

static bool
may_decode(TransactionId unused, XLogRecPtr lsn)
{
	return standbys_have(lsn);
}

/* The least that a wait must do, so that earlier records do not wait with it. */
static long
only_flush(void)
{
	event_loop_flush();
	return EVENT_LOOP_IDLE_MS;
}

static void
poll_until(bool (*passes)(TransactionId, XLogRecPtr), TransactionId xid, XLogRecPtr lsn,
		   GateIdleWork idle_work)
{
	Instant report_at = milliseconds_from_now(REPORT_AFTER_MS);
	long poll_ms = FIRST_POLL_MS;

	for (long due_ms = idle_work(); !passes(xid, lsn); due_ms = idle_work())
	{
		if (milliseconds_until(report_at) == 0 && !standbys_have(lsn))
			event_loop_set_wait_reason(
				REASON_WAITING_FOR_STANDBY, "changes are held back until the standbys have them",
				"Check pg_stat_replication against synchronous_standby_names and "
				"synchronized_standby_slots.");
		event_loop_wait(Min(poll_ms, due_ms));
		poll_ms = Min(poll_ms * 2, LONGEST_POLL_MS);
	}
	event_loop_set_wait_reason(REASON_NONE, NULL, NULL);
	SetLatch(MyLatch);
}

void
commit_gate_wait(TransactionId xid, XLogRecPtr commit_end)
{
	if (unlikely(!may_publish(xid, commit_end)))
		poll_until(may_publish, xid, commit_end, only_flush);
}

void
commit_gate_wait_for_standbys(XLogRecPtr lsn, GateIdleWork idle_work)
{
	if (unlikely(!standbys_have(lsn)))
		poll_until(may_decode, InvalidTransactionId, lsn, idle_work);
}

void
commit_gate_wait_for_bookkeeping(void)
{
	commit_gate_wait_for_standbys(GetFlushRecPtr(NULL), only_flush);
}

void
commit_gate_wait_for_configuration(void)
{
	if (likely(configuration_is_current()))
		return;
	do
	{
		event_loop_flush();
		event_loop_wait(CONFIGURATION_POLL_MS);
	} while (!configuration_is_current());
	SetLatch(MyLatch);
}

/* A position after the manager's commit, or an invalid one if it has yet to commit. */
static XLogRecPtr
stored_by_manager(void)
{
	XLogRecPtr lsn;

	LWLockAcquire(shared->lock, LW_SHARED);
	lsn = MyPipeline->handoff != HANDOFF_NONE ? InvalidXLogRecPtr : MyPipeline->handoff_stored_by;
	LWLockRelease(shared->lock);
	return lsn;
}

/* The message and the hint are for the status, should the manager take long. */
static void
hand_to_manager(Handoff handoff, const char *message, const char *hint)
{
	Instant report_at = milliseconds_from_now(REPORT_AFTER_MS);

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	MyPipeline->handoff = handoff;
	shared_notify_manager(MyDatabaseId);
	LWLockRelease(shared->lock);

	event_loop_flush();
	while (XLogRecPtrIsInvalid(stored_by_manager()))
	{
		if (milliseconds_until(report_at) == 0)
			event_loop_set_wait_reason(REASON_WAITING_FOR_MANAGER, message, hint);
		event_loop_wait(EVENT_LOOP_IDLE_MS);
	}
	event_loop_set_wait_reason(REASON_NONE, NULL, NULL);
	SetLatch(MyLatch);
	commit_gate_wait(InvalidTransactionId, stored_by_manager());
}

void
commit_gate_store_dead_letter(void)
{
	hand_to_manager(HANDOFF_DEAD_LETTER, "a dead letter has yet to be stored",
					MANAGER_HINT("dead_letter"));
}

void
commit_gate_store_spool(void)
{
	hand_to_manager(HANDOFF_SPOOL, "a segment of the spool has yet to be stored",
					MANAGER_HINT("spool_segment"));
}

void
commit_gate_store_problem(const Problem *problem, XLogRecPtr lsn)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	problem_share(problem, lsn, &MyPipeline->handoff_problem);
	LWLockRelease(shared->lock);
	hand_to_manager(HANDOFF_PROBLEM, "a problem has yet to be stored", MANAGER_HINT("problem"));
}
