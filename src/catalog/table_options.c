/*
 * table_options.c
 *		Reads and writes outbox_cdc.table_options and outbox_cdc.former_options.
 *
 * A row outlives the capture of its table, because changes that are not delivered yet still need
 * their options, the masks above all.
 */
#include "postgres.h"

#include "catalog/query.h"
#include "catalog/table_options.h"
#include "common/oid_list.h"
#include "shmem/shared.h"

#define SELECT_ROWS "SELECT * FROM outbox_cdc.table_options WHERE "

/* Most rows have no options, and this spares a search of them from making a text of each. */
#define OPTIONS_AS_TEXT "nullif(options, '{}')::text"

/* Replaces each CatalogRow in the list by its TableOptions. */
static List *
entries_from_rows(List *rows)
{
	ListCell *cell;

	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);
		TableOptions *entry = palloc0(sizeof(TableOptions));

		entry->pipeline_id = row_get_text(row, "pipeline");
		entry->table = row_get_oid(row, "tbl");
		entry->is_outbox = row_get_bool(row, "is_outbox");
		entry->settings = row_get_jsonb(row, "options");
		entry->captured_from = row_get_xid8(row, "captured_from");
		entry->removed_at = row_get_lsn(row, "removed_at");
		entry->is_leftover = !XLogRecPtrIsInvalid(entry->removed_at) ||
							 !XLogRecPtrIsInvalid(row_get_lsn(row, "forget_after"));
		lfirst(cell) = entry;
	}
	return rows;
}

/* The LIMIT forces a look-up for each table. Without statistics, all rows would be read. */
List *
table_options_list(const Pipeline *pipeline, List *tables)
{
	if (tables == NIL)
		return entries_from_rows(catalog_run(SELECT_ROWS "pipeline = $1::uuid", pipeline->id));
	tables = sorted_oids(tables);
	list_deduplicate_oid(tables);
	return entries_from_rows(catalog_run("SELECT o.* FROM unnest($2::oid[]) wanted,"
										 " LATERAL (" SELECT_ROWS
										 "pipeline = $1::uuid AND tbl::oid = wanted LIMIT 1) o",
										 pipeline->id, oids_to_text(tables)));
}

TableOptions *
table_options_find(const Pipeline *pipeline, Oid table)
{
	List *entries = table_options_list(pipeline, list_make1_oid(table));

	return entries ? linitial(entries) : NULL;
}

List *
table_options_of_outbox(Oid table)
{
	return entries_from_rows(
		catalog_run(SELECT_ROWS "tbl = $1::oid::regclass AND is_outbox AND removed_at IS NULL",
					int_to_text(table)));
}

List *
table_options_outboxes(void)
{
	return rows_get_oids(
		catalog_run("SELECT DISTINCT tbl::oid FROM outbox_cdc.table_options WHERE is_outbox"),
		"tbl");
}

List *
table_options_swept_outboxes(void)
{
	return rows_get_oids(catalog_run(SELECT_SWEPT_OUTBOXES), "tbl");
}

bool
table_options_may_filter_columns(const Pipeline *pipeline)
{
	return catalog_run(SELECT_ROWS "pipeline = $1::uuid AND " OPTIONS_AS_TEXT
								   " LIKE '%\"column.%' LIMIT 1",
					   pipeline->id) != NIL;
}

List *
table_options_with_own_topics(const Pipeline *pipeline)
{
	return rows_get_oids(catalog_run("SELECT tbl FROM outbox_cdc.table_options"
									 " WHERE pipeline = $1::uuid AND " OPTIONS_AS_TEXT
									 " LIKE ANY (ARRAY['%\"topic%', '%\"key.%']) ORDER BY tbl",
									 pipeline->id),
						 "tbl");
}

bool
table_options_any_has(const Pipeline *pipeline, const char *option)
{
	return catalog_run("SELECT FROM outbox_cdc.table_options"
					   " WHERE pipeline = $1::uuid AND options ? $2 LIMIT 1",
					   pipeline->id, option) != NIL;
}

/* An outbox that is added again after its removal has had a break in its capture. */
void
table_options_store(const Pipeline *pipeline, Oid table, bool as_outbox, Jsonb *stored,
					Jsonb *changes)
{
	catalog_run(
		"INSERT INTO outbox_cdc.table_options AS o (pipeline, tbl, is_outbox, options)"
		" VALUES ($1::uuid, $2::oid, $3::boolean, jsonb_strip_nulls($4::jsonb || $5::jsonb))"
		" ON CONFLICT (pipeline, tbl) DO UPDATE"
		"   SET is_outbox = excluded.is_outbox, options = excluded.options,"
		"       removed_at = NULL, forget_after = NULL,"
		"       captured_from = CASE WHEN o.removed_at IS NULL THEN o.captured_from END",
		pipeline->id, int_to_text(table), bool_to_text(as_outbox),
		stored ? jsonb_to_text(stored) : "{}", jsonb_to_text(changes));
}

void
table_options_set(const Pipeline *pipeline, Oid table, const char *option, const char *value)
{
	catalog_run(
		"INSERT INTO outbox_cdc.table_options AS o (pipeline, tbl, is_outbox, options)"
		" VALUES ($1::uuid, $2::oid, false, jsonb_build_object($3, $4))"
		" ON CONFLICT (pipeline, tbl) DO UPDATE SET options = o.options || excluded.options",
		pipeline->id, int_to_text(table), option, value);
}

