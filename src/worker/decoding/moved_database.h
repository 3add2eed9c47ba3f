/*
 * moved_database.h
 *		Makes WAL from before ALTER DATABASE ... SET TABLESPACE decodable.
 */
#ifndef OUTBOX_CDC_WORKER_DECODING_MOVED_DATABASE_H
#define OUTBOX_CDC_WORKER_DECODING_MOVED_DATABASE_H

#include "replication/logical.h"

/* Call before anything else looks at the record that has just been read, which it may alter. */
extern void moved_database_adapt_record(LogicalDecodingContext *decoding);

#endif
