/*
 * arguments.c
 *		The first steps of the SQL functions.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/arguments.h"
#include "compat.h"
#include "config/catalog.h"
#include "state/shared.h"

static const char *
function_name(FunctionCallInfo fcinfo)
{
	return psprintf("%s()", get_func_name(fcinfo->flinfo->fn_oid));
}

void
require_no_null_arguments(FunctionCallInfo fcinfo)
{
	for (int i = 0; i < PG_NARGS(); i++)
		if (PG_ARGISNULL(i))
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("argument %d of %s must not be null", i + 1, function_name(fcinfo)),
					errhint("Leave out an argument to get its default."), errhidestmt(true));
}

void
require_right_to_change(FunctionCallInfo fcinfo)
{
	/* A pipeline reads any table and sends it anywhere, so a GRANT is not enough. */
	if (!superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for %s", function_name(fcinfo)),
				errhint("Only a superuser can change pipelines."), errhidestmt(true));
	shared_require_preload();
	PreventCommandIfReadOnly(function_name(fcinfo));
	require_no_null_arguments(fcinfo);
}

Pipeline *
begin_pipeline_change(FunctionCallInfo fcinfo, Announcement what)
{
	const char *name;
	Pipeline *pipeline;

	require_right_to_change(fcinfo);
	name = text_to_cstring(PG_GETARG_TEXT_PP(0));
	catalog_run("UPDATE outbox_cdc.pipeline SET revision = revision + 1 WHERE name = $1", name);
	pipeline = pipeline_get(name);
	announce_at_commit(what, pipeline->id);

	/* Just after a restart the manager may not have made the entry that commit waits on. */
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	(void) shared_add_pipeline(pipeline->id, pipeline->name, pipeline->slot_name);
	LWLockRelease(shared->lock);
	return pipeline;
}

char *
jsonb_to_text(Jsonb *value)
{
	return JsonbToCString(NULL, &value->root, (int) VARSIZE(value));
}
