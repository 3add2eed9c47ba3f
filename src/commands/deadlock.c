/*
 * deadlock.c
 *		Makes a call that changes a pipeline the loser of any deadlock that it is part of.
 *
 * No order of locking avoids them all. Adding a table to a publication needs the lock that REINDEX
 * CONCURRENTLY holds, and that in turn waits for every older snapshot, the call's among them.
 *
 * PostgreSQL ends the process that finds the deadlock, and each looks once, deadlock_timeout after
 * it began to wait. That would mostly be the application. So a call looks as soon as it waits, and
 * again several times within each deadlock_timeout.
 */
#include "postgres.h"

#include "storage/proc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "commands/deadlock.h"

#define FIRST_CHECK_MS 1
#define CHECKS_PER_TIMEOUT 4

static TimeoutId timer = MAX_TIMEOUTS;
static int calls = 0;
static int usual_timeout;
static bool usually_logs;

static void
end_call(void *unused)
{
	if (--calls > 0)
		return;
	disable_timeout(timer, false);
	if (DeadlockTimeout == FIRST_CHECK_MS)
		DeadlockTimeout = usual_timeout;
	log_lock_waits |= usually_logs;
}

void
yield_in_deadlocks(void)
{
	MemoryContextCallback *on_reset = palloc(sizeof(MemoryContextCallback));
	int interval;

	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, CheckDeadLockAlert);
	*on_reset = (MemoryContextCallback){end_call};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, on_reset);
	if (calls++ == 0)
	{
		usual_timeout = DeadlockTimeout;
		usually_logs = log_lock_waits;
	}

	/* Each check would log the wait again. */
	log_lock_waits = false;
	DeadlockTimeout = FIRST_CHECK_MS;
	interval = Max(usual_timeout / CHECKS_PER_TIMEOUT, FIRST_CHECK_MS);
	enable_timeout_every(timer, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), interval),
						 interval);
}
