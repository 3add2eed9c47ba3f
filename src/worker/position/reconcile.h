/*
 * reconcile.h
 *		Settles where a worker starts, from the offset, the slot and the catalog.
 */
#ifndef OUTBOX_CDC_WORKER_POSITION_RECONCILE_H
#define OUTBOX_CDC_WORKER_POSITION_RECONCILE_H

#include "catalog/pipeline.h"
#include "protocol/position.h"

/*
 * Needs the pump started. Returns with the slot acquired, and with it and any offset in Kafka both
 * at the position returned; or raises an error that says why the pipeline must stop.
 */
extern StoredOffset reconcile(Pipeline *pipeline, const Options *options);

#endif
