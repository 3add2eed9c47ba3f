/*
 * wal.c
 *		The end of the WAL.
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

	/*
	 * When a record ends exactly at the end of a page, the insert position points past the header
	 * of the next page. Nothing has written that header yet, so a wait for that position could last
	 * for ever.
	 */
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
