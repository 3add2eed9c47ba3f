/*
 * null_keys.h
 *		Keeps the rows of a table that has no key out of a compacted topic.
 */
#ifndef OUTBOX_CDC_WORKER_CORE_NULL_KEYS_H
#define OUTBOX_CDC_WORKER_CORE_NULL_KEYS_H

#include "common/record.h"

/* Call it once, before the first record. The sink takes the reports. */
extern void null_keys_start(RecordSink *sink);

/*
 * For a record of a table that has no key, under drift.action=repair. Returns true if the record
 * must be left out, and has then made the table stale. "lsn" is the end of the last commit that the
 * record may show. This may wait for Kafka and for the manager.
 */
extern bool null_keys_withhold(const Topic *topic, Oid table, XLogRecPtr lsn);

#endif
