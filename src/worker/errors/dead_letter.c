/*
 * dead_letter.c
 *		Takes dead letters out of the stream, and sends those that cdc_resend() has queued.
 *
 * A record becomes a dead letter if its event could not be encoded, or if Kafka has rejected it or
 * one like it. Each rejection costs a new worker and publisher, so the last few are cached in
 * shared memory. The manager stores the dead letter, while the worker waits in the record's place,
 * so no checkpoint can pass a record that is neither in Kafka nor in the catalog.
 *
 * A resent dead letter is closed only after Kafka has it. If Kafka rejects it, the next worker
 * finds that rejection in the cache, and holds the dead letter again.
 */
#include "postgres.h"

#include <unistd.h>

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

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
 * Nothing tells us when a topic or an ACL has been put right, so after this long Kafka is tried
 * again.
 */
#define REJECTION_LIFETIME_MS 60000

#define LETTERS_PER_ROUND 100
#define BYTES_PER_ROUND (1024 * 1024)

typedef struct Resending
{
	RecordSink sink; /* first, so that the sink's callbacks find the rest */
	const DeadLetter *letter;
	bool is_dry_run;
	const char *problem_found;
	DeadLetterCursor cursor;
	bool at_end;
	StringInfoData sent_ids;
} Resending;

static const char *letter_path;
static MemoryContext scratch;

/*
 * The events that had dead letters when this worker started. If one comes again it is not sent,
 * even if Kafka would now take it: only cdc_resend() sends a dead letter.
 */
static HTAB *earlier_letters = NULL;
static XLogRecPtr earlier_stored_by;

