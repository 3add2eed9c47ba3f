/*
 * hooks.c
 *		Installs each of the server's statement hooks once, and calls the other files of this folder
 *		in order.
 *
 * These hooks run in every session of every database, whether or not it has the extension. Each
 * function that they call therefore begins with a test of the statement's node tag or of a flag,
 * and returns at once for a statement that does not concern it.
 *
 * Under pg_upgrade no statement is amended and nothing is published, because every object must be
 * copied as it is.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "tcop/utility.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"

#include "catalog/horizon.h"
#include "catalog/xact_callback.h"
#include "compat.h"
#include "hooks/catalog_guard.h"
#include "hooks/column_ddl.h"
#include "hooks/database_ddl.h"
#include "hooks/dry_run_ddl.h"
#include "hooks/dump_restore.h"
#include "hooks/filter_ddl.h"
#include "hooks/hiding_ddl.h"
#include "hooks/hooks.h"
#include "hooks/partition_ddl.h"
#include "hooks/publication_ddl.h"
#include "hooks/successor_ddl.h"
#include "hooks/write_guard.h"
#include "outbox/cleanup/uncaptured_rows.h"
#include "shmem/wakeup.h"

/* Makes a call under the watch of the write guard, which may cancel it at the edge of the disk. */
#define AS_STATEMENT(call)                                                                         \
	do                                                                                             \
	{                                                                                              \
		MemoryContext caller_context = CurrentMemoryContext;                                       \
		if (!write_guard_begin_statement())                                                        \
		{                                                                                          \
			call;                                                                                  \
			break;                                                                                 \
		}                                                                                          \
		PG_TRY();                                                                                  \
		{                                                                                          \
			call;                                                                                  \
			write_guard_end_statement();                                                           \
		}                                                                                          \
		PG_CATCH();                                                                                \
		{                                                                                          \
			write_guard_fail_statement(caller_context);                                            \
		}                                                                                          \
		PG_END_TRY();                                                                              \
	} while (0)

/* What was installed before us. The first two may be NULL, and the others are never. */
static post_parse_analyze_hook_type next_analysis_hook;
static object_access_hook_type next_access_hook;
static ExecutorStart_hook_type next_start_hook;
static ExecutorRun_hook_type next_run_hook;
static ExecutorFinish_hook_type next_finish_hook;
static ProcessUtility_hook_type next_utility_hook;

static void
on_analysis(ParseState *state, Query *query, JumbleState *jumble)
{
	if (next_analysis_hook)
		next_analysis_hook(state, query, jumble);
	if (!IsBinaryUpgrade)
		dump_restore_amend_query(query);
}

static void
on_executor_start(QueryDesc *query, int flags)
{
	catalog_guard_check_plan(query->plannedstmt);
	write_guard_check_plan(query->plannedstmt, flags);
	next_start_hook(query, flags);
}

static void
run_plan(COMPAT_EXECUTOR_RUN_PARAMETERS)
{
	write_guard_note_plan(query->plannedstmt);
	next_run_hook(COMPAT_EXECUTOR_RUN_ARGUMENTS);
}

static void
on_executor_run(COMPAT_EXECUTOR_RUN_PARAMETERS)
{
	AS_STATEMENT(run_plan(COMPAT_EXECUTOR_RUN_ARGUMENTS));
}

/* A trigger's statements are noted as they run. */
static void
finish_plan(QueryDesc *query)
{
	if (query->plannedstmt->hasModifyingCTE)
		write_guard_note_plan(query->plannedstmt);
	next_finish_hook(query);
}

/* This runs AFTER triggers and what is left of a WITH that modifies data, so it can write too. */
static void
on_executor_finish(QueryDesc *query)
{
	AS_STATEMENT(finish_plan(query));
}

/*
 * Runs a utility statement between the calls that keep the pipelines in step with it. Those calls
 * take locks and write the catalog, so they count as part of the statement.
 */
static void
run_utility(PlannedStmt *planned, const char *query, bool read_only_tree,
			ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
			DestReceiver *destination, QueryCompletion *completion)
{
	const Node *statement = planned->utilityStmt;
	CommandId first_command = GetCurrentCommandId(false);
	OutboxesBefore outboxes;
	const PublishedTables *published;
	const HidingDdl *hiding;
	const PartitionDdl *partitions;
	const SuccessorDdl *successors;

	if (context != PROCESS_UTILITY_SUBCOMMAND)
		horizon_before_statement();
	write_guard_note_utility(planned->utilityStmt);
	outboxes = uncaptured_rows_before(statement);
	published = publication_ddl_before(statement);
	hiding = hiding_ddl_before(statement);
	filter_ddl_before(statement);
	partitions = partition_ddl_before(statement);
	successors = successor_ddl_before(statement);
	database_ddl_before_utility(statement);

	next_utility_hook(planned, query, read_only_tree, context, parameters, environment, destination,
					  completion);

	/* Hiding comes first, so that the others find excluded what has to stay excluded. */
	hiding_ddl_after(hiding);
	filter_ddl_after(statement);
	partition_ddl_after(statement, partitions);
	successor_ddl_after(successors);
	uncaptured_rows_after(statement, &outboxes);
	publication_ddl_after(published);
	column_ddl_after(statement, first_command);
	dry_run_ddl_after(statement);
}

