/*
 * reconcile.c
 *		Settles where a worker starts. docs/position.md gives the rules.
 *
 * No offset or event is written until every check has passed, so a copy of the server cannot
 * disturb the original. A gap is committed to the history before anything moves over it, together
 * with set_offset, so that a start which is cut short neither hides the gap nor records it twice.
 */
#include "postgres.h"

#include "pgstat.h"
#include "replication/slot.h"

#include "catalog/history.h"
#include "catalog/progress.h"
#include "catalog/snapshot_queue.h"
#include "common/wal.h"
#include "kafka_client/publisher_conn.h"
#include "shmem/crash_counter.h"
#include "shmem/process.h"
#include "worker/core/commit_gate.h"
#include "worker/core/event_loop.h"
#include "worker/core/my_pipeline.h"
#include "worker/position/identity.h"
#include "worker/position/reconcile.h"
#include "worker/position/slot.h"

typedef struct Start
{
	Pipeline *pipeline;
	const Options *options;
	const char *topic; /* NULL without offsets */
	Reason slot_loss;
	bool has_offset;
	bool expects_offset; /* one has been stored in this topic before */
	StoredOffset offset;
	bool resnapshot_unasked; /* by snapshot.mode=when_needed */

	/* The history row for record_decision(). */
	HistoryKind kind;
	XLogRecPtr from;
	XLogRecPtr to;
	const char *detail;
	bool resnapshot;
} Start;

static bool
is_adopting(const Pipeline *pipeline)
{
	return pipeline->resolution == RESOLVE_ADOPT || pipeline->resolution == RESOLVE_FORCE_ADOPT;
}

static bool
may_replace_slot(const Pipeline *pipeline)
{
	return pipeline->resolution == RESOLVE_ACCEPT_GAP ||
		   pipeline->resolution == RESOLVE_RESNAPSHOT || is_adopting(pipeline);
}

static bool
stops_for_lost_slot(const Start *start)
{
	return start->slot_loss != REASON_NONE && !may_replace_slot(start->pipeline);
}

/* How far delivery is known to have got; without an offset, it may have got further. */
static XLogRecPtr
delivered_lsn(const Start *start)
{
	if (start->has_offset)
		return start->offset.position.lsn;
	return Max(start->pipeline->known_lsn, self->status.known_lsn);
}

static void
fetch_offset(const Start *start)
{
	Topic topic = offset_topic_of(start->options);

	pgstat_report_activity(STATE_RUNNING, "reading the offset");
	link_put_offset_request(&topic, start->pipeline->id);
	for (pump_flush(); publisher.found.search == 0; pump_wait(PUMP_IDLE_MS))
	{
		/* The offset might explain the loss better, but the news must not wait for Kafka. */
		if (stops_for_lost_slot(start) && publisher.health == KAFKA_UNREACHABLE)
			slot_refuse_lost(start->pipeline, start->slot_loss, delivered_lsn(start));
	}
}

static void
examine_offset(Start *start)
{
	const Pipeline *pipeline = start->pipeline;
	bool replaced = !XLogRecPtrIsInvalid(pipeline->set_offset);
	const char *difference;

	if (publisher.found.search == OFFSET_UNREADABLE && !replaced && !is_adopting(pipeline))
		ereport(
			ERROR, errcode(ERRCODE_DATA_CORRUPTED), errreason(REASON_OFFSET_UNREADABLE),
			errmsg("the offset in topic \"%s\" is damaged, or from a later release", start->topic),
			errhint("Install that release and call cdc_resume(), or go on from the slot with "
					"SELECT cdc_resolve('%s', 'adopt').",
					pipeline->name));
	if (publisher.found.search != OFFSET_FOUND)
		return;

	/* An adoption was committed, and its own offset has not been stored yet. */
	if (publisher.found.offset.source.epoch < pipeline->epoch &&
		(replaced || !start->expects_offset))
		return;

	start->has_offset = true;
	start->offset = publisher.found.offset;
	self_report_known_lsn(start->offset.position.lsn);
	if (!is_adopting(pipeline) &&
		(difference = identity_check(&start->offset, pipeline->epoch)) != NULL)
		identity_refuse(pipeline->name, difference);
}

