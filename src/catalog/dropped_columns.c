/*
 * dropped_columns.c
 *		Reads and writes outbox_cdc.dropped_column.
 *
 * Dropping a column costs no repair, so its values stay in the topic. If a new column gets
 * its name, they would pass for that one's. PostgreSQL does not keep the name, so it is kept here.
 */
#include "postgres.h"

#include "catalog/dropped_columns.h"
#include "catalog/query.h"

void
dropped_column_store(Oid table, const char *name)
{
	catalog_run("INSERT INTO outbox_cdc.dropped_column (tbl, name) VALUES ($1::oid, $2)",
				int_to_text(table), name);
}

List *
dropped_columns_of(Oid table)
{
	List *rows =
		catalog_run("SELECT name, lsn FROM outbox_cdc.dropped_column WHERE tbl = $1::oid::regclass",
					int_to_text(table));
	ListCell *cell;

	foreach (cell, rows)
	{
		DroppedColumn *column = palloc(sizeof(DroppedColumn));

		column->name = row_get_text(lfirst(cell), "name");
		column->lsn = row_get_lsn(lfirst(cell), "lsn");
		lfirst(cell) = column;
	}
	return rows;
}

bool
dropped_column_take(Oid table, const char *name)
{
	return catalog_run("DELETE FROM outbox_cdc.dropped_column"
					   " WHERE tbl = $1::oid::regclass AND name = $2 RETURNING 1",
					   int_to_text(table), name) != NIL;
}

void
dropped_columns_forget_leftovers(void)
{
	catalog_run("DELETE FROM outbox_cdc.dropped_column"
				" WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = tbl::oid)");
}
