/*
 * history.c
 *		Reads and writes outbox_cdc.history, which cdc_history() shows, and outbox_cdc.problem,
 *		which has a row for each table and cause.
 */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "catalog/history.h"
#include "catalog/publication.h"
#include "catalog/query.h"
#include "common/transaction.h"

/*
 * A condition that is true if problem p is mended: a snapshot of the whole table, or of a table
 * above it, began after the problem was last seen and has finished. Positions of different epochs
 * cannot be compared, so there the time of the request decides. $2 is the pipeline's epoch.
 */
#define IS_MENDED                                                                                  \
	"(p.snapshot_mends AND EXISTS ("                                                               \
	"  SELECT FROM outbox_cdc.snapshot j JOIN outbox_cdc.snapshot_cursor c ON c.snapshot = j.id"   \
	"   WHERE j.pipeline = p.pipeline AND j.state = 'done' AND j.condition IS NULL"                \
	"     AND j.tbl = ANY (p.tbl || ARRAY(SELECT pg_partition_ancestors(p.tbl)))"                  \
	"     AND CASE WHEN p.epoch = $2::integer THEN c.began_at_lsn > p.seen_at_lsn"                 \
	"              ELSE j.requested_at > p.seen_at END))"

typedef struct Emptiness
{
	Oid table;
	bool is_empty;
} Emptiness;

void
history_add(const Pipeline *pipeline, HistoryKind kind, XLogRecPtr from, XLogRecPtr to,
			const char *detail)
{
	static const struct
	{
		const char *name;
		bool follows_change; /* it is the doing of whoever last changed or resumed the pipeline */
	} kinds[] = {
		[HISTORY_GAP] = {"gap", true},
		[HISTORY_SKIP] = {"skip", true},
		[HISTORY_RESOLUTION] = {"resolution", true},
		[HISTORY_GUARD] = {"guard", false},
		[HISTORY_FAILURE] = {"failure", false},
		[HISTORY_TAKEOVER] = {"takeover", true},
		[HISTORY_PROBLEM] = {"problem", false},
		[HISTORY_REPAIR] = {"repair", false},
		[HISTORY_ACKNOWLEDGEMENT] = {"acknowledgement", false},
		[HISTORY_UNHIDE] = {"unhide", true},
	};
	const char *role = kinds[kind].follows_change ? pipeline->changed_by
												  : GetUserNameFromId(GetOuterUserId(), false);

	/* Positions from two different clusters make no range. */
	if (!XLogRecPtrIsInvalid(to) && from > to)
		from = InvalidXLogRecPtr;
	catalog_run("INSERT INTO outbox_cdc.history (pipeline, kind, role, from_lsn, to_lsn, detail)"
				" VALUES ($1::uuid, $2, $3, $4::pg_lsn, $5::pg_lsn, $6)",
				pipeline->id, kinds[kind].name, role, lsn_to_text(from), lsn_to_text(to), detail);
}

List *
history_list(const Pipeline *pipeline)
{
	return catalog_run("SELECT * FROM outbox_cdc.history WHERE pipeline = $1::uuid ORDER BY id",
					   pipeline->id);
}

/*
 * Taking the lock also waits for the DDL that caused the problem, since a transaction can be
 * decoded before its commit is visible.
 */
static void
test_emptiness(void *argument)
{
	Emptiness *test = argument;
	List *leaves;
	ListCell *cell;

	relation_close(relation_open(test->table, AccessShareLock), NoLock);
	leaves = table_leaves(test->table);
	foreach (cell, leaves)
	{
		Relation leaf = relation_open(lfirst_oid(cell), AccessShareLock);

		/* An unlogged table never counts as empty: its later rows will not be published either. */
		test->is_empty &= leaf->rd_rel->relkind == RELKIND_RELATION && RelationIsPermanent(leaf) &&
						  RelationGetNumberOfBlocks(leaf) == 0;
		relation_close(leaf, NoLock);
	}
}

