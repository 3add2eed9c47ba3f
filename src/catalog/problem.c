/*
 * problem.c
 *		Reads and writes outbox_cdc.problem, which has a row for each table and cause.
 *
 * Drift may happen again while a job is mending it, so its row holds a range of the WAL: from
 * owed_from, before which everything has had its job, to seen_at_lsn. A job deals with the part of
 * the range that lies before its own began_at_lsn. If that is all of it, the drift ends, in the
 * transaction that completes the job.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/history.h"
#include "catalog/problem.h"
#include "catalog/query.h"
#include "catalog/vacated_names.h"
#include "common/transaction.h"
#include "common/wal.h"

/* A condition on the drift of pipeline $1 in the tables $2. */
#define DRIFT_OF_TABLES "pipeline = $1::uuid AND tbl::oid = ANY ($2::oid[]) AND mend <> 'none'"

/* The position at which job $3 began. */
#define JOB_BEGAN                                                                                  \
	"(SELECT began_at_lsn FROM outbox_cdc.snapshot_cursor WHERE snapshot = $3::bigint)"

/* A condition on the row whose key is in $1 to $4. */
#define THIS_PROBLEM "(pipeline, tbl, reason, detail) = ($1::uuid, $2::oid::regclass, $3, $4)"

static const char *const mend_names[] = {
	[MEND_NONE] = "none",
	[MEND_SNAPSHOT] = "snapshot",
	[MEND_COMPARISON] = "comparison",
};

static const char *const policy_names[] = {
	[REPAIR_BY_ACTION] = "by_action",
	[REPAIR_ON_REQUEST] = "on_request",
	[REPAIR_REQUESTED] = "requested",
};

typedef struct Emptiness
{
	Oid table;
	bool is_empty;
} Emptiness;

static const char *
name_if_any(Oid table)
{
	return get_rel_name(table) ? qualified_table_name(table) : NULL;
}

/* ---- Storing ---- */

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

/*
 * Whether a job that began after this position has sent rows of the table. It can have done so only
 * once the stream had passed the position, so the stream has gone back. The changes that it repeats
 * then overwrite those rows with what they were before the drift, and that job mends nothing.
 */
static bool
has_overtaken_job(const Pipeline *pipeline, Oid table, XLogRecPtr lsn)
{
	return catalog_run("SELECT FROM outbox_cdc.snapshot"
					   "  JOIN outbox_cdc.snapshot_cursor c ON c.snapshot = id"
					   " WHERE pipeline = $1::uuid AND tbl::oid = ANY (" SQL_TABLE_WITH_ANCESTORS(
						   "$2") ")"
								 "   AND " UNFINISHED_JOB " AND began_at_lsn > $3::pg_lsn"
								 "   AND sent_before + sent_within > 0",
					   pipeline->id, int_to_text(table), lsn_to_text(lsn)) != NIL;
}

/* Adds the row, or extends its range. Returns whether it is new. */
static bool
upsert(const Pipeline *pipeline, const StoredProblem *problem)
{
	List *rows = catalog_run(
		"INSERT INTO outbox_cdc.problem AS p"
		"       (pipeline, tbl, reason, detail, table_name, hint, mend, repair, rows_are_new,"
		"        owed_from, seen_at_lsn, found_at_lsn, since, owed_since, seen_at)"
		" SELECT $1::uuid, $2::oid, $3, $4, $5, $6, $7, $8, $9::boolean,"
		"        $10::pg_lsn, $11::pg_lsn, $12::pg_lsn, t, t, t FROM clock_timestamp() AS t"
		"     ON CONFLICT (pipeline, tbl, reason, detail) DO UPDATE"
		"    SET seen_at = excluded.seen_at, hint = excluded.hint, repair = excluded.repair,"
		"        seen_at_lsn = greatest(p.seen_at_lsn, excluded.seen_at_lsn),"
		"        found_at_lsn = greatest(p.found_at_lsn, excluded.found_at_lsn),"
		"        table_name = coalesce(excluded.table_name, p.table_name),"
		"        mend = CASE p.mend WHEN 'comparison' THEN p.mend ELSE excluded.mend END,"
		"        rows_are_new = p.rows_are_new AND excluded.seen_at_lsn <= p.seen_at_lsn,"
		"        owed_since = CASE WHEN p.owed_from > p.seen_at_lsn THEN excluded.seen_at"
		"                          ELSE p.owed_since END"
		" RETURNING since = seen_at AS is_new",
		pipeline->id, int_to_text(problem->table), problem->reason, problem->detail,
		problem->table_name ? problem->table_name : name_if_any(problem->table), problem->hint,
		mend_names[problem->mend], policy_names[problem->policy],
		bool_to_text(problem->rows_are_new), lsn_to_text(problem->owed_from),
		lsn_to_text(problem->seen_at), lsn_to_text(problem->found_at));

	return row_get_bool(linitial(rows), "is_new");
}

