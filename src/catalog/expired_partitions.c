/*
 * expired_partitions.c
 *		Reads and writes outbox_cdc.expired_partition.
 *
 * hooks/partition_ddl.c writes an entry in the transaction of the DDL, so whoever finds the rows
 * gone finds the entry too. compare/expiry.c applies it to the keys of a topic.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "catalog/expired_partitions.h"
#include "catalog/problem.h"
#include "catalog/query.h"
#include "catalog/spool_store.h"
#include "options/name_list.h"

void
expired_partition_store(const Pipeline *pipeline, const ExpiredPartition *partition)
{
	bool exists = get_rel_name(partition->partition) != NULL;

	catalog_run("INSERT INTO outbox_cdc.expired_partition"
				"       (pipeline, tbl, partition, partition_name, condition, columns)"
				" VALUES ($1::uuid, $2::oid, $3::oid, $4, $5, $6::jsonb)",
				pipeline->id, int_to_text(partition->table),
				exists ? int_to_text(partition->partition) : NULL, partition->name,
				partition->condition, partition->columns);
}

void
expired_partitions_store_unknown(const Pipeline *pipeline, Oid table)
{
	catalog_run("INSERT INTO outbox_cdc.expired_partition (pipeline, tbl)"
				" SELECT $1::uuid, partrelid FROM pg_partitioned_table"
				"   JOIN pg_index ON indrelid = partrelid AND indisprimary"
				"  WHERE partrelid = $2::oid AND partstrat <> 'h' AND partdefid = 0",
				pipeline->id, int_to_text(table));
}

static List *
list_of_one_table(const Pipeline *pipeline, Oid table)
{
	List *rows = catalog_run("SELECT * FROM outbox_cdc.expired_partition"
							 " WHERE pipeline = $1::uuid AND tbl = $2::oid::regclass ORDER BY at",
							 pipeline->id, int_to_text(table));
	ListCell *cell;

	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);
		ExpiredPartition *entry = palloc(sizeof(ExpiredPartition));

		entry->table = table;
		entry->partition = row_get_oid(row, "partition");
		entry->name = row_get_text(row, "partition_name");
		entry->condition = row_get_text(row, "condition");
		entry->columns = row_get_text(row, "columns");
		entry->at = row_get_timestamp(row, "at");
		entry->delivered_at = row_get_timestamp(row, "delivered_at");
		lfirst(cell) = entry;
	}
	return rows;
}

List *
expired_partitions_list(const Pipeline *pipeline, Oid table)
{
	List *line = lcons_oid(table, table_ancestors(table));
	List *entries = NIL;
	ListCell *cell;

	foreach (cell, line)
		entries = list_concat(entries, list_of_one_table(pipeline, lfirst_oid(cell)));
	return entries;
}

List *
expired_partitions_tables(const Pipeline *pipeline, List *among)
{
	return rows_get_oids(catalog_run("SELECT DISTINCT tbl::oid FROM outbox_cdc.expired_partition"
									 " WHERE pipeline = $1::uuid"
									 "   AND ($2 = '{}' OR tbl = ANY ($2::oid[]::regclass[]))"
									 "   AND EXISTS (SELECT FROM pg_class WHERE oid = tbl::oid)",
									 pipeline->id, oids_to_text(among)),
						 "tbl");
}

void
expired_partitions_forget(const Pipeline *pipeline, Oid table)
{
	catalog_run("DELETE FROM outbox_cdc.expired_partition"
				" WHERE pipeline = $1::uuid AND tbl = $2::oid::regclass",
				pipeline->id, int_to_text(table));
}

bool
expired_partition_forget_returned(const Pipeline *pipeline, Oid partition)
{
	return catalog_run("DELETE FROM outbox_cdc.expired_partition"
					   " WHERE pipeline = $1::uuid AND tbl = ANY ($2::oid[]::regclass[])"
					   "   AND partition = $3::oid::regclass RETURNING 1",
					   pipeline->id, oids_to_text(table_ancestors(partition)),
					   int_to_text(partition)) != NIL;
}

void
expired_partition_await_delivery(Oid partition)
{
	catalog_run("UPDATE outbox_cdc.expired_partition SET committed_by = NULL, delivered_at = NULL"
				" WHERE partition = $1::oid::regclass",
				int_to_text(partition));
}

void
expired_partitions_apply_option(const Pipeline *pipeline, const Capture *capture)
{
	List *tables = expired_partitions_tables(pipeline, NIL);
	ListCell *cell;

	foreach (cell, tables)
	{
		Oid table = lfirst_oid(cell);

		if (!capture_table_options(capture, table)->tombstones_on_partition_drop)
			continue;
		expired_partitions_forget(pipeline, table);
		problem_store_drift(pipeline, table,
							psprintf("the topic of table %s has the rows of former partitions",
									 qualified_table_name(table)),
							"With " PARTITION_DROP_OPTION " their keys are deleted.");
	}
}

/*
 * An entry that is visible here has committed, so the last change to its rows lies before the
 * present end of the WAL. That position is stored first. Until delivery has passed it, a crash can
 * have those changes sent again, with new timestamps. A position that lies ahead is from another
 * cluster.
 */
void
expired_partitions_note_deliveries(void)
{
	catalog_run("UPDATE outbox_cdc.expired_partition e"
				"   SET committed_by = least(e.committed_by, pg_current_wal_insert_lsn()),"
				"       delivered_at = CASE WHEN due.is_passed THEN clock_timestamp() END"
				"  FROM (SELECT w.ctid, " SQL_DELIVERED_LSN " >= w.committed_by AS is_passed"
				"          FROM outbox_cdc.expired_partition w"
				"          JOIN outbox_cdc.pipeline p ON p.id = w.pipeline"
				"          JOIN pg_replication_slots s USING (slot_name)"
				"         WHERE w.delivered_at IS NULL"
				"           AND (w.committed_by > " SQL_DELIVERED_LSN
				"                AND w.committed_by <= pg_current_wal_insert_lsn()) IS NOT TRUE"
				"           FOR UPDATE OF w SKIP LOCKED) AS due"
				" WHERE e.ctid = due.ctid");
}

void
expired_partitions_forget_leftovers(void)
{
	catalog_run("DELETE FROM outbox_cdc.expired_partition"
				" WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = tbl::oid)");
	catalog_run(
		"UPDATE outbox_cdc.expired_partition SET partition = NULL"
		" WHERE ctid IN (SELECT e.ctid FROM outbox_cdc.expired_partition e"
		"                 WHERE partition IS NOT NULL"
		"                   AND NOT EXISTS (SELECT FROM pg_class WHERE oid = partition::oid)"
		"                   FOR UPDATE OF e SKIP LOCKED)");
}
