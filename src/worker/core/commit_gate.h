/*
 * commit_gate.h
 *		Holds the stream back until what it is about to pass can no longer be undone.
 *
 * These may wait in the event loop, with the effects that event_loop.h lists.
 */
#ifndef OUTBOX_CDC_WORKER_CORE_COMMIT_GATE_H
#define OUTBOX_CDC_WORKER_CORE_COMMIT_GATE_H

#include "access/xlogdefs.h"

#include "common/reason.h"

/* Work to do during a wait. It flushes, and returns in how many milliseconds it is due again. */
typedef long (*GateIdleWork)(void);

/*
 * Precedes the first record of a commit, and is called inside its replay. Returns once the commit
 * is visible, standbys have it, and this worker's options are known to govern it. The xid is
 * invalid for a position that is no transaction's, such as a non-transactional message's.
 */
extern void commit_gate_wait(TransactionId xid, XLogRecPtr commit_end);

/* Precedes the decoding of any WAL record. Returns once standbys have the WAL up to its end. */
extern void commit_gate_wait_for_standbys(XLogRecPtr lsn, GateIdleWork idle_work);

/*
 * Up to where every connected standby has the WAL, synchronous or not. It leaves out those that
 * lack more than so many bytes. This one does not wait.
 */
extern XLogRecPtr commit_gate_slowest_standby(int64 allowance);

/* Precedes passing a commit that has yielded no records, as it might have under newer options. */
extern void commit_gate_wait_for_configuration(void);

/*
 * Our own processes commit without waiting for standbys. Call this before moving the offset on the
 * strength of such a commit, or a failover could keep the move and lose the record of it.
 */
extern void commit_gate_wait_for_bookkeeping(void);

/*
 * These have the manager store a dead letter or a step of the spool, which is in the worker's
 * scratch file, or a problem that was found at a position. They return once that is committed, on
 * standbys too.
 */
extern void commit_gate_store_spool(void);
extern void commit_gate_store_dead_letter(void);
extern void commit_gate_store_problem(const Problem *problem, XLogRecPtr lsn);

#endif
