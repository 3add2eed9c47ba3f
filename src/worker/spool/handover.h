/*
 * handover.h
 *		Decides when a pipeline's worker is to spool, in place of delivering.
 */
#ifndef OUTBOX_CDC_WORKER_SPOOL_HANDOVER_H
#define OUTBOX_CDC_WORKER_SPOOL_HANDOVER_H

#include "catalog/pipeline.h"
#include "shmem/shared.h"

/* For the manager too: whether the pipeline has stopped in a way that lets it spool meanwhile. */
extern bool handover_spools_behind_failure(const Pipeline *pipeline);

/* For a starting worker: returns why it is to spool, or SPOOL_NOT_WANTED. */
extern SpoolCause handover_take(const Pipeline *pipeline);

/* Has the next worker spool for this cause, if that would help. */
extern void handover_leave_cause(SpoolCause cause);

/* Has a worker that delivers make way for a spooler, as soon as that is called for. */
extern void handover_watch(void);

/* For a worker that exits with an error which may pass. */
extern void handover_note_failure(Reason reason);

/* The offset has been found to be this server's, and the slot and the spool agree with it. */
extern void handover_note_reconciled(void);

#endif
