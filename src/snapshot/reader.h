/*
 * reader.h
 *		The snapshot reader: a background worker that reads rows for a pipeline's worker, which
 *		can run no query while it decodes.
 */
#ifndef OUTBOX_CDC_SNAPSHOT_READER_H
#define OUTBOX_CDC_SNAPSHOT_READER_H

#include "storage/shm_mq.h"

#include "route/envelope.h"
#include "shmem/shared.h"
#include "snapshot/chunk_writer.h"

/*
 * A reader's transaction over one part of a job.
 */

/* The jobs that run after the one in hand: the tail of a list. */
typedef struct LaterJobs
{
	List *all;
	int first;
} LaterJobs;

/*
 * Answers REQUEST_ROWS or REQUEST_KEYS, in CurrentMemoryContext. The first chunk of a pass leaves
 * its transaction open, for the rest to be copied.
 */
extern void reading_answer(const ChunkSource *source, const SnapshotJob *job, LaterJobs later_jobs,
						   const ReaderRequest *request, ReaderReply *reply);

/* While this holds, the reader must not wait: it calls the second, which raises no error. */
extern bool reading_is_copying(void);
extern void reading_copy_some(void);

/* These end the transaction and the pass, if there are any. The second is for after an error. */
extern void reading_close(void);
extern void reading_abort(void);

/* Two chunks fit, so the reader seldom waits to hand one over. */
#define REQUEST_QUEUE_SIZE ((Size) 64 * 1024)
#define REPLY_QUEUE_SIZE ((Size) 1280 * 1024)

/* The segment that the two share starts with this. The queues follow. */
typedef struct ReaderSetup
{
	Oid database;
	NameData pipeline_name;
	char pipeline_id[PIPELINE_ID_SIZE];
	char run_id[RUN_ID_SIZE];
} ReaderSetup;

#define READER_SEGMENT_SIZE (MAXALIGN(sizeof(ReaderSetup)) + REQUEST_QUEUE_SIZE + REPLY_QUEUE_SIZE)

static inline shm_mq *
reader_request_queue(ReaderSetup *setup)
{
	return (shm_mq *) ((char *) setup + MAXALIGN(sizeof(ReaderSetup)));
}

static inline shm_mq *
reader_reply_queue(ReaderSetup *setup)
{
	return (shm_mq *) ((char *) reader_request_queue(setup) + REQUEST_QUEUE_SIZE);
}

extern PGDLLEXPORT void outbox_cdc_reader_main(Datum segment_handle);

#endif
