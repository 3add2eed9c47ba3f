/*
 * wal.h
 *		Positions in the WAL.
 */
#ifndef OUTBOX_CDC_COMMON_WAL_H
#define OUTBOX_CDC_COMMON_WAL_H

#include "access/xlogdefs.h"

/* The end of the last record inserted, flushed or not. Not for use during recovery. */
extern XLogRecPtr wal_inserted_end(void);

/* The end of the WAL on disk; on a standby, of what has been replayed. */
extern XLogRecPtr wal_flushed_end(void);

#endif
