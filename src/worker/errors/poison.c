/*
 * poison.c
 *		Decides what follows from an event that Kafka rejects, or that cannot be encoded.
 *
 * Neither a producer nor decoding can go on after such an error, so the worker exits. Either the
 * pipeline stops, or the worker leaves a PoisonRecovery in shared memory, with which the next
 * worker gets further. README.md in this folder has the states.
 */
#include "postgres.h"

#include "common/event_id.h"
#include "common/row_key.h"
#include "common/wal.h"
#include "kafka_client/publisher_conn.h"
#include "options/option_value.h"
#include "plugin/plugin.h"
#include "worker/backfill/backfill.h"
#include "worker/core/event_loop.h"
#include "worker/core/state.h"
#include "worker/errors/advice.h"
#include "worker/errors/dead_letter.h"
#include "worker/errors/poison.h"
#include "worker/position/delivery.h"

#define CODEC_PROPERTY "compression.type"

static PoisonRecovery *recovery;

/* Set if the error that is being raised comes from the snapshot reader or from the drain. */
static bool knows_blocked_event = false;
static Interruption blocked_event;

/* Set once the pipeline is to stop at an event. */
static const Blockage *blockage = NULL;

/* Whether this worker has sent an update with a TOASTed value that it could have left out. */
static bool has_sent_large_values = false;

static bool
makes_dead_letters(void)
{
	return MyWorker.options->errors_policy == ERRORS_DEAD_LETTER;
}

/* The caller then fills in what the new state needs. */
static void
enter_state(PoisonState state)
{
	Assert(state != POISON_STATE_ISOLATING || !makes_dead_letters());
	recovery->state = state;
	recovery->isolated_event = (EventPosition){InvalidXLogRecPtr, 0};
	if (state == POISON_STATE_NONE)
		recovery->search_batch_size = 0;
}

static void
set_impassable(XLogRecPtr lsn)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	MyPipeline->spool.impassable = lsn;
	LWLockRelease(shared->lock);
}

const Options *
poison_start(void)
{
	const Options *options = MyWorker.options;
	Options *adjusted = palloc(sizeof(Options));
	int batch_size;

	Assert(MyWorker.stage == STAGE_STARTING);
	recovery = &MyPipeline->poison;
	if (recovery->revision != MyWorker.pipeline->revision)
	{
		*recovery = (PoisonRecovery){MyWorker.pipeline->revision};
		set_impassable(InvalidXLogRecPtr);
	}

	*adjusted = *options;
	batch_size =
		recovery->search_batch_size ? recovery->search_batch_size : recovery->topic_batch_size;
	if (batch_size > 0)
		adjusted->kafka = lappend(list_copy(options->kafka),
								  setting_create("batch.size", psprintf("%d", batch_size)));
	if (recovery->codec_is_refused)
		adjusted->kafka_defaults =
			lappend(list_copy(options->kafka_defaults), setting_create(CODEC_PROPERTY, "none"));
	return adjusted;
}

/*
 * The topic may have been put right since the rejection, and tiny batches are slow. A snapshot's
 * rows have no place in the WAL, so while one runs the search goes on.
 */
void
poison_before_transaction(XLogRecPtr commit_end)
{
	if (likely(recovery->search_batch_size == 0) || commit_end <= recovery->search_until ||
		backfills_under_way != NIL)
		return;
	event_loop_drain();
	enter_state(POISON_STATE_NONE);
	worker_exit(WORKER_EXIT_RESTART_AT_ONCE);
}

XLogRecPtr
poison_isolated_commit(void)
{
	return recovery->isolated_event.commit_lsn;
}

static bool
is_isolated(EventPosition event)
{
	return recovery->state == POISON_STATE_ISOLATING &&
		   event.commit_lsn == recovery->isolated_event.commit_lsn &&
		   event.ordinal == recovery->isolated_event.ordinal;
}

/*
 * The checkpoint keeps the earlier events from being sent once more after the pipeline has stopped.
 */