/*
 * A utility statement goes through four steps:
 *
 *  1. It is amended. The later steps, and hooks installed before ours, see only the amended one.
 *  2. It is refused if it writes while writes are refused.
 *  3. It runs, under the watch of the write guard.
 *  4. What the amendments have left to do is done, in the reverse of their order.
 */
static void
on_utility(PlannedStmt *planned, const char *query, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
		   DestReceiver *destination, QueryCompletion *completion)
{
	const Staging *staging = NULL;
	const char *publication = NULL;
	int guc_level;

	/*
	 * BEGIN, COMMIT and the like write one record at most, and COMMIT PREPARED must not be
	 * cancelled, so they do not run under the guard's watch. The check only keeps the guard's timer
	 * going.
	 */
	if (IsA(planned->utilityStmt, TransactionStmt))
	{
		(void) write_guard_check_utility(planned->utilityStmt);
		xact_callback_before_statement((const TransactionStmt *) planned->utilityStmt);
		next_utility_hook(planned, query, read_only_tree, context, parameters, environment,
						  destination, completion);
		return;
	}

	if (!IsBinaryUpgrade)
	{
		catalog_guard_before_utility(planned->utilityStmt);
		if (dump_restore_replace_utility(planned->utilityStmt, completion))
			return;
		staging = dump_restore_amend_utility(&planned);
		publication = publication_ddl_amend(&planned);
	}

	guc_level = write_guard_check_utility(planned->utilityStmt);
	AS_STATEMENT(run_utility(planned, query, read_only_tree, context, parameters, environment,
							 destination, completion));
	if (guc_level != 0)
		AtEOXact_GUC(true, guc_level);

	if (publication != NULL)
		publication_ddl_fill(publication);
	if (staging != NULL)
		restore_finish(staging);
}

/* We act on a drop or a creation only after the other extensions, which may refuse it. */
static void
on_object_access(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *argument)
{
	if (access == OAT_FUNCTION_EXECUTE)
	{
		write_guard_check_function(object_id);
		if (object_id == COMPAT_F_EMIT_TEXT_MESSAGE || object_id == COMPAT_F_EMIT_BYTEA_MESSAGE)
			wakeup_note_message();
	}
	if (next_access_hook)
		next_access_hook(access, class_id, object_id, sub_id, argument);
	if (access == OAT_DROP && class_id == RelationRelationId && sub_id > 0)
	{
		column_ddl_note_drop(object_id, (AttrNumber) sub_id);
		filter_ddl_note_drop(object_id, (AttrNumber) sub_id);
	}
	if (sub_id != 0)
		return;

	if (access == OAT_DROP && class_id == DatabaseRelationId)
		database_ddl_before_drop(object_id);
	else if (access == OAT_DROP && class_id == RelationRelationId)
	{
		catalog_guard_check_drop(object_id);
		partition_ddl_note_drop(object_id);
	}
	else if (access == OAT_TRUNCATE)
		partition_ddl_note_truncate(object_id);
	else if (access == OAT_POST_CREATE && !IsBinaryUpgrade)
	{
		publication_ddl_after_create(class_id, object_id,
									 ((ObjectAccessPostCreate *) argument)->is_internal);
		if (class_id == RelationRelationId)
			successor_ddl_note_create(object_id);
	}
}

static void
on_transaction(XactEvent event, void *unused)
{
	write_guard_at_transaction_event(event);
	database_ddl_at_transaction_event(event);
	dry_run_ddl_at_transaction_event(event);
	partition_ddl_at_transaction_event(event);
	successor_ddl_at_transaction_event(event);
}

void
hooks_install(void)
{
	next_analysis_hook = post_parse_analyze_hook;
	post_parse_analyze_hook = on_analysis;
	next_access_hook = object_access_hook;
	object_access_hook = on_object_access;
	next_start_hook = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = on_executor_start;
	next_run_hook = ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = on_executor_run;
	next_finish_hook = ExecutorFinish_hook ? ExecutorFinish_hook : standard_ExecutorFinish;
	ExecutorFinish_hook = on_executor_finish;
	next_utility_hook = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = on_utility;
	RegisterXactCallback(on_transaction, NULL);
}
