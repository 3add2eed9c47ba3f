/*
 * added_tables.c
 *		Backfills what has come to be captured, by comparing before and after a change.
 */
#include "postgres.h"

#include "catalog/pg_publication.h"
#include "storage/lmgr.h"

#include "catalog/added_tables.h"
#include "catalog/history.h"
#include "catalog/expired_partitions.h"
#include "catalog/horizon.h"
#include "catalog/problem.h"
#include "catalog/snapshot_queue.h"
#include "common/oid_list.h"

/*
 * If one transaction creates and fills a table while another changes a list of names, the table
 * could be missed twice. The change cannot see it, so it queues no snapshot, and the stream passes
 * over its rows, because they commit before the change. This lock, which names no real object,
 * makes one of the two wait for the other. There is one for each role's tables, and one for all.
 */
static void
lock_set_of_tables(Oid owner, LOCKMODE mode)
{
	/* The sub-id tells it from the lock on a publication whose OID is the same as the role's. */
	LockDatabaseObject(PublicationRelationId, owner, 1, mode);
}

void
added_tables_lock_for_create(Oid owner)
{
	lock_set_of_tables(InvalidOid, RowExclusiveLock);
	lock_set_of_tables(owner, RowExclusiveLock);
}

void
added_tables_block_creates_for(Oid owner)
{
	lock_set_of_tables(owner, ShareRowExclusiveLock);
}

void
added_tables_block_creates(void)
{
	added_tables_block_creates_for(InvalidOid);
}

CapturedTables
added_tables_before(const Capture *capture)
{
	const TableSelection *selection = capture_require_selection(capture);
	CapturedTables captured = {publication_tables(selection)};
	ListCell *cell;

	foreach (cell, captured.tables)
		captured.leaves =
			list_concat(captured.leaves, publication_leaves(selection, lfirst_oid(cell)));
	list_sort(captured.leaves, list_oid_cmp);
	return captured;
}

/* Decoding may report the same. It uses the same words, so that the two are one problem. */
void
added_tables_note_successor(const Pipeline *pipeline, const VacatedName *name)
{
	Oid table = vacated_name_holder(name);
	const char *event =
		psprintf("table %s has taken the place of another table", qualified_table_name(table));

	vacated_name_close(pipeline, name);
	history_add(pipeline, HISTORY_SUCCESSION, InvalidXLogRecPtr, InvalidXLogRecPtr, event);
	problem_end_succeeded(pipeline, table);
	if (!name->is_outbox)
		problem_store_drift(pipeline, table, event, "");
}

void
added_tables_note_return(const Pipeline *pipeline, Oid table)
{
	expired_partitions_store_unknown(pipeline, table);
	problem_store_drift(pipeline, table,
						psprintf("table %s is captured again", qualified_table_name(table)),
						"The topic may have rows that were deleted meanwhile.");
}

/* A successor that its DDL could not bring into capture has been given its options already. */
static void
note_late_successors(const Pipeline *pipeline, List *added)
{
	List *names =
		added != NIL && !pipeline->awaits_update ? vacated_names_in_use(pipeline, added) : NIL;
	ListCell *cell;

	foreach (cell, names)
		added_tables_note_successor(pipeline, lfirst(cell));
}

/* A new table gets one snapshot. Of a table that was captured before, each new leaf gets one. */
List *
added_tables_backfill(const Pipeline *pipeline, const Capture *capture, CapturedTables before)
{
	const TableSelection *selection = capture_require_selection(capture);
	List *tables = publication_tables(selection);
	List *added = oids_except(tables, before.tables);
	List *queued = NIL;
	ListCell *cell;

	foreach (cell, tables)
	{
		Oid table = lfirst_oid(cell);
		List *leaves;
		ListCell *leaf;

		if (!snapshot_queue_is_wanted(capture, table))
			continue;
		if (!sorted_oids_have(before.tables, table))
		{
			queued = lappend_oid(queued, table);
			continue;
		}
		leaves = publication_leaves(selection, table);
		foreach (leaf, leaves)
			if (!sorted_oids_have(before.leaves, lfirst_oid(leaf)))
				queued = lappend_oid(queued, lfirst_oid(leaf));
	}
	foreach (cell, queued)
		snapshot_queue_add(pipeline, lfirst_oid(cell), CAUSE_ADDED, NULL);
	foreach (cell, added)
		horizon_move(pipeline->name, lfirst_oid(cell), HORIZON_JOINED);
	note_late_successors(pipeline, added);
	return queued;
}
