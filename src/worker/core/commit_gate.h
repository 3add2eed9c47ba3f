/*
 * commit_gate.h
 *		Holds a decoded commit back until it is safe to tell the world of it.
 */
#ifndef OUTBOX_CDC_WORKER_CORE_COMMIT_GATE_H
#define OUTBOX_CDC_WORKER_CORE_COMMIT_GATE_H

#include "access/xlogdefs.h"

/* Call inside the transaction in which the commit is being decoded. A lone message has no xid. */
extern void commit_gate_wait(TransactionId xid, XLogRecPtr commit_end);

/* Returns within how many milliseconds it should be called again. */
typedef long (*GateChore)(void);

/* Before passing the WAL record that ends there. The chore must flush the pump. */
extern void commit_gate_wait_for_standbys(XLogRecPtr lsn, GateChore meanwhile);

/*
 * Our own processes commit without waiting for standbys. Call this before moving the offset on the
 * strength of such a commit, or a failover could keep the move and lose its record.
 */
extern void commit_gate_wait_for_bookkeeping(void);

/* Before passing a commit that yielded nothing, as it might have under newer options. */
extern void commit_gate_wait_for_configuration(void);

#endif
