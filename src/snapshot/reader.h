/*
 * reader.h
 *		The snapshot reader: a background worker that reads rows for a pipeline's worker, which
 *		can run no query while it decodes.
 */
#ifndef OUTBOX_CDC_READER_H
#define OUTBOX_CDC_READER_H

#include "storage/shm_mq.h"

#include "route/context_headers.h"
#include "shmem/shared.h"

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