void
table_options_store_former(const Pipeline *pipeline, Oid table, bool is_outbox, Jsonb *settings)
{
	catalog_run("INSERT INTO outbox_cdc.former_options (pipeline, tbl, is_outbox, options)"
				" VALUES ($1::uuid, $2::oid, $3::boolean, $4::jsonb) ON CONFLICT DO NOTHING",
				pipeline->id, int_to_text(table), bool_to_text(is_outbox), jsonb_to_text(settings));
}

void
table_options_store_chosen(const Pipeline *pipeline, Oid table)
{
	catalog_run(
		"INSERT INTO outbox_cdc.former_options (pipeline, tbl, is_outbox, options, was_chosen)"
		" VALUES ($1::uuid, $2::oid, false, '{}', true) ON CONFLICT DO NOTHING",
		pipeline->id, int_to_text(table));
}

List *
table_options_list_former(const Pipeline *pipeline)
{
	List *rows =
		catalog_run("SELECT * FROM outbox_cdc.former_options WHERE pipeline = $1::uuid ORDER BY at",
					pipeline->id);
	ListCell *cell;

	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);
		TableOptions *entry = palloc0(sizeof(TableOptions));

		entry->pipeline_id = pipeline->id;
		entry->table = row_get_oid(row, "tbl");
		entry->is_outbox = row_get_bool(row, "is_outbox");
		entry->settings = row_get_jsonb(row, "options");
		entry->until_xid = (TransactionId) row_get_xid8(row, "until_xid");
		entry->was_chosen = row_get_bool(row, "was_chosen");
		lfirst(cell) = entry;
	}
	return rows;
}

void
table_options_store_removal(const Pipeline *pipeline, Oid table, XLogRecPtr lsn)
{
	catalog_run(
		"INSERT INTO outbox_cdc.table_options (pipeline, tbl, is_outbox, options, removed_at)"
		" VALUES ($1::uuid, $2::oid, false, '{}', $3::pg_lsn)"
		" ON CONFLICT (pipeline, tbl) DO UPDATE SET removed_at = excluded.removed_at",
		pipeline->id, int_to_text(table), lsn_to_text(lsn));
}

bool
table_options_reset(const Pipeline *pipeline, const char *option)
{
	return catalog_run("UPDATE outbox_cdc.table_options SET options = options - $2"
					   " WHERE pipeline = $1::uuid AND options ? $2 RETURNING 1",
					   pipeline->id, option) != NIL;
}

/*
 * The transaction that adds an outbox cannot know which xids will follow its own commit, so a
 * background worker fills that in afterwards.
 */
void
table_options_start_capture(void)
{
	List *added = entries_from_rows(
		catalog_run(SELECT_ROWS "is_outbox AND captured_from IS NULL FOR UPDATE SKIP LOCKED"));
	ListCell *cell;

	foreach (cell, added)
	{
		const TableOptions *entry = lfirst(cell);

		catalog_run("UPDATE outbox_cdc.table_options SET captured_from = $3::xid8"
					" WHERE pipeline = $1::uuid AND tbl = $2::oid::regclass",
					entry->pipeline_id, int_to_text(entry->table),
					xid_to_text(shared_xid_after_change(entry->pipeline_id)));
	}
}

void
table_options_restart_capture(const Pipeline *pipeline, Oid table)
{
	catalog_run("UPDATE outbox_cdc.table_options SET captured_from = NULL"
				" WHERE pipeline = $1::uuid AND tbl = $2::oid::regclass",
				pipeline->id, int_to_text(table));
}

void
table_options_break_capture(const Pipeline *pipeline, Oid table)
{
	catalog_run("UPDATE outbox_cdc.table_options SET captured_from = $2::xid8"
				" WHERE pipeline = $1::uuid AND is_outbox AND $3::oid IN (0, tbl::oid)",
				pipeline->id, xid_to_text(ReadNextFullTransactionId()), int_to_text(table));
}

/*
 * A removal or a DROP that is visible here has committed, so all changes that need the row lie
 * before the present end of the WAL. That position is stored first, and the row goes on a later
 * call, when the slot has passed it.
 */
void
table_options_forget_leftovers(void)
{
	catalog_run("UPDATE outbox_cdc.table_options o SET forget_after = pg_current_wal_insert_lsn()"
				" WHERE forget_after IS NULL"
				"   AND (removed_at IS NOT NULL"
				"        OR NOT EXISTS (SELECT FROM pg_class WHERE oid = o.tbl::oid))");
	catalog_run("DELETE FROM outbox_cdc.table_options o"
				" USING outbox_cdc.pipeline p JOIN pg_replication_slots s USING (slot_name)"
				" WHERE o.pipeline = p.id AND s.confirmed_flush_lsn >= o.forget_after");
	catalog_run("UPDATE outbox_cdc.former_options SET forget_after = pg_current_wal_insert_lsn()"
				" WHERE (forget_after <= pg_current_wal_insert_lsn()) IS NOT TRUE");
	catalog_run("DELETE FROM outbox_cdc.former_options o"
				" USING outbox_cdc.pipeline p JOIN pg_replication_slots s USING (slot_name)"
				" WHERE o.pipeline = p.id AND s.confirmed_flush_lsn >= o.forget_after");
}