/* False if the table is gone, or stays locked for the caller's lock_timeout. */
static bool
is_empty(Oid table)
{
	Emptiness test = {table, true};

	return subtransaction_catch(test_emptiness, &test) == NULL && test.is_empty;
}

void
problem_store(const Pipeline *pipeline, const SharedProblem *problem)
{
	const char *table = int_to_text(problem->table);
	const char *reason = reason_code(problem->diagnostic.reason);
	const char *lsn = lsn_to_text(problem->lsn);

	/* Consumers miss nothing of an empty table, and tools attach empty partitions all the time. */
	if (problem->mend == MEND_SNAPSHOT && is_empty(problem->table))
		return;
	if (catalog_run(
			"UPDATE outbox_cdc.problem"
			"   SET seen_at = clock_timestamp(), epoch = $5::integer,"
			"       seen_at_lsn = CASE epoch WHEN $5::integer"
			"                     THEN greatest(seen_at_lsn, $6::pg_lsn) ELSE $6::pg_lsn END"
			" WHERE (pipeline, tbl, reason, detail) = ($1::uuid, $2::oid::regclass, $3, $4)"
			" RETURNING 1",
			pipeline->id, table, reason, problem->diagnostic.message, int_to_text(pipeline->epoch),
			lsn) != NIL)
		return;
	catalog_run("INSERT INTO outbox_cdc.problem"
				"       (pipeline, tbl, reason, detail, epoch, seen_at_lsn, hint, snapshot_mends)"
				" VALUES ($1::uuid, $2::oid, $3, $4, $5::integer, $6::pg_lsn, $7, $8::boolean)",
				pipeline->id, table, reason, problem->diagnostic.message,
				int_to_text(pipeline->epoch), lsn, problem->diagnostic.hint,
				bool_to_text(problem->mend == MEND_SNAPSHOT));
	history_add(pipeline, HISTORY_PROBLEM, problem->lsn, InvalidXLogRecPtr,
				psprintf("%s: %s", reason, problem->diagnostic.message));
}

List *
problem_list(const Pipeline *pipeline)
{
	List *rows = catalog_run("SELECT * FROM outbox_cdc.problem p"
							 " WHERE pipeline = $1::uuid AND NOT " IS_MENDED " ORDER BY since",
							 pipeline->id, int_to_text(pipeline->epoch));
	ListCell *cell;

	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);
		StoredProblem *problem = palloc(sizeof(StoredProblem));

		problem->table = row_get_oid(row, "tbl");
		problem->reason = row_get_text(row, "reason");
		problem->detail = row_get_text(row, "detail");
		problem->hint = row_get_text(row, "hint");
		problem->since = row_get_timestamp(row, "since");
		lfirst(cell) = problem;
	}
	return rows;
}

/* Enters deleted problems in the history, from rows of reason and detail. Returns how many. */
static int
record_ends(const Pipeline *pipeline, HistoryKind kind, List *rows)
{
	ListCell *cell;

	foreach (cell, rows)
		history_add(pipeline, kind, InvalidXLogRecPtr, InvalidXLogRecPtr,
					psprintf("%s: %s", row_get_text(lfirst(cell), "reason"),
							 row_get_text(lfirst(cell), "detail")));
	return list_length(rows);
}

void
problem_end_mended(const Pipeline *pipeline)
{
	(void) record_ends(pipeline, HISTORY_REPAIR,
					   catalog_run("DELETE FROM outbox_cdc.problem p"
								   " WHERE pipeline = $1::uuid AND " IS_MENDED
								   " RETURNING reason, detail",
								   pipeline->id, int_to_text(pipeline->epoch)));
}

int
problem_acknowledge(const Pipeline *pipeline, const char *reason, Oid table)
{
	return record_ends(pipeline, HISTORY_ACKNOWLEDGEMENT,
					   catalog_run("DELETE FROM outbox_cdc.problem"
								   " WHERE pipeline = $1::uuid AND reason = $2"
								   "   AND $3::oid IN (0, tbl::oid) RETURNING reason, detail",
								   pipeline->id, reason, int_to_text(table)));
}
