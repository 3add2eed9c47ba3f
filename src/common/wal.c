/*
 * wal.c
 *		Positions in the WAL.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogrecovery.h"

#include "common/wal.h"

XLogRecPtr
wal_inserted_end(void)
{
	XLogRecPtr next = GetXLogInsertRecPtr();

	/* After a full page that points past the next one's header, which nothing has written yet. */
	if (XLogSegmentOffset(next, wal_segment_size) == SizeOfXLogLongPHD)
		return next - SizeOfXLogLongPHD;
	if (next % XLOG_BLCKSZ == SizeOfXLogShortPHD)
		return next - SizeOfXLogShortPHD;
	return next;
}

XLogRecPtr
wal_flushed_end(void)
{
	return RecoveryInProgress() ? GetXLogReplayRecPtr(NULL) : GetFlushRecPtr(NULL);
}