static void
upsert_with_history(const Pipeline *pipeline, const StoredProblem *problem)
{
	if (upsert(pipeline, problem))
		history_add(pipeline, HISTORY_PROBLEM, problem->owed_from, InvalidXLogRecPtr,
					psprintf("%s: %s", problem->reason, problem->detail));
}

void
problem_store(const Pipeline *pipeline, const SharedProblem *problem)
{
	StoredProblem stored = {
		.table = problem->table,
		.table_name = problem->table_name[0] != '\0' ? problem->table_name : NULL,
		.reason = reason_code(problem->diagnostic.reason),
		.detail = problem->diagnostic.message,
		.hint = problem->diagnostic.hint,
		.mend = problem->mend,
		.rows_are_new = problem->rows_are_new,
		.owed_from = problem->lsn,
		.found_at = problem->lsn,
		.seen_at = Max(problem->lsn, problem->dated),
	};

	if (problem->diagnostic.reason == REASON_TABLE_LEFT_CAPTURE &&
		vacated_names_have_successor(pipeline, problem->table))
	{
		history_add(pipeline, HISTORY_SUCCESSION, problem->lsn, InvalidXLogRecPtr,
					psprintf("%s; another table has taken its place", stored.detail));
		return;
	}

	/* An empty table has no rows to send, and tools attach empty partitions all the time. */
	if (problem->mend == MEND_SNAPSHOT && is_empty(problem->table))
		return;
	if (problem->mend != MEND_NONE && has_overtaken_job(pipeline, problem->table, problem->lsn))
		stored.seen_at = wal_inserted_end();
	upsert_with_history(pipeline, &stored);
}

/* Drift that has no place in the WAL. Only a job that begins from now on can mend it. */
static StoredProblem
present_drift(Oid table, Reason reason, const char *detail, const char *hint, RepairPolicy policy)
{
	XLogRecPtr lsn = wal_inserted_end();

	return (StoredProblem){.table = table,
						   .reason = reason_code(reason),
						   .detail = detail,
						   .hint = hint,
						   .mend = MEND_COMPARISON,
						   .policy = policy,
						   .owed_from = lsn,
						   .found_at = lsn,
						   .seen_at = lsn};
}

void
problem_store_drift(const Pipeline *pipeline, Oid table, const char *detail, const char *hint)
{
	StoredProblem problem =
		present_drift(table, REASON_UNPUBLISHED_CHANGE, detail, hint, REPAIR_BY_ACTION);

	upsert_with_history(pipeline, &problem);
}

/* Whether the table, or a part of it, has drift that is about to be repaired unasked. */
static bool
awaits_repair(const Pipeline *pipeline, Oid table)
{
	const Capture *capture = capture_for_table(pipeline, table);
	Oid topmost = publication_topmost(capture_require_selection(capture), table);
	List *problems = problem_list(pipeline, InvalidOid);
	ListCell *cell;

	foreach (cell, problems)
	{
		const StoredProblem *problem = lfirst(cell);

		if (problem->mend != MEND_NONE && problem->policy == REPAIR_BY_ACTION &&
			problem_is_owed_a_job(problem) &&
			(problem->table == table || list_member_oid(table_ancestors(problem->table), table)))
			return options_drift_action(capture_table_options(capture, topmost)) == DRIFT_REPAIR;
	}
	return false;
}

void
problem_store_finding(const Pipeline *pipeline, Oid table, Reason reason, const char *detail,
					  const char *hint)
{
	StoredProblem problem = present_drift(table, reason, detail, hint, REPAIR_ON_REQUEST);

	/* That drift may be all that was found. Its repair must compare, or the finding would stay. */
	if (reason == REASON_TOPIC_DIFFERS && awaits_repair(pipeline, table))
	{
		problem.policy = REPAIR_REQUESTED;
		problem.owed_from = InvalidXLogRecPtr + 1;
	}
	upsert_with_history(pipeline, &problem);
}

