/*
 * position.c
 *		An operator's ways past a stop: setting the offset, resolving a mismatch and skipping an
 *		event.
 *
 * None of them touches the slot or writes to Kafka, which could not be rolled back. Each stores a
 * request, and the next worker carries that out after its own checks.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "catalog/history.h"
#include "catalog/problem.h"
#include "catalog/progress.h"
#include "catalog/publication.h"
#include "catalog/snapshot_queue.h"
#include "catalog/spool_changes.h"
#include "catalog/spool_store.h"
#include "catalog/table_options.h"
#include "commands/position.h"
#include "commands/revision.h"
#include "common/event_id.h"
#include "common/wal.h"
#include "kafka_client/kafka_probe.h"
#include "shmem/slot_state.h"
#include "worker/position/identity.h"

/* For each of two requests to Kafka. A server that is running the pipeline answers much sooner. */
#define ROLL_CALL_TIMEOUT_MS 2000

/*
 * Whether the pipeline has lost its slot or has a resolution pending. It sends nothing then,
 * although it may not have failed yet: its worker may still be waiting for Kafka before it can say
 * so.
 */
static bool
is_unsettled(const Pipeline *pipeline)
{
	if (pipeline->resolution != RESOLVE_NOTHING)
		return true;
	return !XLogRecPtrIsInvalid(pipeline->start_lsn) &&
		   (!slot_state_is_ready(pipeline->slot_name) ||
			progress_read_replacement(pipeline) != REASON_NONE);
}

/*
 * Begins a revision of a pipeline that is not streaming, and refuses any other. The struct keeps
 * the failure that the revision clears in the catalog, because the callers need it.
 */
static void
begin_change_of_stopped(Pipeline *pipeline, const char *hint)
{
	Failure *failure = revision_begin(pipeline, PIPELINE_CHANGED);

	if (failure == NULL && pipeline->goal != GOAL_PAUSED && !is_unsettled(pipeline))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("pipeline \"%s\" is neither paused nor failed", pipeline->name),
				errhint("%s", hint));
	pipeline->failure = failure;
}

/* Where the next events come from: the spool's start, or the slot. Invalid if there is neither. */
static XLogRecPtr
source_position(const Pipeline *pipeline)
{
	SlotState slot;
	bool has_slot = slot_state_read_ours(pipeline->slot_name, &slot);

	return spool_delivered_lsn(pipeline, has_slot ? slot.confirmed_flush : InvalidXLogRecPtr);
}

/*
 * Stores the request that the caller has set in the struct. The history gets the range of WAL
 * between where the pipeline was and "to", which is the end of the WAL if it is invalid.
 */
static void
record_request(const Pipeline *pipeline, XLogRecPtr to, const char *detail)
{
	XLogRecPtr from = pipeline->failure ? pipeline->known_lsn : source_position(pipeline);

	if (XLogRecPtrIsInvalid(to))
		to = wal_flushed_end();
	if (XLogRecPtrIsInvalid(from))
		from = pipeline->known_lsn;
	progress_store_request(pipeline);
	history_add(pipeline, HISTORY_RESOLUTION, Min(from, to), Max(from, to), detail);
}

/*
 * An earlier offset would bring nothing back, and would look like a gap. This comes before the
 * check that the pipeline is paused, so that nobody pauses it in vain.
 */
static void
refuse_replay(const Pipeline *pipeline, XLogRecPtr lsn)
{
	XLogRecPtr first = source_position(pipeline);
	const char *why;

	if (XLogRecPtrIsInvalid(lsn) || XLogRecPtrIsInvalid(pipeline->start_lsn))
		return;
	if (XLogRecPtrIsInvalid(first))
		why = "It has no slot, and so no changes to send.";
	else if (lsn < first)
		why = psprintf("It has let go of the changes before %X/%X, and PostgreSQL cannot decode "
					   "them again.",
					   LSN_FORMAT_ARGS(first));
	else
		return;
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("pipeline \"%s\" cannot replay from %X/%X", pipeline->name, LSN_FORMAT_ARGS(lsn)),
		errdetail_internal("%s", why),
		errhint("To send every row again as it is now: SELECT cdc_snapshot('%s'). To read past "
				"events again, set the consumer's offsets back in Kafka.",
				pipeline->name));
}