/*
 * A block-level copy passes every check of the offset, and an adoption skips them. Only a roll call
 * shows that the original is still there. A promoted standby that has the slot makes none: it is
 * meant to replace its primary, which stops when it sees the new offset. One without the slot may
 * just as well be a restored backup.
 */
static void
require_sole_source(const Start *start)
{
	const Pipeline *pipeline = start->pipeline;
	bool is_failover = start->has_offset && !may_replace_slot(pipeline) &&
					   start->offset.source.timeline != identity_of_this_server(0).timeline;

	if (pipeline->resolution == RESOLVE_FORCE_ADOPT || is_failover || stops_for_lost_slot(start))
		return;
	pgstat_report_activity(STATE_RUNNING, "asking whether another server runs the pipeline");
	link_put_roll_call(is_adopting(pipeline));
	for (pump_flush(); publisher.findings == 0;)
		pump_wait(PUMP_IDLE_MS);
	if (publisher.finding.usable)
		return;
	if (is_adopting(pipeline))
		identity_refuse_adoption(pipeline->name);
	identity_refuse(pipeline->name, "another server is running this pipeline");
}

/*
 * Only a server that may go on fences the last producer. Until then its transaction may be open, so
 * the offset that was read says no more than whose it is.
 */
static void
take_over(Start *start)
{
	if (!publisher.transactional || stops_for_lost_slot(start))
		return;
	publisher.found.search = 0;
	link_put_frame(FRAME_TAKE_OVER, NULL, 0, NULL, 0);
	for (pump_flush(); publisher.found.search == 0;)
		pump_wait(PUMP_IDLE_MS);
	start->has_offset = false;
	memset(&start->offset, 0, sizeof(start->offset));
	examine_offset(start);
}

static void
move_offset(Start *start, XLogRecPtr lsn)
{
	start->offset.position = (WalPosition){lsn};
	start->offset.slot_lsn = lsn;
	start->offset.cursors.length = 0;

	/* An offset that is set back asks for the events after it again. */
	if (start->offset.last_event.commit_lsn >= lsn)
		start->offset.last_event = (EventPosition){0, 0};
	start->has_offset = true;
}

static void
commit_decision(void *argument)
{
	const Start *start = argument;

	slot_store_break(start->pipeline);
	progress_store_replacement(start->pipeline, REASON_NONE);
	if (start->resnapshot)
		snapshot_queue_again(start->pipeline, !start->resnapshot_unasked);
	snapshot_queue_take_up(start->pipeline);
	history_add(start->pipeline, start->kind, start->from, start->to, start->detail);
}

/* Uses up the resolution. From then on the offset counts as being at "to". */
static void
record_decision(Start *start, HistoryKind kind, XLogRecPtr from, XLogRecPtr to, const char *detail)
{
	Pipeline *pipeline = start->pipeline;

	start->kind = kind;
	start->from = from;
	start->to = to;
	start->detail = detail;
	start->resnapshot = pipeline->resolution == RESOLVE_RESNAPSHOT;
	pipeline->resolution = RESOLVE_NOTHING;
	pipeline->set_offset = start->topic ? to : InvalidXLogRecPtr;
	pipeline->known_lsn = to;
	process_run_transaction(commit_decision, start);
	ereport(LOG, errmsg("pipeline \"%s\" goes on from %X/%X: %s", pipeline->name,
						LSN_FORMAT_ARGS(to), detail));
}

