/*
 * takeover.c
 *		Reads and writes outbox_cdc.takeover, and examines the connector's slot.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "catalog/query.h"
#include "catalog/takeover.h"

void
takeover_store(const Pipeline *pipeline, const Takeover *takeover)
{
	catalog_run("INSERT INTO outbox_cdc.takeover"
				"       (pipeline, old_slot, resume_lsn, last_commit, xid, change_lsn,"
				"        changes_at_lsn)"
				" VALUES ($1::uuid, $2, $3::pg_lsn, $4::pg_lsn, $5::xid, $6::pg_lsn, $7::bigint)",
				pipeline->id, takeover->old_slot, lsn_to_text(takeover->resume_lsn),
				lsn_to_text(takeover->last_commit), psprintf("%u", takeover->xid),
				lsn_to_text(takeover->change_lsn),
				psprintf(INT64_FORMAT, takeover->changes_at_lsn));
}

Takeover *
takeover_find(const Pipeline *pipeline)
{
	List *rows = catalog_run("SELECT old_slot, resume_lsn, last_commit, xid, change_lsn,"
							 "       changes_at_lsn"
							 "  FROM outbox_cdc.takeover WHERE pipeline = $1::uuid",
							 pipeline->id);
	Takeover *takeover;
	char **row;

	if (rows == NIL)
		return NULL;
	row = linitial(rows);
	takeover = palloc(sizeof(Takeover));
	*takeover = (Takeover){row[0],
						   lsn_from_text(row[1]),
						   lsn_from_text(row[2]),
						   (TransactionId) strtoul(row[3], NULL, 10),
						   lsn_from_text(row[4]),
						   pg_strtoint64(row[5])};
	return takeover;
}

static void
refuse_slot(int sqlstate, const char *name, const char *problem, const char *hint)
{
	ereport(ERROR, errcode(sqlstate), errreason(REASON_TAKEOVER_REFUSED),
			errmsg("cannot take over: replication slot \"%s\" %s", name, problem),
			errhint("%s", hint));
}

SlotState
takeover_require_old_slot(const char *name, const char *retry)
{
	const char *anew = "Import the connector without take_over, which takes a new snapshot.";
	SlotState slot;

	if (!slot_state_read(name, &slot))
		refuse_slot(ERRCODE_UNDEFINED_OBJECT, name, "does not exist", anew);
	if (slot.database != MyDatabaseId)
		refuse_slot(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, name,
					"is not a logical slot of this database",
					"Import the connector in its own database.");
	if (slot.active_pid != 0)
		refuse_slot(ERRCODE_OBJECT_IN_USE, name,
					psprintf("is in use by process %d, so the connector is still running",
							 (int) slot.active_pid),
					psprintf("Stop it with PUT /connectors/NAME/stop; a paused one keeps the slot. "
							 "Then %s.",
							 retry));
	if (slot.invalidated)
		refuse_slot(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, name, "has lost WAL that it needs",
					anew);
	return slot;
}

/* Until the pipeline has its copy, the name is all that says that it must not start afresh. */
void
takeover_forget_dropped_slots(void)
{
	catalog_run("UPDATE outbox_cdc.takeover t SET old_slot = NULL FROM outbox_cdc.progress p"
				" WHERE p.pipeline = t.pipeline AND start_lsn IS NOT NULL"
				"   AND old_slot IS NOT NULL"
				"   AND old_slot NOT IN (SELECT slot_name FROM pg_replication_slots)");
}
