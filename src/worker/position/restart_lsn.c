/*
 * restart_lsn.c
 *		Makes restart_lsn follow the confirmed position.
 *
 * It moves only to a running-transactions record, which PostgreSQL logs every 15 seconds at best,
 * and not at all once the server is idle. So we log one when that would free enough WAL to matter.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "replication/slot.h"
#include "storage/standby.h"

#include "shmem/process.h"
#include "worker/core/event_loop.h"
#include "worker/position/restart_lsn.h"

#define LOG_INTERVAL_MS 5000

static uint64
worth_freeing(const WalLimits *limits)
{
	int64 bytes = (int64) SEGMENTS_WORTH_FREEING * wal_segment_size;

	/* Stay well below any size that raises an alarm, or it might never clear. */
	if (limits->warn_size != NO_SIZE)
		bytes = Min(bytes, limits->warn_size / 2);
	if (limits->limit_size != NO_SIZE)
		bytes = Min(bytes, limits->limit_size / 2);
	return bytes;
}

void
horizon_advance(ReorderBuffer *transactions, const WalLimits *limits)
{
	static Instant not_before = 0;
	static XLogRecPtr logged = InvalidXLogRecPtr;
	static XLogRecPtr restart_when_logged = InvalidXLogRecPtr;
	XLogRecPtr restart = MyReplicationSlot->data.restart_lsn;
	XLogRecPtr confirmed = MyReplicationSlot->data.confirmed_flush;
	const ReorderBufferTXN *oldest;

	if (confirmed <= restart + worth_freeing(limits) || milliseconds_until(not_before) > 0)
		return;

	/* The last record has yet to take effect, or had none and nothing has happened since. */
	if (confirmed < logged ||
		(stream_position.decoded.lsn == logged && restart == restart_when_logged))
		return;

	oldest = ReorderBufferGetOldestTXN(transactions);
	if (oldest != NULL && oldest->restart_decoding_lsn <= restart)
		return;

	logged = LogStandbySnapshot();
	XLogFlush(logged);
	restart_when_logged = restart;
	not_before = milliseconds_from_now(LOG_INTERVAL_MS);
}
