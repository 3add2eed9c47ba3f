/*
 * partition_ddl.c
 *		Records the partitions and children that a statement takes from a captured table.
 *
 * Their rows stay in the table's topic, so a later comparison must be able to tell their keys from
 * extra ones. Before the statement, each leaf that it may take away is described. Afterwards those
 * that have left are entered in the history and in catalog/expired_partitions.h, in the statement's
 * own transaction.
 *
 * The keeping ends when the whole table is truncated, or when the partition itself comes back.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "commands/tablecmds.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "catalog/expired_partitions.h"
#include "catalog/history.h"
#include "catalog/problem.h"
#include "common/oid_list.h"
#include "common/wal.h"
#include "compat.h"
#include "hooks/ddl_targets.h"
#include "compare/partition_condition.h"
#include "hooks/partition_ddl.h"
#include "options/name_list.h"
#include "route/hiding.h"

/* A leaf that goes with a captured table, and that the statement may take from it. */
typedef struct Departure
{
	const Pipeline *pipeline;
	const Capture *capture;
	const TableSelection *selection;
	const char *description; /* such as: partition public.t_1 of public.t */
	ExpiredPartition entry;
	bool is_left_out; /* because it is not the pipeline's owner's; the selection disregards that */
} Departure;

struct PartitionDdl
{
	List *departures;
	bool is_concurrent;
};

/* What the statement at hand has done, in TopTransactionContext. */
static List *dropped_empty = NIL;
static List *truncated = NIL;

static List *
remember(List *list, Oid relation)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);

	list = lappend_oid(list, relation);
	MemoryContextSwitchTo(previous);
	return list;
}

/*
 * The caller holds a lock that keeps writers out. A table whose file has been lost may have had
 * rows, and it must still be possible to drop it.
 */
static bool
is_empty(Oid leaf)
{
	Relation relation = relation_open(leaf, NoLock);
	bool empty = smgrexists(RelationGetSmgr(relation), MAIN_FORKNUM) &&
				 RelationGetNumberOfBlocks(relation) == 0;

	relation_close(relation, NoLock);
	return empty;
}

/* This cannot be found out before the statement, which may yet wait for a writer. */
void
partition_ddl_note_drop(Oid relation)
{
	if (get_rel_relkind(relation) == RELKIND_RELATION &&
		get_rel_persistence(relation) != RELPERSISTENCE_TEMP && has_superclass(relation) &&
		is_empty(relation))
		dropped_empty = remember(dropped_empty, relation);
}

void
partition_ddl_note_truncate(Oid relation)
{
	if (get_rel_persistence(relation) != RELPERSISTENCE_TEMP)
		truncated = remember(truncated, relation);
}

void
partition_ddl_at_transaction_event(XactEvent event)
{
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		dropped_empty = truncated = NIL;
}

static const AlterTableCmd *
find_command(const Node *statement, AlterTableType action)
{
	ListCell *cell;

	if (!IsA(statement, AlterTableStmt))
		return NULL;
	foreach (cell, ((const AlterTableStmt *) statement)->cmds)
		if (lfirst_node(AlterTableCmd, cell)->subtype == action)
			return lfirst(cell);
	return NULL;
}

static const PartitionCmd *
find_partition_command(const Node *statement, AlterTableType action)
{
	const AlterTableCmd *command = find_command(statement, action);

	return command ? (const PartitionCmd *) command->def : NULL;
}

/* The table that the statement moves by one of these two actions. */
static List *
moved_table(const Node *statement, AlterTableType of_partition, AlterTableType of_child)
{
	const PartitionCmd *command = find_partition_command(statement, of_partition);

	if (command != NULL)
		return ddl_table_named(command->name);
	if (find_command(statement, of_child) != NULL)
		return ddl_table_named(((const AlterTableStmt *) statement)->relation);
	return NIL;
}

/*
 * Describes the leaves that go with a captured table. "tables" are those that the statement names
 * and their descendants, sorted.
 */
