/*
 * key_guard.c
 *		Refuses any query that reads cdc_emit()'s key, but a superuser's.
 *
 * The key's type never prints it, but a query that holds the value can get its bytes into a printed
 * plan. pg_read_all_data passes privileges, and backup roles often bypass row security too. A query
 * that only names the table, or counts its rows, is let through: monitoring does that to them all.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/namespace.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "catalog/emit_key.h"
#include "catalog/query.h"
#include "compat.h"
#include "hooks/key_guard.h"

static ExecutorStart_hook_type next_executor_hook = NULL;

/* For most queries this costs one or two probes of the system cache. */
static bool
reads_key(const PlannedStmt *plan)
{
	Oid schema = plan->relationOids ? get_namespace_oid(CATALOG_SCHEMA, true) : InvalidOid;
	Oid table = OidIsValid(schema) ? get_relname_relid("emit_key", schema) : InvalidOid;
	const Bitmapset *columns;

	if (!OidIsValid(table) || !list_member_oid(plan->relationOids, table))
		return false;

	/* Column 0 is the whole row. */
	columns = compat_selected_columns(plan, table);
	return bms_is_member(EMIT_KEY_COLUMN - FirstLowInvalidHeapAttributeNumber, columns) ||
		   bms_is_member(0 - FirstLowInvalidHeapAttributeNumber, columns);
}

static void
on_executor_start(QueryDesc *query, int flags)
{
	if (reads_key(query->plannedstmt) && !superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for table emit_key"),
				errdetail("It holds the key that authenticates the events of cdc_emit()."),
				errhint("Leave the schema outbox_cdc out of what you read."));
	(next_executor_hook ? next_executor_hook : standard_ExecutorStart)(query, flags);
}

void
key_guard_install(void)
{
	next_executor_hook = ExecutorStart_hook;
	ExecutorStart_hook = on_executor_start;
}