void
dead_letter_remember_rejection(const Rejection *rejection, const char *message)
{
	CachedRejection *cached =
		&MyPipeline->poison
			 .rejections[MyPipeline->poison.rejections_added++ % REJECTION_CACHE_SIZE];

	cached->rejection = *rejection;
	strlcpy(cached->rejection.topic, publisher_strip_shadow_prefix(rejection->topic),
			REJECTION_TOPIC_SIZE);
	cached->expires_at = milliseconds_from_now(REJECTION_LIFETIME_MS);
	strlcpy(cached->message, message, sizeof(cached->message));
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

/*
 * Whether Kafka would reject this record for the same reason. The client's size limit applies to
 * every topic, and lasts as long as the options do.
 */
static bool
covers(CachedRejection *cached, const Record *record)
{
	if (cached->expires_at == 0 || !has_same_fault(&cached->rejection, record))
		return false;
	if (cached->rejection.cause == REJECTION_CLIENT_LIMIT)
		return true;
	if (milliseconds_until(cached->expires_at) == 0)
		cached->expires_at = 0;
	return cached->expires_at != 0 && strcmp(record->topic->name, cached->rejection.topic) == 0;
}

/* Returns why the record is not to be sent, or NULL. */
static const char *
find_rejection(const Record *record)
{
	CachedRejection *rejections = MyPipeline->poison.rejections;
	CachedRejection *end =
		rejections + Min(MyPipeline->poison.rejections_added, REJECTION_CACHE_SIZE);

	/*
	 * The very record that was rejected is recognized however long it has taken to get back to it.
	 * Otherwise it could be sent and rejected for ever.
	 */
	for (CachedRejection *cached = rejections; cached < end; cached++)
		if (memcmp(&cached->rejection.event, &record->event, sizeof(EventPosition)) == 0)
		{
			cached->expires_at = milliseconds_from_now(REJECTION_LIFETIME_MS);
			return cached->message;
		}
	for (CachedRejection *cached = rejections; cached < end; cached++)
		if (covers(cached, record))
			return psprintf("not sent, because %s", cached->message);
	return NULL;
}

static void
remove_letter_file(int code, Datum unused)
{
	(void) unlink(letter_path);
}

void
dead_letter_start(void)
{
	HASHCTL layout = {.keysize = sizeof(EventPosition), .entrysize = sizeof(EventPosition)};
	MemoryContext previous;
	List *ids;
	ListCell *cell;

	Assert(MyWorker.stage == STAGE_PREPARING);
	letter_path = scratch_path(MyWorker.pipeline->id, SCRATCH_DEAD_LETTER);
	remove_letter_file(0, (Datum) 0);
	on_shmem_exit(remove_letter_file, (Datum) 0);
	scratch = AllocSetContextCreate(TopMemoryContext, "outbox_cdc letter", ALLOCSET_SMALL_SIZES);

	previous = MemoryContextSwitchTo(scratch);
	ids = dead_letter_ids_ahead(MyWorker.pipeline);
	earlier_stored_by = wal_flushed_end();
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

/*
 * Returns whether the record is to be a dead letter. One that is too large for that is sent, so
 * that its rejection stops the pipeline.
 */
static bool
write_if_poison(const Record *record)
{
	const char *error =
		record->op == OP_UNENCODED ? unencodable_error(record) : find_rejection(record);

	if (error == NULL || record_size(record) > DEAD_LETTER_MAX_SIZE)
		return false;
	dead_letter_write_file(MyWorker.pipeline, record, error);
	return true;
}

/*
 * A change that could not be encoded has one dead letter. That stands for all of the records which
 * the change may yield now that the cause is mended.
 */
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
		commit_gate_wait(InvalidTransactionId, earlier_stored_by);
		return true;
	}
	if (likely(MyWorker.options->errors_policy != ERRORS_DEAD_LETTER))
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

static void
resend_record(RecordSink *sink, const Record *original)
{
	Resending *resending = (Resending *) sink;
	Record record = *original;

	record.event = (EventPosition){InvalidXLogRecPtr, RESENT_ORDINAL | resending->letter->id};
	if (record.header_count < RECORD_MAX_HEADERS)
		record.headers[record.header_count++] =
			(RecordHeader){BYTES_LITERAL(RESENT_HEADER), BYTES_LITERAL("true")};
	if (!resending->is_dry_run)
		(void) publisher_enqueue_record(&record);
	else if (resending->problem_found == NULL)
		resending->problem_found = find_rejection(&record);
}

static void
note_problem(RecordSink *sink, const Problem *problem)
{
	((Resending *) sink)->problem_found = problem->message;
}

static void
resend_letter(void *argument)
{
	Resending *resending = argument;
	const DeadLetter *letter = resending->letter;

	if (letter->record.op == OP_UNENCODED)
		unencodable_retry(MyWorker.capture, letter->epoch, &letter->record, &resending->sink);
	else
		resend_record(&resending->sink, &letter->record);
}

/*
 * Returns why the dead letter cannot be sent, or NULL. It may yield several records, and none of
 * them must be sent unless all can be.
 */
static const char *
dry_run(Resending *resending)
{
	const char *error;

	if (resending->letter->record.op != OP_UNENCODED &&
		hidden_since_dead_letter(MyWorker.pipeline, resending->letter->event_id))
		return "the record may show a column that has been hidden since it was encoded";
	if (resending->letter->record.op != OP_UNENCODED && resending->letter->predates_filter)
		return "the record may be of a row that its table's new row filter leaves out";
	resending->is_dry_run = true;
	resending->problem_found = NULL;
	error = unencodable_catch(NULL, resend_letter, resending);
	resending->is_dry_run = false;
	return error ? error : resending->problem_found;
}

static void
resend_next(Resending *resending)
{
	const DeadLetter *letter = dead_letter_next_queued(MyWorker.pipeline, &resending->cursor);
	StringInfo ids = &resending->sent_ids;
	const char *error;

	resending->at_end = letter == NULL;
	if (letter == NULL)
		return;
	resending->letter = letter;
	if ((error = dry_run(resending)) != NULL)
		dead_letter_hold_again(MyWorker.pipeline, letter->event_id, error);
	else
	{
		resend_letter(resending);
		appendStringInfo(ids, "%s%s", ids->len > 0 ? "," : "", letter->event_id);
	}
}

/* Nothing here waits for Kafka, because the transaction holds locks. */
static void
enqueue_round(void *argument)
{
	Resending *resending = argument;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc resend", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);

	PushActiveSnapshot(GetTransactionSnapshot());
	for (int i = 0;
		 i < LETTERS_PER_ROUND &&
		 publisher_unsent_bytes() + publisher_held_bytes() < BYTES_PER_ROUND && !resending->at_end;
		 i++)
	{
		resend_next(resending);
		MemoryContextReset(context);
	}
	PopActiveSnapshot();
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
}

static void
close_round(void *argument)
{
	const Resending *resending = argument;

	dead_letter_close_sent(MyWorker.pipeline, psprintf("{%s}", resending->sent_ids.data));
}

void
dead_letter_resend_queued(void)
{
	Resending resending = {{.enqueue = resend_record, .warn = note_problem}};

	Assert(MyWorker.stage == STAGE_RESENDING);
	initStringInfo(&resending.sent_ids);
	while (!resending.at_end)
	{
		event_loop_serve();
		process_run_transaction(enqueue_round, &resending);
		if (resending.sent_ids.len == 0)
			continue;
		pgstat_report_activity(STATE_RUNNING, "sending dead letters");
		MyWorker.mid_resend = true;
		event_loop_serve();
		event_loop_drain();
		process_run_transaction(close_round, &resending);
		MyWorker.mid_resend = false;
		resetStringInfo(&resending.sent_ids);
	}
}
