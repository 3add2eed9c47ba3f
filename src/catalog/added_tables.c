/*
 * added_tables.c
 *		Backfills what has come to be captured, by comparing before and after.
 */
#include "postgres.h"

#include "catalog/pg_publication.h"
#include "storage/lmgr.h"

#include "catalog/added_tables.h"
#include "catalog/snapshot_queue.h"
#include "common/oid_list.h"

/*
 * A table that another transaction creates and fills while a list is being changed would be missed
 * twice: the change cannot see it, and the stream passes its rows before the change has committed.
 * So the two meet at this lock, which names no real object.
 */
static void
lock_set_of_tables(LOCKMODE mode)
{
	LockDatabaseObject(PublicationRelationId, InvalidOid, 0, mode);
}

void
newcomers_note_creation(void)
{
	lock_set_of_tables(RowExclusiveLock);
}

void
newcomers_hold_creation(void)
{
	lock_set_of_tables(ShareRowExclusiveLock);
}

CapturedTables
newcomers_before(const Capture *capture)
{
	const TableSelection *selection = capture_require_selection(capture);
	CapturedTables captured = {publication_tables(selection)};
	ListCell *cell;

	foreach (cell, captured.tables)
		captured.parts =
			list_concat(captured.parts, publication_parts(selection, lfirst_oid(cell)));
	list_sort(captured.parts, list_oid_cmp);
	return captured;
}

List *
newcomers_backfill(const Pipeline *pipeline, const Capture *capture, CapturedTables before)
{
	const TableSelection *selection = capture_require_selection(capture);
	List *tables = publication_tables(selection);
	List *queued = NIL;
	ListCell *cell;

	foreach (cell, tables)
	{
		Oid table = lfirst_oid(cell);
		List *parts;
		ListCell *part;

		if (!snapshot_queue_is_wanted(capture, table))
			continue;
		if (!sorted_oids_have(before.tables, table))
		{
			queued = lappend_oid(queued, table);
			continue;
		}
		parts = publication_parts(selection, table);
		foreach (part, parts)
			if (!sorted_oids_have(before.parts, lfirst_oid(part)))
				queued = lappend_oid(queued, lfirst_oid(part));
	}
	foreach (cell, queued)
		snapshot_queue_add(pipeline, lfirst_oid(cell), CAUSE_ADDED, NULL);
	return queued;
}
