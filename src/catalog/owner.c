/*
 * owner.c
 *		Reads and writes outbox_cdc.reservation and outbox_cdc.gift.
 *
 * An owner is stored by its OID. It therefore follows a rename, and a new role that takes the name
 * of a dropped one gets nothing.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "catalog/owner.h"
#include "catalog/query.h"

bool
catalog_has_owners(void)
{
	return catalog_is_installed() &&
		   OidIsValid(get_relname_relid("reservation", get_namespace_oid(CATALOG_SCHEMA, false)));
}

static const Reservation *
read_reservation(const char *sql, const char *name)
{
	List *rows = catalog_has_owners() ? catalog_run(sql, name) : NIL;
	Reservation *reservation;

	if (rows == NIL)
		return NULL;
	reservation = palloc(sizeof(Reservation));
	*reservation = (Reservation){row_get_oid(linitial(rows), "owner"),
								 row_get_jsonb(linitial(rows), "options")};
	return reservation;
}

const Reservation *
reservation_find(const char *name)
{
	return read_reservation("SELECT * FROM outbox_cdc.reservation WHERE name = $1", name);
}

const Reservation *
reservation_take(const char *name)
{
	return read_reservation("DELETE FROM outbox_cdc.reservation WHERE name = $1 RETURNING *", name);
}

void
reservation_store(const char *name, Reservation reservation)
{
	catalog_run("INSERT INTO outbox_cdc.reservation VALUES ($1, $2::oid, $3::jsonb)", name,
				int_to_text(reservation.owner), jsonb_to_text(reservation.settings));
}

bool
user_owns_any_pipeline(void)
{
	List *rows = catalog_has_owners()
					 ? catalog_run("SELECT owner FROM outbox_cdc.pipeline WHERE owner IS NOT NULL"
								   " UNION ALL SELECT owner FROM outbox_cdc.reservation")
					 : NIL;
	ListCell *cell;

	foreach (cell, rows)
		if (has_privs_of_role(GetUserId(), row_get_oid(lfirst(cell), "owner")))
			return true;
	return false;
}

const Gift *
gift_find(const Pipeline *pipeline)
{
	List *rows = catalog_run("SELECT xid, at, tbl FROM outbox_cdc.gift"
							 "  LEFT JOIN unnest(tables) AS tbl ON true"
							 " WHERE pipeline = $1::uuid ORDER BY tbl",
							 pipeline->id);
	Gift *gift;
	uint64 xid;

	if (rows == NIL)
		return NULL;
	xid = row_get_xid8(linitial(rows), "xid");
	gift = palloc(sizeof(Gift));
	*gift = (Gift){rows_get_oids(rows, "tbl"), (TransactionId) xid,
				   row_get_timestamp(linitial(rows), "at")};

	/* Beyond half of the circle, the xid would seem to lie in the future. */
	if (U64FromFullTransactionId(ReadNextFullTransactionId()) - xid > MaxTransactionId / 4)
		gift->xid = InvalidTransactionId;
	return gift;
}

void
gift_store(const Pipeline *pipeline, List *tables)
{
	catalog_run("DELETE FROM outbox_cdc.gift WHERE pipeline = $1::uuid", pipeline->id);
	catalog_run("INSERT INTO outbox_cdc.gift (pipeline, tables) VALUES ($1::uuid, $2::oid[])",
				pipeline->id, oids_to_text(tables));
}
