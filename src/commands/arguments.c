/*
 * arguments.c
 *		The first steps of the SQL functions.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/query.h"
#include "commands/arguments.h"
#include "commands/deadlock.h"
#include "compat.h"
#include "shmem/shared.h"

static const char *
function_name(FunctionCallInfo fcinfo)
{
	return psprintf("%s()", get_func_name(fcinfo->flinfo->fn_oid));
}

static void
require_first_arguments(FunctionCallInfo fcinfo, int count)
{
	for (int i = 0; i < count; i++)
		if (PG_ARGISNULL(i))
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("argument %d of %s must not be null", i + 1, function_name(fcinfo)),
					errhint("Leave out an argument to get its default."), errhidestmt(true));
}

void
require_no_null_arguments(FunctionCallInfo fcinfo)
{
	require_first_arguments(fcinfo, PG_NARGS());
}

static void
require_right(FunctionCallInfo fcinfo)
{
	/* A pipeline reads any table and sends it anywhere, so a GRANT is not enough. */
	if (!superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for %s", function_name(fcinfo)),
				errhint("Only a superuser can change pipelines."), errhidestmt(true));
	shared_require_preload();
	PreventCommandIfReadOnly(function_name(fcinfo));
	yield_in_deadlocks();
}

void
require_right_to_change(FunctionCallInfo fcinfo)
{
	require_right(fcinfo);
	catalog_require_current();
	require_no_null_arguments(fcinfo);
}

static void
hide_statement(void *unused)
{
	(void) errhidestmt(true);

	/* It quotes the statement of a function or a DO block. */
	(void) errhidecontext(true);
}

Datum
call_discreetly(PGFunction function, FunctionCallInfo fcinfo)
{
	ErrorContextCallback secrecy = {error_context_stack, hide_statement};
	Datum result;

	error_context_stack = &secrecy;
	result = function(fcinfo);
	error_context_stack = secrecy.previous;
	return result;
}

const char *
calling_role(void)
{
	return GetUserNameFromId(GetOuterUserId(), false);
}

Pipeline *
lock_pipeline(FunctionCallInfo fcinfo, int required_arguments)
{
	const char *name;

	require_right(fcinfo);
	require_first_arguments(fcinfo, required_arguments);
	name = text_to_cstring(PG_GETARG_TEXT_PP(0));
	catalog_run("SELECT FROM outbox_cdc.pipeline WHERE name = $1 FOR NO KEY UPDATE", name);
	return pipeline_get(name);
}

static Pipeline *
begin_revision(Pipeline *pipeline, Announcement what)
{
	/* Whoever would rather remove the extension than update it must be able to. */
	if (what != ANNOUNCE_DROPPED)
		catalog_require_current();
	if (pipeline->goal == GOAL_FINISHED && what != ANNOUNCE_DROPPED)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("pipeline \"%s\" has finished", pipeline->name),
			errdetail("With snapshot.mode=initial_only it has sent its rows and dropped its slot."),
			errhint("Call cdc_drop(), and create another."));
	pipeline->revision++;
	pipeline->changed_by = calling_role();
	pipeline->failure = NULL;
	catalog_run("UPDATE outbox_cdc.pipeline SET revision = revision + 1, changed_by = $2"
				" WHERE id = $1::uuid",
				pipeline->id, pipeline->changed_by);
	announce_at_commit(what, pipeline->id);
	CommandCounterIncrement();

	/* Just after a restart the manager may not have made the entry that commit waits on. */
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	(void) shared_add_pipeline(pipeline->id, pipeline->name, pipeline->slot_name);
	LWLockRelease(shared->lock);
	return pipeline;
}

Pipeline *
begin_pipeline_change(FunctionCallInfo fcinfo, Announcement what)
{
	return begin_revision(lock_pipeline(fcinfo, PG_NARGS()), what);
}

Pipeline *
begin_snapshot_change(FunctionCallInfo fcinfo)
{
	return begin_revision(lock_pipeline(fcinfo, 1), ANNOUNCE_CHANGED);
}

Pipeline *
begin_pipeline_repair(FunctionCallInfo fcinfo, Failure **failure)
{
	Pipeline *pipeline = lock_pipeline(fcinfo, PG_NARGS());

	*failure = pipeline->failure;
	return begin_revision(pipeline, ANNOUNCE_CHANGED);
}

char *
jsonb_to_text(Jsonb *value)
{
	return JsonbToCString(NULL, &value->root, (int) VARSIZE(value));
}
