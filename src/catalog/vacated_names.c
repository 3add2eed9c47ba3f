/*
 * vacated_names.c
 *		Reads and writes outbox_cdc.vacated_name. hooks/successor_ddl.c has the rules.
 *
 * No index is unique, as it would make one transaction of the application wait for another. The
 * system catalog already keeps two of them from giving up or taking a name at once.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/lsyscache.h"

#include "catalog/query.h"
#include "catalog/vacated_names.h"

/* Conditions on the open names of pipeline $1: the one in $2 and $3, and those of table $2. */
#define THIS_NAME                                                                                  \
	"pipeline = $1::uuid AND NOT is_taken AND schema_name = $2::name AND table_name = $3::name"
#define OF_PREDECESSOR "pipeline = $1::uuid AND NOT is_taken AND predecessor = $2::oid::regclass"

void
vacated_name_forget(const Pipeline *pipeline, const VacatedName *name)
{
	catalog_run("DELETE FROM outbox_cdc.vacated_name WHERE " THIS_NAME, pipeline->id,
				name->schema_name, name->table_name);
}

void
vacated_name_store(const Pipeline *pipeline, const VacatedName *name)
{
	vacated_name_forget(pipeline, name);
	catalog_run(
		"INSERT INTO outbox_cdc.vacated_name"
		"       (pipeline, predecessor, schema_name, table_name, is_outbox, options, filter,"
		"        was_listed, owner)"
		" SELECT $1::uuid, $2::oid, $3, $4, $5::boolean, $6::jsonb, $7, $8::boolean, $9"
		"  WHERE NOT EXISTS (SELECT FROM outbox_cdc.vacated_name"
		"                     WHERE " OF_PREDECESSOR
		"                       AND vacated_by = pg_current_xact_id())",
		pipeline->id, int_to_text(name->predecessor), name->schema_name, name->table_name,
		bool_to_text(name->is_outbox), jsonb_to_text(name->settings), name->filter,
		bool_to_text(name->was_listed), name->owner);
}

List *
vacated_names_in_use(const Pipeline *pipeline, List *tables)
{
	List *rows =
		catalog_run("SELECT n.*, vacated_by = pg_current_xact_id_if_assigned() AS is_ours"
					"  FROM outbox_cdc.vacated_name n"
					"  JOIN pg_namespace s ON nspname = schema_name"
					"  JOIN pg_class c ON relnamespace = s.oid AND relname = table_name"
					" WHERE pipeline = $1::uuid AND NOT is_taken AND c.oid = ANY ($2::oid[])"
					" ORDER BY at",
					pipeline->id, oids_to_text(tables));
	ListCell *cell;

	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);
		VacatedName *name = palloc(sizeof(VacatedName));

		name->schema_name = row_get_text(row, "schema_name");
		name->table_name = row_get_text(row, "table_name");
		name->predecessor = row_get_oid(row, "predecessor");
		name->owner = row_get_text(row, "owner");
		name->is_outbox = row_get_bool(row, "is_outbox");
		name->settings = row_get_jsonb(row, "options");
		name->was_listed = row_get_bool(row, "was_listed");
		name->filter = row_get_text(row, "filter");
		name->follows_predecessor = row_get_bool(row, "follows_predecessor");
		name->is_of_this_transaction = row_get_bool(row, "is_ours");
		lfirst(cell) = name;
	}
	return rows;
}

Oid
vacated_name_holder(const VacatedName *name)
{
	return get_relname_relid(name->table_name, get_namespace_oid(name->schema_name, true));
}

void
vacated_names_fix_options(const Pipeline *pipeline, Oid table, bool is_outbox, Jsonb *settings)
{
	catalog_run("UPDATE outbox_cdc.vacated_name"
				"   SET is_outbox = $3::boolean, options = $4::jsonb, follows_predecessor = false"
				" WHERE " OF_PREDECESSOR " AND follows_predecessor",
				pipeline->id, int_to_text(table), bool_to_text(is_outbox), jsonb_to_text(settings));
}

