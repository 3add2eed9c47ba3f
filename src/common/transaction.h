/*
 * transaction.h
 *		Comparing transaction ids, and catching an error in a subtransaction.
 */
#ifndef OUTBOX_CDC_COMMON_TRANSACTION_H
#define OUTBOX_CDC_COMMON_TRANSACTION_H

#include "access/htup_details.h"
#include "access/transam.h"
#include "utils/syscache.h"

/* The next xid to be assigned, with its epoch. */
static inline uint64
xid_next(void)
{
	return U64FromFullTransactionId(ReadNextFullTransactionId());
}

/*
 * Adds the epoch to an xid, taking it to be the latest such xid before "next". Returns 0 for a
 * frozen or invalid xid, and if there can be no such xid.
 */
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

/*
 * Whether a row of a system catalog was written by this xid or a later one. It takes what
 * SearchSysCache() has returned, and releases it. False if there is no row.
 */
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

/*
 * Runs the work in a subtransaction. Returns NULL if it succeeds. Otherwise the work is rolled
 * back, and the result is a copy of the error in CurrentMemoryContext.
 */
extern ErrorData *subtransaction_catch(void (*work)(void *), void *argument);

/* Whether an error says nothing about the work, which might succeed if it were tried again. */
static inline bool
error_is_passing(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	return category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_TRANSACTION_ROLLBACK ||
		   category == ERRCODE_INSUFFICIENT_RESOURCES ||
		   error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE;
}

#endif
