/*
 * dead_letter.c
 *		Takes the records that are to be dead letters out of the stream.
 *
 * The manager stores each letter, while the worker waits in the record's place.
 */
#include "postgres.h"

#include <unistd.h>

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "worker/errors/dead_letter.h"
#include "worker/errors/dead_letter.h"

#include "catalog/dead_letter_store.h"
#include "common/event_id.h"
#include "common/scratch_file.h"
#include "common/wal.h"
#include "kafka_client/publisher_conn.h"
#include "plugin/unencodable.h"
#include "shmem/process.h"
#include "worker/core/commit_gate.h"
#include "worker/core/event_loop.h"
#include "worker/core/state.h"
#include "worker/errors/dead_letter.h"

/*
 * Remembers what Kafka has refused, so that each such record does not cost a new publisher.
 */

/* Nobody tells us when a topic or an ACL is put right, so after this long Kafka is asked again. */
#define RULING_MS 60000

void
ruling_add(const Rejection *rejection, const char *message)
{
	Ruling *ruling = &MyPipeline->poison.rulings[MyPipeline->poison.rulings_made++ % MOST_RULINGS];

	ruling->rejection = *rejection;
	strlcpy(ruling->rejection.topic, publisher_strip_shadow_prefix(rejection->topic),
			REJECTION_TOPIC_SIZE);
	ruling->expires_at = milliseconds_from_now(RULING_MS);
	strlcpy(ruling->message, message, sizeof(ruling->message));
}

static bool
has_same_fault(const Rejection *rejection, const Record *record)
{
	switch (rejection->cause)
	{
		case REJECTION_CLIENT_LIMIT:
			return record_size(record) >= Min(rejection->size, rejection->limit);
		case REJECTION_TOPIC_LIMIT:
			return record_size(record) >= rejection->size;
		case REJECTION_PARTITION:
			return record->partition == rejection->partition;
		case REJECTION_NULL_KEY:
			return record->key.data == NULL;
		default:
			return rejection->cause == REJECTION_TOPIC;
	}
}

/* The client's limit is for every topic, and lasts as long as the options do. */
static bool
covers(Ruling *ruling, const Record *record)
{
	if (ruling->expires_at == 0 || !has_same_fault(&ruling->rejection, record))
		return false;
	if (ruling->rejection.cause == REJECTION_CLIENT_LIMIT)
		return true;
	if (milliseconds_until(ruling->expires_at) == 0)
		ruling->expires_at = 0;
	return ruling->expires_at != 0 && strcmp(record->topic->name, ruling->rejection.topic) == 0;
}

const char *
ruling_against(const Record *record)
{
	Ruling *rulings = MyPipeline->poison.rulings;
	Ruling *end = rulings + Min(MyPipeline->poison.rulings_made, MOST_RULINGS);

	/* However long it has taken to get back to the record, it must not be refused again. */
	for (Ruling *ruling = rulings; ruling < end; ruling++)
		if (memcmp(&ruling->rejection.event, &record->event, sizeof(EventPosition)) == 0)
		{
			ruling->expires_at = milliseconds_from_now(RULING_MS);
			return ruling->message;
		}
	for (Ruling *ruling = rulings; ruling < end; ruling++)
		if (covers(ruling, record))
			return psprintf("not sent, because %s", ruling->message);
	return NULL;
}

static const Pipeline *running;
static bool sets_aside;
static const char *letter_path;
static MemoryContext scratch;

/*
 * Events that come again are not sent even if Kafka would now take them: that is for cdc_resend().
 */
static HTAB *earlier_letters = NULL;
static XLogRecPtr earlier_letters_stored_by;

static void
remove_letter_file(int code, Datum unused)
{
	(void) unlink(letter_path);
}

