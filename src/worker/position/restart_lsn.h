/*
 * restart_lsn.h
 *		Lets go of the WAL that a caught-up slot no longer needs.
 */
#ifndef OUTBOX_CDC_WORKER_POSITION_RESTART_LSN_H
#define OUTBOX_CDC_WORKER_POSITION_RESTART_LSN_H

#include "replication/reorderbuffer.h"

#include "common/wal_limits.h"

/* Call when all the WAL there is has been decoded. */
extern void horizon_advance(ReorderBuffer *transactions, const WalLimits *limits);

#endif
