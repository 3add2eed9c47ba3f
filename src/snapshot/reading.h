/*
 * reading.h
 *		A reader's transaction over one part of a job.
 */
#ifndef OUTBOX_CDC_READING_H
#define OUTBOX_CDC_READING_H

#include "snapshot/chunk_writer.h"

/*
 * Answers REQUEST_ROWS or REQUEST_KEYS, in CurrentMemoryContext. The jobs are those that run after
 * this one. A pass leaves its transaction open for the next request.
 */
extern void reading_answer(const ChunkSource *source, const SnapshotJob *job, List *later_jobs,
						   const ReaderRequest *request, ReaderReply *reply);

extern bool reading_is_open(void);

/* Whether a process is waiting for the lock that an open pass holds. */
extern bool reading_is_in_the_way(void);

/* These end the transaction, if there is one. The second is for after an error. */
extern void reading_close(void);
extern void reading_abort(void);

#endif