/* For accept_gap, resnapshot and adopt: whatever the offset says, the slot is where we go on. */
static void
start_from_slot_by_request(Start *start)
{
	Pipeline *pipeline = start->pipeline;
	bool adopting = is_adopting(pipeline);
	XLogRecPtr from = delivered_lsn(start);
	bool needs_slot = MyReplicationSlot == NULL;
	XLogRecPtr slot;
	bool gap;

	if (needs_slot)
	{
		slot_replace(pipeline);
		slot_set_failover(start->options->slot_failover);
	}
	slot = slot_save();
	if (start->slot_loss != REASON_NONE)
		pipeline->start_lsn = slot;
	gap = start->slot_loss != REASON_NONE || (slot > from && (start->topic != NULL || !adopting));

	if (adopting)
	{
		pipeline->epoch = Max(pipeline->epoch, start->offset.source.epoch) + 1;
		start->offset.last_event = (EventPosition){0, 0};
	}
	record_decision(start, gap ? HISTORY_GAP : HISTORY_RESOLUTION, from, slot,
					psprintf("%s%s: %s, in epoch %u", resolution_names[pipeline->resolution],
							 start->resnapshot_unasked ? ", as snapshot.mode is when_needed" : "",
							 gap ? "changes before the slot's position may not be in Kafka"
								 : "going on from the slot",
							 pipeline->epoch));

	/* Any sooner, and a start that is cut short would leave a sound slot and no word of the gap. */
	if (needs_slot)
		slot_keep();
	move_offset(start, slot);
}

static char *
gap_size(XLogRecPtr from, XLogRecPtr to)
{
	return psprintf(UINT64_FORMAT " bytes", to > from ? to - from : 0);
}

static bool
trusts(const Start *start, Resolution once, MismatchStrategy always)
{
	return start->pipeline->resolution == once ||
		   start->options->mismatch_strategy == (int) always ||
		   start->options->mismatch_strategy == STRATEGY_TRUST_GREATER_LSN;
}

static void
settle_slot_ahead(Start *start, XLogRecPtr slot)
{
	const char *name = start->pipeline->name;
	XLogRecPtr from = delivered_lsn(start);
	const char *finding =
		start->has_offset
			? psprintf("the slot, at %X/%X, is %s ahead of the offset, at %X/%X",
					   LSN_FORMAT_ARGS(slot), gap_size(from, slot), LSN_FORMAT_ARGS(from))
			: psprintf("topic \"%s\" has lost the offset, last seen at %X/%X; the slot is at %X/%X",
					   start->topic, LSN_FORMAT_ARGS(from), LSN_FORMAT_ARGS(slot));

	if (!trusts(start, RESOLVE_TRUST_SLOT, STRATEGY_TRUST_SLOT))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errreason(REASON_SLOT_AHEAD_OF_OFFSET), errmsg_internal("%s", finding),
			errhint("Changes from %X/%X to %X/%X (%s) may not be in Kafka, and cannot be read "
					"again. To go on and record the gap, once: SELECT cdc_resolve('%s', "
					"'trust_slot'). Always: SELECT cdc_set_mismatch_strategy('%s', 'trust_slot').",
					LSN_FORMAT_ARGS(from), LSN_FORMAT_ARGS(slot), gap_size(from, slot), name,
					name));
	record_decision(start, HISTORY_GAP, from, slot, psprintf("trusted the slot: %s", finding));
	move_offset(start, slot);
}

static void
settle_offset_ahead(Start *start, XLogRecPtr slot)
{
	const char *name = start->pipeline->name;
	XLogRecPtr offset = start->offset.position.lsn;
	const char *finding =
		psprintf("the offset, at %X/%X, is %s ahead of the slot, at %X/%X", LSN_FORMAT_ARGS(offset),
				 gap_size(slot, offset), LSN_FORMAT_ARGS(slot));

	if (!trusts(start, RESOLVE_TRUST_OFFSET, STRATEGY_TRUST_OFFSET))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errreason(REASON_OFFSET_AHEAD_OF_SLOT), errmsg_internal("%s", finding),
			errhint("To skip the changes from %X/%X to %X/%X (%s), once: SELECT cdc_resolve('%s', "
					"'trust_offset'). Always: SELECT cdc_set_mismatch_strategy('%s', "
					"'trust_offset'). To publish them: SELECT cdc_set_offset('%s', '%X/%X').",
					LSN_FORMAT_ARGS(slot), LSN_FORMAT_ARGS(offset), gap_size(slot, offset), name,
					name, name, LSN_FORMAT_ARGS(slot)));
	record_decision(start, HISTORY_RESOLUTION, slot, offset,
					psprintf("trusted the offset: %s", finding));
}

