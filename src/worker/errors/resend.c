/*
 * resend.c
 *		Sends the dead letters that cdc_resend() has queued.
 *
 * A letter is closed only after Kafka has it. If Kafka refuses one, the next worker finds a ruling
 * against it, and holds it again.
 */
#include "postgres.h"

#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "catalog/dead_letter_store.h"
#include "kafka_client/publisher_conn.h"
#include "plugin/replay.h"
#include "plugin/unencodable.h"
#include "shmem/process.h"
#include "worker/core/event_loop.h"
#include "worker/errors/rejection_cache.h"
#include "worker/errors/resend.h"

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
		(void) link_put_record(&record);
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
		replay_unencoded(resending->capture, letter->epoch, &letter->record, &resending->sink);
	else
		put_record(&resending->sink, &letter->record);
}

/* One letter may give several records, of which none must go unless all can. */
static const char *
rehearse(Resending *resending)
{
	const char *error;

	if (resending->letter->record.op != OP_UNENCODED &&
		hidden_since_letter(resending->pipeline, resending->letter->event_id))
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
	for (int i = 0; i < BATCH_LETTERS && link_unsent_bytes() + link_held_bytes() < BATCH_BYTES &&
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
	Resending resending = {{.put = put_record, .warn = object_to_loss}, pipeline, capture};

	initStringInfo(&resending.sent_ids);
	while (!resending.at_end)
	{
		pump_serve();
		process_run_transaction(put_batch, &resending);
		if (resending.sent_ids.len == 0)
			continue;
		pgstat_report_activity(STATE_RUNNING, "sending dead letters");
		pump_set_mid_resend(true);
		pump_serve();
		pump_drain();
		process_run_transaction(close_batch, &resending);
		pump_set_mid_resend(false);
		resetStringInfo(&resending.sent_ids);
	}
}
