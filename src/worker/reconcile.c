/*
 * reconcile.c
 *		Settles where a worker starts, from the offset, the slot and the catalog.
 *
 * docs/explanation/position.md gives the rules. There are three steps: read the offset and check
 * that it is this server's; compare it with the slot, and stop or record a decision if they do not
 * match; and bring both to the same position.
 *
 * A spool lies between the two. Its start is compared with the offset as the slot would be, and the
 * slot must not be beyond its end. No decision discards what it has yet to send, except to trust an
 * offset that is ahead.
 *
 * No offset or event is written until every check has passed, so a copy of the server cannot
 * disturb the original. A gap is committed to the history before anything moves over it. The same
 * transaction sets the catalog's set_offset, which counts instead of the offset in Kafka until that
 * has caught up. So a start that is cut short neither hides the gap nor records it twice.
 */
#include "postgres.h"

#include "pgstat.h"
#include "replication/slot.h"

#include "catalog/history.h"
#include "catalog/problem.h"
#include "catalog/progress.h"
#include "catalog/snapshot_queue.h"
#include "common/wal.h"
#include "kafka_client/publisher_conn.h"
#include "shmem/crash_counter.h"
#include "shmem/process.h"
#include "shmem/slot_state.h"
#include "worker/core/commit_gate.h"
#include "worker/core/event_loop.h"
#include "worker/deleted_topics.h"
#include "worker/dry_run_end.h"
#include "worker/position/identity.h"
#include "worker/position/slot.h"
#include "worker/reconcile.h"
#include "worker/spool/spool.h"

/* What has been found out so far. */
typedef struct Start
{
	Pipeline *pipeline;
	const char *topic;	 /* of the offset; NULL with offset.storage=none */
	Reason slot_loss;	 /* REASON_NONE if the slot has never been lost */
	bool expects_offset; /* an offset has been stored in this topic before */
	bool has_offset;
	StoredOffset offset;	 /* all zeros unless has_offset */
	XLogRecPtr last_stored;	 /* by a worker of this server, even if it has been replaced since */
	XLogRecPtr known_before; /* how far delivery was known to have got, before Kafka was asked */
	const char *unasked_because; /* NULL unless the resolution is our own doing */
} Start;

/* A decision to go on in spite of a mismatch, as it is entered in the history. */
typedef struct Decision
{
	const Start *start;
	HistoryKind kind;
	XLogRecPtr from;
	XLogRecPtr to;
	const char *detail;
	List *spool_gaps; /* accepted in the same transaction */
} Decision;

static bool
is_adopting(const Pipeline *pipeline)
{
	return pipeline->resolution == RESOLVE_ADOPT || pipeline->resolution == RESOLVE_FORCE_ADOPT;
}

/* Whether the operator has asked to go on from the slot, or from a new one if it is lost. */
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

/* For messages: what the next events come from. */
static const char *
source_name(void)
{
	return MySpool != NULL ? "the spool" : "the slot";
}

/* How far delivery is known to have got. Without an offset, it may have got further. */
static XLogRecPtr
delivered_lsn(const Start *start)
{
	return Max(start->has_offset ? start->offset.position.lsn : start->known_before,
			   start->last_stored);
}

/* Whether someone has put the offset back, over changes that Kafka has. */
static bool
was_set_back(const Start *start)
{
	return start->has_offset && start->offset.position.lsn < start->last_stored;
}

static void
raise_slot_lost(const Start *start)
{
	const char *slot_name = start->pipeline->slot_name;
	XLogRecPtr kept = Max(delivered_lsn(start), MySpool ? MySpool->end_lsn : InvalidXLogRecPtr);

	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errreason(start->slot_loss),
			errmsg("%s, and changes after %X/%X may not be in Kafka%s",
				   MyReplicationSlot ? slot_replaced_message(slot_name)
									 : slot_lost_message(slot_name, start->slot_loss),
				   LSN_FORMAT_ARGS(kept), MySpool ? " or the spool" : ""),
			errhint("%s", slot_lost_hint(start->pipeline->name)));
}

