/*
 * spool_changes.c
 *		Reads and writes outbox_cdc.newly_hidden and outbox_cdc.spool_omission.
 *
 * Users' calls add the rows and workers only delete them, so neither waits for the other. The rows
 * name tables by OID alone, and stay when a table is dropped, as its records do.
 */
#include "postgres.h"

#include "catalog/query.h"
#include "catalog/spool_changes.h"
#include "catalog/spool_store.h"
#include "common/event_id.h"

/* A condition on the rows of newly_hidden that apply to the records of table $2 in pipeline $1. */
#define ABOUT_TABLE                                                                                \
	"pipeline = $1::uuid AND tbl IN ($2::oid, 0)"                                                  \
	" AND (tbl <> 0 OR NOT EXISTS (SELECT FROM pg_class WHERE oid = $2::oid))"

void
newly_hidden_store(const char *pipeline_name, NewlyHidden hidden)
{
	catalog_run("INSERT INTO outbox_cdc.newly_hidden"
				" SELECT id, revision, unnest(" SQL_TABLE_WITH_ANCESTORS(
					"$2") "),"
						  " $2::oid, $3, $4, $5::pg_lsn FROM outbox_cdc.pipeline WHERE name = $1",
				pipeline_name, int_to_text(hidden.table), hidden.column, hidden.before,
				lsn_to_text(hidden.dropped_at));
}

List *
newly_hidden_since(const Pipeline *pipeline, Oid table, int64 revision)
{
	List *rows =
		catalog_run("SELECT DISTINCT ON (source, column_name, is_filter, dropped_at) *"
					"  FROM outbox_cdc.newly_hidden,"
					" LATERAL (SELECT column_name IS NULL AND before IS NOT NULL) f (is_filter)"
					" WHERE " ABOUT_TABLE " AND revision > $3::bigint"
					" ORDER BY source, column_name, is_filter, dropped_at, revision",
					pipeline->id, int_to_text(table), int_to_text(revision));
	ListCell *cell;

	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);
		NewlyHidden *hidden = palloc(sizeof(NewlyHidden));

		*hidden = (NewlyHidden){row_get_oid(row, "source"), row_get_text(row, "column_name"),
								row_get_text(row, "before"), row_get_lsn(row, "dropped_at")};
		lfirst(cell) = hidden;
	}
	return rows;
}

List *
newly_hidden_names(const Pipeline *pipeline)
{
	List *rows =
		catalog_run("SELECT DISTINCT concat_ws('.', source::regclass, column_name) AS name"
					"  FROM outbox_cdc.newly_hidden"
					" WHERE pipeline = $1::uuid AND revision = $2::bigint AND source <> 0"
					"   AND (dropped_at IS NULL OR dropped_at >"
					"        (SELECT start_lsn FROM outbox_cdc.spool WHERE pipeline = $1::uuid))"
					" ORDER BY 1",
					pipeline->id, int_to_text(pipeline->revision));

	return rows_get_texts(rows, "name");
}

void
spool_omission_store(const Pipeline *pipeline, Oid table, bool only_outdated)
{
	catalog_run("INSERT INTO outbox_cdc.spool_omission"
				" SELECT $1::uuid, coalesce(max(revision), $3::bigint), $2::oid"
				"   FROM outbox_cdc.newly_hidden WHERE " ABOUT_TABLE " AND $4::boolean",
				pipeline->id, int_to_text(table), int_to_text(pipeline->revision),
				bool_to_text(only_outdated));
}

bool
spool_omission_covers(const Pipeline *pipeline, Oid table, int64 revision)
{
	return catalog_run("SELECT FROM outbox_cdc.spool_omission"
					   " WHERE pipeline = $1::uuid AND tbl = $2::oid AND revision > $3::bigint",
					   pipeline->id, int_to_text(table), int_to_text(revision)) != NIL;
}

/* Whether what the pipeline has stopped at is, or may be, in the spool. */
static bool
is_spooled(const Pipeline *pipeline, const Failure *failure)
{
	Reason reason = reason_from_code(failure->reason);
	const Spool *spool;
	XLogRecPtr commit_lsn;

	if (reason == REASON_SPOOL_OUTDATED)
		return true;
	if ((reason != REASON_EVENT_BLOCKED && reason != REASON_SCHEMA_REJECTED) ||
		(spool = spool_find(pipeline)) == NULL)
		return false;
	if (failure->event_id == NULL)
		return true;
	commit_lsn = event_id_position(failure->event_id).commit_lsn;
	return !XLogRecPtrIsInvalid(commit_lsn) && commit_lsn < spool->end_lsn;
}

bool
spool_omission_resolves(const Pipeline *pipeline, const Failure *failure)
{
	return failure->table != NULL && is_spooled(pipeline, failure);
}

const char *
spool_failure_hint(const Pipeline *pipeline, const Failure *failure)
{
	/* A blocked event that has no topic is not encoded, so new options do reach it. */
	bool is_encoded =
		failure->topic != NULL || reason_from_code(failure->reason) == REASON_SCHEMA_REJECTED;

	if (!is_encoded || !is_spooled(pipeline, failure))
		return failure->hint;
	return psprintf("%s The spool's records are encoded already, so another topic, key or form "
					"applies only to later events.%s",
					failure->hint,
					failure->table == NULL
						? ""
						: psprintf(" After such a change, give up the table's spooled records when "
								   "the pipeline stops again: SELECT cdc_resolve('%s', "
								   "'accept_gap').",
								   pipeline->name));
}

bool
spool_changes_exist(const Pipeline *pipeline, int64 revision)
{
	return catalog_run("SELECT FROM outbox_cdc.newly_hidden"
					   " WHERE pipeline = $1::uuid AND revision > $2::bigint"
					   " UNION ALL "
					   "SELECT FROM outbox_cdc.spool_omission"
					   " WHERE pipeline = $1::uuid AND revision > $2::bigint LIMIT 1",
					   pipeline->id, int_to_text(revision)) != NIL;
}

void
spool_changes_forget(const Pipeline *pipeline)
{
	catalog_run("WITH hidden AS (DELETE FROM outbox_cdc.newly_hidden"
				"                 WHERE pipeline = $1::uuid AND revision <= $2::bigint)"
				" DELETE FROM outbox_cdc.spool_omission"
				"  WHERE pipeline = $1::uuid AND revision <= $2::bigint",
				pipeline->id, int_to_text(pipeline->revision));
}
