/*
 * catalog_triggers.c
 *		The triggers on the extension's own tables.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "miscadmin.h"

#include "catalog/xact_callback.h"
#include "compat.h"
#include "shmem/shared.h"

SQL_FUNCTION(cdc_require_superuser);
SQL_FUNCTION(cdc_keep_key);
SQL_FUNCTION(cdc_announce_restore);

/*
 * A cascading delete runs as the table's owner, who may no longer be a superuser. The outer user
 * says nothing in a restricted operation, such as clean-up running a user's trigger.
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
 * Events in the WAL need the key that they were sealed with. Another cluster's row, which a
 * subscription to version 0.1 can bring, is dropped quietly so that the subscription goes on.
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

/* pg_restore adds pipelines without calling cdc_create(). */
Datum
cdc_announce_restore(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		elog(ERROR, "not called as a trigger");
	if (shared != NULL)
		announce_at_commit(ANNOUNCE_RESTORED, NULL);
	return PointerGetDatum(NULL);
}
