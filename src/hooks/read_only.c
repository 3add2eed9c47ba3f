/*
 * read_only.c
 *		Refuses writes at the edge of the disk, and while a pipeline is over its WAL limit.
 *
 * default_transaction_read_only would miss open sessions, and anyone can override it. Normally the
 * hooks cost one read of a flag.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "tcop/pquery.h"
#include "tcop/utility.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "catalog/query.h"
#include "common/guc.h"
#include "compat.h"
#include "hooks/read_only.h"
#include "hooks/running_writes.h"
#include "shmem/write_refusal.h"

typedef enum Writes
{
	WRITES_NOTHING,
	WRITES_TO_DISK, /* but no logged data, so it is refused only at the edge */
	WRITES_DATA,
} Writes;

static ExecutorStart_hook_type next_executor_hook = NULL;
static ProcessUtility_hook_type next_utility_hook = NULL;
static object_access_hook_type next_object_hook = NULL;

static bool
is_in_trigger(void)
{
	return DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH)) > 0;
}

static void
refuse(Writes writes)
{
	if (writes != WRITES_NOTHING)
		write_refusal_raise_at_edge();
	if (writes == WRITES_DATA)
		write_refusal_raise_over_limit();
}

/*
 * A session has no portal while COMMIT runs deferred triggers or a login runs its own, and those
 * must pass. A background worker has none at all, and is stopped only at the edge.
 */
static void
refuse_statement(Writes writes)
{
	if (ActivePortal != NULL)
		refuse(writes);
	else if (writes != WRITES_NOTHING && MyBackendType == B_BG_WORKER && !is_in_trigger())
		write_refusal_raise_at_edge();
}

static Writes
plan_writes(const PlannedStmt *plan)
{
	Writes writes = WRITES_NOTHING;
	ListCell *cell;

	foreach (cell, plan->resultRelations)
	{
		char persistence = get_rel_persistence(rt_fetch(lfirst_int(cell), plan->rtable)->relid);

		if (persistence == RELPERSISTENCE_PERMANENT)
			return WRITES_DATA;
		if (persistence == RELPERSISTENCE_UNLOGGED)
			writes = WRITES_TO_DISK;
	}
	foreach (cell, plan->rowMarks)
		if (RowMarkRequiresRowShareLock(lfirst_node(PlanRowMark, cell)->markType))
			writes = WRITES_TO_DISK;
	return writes;
}

static void
on_executor_start(QueryDesc *query, int flags)
{
	running_writes_watch();
	if (write_refusal_is_possible() && !(flags & EXEC_FLAG_EXPLAIN_ONLY))
		refuse_statement(plan_writes(query->plannedstmt));
	(next_executor_hook ? next_executor_hook : standard_ExecutorStart)(query, flags);
}

static bool
changes_data(Node *statement)
{
	/* These are classed by the statement inside them, which the executor hook will see. */
	if (IsA(statement, PrepareStmt) || IsA(statement, ExecuteStmt))
		return false;
	if (IsA(statement, ExplainStmt))
		return GetCommandLogLevel(statement) == LOGSTMT_DDL;
	return IsA(statement, ReindexStmt) || GetCommandLogLevel(statement) != LOGSTMT_ALL;
}

static Writes
utility_writes(Node *statement)
{
	/* It writes no WAL, and an operator needs it. */
	if (IsA(statement, AlterSystemStmt))
		return WRITES_NOTHING;
	if (IsA(statement, VacuumStmt))
		return WRITES_TO_DISK;
	return changes_data(statement) ? WRITES_DATA : WRITES_NOTHING;
}

/* Pipelines wait for this, so it may be the only way to get them moving. */
static bool
updates_this_extension(Node *statement)
{
	return IsA(statement, AlterExtensionStmt) &&
		   strcmp(castNode(AlterExtensionStmt, statement)->extname, EXTENSION_NAME) == 0;
}

static void
on_utility(PlannedStmt *planned, const char *query, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
		   DestReceiver *destination, QueryCompletion *completion)
{
	int guc_level = 0;

	if (unlikely(updates_this_extension(planned->utilityStmt)))
	{
		guc_level = NewGUCNestLevel();
		server_settings_suspend_disk_guard();
	}
	running_writes_watch();
	if (write_refusal_is_possible())
		refuse_statement(utility_writes(planned->utilityStmt));
	(next_utility_hook ? next_utility_hook : standard_ProcessUtility)(
		planned, query, read_only_tree, context, parameters, environment, destination, completion);
	if (guc_level != 0)
		AtEOXact_GUC(true, guc_level);
}

static Writes
function_writes(Oid function)
{
	static const Oid large_object_writers[] = {
		F_LO_CREAT, F_LO_CREATE, F_LO_FROM_BYTEA, F_LO_IMPORT_TEXT, F_LO_IMPORT_TEXT_OID,
		F_LO_PUT,	F_LOWRITE,	 F_LO_TRUNCATE,	  F_LO_TRUNCATE64,	F_LO_UNLINK,
	};

	for (size_t i = 0; i < lengthof(large_object_writers); i++)
		if (function == large_object_writers[i])
			return WRITES_DATA;
	if (function == COMPAT_F_EMIT_TEXT_MESSAGE || function == COMPAT_F_EMIT_BYTEA_MESSAGE ||
		function == F_NEXTVAL)
		return WRITES_TO_DISK;
	return WRITES_NOTHING;
}

/* Drivers call the large object functions by the fast path, which has no portal either. */
static void
on_object_access(ObjectAccessType access, Oid catalog, Oid object, int column, void *argument)
{
	if (access == OAT_FUNCTION_EXECUTE && write_refusal_is_possible() &&
		(ActivePortal != NULL || !is_in_trigger()))
		refuse(function_writes(object));
	if (next_object_hook != NULL)
		next_object_hook(access, catalog, object, column, argument);
}

void
read_only_install(void)
{
	running_writes_install();
	next_object_hook = object_access_hook;
	object_access_hook = on_object_access;
	next_executor_hook = ExecutorStart_hook;
	ExecutorStart_hook = on_executor_start;
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
}