/*
 * A table that was moved out of the way and then dropped has also vacated a name such as t_old.
 * That would not be remembered had the successor come before the drop, so it is not now either.
 *
 * The names that a replaced table had earlier pass to its successor, or nothing could end them.
 */
void
vacated_name_close(const Pipeline *pipeline, const VacatedName *name)
{
	catalog_run("UPDATE outbox_cdc.vacated_name SET predecessor = $4::oid WHERE ctid IN ("
				" SELECT n.ctid FROM outbox_cdc.vacated_name n,"
				"        (SELECT * FROM outbox_cdc.vacated_name WHERE " THIS_NAME ") taken"
				"  WHERE n.pipeline = $1::uuid AND NOT n.is_taken"
				"    AND n.predecessor = taken.predecessor AND n.at < taken.at"
				"    AND (taken.vacated_by = pg_current_xact_id()"
				"         OR NOT EXISTS (SELECT FROM pg_class WHERE oid = n.predecessor::oid))"
				"    FOR UPDATE OF n SKIP LOCKED)",
				pipeline->id, name->schema_name, name->table_name,
				int_to_text(vacated_name_holder(name)));
	catalog_run("WITH taken AS (UPDATE outbox_cdc.vacated_name SET is_taken = true"
				"                WHERE " THIS_NAME " RETURNING predecessor, at)"
				" DELETE FROM outbox_cdc.vacated_name n USING taken"
				"  WHERE pipeline = $1::uuid AND NOT is_taken AND n.predecessor = taken.predecessor"
				"    AND n.at > taken.at"
				"    AND NOT EXISTS (SELECT FROM pg_class WHERE oid = n.predecessor::oid)",
				pipeline->id, name->schema_name, name->table_name);
}

bool
vacated_names_have_successor(const Pipeline *pipeline, Oid table)
{
	return catalog_run(
			   "SELECT FROM outbox_cdc.vacated_name"
			   " WHERE pipeline = $1::uuid AND is_taken AND predecessor = $2::oid::regclass",
			   pipeline->id, int_to_text(table)) != NIL;
}

static void
forget_names_of(const Pipeline *pipeline, Oid predecessor)
{
	catalog_run("DELETE FROM outbox_cdc.vacated_name WHERE " OF_PREDECESSOR, pipeline->id,
				int_to_text(predecessor));
}

/* A replaced table that comes back, as when a migration is undone, had only been put aside. */
void
vacated_names_disown(const Pipeline *pipeline, Oid table)
{
	if (vacated_names_have_successor(pipeline, table))
		forget_names_of(pipeline, table);
	catalog_run("UPDATE outbox_cdc.vacated_name SET predecessor = NULL"
				" WHERE pipeline = $1::uuid AND predecessor = $2::oid::regclass",
				pipeline->id, int_to_text(table));
}

void
vacated_names_forget(const Pipeline *pipeline, Oid table)
{
	forget_names_of(pipeline, table);
	if (get_rel_name(table) != NULL)
		vacated_name_forget(pipeline, &(VacatedName){get_namespace_name(get_rel_namespace(table)),
													 get_rel_name(table)});
}

/* As in table_options_forget_leftovers(). A position that lies ahead is from another cluster. */
void
vacated_names_forget_leftovers(void)
{
	catalog_run("UPDATE outbox_cdc.vacated_name SET forget_after = pg_current_wal_insert_lsn()"
				" WHERE is_taken AND (forget_after <= pg_current_wal_insert_lsn()) IS NOT TRUE"
				"   AND NOT EXISTS (SELECT FROM pg_class WHERE oid = predecessor::oid)");
	catalog_run("DELETE FROM outbox_cdc.vacated_name n"
				" USING outbox_cdc.pipeline p JOIN pg_replication_slots s USING (slot_name)"
				" WHERE n.pipeline = p.id AND s.confirmed_flush_lsn >= n.forget_after");
}
