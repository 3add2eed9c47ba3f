/*
 * drain.h
 *		Sends the spool's records, before a worker goes on with the WAL.
 */
#ifndef OUTBOX_CDC_WORKER_SPOOL_DRAIN_H
#define OUTBOX_CDC_WORKER_SPOOL_DRAIN_H

#include "common/record.h"

/*
 * In STAGE_RESENDING: passes the spool's records to the sink that the plugin will have. Returns
 * once Kafka has them, the offset is at the slot's position, and the spool is deleted.
 */
extern void drain_spool(RecordSink *sink);

#endif
