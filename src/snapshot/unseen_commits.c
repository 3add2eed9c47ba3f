/*
 * unseen_commits.c
 *		Transactions that have committed in the WAL, and that no snapshot sees yet.
 *
 * A transaction stays invisible after its commit record for as long as it waits for a synchronous
 * standby. If capture begins in that time, the stream starts after the commit and a snapshot does
 * not show it, so its rows would be in neither.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "storage/procarray.h"

#include "snapshot/unseen_commits.h"

#define POLL_MICROSECONDS 1000

/* A backend holds checkpoints off from before its commit record until the commit log has it. */
static void
wait_for_commit_log(void)
{
	int count;
	VirtualTransactionId *committing = GetVirtualXIDsDelayingChkpt(&count, DELAY_CHKPT_START);

	while (count > 0 && HaveVirtualXIDsDelayingChkpt(committing, count, DELAY_CHKPT_START))
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(POLL_MICROSECONDS);
	}
	pfree(committing);
}

/* The list ends with an invalid id. It includes those of COMMIT PREPARED. */
static TransactionId *
list_unseen(void)
{
	RunningTransactions running;
	TransactionId *unseen;
	int count = 0;

	wait_for_commit_log();
	running = GetRunningTransactionData();
	LWLockRelease(ProcArrayLock);
	LWLockRelease(XidGenLock);

	unseen = palloc0((running->xcnt + 1) * sizeof(TransactionId));
	for (int i = 0; i < running->xcnt; i++)
		if (TransactionIdDidCommit(running->xids[i]))
			unseen[count++] = running->xids[i];
	return unseen;
}

char *
unseen_commits_as_text(void)
{
	StringInfoData text;

	initStringInfo(&text);
	for (const TransactionId *xid = list_unseen(); TransactionIdIsValid(*xid); xid++)
		appendStringInfo(&text, "%s%u", text.len > 0 ? "," : "", *xid);
	return psprintf("{%s}", text.data);
}

void
unseen_commits_wait(void)
{
	for (const TransactionId *xid = list_unseen(); TransactionIdIsValid(*xid); xid++)
		XactLockTableWait(*xid, NULL, NULL, XLTW_None);
}
