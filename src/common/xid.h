/*
 * xid.h
 *		Comparing transaction ids.
 */
#ifndef OUTBOX_CDC_COMMON_XID_H
#define OUTBOX_CDC_COMMON_XID_H

#include "access/htup_details.h"
#include "access/transam.h"
#include "utils/syscache.h"

static inline uint64
xid_next(void)
{
	return U64FromFullTransactionId(ReadNextFullTransactionId());
}

/* With its epoch, taking it to be the latest such xid before "next"; 0 if there can be none. */
static inline uint64
xid_before(TransactionId xid, uint64 next)
{
	uint32 age = (uint32) next - xid;

	return TransactionIdIsNormal(xid) && age > 0 && age <= next ? next - age : 0;
}

/* Whether a top-level transaction had yet to commit for a snapshot with this xmax and list. */
static inline bool
xid_was_running(TransactionId xid, TransactionId xmax, const TransactionId *running, uint32 count)
{
	if (TransactionIdFollowsOrEquals(xid, xmax))
		return true;
	for (uint32 i = 0; i < count; i++)
		if (running[i] == xid)
			return true;
	return false;
}

/* Takes what SearchSysCache() has returned, and releases it. False if that is nothing. */
static inline bool
catalog_row_written_since(HeapTuple tuple, uint64 xid)
{
	bool since;

	if (!HeapTupleIsValid(tuple))
		return false;
	since = xid_before(HeapTupleHeaderGetRawXmin(tuple->t_data), xid_next()) >= xid;
	ReleaseSysCache(tuple);
	return since;
}

#endif
