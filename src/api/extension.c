/*
 * extension.c
 *		The SQL functions that only the extension's own scripts and triggers call.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "miscadmin.h"

#include "catalog/all_tables.h"
#include "catalog/query.h"
#include "catalog/xact_callback.h"
#include "compat.h"
#include "shmem/shared.h"
#include "shmem/slot_state.h"

SQL_FUNCTION(cdc_check_consumers);
SQL_FUNCTION(cdc_require_superuser);
SQL_FUNCTION(cdc_keep_key);
SQL_FUNCTION(cdc_announce_restore);

/*
 * Warns of each slot whose plugin ignores publications. We cannot see from here whether its
 * consumer leaves our tables out.
 */
static void
warn_of_other_plugins(void)
{
	List *slots = slot_state_list();
	ListCell *cell;

	foreach (cell, slots)
	{
		const SlotState *slot = lfirst(cell);
		const char *plugin = NameStr(slot->plugin);

		if (slot->database == MyDatabaseId && strcmp(plugin, "pgoutput") != 0 &&
			strcmp(plugin, PLUGIN_NAME) != 0)
			ereport(WARNING,
					errmsg("replication slot \"%s\" may be sent the tables of outbox_cdc",
						   NameStr(slot->name)),
					errdetail("Its plugin, %s, is not bound by publications.", plugin),
					errhint("Have its consumer leave out the schema " CATALOG_SCHEMA
							", as schema.exclude.list does in Debezium."));
	}
}

/* The install and update scripts call this, so that no table of ours reaches another consumer. */
Datum
cdc_check_consumers(PG_FUNCTION_ARGS)
{
	all_tables_require_ours_unpublished();
	warn_of_other_plugins();
	PG_RETURN_VOID();
}

/*
 * A trigger on our tables, which lets only a superuser write them.
 *
 * A cascading delete runs as the table's owner, who may no longer be a superuser, so the outer user
 * counts too. That does not hold in a restricted operation: when clean-up runs a user's trigger,
 * the outer user is the manager's superuser and says nothing about who wrote the statement.
 */
Datum
cdc_require_superuser(PG_FUNCTION_ARGS)
{
	if (!superuser() && (InSecurityRestrictedOperation() || !superuser_arg(GetOuterUserId())))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to write the tables of outbox_cdc"),
				errhint("Only a superuser can change pipelines."));
	return PointerGetDatum(NULL);
}

/*
 * A trigger that keeps the key of cdc_emit() as it is, because the events in the WAL can be
 * verified only with the key that they were signed with.
 *
 * A subscription to a cluster that runs version 0.1 can bring that cluster's row. Such an insert is
 * dropped without an error, so that the subscription goes on.
 */
Datum
cdc_keep_key(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo) ||
		!TRIGGER_FIRED_BY_INSERT(((TriggerData *) fcinfo->context)->tg_event))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("the key of cdc_emit() cannot be changed"),
				errhint("Dropping the extension and creating it again makes a new one."));
	return PointerGetDatum(NULL);
}

/*
 * A trigger that wakes the manager, because pg_restore adds pipelines without calling cdc_create().
 */
Datum
cdc_announce_restore(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		elog(ERROR, "not called as a trigger");
	if (shared != NULL)
		xact_callback_add_change(PIPELINE_RESTORED, NULL);
	return PointerGetDatum(NULL);
}