bool
poison_before_event(EventPosition event)
{
	if (likely(!is_isolated(event)) || worker_is_exactly_once())
		return false;
	delivery_complete();
	return true;
}

/* Whether this worker has somewhere to put an unencoded record. */
static bool
can_keep_unencoded(void)
{
	return makes_dead_letters() || MyWorker.is_spooler;
}

bool
poison_catches_unencodable(void)
{
	return recovery->catches_unencodable && can_keep_unencoded();
}

const RecordLimits *
poison_record_limits(void)
{
	return &recovery->limits;
}

void
poison_expect_large_values(void)
{
	has_sent_large_values = true;
}

void
poison_blame_table(Oid table)
{
	blocked_event.table = table;
}

void
poison_raise_for_event(Interruption event, int sqlstate, const char *message, const char *hint)
{
	knows_blocked_event = true;
	blocked_event = event;
	ereport(ERROR, errcode(sqlstate), errreason(REASON_EVENT_BLOCKED),
			errmsg_internal("%s", message), hint ? errhint("%s", hint) : 0);
}

void
poison_raise_for_row(const ReaderReply *reply)
{
	const char *message = reply->text.data;

	row_key_note(reply->records);
	poison_raise_for_event((Interruption){reply->blocked, reply->published_as},
						   ERRCODE_DATA_EXCEPTION, message, message + strlen(message) + 1);
}

static const char *
number_or_null(uint64 number)
{
	return number > 0 ? psprintf(UINT64_FORMAT, number) : NULL;
}

static PoisonOutcome
block_at(Blockage found, Failure *failure)
{
	found.explanation = failure->hint ? failure->hint : "";
	blockage = memcpy(palloc(sizeof(Blockage)), &found, sizeof(Blockage));
	failure->event_id = event_id_of(MyWorker.pipeline->epoch, found.event);
	failure->table = number_or_null(found.table);
	failure->hint = psprintf("%s%sThe hint in cdc_status() has the commands.", found.explanation,
							 failure->hint ? " " : "");
	return POISON_BLOCKED;
}

/* An outbox's record has the key of an aggregate, which does not say which row it is. */
static Bytes
key_of_rejected_row(const Rejection *rejection)
{
	if (capture_is_outbox(MyWorker.capture, rejection->table))
		return (Bytes){rejection->id, (int) Min(rejection->id_length, sizeof(rejection->id))};
	return (Bytes){rejection->key, (int) Min(rejection->key_length, sizeof(rejection->key))};
}

void
poison_store_failure(const Failure *failure, XLogRecPtr from, XLogRecPtr to)
{
	Failure stored = *failure;
	Bytes key = BYTES_NULL;

	if (blockage != NULL)
	{
		stored.hint = advice_for_blockage(blockage);
		key = blockage->rejection ? key_of_rejected_row(blockage->rejection) : row_key_noted();
	}
	if (progress_store_failure(MyWorker.pipeline, &stored, from, to))
		progress_store_failure_key(MyWorker.pipeline, key);
}

/*
 * If the batch as a whole was over the topic's limit, no record is at fault, and batches stay
 * smaller for good. Otherwise they shrink until the rejected record is alone in one.
 */
static PoisonOutcome
shrink_batches(const Rejection *rejection, Failure *failure)
{
	if (rejection->cause == REJECTION_TOPIC_LIMIT)
		recovery->topic_batch_size = (int) rejection->smaller_batch;
	else
	{
		enter_state(POISON_STATE_SEARCHING);
		recovery->search_batch_size = (int) rejection->smaller_batch;
		recovery->search_until = wal_flushed_end();
	}
	failure->message =
		psprintf("topic \"%s\" refused a batch of records, so batch.size is lowered to %d",
				 rejection->topic, (int) rejection->smaller_batch);
	return POISON_RESTART;
}

