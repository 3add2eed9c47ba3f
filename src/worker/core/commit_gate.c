/*
 * commit_gate.c
 *		Holds a decoded commit back until other sessions can see it and standbys have it.
 *
 * A commit can be decoded as soon as it is flushed, which is before either. Published then, it
 * could reach a consumer that cannot read the row back, or outlive a failover.
 *
 * WAL that yields no events waits for the standbys too. PostgreSQL does not copy a slot to a
 * standby that is behind it, and a primary that has been replaced must not overwrite the offset.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "common/xid.h"
#include "compat.h"
#include "shmem/process.h"
#include "worker/core/commit_gate.h"
#include "worker/core/event_loop.h"
#include "worker/core/my_pipeline.h"
#include "worker/core/publisher_status.h"
#include "worker/decoding/fast_replay.h"

/* The committing backend sets our latch, but standbys' progress does not. */
#define FIRST_POLL_MS 1
#define LONGEST_POLL_MS 100
#define REPORT_AFTER_MS 2000
#define CONFIGURATION_POLL_MS 5

static bool
was_running(const SnapshotData *snapshot, TransactionId xid)
{
	return xid_was_running(xid, snapshot->xmax, snapshot->xip, snapshot->xcnt);
}

/*
 * One snapshot answers for a whole backlog. It is only a list of running transactions here, and is
 * not trusted for later WAL, by which time xids could have wrapped around.
 */
static bool
is_visible(TransactionId xid, XLogRecPtr commit_end)
{
	static SnapshotData snapshot = {SNAPSHOT_MVCC};
	static XLogRecPtr taken_at = InvalidXLogRecPtr;

	if (!TransactionIdIsValid(xid) || (commit_end <= taken_at && !was_running(&snapshot, xid)))
		return true;
	taken_at = GetFlushRecPtr(NULL);

	/* Popping it withdraws our xmin, for which CREATE INDEX CONCURRENTLY would wait. */
	PushActiveSnapshot(GetSnapshotData(&snapshot));
	PopActiveSnapshot();
	return !was_running(&snapshot, xid);
}

/* Visibility alone misses local commits, cancelled waits and commits from before a restart. */
static bool
synchronous_standbys_have(XLogRecPtr commit_end)
{
	static XLogRecPtr replicated = InvalidXLogRecPtr;

	if (max_wal_senders == 0 || SyncRepStandbyNames == NULL || SyncRepStandbyNames[0] == '\0')
		return true;
	if (replicated < commit_end)
	{
		LWLockAcquire(SyncRepLock, LW_SHARED);
		replicated = WalSndCtl->lsn[SYNC_REP_WAIT_FLUSH];
		LWLockRelease(SyncRepLock);
	}
	return replicated >= commit_end;
}

static bool
standbys_have(XLogRecPtr commit_end)
{
	return synchronous_standbys_have(commit_end) && compat_standby_slots_have(commit_end);
}

/* The order of the tests matters: see catalog/xact_callback.c. */
static bool
configuration_is_current(void)
{
	if (pg_atomic_read_u32(&shared->changes_committing) != 0)
		return false;
	pg_read_barrier();
	return !self_is_outdated();
}

static bool
is_open(TransactionId xid, XLogRecPtr commit_end)
{
	return is_visible(xid, commit_end) && standbys_have(commit_end) && configuration_is_current();
}

static long
flush_records(void)
{
	pump_flush();
	return PUMP_IDLE_MS;
}

typedef bool (*GateTest)(TransactionId xid, XLogRecPtr lsn);

static void
wait_until(GateTest passes, TransactionId xid, XLogRecPtr lsn, GateChore meanwhile)
{
	Instant report_at = milliseconds_from_now(REPORT_AFTER_MS);
	long poll_ms = FIRST_POLL_MS;

	/* The chore may consume a wake-up, so the test comes between it and the wait. */
	for (long due_ms = meanwhile(); !passes(xid, lsn); due_ms = meanwhile())
	{
		if (milliseconds_until(report_at) == 0 && !standbys_have(lsn))
			news_set_holdup(REASON_WAITING_FOR_STANDBY,
							"changes are held back until the standbys have them",
							"Check pg_stat_replication against synchronous_standby_names and "
							"synchronized_standby_slots.");
		pump_wait(Min(poll_ms, due_ms));
		poll_ms = Min(poll_ms * 2, LONGEST_POLL_MS);
	}
	news_set_holdup(REASON_NONE, NULL, NULL);
}

void
commit_gate_wait(TransactionId xid, XLogRecPtr commit_end)
{
	if (unlikely(!is_open(xid, commit_end)))
		wait_until(is_open, xid, commit_end, flush_records);
}

static bool
is_replicated(TransactionId unused, XLogRecPtr lsn)
{
	return standbys_have(lsn);
}

void
commit_gate_wait_for_standbys(XLogRecPtr lsn, GateChore meanwhile)
{
	if (unlikely(!standbys_have(lsn)))
		wait_until(is_replicated, InvalidTransactionId, lsn, meanwhile);
}

void
commit_gate_wait_for_bookkeeping(void)
{
	commit_gate_wait_for_standbys(GetFlushRecPtr(NULL), flush_records);
}

void
commit_gate_wait_for_configuration(void)
{
	while (unlikely(!configuration_is_current()))
	{
		fast_replay_end();
		pump_flush();
		pump_wait(CONFIGURATION_POLL_MS);
	}
}
