/*
 * reencode.c
 *		Encodes, in the drain, an event that its spooler could not.
 *
 * Encoding needs a transaction, which holds locks and so must not wait for Kafka. The records
 * therefore gather in a frame, and are sent after it has ended. So too none of an event's records
 * is sent unless all could be made.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/row_key.h"
#include "common/transaction.h"
#include "shmem/crash_counter.h"
#include "shmem/process.h"
#include "worker/core/event_loop.h"
#include "worker/errors/dead_letter.h"
#include "worker/errors/poison.h"
#include "worker/position/delivery.h"
#include "worker/spool/frame.h"
#include "worker/spool/reencode.h"

typedef struct Reencoding
{
	RecordSink sink; /* first, so that the sink's callbacks find the rest */
	const Record *unencoded;
	FrameWriter writer;
	ErrorData *error; /* for which the event is at fault, or NULL */
} Reencoding;

static void
gather(RecordSink *sink, const Record *record)
{
	frame_add_record(&((Reencoding *) sink)->writer, record);
}

/* The router warns only of a placeholder in a key, which no DDL can supply any more. */
static void
ignore_problem(RecordSink *sink, const Problem *problem)
{
}

static void
route(void *argument)
{
	Reencoding *work = argument;

	unencodable_retry(MyWorker.capture, MyWorker.pipeline->epoch, work->unencoded, &work->sink);
}

static void
try_routing(void *argument)
{
	Reencoding *work = argument;

	PushActiveSnapshot(GetTransactionSnapshot());
	work->error = subtransaction_catch(route, work);
	if (work->error != NULL && !unencodable_takes_blame(work->error))
		ReThrowError(work->error);
	(void) errreason(REASON_NONE);
	PopActiveSnapshot();
}

void
reencode(const Record *unencoded, void (*send)(RecordSink *, const Record *))
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outbox_cdc reencode", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);
	Reencoding work = {{.enqueue = gather, .warn = ignore_problem}, unencoded};
	Interruption event = unencodable_interruption(unencoded);
	Segment gathered = {0};

	initStringInfo(&work.writer.entries);

	/* The retry may fail before it comes to the row, and an earlier row's key must not be blamed.
	 */
	row_key_note(BYTES_NULL);
	crash_counter_set_event(event.event);
	process_run_transaction(try_routing, &work);
	crash_counter_set_event((EventPosition){0, 0});
	if (work.error == NULL)
	{
		frame_seal(&work.writer, MyWorker.pipeline, &gathered);
		frame_replay(gathered.frame, &(RecordSink){.enqueue = send});
	}
	else if (!dead_letter_takes(unencoded))
	{
		delivery_complete();
		poison_raise_for_event(event, work.error->sqlerrcode, work.error->message,
							   work.error->hint);
	}
	event_loop_serve();
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(scratch);
}
