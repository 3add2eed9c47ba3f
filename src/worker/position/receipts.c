/*
 * receipts.c
 *		Issues a receipt for the outbox rows that Kafka has acknowledged.
 *
 * A receipt names a table and a transaction, and lets outbox clean-up delete that transaction's
 * rows. The worker can run no SQL, so it appends receipts to a scratch file, and the manager moves
 * them into the catalog. The worker does not wait for that, because a receipt that is lost only
 * leaves its rows in their table.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/receipt.h"
#include "common/scratch_file.h"
#include "common/transaction.h"
#include "worker/core/state.h"
#include "worker/position/receipts.h"

#define FIRST_CAPACITY 1024

/* A receipt that is to be issued once Kafka has its transaction. */
typedef struct Expected
{
	XLogRecPtr commit_end;
	Oid table;
	TransactionId xid;
} Expected;

/* In commit order. There are no more of them than there are records that await a checkpoint. */
static Expected *expected = NULL;
static size_t expected_count = 0;
static size_t capacity = 0;

static char path[MAXPGPATH];

void
receipts_expect(Oid table, TransactionId xid, XLogRecPtr commit_end)
{
	for (size_t i = expected_count; i > 0 && expected[i - 1].xid == xid; i--)
		if (expected[i - 1].table == table)
			return;
	if (expected == NULL)
	{
		capacity = FIRST_CAPACITY;
		expected = MemoryContextAlloc(TopMemoryContext, capacity * sizeof(Expected));
		strlcpy(path, scratch_path(MyPipeline->id, SCRATCH_RECEIPTS), sizeof(path));
	}
	else if (expected_count == capacity)
		expected = repalloc_huge(expected, (capacity *= 2) * sizeof(Expected));
	expected[expected_count++] = (Expected){commit_end, table, xid};
}

void
receipts_issue(XLogRecPtr delivered)
{
	Receipt receipts[1024];
	size_t issued = 0;

	while (issued < expected_count && expected[issued].commit_end <= delivered)
	{
		uint64 next_xid = xid_next();
		size_t count = 0;

		for (; count < lengthof(receipts) && issued < expected_count &&
			   expected[issued].commit_end <= delivered;
			 issued++)
			receipts[count++] =
				(Receipt){expected[issued].table, xid_before(expected[issued].xid, next_xid)};
		scratch_append(path, receipts, count * sizeof(Receipt),
					   "Clean-up will leave some outbox rows that have been delivered.");
	}
	if (issued == 0)
		return;
	expected_count -= issued;
	memmove(expected, expected + issued, expected_count * sizeof(Expected));
}
