/*
 * problem.c
 *		Reads and writes outbox_cdc.problem, which has a row for each table and cause.
 */
#include "postgres.h"

#include "access/relation.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "catalog/history.h"
#include "catalog/problem.h"
#include "catalog/publication.h"
#include "catalog/query.h"
#include "common/subtransaction.h"

/*
 * Whether problem p is mended: a snapshot of the whole table, or of a table above it, began after
 * the change and has finished. Positions of different epochs cannot be compared, so there the
 * time of the request decides. $2 is the pipeline's epoch.
 */
#define IS_MENDED                                                                                  \
	"(p.snapshot_mends AND EXISTS ("                                                               \
	"  SELECT FROM outbox_cdc.snapshot j JOIN outbox_cdc.snapshot_cursor c ON c.snapshot = j.id"   \
	"   WHERE j.pipeline = p.pipeline AND j.state = 'done' AND j.condition IS NULL"                \
	"     AND j.tbl = ANY (p.tbl || ARRAY(SELECT pg_partition_ancestors(p.tbl)))"                  \
	"     AND CASE WHEN p.epoch = $2::integer THEN c.began_at_lsn > p.seen_at_lsn"                 \
	"              ELSE j.requested_at > p.seen_at END))"

static char *
epoch_of(const Pipeline *pipeline)
{
	return psprintf("%u", pipeline->epoch);
}

typedef struct Emptiness
{
	Oid table;
	bool is_empty;
} Emptiness;

/* The lock also waits for the DDL, which can be decoded before its commit is visible. */
static void
test_emptiness(void *argument)
{
	Emptiness *test = argument;
	List *parts;
	ListCell *cell;

	relation_close(relation_open(test->table, AccessShareLock), NoLock);
	parts = table_parts(test->table);
	foreach (cell, parts)
	{
		Relation part = relation_open(lfirst_oid(cell), AccessShareLock);

		/* The rows of an unlogged table are not published even if they come later. */
		test->is_empty &= part->rd_rel->relkind == RELKIND_RELATION && RelationIsPermanent(part) &&
						  RelationGetNumberOfBlocks(part) == 0;
		relation_close(part, NoLock);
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
problem_store(const Pipeline *pipeline, const ProblemNote *problem)
{
	const char *table = psprintf("%u", problem->table);
	const char *reason = reason_code(problem->note.reason);
	const char *lsn = lsn_to_text(problem->lsn);

	/* A snapshot would have nothing to send. Tools attach empty partitions all the time. */
	if (problem->snapshot_mends && is_empty(problem->table))
		return;
	if (catalog_run(
			"UPDATE outbox_cdc.problem"
			"   SET seen_at = clock_timestamp(), epoch = $5::integer,"
			"       seen_at_lsn = CASE epoch WHEN $5::integer"
			"                     THEN greatest(seen_at_lsn, $6::pg_lsn) ELSE $6::pg_lsn END"
			" WHERE (pipeline, tbl, reason, detail) = ($1::uuid, $2::oid::regclass, $3, $4)"
			" RETURNING 1",
			pipeline->id, table, reason, problem->note.message, epoch_of(pipeline), lsn) != NIL)
		return;
	catalog_run("INSERT INTO outbox_cdc.problem"
				"       (pipeline, tbl, reason, detail, epoch, seen_at_lsn, hint, snapshot_mends)"
				" VALUES ($1::uuid, $2::oid, $3, $4, $5::integer, $6::pg_lsn, $7, $8::boolean)",
				pipeline->id, table, reason, problem->note.message, epoch_of(pipeline), lsn,
				problem->note.hint, problem->snapshot_mends ? "t" : "f");
	history_add(pipeline, HISTORY_PROBLEM, problem->lsn, InvalidXLogRecPtr,
				psprintf("%s: %s", reason, problem->note.message));
}

List *
problem_list(const Pipeline *pipeline)
{
	List *rows =
		catalog_run("SELECT tbl::oid, reason, detail, hint,"
					"       (extract(epoch FROM since - '2000-01-01 00:00+00') * 1000000)::bigint"
					"  FROM outbox_cdc.problem p"
					" WHERE pipeline = $1::uuid AND NOT " IS_MENDED " ORDER BY since",
					pipeline->id, epoch_of(pipeline));
	List *problems = NIL;
	ListCell *cell;

	foreach (cell, rows)
	{
		char **row = lfirst(cell);
		StoredProblem *problem = palloc(sizeof(StoredProblem));

		*problem = (StoredProblem){atooid(row[0]), row[1], row[2], row[3], pg_strtoint64(row[4])};
		problems = lappend(problems, problem);
	}
	return problems;
}

/* Each row has a reason and a detail. */
static int
record_ends(const Pipeline *pipeline, HistoryKind kind, List *rows)
{
	ListCell *cell;

	foreach (cell, rows)
	{
		char **row = lfirst(cell);

		history_add(pipeline, kind, InvalidXLogRecPtr, InvalidXLogRecPtr,
					psprintf("%s: %s", row[0], row[1]));
	}
	return list_length(rows);
}

void
problem_end_mended(const Pipeline *pipeline)
{
	(void) record_ends(pipeline, HISTORY_REPAIR,
					   catalog_run("DELETE FROM outbox_cdc.problem p"
								   " WHERE pipeline = $1::uuid AND " IS_MENDED
								   " RETURNING reason, detail",
								   pipeline->id, epoch_of(pipeline)));
}

int
problem_acknowledge(const Pipeline *pipeline, const char *reason, Oid table)
{
	return record_ends(pipeline, HISTORY_ACKNOWLEDGEMENT,
					   catalog_run("DELETE FROM outbox_cdc.problem"
								   " WHERE pipeline = $1::uuid AND reason = $2"
								   "   AND $3::oid IN (0, tbl::oid) RETURNING reason, detail",
								   pipeline->id, reason, psprintf("%u", table)));
}
