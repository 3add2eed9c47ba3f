/*
 * reconcile.h
 *		Settles where a worker starts, from the offset, the slot and the catalog.
 */
#ifndef OUTBOX_CDC_WORKER_RECONCILE_H
#define OUTBOX_CDC_WORKER_RECONCILE_H

#include "protocol/position.h"

/*
 * Returns the offset to start from. The slot is then acquired, and both it and any offset in Kafka
 * are at that position; but if there is a spool, that starts there, and the slot is at its end.
 * Otherwise this raises an error that says why the pipeline must stop.
 */
extern StoredOffset reconcile(void);

#endif