/* The history has the skip itself. A repair would most likely fail at the same row. */
void
problem_store_skip(const Pipeline *pipeline, Oid table, XLogRecPtr commit_lsn)
{
	List *line = lcons_oid(table, table_ancestors(table));
	StoredProblem problem;
	ListCell *cell;

	if (get_rel_name(table) == NULL)
		return;
	foreach (cell, line)
	{
		const TableOptions *options = table_options_find(pipeline, lfirst_oid(cell));

		if (options != NULL && options->is_outbox)
			return;
	}
	problem = present_drift(
		table, REASON_CHANGES_LOST,
		psprintf("an event of table %s was given up", qualified_table_name(table)),
		"A repair sends the row as it is now, so first remove the cause.", REPAIR_ON_REQUEST);

	/* Any other event may be a delete, which no snapshot makes up for. */
	if (XLogRecPtrIsInvalid(commit_lsn))
		problem.mend = MEND_SNAPSHOT;
	(void) upsert(pipeline, &problem);
}

/* The history has the gap itself. */
void
problem_store_gap(const Pipeline *pipeline, RepairPolicy policy)
{
	problem_store_gap_in(pipeline, InvalidOid, policy);
}

void
problem_store_gap_in(const Pipeline *pipeline, Oid only, RepairPolicy policy)
{
	const Capture *capture = capture_for_pipeline(pipeline);
	const TableSelection *selection = capture_selection(capture);
	List *tables = selection ? capture_published_tables(capture, selection) : NIL;
	ListCell *cell;

	foreach (cell, tables)
	{
		const PublishedRelation *table = lfirst(cell);
		DriftAction action = options_drift_action(capture_table_options(capture, table->topmost));
		RepairPolicy own = policy;
		StoredProblem problem;

		if (capture_is_outbox(capture, table->topmost) ||
			(OidIsValid(only) && table->table != only &&
			 !list_member_oid(table_ancestors(table->table), only) &&
			 !list_member_oid(table_ancestors(only), table->table)))
			continue;
		if (policy == REPAIR_BY_ACTION)
			own = action == DRIFT_REPAIR ? REPAIR_REQUESTED : REPAIR_ON_REQUEST;
		problem = present_drift(table->table, REASON_CHANGES_LOST,
								psprintf("changes to table %s may have been lost in a gap",
										 qualified_table_name(table->table)),
								"cdc_history() shows the gap.", own);

		/* The gap lies before the position of any cdc_wait() that is waiting already. */
		problem.owed_from = InvalidXLogRecPtr + 1;
		(void) upsert(pipeline, &problem);
	}
}

void
problem_split(const Pipeline *pipeline, const StoredProblem *problem, List *leaves)
{
	StoredProblem copy = *problem;
	ListCell *cell;

	if (catalog_run("DELETE FROM outbox_cdc.problem WHERE " THIS_PROBLEM " RETURNING 1",
					pipeline->id, int_to_text(problem->table), problem->reason,
					problem->detail) == NIL)
		return;
	copy.table_name = NULL;
	foreach (cell, leaves)
	{
		copy.table = lfirst_oid(cell);
		(void) upsert(pipeline, &copy);
	}
}

void
problem_rebase(const Pipeline *pipeline)
{
	catalog_run("UPDATE outbox_cdc.problem SET seen_at_lsn = least(seen_at_lsn, $2::pg_lsn),"
				"                              found_at_lsn = least(found_at_lsn, $2::pg_lsn),"
				"                              owed_from = least(owed_from, $2::pg_lsn)"
				" WHERE pipeline = $1::uuid AND greatest(seen_at_lsn, owed_from) > $2::pg_lsn",
				pipeline->id, lsn_to_text(wal_inserted_end()));
}

/* ---- Reading ---- */

