/*
 * poison.c
 *		Decides what follows from an event that Kafka refuses, or that cannot be encoded.
 *
 * Neither a producer nor decoding can go on after such an error, so the worker exits. Either the
 * pipeline stops, or the worker leaves notes with which the next one gets further.
 */
#include "postgres.h"

#include "common/event_id.h"
#include "common/wal.h"
#include "kafka_client/publisher_conn.h"
#include "options/option_value.h"
#include "plugin/plugin.h"
#include "worker/backfill/backfill.h"
#include "worker/core/event_loop.h"
#include "worker/core/state.h"
#include "worker/errors/dead_letter.h"
#include "worker/errors/poison.h"
#include "worker/position/checkpoint.h"

static const Pipeline *running;
static bool sets_aside;
static PoisonNotes *notes;
static bool reader_was_blocked = false;
static Interruption blocked_row;

const Options *
poison_start(const Pipeline *pipeline, const Options *options)
{
	Options *adjusted = palloc(sizeof(Options));
	int batch_size;

	running = pipeline;
	sets_aside = options->errors_policy == ERRORS_DEAD_LETTER;
	notes = &MyPipeline->poison;
	if (notes->revision != pipeline->revision)
		*notes = (PoisonNotes){pipeline->revision};

	*adjusted = *options;
	batch_size = notes->searching_batch ? notes->searching_batch : notes->fitting_batch;
	if (batch_size > 0)
		adjusted->kafka = lappend(list_copy(options->kafka),
								  setting_create("batch.size", psprintf("%d", batch_size)));
	return adjusted;
}

/* The topic may have been put right meanwhile, and batches of one record are slow. */
void
poison_before_transaction(XLogRecPtr commit_end)
{
	if (likely(notes->searching_batch == 0) || commit_end <= notes->search_until ||
		backfills_under_way != NIL)
		return;
	event_loop_drain();
	notes->searching_batch = 0;
	worker_exit(WORKER_EXIT_RESTART_AT_ONCE);
}

XLogRecPtr
poison_isolated_commit(void)
{
	return notes->isolated_event.commit_lsn;
}

static bool
is_isolated(EventPosition event)
{
	return event.commit_lsn == notes->isolated_event.commit_lsn &&
		   event.ordinal == notes->isolated_event.ordinal && event.commit_lsn != InvalidXLogRecPtr;
}

/* The checkpoint spares what was delivered from being repeated once more. */
bool
poison_before_event(EventPosition event)
{
	if (likely(!is_isolated(event)) || worker_is_exactly_once())
		return false;
	event_loop_drain();
	while (!checkpoint_settle())
		event_loop_wait(EVENT_LOOP_IDLE_MS);
	return true;
}

bool
poison_catches_unencodable(void)
{
	return notes->catches_unencodable;
}

void
poison_raise_for_row(const ReaderReply *reply)
{
	const char *message = reply->text.data;

	reader_was_blocked = true;
	blocked_row = (Interruption){reply->blocked, reply->published_as};
	ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errreason(REASON_EVENT_BLOCKED),
			errmsg_internal("%s", message), errhint("%s", message + strlen(message) + 1));
}

static const char *
number_or_null(uint64 number)
{
	return number > 0 ? psprintf(UINT64_FORMAT, number) : NULL;
}

static Reason
block_at(EventPosition event, Oid table, Failure *failure)
{
	failure->event_id = event_id_of(running->epoch, event);
	failure->table = number_or_null(table);
	failure->hint =
		psprintf("%s To go on without the event: SELECT cdc_skip('%s', '%s').%s", failure->hint,
				 running->name, failure->event_id,
				 event.commit_lsn == InvalidXLogRecPtr
					 ? " It is a snapshot's row, so cdc_snapshot_pause() lets changes flow too."
					 : "");
	return REASON_EVENT_BLOCKED;
}

static Reason
narrow_batches(const Rejection *rejection, Failure *failure)
{
	if (rejection->cause == REJECTION_TOPIC_LIMIT)
		notes->fitting_batch = (int) rejection->smaller_batch;
	else
	{
		notes->searching_batch = (int) rejection->smaller_batch;
		notes->search_until = wal_flushed_end();
	}
	failure->message =
		psprintf("topic \"%s\" refused a batch of records, so batch.size is lowered to %d",
				 rejection->topic, (int) rejection->smaller_batch);
	return REASON_NONE;
}

