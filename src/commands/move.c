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
#include "commands/option_changes.h"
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

/* Only the worker can tell whether another cluster may explain a stop, and its hint says so. */
static bool
asks_for_move(const Failure *failure)
{
	return failure != NULL && failure->hint != NULL && strstr(failure->hint, "cdc_move(") != NULL;
}

/* A call with no options says that the same options now lead elsewhere, so it is no repeat. */
static bool
is_repeat(const Pipeline *pipeline, Jsonb *changes, const Failure *failure)
{
	return settings_from_jsonb(changes) != NIL && !asks_for_move(failure) &&
		   option_changes_are_idle(pipeline->settings, changes, SCOPE_CREATION) &&
		   history_has_current_move(pipeline);
}

void
move_pipeline(Pipeline *locked, Jsonb *changes, bool with_snapshots)
{
	const Failure *failure = locked->failure ? locked->failure : locked->former_failure;
	Pipeline *pipeline;

	if (is_repeat(locked, changes, failure))
	{
		ereport(NOTICE, errmsg("pipeline \"%s\" has been moved there already", locked->name),
				errhint("If the same options now lead to another cluster: SELECT cdc_move('%s').",
						locked->name));
		return;
	}
	(void) revision_begin(locked, PIPELINE_CHANGED);
	pipelines_alter(locked, changes);
	pipeline = pipeline_get(locked->name);
	progress_store_move(pipeline);

	/* A slot that has passed changes must still be noticed, so that offset comes along. */
	if (failure != NULL && reason_from_code(failure->reason) == REASON_SLOT_AHEAD_OF_OFFSET &&
		!asks_for_move(failure) && XLogRecPtrIsInvalid(pipeline->set_offset))
	{
		pipeline->set_offset = pipeline->known_lsn;
		progress_store_request(pipeline);
	}
	if (with_snapshots)
		queue_snapshots(pipeline);
	history_add(pipeline, HISTORY_MOVE, InvalidXLogRecPtr, InvalidXLogRecPtr,
				with_snapshots
					? "cdc_move: another Kafka cluster gets every row, and all further changes"
					: "cdc_move: another Kafka cluster gets all further changes");
}
