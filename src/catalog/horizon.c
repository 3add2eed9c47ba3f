/*
 * horizon.c
 *		Reads and writes outbox_cdc.horizon.
 *
 * Sessions only add rows, so no transaction of the application waits for another here.
 */
#include "postgres.h"

#include "access/xact.h"

#include "catalog/horizon.h"
#include "catalog/publication.h"
#include "catalog/query.h"

/* How far pipeline "p" has delivered. With a spool, its slot is further on. */
#define DELIVERED_LSN                                                                              \
	"coalesce((SELECT start_lsn FROM outbox_cdc.spool WHERE pipeline = p.id),"                     \
	" (SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = p.slot_name))"

#define IN_KAFKA_TIME(time) "floor(extract(epoch FROM " time ") * 1000)::bigint AS " time
#define KAFKA_TIMES IN_KAFKA_TIME("at") ", " IN_KAFKA_TIME("passed_at")

/* Stands for the position of a transaction's commit, until the manager has seen that. */
#define AT_COMMIT "pg_lsn 'FFFFFFFF/FFFFFFFF'"

/* Whether changes from before the running DDL may commit after it, with its transaction or not. */
static bool ddl_has_company = true;

void
horizon_before_statement(void)
{
	ddl_has_company = IsTransactionBlock() || TransactionIdIsValid(GetTopTransactionIdIfAny());
}

void
horizon_move(const char *pipeline_name, Oid table, HorizonCause cause)
{
	const char *const time_and_position[] = {
		[HORIZON_OPTIONS] = "NULL, NULL",
		[HORIZON_DDL] = ddl_has_company ? "clock_timestamp(), " AT_COMMIT
										: "clock_timestamp(), pg_current_wal_insert_lsn()",
		[HORIZON_JOINED] =
			"clock_timestamp(), (SELECT max(removed_at) FROM outbox_cdc.table_options"
			" WHERE pipeline = p.id AND removed_at > " DELIVERED_LSN ")",
	};

	if (catalog_is_current())
		catalog_run(psprintf("INSERT INTO outbox_cdc.horizon (pipeline, tbl, revision, at, lsn)"
							 " SELECT id, $2::oid, revision, %s FROM outbox_cdc.pipeline p"
							 "  WHERE name = $1 OR $1 IS NULL",
							 time_and_position[cause]),
					pipeline_name, int_to_text(table));
}

/* What the topics had before the first worker is another pipeline's, whatever its name was. */
void
horizon_note_start(const Pipeline *pipeline)
{
	catalog_run("WITH obeyed AS (UPDATE outbox_cdc.horizon SET at = clock_timestamp()"
				"  WHERE pipeline = $1::uuid AND at IS NULL AND revision <= $2::bigint)"
				" INSERT INTO outbox_cdc.horizon (pipeline, tbl, revision, at)"
				" SELECT $1::uuid, 0, $2::bigint, clock_timestamp() WHERE NOT EXISTS ("
				"   SELECT FROM outbox_cdc.horizon WHERE pipeline = $1::uuid AND tbl = 0)",
				pipeline->id, int_to_text(pipeline->revision));
}

void
horizon_note_deliveries(void)
{
	catalog_run("UPDATE outbox_cdc.horizon SET lsn = pg_current_wal_insert_lsn()"
				" WHERE lsn = " AT_COMMIT);
	catalog_run("UPDATE outbox_cdc.horizon h SET passed_at = clock_timestamp()"
				"  FROM outbox_cdc.pipeline p"
				" WHERE p.id = h.pipeline AND passed_at IS NULL AND lsn IS NOT NULL"
				"   AND lsn <= " DELIVERED_LSN);
}

void
horizon_forget_leftovers(void)
{
	catalog_run("DELETE FROM outbox_cdc.horizon"
				" WHERE tbl <> 0 AND NOT EXISTS (SELECT FROM pg_class WHERE oid = tbl)");
	catalog_run(
		"DELETE FROM outbox_cdc.horizon WHERE ctid = ANY (ARRAY("
		" SELECT ctid FROM (SELECT ctid, *, max(at) OVER (PARTITION BY pipeline, tbl) AS latest"
		"                     FROM outbox_cdc.horizon) h"
		"  WHERE at IS NOT NULL AND (lsn IS NULL OR passed_at IS NOT NULL)"
		"    AND latest > greatest(at, passed_at)))");
}

static int64
time_or_never(const CatalogRow *row, const char *name)
{
	return row_get_datum(row, name).isnull ? PG_INT64_MAX : row_get_int(row, name);
}

Horizon
horizon_of(const Pipeline *pipeline, Oid table)
{
	List *family = list_concat(table_ancestors(table), table_with_descendants(table, NoLock));
	List *rows = catalog_run("SELECT tbl, lsn, " KAFKA_TIMES " FROM outbox_cdc.horizon"
							 " WHERE pipeline = $1::uuid AND tbl = ANY ($2::oid[])",
							 pipeline->id, oids_to_text(lappend_oid(family, InvalidOid)));
	Horizon horizon = {0};
	bool has_started = false;
	ListCell *cell;

	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);
		XLogRecPtr lsn = row_get_lsn(row, "lsn");

		has_started |= !OidIsValid(row_get_oid(row, "tbl"));
		horizon.at = Max(horizon.at, time_or_never(row, "at"));
		horizon.lsn = Max(horizon.lsn, lsn);
		if (!XLogRecPtrIsInvalid(lsn))
			horizon.passed_at = Max(horizon.passed_at, time_or_never(row, "passed_at"));
	}
	if (!has_started)
		horizon.at = PG_INT64_MAX;
	return horizon;
}
