/*
 * outbox_rows.c
 *		Lists and deletes the rows of an outbox table.
 *
 * A row is never delivered if it was written before its table was captured, in a gap, or into a
 * partition that was attached later. Its xmin tells: it must be younger than each of those moments.
 * Rows go by ctid and xmin, so the table needs no key. The SQL runs as the table's owner, because
 *it fires that owner's triggers and policies.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/partition.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "config/capture.h"
#include "config/catalog.h"
#include "config/retention_rule.h"
#include "control/outbox_rows.h"

#define ROWS_PER_BATCH 1000
#define ROWS_PER_ROUND 100000

/* Beyond this, age() cannot compare with an xid, and every row that it can compare is younger. */
#define COMPARABLE_AGE 2000000000

/* For each table that holds rows, the age of the last change to what captures it. */
#define CAPTURE_AGES                                                                               \
	"SELECT leaf, min(age(xmin)) FILTER (WHERE age(xmin) >= 0) AS age"                             \
	"  FROM (SELECT relid FROM pg_partition_tree($1::oid) WHERE isleaf"                            \
	"        UNION SELECT $1::oid::regclass) tree (leaf),"                                         \
	"       LATERAL (SELECT $1::oid UNION SELECT relid FROM pg_partition_ancestors(leaf)) line "   \
	"(relid),"                                                                                     \
	"       LATERAL (SELECT xmin FROM pg_inherits WHERE inhrelid = relid"                          \
	"                UNION ALL SELECT xmin FROM pg_publication WHERE oid = ANY ($2::oid[])"        \
	"                UNION ALL SELECT xmin FROM pg_publication_rel"                                \
	"                           WHERE prrelid = relid AND prpubid = ANY ($2::oid[])"               \
	"                UNION ALL SELECT n.xmin FROM pg_publication_namespace n, pg_class c"          \
	"                           WHERE c.oid = relid AND pnnspid = relnamespace"                    \
	"                             AND pnpubid = ANY ($2::oid[])) change"                           \
	" GROUP BY leaf"

typedef struct Terms
{
	OutboxRows rows;
	StringInfoData publications; /* OIDs, for an array */
	StringInfoData old_enough;	 /* conditions on row t, each after an AND */
} Terms;

/* Returns false if the pipeline is not in a position to vouch for any row. */
static bool
add_pipeline(Terms *terms, const Pipeline *pipeline, Oid table, const char *captured_from)
{
	const Capture *capture = capture_for_pipeline(pipeline);
	const Options *options = capture_table_options(capture, table);
	const TableSelection *selection = publication_lookup(pipeline->publication_name);
	List *ancestors = get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL;
	const char *column = retention_age_column(table, options);

	if (captured_from == NULL || selection == NULL ||
		publication_coverage(selection, table, ancestors).topmost != table ||
		!(capture_operations(capture, selection, table) & OPERATION_INSERT))
		return false;

	terms->rows.pipeline_ids = lappend(terms->rows.pipeline_ids, pstrdup(pipeline->id));
	terms->rows.retention = Max(terms->rows.retention, options->outbox.retention);
	terms->rows.captured_from = Max(terms->rows.captured_from, strtou64(captured_from, NULL, 10));
	appendStringInfo(&terms->publications, "%s%u", terms->publications.len > 0 ? "," : "",
					 selection->publication);
	if (column != NULL)
		appendStringInfo(&terms->old_enough,
						 " AND t.%s < now() - interval '" INT64_FORMAT " microseconds'",
						 quote_identifier(column), options->outbox.retention);
	return true;
}

/* Locks the table. Returns false if none of its rows may be deleted now. */
static bool
read_terms(Oid table, Terms *terms)
{
	List *pipelines = pipeline_list();
	List *uses;
	ListCell *cell;

	*terms = (Terms){.rows.retention = NO_DURATION};
	initStringInfo(&terms->publications);
	initStringInfo(&terms->old_enough);
	LockRelationOid(table, AccessShareLock);
	if (get_rel_name(table) == NULL)
		return false;

	uses = catalog_run(
		"SELECT pipeline, captured_from FROM outbox_cdc.table_options"
		" WHERE tbl = $1::oid::regclass AND is_outbox AND removed_at IS NULL ORDER BY 1",
		psprintf("%u", table));
	foreach (cell, uses)
	{
		char **use = lfirst(cell);
		const Pipeline *pipeline = pipeline_with_id(pipelines, use[0]);

		if (pipeline == NULL || !add_pipeline(terms, pipeline, table, use[1]))
			return false;
	}
	return terms->rows.retention != NO_DURATION;
}

OutboxRows
outbox_rows_list(Oid table)
{
	uint64 next_xid = U64FromFullTransactionId(ReadNextFullTransactionId());
	const char *oldest_xid = NULL;
	Terms terms;
	int64 count = 0;
	ListCell *cell;

	if (!read_terms(table, &terms))
		return (OutboxRows){.retention = NO_DURATION};
	if (next_xid < terms.rows.captured_from + COMPARABLE_AGE)
		oldest_xid = psprintf("%u", (TransactionId) terms.rows.captured_from);

	terms.rows.batches = catalog_run_as_owner(
		table,
		psprintf("WITH capture AS MATERIALIZED (" CAPTURE_AGES "),"
				 " due AS (SELECT t.tableoid AS leaf, t.ctid AS place, t.xmin AS writer"
				 "           FROM %s t JOIN capture ON capture.leaf::oid = t.tableoid"
				 "          WHERE age(t.xmin) BETWEEN 0 AND coalesce(age($3::xid), %d)"
				 "            AND age(t.xmin) < coalesce(capture.age, %d) %s LIMIT %d)"
				 " SELECT leaf, array_agg(place), array_agg(writer), count(*)"
				 "   FROM (SELECT *, (row_number() OVER () - 1) / %d AS batch FROM due) numbered"
				 "  GROUP BY batch, leaf ORDER BY batch DESC",
				 qualified_table_name(table), COMPARABLE_AGE, COMPARABLE_AGE, terms.old_enough.data,
				 ROWS_PER_ROUND, ROWS_PER_BATCH),
		psprintf("%u", table), psprintf("{%s}", terms.publications.data), oldest_xid);

	foreach (cell, terms.rows.batches)
		count += pg_strtoint64(((char **) lfirst(cell))[3]);
	terms.rows.more = count == ROWS_PER_ROUND;
	return terms.rows;
}

bool
outbox_rows_delete(Oid table, const OutboxRows *rows, char **batch)
{
	Oid leaf = atooid(batch[0]);
	Terms terms;

	/* A gap since the listing has moved captured_from. */
	if (!read_terms(table, &terms) || terms.rows.captured_from != rows->captured_from ||
		list_length(terms.rows.pipeline_ids) != list_length(rows->pipeline_ids))
		return false;

	LockRelationOid(leaf, RowExclusiveLock);
	if (leaf != table &&
		(!get_rel_relispartition(leaf) || !list_member_oid(get_partition_ancestors(leaf), table)))
		return false;

	/* The commit is not the owner's, so PostgreSQL would refuse to put a trigger off until then. */
	catalog_run("SET CONSTRAINTS ALL IMMEDIATE");
	catalog_run_as_owner(leaf,
						 psprintf("DELETE FROM ONLY %s t"
								  " USING unnest($1::tid[], $2::xid[]) listed (place, writer)"
								  " WHERE t.ctid = ANY ($1::tid[]) AND t.ctid = listed.place"
								  "   AND t.xmin = listed.writer %s",
								  qualified_table_name(leaf), terms.old_enough.data),
						 batch[1], batch[2]);
	return true;
}