static void
raise_spool_lost(const Start *start)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errreason(REASON_SPOOL_DAMAGED),
			errmsg("the spool is missing, and changes after %X/%X may not be in Kafka",
				   LSN_FORMAT_ARGS(delivered_lsn(start))),
			errhint("%s", slot_lost_hint(start->pipeline->name)));
}

/* Makes the offset count as being at a position, whatever Kafka has. */
static void
move_offset(Start *start, XLogRecPtr lsn)
{
	start->offset.position = (WalPosition){lsn};
	start->offset.slot_lsn = lsn;
	start->offset.cursors.count = 0;

	/* Whoever sets an offset back asks for the events after it again. */
	if (start->offset.last_event.commit_lsn >= lsn)
		start->offset.last_event = (EventPosition){0, 0};
	start->has_offset = true;
}

/* ---- Step 1: read the offset ---- */

static bool
has_answer_or_outage(void)
{
	return publisher_has_answered() || publisher->health == KAFKA_UNREACHABLE;
}

void
reconcile_limit_offset(void)
{
	Pipeline *pipeline = MyWorker.pipeline;

	if (!XLogRecPtrIsInvalid(pipeline->offset_limit))
		return;
	pipeline->offset_limit = Min(MyPipeline->spool.offset_limit, wal_inserted_end());
	process_run_transaction(slot_store_progress, NULL);
}

/*
 * A start that was cut short may have moved the offset to the spool's start, or else to the slot,
 * but not the limit.
 */
static XLogRecPtr
offset_limit(void)
{
	XLogRecPtr limit = MyWorker.pipeline->offset_limit;

	if (MySpool != NULL)
		return Max(limit, MySpool->start_lsn);
	return MyReplicationSlot ? Max(limit, MyReplicationSlot->data.confirmed_flush) : limit;
}

/*
 * The WAL record at the offset would show whose history it is from. The limit stands in for that
 * if a spooler has let go of the record, or if the offset names none, as one from a drain does.
 * After a promotion, the timeline has settled the question.
 */
static const char *
check_against_limit(const StoredOffset *offset)
{
	bool lacks_record = MySpool != NULL || (MyReplicationSlot != NULL &&
											XLogRecPtrIsInvalid(offset->position.record_start));

	if (!lacks_record || offset->position.lsn <= offset_limit() ||
		offset->source.timeline != identity_of_this_server(0).timeline)
		return NULL;
	return psprintf("the offset, %X/%X, is beyond all that this server has delivered, up to %X/%X",
					LSN_FORMAT_ARGS(offset->position.lsn), LSN_FORMAT_ARGS(offset_limit()));
}

/* Takes the offset from the publisher's answer, and raises an error unless it is this server's. */
static void
examine_offset(Start *start)
{
	const Pipeline *pipeline = start->pipeline;
	const OffsetFrame *answer = &publisher->offset_answer;
	bool is_overridden = !XLogRecPtrIsInvalid(pipeline->set_offset);
	StoredOffset claimed = answer->last_claimed;
	const char *difference;

	start->last_stored = identity_check(&claimed, pipeline->epoch) == NULL ? claimed.position.lsn
																		   : InvalidXLogRecPtr;
	start->has_offset = false;
	memset(&start->offset, 0, sizeof(start->offset));
	if (answer->search == OFFSET_UNREADABLE && !is_overridden && !is_adopting(pipeline))
		ereport(
			ERROR, errcode(ERRCODE_DATA_CORRUPTED), errreason(REASON_OFFSET_UNREADABLE),
			errmsg("the offset in topic \"%s\" is damaged, or from a later release", start->topic),
			errhint("Install that release and call cdc_resume(), or go on from the slot with "
					"SELECT cdc_resolve('%s', 'adopt').",
					pipeline->name));
	if (answer->search != OFFSET_FOUND)
		return;

	/* An adoption has been committed, and this offset is from before it. */
	if (answer->offset.source.epoch < pipeline->epoch && (is_overridden || !start->expects_offset))
		return;

	start->has_offset = true;
	start->offset = answer->offset;

	/* Whoever edits the position cannot know the WAL record that belongs to it. */
	if (was_set_back(start))
		move_offset(start, start->offset.position.lsn);
	worker_report_known_lsn(delivered_lsn(start));
	if (!is_adopting(pipeline) &&
		((difference = identity_check(&start->offset, pipeline->epoch)) != NULL ||
		 (difference = check_against_limit(&start->offset)) != NULL))
		worker_raise_identity_changed(difference);
}

