/*
 * comparison.h
 *		Compares a table with its topics, in the snapshot reader.
 */
#ifndef OUTBOX_CDC_SNAPSHOT_COMPARISON_H
#define OUTBOX_CDC_SNAPSHOT_COMPARISON_H

#include "snapshot/chunk_writer.h"

#define ANY_JOB 0

/* Answers a REQUEST_COMPARE for the source's current job. */
extern void comparison_step(ChunkSource *from, const ReaderRequest *request, ReaderReply *answer);

/* Which rows a job must send after its comparison. NULL for all, also if that is not known. */
extern RowFilterByRecord comparison_row_filter(int64 id);

/* Gives up a job's comparison, if the reader has that one. It raises no error. */
extern void comparison_forget(int64 id);

#endif