static void
compare_positions(Start *start)
{
	const Pipeline *pipeline = start->pipeline;
	XLogRecPtr slot = slot_save();

	if (start->topic == NULL ||
		(!start->expects_offset && XLogRecPtrIsInvalid(pipeline->set_offset)))
	{
		/* Changing offset.topic would otherwise be a way past a mismatch that left no trace. */
		if (pipeline->offset_topic != NULL)
			record_decision(
				start, HISTORY_RESOLUTION, delivered_lsn(start), slot,
				psprintf("left the offset in topic \"%s\" behind", pipeline->offset_topic));
		move_offset(start, slot);
	}
	else if (!start->has_offset || slot > start->offset.position.lsn)
		settle_slot_ahead(start, slot);
	else if (slot < start->offset.slot_lsn)
		settle_offset_ahead(start, slot);
}

/* Also finishes a checkpoint that was cut short. */
static void
align_slot_and_offset(Start *start)
{
	Pipeline *pipeline = start->pipeline;
	StoredOffset *offset = &start->offset;

	if (!XLogRecPtrIsInvalid(pipeline->set_offset))
		commit_gate_wait_for_bookkeeping();
	slot_confirm(offset->position.lsn);
	offset->slot_lsn = slot_save();
	offset->source = identity_of_this_server(pipeline->epoch);
	if (start->topic != NULL)
		link_put_offset(offset);
	for (pump_flush(); !link_offset_is_stored();)
		pump_wait(PUMP_IDLE_MS);
	deaths_note_progress(offset->position.lsn);
	self_report_known_lsn(offset->position.lsn);

	pipeline->resolution = RESOLVE_NOTHING;
	pipeline->set_offset = InvalidXLogRecPtr;
	pipeline->offset_topic = start->topic;
	pipeline->known_lsn = offset->position.lsn;
	process_run_transaction(slot_store_progress, pipeline);
}

StoredOffset
reconcile(Pipeline *pipeline, const Options *options)
{
	Start start = {pipeline, options, options_offset_topic(options), slot_try_acquire(pipeline)};

	if (MyReplicationSlot != NULL)
		slot_set_failover(options->slot_failover);
	start.resnapshot_unasked = start.slot_loss != REASON_NONE && !may_replace_slot(pipeline) &&
							   options->snapshot_mode == SNAPSHOT_MODE_WHEN_NEEDED;
	if (start.resnapshot_unasked)
		pipeline->resolution = RESOLVE_RESNAPSHOT;
	if (start.topic != NULL)
	{
		start.expects_offset =
			pipeline->offset_topic != NULL && strcmp(pipeline->offset_topic, start.topic) == 0;
		fetch_offset(&start);
		examine_offset(&start);
		require_sole_source(&start);
		take_over(&start);
		if (!XLogRecPtrIsInvalid(pipeline->set_offset))
		{
			move_offset(&start, pipeline->set_offset);
			self_report_known_lsn(pipeline->set_offset);
			if (!is_adopting(pipeline) && pipeline->set_offset > wal_inserted_end())
				identity_refuse(pipeline->name,
								"the offset that was set is beyond the end of the WAL");
		}
	}

	if (may_replace_slot(pipeline))
		start_from_slot_by_request(&start);
	else if (start.slot_loss != REASON_NONE)
		slot_refuse_lost(pipeline, start.slot_loss, delivered_lsn(&start));
	else
		compare_positions(&start);
	align_slot_and_offset(&start);
	return start.offset;
}