/* Whether the rejected record may be one that has placeholders under a lower limit. */
static bool
may_shrink(const Rejection *rejection)
{
	ListCell *cell;

	if (rejection->event.commit_lsn != InvalidXLogRecPtr)
		return has_sent_large_values;
	foreach (cell, backfills)
		if (snapshot_job_is_for_drift(((const Backfill *) lfirst(cell))->job))
			return true;
	return false;
}

/*
 * Returns true if the next worker is to try with a lower limit for the table's records. If the
 * record comes again all the same, it is over that limit, and is dealt with like any other. Where
 * Kafka does not tell the topic's limit, each rejection takes a quarter off.
 */
static bool
lower_record_limit(const Rejection *rejection)
{
	RecordLimits *limits = &recovery->limits;
	uint64 size = rejection->limit > 0 ? Min(rejection->limit, rejection->size)
									   : rejection->size - rejection->size / 4;

	return rejection->cause == REJECTION_TOPIC_LIMIT && may_shrink(rejection) &&
		   rejection->size < (uint64) record_limit_of(limits, rejection->table) &&
		   record_limit_lower(limits, rejection->table, (int) size);
}

/*
 * Begins to isolate the event, and returns true, if another worker would deliver more of what
 * precedes it. A snapshot's row is not isolated, as it has no place in the stream.
 */
static bool
isolate(const Rejection *rejection)
{
	/* Under exactly_once, what is aborted with an event includes its whole database transaction. */
	bool may_have_held_up_others = worker_is_exactly_once()
									   ? rejection->event.commit_lsn != poison_isolated_commit()
									   : rejection->was_sent && !is_isolated(rejection->event);

	if (!may_have_held_up_others || rejection->event.commit_lsn == InvalidXLogRecPtr)
		return false;
	enter_state(POISON_STATE_ISOLATING);
	recovery->isolated_event = rejection->event;
	return true;
}

static PoisonOutcome
handle_rejection(const Rejection *rejection, Failure *failure)
{
	static const char *const hints[] = {
		[REJECTION_CLIENT_LIMIT] = "Raise kafka.message.max.bytes, and the topic's "
								   "max.message.bytes unless that is high enough.",
		[REJECTION_TOPIC_LIMIT] = "Raise the topic's max.message.bytes.",
		[REJECTION_TOPIC] = "Let the pipeline describe, create and write to the topic, or send the "
							"event to another.",
		[REJECTION_PARTITION] = "Give the topic more partitions.",
		[REJECTION_NULL_KEY] =
			"A compacted topic takes no null key. Change its cleanup.policy, or set "
			"message.key.columns, or leave truncates out with skipped.operations.",
		[REJECTION_OTHER] = "If a setting of the topic is at fault, change it.",
	};

	if (rejection->smaller_batch > 0)
		return shrink_batches(rejection, failure);
	if (lower_record_limit(rejection))
	{
		failure->message = psprintf("topic \"%s\" refused a record as too large, so TOASTed values "
									"that do not fit will have placeholders",
									rejection->topic);
		return POISON_RESTART;
	}
	if (!makes_dead_letters() && isolate(rejection))
	{
		failure->message = "an event was refused, and those before it are to be delivered first";
		return POISON_RESTART;
	}
	enter_state(POISON_STATE_NONE);
	failure->hint = hints[Min(rejection->cause, REJECTION_OTHER)];

	/* A heartbeat is not an event. Skipping it would not help, since another would follow. */
	if (rejection->event.commit_lsn == InvalidXLogRecPtr && rejection->event.ordinal == 0)
	{
		failure->hint = "The pipeline keeps trying. Check the heartbeat topic and its ACLs.";
		return POISON_HEARTBEAT;
	}

	if (event_is_resent(rejection->event) ||
		(makes_dead_letters() && rejection->size <= DEAD_LETTER_MAX_SIZE))
	{
		dead_letter_remember_rejection(rejection, failure->message);
		return POISON_RESTART;
	}
	if (makes_dead_letters())
		failure->hint =
			psprintf("A dead letter has at most %d bytes. %s", DEAD_LETTER_MAX_SIZE, failure->hint);
	failure->topic = rejection->topic;
	failure->size = number_or_null(rejection->size);
	failure->limit = number_or_null(rejection->limit);
	return block_at((Blockage){rejection->event, rejection->table,
							   memcpy(palloc(sizeof(Rejection)), rejection, sizeof(Rejection))},
					failure);
}