/*
 * Raises an error if another server is running the pipeline. A block-level copy passes every check
 * of the offset, and an adoption skips them, so only a roll call can show that the original is
 * still there.
 *
 * A promoted standby that has the slot makes no roll call. It is meant to replace its primary,
 * which stops when it sees the new offset. One without the slot may just as well be a restored
 * backup.
 */
static void
require_sole_source(const Start *start)
{
	const Pipeline *pipeline = start->pipeline;
	bool is_failover = start->has_offset && !may_replace_slot(pipeline) &&
					   start->offset.source.timeline != identity_of_this_server(0).timeline;

	if (pipeline->resolution == RESOLVE_FORCE_ADOPT || is_failover)
		return;
	pgstat_report_activity(STATE_RUNNING, "asking whether another server runs the pipeline");
	publisher_request_roll_call(is_adopting(pipeline));
	event_loop_wait_until(publisher_has_answered);
	if (publisher->probe_result.usable)
		return;
	if (is_adopting(pipeline))
		identity_refuse_adoption(pipeline->name);
	worker_raise_identity_changed("another server is running this pipeline");
}

static void
check_end_of_dry_run(const Start *start)
{
	if (OidIsValid(start->pipeline->dry_run_in) && !is_adopting(start->pipeline))
		dry_run_end_require_own_topics(start->has_offset ? &start->offset : NULL);
}

static void
read_offset(Start *start)
{
	const Pipeline *pipeline = start->pipeline;
	bool will_stop = stops_for_lost_slot(start);

	start->expects_offset =
		pipeline->offset_topic != NULL && strcmp(pipeline->offset_topic, start->topic) == 0;
	pgstat_report_activity(STATE_RUNNING, "reading the offset");
	publisher_request_offset(pipeline->id);

	/*
	 * The offset might explain a lost slot better, as when this server is a restored backup. But
	 * the operator must hear of the loss even while Kafka is away.
	 */
	event_loop_wait_until(will_stop ? has_answer_or_outage : publisher_has_answered);
	if (!publisher_has_answered())
		raise_slot_lost(start);
	examine_offset(start);
	check_end_of_dry_run(start);
	if (!will_stop)
		require_sole_source(start);

	/*
	 * Under exactly_once, the previous producer's transaction may still be open, so the offset that
	 * we have read may never be committed. It has only told us that the pipeline is ours. Now that
	 * we know we may go on, we fence that producer, and read the offset again.
	 */
	if (!will_stop && worker_is_exactly_once())
	{
		publisher_request(FRAME_FENCE, BYTES_NULL);
		event_loop_wait_until(publisher_has_answered);
		examine_offset(start);
	}

	if (XLogRecPtrIsInvalid(pipeline->set_offset))
		return;
	move_offset(start, pipeline->set_offset);
	worker_report_known_lsn(pipeline->set_offset);
	if (!is_adopting(pipeline) && pipeline->set_offset > wal_inserted_end())
		worker_raise_identity_changed("the offset that was set is beyond the end of the WAL");
}

/* ---- Step 2: compare it with the slot ---- */

/*
 * Makes the tables stale if the decision parts the topics from them. An operator who passes a gap
 * with no resnapshot has chosen that, and the topics may be newer than the tables. So they are
 * repaired unasked only where no operator has been asked.
 */