List *
problem_list(const Pipeline *pipeline, Oid table)
{
	List *rows = catalog_run("SELECT * FROM outbox_cdc.problem p WHERE pipeline = $1::uuid"
							 "   AND NOT " PROBLEM_HAS_SUCCESSOR
							 "   AND ($2::oid = 0 OR tbl = $2::oid::regclass) ORDER BY since",
							 pipeline->id, int_to_text(table));
	ListCell *cell;

	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);
		StoredProblem *problem = palloc(sizeof(StoredProblem));

		problem->table = row_get_oid(row, "tbl");
		problem->table_name = row_get_text(row, "table_name");
		problem->reason = row_get_text(row, "reason");
		problem->detail = row_get_text(row, "detail");
		problem->hint = row_get_text(row, "hint");
		problem->since = row_get_timestamp(row, "since");
		problem->found_at = row_get_lsn(row, "found_at_lsn");
		problem->seen_at = row_get_lsn(row, "seen_at_lsn");
		problem->mend = row_get_choice(row, "mend", mend_names, MEND_COMPARISON);
		problem->policy = row_get_choice(row, "repair", policy_names, REPAIR_REQUESTED);
		problem->rows_are_new = row_get_bool(row, "rows_are_new");
		problem->owed_from = row_get_lsn(row, "owed_from");
		problem->owed_since = row_get_timestamp(row, "owed_since");
		problem->last_seen = row_get_timestamp(row, "seen_at");
		problem->obstacle = row_get_text(row, "obstacle");
		lfirst(cell) = problem;
	}
	return rows;
}

/* Any transaction that was open when the drift happened is older than the one that stored it. */
const char *
problem_overlapping_writer(const Pipeline *pipeline, Oid table)
{
	List *tables = list_concat(table_with_descendants(table, NoLock), table_ancestors(table));
	const char *oids = oids_to_text(tables);
	List *rows = catalog_run("SELECT xmin FROM outbox_cdc.problem WHERE " DRIFT_OF_TABLES
							 " ORDER BY age(xmin) LIMIT 1",
							 pipeline->id, oids);

	if (rows != NIL)
		rows =
			catalog_run("WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted)"
						" SELECT coalesce('process ' || x.pid, 'a prepared transaction') AS writer"
						"   FROM locks t JOIN locks x USING (virtualtransaction)"
						"  WHERE t.relation = ANY ($1::oid[]) AND t.mode = 'RowExclusiveLock'"
						"    AND t.database = $2::oid AND x.mode = 'ExclusiveLock'"
						"    AND age(x.transactionid) > age($3::xid) LIMIT 1",
						oids, int_to_text(MyDatabaseId), row_get_text(linitial(rows), "xmin"));
	if (rows == NIL)
		return NULL;
	return psprintf("%s, which may have written to %s before it went stale, has yet to commit",
					row_get_text(linitial(rows), "writer"), qualified_table_name(table));
}

/* ---- Ending ---- */

/* Enters deleted problems in the history, from rows of reason and detail. Returns how many. */
static int
record_ends(const Pipeline *pipeline, HistoryKind kind, List *rows, const char *remark)
{
	ListCell *cell;

	foreach (cell, rows)
		history_add(pipeline, kind, InvalidXLogRecPtr, InvalidXLogRecPtr,
					psprintf("%s: %s%s", row_get_text(lfirst(cell), "reason"),
							 row_get_text(lfirst(cell), "detail"), remark));
	return list_length(rows);
}

/* A parameter for DRIFT_OF_TABLES: the tables with a problem whose rows a job of this one reads. */
static const char *
tables_under(const Pipeline *pipeline, Oid table, JobTask task)
{
	List *rows = catalog_run("SELECT DISTINCT tbl FROM outbox_cdc.problem"
							 "  JOIN pg_inherits ON inhrelid = tbl::oid WHERE pipeline = $1::uuid"
							 "   AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = $2::oid)",
							 pipeline->id, int_to_text(table));
	const Options *options = rows != NIL ? pipeline_options(pipeline) : NULL;
	List *tables = list_make1_oid(table);
	ListCell *cell;

	foreach (cell, rows)
	{
		Oid child = row_get_oid(lfirst(cell), "tbl");

		if ((task == TASK_SEND || options->publish_via_partition_root) &&
			list_member_oid(table_ancestors_under(options, child), table))
			tables = lappend_oid(tables, child);
	}
	return oids_to_text(tables);
}