static List *
describe_leaves(const Pipeline *pipeline, const Node *statement, List *tables)
{
	const Capture *capture = capture_for_ddl(pipeline, tables);
	const TableSelection *owned = capture_selection(capture);
	List *surely_affected = ddl_drop_is_uncertain(statement) ? NIL : tables;
	TableSelection *unowned = palloc(sizeof(TableSelection));
	List *departures = NIL;
	ListCell *cell;

	if (owned == NULL)
		return NIL;
	*unowned = *owned;
	unowned->owner = InvalidOid;
	foreach (cell, tables)
	{
		Oid leaf = lfirst_oid(cell);
		bool is_left_out = !table_belongs_to(leaf, owned->owner);
		const TableSelection *selection = is_left_out ? unowned : owned;
		Oid table = get_rel_relkind(leaf) == RELKIND_RELATION ? publication_topmost(selection, leaf)
															  : InvalidOid;
		Departure *departure;

		if (!OidIsValid(table) || table == leaf || sorted_oids_have(surely_affected, table) ||
			get_rel_persistence(leaf) == RELPERSISTENCE_TEMP ||
			!table_belongs_to(table, owned->owner))
			continue;
		departure = palloc(sizeof(Departure));
		*departure = (Departure){pipeline, capture, selection,
								 psprintf("%s %s of %s", table_descendant_kind(leaf),
										  qualified_table_name(leaf), qualified_table_name(table)),
								 (ExpiredPartition){table, leaf, plain_table_name(leaf)}};
		departure->is_left_out = is_left_out;
		if (!is_left_out)
			partition_condition_describe(&departure->entry, surely_affected);

		/*
		 * That may have waited for another transaction, which has then recorded the leaf's leaving.
		 * A second entry would lack the bounds, and so keep all keys of the table.
		 */
		if (get_rel_name(leaf) != NULL && publication_topmost(selection, leaf) == table)
			departures = lappend(departures, departure);
	}
	return departures;
}

/* The status has warned of such a leaf only for as long as it was there. */
static void
record_unsent(const Departure *departure, const char *verb)
{
	SharedProblem problem = {.table = departure->entry.table, .lsn = wal_inserted_end()};

	diagnostic_set(&problem.diagnostic, REASON_OWNER_MISMATCH,
				   psprintf("%s was %s, and its changes were not sent, because it did not belong "
							"to the pipeline's owner",
							departure->description, verb),
				   "Create partitions as the pipeline's owner.");
	problem_store(departure->pipeline, &problem);
}

static void
record(const Departure *departure, const char *verb, bool was_empty)
{
	const ExpiredPartition *entry = &departure->entry;
	const char *outcome = "; its rows stay in the topic";

	if (departure->is_left_out)
	{
		if (!was_empty)
			record_unsent(departure, verb);
		return;
	}
	if (was_empty || capture_is_outbox(departure->capture, entry->table))
		outcome = "";
	else if (capture_table_options(departure->capture, entry->table)->tombstones_on_partition_drop)
		outcome = "; its keys are to be deleted from the topic";
	else
		expired_partition_store(departure->pipeline, entry);
	history_add(departure->pipeline, HISTORY_EXPIRY, InvalidXLogRecPtr, InvalidXLogRecPtr,
				psprintf("%s was %s%s", departure->description, verb, outcome));
}

PartitionDdl *
partition_ddl_before(const Node *statement)
{
	const PartitionCmd *detach = find_partition_command(statement, AT_DetachPartition);
	List *tables = list_concat(moved_table(statement, AT_DetachPartition, AT_DropInherit),
							   ddl_dropped_tables(statement));
	List *pipelines = tables != NIL ? ddl_updated_pipelines() : NIL;
	PartitionDdl *ddl;
	ListCell *cell;

	/* A TRUNCATE that failed in a subtransaction has left its tables here. */
	if (IsA(statement, TruncateStmt))
		truncated = NIL;
	if (pipelines == NIL)
		return NULL;

	/* This is the statement's own first lock, which keeps the parent's partitions as they are. */
	if (IsA(statement, AlterTableStmt))
	{
		AlterTableStmt *alter = (AlterTableStmt *) unconstify(Node *, statement);

		(void) AlterTableLookupRelation(alter, AlterTableGetLockLevel(alter->cmds));
		tables = moved_table(statement, AT_DetachPartition, AT_DropInherit);
	}
	tables = sorted_oids(hiding_with_descendants(tables));
	ddl = palloc0(sizeof(PartitionDdl));
	ddl->is_concurrent = detach != NULL && detach->concurrent;
	dropped_empty = NIL;
	foreach (cell, pipelines)
		if (tables != NIL)
			ddl->departures =
				list_concat(ddl->departures, describe_leaves(lfirst(cell), statement, tables));

	/* The rows leave with the first of its two transactions, and there may be no second. */
	if (ddl->is_concurrent)
		foreach (cell, ddl->departures)
			record(lfirst(cell), "detached", false);
	return ddl;
}

