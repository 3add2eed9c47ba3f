/*
 * reconcile.h
 *		Settles where a worker starts, from the offset, the slot and the catalog.
 */
#ifndef OUTBOX_CDC_WORKER_RECONCILE_H
#define OUTBOX_CDC_WORKER_RECONCILE_H

#include "protocol/position.h"

/*
 * For every worker that runs or spools: stores how far this server's offset can have got, unless
 * the catalog says so already. That shows a restore even after a spooler has let go of the WAL.
 */
extern void reconcile_limit_offset(void);

/*
 * Returns the offset to start from. The slot is then acquired, and both it and any offset in Kafka
 * are at that position; but if there is a spool, that starts there, and the slot is at its end.
 * Otherwise this raises an error that says why the pipeline must stop.
 */
extern StoredOffset reconcile(void);

#endif
