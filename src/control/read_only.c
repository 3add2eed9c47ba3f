/*
 * read_only.c
 *		Refuses the application's writes while a pipeline of its database is over its WAL limit.
 *
 * default_transaction_read_only would miss open sessions, and anyone can override it. Normally the
 * hooks cost one read of a flag.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "parser/parsetree.h"
#include "tcop/pquery.h"
#include "tcop/utility.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "control/read_only.h"
#include "state/write_refusal.h"

static ExecutorStart_hook_type next_executor_hook = NULL;
static ProcessUtility_hook_type next_utility_hook = NULL;
static object_access_hook_type next_object_hook = NULL;

/* There is no portal while COMMIT runs deferred triggers. */
static void
refuse_statement(void)
{
	if (ActivePortal != NULL)
		write_refusal_raise();
}

/* Temporary and unlogged tables write no WAL. */
static bool
writes_logged_table(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach (cell, plan->resultRelations)
		if (get_rel_persistence(rt_fetch(lfirst_int(cell), plan->rtable)->relid) ==
			RELPERSISTENCE_PERMANENT)
			return true;
	return false;
}

static void
on_executor_start(QueryDesc *query, int flags)
{
	if (write_refusal_is_possible() && !(flags & EXEC_FLAG_EXPLAIN_ONLY) &&
		writes_logged_table(query->plannedstmt))
		refuse_statement();
	(next_executor_hook ? next_executor_hook : standard_ExecutorStart)(query, flags);
}

static bool
utility_writes(Node *statement)
{
	/* These are classed by the statement inside them, which the executor hook will see. */
	if (IsA(statement, PrepareStmt) || IsA(statement, ExecuteStmt))
		return false;
	if (IsA(statement, ExplainStmt))
		return GetCommandLogLevel(statement) == LOGSTMT_DDL;
	return IsA(statement, ReindexStmt) || GetCommandLogLevel(statement) != LOGSTMT_ALL;
}

static void
on_utility(PlannedStmt *planned, const char *query, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
		   DestReceiver *destination, QueryCompletion *completion)
{
	if (write_refusal_is_possible() && utility_writes(planned->utilityStmt))
		refuse_statement();
	(next_utility_hook ? next_utility_hook : standard_ProcessUtility)(
		planned, query, read_only_tree, context, parameters, environment, destination, completion);
}

static bool
writes_large_object(Oid function)
{
	static const Oid writers[] = {
		F_LO_CREAT, F_LO_CREATE, F_LO_FROM_BYTEA, F_LO_IMPORT_TEXT, F_LO_IMPORT_TEXT_OID,
		F_LO_PUT,	F_LOWRITE,	 F_LO_TRUNCATE,	  F_LO_TRUNCATE64,	F_LO_UNLINK,
	};

	for (size_t i = 0; i < lengthof(writers); i++)
		if (function == writers[i])
			return true;
	return false;
}

/* Drivers call these by the fast path, which has no portal either, but is not in a trigger. */
static void
on_object_access(ObjectAccessType access, Oid catalog, Oid object, int column, void *argument)
{
	if (access == OAT_FUNCTION_EXECUTE && write_refusal_is_possible() &&
		writes_large_object(object) &&
		(ActivePortal != NULL || DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH)) == 0))
		write_refusal_raise();
	if (next_object_hook != NULL)
		next_object_hook(access, catalog, object, column, argument);
}

void
read_only_install(void)
{
	next_object_hook = object_access_hook;
	object_access_hook = on_object_access;
	next_executor_hook = ExecutorStart_hook;
	ExecutorStart_hook = on_executor_start;
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
}