/* Moves the start of each range up to the beginning of the job. */
static void
advance(const Pipeline *pipeline, const SnapshotJob *job, const char *tables, Mend strength,
		const char *obstacle)
{
	catalog_run("UPDATE outbox_cdc.problem"
				"   SET owed_from = " JOB_BEGAN ", owed_since = clock_timestamp(), obstacle = $5,"
				"       rows_are_new = false"
				" WHERE " DRIFT_OF_TABLES " AND mend IN ('snapshot', $4)"
				"   AND owed_from < " JOB_BEGAN,
				pipeline->id, tables, int_to_text(job->id), mend_names[strength], obstacle);
}

void
problem_note_mended(const Pipeline *pipeline, const SnapshotJob *job, Mend strength)
{
	const char *tables = tables_under(pipeline, job->table, job->task);
	List *rows = catalog_run("DELETE FROM outbox_cdc.problem"
							 " WHERE " DRIFT_OF_TABLES " AND mend IN ('snapshot', $4)"
							 "   AND seen_at_lsn < " JOB_BEGAN " RETURNING reason, detail",
							 pipeline->id, tables, int_to_text(job->id), mend_names[strength]);

	(void) record_ends(pipeline, HISTORY_REPAIR, rows, "");
	advance(pipeline, job, tables, strength, NULL);
}

void
problem_note_unmended(const Pipeline *pipeline, const SnapshotJob *job)
{
	advance(pipeline, job, tables_under(pipeline, job->table, job->task), MEND_COMPARISON,
			"its repair was incomplete");
}

void
problem_note_cancelled(const Pipeline *pipeline, Oid table, JobTask task)
{
	catalog_run("UPDATE outbox_cdc.problem"
				"   SET owed_from = greatest($3::pg_lsn, seen_at_lsn + 1), rows_are_new = false,"
				"       obstacle = 'its repair was cancelled'"
				" WHERE " DRIFT_OF_TABLES,
				pipeline->id, tables_under(pipeline, table, task), lsn_to_text(wal_inserted_end()));
}

void
problem_forget_findings(const Pipeline *pipeline, Oid table)
{
	catalog_run("DELETE FROM outbox_cdc.problem"
				" WHERE pipeline = $1::uuid AND tbl = $2::oid::regclass AND reason IN ($3, $4)",
				pipeline->id, int_to_text(table), reason_code(REASON_TOPIC_DIFFERS),
				reason_code(REASON_REPAIR_INCOMPLETE));
}

void
problem_end_obsolete(const Pipeline *pipeline, const StoredProblem *problem)
{
	(void) record_ends(pipeline, HISTORY_REPAIR,
					   catalog_run("DELETE FROM outbox_cdc.problem WHERE " THIS_PROBLEM
								   " RETURNING reason, detail",
								   pipeline->id, int_to_text(problem->table), problem->reason,
								   problem->detail),
					   "; the table is no longer captured");
}

void
problem_end_succeeded(const Pipeline *pipeline, Oid successor)
{
	(void) record_ends(pipeline, HISTORY_REPAIR,
					   catalog_run("DELETE FROM outbox_cdc.problem p WHERE pipeline = $1::uuid"
								   "   AND (" PROBLEM_HAS_SUCCESSOR
								   "        OR (tbl::oid = $2::oid AND reason = $3))"
								   " RETURNING reason, detail",
								   pipeline->id, int_to_text(successor),
								   reason_code(REASON_TABLE_LEFT_CAPTURE)),
					   "; a table of its name is captured again");
}

int
problem_acknowledge(const Pipeline *pipeline, const char *reason, Oid table)
{
	List *rows = catalog_run("DELETE FROM outbox_cdc.problem"
							 " WHERE pipeline = $1::uuid AND reason = $2"
							 "   AND ($3::oid IN (0, tbl::oid) OR (table_name = $4"
							 "        AND NOT EXISTS (SELECT FROM pg_class WHERE oid = tbl::oid)))"
							 " RETURNING tbl, reason, detail",
							 pipeline->id, reason, int_to_text(table), name_if_any(table));
	ListCell *cell;

	if (reason_from_code(reason) == REASON_TABLE_LEFT_CAPTURE)
		foreach (cell, rows)
			vacated_names_forget(pipeline, row_get_oid(lfirst(cell), "tbl"));
	return record_ends(pipeline, HISTORY_ACKNOWLEDGEMENT, rows, "");
}