static void
store_drift(const Decision *decision)
{
	const Pipeline *pipeline = decision->start->pipeline;
	bool is_unasked =
		decision->start->unasked_because != NULL || pipeline->resolution == RESOLVE_NOTHING;
	bool was_set_ahead = pipeline->set_offset == decision->to && decision->from < decision->to;
	bool offset_is_newer = is_adopting(pipeline) && decision->from > decision->to;
	bool has_gap = decision->kind == HISTORY_GAP || decision->spool_gaps != NIL;

	problem_rebase(pipeline);
	if (has_gap && is_unasked)
		problem_store_gap(pipeline, REPAIR_BY_ACTION);
	else if (pipeline->resolution == RESOLVE_RESNAPSHOT &&
			 (has_gap || !was_set_back(decision->start)))
		problem_store_gap(pipeline, REPAIR_REQUESTED);
	else if (has_gap || was_set_ahead || offset_is_newer)
		problem_store_gap(pipeline, REPAIR_ON_REQUEST);
}

/* Uses up the operator's resolution. From this commit on, the offset counts as being at "to". */
static void
store_decision(void *argument)
{
	const Decision *decision = argument;
	Pipeline *pipeline = decision->start->pipeline;
	bool resnapshot = pipeline->resolution == RESOLVE_RESNAPSHOT;
	bool ends_dry_run = OidIsValid(pipeline->dry_run_in);

	store_drift(decision);
	pipeline->resolution = RESOLVE_NOTHING;
	pipeline->set_offset = decision->start->topic ? decision->to : InvalidXLogRecPtr;
	pipeline->known_lsn = decision->to;
	pipeline->dry_run_in = InvalidOid;
	slot_store_break();
	progress_store_replacement(pipeline, REASON_NONE);
	if (resnapshot)
		snapshot_queue_again(pipeline, decision->start->unasked_because == NULL);
	snapshot_queue_take_up(pipeline);
	if (!ends_dry_run ||
		!history_close_gap(pipeline, decision->from, decision->to, decision->detail))
		history_add(pipeline, decision->kind, decision->from, decision->to, decision->detail);
	if (MySpool != NULL)
		spool_accept_gaps(decision->spool_gaps, decision->to);
	else if (spool_is_lost())
		spool_delete(pipeline);
}

static void
record_decision(Decision decision)
{
	process_run_transaction(store_decision, &decision);
	ereport(LOG, errmsg("pipeline \"%s\" goes on from %X/%X: %s", decision.start->pipeline->name,
						LSN_FORMAT_ARGS(decision.to), decision.detail));
}

/*
 * Where sending the spool is to begin, if the offset need not match. Its start is moved only now
 * and then, so Kafka may have more. But an offset says that only if it is from this server's own
 * history, as after pg_upgrade, and an operator has not set it.
 */
static XLogRecPtr
first_unsent(const Start *start)
{
	const Pipeline *pipeline = start->pipeline;
	XLogRecPtr sent = start->has_offset ? start->offset.position.lsn : MyPipeline->status.known_lsn;
	bool is_checked = start->has_offset && !is_adopting(pipeline);
	bool is_own = sent <= offset_limit() &&
				  (!start->has_offset || start->offset.source.epoch == pipeline->epoch);

	if (XLogRecPtrIsInvalid(pipeline->set_offset) && (is_checked || is_own))
		return Max(sent, MySpool->start_lsn);
	return MySpool->start_lsn;
}

/*
 * For accept_gap, resnapshot and adopt: whatever the offset says, we go on from the slot, after
 * whatever a spool still has.
 */
