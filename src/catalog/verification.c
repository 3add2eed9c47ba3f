/*
 * verification.c
 *		Draws the conclusions from a completed job, and keeps the counts of each table's latest
 *		comparison in outbox_cdc.verification.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "catalog/problem.h"
#include "catalog/query.h"
#include "catalog/snapshot_queue.h"
#include "catalog/verification.h"

static void
store_counts(const Pipeline *pipeline, Oid table, const Verification *found)
{
	catalog_run("INSERT INTO outbox_cdc.verification"
				"       (pipeline, tbl, missing, different, extra, kept_keys, foreign_keys,"
				"        lacks_old_records)"
				" VALUES ($1::uuid, $2::oid, $3::bigint, $4::bigint, $5::bigint, $6::bigint,"
				"         $7::bigint, $8::boolean)"
				" ON CONFLICT (pipeline, tbl) DO UPDATE"
				"   SET (verified_at, missing, different, extra, kept_keys, foreign_keys,"
				"        lacks_old_records) ="
				"       (clock_timestamp(), $3::bigint, $4::bigint, $5::bigint, $6::bigint,"
				"        $7::bigint, $8::boolean)",
				pipeline->id, int_to_text(table), int_to_text(found->missing),
				int_to_text(found->different), int_to_text(found->extra), int_to_text(found->kept),
				int_to_text(found->foreign), bool_to_text(found->lacks_old_records));
}

/* Whether some difference is neither the doing of retention nor what the options ask for. */
static bool
has_unexpected_differences(const Pipeline *pipeline, Oid table, const Verification *found)
{
	const Capture *capture = capture_for_table(pipeline, table);
	const TableSelection *selection = capture_require_selection(capture);
	Oid topmost = publication_topmost(selection, table);
	int operations = capture_operations(capture, selection, topmost);

	return found->extra > 0 || (found->different > 0 && (operations & OPERATION_UPDATE)) ||
		   (found->missing > 0 && !found->lacks_old_records && (operations & OPERATION_INSERT) &&
			snapshot_queue_is_wanted(capture, topmost));
}

static void
store_differences(const Pipeline *pipeline, Oid table, const Verification *found)
{
	problem_forget_findings(pipeline, table);
	if (has_unexpected_differences(pipeline, table, found))
		problem_store_finding(
			pipeline, table, REASON_TOPIC_DIFFERS,
			psprintf("the topic of table %s differs from it", qualified_table_name(table)),
			"cdc_tables() counts the missing, different and extra rows.");
}

void
verification_store(const Pipeline *pipeline, const SnapshotJob *job, const Verification *found)
{
	bool is_equal = found->missing == 0 && found->different == 0 && found->extra == 0;

	if (job->condition != NULL || get_rel_name(job->table) == NULL)
		return;
	if (found->is_compared)
		store_counts(pipeline, job->table, found);

	if (found->unmended != NULL)
	{
		/* A comparison that only counts was no attempt at a repair, and must not use one up. */
		if (job->task != TASK_COMPARE)
			problem_note_unmended(pipeline, job);
		problem_forget_findings(pipeline, job->table);
		problem_store_finding(pipeline, job->table, REASON_REPAIR_INCOMPLETE, found->unmended,
							  found->hint ? found->hint : "");
	}
	else if (job->task == TASK_SEND)
		problem_note_mended(pipeline, job, MEND_SNAPSHOT);
	else if (job->task == TASK_MEND || (found->is_compared && is_equal))
	{
		problem_note_mended(pipeline, job, MEND_COMPARISON);
		problem_forget_findings(pipeline, job->table);
	}
	else if (found->is_compared)
		store_differences(pipeline, job->table, found);
}

List *
verification_list(const Pipeline *pipeline)
{
	List *rows =
		catalog_run("SELECT * FROM outbox_cdc.verification WHERE pipeline = $1::uuid ORDER BY tbl",
					pipeline->id);
	ListCell *cell;

	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);
		StoredVerification *stored = palloc0(sizeof(StoredVerification));

		stored->table = row_get_oid(row, "tbl");
		stored->at = row_get_timestamp(row, "verified_at");
		stored->found.is_compared = true;
		stored->found.missing = row_get_int(row, "missing");
		stored->found.different = row_get_int(row, "different");
		stored->found.extra = row_get_int(row, "extra");
		stored->found.kept = row_get_int(row, "kept_keys");
		stored->found.foreign = row_get_int(row, "foreign_keys");
		stored->found.lacks_old_records = row_get_bool(row, "lacks_old_records");
		lfirst(cell) = stored;
	}
	return rows;
}

void
verification_forget_leftovers(void)
{
	catalog_run("DELETE FROM outbox_cdc.verification"
				" WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = tbl)");
}
