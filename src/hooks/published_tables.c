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

#include "catalog/added_tables.h"
#include "catalog/query.h"
#include "catalog/xact_callback.h"
#include "hooks/published_tables.h"
#include "shmem/slot_state.h"

struct PublishedTables
{
	List *pipelines;
	CapturedTables *captured; /* by each */
};

/* As one has that has finished, or that is being restored: a dump adds its tables one by one. */
static bool
has_lost_slot(const Pipeline *pipeline)
{
	SlotState slot;

	return pipeline->goal == GOAL_FINISHED || (!XLogRecPtrIsInvalid(pipeline->start_lsn) &&
											   !slot_state_read_ours(pipeline->slot_name, &slot));
}

/* Only a superuser may add a schema, so nobody else gets to hold up CREATE TABLE. */
static bool
adds_schema(const AlterPublicationStmt *alter)
{
	ListCell *cell;

	foreach (cell, alter->pubobjects)
		if (lfirst_node(PublicationObjSpec, cell)->pubtable == NULL)
			return superuser();
	return false;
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
	if (pipelines == NIL || publication_lookup(alter->pubname) == NULL)
		return NULL;

	if (adds_schema(alter))
		newcomers_hold_creation();
	before = palloc(sizeof(PublishedTables));
	*before = (PublishedTables){pipelines, palloc(list_length(pipelines) * sizeof(CapturedTables))};
	foreach (cell, pipelines)
		before->captured[foreach_current_index(cell)] =
			newcomers_before(capture_for_pipeline(lfirst(cell)));
	return before;
}

static void
backfill(const Pipeline *pipeline, CapturedTables before)
{
	List *queued = newcomers_backfill(pipeline, capture_for_pipeline(pipeline), before);
	ListCell *cell;

	foreach (cell, queued)
		catalog_run("UPDATE outbox_cdc.table_options SET captured_from = NULL"
					" WHERE pipeline = $1::uuid AND tbl = $2::oid::regclass",
					pipeline->id, psprintf("%u", lfirst_oid(cell)));
	if (queued != NIL)
		announce_at_commit(ANNOUNCE_CHANGED, pipeline->id);
}

void
published_tables_after(const PublishedTables *before)
{
	ListCell *cell;

	if (before == NULL)
		return;
	CommandCounterIncrement();
	foreach (cell, before->pipelines)
		backfill(lfirst(cell), before->captured[foreach_current_index(cell)]);
}