/* Returns whether the next worker will deliver more of what precedes the event. */
static bool
isolate(const Rejection *rejection)
{
	/* Under exactly_once, what is aborted with an event includes its whole database transaction. */
	bool has_held_up_others = worker_is_exactly_once()
								  ? rejection->event.commit_lsn != poison_isolated_commit()
								  : rejection->was_sent && !is_isolated(rejection->event);

	if (!has_held_up_others || rejection->event.commit_lsn == InvalidXLogRecPtr)
		return false;
	notes->isolated_event = rejection->event;
	return true;
}

static Reason
judge_rejection(const Rejection *rejection, Failure *failure)
{
	static const char *const hints[] = {
		[REJECTION_CLIENT_LIMIT] =
			"Raise the topic's max.message.bytes, and kafka.message.max.bytes with cdc_alter().",
		[REJECTION_TOPIC_LIMIT] = "Raise the topic's max.message.bytes and call cdc_resume().",
		[REJECTION_TOPIC] = "Let the pipeline describe, create and write to the topic and call "
							"cdc_resume(), or send the event to another.",
		[REJECTION_PARTITION] = "Give the topic more partitions and call cdc_resume().",
		[REJECTION_NULL_KEY] =
			"A compacted topic takes no null key. Change its cleanup.policy and call cdc_resume(), "
			"or set message.key.columns, or leave truncates out with skipped.operations.",
		[REJECTION_OTHER] =
			"If a setting of the topic is at fault, change it and call cdc_resume().",
	};

	if (rejection->smaller_batch > 0)
		return narrow_batches(rejection, failure);
	if (!sets_aside && isolate(rejection))
	{
		failure->message = "an event was refused, and those before it are to be delivered first";
		return REASON_NONE;
	}
	notes->searching_batch = 0;
	failure->hint = hints[Min(rejection->cause, REJECTION_OTHER)];

	/* A heartbeat is no event, and there would be another. */
	if (rejection->event.commit_lsn == InvalidXLogRecPtr && rejection->event.ordinal == 0)
	{
		failure->hint = "The pipeline keeps trying. Check the heartbeat topic and its ACLs.";
		return REASON_KAFKA_ERROR;
	}

	if (event_is_resent(rejection->event) ||
		(sets_aside && rejection->size <= DEAD_LETTER_MAX_SIZE))
	{
		ruling_add(rejection, failure->message);
		return REASON_NONE;
	}
	if (sets_aside)
		failure->hint =
			psprintf("A dead letter has at most %d bytes. %s", DEAD_LETTER_MAX_SIZE, failure->hint);
	failure->topic = rejection->topic;
	failure->size = number_or_null(rejection->size);
	failure->limit = number_or_null(rejection->limit);
	return block_at(rejection->event, rejection->table, failure);
}

static Reason
judge_unencodable(const Interruption *interruption, const ErrorData *error, Failure *failure)
{
	failure->message = error->message;
	failure->hint = error->hint;
	if (sets_aside && !notes->catches_unencodable)
	{
		notes->catches_unencodable = true;
		return REASON_NONE;
	}
	if (!reader_was_blocked)
		failure->row_xid = psprintf("%u", interruption->row_xid);
	if (error->sqlerrcode == ERRCODE_PROGRAM_LIMIT_EXCEEDED)
		failure->limit = number_or_null(options_largest_record(MyWorker.options));
	return block_at(interruption->event, interruption->table, failure);
}

bool
poison_diagnose(ErrorData *error, Failure *failure, Reason *reason)
{
	Interruption interruption = blocked_row;

	if (reader_was_blocked ||
		(MyWorker.decoding != NULL && plugin_interrupted_event(MyWorker.decoding, &interruption) &&
		 unencodable_takes_blame(error)))
		*reason = judge_unencodable(&interruption, error, failure);
	else if (reason_of_error() == REASON_EVENT_BLOCKED &&
			 publisher->failure.kind == FAILURE_REJECTED)
		*reason = judge_rejection(&publisher->rejection, failure);
	else
		return false;
	return true;
}