void
dead_letter_start(const Pipeline *pipeline, const Options *options)
{
	HASHCTL layout = {.keysize = sizeof(EventPosition), .entrysize = sizeof(EventPosition)};
	MemoryContext previous;
	List *ids;
	ListCell *cell;

	running = pipeline;
	sets_aside = options->errors_policy == ERRORS_DEAD_LETTER;
	letter_path = scratch_path(pipeline->id, SCRATCH_DEAD_LETTER);
	remove_letter_file(0, (Datum) 0);
	on_shmem_exit(remove_letter_file, (Datum) 0);
	scratch = AllocSetContextCreate(TopMemoryContext, "outbox_cdc letter", ALLOCSET_SMALL_SIZES);

	previous = MemoryContextSwitchTo(scratch);
	ids = letter_ids_ahead(pipeline);
	earlier_letters_stored_by = wal_flushed_end();
	if (ids != NIL)
		earlier_letters =
			hash_create("outbox_cdc letters", list_length(ids), &layout, HASH_ELEM | HASH_BLOBS);
	foreach (cell, ids)
	{
		EventPosition event = event_id_position(lfirst(cell));

		(void) hash_search(earlier_letters, &event, HASH_ENTER, NULL);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextReset(scratch);
}

/* Returns whether the record is to be a letter. One that is too large goes on, and is refused. */
static bool
write_if_poison(const Record *record)
{
	const char *error =
		record->op == OP_UNENCODED ? unencodable_error(record) : ruling_against(record);

	if (error == NULL || record_size(record) > DEAD_LETTER_MAX_SIZE)
		return false;
	letter_write_file(running, record, error);
	return true;
}

/* A change that could not be encoded has one letter, though a repair may now give it records. */
static bool
has_earlier_letter(EventPosition event)
{
	EventPosition whole = {event.commit_lsn,
						   event_ordinal(event_change_number(event.ordinal), PART_UNENCODED)};

	return hash_search(earlier_letters, &event, HASH_FIND, NULL) != NULL ||
		   (event_part(event.ordinal) != PART_SCHEMA_CHANGE &&
			hash_search(earlier_letters, &whole, HASH_FIND, NULL) != NULL);
}

bool
dead_letter_takes(const Record *record)
{
	MemoryContext previous;
	bool is_poison;

	if (unlikely(earlier_letters != NULL) && has_earlier_letter(record->event))
	{
		commit_gate_wait(InvalidTransactionId, earlier_letters_stored_by);
		return true;
	}
	if (likely(!sets_aside))
		return false;

	previous = MemoryContextSwitchTo(scratch);
	is_poison = write_if_poison(record);
	MemoryContextSwitchTo(previous);
	MemoryContextReset(scratch);
	if (!is_poison)
		return false;
	commit_gate_store_dead_letter();
	remove_letter_file(0, (Datum) 0);
	return true;
}

/*
 * Sends the dead letters that cdc_resend() has queued.
 *
 * A letter is closed only after Kafka has it. If Kafka refuses one, the next worker finds a ruling
 * against it, and holds it again.
 */

#define BATCH_LETTERS 100
#define BATCH_BYTES (1024 * 1024)

typedef struct Resending
{
	RecordSink sink; /* first, so that the sink's callbacks find the rest */
	const Pipeline *pipeline;
	const Capture *capture;
	const Letter *letter;
	bool is_rehearsal;
	const char *objection;
	LetterCursor cursor;
	bool at_end;
	StringInfoData sent_ids;
} Resending;

static void
put_record(RecordSink *sink, const Record *original)
{
	Resending *resending = (Resending *) sink;
	Record record = *original;

	record.event = (EventPosition){InvalidXLogRecPtr, RESENT_ORDINAL | resending->letter->id};
	if (record.header_count < RECORD_MAX_HEADERS)
		record.headers[record.header_count++] =
			(RecordHeader){BYTES_LITERAL(RESENT_HEADER), BYTES_LITERAL("true")};
	if (!resending->is_rehearsal)
		(void) publisher_enqueue_record(&record);
	else if (resending->objection == NULL)
		resending->objection = ruling_against(&record);
}

static void
object_to_loss(RecordSink *sink, const Problem *problem)
{
	((Resending *) sink)->objection = problem->message;
}

static void
put_letter(void *argument)
{
	Resending *resending = argument;
	const Letter *letter = resending->letter;

	if (letter->record.op == OP_UNENCODED)
		unencodable_retry(resending->capture, letter->epoch, &letter->record, &resending->sink);
	else
		put_record(&resending->sink, &letter->record);
}

/* One letter may give several records, of which none must go unless all can. */
static const char *
rehearse(Resending *resending)
{
	const char *error;

	if (resending->letter->record.op != OP_UNENCODED &&
		hidden_since_dead_letter(resending->pipeline, resending->letter->event_id))
		return "the record may show a column that has been hidden since it was encoded";
	resending->is_rehearsal = true;
	resending->objection = NULL;
	error = unencodable_catch(NULL, put_letter, resending);
	resending->is_rehearsal = false;
	return error ? error : resending->objection;
}

static void
put_next(Resending *resending)
{
	const Letter *letter = letter_next_queued(resending->pipeline, &resending->cursor);
	StringInfo ids = &resending->sent_ids;
	const char *error;

	resending->at_end = letter == NULL;
	if (letter == NULL)
		return;
	resending->letter = letter;
	if ((error = rehearse(resending)) != NULL)
		letter_hold_again(resending->pipeline, letter->event_id, error);
	else
	{
		put_letter(resending);
		appendStringInfo(ids, "%s%s", ids->len > 0 ? "," : "", letter->event_id);
	}
}

/* Nothing here waits for Kafka, as the transaction holds locks. */
static void
put_batch(void *argument)
{
	Resending *resending = argument;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc resend", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);

	PushActiveSnapshot(GetTransactionSnapshot());
	for (int i = 0;
		 i < BATCH_LETTERS && publisher_unsent_bytes() + publisher_held_bytes() < BATCH_BYTES &&
		 !resending->at_end;
		 i++)
	{
		put_next(resending);
		MemoryContextReset(context);
	}
	PopActiveSnapshot();
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
}

static void
close_batch(void *argument)
{
	const Resending *resending = argument;

	letter_close_sent(resending->pipeline, psprintf("{%s}", resending->sent_ids.data));
}

void
resend_queued(const Pipeline *pipeline, const Capture *capture)
{
	Resending resending = {{.enqueue = put_record, .warn = object_to_loss}, pipeline, capture};

	initStringInfo(&resending.sent_ids);
	while (!resending.at_end)
	{
		event_loop_serve();
		process_run_transaction(put_batch, &resending);
		if (resending.sent_ids.len == 0)
			continue;
		pgstat_report_activity(STATE_RUNNING, "sending dead letters");
		MyWorker.mid_resend = true;
		event_loop_serve();
		event_loop_drain();
		process_run_transaction(close_batch, &resending);
		MyWorker.mid_resend = false;
		resetStringInfo(&resending.sent_ids);
	}
}
