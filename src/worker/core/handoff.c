/*
 * handoff.c
 *		Has the manager store what a worker has found in the stream.
 *
 * A worker that decodes can run no SQL. It offers the finding to the manager and waits where it is
 * until that has committed, on the standbys too. So no offset can pass a finding that a crash or a
 * failover could still lose.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "worker/core/commit_gate.h"
#include "worker/core/event_loop.h"
#include "worker/core/handoff.h"
#include "worker/core/my_pipeline.h"
#include "worker/core/publisher_status.h"

#define REPORT_AFTER_MS 2000

/* Invalid while the offer stands. */
static XLogRecPtr
offer_stored_by(void)
{
	XLogRecPtr lsn;

	LWLockAcquire(shared->lock, LW_SHARED);
	lsn = self->offer != OFFER_NONE ? InvalidXLogRecPtr : self->offer_stored_by;
	LWLockRelease(shared->lock);
	return lsn;
}

static void
await_manager(Offer offer, const char *what, const char *table)
{
	Instant report_at = milliseconds_from_now(REPORT_AFTER_MS);

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	self->offer = offer;
	shared_notify_manager(MyDatabaseId);
	LWLockRelease(shared->lock);

	for (pump_flush(); offer_stored_by() == InvalidXLogRecPtr; pump_wait(PUMP_IDLE_MS))
	{
		char message[NOTE_TEXT_SIZE];
		char hint[NOTE_TEXT_SIZE];

		if (milliseconds_until(report_at) > 0)
			continue;
		snprintf(message, sizeof(message), "%s has yet to be stored", what);
		snprintf(hint, sizeof(hint),
				 "The manager keeps trying, and the server log says why it cannot. Look for a full "
				 "disk, or a lock on outbox_cdc.%s.",
				 table);
		news_set_holdup(REASON_WAITING_FOR_MANAGER, message, hint);
	}
	news_set_holdup(REASON_NONE, NULL, NULL);
	commit_gate_wait(InvalidTransactionId, offer_stored_by());
}

void
handoff_letter(void)
{
	await_manager(OFFER_LETTER, "a dead letter", "dead_letter");
}

void
handoff_problem(const Problem *problem, XLogRecPtr lsn)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	self->offered_problem = (ProblemNote){
		.table = problem->table, .snapshot_mends = problem->snapshot_mends, .lsn = lsn};
	note_set(&self->offered_problem.note, problem->reason, problem->message, problem->hint);
	LWLockRelease(shared->lock);
	await_manager(OFFER_PROBLEM, "a problem", "problem");
}
