/*
 * reader_link.c
 *		Starts a worker's snapshot reader, and passes messages to and from it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/proc.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "shmem/process.h"
#include "snapshot/reader.h"
#include "snapshot/reader_link.h"

/* Enough to store a cursor. Shutdown and DROP DATABASE wait for this. */
#define EXIT_WAIT_MS 300
#define EXIT_POLL_MS 5

static dsm_segment *segment = NULL;
static BackgroundWorkerHandle *process = NULL;
static shm_mq_handle *requests;
static shm_mq_handle *replies;
static StringInfoData unsent; /* a request, until the queue has all of it */

bool
reader_link_is_open(void)
{
	return segment != NULL;
}

bool
reader_link_open(const Pipeline *pipeline)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
	BackgroundWorker reader = process_describe("reader", pipeline->name);
	ReaderSetup *setup;

	segment = dsm_create(READER_SEGMENT_SIZE, 0);
	dsm_pin_mapping(segment);
	setup = dsm_segment_address(segment);
	setup->database = MyDatabaseId;
	namestrcpy(&setup->pipeline_name, pipeline->name);
	strlcpy(setup->pipeline_id, pipeline->id, sizeof(setup->pipeline_id));
	strlcpy(setup->run_id, run_id(), sizeof(setup->run_id));
	shm_mq_set_sender(shm_mq_create(reader_request_queue(setup), REQUEST_QUEUE_SIZE), MyProc);
	shm_mq_set_receiver(shm_mq_create(reader_reply_queue(setup), REPLY_QUEUE_SIZE), MyProc);

	reader.bgw_main_arg = UInt32GetDatum(dsm_segment_handle(segment));
	if (process != NULL)
		pfree(process);
	process = process_launch(&reader);
	requests = shm_mq_attach(reader_request_queue(setup), segment, process);
	replies = shm_mq_attach(reader_reply_queue(setup), segment, process);
	if (unsent.data == NULL)
		initStringInfo(&unsent);
	resetStringInfo(&unsent);
	MemoryContextSwitchTo(previous);

	if (process == NULL)
		reader_link_close();
	return process != NULL;
}

void
reader_link_close(void)
{
	if (segment == NULL)
		return;
	shm_mq_detach(requests);
	shm_mq_detach(replies);
	dsm_detach(segment);
	segment = NULL;
}

/* A reader that outlived its worker could store a cursor behind the back of the next. */
void
reader_link_finish(void)
{
	Instant deadline = milliseconds_from_now(EXIT_WAIT_MS);

	reader_link_close();
	while (process_is_alive(&process) && milliseconds_until(deadline) > 0)
		(void) WaitLatch(NULL, WL_TIMEOUT | WL_POSTMASTER_DEATH, EXIT_POLL_MS, PG_WAIT_EXTENSION);
	if (process != NULL)
		TerminateBackgroundWorker(process);
}

static void
send_rest(void)
{
	if (unsent.len > 0 &&
		shm_mq_send(requests, unsent.len, unsent.data, true, true) != SHM_MQ_WOULD_BLOCK)
		resetStringInfo(&unsent);
}

void
reader_link_send(const ReaderRequest *request)
{
	/* Only a worker's last request can find another unsent, and that one may be left out. */
	if (unsent.len > 0)
		return;
	message_pack_request(&unsent, request);
	send_rest();
}

Bytes
reader_link_receive(void)
{
	Size size;
	void *message;
	shm_mq_result result;

	send_rest();
	result = shm_mq_receive(replies, &size, &message, true);
	if (result == SHM_MQ_DETACHED)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE), errmsg("lost the snapshot reader"),
				errhint("A new one goes on from the last rows that Kafka has. If this persists, "
						"see the server log."));
	return result == SHM_MQ_SUCCESS ? (Bytes){message, (int) size} : BYTES_NULL;
}