static void
start_from_slot_by_request(Start *start)
{
	Pipeline *pipeline = start->pipeline;
	bool adopting = is_adopting(pipeline);
	bool needs_slot = MyReplicationSlot == NULL;
	Decision decision = {start, .from = delivered_lsn(start)};
	EventPosition last_event = start->offset.last_event;
	bool gap;

	if (needs_slot)
	{
		slot_replace();
		slot_set_failover(MyWorker.options->slot_failover);
	}
	decision.to = slot_save();
	if (start->slot_loss != REASON_NONE)
		pipeline->start_lsn = decision.to;
	if (MySpool == NULL)
		gap = start->slot_loss != REASON_NONE || spool_is_lost() ||
			  (decision.to > decision.from && (start->topic != NULL || !adopting));
	else
	{
		XLogRecPtr slot = decision.to;

		decision.to = first_unsent(start);
		decision.spool_gaps =
			list_concat(spool_find_damage(decision.to), spool_find_hole(decision.to, slot));
		if (start->topic == NULL)
			decision.from = decision.to;
		gap = decision.to > decision.from;
	}

	/* A pipeline that began in a dry run has never delivered, so its gap has no first position. */
	if (OidIsValid(pipeline->dry_run_in))
	{
		gap = true;
		if (start->slot_loss == REASON_NONE && !start->has_offset)
			decision.from = InvalidXLogRecPtr;
	}

	/* This server may reuse the old one's LSNs. A new epoch makes its event ids sort later. */
	if (adopting)
	{
		pipeline->epoch = Max(pipeline->epoch, start->offset.source.epoch) + 1;
		start->offset.last_event = (EventPosition){0, 0};
	}
	decision.kind = gap ? HISTORY_GAP : HISTORY_RESOLUTION;
	decision.detail =
		psprintf("%s%s: %s %s%s, in epoch %u", resolution_names[pipeline->resolution],
				 start->unasked_because ? psprintf(", as %s", start->unasked_because) : "",
				 gap ? "changes before" : "going on from", source_name(),
				 gap ? "'s position may not be in Kafka" : "", pipeline->epoch);
	record_decision(decision);

	/*
	 * If the new slot were kept any sooner, a start that is cut short would leave a sound slot and
	 * no record of the gap.
	 */
	if (needs_slot)
		ReplicationSlotPersist();
	move_offset(start, decision.to);

	/* The spool goes on just where Kafka left off, which may be partway through a transaction. */
	if (MySpool != NULL && decision.to == decision.from && last_event.commit_lsn < offset_limit())
		start->offset.last_event = last_event;
}

static char *
gap_size(XLogRecPtr from, XLogRecPtr to)
{
	return psprintf(UINT64_FORMAT " bytes", to > from ? to - from : 0);
}

/* Whether the operator lets us pass a mismatch, with cdc_resolve() or with a standing strategy. */
static bool
trusts(Resolution once, MismatchStrategy always)
{
	return MyWorker.pipeline->resolution == once ||
		   MyWorker.options->mismatch_strategy == (int) always ||
		   MyWorker.options->mismatch_strategy == STRATEGY_TRUST_GREATER_LSN;
}

/* Raises the error for a slot that has passed changes, unless the operator trusts it. */
static void
require_trust_in_slot(const char *mismatch, const char *hint)
{
	if (!trusts(RESOLVE_TRUST_SLOT, STRATEGY_TRUST_SLOT))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errreason(REASON_SLOT_AHEAD_OF_OFFSET), errmsg_internal("%s", mismatch),
				errhint("%s", hint));
}

static const char *
gap_hint(XLogRecPtr from, XLogRecPtr to)
{
	const char *name = MyWorker.pipeline->name;

	if (from == to)
		return psprintf(
			"Every change up to there was delivered. To go on: SELECT cdc_resolve('%s', "
			"'trust_slot'). To send every row again too: SELECT cdc_resolve('%s', "
			"'resnapshot').",
			name, name);
	return psprintf("Changes from %X/%X to %X/%X (%s) may not be in Kafka, and cannot be read "
					"again. To go on and record the gap, once: SELECT cdc_resolve('%s', "
					"'trust_slot'). Always: SELECT cdc_set_mismatch_strategy('%s', 'trust_slot').",
					LSN_FORMAT_ARGS(from), LSN_FORMAT_ARGS(to), gap_size(from, to), name, name);
}

static const char *
describe_slot_ahead(const Start *start, XLogRecPtr from, XLogRecPtr slot)
{
	if (!start->has_offset)
		return psprintf("topic \"%s\" has lost the offset, last seen at %X/%X; %s is at %X/%X",
						start->topic, LSN_FORMAT_ARGS(from), source_name(), LSN_FORMAT_ARGS(slot));
	if (from == slot)
		return psprintf("the offset has been set back to %X/%X, but changes cannot be replayed, "
						"because %s has none from before %X/%X",
						LSN_FORMAT_ARGS(start->offset.position.lsn), source_name(),
						LSN_FORMAT_ARGS(slot));
	return psprintf("%s, at %X/%X, is %s ahead of the offset, at %X/%X", source_name(),
					LSN_FORMAT_ARGS(slot), gap_size(from, slot), LSN_FORMAT_ARGS(from));
}

