/*
 * reading.h
 *		A reader's transaction over one part of a job.
 */
#ifndef OUTBOX_CDC_READING_H
#define OUTBOX_CDC_READING_H

#include "snapshot/chunk_writer.h"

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

#endif
