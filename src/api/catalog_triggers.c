/*
 * catalog_triggers.c
 *		The triggers on the extension's own tables.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "miscadmin.h"

#include "compat.h"
#include "state/announce.h"
#include "state/shared.h"

SQL_FUNCTION(cdc_require_superuser);
SQL_FUNCTION(cdc_announce_restore);

/* A cascading delete runs as the table's owner, who may no longer be a superuser. */
Datum
cdc_require_superuser(PG_FUNCTION_ARGS)
{
	if (!superuser() && !superuser_arg(GetOuterUserId()))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to write the tables of outbox_cdc"),
				errhint("Only a superuser can change pipelines."));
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