/*
 * The slot has passed the offset, or the offset is lost. That is a gap only as far as delivery is
 * not known to have got. Another cluster has no offset, or an old one if it has been ours before.
 */
static void
settle_slot_ahead(Start *start, XLogRecPtr slot)
{
	XLogRecPtr from = Min(delivered_lsn(start), slot);
	const char *mismatch = describe_slot_ahead(start, from, slot);
	const char *hint = gap_hint(from, slot);

	if (start->has_offset ? from < start->known_before : XLogRecPtrIsInvalid(start->last_stored))
		hint = psprintf("If the brokers are those of another cluster: SELECT cdc_move('%s'). "
						"Otherwise: %s",
						start->pipeline->name, hint);
	require_trust_in_slot(mismatch, hint);
	record_decision((Decision){start, from < slot ? HISTORY_GAP : HISTORY_RESOLUTION, from, slot,
							   psprintf("trusted the slot: %s", mismatch)});
	move_offset(start, slot);
}

/* The same, if it has passed changes after the spool. What the spool has is still sent. */
static void
settle_slot_beyond_spool(Start *start, XLogRecPtr slot)
{
	XLogRecPtr offset = start->offset.position.lsn;
	XLogRecPtr end = Max(MySpool->end_lsn, offset);
	List *hole = spool_find_hole(offset, slot);
	const char *mismatch;

	if (hole == NIL)
		return;
	mismatch = psprintf("the slot, at %X/%X, is %s ahead of the spool's end, at %X/%X",
						LSN_FORMAT_ARGS(slot), gap_size(end, slot), LSN_FORMAT_ARGS(end));
	if (start->topic != NULL)
		require_trust_in_slot(mismatch, gap_hint(end, slot));
	record_decision((Decision){start, HISTORY_RESOLUTION, offset, offset,
							   psprintf("trusted the slot: %s", mismatch), hole});
}

/* The slot is further behind the offset than any crash can have left it. */
static void
settle_offset_ahead(Start *start, XLogRecPtr slot)
{
	const char *name = start->pipeline->name;
	XLogRecPtr offset = start->offset.position.lsn;
	const char *mismatch =
		psprintf("the offset, at %X/%X, is %s ahead of %s, at %X/%X", LSN_FORMAT_ARGS(offset),
				 gap_size(slot, offset), source_name(), LSN_FORMAT_ARGS(slot));

	if (!trusts(RESOLVE_TRUST_OFFSET, STRATEGY_TRUST_OFFSET))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errreason(REASON_OFFSET_AHEAD_OF_SLOT), errmsg_internal("%s", mismatch),
			errhint("To skip the changes from %X/%X to %X/%X (%s), once: SELECT cdc_resolve('%s', "
					"'trust_offset'). Always: SELECT cdc_set_mismatch_strategy('%s', "
					"'trust_offset'). To publish them: SELECT cdc_set_offset('%s', '%X/%X').",
					LSN_FORMAT_ARGS(slot), LSN_FORMAT_ARGS(offset), gap_size(slot, offset), name,
					name, name, LSN_FORMAT_ARGS(slot)));
	record_decision((Decision){start, HISTORY_RESOLUTION, slot, offset,
							   psprintf("trusted the offset: %s", mismatch)});
}

