/*
 * fast_replay.h
 *		Replays a run of plain transactions inside one transaction of our own.
 */
#ifndef OUTBOX_CDC_WORKER_DECODING_FAST_REPLAY_H
#define OUTBOX_CDC_WORKER_DECODING_FAST_REPLAY_H

#include "replication/logical.h"

/*
 * Call before PostgreSQL processes the record that has just been read. If that commits a plain
 * transaction, the plugin gets it now and PostgreSQL finds nothing left to replay.
 */
extern void fast_replay_consider_record(LogicalDecodingContext *decoding);

/*
 * Call before any wait between records, where no historic snapshot is set. A reload's check hooks
 * read the catalog if a transaction is open, and would leave present-day rows in the caches.
 */
extern void fast_replay_end(void);

#endif
