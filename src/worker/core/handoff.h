/*
 * handoff.h
 *		Has the manager store what a worker has found in the stream.
 */
#ifndef OUTBOX_CDC_WORKER_CORE_HANDOFF_H
#define OUTBOX_CDC_WORKER_CORE_HANDOFF_H

#include "common/note.h"

/* Both return once it is committed. The dead letter is in the worker's scratch file. */
extern void handoff_letter(void);
extern void handoff_problem(const Problem *problem, XLogRecPtr lsn);

#endif