/* A slot anywhere from the offset's slot_lsn to its position matches: see checkpoint.c. */
static void
compare_positions(Start *start)
{
	const Pipeline *pipeline = start->pipeline;
	XLogRecPtr slot = slot_save();
	XLogRecPtr source = MySpool ? MySpool->start_lsn : slot;

	if (start->topic == NULL ||
		(!start->expects_offset && XLogRecPtrIsInvalid(pipeline->set_offset)))
	{
		/*
		 * There is no offset to compare with. If there has been one in another topic, we record
		 * that, or changing offset.topic would be a way past a mismatch that leaves no trace.
		 */
		if (MySpool != NULL)
			source = first_unsent(start);
		if (pipeline->offset_topic != NULL)
			record_decision((Decision){
				start, HISTORY_RESOLUTION, delivered_lsn(start), source,
				psprintf("left the offset in topic \"%s\" behind", pipeline->offset_topic)});
		move_offset(start, source);
	}
	else if (!start->has_offset || source > start->offset.position.lsn)
		settle_slot_ahead(start, source);
	else if (source < start->offset.slot_lsn)
		settle_offset_ahead(start, source);

	if (MySpool != NULL)
		settle_slot_beyond_spool(start, slot);
}

/* ---- Step 3: bring both to one position ---- */

/* This also finishes a checkpoint that was cut short between the offset and the slot. */
static void
align_slot_and_offset(Start *start)
{
	Pipeline *pipeline = start->pipeline;
	StoredOffset *offset = &start->offset;

	if (!XLogRecPtrIsInvalid(pipeline->set_offset) || MySpool != NULL)
		commit_gate_wait_for_bookkeeping();
	if (MySpool != NULL)
		spool_advance(offset->position.lsn);
	slot_confirm(MySpool ? MySpool->end_lsn : offset->position.lsn);
	offset->slot_lsn = slot_save();
	if (MySpool != NULL)
		offset->slot_lsn = MySpool->start_lsn;
	offset->source = identity_of_this_server(pipeline->epoch);
	if (start->topic != NULL)
		publisher_enqueue_offset(offset);
	event_loop_wait_until(publisher_offset_is_stored);
	crash_counter_advance(offset->position.lsn);
	worker_report_known_lsn(offset->position.lsn);

	/* Kafka has the offset, so set_offset need no longer stand in for it. */
	pipeline->resolution = RESOLVE_NOTHING;
	pipeline->set_offset = InvalidXLogRecPtr;
	pipeline->offset_topic = start->topic;
	pipeline->known_lsn = offset->position.lsn;
	pipeline->offset_limit = MySpool ? MySpool->end_lsn : InvalidXLogRecPtr;
	process_run_transaction(slot_store_progress, NULL);
}

/* Sets the resolution where the user has chosen beforehand to go on after a gap. */
static void
resolve_unasked(Start *start)
{
	Pipeline *pipeline = start->pipeline;
	bool sends_rows = MyWorker.options->snapshot_mode == SNAPSHOT_MODE_WHEN_NEEDED;

	if (OidIsValid(pipeline->dry_run_in) && !may_replace_slot(pipeline))
		start->unasked_because = "a dry run has ended";
	else if (stops_for_lost_slot(start) && sends_rows)
		start->unasked_because = "snapshot.mode is when_needed";
	else
		return;
	pipeline->resolution = sends_rows ? RESOLVE_RESNAPSHOT : RESOLVE_ACCEPT_GAP;
}

/* This may be repeated, since is_moving is stored only with the position. */
static void
finish_move(const Start *start)
{
	deleted_topics_note_move(start->topic != NULL &&
							 publisher->offset_answer.search == OFFSET_FOUND);
	start->pipeline->is_moving = false;
}

StoredOffset
reconcile(void)
{
	Pipeline *pipeline = MyWorker.pipeline;
	Start start = {pipeline, options_offset_topic(MyWorker.options), slot_try_acquire()};

	start.known_before = Max(pipeline->known_lsn, MyPipeline->status.known_lsn);
	if (MyReplicationSlot != NULL)
		slot_set_failover(MyWorker.options->slot_failover);
	resolve_unasked(&start);
	if (start.topic != NULL)
		read_offset(&start);
	else
		check_end_of_dry_run(&start);
	if (pipeline->is_moving)
		finish_move(&start);

	if (may_replace_slot(pipeline))
		start_from_slot_by_request(&start);
	else if (start.slot_loss != REASON_NONE)
		raise_slot_lost(&start);
	else if (spool_is_lost())
		raise_spool_lost(&start);
	else
		compare_positions(&start);
	align_slot_and_offset(&start);
	return start.offset;
}
