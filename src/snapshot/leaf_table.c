/*
 * leaf_table.c
 *		The tables that hold the rows of a snapshot job, and what the stream has of each.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "optimizer/plancat.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "storage/sinval.h"
#include "utils/fmgrprotos.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "catalog/publication.h"
#include "catalog/query.h"
#include "common/oid_list.h"
#include "common/transaction.h"
#include "snapshot/leaf_table.h"

/*
 * Transactions that have committed in the WAL, and that no snapshot sees yet.
 *
 * A transaction stays invisible after its commit record for as long as it waits for a synchronous
 * standby. If capture begins in that time, the stream starts after the commit and a snapshot does
 * not show it, so its rows would be in neither.
 */

#define POLL_MICROSECONDS 1000

/* A backend holds checkpoints off from before its commit record until the commit log has it. */
static void
wait_for_commit_log(void)
{
	int count;
	VirtualTransactionId *committing = GetVirtualXIDsDelayingChkpt(&count, DELAY_CHKPT_START);

	while (count > 0 && HaveVirtualXIDsDelayingChkpt(committing, count, DELAY_CHKPT_START))
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(POLL_MICROSECONDS);
	}
	pfree(committing);
}

/* The list ends with an invalid id. It includes those of COMMIT PREPARED. */
static TransactionId *
list_unseen(void)
{
	RunningTransactions running;
	TransactionId *unseen;
	int count = 0;

	wait_for_commit_log();
	running = GetRunningTransactionData();
	LWLockRelease(ProcArrayLock);
	LWLockRelease(XidGenLock);

	unseen = palloc0((running->xcnt + 1) * sizeof(TransactionId));
	for (int i = 0; i < running->xcnt; i++)
		if (TransactionIdDidCommit(running->xids[i]))
			unseen[count++] = running->xids[i];
	return unseen;
}

char *
unseen_commits_as_text(void)
{
	StringInfoData text;

	initStringInfo(&text);
	for (const TransactionId *xid = list_unseen(); TransactionIdIsValid(*xid); xid++)
		appendStringInfo(&text, "%s%u", text.len > 0 ? "," : "", *xid);
	return psprintf("{%s}", text.data);
}

void
unseen_commits_wait(void)
{
	for (const TransactionId *xid = list_unseen(); TransactionIdIsValid(*xid); xid++)
		XactLockTableWait(*xid, NULL, NULL, XLTW_None);
}

/* Listing a table's parts anew for each of them would be quadratic. */
static struct
{
	Oid table;	  /* invalid once a partition may have come or gone */
	List *parts;  /* sorted, as is the next */
	List *owners; /* the partitioned tables among its members */
} listed;

static void
invalidate_listed(Datum unused, Oid relid)
{
	if (!OidIsValid(relid) || relid == listed.table || sorted_oids_have(listed.owners, relid))
		listed.table = InvalidOid;
}

/* Valid until the next call. */
static const List *
parts_of(Oid table)
{
	static MemoryContext context = NULL;
	MemoryContext previous;
	uint64 invalidations = SharedInvalidMessageCounter;

	if (table == listed.table)
		return listed.parts;
	if (context == NULL)
	{
		context = AllocSetContextCreate(TopMemoryContext, "outbox_cdc parts", ALLOCSET_SMALL_SIZES);
		CacheRegisterRelcacheCallback(invalidate_listed, (Datum) 0);
	}
	memset(&listed, 0, sizeof(listed));
	MemoryContextReset(context);
	previous = MemoryContextSwitchTo(context);
	listed.parts = table_leaves(table);
	if (get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE)
		listed.owners =
			sorted_oids(oids_except(find_all_inheritors(table, NoLock, NULL), listed.parts));
	MemoryContextSwitchTo(previous);
	if (invalidations == SharedInvalidMessageCounter)
		listed.table = table;
	return listed.parts;
}

Oid
part_after(const SnapshotJob *job, Oid part)
{
	const List *parts = parts_of(job->table);
	int index = sorted_oids_search(parts, part) + sorted_oids_have(parts, part);

	return index < list_length(parts) ? list_nth_oid(parts, index) : InvalidOid;
}

Relation
part_open(const SnapshotJob *job, Oid part)
{
	Relation table = try_relation_open(part, AccessShareLock);

	if (table == NULL || part == job->table || list_member_oid(table_ancestors(part), job->table))
		return table;
	relation_close(table, AccessShareLock);
	return NULL;
}