static void
record_if_left(const Departure *departure)
{
	const ExpiredPartition *entry = &departure->entry;
	Oid leaf = entry->partition;

	if (get_rel_name(entry->table) == NULL)
		return;
	if (get_rel_name(leaf) == NULL)
		record(departure, "dropped", list_member_oid(dropped_empty, leaf));
	else if (publication_topmost(departure->selection, leaf) != entry->table)
		record(departure, "detached",
			   compat_relation_is_locked_by_me(leaf, AccessExclusiveLock) && is_empty(leaf));
}

/* A pipeline may have been dropped while the statement waited for its locks. */
static void
record_departures(List *departures)
{
	List *pipelines = ddl_updated_pipelines();
	ListCell *cell;

	foreach (cell, departures)
		if (pipeline_with_id(pipelines, ((const Departure *) lfirst(cell))->pipeline->id) != NULL)
			record_if_left(lfirst(cell));
}

/* Transactions that began before a concurrent detaching could write to the leaves until now. */
static void
note_detached(const RangeVar *partition)
{
	List *leaves = hiding_with_descendants(ddl_table_named(partition));
	ListCell *cell;

	if (leaves != NIL && ddl_updated_pipelines() != NIL)
		foreach (cell, leaves)
			expired_partition_await_delivery(lfirst_oid(cell));
}

static void
note_attached(List *tables)
{
	List *pipelines = ddl_updated_pipelines();
	ListCell *cell;
	ListCell *leaf;

	tables = hiding_with_descendants(tables);
	foreach (cell, pipelines)
		foreach (leaf, tables)
			if (expired_partition_forget_returned(lfirst(cell), lfirst_oid(leaf)))
				problem_store_drift(lfirst(cell), lfirst_oid(leaf),
									psprintf("table %s has come back as a %s",
											 qualified_table_name(lfirst_oid(leaf)),
											 table_descendant_kind(lfirst_oid(leaf))),
									"The topic may have rows that were deleted meanwhile.");
}

static bool
is_truncated_alone(const TruncateStmt *truncate, Oid table)
{
	ListCell *cell;

	foreach (cell, truncate->relations)
		if (!lfirst_node(RangeVar, cell)->inh &&
			RangeVarGetRelid(lfirst(cell), NoLock, true) == table)
			return true;
	return false;
}

/* A pipeline that skips truncates leaves all rows in the topic, and so the older ones too. */
static void
note_truncated(const TruncateStmt *truncate, List *tables)
{
	List *pipelines = ddl_updated_pipelines();
	ListCell *cell;
	ListCell *keeper;

	foreach (cell, pipelines)
	{
		const Pipeline *pipeline = lfirst(cell);
		List *keepers = expired_partitions_tables(pipeline, tables);

		foreach (keeper, keepers)
		{
			Oid table = lfirst_oid(keeper);
			const Capture *capture = capture_for_ddl(pipeline, list_make1_oid(table));
			const TableSelection *selection = capture_selection(capture);

			if (selection != NULL && !is_truncated_alone(truncate, table) &&
				(capture_operations(capture, selection, table) & OPERATION_TRUNCATE))
				expired_partitions_forget(pipeline, table);
		}
	}
}

void
partition_ddl_after(const Node *statement, const PartitionDdl *before)
{
	const PartitionCmd *finalize = find_partition_command(statement, AT_DetachPartitionFinalize);
	List *attached = moved_table(statement, AT_AttachPartition, AT_AddInherit);

	if (before != NULL || finalize != NULL || attached != NIL)
		CommandCounterIncrement();
	if (before != NULL && before->is_concurrent)
		finalize = find_partition_command(statement, AT_DetachPartition);
	else if (before != NULL && before->departures != NIL)
		record_departures(before->departures);
	if (finalize != NULL)
		note_detached(finalize->name);
	if (attached != NIL)
		note_attached(attached);
	if (IsA(statement, TruncateStmt) && truncated != NIL)
	{
		List *tables = truncated;

		truncated = NIL;
		note_truncated((const TruncateStmt *) statement, tables);
		list_free(tables);
	}
}
