/*
 * published_tables.c
 *		Has a table backfilled when a user adds it to a publication that a pipeline reads.
 *
 * For a publication that a pipeline has made, cdc_add_table() sees to that.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"

#include "config/catalog.h"
#include "config/snapshot_queue.h"
#include "control/published_tables.h"
#include "state/announce.h"
#include "state/slot_state.h"

struct PublishedTables
{
	const char *publication;
	List *pipelines;
	List *tables;
};

static List *
tables_of(const char *publication)
{
	const TableSelection *selection = publication_lookup(publication);

	return selection ? publication_tables(selection) : NIL;
}

/* As one has that has finished, or that is being restored: a dump adds its tables one by one. */
static bool
has_lost_slot(const Pipeline *pipeline)
{
	SlotState slot;

	return pipeline->goal == GOAL_FINISHED || (!XLogRecPtrIsInvalid(pipeline->start_lsn) &&
											   !slot_state_read_ours(pipeline->slot_name, &slot));
}

PublishedTables *
published_tables_before(const Node *statement)
{
	const AlterPublicationStmt *alter = (const AlterPublicationStmt *) statement;
	PublishedTables *before;
	List *pipelines;
	ListCell *cell;

	if (!IsA(statement, AlterPublicationStmt) || alter->pubobjects == NIL ||
		alter->action == AP_DropObjects || IsBinaryUpgrade)
		return NULL;

	pipelines = pipeline_list();
	foreach (cell, pipelines)
	{
		const Pipeline *pipeline = lfirst(cell);

		if (pipeline->owns_publication || strcmp(pipeline->publication_name, alter->pubname) != 0 ||
			pipeline->goal == GOAL_DROPPED || has_lost_slot(pipeline))
			pipelines = foreach_delete_current(pipelines, cell);
	}
	if (pipelines == NIL)
		return NULL;

	before = palloc(sizeof(PublishedTables));
	*before = (PublishedTables){alter->pubname, pipelines, tables_of(alter->pubname)};
	return before;
}

static void
backfill(const Pipeline *pipeline, List *tables)
{
	const Capture *capture = capture_for_pipeline(pipeline);
	List *captured = capture_tables(capture);
	bool any = false;
	ListCell *cell;

	foreach (cell, tables)
	{
		if (!list_member_oid(captured, lfirst_oid(cell)) ||
			!snapshot_queue_table(pipeline, capture, lfirst_oid(cell), CAUSE_ADDED, NULL))
			continue;
		catalog_run("UPDATE outbox_cdc.table_options SET captured_from = NULL"
					" WHERE pipeline = $1::uuid AND tbl = $2::oid::regclass",
					pipeline->id, psprintf("%u", lfirst_oid(cell)));
		any = true;
	}
	if (any)
		announce_at_commit(ANNOUNCE_CHANGED, pipeline->id);
}

void
published_tables_after(const PublishedTables *before)
{
	List *added;
	ListCell *cell;

	if (before == NULL)
		return;
	CommandCounterIncrement();
	added = list_difference_oid(tables_of(before->publication), before->tables);
	foreach (cell, before->pipelines)
		backfill(lfirst(cell), added);
}
