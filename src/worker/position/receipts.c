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

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/fd.h"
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

/*
 * Appends receipts to the file. The manager takes the file by renaming it. If it has done so while
 * we had the file open, it may have missed what we wrote. We then return false, and the caller
 * writes the same again.
 */
static bool
append(const Receipt *receipts, size_t size)
{
	int file = BasicOpenFile(path, O_WRONLY | O_CREAT | O_APPEND | PG_BINARY);
	struct stat written;
	struct stat present;
	bool is_done = true;

	/* A short write sets no errno, and means that the disk is full. */
	errno = file < 0 ? errno : ENOSPC;
	if (file >= 0 && write(file, receipts, size) == (ssize_t) size && fstat(file, &written) == 0)
		is_done = stat(path, &present) == 0 && present.st_ino == written.st_ino;
	else
	{
		ereport(LOG, errcode_for_file_access(), errmsg("could not write file \"%s\": %m", path),
				errdetail("Clean-up will leave some outbox rows that have been delivered."),
				errhidecontext(true));

		/* The file may end in a part of a receipt, and whatever followed that would be misread. */
		(void) unlink(path);
	}
	if (file >= 0)
		(void) close(file);
	return is_done;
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
		while (!append(receipts, count * sizeof(Receipt)))
			;
	}
	if (issued == 0)
		return;
	expected_count -= issued;
	memmove(expected, expected + issued, expected_count * sizeof(Expected));
}