bool
part_is_followed_by_rows(const SnapshotJob *job, Oid part)
{
	bool found = false;

	while (!found && OidIsValid(part = part_after(job, part)))
	{
		Relation table = table_open_without_waiting(part);

		found = table == NULL || RelationGetNumberOfBlocks(table) > 0;
		if (table != NULL)
			relation_close(table, AccessShareLock);
	}
	return found;
}

/*
 * Adding a table to a publication does not wait for its writers, and the stream passes over what
 * they wrote before. So the job for an added table waits for every older writer. Any other job does
 * so if it has replaced that one, or the writer is older than the table's place in the publication.
 *
 * Every job waits for an older writer that has committed and is not visible yet. The stream may
 * have started after that commit, or have passed it while the table was not captured.
 */
const char *
part_uncaptured_writer(const SnapshotJob *job, Oid part, Oid publication)
{
	bool begins_capture =
		job->cause == CAUSE_ADDED || (job->is_outbox && job->cause != CAUSE_START);
	List *writers;

	if (xid_before(GetLatestSnapshot()->xmin, xid_next() + 1) >= job->streamed_from)
		return NULL;

	writers = catalog_run(
		"WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted),"
		" line AS (SELECT $1::oid UNION SELECT relid FROM pg_partition_ancestors($1::oid)),"
		" places AS ("
		"   SELECT xmin FROM pg_publication_rel WHERE prpubid = $4::oid AND prrelid IN (TABLE line)"
		"   UNION ALL SELECT xmin FROM pg_publication_namespace WHERE pnpubid = $4::oid)"
		" SELECT coalesce('process ' || x.pid, 'a prepared transaction') AS writer"
		"   FROM locks t JOIN locks x USING (virtualtransaction)"
		"  WHERE t.relation = $1::oid AND t.mode = 'RowExclusiveLock'"
		"    AND t.database = (SELECT oid FROM pg_database WHERE datname = current_database())"
		"    AND x.mode = 'ExclusiveLock' AND age(x.transactionid) > age($2::xid8::xid)"
		"    AND ($3::boolean OR x.transactionid = ANY ($5::xid[])"
		"         OR EXISTS (SELECT FROM places WHERE age(xmin) BETWEEN 0 AND age(x.transactionid)))"
		"  LIMIT 1",
		psprintf("%u", part), psprintf(UINT64_FORMAT, job->streamed_from),
		bool_to_text(begins_capture || snapshot_job_replaces_added(job->id)),
		psprintf("%u", publication), unseen_commits_as_text());
	return writers ? row_get_text(linitial(writers), "writer") : NULL;
}

/* A rewrite or an attachment brings rows that the stream has not seen, and changes pg_class. */
uint64
part_streamed_from(const SnapshotJob *job, Oid part)
{
	List *line = lappend_oid(table_ancestors(part), part);
	ListCell *cell;

	if (job->cause != CAUSE_START && job->cause != CAUSE_ADDED)
		return 0;
	foreach (cell, line)
		if (catalog_row_written_since(SearchSysCache1(RELOID, ObjectIdGetDatum(lfirst_oid(cell))),
									  job->streamed_from))
			return 0;
	return job->streamed_from;
}

/* For a table that has never been analyzed, the planner would only guess the width of a row. */
static double
estimate_part(Oid part)
{
	double counted = (double) DatumGetInt64(
		DirectFunctionCall1(pg_stat_get_live_tuples, ObjectIdGetDatum(part)));
	Relation table = table_open_without_waiting(part);
	BlockNumber pages;
	double rows = counted;
	double all_visible;

	if (table == NULL)
		return counted;
	if (RelationGetNumberOfBlocks(table) == 0)
		rows = 0;
	else if (table->rd_rel->reltuples > 0 || counted == 0)
		estimate_rel_size(table, NULL, &pages, &rows, &all_visible);
	relation_close(table, AccessShareLock);
	return rows;
}

double
leaf_table_estimate_rows(Oid table)
{
	List *parts = table_leaves(table);
	double rows = 0;
	ListCell *cell;

	foreach (cell, parts)
		rows += estimate_part(lfirst_oid(cell));
	return rows;
}