static PoisonOutcome
handle_unencodable(const Interruption *interruption, const ErrorData *error, Failure *failure)
{
	failure->message = error->message;
	failure->hint = error->hint;
	if (can_keep_unencoded() && !recovery->catches_unencodable)
	{
		recovery->catches_unencodable = true;
		return POISON_RESTART;
	}
	if (interruption->event.commit_lsn != InvalidXLogRecPtr)
		failure->row_xid = psprintf("%u", interruption->row_xid);
	if (error->sqlerrcode == ERRCODE_PROGRAM_LIMIT_EXCEEDED)
		failure->limit = number_or_null(options_largest_record(MyWorker.options));
	return block_at((Blockage){interruption->event, interruption->table,
							   .is_too_large = failure->limit != NULL},
					failure);
}

/* The limit on requests holds for every topic, and in a search too. */
static PoisonOutcome
shrink_requests(int batch_size, Failure *failure)
{
	recovery->topic_batch_size = batch_size;
	recovery->search_batch_size = Min(recovery->search_batch_size, batch_size);
	failure->message =
		psprintf("a broker hangs up on large requests, so batch.size is lowered to %d", batch_size);
	return POISON_RESTART;
}

static bool
user_has_chosen_codec(void)
{
	Options chosen = *MyWorker.options;

	chosen.kafka_defaults = NIL;
	return settings_give(kafka_config_load(&chosen)->properties, CODEC_PROPERTY);
}

/* Every broker takes uncompressed batches, and gzip would cost the database too much CPU time. */
static PoisonOutcome
stop_compressing(Failure *failure)
{
	recovery->codec_is_refused = true;
	failure->message = "Kafka refuses the default codec, so batches are no longer compressed";
	return POISON_RESTART;
}

PoisonOutcome
poison_diagnose(ErrorData *error, Failure *failure)
{
	Interruption interruption = blocked_event;

	if (knows_blocked_event ||
		(MyWorker.decoding != NULL && plugin_interrupted_event(MyWorker.decoding, &interruption) &&
		 unencodable_takes_blame(error)))
		return handle_unencodable(&interruption, error, failure);
	if (reason_of_error() == REASON_EVENT_BLOCKED && publisher->failure.kind == FAILURE_REJECTED)
		return handle_rejection(&publisher->rejection, failure);
	if (reason_of_error() == REASON_KAFKA_REQUEST_TOO_LARGE &&
		publisher->rejection.smaller_batch > 0)
		return shrink_requests((int) publisher->rejection.smaller_batch, failure);
	if (reason_of_error() == REASON_KAFKA_CODEC_REFUSED && !recovery->codec_is_refused &&
		!user_has_chosen_codec())
		return stop_compressing(failure);
	failure->table = number_or_null(reason_of_error() == REASON_SCHEMA_REJECTED
										? publisher_rejected_schema_table()
										: blocked_event.table);
	return POISON_UNRELATED;
}

bool
poison_halts_spooler(const ErrorData *error, PoisonOutcome outcome)
{
	Reason reason = reason_of_error();

	if (!MyWorker.is_spooler || outcome == POISON_RESTART ||
		(reason == REASON_NONE ? error_is_circumstantial(error) : !reason_is_permanent(reason)))
		return false;

	/* Decoding begins before the slot's position, and may have failed there. */
	set_impassable(MyWorker.decoding != NULL && MyReplicationSlot != NULL
					   ? Max(MyWorker.decoded.lsn, MyReplicationSlot->data.confirmed_flush)
					   : wal_flushed_end());
	return true;
}