void
position_set_offset(Pipeline *pipeline, XLogRecPtr lsn)
{
	XLogRecPtr wal_end = wal_inserted_end();

	refuse_replay(pipeline, lsn);
	begin_change_of_stopped(pipeline, "Call cdc_pause() first.");
	if (options_offset_topic(pipeline_options(pipeline)) == NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("pipeline \"%s\" keeps no offset", pipeline->name),
			errhint("With offset.storage=none, move the slot with pg_replication_slot_advance()."));
	if (XLogRecPtrIsInvalid(lsn) || lsn > wal_end)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%X/%X is not a position in this server's WAL", LSN_FORMAT_ARGS(lsn)),
				errhint("The WAL ends at %X/%X. A later offset would skip changes yet to be made.",
						LSN_FORMAT_ARGS(wal_end)));

	pipeline->set_offset = lsn;
	record_request(pipeline, lsn, psprintf("cdc_set_offset: %X/%X", LSN_FORMAT_ARGS(lsn)));
}

/* Whether the resolution is a way past a failure with this reason. */
static bool
resolves(Resolution resolution, Reason reason)
{
	bool slot_lost = reason == REASON_SLOT_MISSING || reason == REASON_SLOT_INVALIDATED;
	bool slot_ahead = reason == REASON_SLOT_AHEAD_OF_OFFSET;
	bool offset_ahead = reason == REASON_OFFSET_AHEAD_OF_SLOT;
	bool has_gap = slot_lost || slot_ahead || reason == REASON_SPOOL_DAMAGED;

	if (resolution == RESOLVE_TRUST_OFFSET)
		return offset_ahead;
	if (resolution == RESOLVE_TRUST_SLOT)
		return slot_ahead;
	if (resolution == RESOLVE_ACCEPT_GAP || resolution == RESOLVE_RESNAPSHOT)
		return has_gap;
	return has_gap || offset_ahead || reason == REASON_IDENTITY_CHANGED ||
		   reason == REASON_OFFSET_UNREADABLE;
}

static void
call_roll(void *argument)
{
	const Pipeline *pipeline = argument;

	publisher_request_offset(pipeline->id);
	if (!kafka_probe_await(ROLL_CALL_TIMEOUT_MS))
		return;
	publisher_request_roll_call(true);
	if (kafka_probe_await(ROLL_CALL_TIMEOUT_MS) && !publisher->probe_result.usable)
		identity_refuse_adoption(pipeline->name);
}

/*
 * Refuses an adoption at once if another server answers that it is running the pipeline. This is
 * only a courtesy to the caller. The worker makes a whole roll call before it adopts, so if nobody
 * answers here, or Kafka is away, nothing has been decided.
 */
static void
refuse_if_running_elsewhere(Pipeline *pipeline)
{
	const Options *options = pipeline_options(pipeline);
	const KafkaConfig *client = kafka_config_load(options);

	/*
	 * The probe has a transactional id, which it never uses, so that an open Kafka transaction does
	 * not delay its reading.
	 */
	if (options_offset_topic(options) != NULL && client->error == NULL)
		kafka_probe_run(pipeline->name, pipeline->id, options, client, call_roll, pipeline);
}

/*
 * Returns the table of the blocked event, or InvalidOid for all tables. That is the answer if the
 * table is not known, and if it has ancestors, since an outbox's options are stored under its root.
 */
static Oid
skipped_table(const Failure *failure)
{
	Oid table = failure->table ? atooid(failure->table) : InvalidOid;

	return table_ancestors(table) != NIL ? InvalidOid : table;
}

