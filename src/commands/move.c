/*
 * move.c
 *		Moves a pipeline to another Kafka cluster.
 *
 * The slot and the spool stay as they are, so each change goes to the old cluster or to the new
 * one, and there is no gap. The catalog only ceases to expect an offset. One that the new cluster
 * does have is checked as ever, so a copy of the server cannot move in on the original.
 */
#include "postgres.h"

#include "catalog/history.h"
#include "catalog/progress.h"
#include "catalog/snapshot_queue.h"
#include "commands/move.h"
#include "commands/pipelines.h"
#include "commands/revision.h"

/* An outbox's rows are events, which consumers have had from the old cluster. */
static void
queue_snapshots(const Pipeline *pipeline)
{
	const Capture *capture = capture_for_pipeline(pipeline);
	List *tables = capture_tables(capture);
	ListCell *cell;

	foreach (cell, tables)
		if (!capture_is_outbox(capture, lfirst_oid(cell)))
			snapshot_queue_add(pipeline, lfirst_oid(cell), CAUSE_START, NULL);
}

void
move_pipeline(Pipeline *locked, Jsonb *changes, bool with_snapshots)
{
	const Pipeline *pipeline;

	(void) revision_begin(locked, PIPELINE_CHANGED);
	pipelines_alter(locked, changes);
	pipeline = pipeline_get(locked->name);
	progress_store_move(pipeline);
	if (with_snapshots)
		queue_snapshots(pipeline);
	history_add(pipeline, HISTORY_MOVE, InvalidXLogRecPtr, InvalidXLogRecPtr,
				with_snapshots
					? "cdc_move: another Kafka cluster gets every row, and all further changes"
					: "cdc_move: another Kafka cluster gets all further changes");
}