/*
 * Gives up the spooled records of the table at which the pipeline has stopped. That moves neither
 * the slot nor the offset, so the worker has nothing to check, and the gap is recorded here.
 */
static void
omit_from_spool(Pipeline *pipeline, const Failure *failure, Resolution resolution)
{
	Oid table = atooid(failure->table);
	bool exists = get_rel_name(table) != NULL;
	const Capture *capture = capture_for_pipeline(pipeline);
	Oid topmost =
		exists ? publication_topmost(capture_require_selection(capture), table) : InvalidOid;

	spool_omission_store(pipeline, table,
						 reason_from_code(failure->reason) == REASON_SPOOL_OUTDATED);
	history_add(
		pipeline, HISTORY_GAP, source_position(pipeline), wal_inserted_end(),
		psprintf("%s: the spooled records of %s were left out", resolution_names[resolution],
				 exists ? psprintf("table %s", qualified_table_name(table)) : "a dropped table"));

	/* A receipt may cover rows of which only some were sent. */
	table_options_break_capture(pipeline, skipped_table(failure));
	problem_store_gap_in(pipeline, table,
						 resolution == RESOLVE_RESNAPSHOT ? REPAIR_REQUESTED : REPAIR_BY_ACTION);
	if (resolution == RESOLVE_RESNAPSHOT && OidIsValid(topmost))
		snapshot_queue_table(pipeline, capture, topmost, CAUSE_REQUEST, NULL);
	pipeline_store_goal(pipeline, GOAL_RUNNING);
}

void
position_resolve(Pipeline *pipeline, const char *action)
{
	const Failure *failure = pipeline->failure;
	Resolution resolution = resolution_from_name(action);

	begin_change_of_stopped(pipeline, "There is nothing to resolve.");
	if (resolution == RESOLVE_NOTHING)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown action for pipeline \"%s\"", pipeline->name),
				errhint("Valid actions: trust_offset, trust_slot, accept_gap, resnapshot, adopt, "
						"force_adopt."));
	if ((resolution == RESOLVE_ACCEPT_GAP || resolution == RESOLVE_RESNAPSHOT) && failure != NULL &&
		spool_omission_resolves(pipeline, failure))
	{
		omit_from_spool(pipeline, failure, resolution);
		return;
	}
	if (failure != NULL && !resolves(resolution, reason_from_code(failure->reason)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s does not resolve %s, on which pipeline \"%s\" has stopped",
					   resolution_names[resolution], failure->reason, pipeline->name),
				errhint("%s", failure->hint));
	if (resolution == RESOLVE_ADOPT && !pipeline->is_dry)
		refuse_if_running_elsewhere(pipeline);

	pipeline->resolution = resolution;
	record_request(pipeline, source_position(pipeline),
				   psprintf("cdc_resolve: %s", resolution_names[resolution]));
	pipeline_store_goal(pipeline, GOAL_RUNNING);
}

void
position_skip(Pipeline *pipeline, const char *id)
{
	const Failure *failure = revision_begin(pipeline, PIPELINE_CHANGED);
	EventPosition event;

	if (failure == NULL || failure->event_id == NULL || strcmp(failure->event_id, id) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("that event is not what blocks pipeline \"%s\"", pipeline->name),
				errhint("Only the event that blocked_event in cdc_status() names can be skipped."));

	event = event_id_position(id);
	skipped_event_add(pipeline, event, failure->row_xid);

	/*
	 * Clean-up must not delete the row of an event that Kafka does not have. If we do not know
	 * which row that is, it must leave all rows that the table has so far.
	 */
	if (failure->row_xid == NULL)
		table_options_break_capture(pipeline, skipped_table(failure));
	if (failure->table != NULL)
		problem_store_skip(pipeline, atooid(failure->table), event.commit_lsn);
	history_add(pipeline, HISTORY_SKIP, event.commit_lsn, event.commit_lsn,
				psprintf("event %s: %s", id, failure->message));
}
